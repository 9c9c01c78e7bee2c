//! Starts searchers, and runs a short pan through them.

use std::sync::{Arc, mpsc};

use hevc_me_dsp::Mv;
use hevc_me_gpu::Device;
use hevc_me_jobs::Jobs;
use hevc_me_motion::{Result, SearchJob, SearchOutcome, SearchReference, SearchSettings, Searcher, Workload};

use crate::fake_device::FakeDevice;
use crate::scene::shifted;

pub const WORKLOAD: Workload =
    Workload { width: 136, height: 72, frames: None, saving: 100e-9, repays_wgpu: true, lockstep_workers: None };

pub fn pool(threads: usize) -> Arc<Jobs> {
    Jobs::start(threads, drop).unwrap()
}

pub fn small_range() -> SearchSettings {
    SearchSettings::default().with_range(8)
}

/// A searcher for which every backend opens a fake device, as `prepare` leaves it.
pub fn on_fake_device(settings: &SearchSettings, prepare: impl Fn(&mut FakeDevice) + Send + 'static) -> Searcher {
    let open = move |backend, _: &_| {
        let mut device = FakeDevice::new(backend);
        prepare(&mut device);
        Ok(Box::new(device) as Box<dyn Device>)
    };
    let searcher = Searcher::start_with(settings, WORKLOAD, pool(2), open).unwrap();
    searcher.wait_for_choice().unwrap();
    searcher
}

/// Jobs for a scene that moves by `motion` in each picture, each against the pictures before and after it.
pub fn pan(count: usize, motion: Mv) -> Vec<SearchJob> {
    let at = |time| shifted(WORKLOAD.width, WORKLOAD.height, time * i32::from(motion.x), time * i32::from(motion.y));
    let pictures: Vec<_> = (0..count as i32 + 2).map(at).collect();
    let job = |index: usize| {
        let reference = |list: u8| SearchReference {
            picture: Arc::clone(&pictures[index + 2 * usize::from(list)]),
            centres: vec![Mv::ZERO; pictures[0].grid().ctus()],
            list,
        };
        let (picture, references) = (Arc::clone(&pictures[index + 1]), vec![reference(0), reference(1)]);
        SearchJob {
            coding_index: index as u64,
            picture,
            references,
            lambda_q8: 600,
            rectangles: true,
            longest_range: u32::MAX,
            angle_step: 1,
        }
    };
    (0..count).map(job).collect()
}

/// Submits all the jobs at once, and checks that each is answered exactly once.
pub fn run(searcher: &Searcher, jobs: &[SearchJob]) -> Vec<Result<SearchOutcome>> {
    let (sender, receiver) = mpsc::channel();
    for (index, job) in jobs.iter().enumerate() {
        let sender = sender.clone();
        searcher.submit(job.clone(), move |outcome| sender.send((index, outcome)).unwrap());
    }
    drop(sender);
    let mut outcomes: Vec<_> = receiver.into_iter().collect();
    outcomes.sort_by_key(|(index, _)| *index);
    assert!(outcomes.iter().map(|(index, _)| *index).eq(0..jobs.len()));
    outcomes.into_iter().map(|(_, outcome)| outcome).collect()
}

/// Everything that the coder gets from the jobs.
pub fn findings(searcher: &Searcher, jobs: &[SearchJob]) -> Vec<(Option<f32>, Option<hevc_me_motion::Hints>)> {
    run(searcher, jobs).into_iter().map(Result::unwrap).map(|outcome| (outcome.split, outcome.hints)).collect()
}
