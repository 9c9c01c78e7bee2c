//! Times the kernels: `cargo bench -p hevc-me-dsp -- 'satd 8x8' ...` runs the cases whose names hold any argument.
//!
//! Times are nanoseconds a call, and include making the views.

#[path = "../tests/kernels/cases.rs"]
mod cases;
#[path = "../tests/kernels/input.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod input;

use std::hint::black_box;
use std::time::Instant;

use cases::Cases;
use hevc_me_dsp::{Sample, Simd};
use input::{Input, Output, Texture};

/// The best of several short runs, which other work on the machine is least likely to have disturbed.
fn nanoseconds(mut call: impl FnMut()) -> f64 {
    const CALLS: u32 = 64;
    let run = |_| {
        let start = Instant::now();
        (0..CALLS).for_each(|_| call());
        start.elapsed().as_secs_f64() * 1e9 / f64::from(CALLS)
    };
    (0..24).map(run).fold(f64::INFINITY, f64::min)
}

/// The name of each chosen case, with its time by the best kernels and by the plain ones.
fn measure<S: Sample>(filters: &[String]) -> Vec<(String, [f64; 2])> {
    let input = Input::<S>::new(Texture::Smooth, 1);
    let mut cases = Cases::<S>::all().0;
    cases.retain(|(name, _)| filters.is_empty() || filters.iter().any(|filter| name.contains(filter)));
    let time = |(name, call): (String, Box<cases::Call<S>>)| {
        let mut output = Output::new(&input);
        (
            name,
            [Simd::Best, Simd::Plain].map(S::kernels).map(|k| nanoseconds(|| call(k, &input, black_box(&mut output)))),
        )
    };
    cases.into_iter().map(time).collect()
}

fn main() {
    let filters: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with("--")).collect();
    println!("{:48} {:>8} {:>8} {:>8} {:>8}", "", "8-bit", "plain", "10-bit", "plain");
    for ((name, [a, b]), (_, [c, d])) in measure::<u8>(&filters).into_iter().zip(measure::<u16>(&filters)) {
        println!("{name:48} {a:8.1} {b:8.1} {c:8.1} {d:8.1}");
    }
}
