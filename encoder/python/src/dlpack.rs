//! Reads the description in a DLPack capsule (`dlpack.h`, version 1 and earlier).
//!
//! The capsule is not marked as used, so it keeps the tensor alive and frees it in the end.

use std::ffi::c_void;

use pyo3::exceptions::PyBufferError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::array::{Description, Place};

/// `DLTensor`, which is also the start of a `DLManagedTensor`.
#[repr(C)]
struct Tensor {
    data: *mut c_void,
    device_type: i32,
    device_id: i32,
    dimensions: i32,
    type_code: u8,
    bits: u8,
    lanes: u16,
    shape: *const i64,
    /// In elements. Null stands for a compact tensor.
    strides: *const i64,
    byte_offset: u64,
}

/// `DLManagedTensorVersioned`.
#[repr(C)]
struct Versioned {
    version: [u32; 2],
    manager: *mut c_void,
    deleter: *mut c_void,
    flags: u64,
    tensor: Tensor,
}

fn tensor<'a>(capsule: &'a Bound<PyCapsule>) -> PyResult<&'a Tensor> {
    if !capsule.is_valid_checked(Some(c"dltensor_versioned")) {
        // SAFETY: a capsule of this name holds a `DLManagedTensor` for as long as it lives.
        return Ok(unsafe { capsule.pointer_checked(Some(c"dltensor"))?.cast().as_ref() });
    }
    let managed = capsule.pointer_checked(Some(c"dltensor_versioned"))?;
    // SAFETY: every version starts with its major number.
    match unsafe { managed.cast::<u32>().read() } {
        // SAFETY: this is that version's layout, and it lives as long as the capsule.
        1 => Ok(unsafe { &managed.cast::<Versioned>().as_ref().tensor }),
        major => Err(PyBufferError::new_err(format!("the frames come by DLPack {major}, but only version 1 is known"))),
    }
}

pub fn describe(capsule: &Bound<PyCapsule>) -> PyResult<Description> {
    let tensor = tensor(capsule)?;
    // SAFETY: both lists have an entry for each dimension.
    let entries = |list: *const i64| (0..tensor.dimensions as usize).map(move |axis| unsafe { list.add(axis).read() });
    let (bits, bytes) = (tensor.bits, isize::from(tensor.bits / 8));
    Ok(Description {
        address: tensor.data.expose_provenance() + tensor.byte_offset as usize,
        place: match tensor.device_type {
            1 | 3 => Place::Host,
            2 | 13 => Place::Cuda(tensor.device_id as usize),
            other => return Err(PyBufferError::new_err(format!("the frames are on DLPack's device type {other}"))),
        },
        type_name: match (tensor.type_code, tensor.lanes) {
            (0, 1) => format!("int{bits}"),
            (1, 1) => format!("uint{bits}"),
            (2, 1) => format!("float{bits}"),
            (4, 1) => format!("bfloat{bits}"),
            (5, 1) => format!("complex{bits}"),
            (6, 1) if bits == 8 => "bool".into(),
            (code, lanes) => format!("DLPack's code {code}, with {lanes} x {bits} bits"),
        },
        shape: entries(tensor.shape).map(|length| length as usize).collect(),
        strides: (!tensor.strides.is_null())
            .then(|| entries(tensor.strides).map(|step| step as isize * bytes).collect()),
    })
}
