//! The bytes depend on the settings and the split, and on nothing else.

use hevc_me::{Backend, Preset, SearchMethod, SearchSettings, Split};

use crate::content::{Clip, Content};
use crate::harness::{encode, search, settings, stream};

fn bytes(search: SearchSettings, threads: usize) -> Vec<u8> {
    let clip = Clip::new(Content::Patches, 136, 72, 6);
    stream(&encode(&clip, settings(&clip).preset(Preset::Slow).search(search).threads(threads)))
}

fn assert_equals_the_cpu(backend: Backend) {
    let full = |backend| search(backend, SearchMethod::Full);
    assert!(bytes(full(backend), 2) == bytes(full(Backend::Cpu), 2));
    let half = |backend| search(backend, SearchMethod::Hybrid).with_split(Split::Pinned(0.5));
    let expected = bytes(half(Backend::Cpu), 1);
    for threads in [1, 5] {
        assert!(bytes(half(backend), threads) == expected, "{threads} threads");
    }
}

#[test]
fn wgpu_gives_the_bytes_of_the_cpu() {
    assert_equals_the_cpu(Backend::Wgpu);
}

#[cfg(feature = "cuda")]
#[test]
fn cuda_gives_the_bytes_of_the_cpu() {
    assert_equals_the_cpu(Backend::Cuda);
}

#[test]
fn threads_and_simd_change_no_byte() {
    for depth in [8, 10] {
        let clip = Clip { depth, ..Clip::new(Content::Patches, 264, 200, 19) };
        let expected = stream(&encode(&clip, settings(&clip).threads(1)));
        assert!(stream(&encode(&clip, settings(&clip).threads(7))) == expected);
        assert!(stream(&encode(&clip, settings(&clip).simd(false))) == expected);
    }
}

#[test]
fn keeping_the_reconstruction_changes_no_byte() {
    let clip = Clip::new(Content::Patches, 136, 136, 9);
    let [kept, dropped] =
        [true, false].map(|keep| stream(&encode(&clip, settings(&clip).picture_hash(false).keep_reconstruction(keep))));
    assert!(kept == dropped);
}

#[test]
fn a_timed_split_can_be_replayed() {
    let clip = Clip::new(Content::Panning, 136, 72, 40);
    let hybrid = search(Backend::Cpu, SearchMethod::Hybrid);
    let timed = encode(&clip, settings(&clip).search(hybrid.clone()));
    let log = timed.iter().map(|packet| packet.split()).collect();
    assert!(stream(&encode(&clip, settings(&clip).search(hybrid.with_split(Split::Replay(log))))) == stream(&timed));
}
