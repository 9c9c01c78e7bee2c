//! The host's side of what the kernel reads and writes. `shaders/code/common.wgsl` has the other.

use bytemuck::{Pod, Zeroable};
use hevc_me_dsp::QpelMv;
use hevc_me_dsp::sao::{Classifier, Offsets};

/// How many CABAC contexts there are.
pub const CONTEXTS: usize = 151;
/// The most entries in both reference lists together.
pub const ENTRIES: usize = 10;
/// The luma rows that come back unfiltered: a row of CTUs, and those above it that its deblocking reads.
pub const SPOT_ROWS: usize = 72;
/// The most frames that a picture is denoised with.
pub const MOST_NEIGHBOURS: usize = 8;
/// The most pictures on the device.
pub(super) const MOST_PICTURES: usize = 192;
/// In a workgroup.
pub(super) const THREADS: u32 = 192;
/// Samples around each plane on the device.
pub(super) const PADDING: usize = 16;
/// The groups of 16 levels in a CTU.
const GROUPS: usize = 384;
/// A row's probabilities, its last QP, and the levels of the CTU that is being coded.
pub(super) const ROW_STATE_WORDS: usize = CONTEXTS + 1 + GROUPS * 8;
/// The most that a CTU adds to its row's output.
pub(super) const CTU_OUTPUT_WORDS: usize = (size_of::<CtuHeader>() + 64 * size_of::<PackedUnit>()) / 4 + GROUPS * 8;

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Launch {
    pub width: u32,
    pub height: u32,
    pub picture: u32,
    pub list: u32,
    pub listed: u32,
    pub looks: u32,
    pub ring_words: u32,
}

/// What the buffer of progress has for a row of CTUs.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct RowCounters {
    /// The finished CTUs, and above them the words that those wrote. In one word, the two always agree.
    finished: u32,
    claimed: u32,
}

impl RowCounters {
    const COLUMN_BITS: u32 = 9;

    pub fn after(ctus: usize) -> Self {
        Self { finished: ctus as u32, claimed: ctus as u32 }
    }

    pub fn ctus(self) -> usize {
        self.finished as usize % (1 << Self::COLUMN_BITS)
    }

    pub fn written(self) -> usize {
        self.finished as usize >> Self::COLUMN_BITS
    }
}

/// How hard the coder tries. Costs are in 256ths of a bit, shares in 256ths, and arrays go by depth in the quadtree.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Effort {
    /// A square's quarters are tried if the hints and a share of its cost promise this much.
    pub split_from: [i32; 4],
    /// The leading motion is mixed with others if that promises this much.
    pub mix_from: [i32; 4],
    /// The leading motion is moved by quarter samples if that promises this much.
    pub nudge_from: [i32; 4],
    /// Intra modes are tried only on a square that costs more.
    pub intra_from: [i32; 4],
    /// An inter unit over 8x8 is tried in two halves if splitting its square promises this much.
    pub halve_from: [i32; 4],
    /// An inter unit under 64x64 is tried with four transform blocks if it costs more, and the stream allows them.
    pub transform_split_from: [i32; 4],
    /// An 8x8 intra unit is tried as four blocks if it costs more.
    pub quartered_from: i32,
    /// A square is not tried whole if the hints say that splitting saves more than this share of its cost.
    pub whole_share: i32,
    /// The share of a unit's cost that splitting promises, unless the unit is skipped.
    pub coded_split_share: i32,
    /// The same for a skipped unit.
    pub skipped_split_share: i32,
    /// A quarter is taken to cost at least this share of its square, so that a split can be given up early.
    pub quarter_share: i32,
    /// The share of a unit's cost that a better motion promises.
    pub motion_share: i32,
    /// Intra modes are tried only if their hinted SATD is at most this share of inter prediction's.
    pub intra_share: i32,
    /// About how much more a motion costs written out than merged.
    pub vector_cost: i32,
    /// The most quarter-sample moves of one square's motion.
    pub nudges: u32,
    /// What an error of one quantiser step costs in luma, in 64ths of a bit.
    pub luma_weight: i32,
    /// The same in chroma.
    pub chroma_weight: i32,
    /// Squares above this depth have their motions screened, and only the best two tried in full.
    pub screened_depths: u32,
    /// The second of those two is tried only if it is within this share of the first.
    pub finalist_share: i32,
    /// In 128ths of a quantiser step, where screening takes a coefficient to become a level.
    pub knee: i32,
    /// In 128ths of a quantiser step, what a trial adds to a coefficient before it rounds down.
    pub trial_rounding: i32,
    /// About the most waves of candidates that a CTU takes.
    pub wave_budget: u32,
}

