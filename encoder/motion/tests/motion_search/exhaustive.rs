//! The CPU's exhaustive search against the kernels' twin.

use hevc_me_dsp::{Mv, Simd};
use hevc_me_gpu::twin::{self, Inputs};
use hevc_me_gpu::{BlockSearch, Match, PictureId, Reference, Subsample, Window};
use hevc_me_motion::SearchPicture;
use hevc_me_motion::exhaustive::{CtuInReference, search_ctu};

use crate::scene::{noise, picture};

fn assert_equals_twin(current: &SearchPicture, reference: &SearchPicture, job: &BlockSearch) {
    let inputs = Inputs { job, picture: current.level(0), references: &[reference.level(0)] };
    for ctu in 0..current.grid().ctus() {
        let expected = twin::search_ctu(inputs, 0, ctu);
        for simd in [Simd::Best, Simd::Plain] {
            let found = search_ctu(CtuInReference { inputs, reference: 0, ctu, rectangles: true, simd });
            assert_eq!(found, expected, "{simd:?}, CTU {ctu}, {:?}, {:?}", job.window, job.subsample);
        }
    }
}

fn job(centres: Vec<Mv>, window: Window, lambda_q8: u32, subsample: Subsample) -> BlockSearch {
    let references = vec![Reference { picture: PictureId(1), centres, list: 0, rivals: None }];
    BlockSearch {
        picture: PictureId(0),
        references,
        window,
        lambda_q8,
        subsample,
        refine: false,
        angle_step: 1,
        drops_matches: false,
    }
}

#[test]
fn any_window_centre_and_subsampling_equals_the_twin() {
    let mut random = fastrand::Rng::with_seed(7);
    let (current, reference) = (noise(72, 88, 1), noise(72, 88, 2));
    for round in 0..16 {
        let reach = [3, 60, 150, 4000][round / 4];
        let centres = (0..4).map(|_| Mv::new(random.i16(-reach..reach), random.i16(-reach..reach))).collect();
        let window =
            Window { columns: -random.i32(1..24)..random.i32(1..24), rows: -random.i32(0..7)..random.i32(0..7) };
        let mut job = job(centres, window, random.u32(0..20_000), Subsample::ALL[round % 4]);
        job.references[0].rivals = (round % 3 == 0).then(|| vec![[Match { mv: Mv::new(9, 40), sad: 4000 }; _]; 4]);
        assert_equals_twin(&current, &reference, &job);
    }
}

#[test]
fn ties_and_the_largest_costs_equal_the_twin() {
    let (black, white) = (picture(64, 64, |_, _| 0), picture(64, 64, |_, _| 255));
    for lambda_q8 in [0, 1 << 20] {
        let window = Window { columns: -20..20, rows: -5..6 };
        assert_equals_twin(&black, &white, &job(vec![Mv::ZERO], window, lambda_q8, Subsample::One));
    }
}
