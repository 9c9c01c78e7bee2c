//! Injected faults: no job is lost, and no wrong result gets through.

use std::sync::mpsc;

use hevc_me_dsp::Mv;
use hevc_me_gpu::Error;
use hevc_me_motion::{Backend, SearchError, Searcher, Split};

use crate::fake_device::FAULTS;
use crate::rig::{WORKLOAD, findings, on_fake_device, pan, pool, run, small_range};

#[test]
fn auto_says_so_and_finishes_on_the_cpu_with_the_same_results() {
    let (settings, jobs) = (small_range().with_split(Split::Pinned(0.5)), pan(14, Mv::new(3, 2)));
    let expected = findings(&on_fake_device(&settings, |_| ()), &jobs);
    for (fault, cause) in FAULTS {
        let searcher = on_fake_device(&settings, move |device| device.fault = Some(fault));
        assert!(findings(&searcher, &jobs) == expected, "{fault:?}");
        let notices = searcher.take_notices();
        assert!(notices.len() == 1 && notices[0].contains(cause) && notices[0].contains("CPU"), "{notices:?}");
        assert_eq!(searcher.choice().unwrap().backend(), Backend::Cpu);
    }
}

#[test]
fn a_named_backend_fails_with_the_cause() {
    let jobs = pan(14, Mv::new(3, 2));
    for (fault, cause) in FAULTS {
        let searcher =
            on_fake_device(&small_range().with_backend(Backend::Wgpu), move |device| device.fault = Some(fault));
        let errors: Vec<_> = run(&searcher, &jobs).into_iter().filter_map(Result::err).collect();
        assert!(errors.len() >= 12 && errors.iter().all(|error| error.to_string().contains(cause)), "{errors:?}");
    }
}

#[test]
fn a_bad_job_or_a_panicking_callback_harms_no_other() {
    let (searcher, mut jobs) = (on_fake_device(&small_range(), |_| ()), pan(2, Mv::ZERO));
    searcher.submit(jobs[0].clone(), |_| panic!("the caller's bug"));
    jobs[0].references[0].centres.pop();
    assert!(matches!(run(&searcher, &jobs)[..], [Err(SearchError::InvalidJob(_)), Ok(_)]));
    assert_eq!(searcher.take_notices(), [""; 0]);
}

#[test]
fn dropping_the_searcher_cancels_jobs_that_wait_for_the_device() {
    let (sender, cancelled) = mpsc::channel();
    let (release, opening) = mpsc::channel();
    let open = move |_, _: &_| opening.recv().map_or(Err(Error::Unavailable("late".to_owned())), |()| unreachable!());
    let searcher =
        Searcher::start_with(&small_range().with_split(Split::Pinned(0.5)), WORKLOAD, pool(1), open).unwrap();
    searcher.submit(pan(1, Mv::ZERO).remove(0), move |outcome| {
        sender.send(outcome.unwrap_err()).unwrap();
        drop(release);
    });
    assert_eq!(searcher.choice(), None);
    drop(searcher);
    assert_eq!(cancelled.recv(), Ok(SearchError::Cancelled));
}