impl Effort {
    /// Whether it ever tries halves or a split transform.
    pub fn reshapes(&self) -> bool {
        [self.halve_from, self.transform_split_from] != [[i32::MAX; 4]; 2]
    }
}

/// What a picture's slice header and parameter sets say, and how it is to be coded.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct SliceParameters {
    /// For each reference, those of list 0 first: the picture's order count less the reference's.
    pub distances: [i32; ENTRIES],
    /// How many CTUs to the right and down a CTU may read of each reference: see [`super::reach_of`].
    pub reaches: [[i16; 2]; ENTRIES],
    /// For each plane of each reference: its scale in 64ths, and its offset at eight bits.
    pub weights: [[[i16; 2]; 3]; ENTRIES],
    /// List 0 holds earlier pictures. List 1 holds later ones, or the same as list 0, or none.
    pub list_lengths: [u32; 2],
    /// MaxNumMergeCand.
    pub merge_candidates: u32,
    /// SliceQpY.
    pub slice_qp: i32,
    /// In sixteenths, how far the wanted QPs lie past 51.
    pub excess_qp: i32,
    /// Of both chroma planes: -12 to 0.
    pub chroma_qp_offset: i32,
    /// sign_data_hiding_enabled_flag.
    pub sign_hiding: u32,
    /// max_transform_hierarchy_depth_inter.
    pub inter_tree_depth: u32,
    /// In 256ths, what a unit of lost roughness counts for against a unit of root squared error. At most 1,000.
    pub texture_weight: u32,
    /// In 128ths of a step, what is added to the AC coefficients of a block that has lost all its roughness.
    pub texture_lean: u32,
    /// The first of the [`SPOT_ROWS`]: 8 less than that of a row of CTUs.
    pub spot_top: i32,
    /// How hard to try.
    pub effort: Effort,
}

impl SliceParameters {
    /// The reference that gives temporal vector predictions: the nearest later one, if there is one.
    pub(super) fn collocated_entry(&self) -> usize {
        self.distances.iter().position(|&distance| distance < 0).unwrap_or(0)
    }
}

/// Where the parts of a picture are, in words from the start of the coder's memory.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Places {
    pub source: u32,
    pub noisy: u32,
    pub neighbours: u32,
    pub denoising: u32,
    pub samples: u32,
    pub filtered: u32,
    pub hints: u32,
    pub seeds: u32,
    pub wanted_qps: u32,
    pub blocks: u32,
    pub motion: u32,
    pub collocated: u32,
    pub row_states: u32,
    pub output: u32,
    pub offsets: u32,
    pub spot: u32,
    pub references: [u32; ENTRIES],
    /// These two are in the buffer of progress.
    pub counters: u32,
    pub awaited: [u32; ENTRIES],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Picture {
    pub places: Places,
    pub slice: SliceParameters,
}

/// The start of a CTU's decisions. Its units follow in z-order, and then 16 levels in scan order for each coded group.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct CtuHeader {
    /// A bit for each group: 256 of luma, then 64 of each chroma plane.
    coded_groups: [u32; GROUPS / 32],
}

impl CtuHeader {
    /// How many groups of each plane have levels.
    pub fn group_counts(&self) -> [usize; 3] {
        [0..8, 8..10, 10..12].map(|words| self.coded_groups[words].iter().map(|word| word.count_ones() as usize).sum())
    }

    /// The coded groups, by scan order, of one plane of the transform unit over these 8x8 blocks of the CTU's z-order.
    #[inline]
    pub fn coded_groups(&self, plane: usize, first_block: usize, blocks: usize) -> u64 {
        let (first, count) =
            if plane == 0 { (4 * first_block, 4 * blocks) } else { (192 + 64 * plane + first_block, blocks) };
        let [low, high] = [0, 1].map(|word| u64::from(self.coded_groups[first / 64 * 2 + word]));
        (low | high << 32) >> (first % 64) & u64::MAX >> (64 - count)
    }
}

/// A coding unit as the kernel writes it. That of a halved unit has the first half's motion, and another follows it.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct PackedUnit {
    /// Of an inter unit. Zero for an unused list.
    pub mv: [QpelMv; 2],
    references: u8,
    size_and_flags: u8,
    shape: u8,
    /// The QP that its levels were quantised with.
    pub qp: u8,
}

