//! The host's side of the buffers that the kernels read and write. `common.cuh` and `common.wgsl` have theirs.

use bytemuck::{Pod, Zeroable};
use hevc_me_dsp::QpelMv;

use super::{MAX_REFERENCES, MotionHint, SquareHint};

/// The most jobs in one batch.
pub(crate) const BATCH_JOBS: usize = 32;
/// The most levels in a pyramid, the picture itself included.
pub(crate) const LEVELS: usize = 6;
/// Marks a pair without rivals.
pub(crate) const NO_RIVALS: u32 = u32::MAX;

/// The arguments of one launch. A task is a place in a pair or job: a CTU, or for the scout a block or a row.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Launch {
    pub width: u32,
    pub height: u32,
    /// Places in a row, and in each pair or job.
    pub across: u32,
    pub places: u32,
    pub first_task: u32,
    /// Whether to go on from the matches of an earlier launch, instead of the rivals.
    pub resume: u32,
    /// The window, or the size of the scout's scan.
    pub left: i32,
    pub top: i32,
    pub columns: u32,
    pub rows: u32,
    /// The scout's level, the number of its pass, and the distance over which that borrows.
    pub level: u32,
    pub number: u32,
    pub distance: i32,
    /// Between the intra modes that are ranked.
    pub angle_step: i32,
}

/// `Launch` in `shaders/costs`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct CostsLaunch {
    pub width: u32,
    pub height: u32,
    pub level: u32,
    pub stride: u32,
    pub start: u32,
    pub pyramid_words: u32,
    pub scout_words: u32,
    pub firsts: u32,
    pub seconds: u32,
}

/// The picture of one job, and where its pairs are.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct SearchedPicture {
    pub picture: u32,
    pub lambda_q8: u32,
    pub first_pair: u32,
    pub pairs: u32,
}

/// A job and one of its references. Pictures are named by their layer in the device's store.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Pair {
    pub picture: u32,
    pub reference: u32,
    pub lambda_q8: u32,
    /// Where its rivals start, in words after the [`Header`].
    pub rivals: u32,
    pub list: u32,
    /// How many earlier references are in the same list.
    pub nearer: u32,
}

/// One level of a pyramid. The stride and start are in words.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct PyramidLevel {
    pub width: u32,
    pub height: u32,
    pub stride: u32,
    pub start: u32,
}

/// The start of a batch's input. The centres of every pair follow, then the rivals.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Header {
    pub jobs: [SearchedPicture; BATCH_JOBS],
    pub pairs: [Pair; BATCH_JOBS * MAX_REFERENCES],
    pub levels: [PyramidLevel; LEVELS],
    /// The scratch that one pyramid takes, and one scout job.
    pub pyramid_words: u32,
    pub scout_words: u32,
}

/// The vector, SATD and rate of a square in one reference. It never leaves the device.
pub(crate) type Refined = [u32; 3];

/// A [`SquareHint`] as the kernels write it. The coder reads few of them, so each is unpacked only then.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Hint {
    mv: [QpelMv; 2],
    satd: [u32; 2],
    bi_satd: u32,
    intra_satd: u32,
    intra_modes: [u8; 4],
    /// The reference of each list, then whether to split.
    choices: [u8; 4],
}

impl Hint {
    /// What it says.
    #[inline]
    pub fn unpack(&self) -> SquareHint {
        let motion =
            |list: usize| MotionHint { mv: self.mv[list], satd: self.satd[list], reference: self.choices[list] };
        let [first, second, third, _] = self.intra_modes;
        SquareHint {
            motion: [motion(0), motion(1)],
            bi_satd: self.bi_satd,
            intra_modes: [first, second, third],
            intra_satd: self.intra_satd,
            split: self.choices[2] != 0,
        }
    }
}

impl From<SquareHint> for Hint {
    fn from(
        SquareHint { motion, bi_satd, intra_modes: [first, second, third], intra_satd, split }: SquareHint,
    ) -> Self {
        Self {
            mv: motion.map(|hint| hint.mv),
            satd: motion.map(|hint| hint.satd),
            bi_satd,
            intra_satd,
            intra_modes: [first, second, third, 0],
            choices: [motion[0].reference, motion[1].reference, split.into(), 0],
        }
    }
}

/// A stored row has one more word of its edge sample on either side.
pub(crate) const EDGE: usize = 4;

/// The bytes of a stored row.
pub(crate) const fn row_bytes(width: usize) -> usize {
    width + 2 * EDGE
}

#[cfg(test)]
mod tests {
    use std::mem::offset_of;

    use hevc_me_shaders::search::Shader;
    use wgpu::naga::TypeInner;

    use super::*;
    use crate::search::Match;

    #[test]
    fn wgsl_lays_out_its_structs_as_the_host_does() {
        let module = wgpu::naga::front::wgsl::parse_str(&Shader::Intra.wgsl()).unwrap();
        let layout = |name: &str| {
            let (_, found) = module.types.iter().find(|(_, found)| found.name.as_deref() == Some(name)).unwrap();
            let TypeInner::Struct { members, span } = &found.inner else { panic!("{name} is no struct") };
            let offsets = members.iter().map(|member| (member.name.clone().unwrap(), member.offset as usize));
            (offsets.collect::<Vec<_>>(), *span as usize)
        };
        macro_rules! check {
            ($name:ident: $($field:ident),*) => {
                let offsets = vec![$((stringify!($field).to_owned(), offset_of!($name, $field))),*];
                assert_eq!(layout(stringify!($name)), (offsets, size_of::<$name>()));
            };
        }
        check!(Launch: width, height, across, places, first_task, resume, left, top, columns, rows, level, number, distance, angle_step);
        check!(PyramidLevel: width, height, stride, start);
        check!(SearchedPicture: picture, lambda_q8, first_pair, pairs);
        check!(Pair: picture, reference, lambda_q8, rivals, list, nearer);
        check!(Match: mv, sad);
        check!(Hint: mv, satd, bi_satd, intra_satd, intra_modes, choices);
        assert_eq!(layout("Refined").1, size_of::<Refined>());
        assert_eq!(layout("Input").0[5], ("words".to_owned(), size_of::<Header>()));
    }
}
