//! What both backends must do.

use hevc_me_dsp::{Mv, Plane};
use hevc_me_gpu::cost::MAX_LAMBDA_Q8;
use hevc_me_gpu::{
    Backend, BlockSearch, Device, Error, GpuSearch, Options, PictureId, SadThreads, Subsample, Tuning, Window,
};

use crate::scene::{CONTENTS, Content, Scene};

fn options() -> Options {
    Options { allow_software: true, ..Options::default() }
}

fn open(backend: Backend, options: Options) -> Box<dyn Device> {
    hevc_me_gpu::open(backend, &options).expect("these tests need a device; for wgpu, Mesa's Vulkan drivers will do")
}

pub fn search_equals_its_twin_for_every_split_and_subsampling(backend: Backend) {
    for threads in SadThreads::ALL {
        let device = &mut *open(backend, Options { sad_threads: Some(threads), ..options() });
        for content in [Content::Noise, Content::Opposite] {
            let mut scene = Scene::new(88, 72, content, 2);
            let job = scene.job(&[0], Window { columns: -5..6, rows: -4..7 }, 20);
            scene.check(device, &Subsample::ALL.map(|subsample| BlockSearch { subsample, ..job.clone() }));
        }
    }
}

pub fn search_equals_its_twin_for_awkward_windows_and_sizes(backend: Backend) {
    let device = &mut *open(backend, options());
    let windows = [(0..1, 0..1), (-67..70, 2..3), (-1..1, -70..67), (-8..8, 3..3), (5..5, -8..8), (-9..9, -8..8)];
    for (content, (width, height)) in CONTENTS.into_iter().zip([(136, 72), (8, 8), (72, 16), (64, 64), (24, 80)]) {
        let mut scene = Scene::new(width, height, content, 3);
        let mut jobs = Vec::new();
        for (index, (columns, rows)) in windows.clone().into_iter().enumerate() {
            let mut job = scene.job(&[0, 1], Window { columns, rows }, [4095, 3, 70][index % 3]);
            scene.add_rivals(&mut job);
            jobs.extend([0, MAX_LAMBDA_Q8].map(|lambda_q8| BlockSearch { lambda_q8, ..job.clone() }));
        }
        scene.check(device, &jobs);
    }
}

pub fn a_window_cut_into_bands_equals_its_twin(backend: Backend) {
    let device = &mut *open(backend, options());
    // More than any launch of the device may hold.
    let (columns, rows) = if device.info().software { (-1024..1024, -5..5) } else { (-4095..4096, -20..20) };
    let mut scene = Scene::new(16, 8, Content::Noise, 2);
    let job = scene.job(&[0], Window { columns, rows }, 0);
    scene.check(device, &[job]);
}

pub fn refinement_equals_its_twin(backend: Backend) {
    let device = &mut *open(backend, options());
    for (content, (width, height)) in CONTENTS.into_iter().zip([(168, 136), (72, 72), (64, 8), (64, 64), (104, 64)]) {
        let mut scene = Scene::new(width, height, content, 7);
        let mut job =
            |lists, range, scatter| BlockSearch { refine: true, ..scene.job(lists, Window::around(range), scatter) };
        let mut jobs = [job(&[], 3, 0), job(&[1], 3, 300), job(&[0, 1, 0], 3, 2), job(&[0, 0, 1, 1, 0, 1], 0, 1)];
        scene.add_rivals(&mut jobs[3]);
        (jobs[1].angle_step, jobs[2].angle_step) = (2, 4);
        (jobs[1].lambda_q8, jobs[3].lambda_q8) = (MAX_LAMBDA_Q8, 0);
        scene.check(device, &jobs);
    }
}

pub fn jobs_come_back_in_order_while_pictures_come_and_go(backend: Backend) {
    let device = &mut *open(backend, options());
    let mut scene = Scene::new(72, 24, Content::Noise, 60);
    let mut jobs = Vec::new();
    scene.upload(device, 0);
    for id in 1..60 {
        // The first 20 stay, so the store grows. The rest go at once, so their layers are used again.
        scene.upload(device, id);
        let mut job = BlockSearch { picture: PictureId(id as u64), ..scene.job(&[0], Window::around(2), 5) };
        job.references[0].picture = PictureId(id as u64 / 3);
        device.submit(std::slice::from_ref(&job)).unwrap();
        if id >= 20 {
            device.release(job.picture);
        }
        jobs.push(job);
    }
    assert!(device.is_ready().unwrap());
    // More than one batch holds.
    let many = vec![jobs[5].clone(); 40];
    device.submit(&many).unwrap();
    scene.collect(device, &[jobs, many].concat());
}

