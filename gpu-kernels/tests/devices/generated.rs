//! The CUDA generator's output, compiled for the host, against the same kernels on a device.

use std::fs::{self, File};
use std::process::Command;

use hevc_me_gpu::Backend;
use hevc_me_shaders::{SAMPLE, SAMPLE_CUDA};

/// In four workgroups.
const THREADS: usize = 128;
const RESULTS_OF_A_THREAD: usize = 160;
/// A seed, an offset and three shifts, with their padding.
const ARGUMENTS: [u32; 8] = [12345, 0, -77_i32 as u32, 1 << 30, 0, 7, 21, 0];

pub fn the_sample_equals_its_generated_code_on_the_host(backend: Backend) {
    let mut random = fastrand::Rng::with_seed(1);
    let edges = [0, 1, 31, 32, 0x7fff_ffff, 0x8000_0000, 0x8080_8080, u32::MAX];
    let mut words: Vec<u32> = edges.iter().flat_map(|&a| edges.map(|b| [a, b])).flatten().collect();
    words.resize_with(2 * THREADS, || random.u32(..));
    let records = std::iter::repeat_with(|| random.u32(..)).take(8 * 16).collect();
    let buffers = [words, records, vec![0; THREADS * RESULTS_OF_A_THREAD], vec![3; 4 + THREADS]];
    let (found, expected) = (on_device(backend, &buffers), on_host(&buffers));
    assert_eq!(found.len(), expected.len());
    for (index, (found, expected)) in found.iter().zip(&expected).enumerate() {
        assert_eq!(found, expected, "result {} of thread {}", index % RESULTS_OF_A_THREAD, index / RESULTS_OF_A_THREAD);
    }
    // The first result of a thread is the sum of its two words.
    assert_eq!(found[9 * RESULTS_OF_A_THREAD], 2);
}

fn on_device(backend: Backend, contents: &[Vec<u32>; 4]) -> Vec<u32> {
    let gpu = crate::runtime::open(backend);
    let mut lane = gpu.lane(false).unwrap();
    let mut recording = lane.record();
    let buffers = contents.each_ref().map(|words| {
        let buffer = gpu.buffer("a sample", 4 * words.len()).unwrap();
        recording.write_values(&buffer, 0, words);
        buffer
    });
    for entry in ["compute_alone", "compute_together"] {
        recording.dispatch(&gpu.kernel(&SAMPLE.kernel(entry)).unwrap(), [2, 2], &ARGUMENTS, &buffers.each_ref());
    }
    let reads = [2, 3].map(|index| recording.read(&buffers[index], 0..buffers[index].bytes()));
    let finished = lane.submit(recording).unwrap().wait().unwrap();
    reads.map(|read| bytemuck::cast_slice(finished.read(read))).concat()
}

fn on_host(contents: &[Vec<u32>; 4]) -> Vec<u32> {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    let parts = [&ARGUMENTS[..]].into_iter().chain(contents.iter().map(Vec::as_slice));
    let input: Vec<u32> = parts.flat_map(|words| [&[4 * words.len() as u32], words].concat()).collect();
    fs::write(path("input"), bytemuck::cast_slice(&input)).unwrap();
    fs::write(path("sample.cu"), SAMPLE_CUDA).unwrap();
    fs::write(path("host.cpp"), include_str!("host.cpp")).unwrap();
    // Signed overflow, or a shift that is too long, stops the program.
    let flags = "-std=c++17 -pthread -fsanitize=undefined -fsanitize-undefined-trap-on-error host.cpp -o host";
    let compiled = Command::new("c++").args(flags.split(' ')).current_dir(&folder).status();
    assert!(compiled.expect("this test needs a C++ compiler").success());
    let output = Command::new(path("host")).stdin(File::open(path("input")).unwrap()).output().unwrap();
    assert!(output.status.success(), "{}", output.status);
    bytemuck::pod_collect_to_vec(&output.stdout)
}
