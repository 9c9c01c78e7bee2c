//! The twins against answers that are known beforehand.

use hevc_me_dsp::inter::luma_window;
use hevc_me_dsp::intra::VERTICAL;
use hevc_me_dsp::{Mv, Plane, QpelMv, Rect, Sample, Simd};
use hevc_me_gpu::partition::PARTITIONS;
use hevc_me_gpu::{BlockSearch, Match, Subsample, Window, twin};

use crate::scene::{Content, Scene};

/// One CTU, which is its reference moved by `mv`.
fn moved(content: Content, mv: QpelMv) -> Scene {
    let (mut scene, block) = (Scene::new(64, 64, content, 2), Rect::square(0, 0, 64));
    let (kernels, mut padded) = (u8::kernels(Simd::Plain), Plane::new(64, 64, 32));
    kernels.copy(padded.view_mut(block), scene.pictures[1].view(block));
    padded.pad();
    let (window, phase) = luma_window(block, mv);
    kernels.predict_luma(scene.pictures[0].view_mut(block), padded.view(window), phase);
    scene
}

#[test]
fn every_partition_finds_a_known_shift() {
    let mv = Mv::new(-3, 2);
    let mut scene = moved(Content::Noise, mv.to_qpel());
    let job = scene.job(&[0], Window::around(4), 0);
    assert_eq!(scene.twin(&job).matches, [[[Match { mv, sad: 0 }; PARTITIONS]]]);
}

#[test]
fn each_partition_has_the_sad_of_its_own_visible_samples() {
    let mut scene = Scene::new(88, 40, Content::Noise, 2);
    let job = BlockSearch { subsample: Subsample::Two, ..scene.job(&[0], Window::around(2), 30) };
    for (ctu, matches) in scene.twin(&job).matches[0].iter().enumerate() {
        for (partition, found) in matches.iter().enumerate() {
            let sad = |block| twin::sad(&scene.pictures[0], &scene.pictures[1], block, found.mv, job.subsample);
            assert_eq!(found.sad, scene.grid.visible(ctu, partition).map_or(0, sad));
        }
    }
}

#[test]
fn ties_go_to_the_centre_and_then_to_the_first_in_raster_order() {
    let mut scene = Scene::new(8, 8, Content::Flat, 2);
    let job = scene.job(&[0], Window::around(3), 9);
    let centre = job.references[0].centres[0];
    assert_eq!(scene.twin(&job).matches[0][0][0].mv, centre);
    assert_eq!(scene.twin(&BlockSearch { lambda_q8: 0, ..job }).matches[0][0][0].mv, centre - Mv::new(3, 3));
}

#[test]
fn refinement_finds_a_known_fraction_and_keeps_the_ctu_whole() {
    let mv = QpelMv::new(5, -6);
    let mut scene = moved(Content::Moving, mv);
    let job = BlockSearch { refine: true, ..scene.job(&[0], Window::around(4), 0) };
    let hints = scene.twin(&job).hints[0].map(|hint| hint.unpack());
    assert_eq!((hints[0].motion[0].mv, hints[0].motion[0].satd, hints[0].split), (mv, 0, false));
    assert!(hints.iter().all(|hint| hint.motion[0].mv == mv && hint.bi_satd == u32::MAX));
}

#[test]
fn stripes_rank_their_direction_first_and_an_edge_forces_a_split() {
    let mut scene = Scene::new(72, 64, Content::Noise, 1);
    let stripes = scene.pictures[0].row(0).to_vec();
    (0..64).for_each(|y| scene.pictures[0].row_mut(y).copy_from_slice(&stripes));
    let job = BlockSearch { refine: true, ..scene.job(&[], Window::around(0), 0) };
    let hints: Vec<_> = scene.twin(&job).hints.iter().map(|ctu| ctu.map(|hint| hint.unpack())).collect();
    assert_eq!((hints[0][4].intra_modes[0], hints[0][4].intra_satd), (VERTICAL, 0));
    assert_eq!([0, 1, 5, 21].map(|square| hints[1][square].split), [true, true, true, false]);
}
