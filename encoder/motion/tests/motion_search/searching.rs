//! Whole-picture search: what it finds, and that nothing but the settings and the split decides it.

use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use hevc_me_dsp::Mv;
use hevc_me_jobs::{Jobs, Priority};
use hevc_me_motion::{Backend, Half, SadSubsample, SearchError, SearchMethod, SearchSettings, Searcher, Split};

use crate::fake_device::{FakeDevice, Usage};
use crate::rig::{WORKLOAD, findings, on_fake_device, pan, pool, run, small_range};

fn on_cpu(settings: SearchSettings, threads: usize) -> Searcher {
    Searcher::start(&settings.with_backend(Backend::Cpu), WORKLOAD, pool(threads)).unwrap()
}

#[test]
fn full_search_finds_a_pan_in_both_directions() {
    let motion = Mv::new(5, 3);
    let (split, hints) = findings(&on_cpu(small_range().with_method(SearchMethod::Full), 2), &pan(1, motion)).remove(0);
    let hints = hints.unwrap();
    assert_eq!(split, Some(1.0));
    assert_eq!(hints.whole_pel(0, 0, 0), (motion, 0));
    assert_eq!(hints.half(1, 1, 0, Half::Bottom), (Mv::ZERO - motion, 0));
    assert_eq!(hints.square(0, 0).motion[0].mv, motion.to_qpel());
}

#[test]
fn the_hybrid_finds_motion_inside_and_outside_the_band() {
    let searcher = on_cpu(SearchSettings::default().with_range(32).with_split(Split::Pinned(0.25)), 2);
    for motion in [Mv::new(-9, 4), Mv::new(6, 21), Mv::new(3, -27)] {
        let hints = findings(&searcher, &pan(1, motion)).remove(0).1.unwrap();
        let square = if motion.y > 0 { 2 } else { 4 };
        assert_eq!(hints.whole_pel(0, 0, square), (motion, 0));
    }
}

#[test]
fn backend_and_thread_count_change_nothing() {
    let jobs = pan(3, Mv::new(2, 6));
    let pinned = small_range().with_split(Split::Pinned(0.5)).with_sad_subsample(SadSubsample::Two);
    for settings in [small_range().with_method(SearchMethod::Full), pinned] {
        let expected = findings(&on_fake_device(&settings, |_| ()), &jobs);
        for threads in [1, 5] {
            assert!(findings(&on_cpu(settings.clone(), threads), &jobs) == expected);
        }
    }
}

#[test]
fn the_coder_searches_for_itself_without_a_share() {
    let jobs = pan(1, Mv::ZERO);
    assert_eq!(findings(&on_cpu(small_range().with_method(SearchMethod::Tz), 1), &jobs), [(None, None)]);
    assert_eq!(findings(&on_cpu(small_range().with_split(Split::Pinned(0.0)), 1), &jobs), [(Some(0.0), None)]);
}

#[test]
fn a_timed_run_starts_at_half_moves_and_is_replayed_from_its_log() {
    let mut jobs = pan(20, Mv::new(1, 5));
    let timed = on_fake_device(&small_range(), |_| ());
    timed.wait_for_choice().unwrap();
    (0..4).for_each(|_| timed.record_coding_time(Duration::from_secs(60), true));
    let original = findings(&timed, &jobs);
    assert_eq!([original[0].0, original[19].0], [Some(0.5), Some(1.0)]);

    let log = original.iter().map(|(split, _)| *split).collect();
    let replayed = on_cpu(small_range().with_split(Split::Replay(log)), 3);
    assert!(findings(&replayed, &jobs) == original);
    jobs[0].coding_index = 20;
    assert_eq!(run(&replayed, &jobs[..1])[0].as_ref().unwrap_err(), &SearchError::SplitLogEnded(20));
}

#[test]
fn a_picture_is_uploaded_once_and_released_when_the_host_drops_it() {
    let usage = Arc::default();
    let shared = Arc::clone(&usage);
    let settings = small_range().with_method(SearchMethod::Full);
    let searcher = on_fake_device(&settings, move |device| device.usage = Arc::clone(&shared));
    findings(&searcher, &pan(4, Mv::ZERO));
    findings(&searcher, &pan(1, Mv::ZERO));
    let usage = usage.lock().unwrap();
    assert_eq!((usage.uploads, usage.releases), (9, 6));
}

