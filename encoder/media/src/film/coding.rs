//! The options by which ffmpeg copies or converts one track.

use super::cargo::{Kind, Track};
use super::codecs::Way;
use crate::ffmpeg::SoundForm;

impl Track {
    /// As `-disposition` takes them.
    pub(super) fn flags(&self) -> String {
        let all = self.stream["disposition"].as_object().into_iter().flatten();
        all.filter(|(_, is_set)| **is_set == 1).fold("0".into(), |flags, (name, _)| format!("{flags}+{name}"))
    }

    /// ffmpeg's options for its packets. With `is_cut`, those before the time 0 are dropped.
    pub(super) fn coding(&self, is_cut: bool) -> Vec<(&'static str, String)> {
        let Way::Converted { encoder, .. } = self.way else {
            let cut = is_cut.then(|| ("copypriorss", "0".into()));
            return [("c", "copy".into())].into_iter().chain(cut).collect();
        };
        let mut options = vec![("c", encoder.into())];
        if self.kind != Kind::Sound {
            options.extend(is_cut.then(|| ("bsf", r"noise=amount=0:drop=lt(pts\,0)".into())));
            return options;
        }
        // After a change of rate, ffmpeg's times for a transport stream's frames waver.
        let filters = [self.form.map(|_| "aresample=async=1"), is_cut.then_some("atrim=start=0")];
        let filters = filters.into_iter().flatten().collect::<Vec<_>>().join(",");
        options.extend((!filters.is_empty()).then_some(("filter", filters)));
        if let Some(SoundForm { channels, rate }) = self.form {
            options.extend([("ac", channels.to_string()), ("ar", rate.to_string())]);
            // ffmpeg drops the frame that it is filling at a change, and FLAC's are long.
            options.extend((encoder == "flac").then(|| ("frame_size", "1024".into())));
        }
        let channels = self.form.map(|form| form.channels).or(self.stream["channels"].as_u64()).unwrap_or(2);
        options.extend((encoder == "aac").then(|| ("b", format!("{}k", 96 * channels.min(6)))));
        options
    }
}
