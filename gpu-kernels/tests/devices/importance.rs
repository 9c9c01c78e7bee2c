//! The kernel that passes importance on, against its twin.

use std::sync::Arc;

use hevc_me_dsp::QpelMv;
use hevc_me_gpu::Backend;
use hevc_me_gpu::importance::{Block, Kinship, Lineage, Propagator};

/// A base picture, and then mini-GOPs of four. Values of every magnitude occur, and vectors leave the picture.
fn lineage(size: [usize; 2], mini_gops: usize, step: f32) -> Lineage {
    let mut pictures = vec![Kinship { heirs: [None; 2], is_base: true }];
    for base in (0..mini_gops).map(|number| 4 * number + 1) {
        let (previous, middle) = (base.saturating_sub(4), base + 1);
        pictures.push(Kinship { heirs: [Some(previous), None], is_base: true });
        let between = [[previous, base], [previous, middle], [middle, base]];
        pictures.extend(between.map(|heirs| Kinship { heirs: heirs.map(Some), is_base: false }));
    }
    let (count, mut random) = (pictures.len() * size[0] * size[1], fastrand::Rng::with_seed(1));
    let mut any = |bits: u32| random.u32(..) >> (32 - bits) >> random.u32(..bits);
    let inherited = (0..count).map(|_| [any(22), 0]).collect();
    let block = |_| Block {
        satd: any(16) as u16,
        intra_satd: any(16) as u16,
        own: any(13) as u16,
        uses: [any(1) as u8, any(1) as u8],
        vectors: [(); 2].map(|()| QpelMv::new(any(12) as i16 - 99, 99 - any(12) as i16)),
    };
    Lineage { size, step, pictures, blocks: (0..count).map(block).collect(), inherited }
}

pub fn importance_equals_its_twin(backend: Backend) {
    let gpu = crate::runtime::open(backend);
    let (mut propagator, mut lane) = (Propagator::new(&gpu).unwrap(), gpu.serial_lane(true).unwrap());
    // All are under way at once, and the buffers have to grow meanwhile.
    let lineages =
        [lineage([1, 1], 0, 8.0), lineage([5, 3], 2, 0.1), lineage([70, 9], 3, 25.0), lineage([9, 4], 1, 228.0)];
    let submissions = lineages.each_ref().map(|lineage| propagator.submit(&mut lane, lineage).unwrap());
    for (lineage, submission) in lineages.into_iter().zip(submissions) {
        let (mut expected, mut found) = (lineage.clone(), Arc::new(lineage));
        expected.pass_on();
        assert_eq!(expected.inherited == found.inherited, found.pictures.len() == 1);
        found.take_results(submission).unwrap();
        assert!(found.inherited == expected.inherited, "{:?}", found.size);
    }
}
