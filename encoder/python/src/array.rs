//! Another library's array, understood as frames.

use hevc_me_gpu::convert::{Element, Layout};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::dlpack;

/// Whose memory an array is in.
#[derive(Clone, Copy)]
pub enum Place {
    Host,
    /// The device with this ordinal.
    Cuda(usize),
}

/// What an array says of itself.
pub struct Description {
    pub address: usize,
    pub place: Place,
    /// As NumPy spells it.
    pub type_name: String,
    pub shape: Vec<usize>,
    /// In bytes. `None` is a compact array, whose last axis varies fastest.
    pub strides: Option<Vec<isize>>,
}

impl Description {
    fn of_numpy(array: &Bound<PyAny>) -> PyResult<Self> {
        Ok(Self {
            address: array.getattr("__array_interface__")?.get_item("data")?.get_item(0)?.extract()?,
            place: Place::Host,
            type_name: array.getattr("dtype")?.getattr("name")?.extract()?,
            shape: array.getattr("shape")?.extract()?,
            strides: Some(array.getattr("strides")?.extract()?),
        })
    }

    fn element(&self) -> PyResult<Element> {
        Ok(match self.type_name.as_str() {
            "bool" => Element::Bool,
            "uint8" => Element::U8,
            "uint16" => Element::U16,
            "float16" => Element::F16,
            "bfloat16" => Element::Bf16,
            "float32" => Element::F32,
            "float64" => Element::F64,
            other => {
                let allowed = "uint8, floats from 0 to 1, bool, or uint16 for ten-bit grey";
                return Err(PyTypeError::new_err(format!("the frames' type is {other}, but must be {allowed}")));
            }
        })
    }

    /// The length and the stride of each axis.
    fn axes(&self, element: Element) -> Vec<(usize, isize)> {
        let compact = |axis: usize| (self.shape[axis + 1..].iter().product::<usize>() * element.bytes()) as isize;
        let stride = |axis| self.strides.as_ref().map_or_else(|| compact(axis), |strides| strides[axis]);
        self.shape.iter().enumerate().map(|(axis, &length)| (length, stride(axis))).collect()
    }

    fn wrong_shape(&self, is_clip: bool) -> PyErr {
        let lengths: Vec<_> = self.shape.iter().map(usize::to_string).collect();
        let allowed = if is_clip { "(T, H, W, C) or (T, C, H, W)" } else { "(H, W, C), (C, H, W) or (H, W)" };
        let advice = match self.shape[..] {
            [_, _, 1 | 3] if is_clip => "; for a single frame, give [frame]",
            [_, _, _] if is_clip => "; for grey frames, give frames[..., None]",
            [.., _, _, 4] | [.., 4, _, _] => "; the video has no alpha channel, so leave that out",
            _ => "",
        };
        PyValueError::new_err(format!(
            "the frames' shape is ({}), but must be {allowed}, where C is 3 for RGB or 1 for grey{advice}",
            lengths.join(", ")
        ))
    }
}

/// Frames that can be read for as long as the object that they were described by is borrowed.
#[derive(Clone, Copy)]
pub struct Array<'a> {
    address: usize,
    frame_stride: isize,
    layout: Layout,
    count: usize,
    place: Place,
    owner: std::marker::PhantomData<&'a ()>,
}

impl<'a> Array<'a> {
    /// From a NumPy array or a DLPack capsule. It has an axis of time if it has four, which `is_clip` insists on.
    pub fn of(object: &'a Bound<PyAny>, is_clip: bool) -> PyResult<Self> {
        let description = match object.cast::<PyCapsule>() {
            Ok(capsule) => dlpack::describe(capsule)?,
            Err(_) => Description::of_numpy(object)?,
        };
        let element = description.element()?;
        let axes = description.axes(element);
        let ((count, frame_stride), within) = match axes[..] {
            [time, _, _, _] => (time, &axes[1..]),
            _ if is_clip => return Err(description.wrong_shape(true)),
            _ => ((1, 0), &axes[..]),
        };
        let [rows, columns, channels] = match *within {
            [rows, columns] => [rows, columns, (1, 0)],
            [rows, columns, channels @ (1 | 3, _)] | [channels @ (1 | 3, _), rows, columns] => {
                [rows, columns, channels]
            }
            _ => return Err(description.wrong_shape(axes.len() == 4)),
        };
        let (size, strides) = ([columns.0, rows.0], [rows.1, columns.1, channels.1]);
        let (Description { address, place, .. }, layout) =
            (description, Layout { element, size, channels: channels.0, strides });
        Ok(Self { address, frame_stride, layout, count, place, owner: std::marker::PhantomData })
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// How many frames it has.
    pub fn count(&self) -> usize {
        self.count
    }

    /// The frames of a clip that this array is, or else is the first of so many `arrays` of.
    pub fn expected_frames(&self, is_clip: bool, arrays: Option<u64>) -> Option<u64> {
        (if is_clip { Some(1) } else { arrays }).map(|arrays| arrays.saturating_mul(self.count.max(1) as u64))
    }

    pub fn place(&self) -> Place {
        self.place
    }

    /// Where a frame's first number is.
    pub fn address(&self, frame: usize) -> usize {
        assert!(frame < self.count);
        self.address.wrapping_add_signed(frame as isize * self.frame_stride)
    }
}

/// Lends the values of a new, compact NumPy array of `float32`, which nothing else refers to yet, and returns the array.
pub fn fill_new_floats<'py>(
    py: Python<'py>,
    shape: [usize; 4],
    fill: impl FnOnce(&mut [f32]) -> PyResult<()> + Send,
) -> PyResult<Bound<'py, PyAny>> {
    let array = py.import("numpy")?.call_method1("zeros", (shape, "float32"))?;
    let start = std::ptr::with_exposed_provenance_mut(Description::of_numpy(&array)?.address);
    // SAFETY: NumPy has just made so many aligned zeros there, and only this function knows of the array.
    let values = unsafe { std::slice::from_raw_parts_mut(start, shape.iter().product()) };
    py.detach(|| fill(values)).map(|()| array)
}
