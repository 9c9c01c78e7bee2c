//! What `auto` chooses, and what it says.

use hevc_me_gpu::{self as gpu, Device, Error, Options};
use hevc_me_motion::{Backend, SearchMethod, SearchSettings, Searcher, Split, Workload};

use crate::fake_device::FakeDevice;
use crate::rig::{WORKLOAD, pool};

/// The only device of a machine.
#[derive(Clone, Copy, PartialEq)]
enum Machine {
    Cuda,
    NvidiaWithoutCuda,
    Software,
}

fn choose(settings: SearchSettings, workload: Workload, machine: Machine) -> String {
    let open = move |backend, options: &Options| {
        let mut device = FakeDevice::new(backend);
        (device.info.software, device.info.nvidia) = (machine == Machine::Software, machine != Machine::Software);
        match backend {
            gpu::Backend::Cuda if machine != Machine::Cuda => Err(Error::Unavailable("no\ndriver".to_owned())),
            _ if device.info.software && !options.allow_software => Err(Error::Unavailable("software".to_owned())),
            _ => Ok(Box::new(device) as Box<dyn Device>),
        }
    };
    let choice = Searcher::start_with(&settings, workload, pool(2), open).unwrap().wait_for_choice();
    choice.map_or_else(|error| format!("error: {error}"), |choice| choice.to_string())
}

#[test]
fn auto_tries_cuda_then_hardware_then_the_cpu() {
    let auto = |machine| choose(SearchSettings::default(), WORKLOAD, machine);
    assert_eq!(auto(Machine::Cuda), "hybrid search on cuda (Fake 1): the fastest backend");
    assert_eq!(auto(Machine::Software), "star search on cpu: no GPU is usable (cuda: no driver; wgpu: software)");
    let second = auto(Machine::NvidiaWithoutCuda);
    assert!(second.starts_with("hybrid search on wgpu (Fake 1): "), "{second}");
    assert_eq!(second.contains("--features cuda"), !cfg!(feature = "cuda"));
}

#[test]
fn what_is_named_is_used_or_an_error() {
    let on_software = |settings| choose(settings, WORKLOAD, Machine::Software);
    let base = SearchSettings::default;
    assert!(on_software(base().with_backend(Backend::Wgpu)).starts_with("hybrid search on wgpu (Fake 1): as asked"));
    assert_eq!(on_software(base().with_backend(Backend::Cuda)), "error: the cuda backend is unavailable: no driver");
    assert!(on_software(base().with_device(3)).starts_with("error: "));
    assert!(on_software(base().with_split(Split::Pinned(0.5))).starts_with("hybrid search on cpu"));
}

#[test]
fn no_gpu_is_opened_where_it_would_not_pay() {
    let (base, tiny) = (SearchSettings::default, Workload { frames: Some(10), ..WORKLOAD });
    assert_eq!(
        choose(base(), tiny, Machine::Cuda),
        "star search on cpu: the input is too small to repay opening a GPU"
    );
    let costly = |frames| choose(base(), Workload { saving: 10e-6, frames: Some(frames), ..tiny }, Machine::Cuda);
    assert!(costly(33).contains("on cpu") && costly(34).contains("on cuda"));
    assert!(choose(base().with_backend(Backend::Cuda), tiny, Machine::Cuda).contains("on cuda"));
    assert!(choose(base().with_method(SearchMethod::Tz), WORKLOAD, Machine::Cuda).starts_with("tz search on cpu"));
}

#[test]
fn wgpu_stays_closed_where_only_cuda_would_pay() {
    let short = Workload { frames: Some(1000), repays_wgpu: false, ..WORKLOAD };
    let (base, without_cuda) = (SearchSettings::default, Machine::NvidiaWithoutCuda);
    assert!(choose(base(), short, Machine::Cuda).contains("on cuda"));
    assert!(choose(base(), short, without_cuda).ends_with("wgpu: the input is too small to repay opening a GPU)"));
    assert!(choose(base(), Workload { repays_wgpu: true, ..short }, without_cuda).contains("on wgpu"));
    assert!(choose(base().with_backend(Backend::Wgpu), short, without_cuda).contains("on wgpu"));
}

#[test]
fn an_input_of_unknown_length_gets_a_gpu_only_if_enough_of_it_comes() {
    let backend_after = |frames| {
        let open = |backend, _: &Options| Ok(Box::new(FakeDevice::new(backend)) as Box<dyn Device>);
        let searcher = Searcher::start_with(&SearchSettings::default(), WORKLOAD, pool(2), open).unwrap();
        searcher.count_frames(frames, true);
        searcher.wait_for_choice().unwrap().backend()
    };
    assert_eq!([10, 10_000].map(backend_after), [Backend::Cpu, Backend::Cuda]);
}