pub fn a_full_device_runs_one_batch_at_a_time(backend: Backend) {
    let (gpu, mut scene) = (crate::runtime::open(backend), Scene::new(72, 24, Content::Noise, 2));
    let device = &mut GpuSearch::new(gpu.clone(), &options()).unwrap();
    // Each window needs a batch of its own.
    let jobs = [2, 3, 4, 5].map(|range| scene.job(&[0], Window::around(range), 5));
    scene.check(device, &jobs[..1]);
    gpu.leave_free(0);
    scene.check(device, &jobs);
    (0..2).for_each(|id| scene.upload(device, id));
    assert!(matches!(device.submit(&vec![jobs[0].clone(); 20]), Err(Error::OutOfMemory(_))));
}

pub fn no_tuned_shape_changes_a_result(backend: Backend) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("tuning.json");
    let software = hevc_me_gpu::list_devices(backend).unwrap()[0].software;
    // A software device takes seconds to compile each shape.
    let sad_threads = software.then_some(SadThreads::Four);
    let mut report = hevc_me_gpu::tune(backend, &Options { sad_threads, ..options() }).unwrap();
    // One of them is not what the table picks, so the file has to be read.
    assert!(report.trials.len() > 1);
    assert!(report.trials.iter().any(|trial| trial.shape == report.best.large));
    let mut scene = Scene::new(72, 40, Content::Noise, 2);
    let jobs = [(-66..67, 0..9), (0..5, -33..34)].map(|(columns, rows)| scene.job(&[0], Window { columns, rows }, 4));
    let (gpu, tuned) = (crate::runtime::open(backend), Options { tuning_cache: Some(path.clone()), ..options() });
    for trial in report.trials.clone() {
        report.best = Tuning { large: trial.shape, small: trial.shape };
        report.save(&path).unwrap();
        let mut search = GpuSearch::new(gpu.clone(), &tuned).unwrap();
        assert_eq!(search.tuning(), report.best);
        scene.check(&mut search, &jobs);
    }
}

pub fn two_searches_share_a_device_from_two_threads(backend: Backend) {
    let mut first = open(backend, options());
    let mut second = GpuSearch::new(first.gpu().unwrap(), &options()).unwrap();
    let search = |device: &mut dyn Device, width| {
        let mut scene = Scene::new(width, 24, Content::Noise, 2);
        for _ in 0..10 {
            let jobs = [2, 3].map(|range| scene.job(&[0], Window::around(range), 5));
            scene.check(device, &jobs);
        }
    };
    std::thread::scope(|scope| {
        scope.spawn(move || search(&mut second, 72));
        search(&mut *first, 40);
    });
}

pub fn bad_requests_are_refused_and_do_no_harm(backend: Backend) {
    let missing = hevc_me_gpu::open(backend, &Options { index: Some(99), ..options() });
    assert!(matches!(missing, Err(Error::Unavailable(cause)) if cause.contains("no device 99")));

    let device = &mut *open(backend, options());
    let mut scene = Scene::new(16, 16, Content::Noise, 2);
    (0..2).for_each(|id| scene.upload(device, id));
    for (width, height, padding) in [(12, 16, 4), (24, 16, 4), (0, 0, 4), (16, 16, 3)] {
        let refused = device.upload(PictureId(2), &Plane::new(width, height, padding));
        assert!(matches!(refused, Err(Error::Invalid(_))));
    }
    let good = scene.job(&[0], Window::around(1), 0);
    let faults: [fn(&mut BlockSearch); 8] = [
        |job| job.picture = PictureId(2),
        |job| job.window.rows.end = 5000,
        |job| job.lambda_q8 = u32::MAX,
        |job| job.references = vec![job.references[0].clone(); 7],
        |job| job.references[0].list = 2,
        |job| job.references[0].centres.clear(),
        |job| job.references[0].centres[0] = Mv::new(0, i16::MIN),
        |job| job.references[0].rivals = Some(Vec::new()),
    ];
    for fault in faults {
        let mut bad = good.clone();
        fault(&mut bad);
        assert!(matches!(device.submit(&[good.clone(), bad]), Err(Error::Invalid(_))));
    }
    scene.check(device, &[good]);
}

pub fn limits_are_measured(backend: Backend) {
    let limits = hevc_me_gpu::measure_limits(backend, &options()).unwrap();
    assert!(limits.sad_ceiling.is_normal(), "{limits:?}");
    assert!([limits.empty_launch, limits.pinned_upload, limits.pageable_upload].iter().all(|time| !time.is_zero()));
}
