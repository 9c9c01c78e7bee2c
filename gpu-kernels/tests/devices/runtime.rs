//! The runtime by itself, on both backends.

use hevc_me_dsp::{Plane, Rect, Recycled, Recycler, View};
use hevc_me_gpu::runtime::DeviceChoice;
use hevc_me_gpu::{Backend, Error, Gpu};

pub fn open(backend: Backend) -> Gpu {
    Gpu::open(backend, DeviceChoice { index: 0, allow_software: true }).expect("these tests need a device")
}

pub fn what_is_written_in_pieces_is_read_back(backend: Backend) {
    const PIECE: usize = 40_004;
    let gpu = open(backend);
    let (mut lane, buffer) = (gpu.lane(true).unwrap(), gpu.buffer("noise", 100 * PIECE + 3).unwrap());
    // The device stays open for what was made on it, on whichever thread.
    drop(gpu);
    let rounds = move || {
        for seed in 0..3 {
            let mut noise = vec![0; 100 * PIECE];
            fastrand::Rng::with_seed(seed).fill(&mut noise);
            let mut recording = lane.record();
            for (number, piece) in noise.chunks(PIECE).enumerate() {
                recording.write(&buffer, number * PIECE, PIECE, |staging| {
                    staging.put(number, &piece[number..]);
                    staging.put(0, &piece[..number]);
                });
            }
            drop(lane.submit(recording).unwrap());
            let ranges = [0..noise.len(), 8..8, PIECE..PIECE + 7];
            let mut recording = lane.record();
            let reads = ranges.clone().map(|range| recording.read(&buffer, range));
            let finished = lane.submit(recording).unwrap().wait().unwrap();
            assert!(reads.map(|read| finished.read(read)) == ranges.map(|range| &noise[range]));
        }
    };
    std::thread::spawn(rounds).join().unwrap();
}

/// CUDA reaches those in a slab in place. The first slab is freed before the device closes, and the second after.
pub fn planes_and_lists_go_up_and_come_down_from_any_memory(backend: Backend) {
    let (gpu, samples) = (open(backend), Vec::from_iter(0..100 * 40_u16));
    let (mut lane, buffer) = (gpu.lane(true).unwrap(), gpu.buffer("rows", 2 * 5000).unwrap());
    let mut round_trip = |is_in_slab: bool| {
        let home = Recycler::default();
        drop(is_in_slab.then(|| Recycled::<u8>::new(&home, 64 << 20)));
        let plane = Plane::extending(&home, View::new(&samples, 100, 100, 40), 100, 40, 8);
        let mut list = Recycled::new(&home, 2);
        list.copy_from_slice(&[7_u16, u16::from(is_in_slab)]);
        assert_eq!(home.slab_around(bytemuck::cast_slice(&list)).is_some(), is_in_slab);
        let (mut recording, block) = (lane.record(), Rect::new(-2, -1, 104, 42));
        recording.write_list(&buffer, 0, &list);
        recording.write_block(&buffer, [4, 2 * 110], &plane, block);
        let number = recording.read_list(&buffer, 0, Recycled::<u16>::new(&home, 5000));
        let inner =
            recording.read_plane(&buffer, [4 + 2 * (110 + 2), 2 * 110], Plane::<u16>::new_in(&home, 100, 40, 8));
        let finished = lane.submit(recording).unwrap().wait().unwrap();
        let (found, padded) = (finished.take_list::<u16>(number), plane.bounds().grown([8; 2]));
        assert!(finished.take_plane::<u16>(inner).view(padded).rows().eq(plane.view(padded).rows()));
        assert_eq!(found[..2], list[..]);
        assert!(View::new(&found[2..], 110, 104, 42).rows().eq(plane.view(block).rows()));
        found
    };
    drop([true, false].map(&mut round_trip));
    let last = round_trip(true);
    drop((lane, buffer, gpu));
    assert_eq!(last[0], 7);
}

pub fn errors_name_the_buffer_and_do_no_harm(backend: Backend) {
    let gpu = open(backend);
    let huge = gpu.buffer("the ocean", gpu.largest_buffer() + 1);
    assert!(matches!(huge, Err(Error::OutOfMemory(cause)) if cause.contains("the ocean")));
    let (mut lane, buffer) = (gpu.lane(false).unwrap(), gpu.buffer("the cup", 16).unwrap());
    let mut round_trip = |offset, bytes| {
        let mut recording = lane.record();
        recording.write_values(&buffer, offset, &[7_u8; 8]);
        recording.read(&buffer, bytes);
        lane.submit(recording)?.wait()
    };
    for (offset, bytes) in [(12, 0..4), (2, 0..4), (0, 0..17), (0, 1..4)] {
        assert!(matches!(round_trip(offset, bytes), Err(Error::Invalid(cause)) if cause.contains("the cup")));
    }
    assert_eq!(round_trip(8, 12..16).unwrap().read(0), [7; 4]);
}