impl PackedUnit {
    /// The number of a list's reference, counted through both lists. An intra unit has none.
    pub fn reference(&self, list: usize) -> Option<usize> {
        usize::from(self.references >> (4 * list) & 15).checked_sub(1)
    }

    /// log2 of its side.
    pub fn log2(&self) -> u32 {
        (self.size_and_flags & 7).into()
    }

    /// Whether its motion was a merge candidate.
    pub fn is_merged(&self) -> bool {
        self.size_and_flags & 8 != 0
    }

    /// Whether it is an intra unit of four 4x4 blocks.
    pub fn is_quartered(&self) -> bool {
        self.size_and_flags & 0x40 != 0
    }

    /// Whether it is an inter unit whose transform blocks, if it has any, are its quarters.
    pub fn has_split_transform(&self) -> bool {
        self.size_and_flags & 0x80 != 0
    }

    /// Whether it has an upper and a lower half, and whether a left and a right one.
    pub fn halvings(&self) -> [bool; 2] {
        [1, 2].map(|bit| self.shape & bit != 0)
    }

    /// The mode of each quarter of an intra unit. Chroma follows the first.
    pub fn intra_modes(&self) -> [u8; 4] {
        bytemuck::cast(self.mv[0])
    }
}

/// The SAO parameters of one plane of a CTU, as the kernel writes them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct PackedOffsets(u32);

impl PackedOffsets {
    /// `None` if the plane has none. A faulty device may give any class or band.
    pub fn unpack(self) -> Option<Offsets> {
        let classifier = match (self.0 >> 24) as u8 {
            0 => return None,
            kind @ 32.. => Classifier::Bands(kind - 32),
            kind => Classifier::Edges(kind - 1),
        };
        Some(Offsets { classifier, values: [26, 20, 14, 8].map(|shift| ((self.0 << shift) as i32 >> 26) as i8) })
    }
}

#[cfg(test)]
mod tests {
    use std::mem::offset_of;

    use wgpu::naga::TypeInner;

    use super::super::tables::Tables;
    use super::*;

    #[test]
    fn wgsl_lays_out_its_structs_as_the_host_does() {
        let module = wgpu::naga::front::wgsl::parse_str(&hevc_me_shaders::CODE[0].kernel("code_ctus").wgsl).unwrap();
        let layout = |name: &str| {
            let (_, found) = module.types.iter().find(|(_, found)| found.name.as_deref() == Some(name)).unwrap();
            let TypeInner::Struct { members, span } = &found.inner else { panic!("{name} is no struct") };
            let offsets = members.iter().map(|member| (member.name.clone().unwrap(), member.offset as usize));
            (offsets.collect::<Vec<_>>(), *span as usize)
        };
        macro_rules! check {
            ($name:ident: $($($path:ident).+),*) => {
                let field = |path: &str| path.rsplit('.').next().unwrap().trim().to_owned();
                let offsets = vec![$((field(stringify!($($path).+)), offset_of!($name, $($path).+))),*];
                assert_eq!(layout(stringify!($name)), (offsets, size_of::<$name>()));
            };
        }
        check!(Launch: width, height, picture, list, listed, looks, ring_words);
        check!(Tables: matrices, scans, groups, filters, bin_prices, angles, by_qp, chroma_qps, powers);
        check!(Effort: split_from, mix_from, nudge_from, intra_from, halve_from, transform_split_from,
            quartered_from, whole_share, coded_split_share, skipped_split_share,
            quarter_share, motion_share, intra_share, vector_cost, nudges, luma_weight, chroma_weight,
            screened_depths, finalist_share, knee, trial_rounding, wave_budget);
        check!(Picture: places.source, places.noisy, places.neighbours, places.denoising, places.samples, places.filtered, places.hints, places.seeds,
            places.wanted_qps, places.blocks, places.motion, places.collocated, places.row_states,
            places.output, places.offsets, places.spot, places.references, places.counters, places.awaited, slice.distances, slice.reaches, slice.weights,
            slice.list_lengths, slice.merge_candidates, slice.slice_qp, slice.excess_qp, slice.chroma_qp_offset,
            slice.sign_hiding, slice.inter_tree_depth, slice.texture_weight, slice.texture_lean, slice.spot_top, slice.effort);
    }
}
