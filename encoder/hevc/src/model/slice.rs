//! What holds for one picture, which is one slice.

use hevc_me_dsp::inter::Weight;

use super::sequence::Sequence;
use super::structure::{MAX_STORED, PicturePlan, SliceType};

/// What the parameter sets and the slice header say about the syntax of coding units.
#[derive(Clone, Copy, Debug)]
pub(crate) struct UnitSyntax {
    pub slice_type: SliceType,
    pub list_lengths: [usize; 2],
    pub merge_candidates: usize,
    pub asymmetric: bool,
    pub intra_tree_depth: u32,
    pub inter_tree_depth: u32,
    pub sign_hiding: bool,
    /// Whether every unit has cu_transquant_bypass_flag, and may have pcm_flag.
    pub is_lossless: bool,
}

/// The weights of Y, Cb and Cr for each entry of each list, where it has any.
pub(crate) type WeightTable = [Vec<Option<[Weight; 3]>>; 2];

/// What a slice header says.
#[derive(Clone, Debug)]
pub(crate) struct Slice {
    pub plan: PicturePlan,
    pub qp: i32,
    pub sao: bool,
    /// The list whose first picture gives temporal vector predictions.
    pub collocated_list: Option<usize>,
    pub weights: WeightTable,
    /// For each entry of each list, this picture's order count less the entry's.
    pub distances: [[i32; MAX_STORED]; 2],
    pub syntax: UnitSyntax,
}

impl Slice {
    pub fn new(sequence: &Sequence, plan: PicturePlan, qp: i32, weights: WeightTable) -> Self {
        let (tools, slice_type) = (&sequence.tools, plan.slice_type);
        Self {
            qp,
            sao: plan.role.layer() < tools.sao_layers,
            collocated_list: (slice_type != SliceType::I).then(|| usize::from(!plan.looks_back_only())),
            weights,
            distances: plan.lists.each_ref().map(|list| {
                std::array::from_fn(|index| list.get(index).map_or(0, |&other| plan.number.wrapping_sub(other) as i32))
            }),
            syntax: UnitSyntax {
                slice_type,
                list_lengths: [plan.lists[0].len(), plan.lists[1].len()],
                merge_candidates: tools.merge_candidates,
                asymmetric: tools.asymmetric,
                intra_tree_depth: tools.intra_tree_depth,
                inter_tree_depth: tools.inter_tree_depth,
                sign_hiding: tools.sign_hiding,
                is_lossless: sequence.settings.is_lossless(),
            },
            plan,
        }
    }

    pub fn is_weighted(&self) -> bool {
        self.weights.iter().flatten().any(Option::is_some)
    }
}
