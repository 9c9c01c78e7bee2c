//! The CUDA backend: finding a device, and running a lane on up to three streams, so that transfers overlap kernels.

mod loader;
mod memory;
mod pins;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use cust::context::{Context, ContextFlags, CurrentContext};
use cust::device::{Device, DeviceAttribute};
use cust::error::CudaError;
use cust::event::{Event, EventFlags, EventStatus};
use cust::memory::{AsyncCopyDestination, DeviceBuffer, LockedBuffer};
use cust::module::Module;
use cust::stream::{Stream, StreamFlags, StreamWaitEventFlags};
use cust::{CudaApiVersion, CudaFlags, sys};
use hevc_me_dsp::Slab;

use self::memory::{host, part};
use self::pins::{Pins, start_copies};
use super::driver::{Abilities, Direction, Driver, Handle, Pinned, own};
use super::gpu::{Opening, lock};
use super::recording::Dispatch;
use super::{Backend, DeviceChoice, DeviceInfo, Error, KernelSource, Recording, Result};

impl From<CudaError> for Error {
    fn from(error: CudaError) -> Self {
        let cause = format!("CUDA says {error}");
        if error == CudaError::OutOfMemory { Self::OutOfMemory(cause) } else { Self::Lost(cause) }
    }
}

pub(super) fn list_devices() -> Result<Vec<DeviceInfo>> {
    loader::load()?;
    let describe = |index: u32| {
        let version = CudaApiVersion::get()?;
        let (name, driver) =
            (Device::get_device(index)?.name()?, format!("CUDA {}.{}", version.major(), version.minor()));
        Ok(DeviceInfo { backend: Backend::Cuda, index: index as usize, name, driver, software: false, nvidia: true })
    };
    let listed = cust::init(CudaFlags::empty()).and_then(|()| (0..Device::num_devices()?).map(describe).collect());
    // Without a working driver, the error's own text cannot be looked up.
    listed.map_err(|error: CudaError| Error::Unavailable(format!("the CUDA driver did not start ({error:?})")))
}

pub(super) fn open(choice: DeviceChoice) -> Result<Opening> {
    let info = choice.among(&list_devices()?)?;
    let device = Device::get_device(info.index as u32)?;
    let is_shared = is_in_use(device);
    let context = Context::new(device)?;
    // The flags hold for the whole process, where PyTorch, say, may have chosen its own.
    if !is_shared {
        context.set_flags(ContextFlags::SCHED_BLOCKING_SYNC)?;
    }
    let generation = device.get_attribute(DeviceAttribute::ComputeCapabilityMajor)? as u32;
    let multiprocessors = device.get_attribute(DeviceAttribute::MultiprocessorCount)? as usize;
    let largest_buffer = device.total_memory()?;
    let abilities = Abilities {
        largest_buffer,
        row_alignment: 4,
        generation,
        multiprocessors,
        is_coherent: true,
        ..Abilities::default()
    };
    let pins = Pins::new(context.clone());
    Ok((info.clone(), abilities, Box::new(Cuda { name: info.name, modules: Mutex::default(), pins, context })))
}

/// Whether something in this process has the device's primary context already.
fn is_in_use(device: Device) -> bool {
    let (mut flags, mut is_active) = (0, 0);
    // SAFETY: the call only fills in the two numbers.
    unsafe { sys::cuDevicePrimaryCtxGetState(device.as_raw(), &mut flags, &mut is_active) };
    is_active != 0
}

struct Cuda {
    name: String,
    /// By the address of their fatbin.
    modules: Mutex<HashMap<usize, Arc<Module>>>,
    pins: Pins,
    /// Last, because the modules belong to it.
    context: Context,
}

/// They may all be the same.
struct Streams {
    uploads: Arc<Stream>,
    kernels: Arc<Stream>,
    downloads: Arc<Stream>,
    /// Independent recordings take turns on the last two.
    is_second_turn: bool,
}

/// A module, the name of a kernel in it, and the threads in a block.
type Function = (Arc<Module>, String, u32);

