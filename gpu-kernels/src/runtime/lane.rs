//! One client's ordered work, from its submission to its results.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytemuck::Pod;
use hevc_me_dsp::{Plane, Recycled, Sample, View};

use super::gpu::{Held, lock};
use super::recording::Pool;
use super::{Gpu, Recording, Result};

/// One client's work. Its dispatches run in the order submitted, and see all that it has written before.
///
/// On wgpu all lanes share one queue. On CUDA they run side by side, and each has three streams, so that:
/// - a recording's writes may overlap earlier recordings' dispatches and reads, and its reads later recordings' work;
/// - a recording without dispatches or marks waits for the lane's earlier writes, but for none of its dispatches.
///
/// So wait for the [`Submission`] that uses some bytes before changing them, or reading them in a recording of their
/// own, or using them on another lane.
pub struct Lane {
    /// What was not yet seen to be done.
    flights: Vec<Arc<Flight>>,
    pool: Pool,
    queue: Held,
}

/// A recording that has been started. It keeps all that the device uses until the device is done.
struct Flight {
    run: Held,
    recording: Recording,
}

impl Flight {
    fn is_done(&self) -> Result<bool> {
        self.run.gpu.driver().is_done(&self.run.value)
    }

    fn wait(&self) -> Result<Vec<Duration>> {
        self.run.gpu.driver().wait(&self.run.value, &self.recording)
    }
}

impl Drop for Flight {
    fn drop(&mut self) {
        // A lost device has stopped using the memory too.
        let _ = self.wait();
    }
}

impl Gpu {
    /// A new lane. On CUDA, the workgroups of an `urgent` one start ahead of the others'.
    pub fn lane(&self, urgent: bool) -> Result<Lane> {
        self.lane_with(urgent, true)
    }

    /// The same with one stream, in which nothing overlaps. CUDA has eight queues, and further streams hold each other up.
    pub fn serial_lane(&self, urgent: bool) -> Result<Lane> {
        self.lane_with(urgent, false)
    }

    fn lane_with(&self, urgent: bool, overlaps: bool) -> Result<Lane> {
        let queue = self.hold(self.driver().lane(urgent, overlaps)?);
        Ok(Lane { flights: Vec::new(), pool: Arc::new(self.hold(Mutex::default())), queue })
    }
}

impl Lane {
    /// On CUDA, the `CUstream` of its dispatches, which another library can make wait for work of its own.
    pub fn cuda_stream(&self) -> Option<usize> {
        self.queue.gpu.driver().cuda_stream(&self.queue.value)
    }

    /// An empty recording. It uses the pinned memory of those that are done and dropped.
    pub fn record(&mut self) -> Recording {
        self.let_go();
        Recording::new(self.pool.clone())
    }

    /// Stops holding the buffers of recordings that are done.
    pub(crate) fn let_go(&mut self) {
        self.flights.retain(|flight| flight.is_done() == Ok(false));
    }

    /// Starts a recording, and does not wait. The submission may be dropped: only dropping the lane too waits for it.
    pub fn submit(&mut self, mut recording: Recording) -> Result<Submission> {
        recording.fault.clone()?;
        let Held { value: queue, gpu } = &mut self.queue;
        let flight = Arc::new(Flight { run: gpu.hold(gpu.driver().submit(queue, &mut recording)?), recording });
        self.flights.push(flight.clone());
        Ok(Submission(flight))
    }
}

/// A recording on its way.
pub struct Submission(Arc<Flight>);

impl Submission {
    /// Whether [`Submission::wait`] would return at once.
    pub fn is_done(&self) -> Result<bool> {
        self.0.is_done()
    }

    /// Sleeps until it is done. Other threads can go on submitting.
    pub fn wait(self) -> Result<Finished> {
        Ok(Finished { times: self.0.wait()?, flight: self.0 })
    }
}

/// The results of a recording. They hold on to its pinned memory.
pub struct Finished {
    flight: Arc<Flight>,
    times: Vec<Duration>,
}

impl Finished {
    /// The bytes of the read with this number. They are aligned for words.
    pub fn read(&self, number: usize) -> &[u8] {
        let (_, _, (chunk, range)) = &self.flight.recording.reads[number];
        &self.flight.recording.chunks[*chunk].memory.bytes()[range.clone()]
    }

    /// Gives back the list with this number, filled. Each can be taken once.
    pub fn take_list<T: Pod>(&self, number: usize) -> Recycled<T> {
        let (mut list, bytes) = self.take::<Recycled<u8>>(number);
        bytes.inspect(|bytes| list.copy_from_slice(bytes));
        list.cast()
    }

    /// The same for a plane, whose edges then repeat into its padding.
    pub fn take_plane<S: Sample>(&self, number: usize) -> Plane<S> {
        let (mut plane, bytes) = self.take::<Plane<S>>(number);
        let (width, height) = (plane.width(), plane.height());
        match bytes.map(bytemuck::cast_slice::<u8, S>) {
            Some(samples) => plane.copy_and_pad(View::new(samples, samples.len() / height, width, height)),
            None => plane.pad(),
        }
        plane
    }

    /// Also gives the bytes that it has yet to be filled with, unless the device has done that.
    fn take<T: 'static>(&self, number: usize) -> (T, Option<&[u8]>) {
        let (target, read) = &self.flight.recording.filled[number];
        let target = lock(target).take().and_then(|target| target.downcast().ok());
        (*target.expect("it is taken once, as what it is"), read.map(|read| self.read(read)))
    }

    /// The device's time from the mark with this number, from 0, to the next. `None` if it has no timestamps.
    pub fn time(&self, mark: usize) -> Option<Duration> {
        self.times.get(mark).copied()
    }
}