#[test]
fn a_device_with_little_room_gives_up_its_oldest_pictures_and_goes_on() {
    let (settings, jobs) = (small_range().with_range(2).with_method(SearchMethod::Full), pan(60, Mv::new(1, 0)));
    let searcher = on_fake_device(&settings, |device| device.room = 32);
    let expected = findings(&on_fake_device(&settings, |_| ()), &jobs);
    assert!((0..2).all(|_| findings(&searcher, &jobs) == expected));
    assert_eq!(searcher.take_notices(), [""; 0]);
}

#[test]
fn a_picture_that_is_often_used_stays_on_a_full_device() {
    let (settings, mut jobs) = (small_range().with_range(2).with_method(SearchMethod::Full), pan(60, Mv::new(1, 0)));
    let first = Arc::clone(&jobs[0].references[0].picture);
    jobs.iter_mut().step_by(5).for_each(|job| job.references[0].picture = Arc::clone(&first));
    let usage = Arc::<Mutex<Usage>>::default();
    let counted = Arc::clone(&usage);
    let searcher = on_fake_device(&settings, move |device| (device.room, device.usage) = (32, Arc::clone(&counted)));
    jobs.chunks(1).for_each(|job| drop(findings(&searcher, job)));
    let usage = usage.lock().unwrap();
    assert!(usage.uploads == 62 && usage.releases >= 30, "{usage:?}");
}

#[test]
fn while_the_device_opens_only_a_job_that_the_coder_waits_for_goes_without_it() {
    let (release, held) = mpsc::channel::<()>();
    let open = move |backend, _: &_| {
        let _ = held.recv();
        Ok(Box::new(FakeDevice::new(backend)) as _)
    };
    let (searcher, (sender, ended)) =
        (Searcher::start_with(&small_range(), WORKLOAD, pool(1), open).unwrap(), mpsc::channel());
    for (index, job) in pan(2, Mv::ZERO).into_iter().enumerate() {
        let sender = sender.clone();
        searcher.submit(job, move |outcome| sender.send((index, outcome.unwrap().split)).unwrap());
    }
    searcher.hurry(1);
    assert_eq!((ended.recv().unwrap(), searcher.choice()), ((1, Some(0.0)), None));
    drop(release);
    assert_eq!(ended.recv().unwrap(), (0, Some(0.5)));
}

#[test]
fn after_the_input_ends_the_device_finishes_its_jobs_and_closes() {
    let usage = Arc::default();
    let shared = Arc::clone(&usage);
    let settings = small_range().with_split(Split::Pinned(0.5));
    let searcher = on_fake_device(&settings, move |device| device.usage = Arc::clone(&shared));
    for job in pan(20, Mv::ZERO) {
        searcher.submit(job, drop);
    }
    searcher.wait_until_closed();
    assert_eq!((usage.lock().unwrap().jobs, Arc::strong_count(&usage)), (20, 1));
    assert_eq!(searcher.wait_for_choice().unwrap().device(), Some("Fake 1"));
}

#[test]
fn a_search_is_not_starved_by_urgent_jobs_that_never_end() {
    fn keep_busy(workers: Arc<Jobs>) {
        Arc::clone(&workers).spawn(Priority::Base(0), move || keep_busy(workers));
    }
    let (workers, settings) = (pool(1), small_range().with_backend(Backend::Cpu).with_split(Split::Pinned(0.5)));
    let (searcher, (sender, receiver)) =
        (Searcher::start(&settings, WORKLOAD, Arc::clone(&workers)).unwrap(), mpsc::channel());
    keep_busy(Arc::clone(&workers));
    searcher.submit(pan(1, Mv::ZERO).remove(0), move |outcome| drop(sender.send(outcome)));
    // The limit only turns a hang into a failure.
    let outcome = receiver.recv_timeout(Duration::from_secs(60));
    workers.stop();
    assert!(outcome.unwrap().unwrap().hints.is_some());
}