struct Run {
    marks: Vec<Event>,
    done: Event,
}

impl Driver for Cuda {
    fn make_current(&self) {
        // If this fails, so does the call that follows.
        let _ = CurrentContext::set_current(&self.context);
    }

    fn buffer(&self, bytes: usize, _layers: Option<[usize; 3]>) -> Result<Handle> {
        // SAFETY: the host never holds a reference to device memory, and every pattern is a valid byte.
        Ok(Box::new(unsafe { DeviceBuffer::<u8>::uninitialized(bytes) }?))
    }

    fn pinned(&self, bytes: usize, _direction: Direction) -> Result<Box<dyn Pinned>> {
        Ok(Box::new(LockedBuffer::new(&0_u8, bytes)?))
    }

    fn pin(&self, slab: &Slab) -> bool {
        self.pins.pin(slab)
    }

    fn kernel(&self, source: &KernelSource) -> Result<Handle> {
        let unfit = |error| match error {
            CudaError::OutOfMemory => error.into(),
            _ => Error::Unavailable(format!("this build's CUDA kernels do not load on {} ({error:?})", self.name)),
        };
        let module = match lock(&self.modules).entry(source.fatbin.as_ptr().addr()) {
            Entry::Occupied(loaded) => loaded.get().clone(),
            Entry::Vacant(new) => new.insert(Arc::new(Module::from_fatbin(source.fatbin, &[]).map_err(unfit)?)).clone(),
        };
        // The driver loads a kernel when it is first looked up.
        module.get_function(&source.entry).map_err(unfit)?;
        Ok(Box::<Function>::new((module, source.entry.clone(), source.threads)))
    }

    fn lane(&self, urgent: bool, overlaps: bool) -> Result<Handle> {
        let priority = if urgent { CurrentContext::get_stream_priority_range()?.greatest } else { 0 };
        let kernels = Arc::new(independent_stream(priority)?);
        let beside = || if overlaps { independent_stream(priority).map(Arc::new) } else { Ok(Arc::clone(&kernels)) };
        Ok(Box::new(Streams { uploads: beside()?, downloads: beside()?, kernels, is_second_turn: false }))
    }

    fn cuda_stream(&self, lane: &Handle) -> Option<usize> {
        Some(own::<Streams>(lane).kernels.as_inner().addr())
    }

    fn submit(&self, lane: &mut Handle, recording: &mut Recording) -> Result<Handle> {
        let streams: &mut Streams = lane.downcast_mut().expect("it was made on this device");
        streams.is_second_turn ^= recording.is_independent;
        // After an error the recording is dropped, so whatever part of it did start must end first.
        let run = streams.start(recording).inspect_err(|_| streams.drain())?;
        Ok(Box::new(run))
    }

    fn is_done(&self, run: &Handle) -> Result<bool> {
        Ok(own::<Run>(run).done.query()? == EventStatus::Ready)
    }

    fn wait(&self, run: &Handle, _recording: &Recording) -> Result<Vec<Duration>> {
        let Run { marks, done } = own(run);
        done.synchronize()?;
        marks.windows(2).map(|pair| Ok(pair[1].elapsed(&pair[0])?)).collect()
    }
}

impl Streams {
    fn drain(&self) {
        [&self.uploads, &self.kernels, &self.downloads].iter().for_each(|stream| _ = stream.synchronize());
    }

