//! What a GPU is expected to save an encode, which says how short a clip is not worth opening one for.

use crate::model::sequence::Sequence;

/// A large GPU encodes about as fast as this many cores would, if an encode could fill them.
const CORES_OF_A_GPU: f64 = 25.0;
const MOST_FILLED_CORES: usize = 16;
/// The share of the CPU coder's time that the search's hints save.
const SAVED_BY_HINTS: f64 = 0.25;

/// In seconds for each luma sample. `may_code` is whether the settings let the GPU code pictures.
pub(super) fn saving(sequence: &Sequence, may_code: bool) -> f64 {
    let one_core = sequence.tools.cpu_seconds;
    let without_gpu = one_core / sequence.settings.threads.min(MOST_FILLED_CORES) as f64;
    match may_code && !sequence.is_lockstep() {
        true => without_gpu - one_core / CORES_OF_A_GPU,
        false => without_gpu * SAVED_BY_HINTS,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Settings, Tune};

    #[test]
    fn a_gpu_that_will_only_search_needs_a_longer_clip() {
        let saving = |tune, may_code| {
            saving(&Sequence::new(Settings::builder(64, 64).threads(4).tune(tune).build().unwrap()).unwrap(), may_code)
        };
        assert!(saving(Tune::Psnr, true) > 3.0 * saving(Tune::Psnr, false));
        assert_eq!(saving(Tune::ZeroLatency, true), saving(Tune::Psnr, false));
    }
}
