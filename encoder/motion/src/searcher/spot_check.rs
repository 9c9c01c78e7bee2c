//! Checks a sample of a device's results on the CPU. A failed dispatch can silently leave zeros, or an earlier job's
//! results, and both look like legal vectors.

use hevc_me_dsp::{Sample, Simd};
use hevc_me_gpu::cost::rank;
use hevc_me_gpu::partition::PARENTS;
use hevc_me_gpu::twin::{self, Inputs};
use hevc_me_gpu::{Match, Outcome};

use crate::job::PreparedSearch;
use crate::{Result, SearchError};

/// One CTU in this many has a match checked, which is at least one in every two rows of any real picture.
const MATCH_INTERVAL: usize = 13;
/// A hint takes longer to check. This is still several in the shortest launch.
const HINT_INTERVAL: usize = 47;

/// The CTUs that are checked move on with each picture.
pub(super) fn spot_check(prepared: &PreparedSearch, outcome: &Outcome) -> Result<()> {
    let (ctus, turn, simd) =
        (prepared.grid().ctus(), prepared.source.coding_index as usize, prepared.source.picture.simd());
    let matched = if prepared.job.drops_matches { 0 } else { prepared.job.references.len() };
    let complete = outcome.matches.len() >= matched
        && outcome.matches.iter().all(|matches| matches.len() == ctus)
        && outcome.hints.len() == if prepared.job.refine { ctus } else { 0 };
    let right = complete
        && prepared.with_inputs(|inputs| {
            let sampled = |interval: usize| (turn % interval.min(ctus)..ctus).step_by(interval);
            sampled(MATCH_INTERVAL).all(|ctu| (0..matched).all(|index| match_is_right(inputs, outcome, index, ctu)))
                && (!prepared.job.refine || sampled(HINT_INTERVAL).all(|ctu| hint_is_right(simd, inputs, outcome, ctu)))
        });
    right.then_some(()).ok_or_else(wrong_result)
}

pub(super) fn wrong_result() -> SearchError {
    SearchError::Device("the GPU returned a wrong result".to_owned())
}

/// Whether the CTU's first 8x8 square has the SAD of its vector, and is no worse than the window's centre.
fn match_is_right(inputs: Inputs, outcome: &Outcome, reference: usize, ctu: usize) -> bool {
    let (job, found) = (inputs.job, outcome.matches[reference][ctu][PARENTS]);
    let (block, centre) = (inputs.grid().rect(ctu, PARENTS), job.references[reference].centres[ctu]);
    let at = |mv| Match { mv, sad: twin::sad(inputs.picture, inputs.references[reference], block, mv, job.subsample) };
    job.window.candidates() == 0
        || (found == at(found.mv) && rank(job.lambda_q8, found, centre) <= rank(job.lambda_q8, at(centre), centre))
}

/// Of the CTU's first 8x8 square. A blank hint never is: a real one ranks three different intra modes.
fn hint_is_right(simd: Simd, inputs: Inputs, outcome: &Outcome, ctu: usize) -> bool {
    twin::is_consistent(u8::kernels(simd), inputs, ctu, PARENTS, &outcome.hints[ctu][PARENTS].unpack())
}