    fn start(&self, recording: &mut Recording) -> Result<Run> {
        for (buffer, offset, piece) in &recording.writes {
            let host = &*host(&mut recording.chunks, piece);
            // SAFETY: the recording keeps both sides, untouched, until `done` fires.
            unsafe { part(buffer, *offset, host.len()).async_copy_from(host, &self.uploads) }?;
        }
        for (buffer, offset, host) in &recording.pageable_writes {
            // SAFETY: as above.
            unsafe { part(buffer, *offset, host.len()).async_copy_from(&host[..], &self.uploads) }?;
        }
        start_copies(&recording.in_place, Direction::Up, &self.uploads)?;
        // The stream of uploads never waits for a kernel, so transfers alone stay on it.
        let [kernels, last] = match (recording.computes(), recording.is_independent) {
            (false, _) => [&self.uploads; 2],
            (true, false) => [&self.kernels, &self.downloads],
            (true, true) => [if self.is_second_turn { &self.downloads } else { &self.kernels }; 2],
        };
        order(&self.uploads, kernels)?;
        let marks = compute(recording, kernels)?;
        order(kernels, last)?;
        for (buffer, offset, piece) in &recording.reads {
            let host = host(&mut recording.chunks, piece);
            // SAFETY: as above.
            unsafe { part(buffer, *offset, host.len()).async_copy_to(host, last) }?;
        }
        start_copies(&recording.in_place, Direction::Down, last)?;
        Ok(Run { marks, done: event(EventFlags::BLOCKING_SYNC | EventFlags::DISABLE_TIMING, last)? })
    }
}

/// Starts what comes between the uploads and the downloads, and returns its marks.
fn compute(recording: &Recording, stream: &Stream) -> Result<Vec<Event>> {
    for [from, to] in &recording.copies {
        // SAFETY: the recording keeps both buffers until it is done.
        unsafe { part(to, 0, from.bytes()).async_copy_from(&part(from, 0, from.bytes()), stream) }?;
    }
    let mut marks = Vec::new();
    for (number, stage) in recording.stages.iter().enumerate() {
        if number > 0 {
            marks.push(event(EventFlags::DEFAULT, stream)?);
        }
        stage.iter().try_for_each(|dispatch| launch(dispatch, stream))?;
    }
    Ok(marks)
}

fn launch(
    Dispatch { kernel, groups: [across, down], arguments, buffers, .. }: &Dispatch,
    stream: &Stream,
) -> Result<()> {
    let (module, name, threads): &Function = own(&kernel.compiled.value);
    let addresses: Vec<u64> = buffers.iter().map(|buffer| part(buffer, 0, 0).as_device_ptr().as_raw()).collect();
    // The addresses are adjacent, so a kernel may as well take them as one struct.
    let mut parameters = vec![arguments.as_ptr().cast_mut().cast()];
    parameters.extend((0..addresses.len()).map(|index| addresses[index..].as_ptr().cast_mut().cast()));
    // SAFETY: these are the kernel's parameters, which the driver copies now. Kernels are this project's own and stay
    // within their buffers, which the recording keeps until it is done.
    Ok(unsafe { stream.launch(&module.get_function(name)?, (*across, *down), *threads, 0, &parameters) }?)
}

/// A stream that does not take turns with what the rest of the process runs on the default one. `cust` makes none.
fn independent_stream(priority: i32) -> Result<Stream> {
    let mut handle = std::ptr::null_mut();
    // SAFETY: the call only fills in the handle.
    match unsafe { sys::cuStreamCreateWithPriority(&mut handle, StreamFlags::NON_BLOCKING.bits(), priority) } {
        // SAFETY: a `Stream` is nothing but the handle that it owns.
        sys::CUresult::CUDA_SUCCESS => Ok(unsafe { std::mem::transmute::<sys::CUstream, Stream>(handle) }),
        failure => Err(Error::Lost(format!("CUDA made no stream ({failure:?})"))),
    }
}

/// An event that fires after what the stream has been given so far.
fn event(flags: EventFlags, stream: &Stream) -> Result<Event> {
    let event = Event::new(flags)?;
    event.record(stream)?;
    Ok(event)
}

/// Makes what `later` is given from now on wait for what `earlier` has been given so far.
fn order(earlier: &Stream, later: &Stream) -> Result<()> {
    if std::ptr::eq(earlier, later) {
        return Ok(());
    }
    Ok(later.wait_event(event(EventFlags::DISABLE_TIMING, earlier)?, StreamWaitEventFlags::DEFAULT)?)
}
