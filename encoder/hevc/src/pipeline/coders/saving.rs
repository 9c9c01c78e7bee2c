//! What a GPU is expected to save an encode, which says how short a clip is not worth opening one for.

use crate::model::sequence::Sequence;

/// A large GPU encodes about as fast as this many cores would, if an encode could fill them.
const CORES_OF_A_GPU: f64 = 25.0;
const MOST_FILLED_CORES: usize = 16;
/// The share of the CPU coder's time that the search's hints save.
const SAVED_BY_HINTS: f64 = 0.25;
/// wgpu starts later and codes more slowly than CUDA, and only draws level with a CPU that needs this long. A driver may also
/// have to compile the coder for it, and the process cannot end while it does.
const LEAST_SECONDS_FOR_WGPU: f64 = 2.3;
/// Twice what opening and closing a GPU take.
const LEAST_SAVING_FOR_WAITING: f64 = 1.0;

/// In seconds for each luma sample. `may_code` is whether the settings let the GPU code pictures.
pub(super) fn saving(sequence: &Sequence, may_code: bool) -> f64 {
    let one_core = sequence.tools.cpu_seconds;
    let without_gpu = one_core / sequence.settings.threads.min(MOST_FILLED_CORES) as f64;
    match may_code && !sequence.is_lockstep() {
        true => without_gpu - one_core / CORES_OF_A_GPU,
        false => without_gpu * SAVED_BY_HINTS,
    }
}

/// Whether so many frames, or an unknown number, keep the CPU busy for long enough.
pub(super) fn repays_wgpu(Sequence { size, settings, tools, .. }: &Sequence, frames: Option<u64>) -> bool {
    let frame_seconds = (size.width * size.height) as f64 * tools.cpu_seconds / settings.threads as f64;
    frames.is_none_or(|frames| frames as f64 * frame_seconds >= LEAST_SECONDS_FOR_WGPU)
}

/// Whether the clip is known to be so long that the CPU's coder should leave it to a GPU that is still opening.
pub(super) fn repays_waiting(sequence: &Sequence) -> bool {
    let samples =
        (sequence.size.width * sequence.size.height) as f64 * sequence.settings.frame_count.unwrap_or(0) as f64;
    // A caller in lockstep sends no frame until the last has been coded.
    !sequence.is_lockstep() && samples * saving(sequence, true) >= LEAST_SAVING_FOR_WAITING
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Preset, Settings, Tune};

    #[test]
    fn wgpu_needs_a_longer_clip_at_a_faster_preset() {
        let repays = |(preset, frames)| {
            let settings = Settings::builder(3840, 2160).threads(4).preset(preset).build().unwrap();
            repays_wgpu(&Sequence::new(settings).unwrap(), frames)
        };
        let [ultrafast, medium] = [Preset::Ultrafast, Preset::Medium];
        let cases = [(ultrafast, Some(40)), (medium, Some(40)), (ultrafast, Some(70)), (ultrafast, None)];
        assert_eq!(cases.map(repays), [false, true, true, true]);
    }

    #[test]
    fn only_a_clip_that_is_known_to_be_long_waits_and_none_in_lockstep() {
        let unknown = || Settings::builder(1920, 1080).threads(16);
        let long = || unknown().frame_count(1500);
        let cases = [long(), unknown().frame_count(400), unknown(), long().tune(Tune::ZeroLatency)];
        let waits = cases.map(|settings| repays_waiting(&Sequence::new(settings.build().unwrap()).unwrap()));
        assert_eq!(waits, [true, false, false, false]);
    }

    #[test]
    fn a_gpu_that_will_only_search_needs_a_longer_clip() {
        let saving = |tune, may_code| {
            saving(&Sequence::new(Settings::builder(64, 64).threads(4).tune(tune).build().unwrap()).unwrap(), may_code)
        };
        assert!(saving(Tune::Psnr, true) > 3.0 * saving(Tune::Psnr, false));
        assert_eq!(saving(Tune::ZeroLatency, true), saving(Tune::Psnr, false));
    }
}
