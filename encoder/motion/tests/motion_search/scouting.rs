//! The pyramid and the scout.

use hevc_me_dsp::inter::luma_window;
use hevc_me_dsp::{Mv, QpelMv, Rect, Simd, View};
use hevc_me_gpu::{Backend, Costing, Options, PictureId, ScoutJob};
use hevc_me_motion::{CoarseField, ScoutOffer, SearchPicture, Searcher, scout};

use crate::fake_device::{Fault, scouted};
use crate::rig::{WORKLOAD, on_fake_device, small_range};
use crate::scene::{noise, picture, shifted, texture};

#[test]
fn ten_bit_pictures_keep_their_top_eight_bits() {
    let picture = SearchPicture::new(Simd::Best, View::new(&[0x2ab_u16; 64], 8, 8, 8));
    for level in 0..=picture.coarsest_level() {
        assert!(picture.level(level).row(0).iter().all(|&sample| sample == 0xaa));
    }
}

#[test]
fn a_pan_is_found_up_to_500_samples_away() {
    let reference = shifted(1280, 512, 0, 0);
    for (dx, dy) in [(0, 0), (3, -5), (-130, 61), (500, -102)] {
        let current = shifted(1280, 512, dx, dy);
        for level in [1, 2] {
            let field = scout(&current, &reference, level);
            let visible = (0..1280 / 32 * 16).map(|i| (i % 40 * 32, i / 40 * 32));
            let visible = visible.filter(|(x, y)| (0..1248).contains(&(x + dx)) && (0..480).contains(&(y + dy)));
            let error = |(x, y)| field.at(x as usize, y as usize) - Mv::new(dx as i16, dy as i16).to_qpel();
            let errors: Vec<_> = visible.map(error).collect();
            let wrong = errors.iter().filter(|error| error.x.abs().max(error.y.abs()) > 1 << level).count();
            assert!(wrong * 25 <= errors.len(), "{wrong} of {} wrong at ({dx}, {dy}), level {level}", errors.len());
        }
    }
}

#[test]
fn an_object_keeps_its_own_motion() {
    let scene = |left: i32| {
        let inside = move |x, y| (left..left + 96).contains(&x) && (64..160).contains(&y);
        picture(416, 240, move |x, y| if inside(x, y) { texture(x - left + 5000, y) } else { texture(x, y) })
    };
    let field = scout(&scene(128), &scene(178), 1);
    assert_eq!(field.at(176, 112), Mv::new(50, 0).to_qpel());
    assert_eq!(field.at(48, 112), QpelMv::ZERO);
    assert_eq!(field.sad(3, 7), 0);
}

#[test]
fn simd_equals_plain_and_every_vector_stays_in_the_padding() {
    let plain = |of: &SearchPicture| SearchPicture::new(Simd::Plain, of.level(0).view(of.level(0).bounds()));
    for (width, height) in [(8, 8), (24, 8), (8, 136), (200, 120), (2568, 16)] {
        let (current, reference) = (noise(width, height, 1), noise(width, height, 2));
        for level in 1..=2 {
            let field = scout(&current, &reference, level);
            assert_eq!(field, scout(&plain(&current), &plain(&reference), level));
            let (side, padding) = (8 << level, reference.level(0).padding() as i32);
            for (column, row) in (0..field.rows()).flat_map(|row| (0..field.columns()).map(move |x| (x, row))) {
                let block = Rect::square((column * side) as i32, (row * side) as i32, side);
                let (window, _) = luma_window(block, field.vector(column, row));
                assert!(window.x >= -padding && window.x + window.width as i32 <= width as i32 + padding);
                assert!(window.y >= -padding && window.y + window.height as i32 <= height as i32 + padding);
            }
        }
    }
}

fn the_device_equals_the_cpu(backend: Backend) {
    let mut device = hevc_me_gpu::open(backend, &Options { allow_software: true, ..Options::default() }).unwrap();
    let large = if device.info().software { (200, 120) } else { (1920, 1080) };
    for (width, height) in [(8, 8), (24, 136), (2568, 16), large] {
        let objects =
            picture(
                width,
                height,
                |x, y| if (x / 40 + y / 56) % 3 == 0 { texture(x - 21, y + 9) } else { texture(x + 3, y) },
            );
        let pictures = [shifted(width, height, 0, 0), objects, noise(width, height, 1)];
        for (id, luma) in (0..).zip(pictures.iter().map(|picture| picture.level(0))) {
            device.upload(PictureId(id), luma).unwrap();
        }
        let (none, first, second) = (Costing::None, Costing::First, Costing::Second);
        let jobs = [(1, 0, 1, first), (1, 2, 1, second), (2, 1, 1, none), (0, 1, 2, first), (1, 2, 3, none)];
        let jobs = jobs.map(|(picture, reference, finest_level, costing)| ScoutJob {
            picture: PictureId(picture),
            reference: PictureId(reference),
            finest_level,
            costing,
        });
        device.scout(&jobs).unwrap();
        (0..3).for_each(|id| device.release(PictureId(id)));
        for index in 0..jobs.len() {
            let expected = scouted(&jobs, index, |PictureId(id)| pictures[id as usize].unseen_copy(Simd::Best));
            assert!(device.collect_scout().unwrap() == Some(expected), "{width}x{height}, job {index}");
        }
    }
}

#[test]
fn the_wgpu_scout_equals_the_cpu() {
    the_device_equals_the_cpu(Backend::Wgpu);
}

#[cfg(feature = "cuda")]
#[test]
fn the_cuda_scout_equals_the_cpu() {
    the_device_equals_the_cpu(Backend::Cuda);
}

/// What the searcher answers when it is offered a scout in two references, and what it should find.
fn offer(searcher: &Searcher) -> (Option<Vec<CoarseField>>, Vec<CoarseField>) {
    let [current, references @ ..] = [1, 2, 3].map(|seed| noise(WORKLOAD.width, WORKLOAD.height, seed));
    let expected = references.iter().map(|reference| scout(&current, reference, 1)).collect();
    let (sender, receiver) = std::sync::mpsc::channel();
    searcher.wait_for_choice().unwrap();
    let offer = ScoutOffer { current, references: references.into(), finest_level: 1, with_satds: true };
    searcher.submit_scout(offer, move |findings| sender.send(findings.map(|findings| findings.fields)).unwrap());
    (receiver.recv().unwrap(), expected)
}

#[test]
fn only_a_sound_hardware_device_answers_an_offer() {
    let (found, expected) = offer(&on_fake_device(&small_range(), |_| ()));
    assert_eq!(found, Some(expected));
    assert_eq!(offer(&on_fake_device(&small_range(), |device| device.info.software = true)).0, None);
    for fault in [Fault::ZeroField, Fault::WildField, Fault::ZeroSatds] {
        let searcher = on_fake_device(&small_range(), move |device| device.fault = Some(fault));
        assert_eq!(offer(&searcher).0, None);
        assert!(searcher.take_notices()[0].contains("wrong result"));
    }
}
