//! Checks what was asked, and resolves it into [`Settings`].

use hevc_me_motion::{Backend, Coder, SearchMethod, Split};

use super::{RateControl, Ratio, Settings, SettingsBuilder, Tune};
use crate::api::error::{Error, Result, check_range};
use crate::api::level::{ALWAYS_STORED_PICTURES, MAX_SIDE, TierAndLevel};

const MAX_THREADS: usize = 1024;
/// The highest level's rate and buffer, in kilobits.
const MAX_KILOBITS: u32 = 800_000;

impl SettingsBuilder {
    /// Checks every setting, and resolves the defaults that depend on others.
    pub fn build(self) -> Result<Settings> {
        let mut settings = self.asked;
        settings.resolve_format()?;
        settings.resolve_structure(self.min_keyint)?;
        settings.resolve_psy(self.psy_rd, self.psy_rdoq)?;
        settings.check_rate()?;
        settings.check_colour()?;
        settings.search.validate()?;
        settings.check_coder()?;
        settings.resolve_level(self.level)?;
        check_threads(settings.threads)?;
        if settings.threads == 0 {
            settings.threads = std::thread::available_parallelism().map_or(1, usize::from);
        }
        Ok(settings)
    }
}

pub(crate) fn check_sides(width: u32, height: u32, least: u32) -> Result<()> {
    for (name, side) in [("the width", width), ("the height", height)] {
        check_range(name, side, least..=MAX_SIDE)?;
        if side % 2 == 1 {
            return Err(Error::invalid(name, side, "even"));
        }
    }
    Ok(())
}

pub(crate) fn check_threads(count: usize) -> Result<()> {
    check_range("the number of threads", count, 0..=MAX_THREADS)
}

impl Settings {
    fn resolve_format(&mut self) -> Result<()> {
        check_sides(self.width, self.height, 8)?;
        if ![8, 10].contains(&self.bit_depth) {
            return Err(Error::invalid("the bit depth", self.bit_depth, "8 or 10"));
        }
        self.frame_rate = self.frame_rate.reduced("the frame rate", u32::MAX)?;
        self.time_base = self.time_base.map(|tick| tick.reduced("the time base", u32::MAX)).transpose()?;
        self.sample_aspect_ratio =
            self.sample_aspect_ratio.map(|ratio| ratio.reduced("the sample aspect ratio", 65_535)).transpose()?;
        Ok(())
    }

    fn resolve_psy(&mut self, psy_rd: Option<f32>, psy_rdoq: Option<f32>) -> Result<()> {
        let [usual_rd, usual_rdoq] = self.tune.psy();
        (self.psy_rd, self.psy_rdoq) = (psy_rd.unwrap_or(usual_rd), psy_rdoq.unwrap_or(usual_rdoq));
        check_range("psy-rd", self.psy_rd, 0.0..=5.0)?;
        check_range("psy-rdoq", self.psy_rdoq, 0.0..=50.0)
    }

    fn resolve_structure(&mut self, min_keyint: Option<u32>) -> Result<()> {
        let keyint = self.keyint.unwrap_or(u32::MAX);
        check_range("keyint", keyint, 1..=u32::MAX)?;
        let min_keyint = min_keyint.unwrap_or((keyint / 10).min(self.fps().round() as u32).max(1));
        check_range("min-keyint", min_keyint, 1..=keyint)?;
        self.min_keyint = min_keyint;
        check_range("scenecut", self.scenecut, 0..=100)?;
        check_range("the number of B pictures", self.bframes.unwrap_or(0), 0..=16)?;
        check_range("the number of references", self.references.unwrap_or(1), 1..=16)?;
        if self.tune == Tune::ZeroLatency && self.bframes.replace(0).is_some_and(|count| count > 0) {
            return Err(Error::ConflictingSettings("zero latency allows no B pictures".into()));
        }
        self.bframes = self.bframes.map(|count| count.min(15));
        self.references = self.references.map(|count| count.min(ALWAYS_STORED_PICTURES - 1));
        Ok(())
    }

    pub(crate) fn check_rate(&self) -> Result<()> {
        match self.rate_control {
            RateControl::Crf(quality) => check_range("the CRF", quality, 0.0..=51.0)?,
            RateControl::Qp(qp) => check_range("the QP", qp, 0..=51)?,
            RateControl::Bitrate(rate) => check_range("the bit rate in kb/s", rate, 1..=MAX_KILOBITS)?,
            RateControl::Lossless => {}
        }
        for frame in self.first_pass.iter() {
            check_range("a QP of the first pass", frame.base_qp, 0.0..=99.0)?;
        }
        let Some(vbv) = self.vbv else { return Ok(()) };
        check_range("the VBV rate in kb/s", vbv.max_rate, 1..=MAX_KILOBITS)?;
        check_range("the VBV buffer in kilobits", vbv.buffer_size, 1..=MAX_KILOBITS)?;
        match self.rate_control {
            RateControl::Qp(_) => Err(Error::ConflictingSettings("a fixed QP cannot keep to a VBV buffer".into())),
            RateControl::Lossless => {
                Err(Error::ConflictingSettings("lossless coding cannot keep to a VBV buffer".into()))
            }
            RateControl::Bitrate(rate) if rate > vbv.max_rate => Err(Error::ConflictingSettings(format!(
                "an average of {rate} kb/s cannot be reached under a VBV rate of {} kb/s",
                vbv.max_rate
            ))),
            _ => Ok(()),
        }
    }

    fn check_coder(&self) -> Result<()> {
        let search = &self.search;
        let replays_gpu = matches!(search.split(), Split::Replay(log) if log.needs_gpu());
        let asker = match self.coder {
            Coder::Gpu => "the GPU coder",
            _ if replays_gpu => "a split log with pictures that the GPU coded",
            _ => return Ok(()),
        };
        let lack = if self.is_lossless() {
            "a lossy encode, since only the CPU codes losslessly".to_owned()
        } else if self.coder == Coder::Cpu {
            "the GPU coder, but the coder is cpu".to_owned()
        } else if search.backend() == Backend::Cpu {
            "a GPU, but the backend is cpu".to_owned()
        } else if matches!(search.method(), SearchMethod::Tz | SearchMethod::Star) {
            format!("the hints of the hybrid or the full search, but the search method is {}", search.method())
        } else if *search.split() == Split::Pinned(0.0) {
            "hints, but a split of 0 gives none".to_owned()
        } else {
            return Ok(());
        };
        Err(Error::ConflictingSettings(format!("{asker} needs {lack}")))
    }

    fn check_colour(&self) -> Result<()> {
        let colour = self.colour;
        if !matches!(colour.primaries, 1 | 2 | 4..=12 | 22) {
            return Err(Error::invalid("the code of the colour primaries", colour.primaries, "1, 2, 4 to 12, or 22"));
        }
        if !matches!(colour.transfer, 1 | 2 | 4..=18) {
            return Err(Error::invalid("the code of the transfer function", colour.transfer, "1, 2, or 4 to 18"));
        }
        // Matrix 0 is RGB, which E.3.1 allows only with 4:4:4.
        if !matches!(colour.matrix, 1 | 2 | 4..=14) {
            return Err(Error::invalid("the code of the colour matrix", colour.matrix, "1, 2, or 4 to 14"));
        }
        check_range("the chroma location", colour.chroma_location.unwrap_or(0), 0..=5)?;
        let Some(display) = self.mastering_display else { return Ok(()) };
        for (x, y) in display.chromaticities {
            check_range("a chromaticity of the mastering display", x.max(y), 0..=50_000)?;
        }
        check_range("the mastering display's least luminance", display.min_luminance, 0..=display.max_luminance)
    }

    fn resolve_level(&mut self, level: Option<(u8, u8)>) -> Result<()> {
        if let Some((major, minor)) = level {
            check_range("the level's digit after the point", minor, 0..=2)?;
            let tenths = u32::from(major) * 10 + u32::from(minor);
            self.level = Some(tenths);
            // Only a buffer keeps the peaks within the level. An average rate takes the lower tier that holds it.
            let high_tier = match self.rate_control {
                RateControl::Crf(_) => Some(self.high_tier),
                RateControl::Bitrate(_) => Some(TierAndLevel::choose(self, ALWAYS_STORED_PICTURES)?.high_tier),
                RateControl::Qp(_) | RateControl::Lossless => None,
            };
            self.vbv = self.vbv.or(high_tier.map(|tier| TierAndLevel::largest_buffer(tenths, tier)).transpose()?);
        }
        TierAndLevel::choose(self, ALWAYS_STORED_PICTURES).map(drop)
    }
}

impl Ratio {
    /// In lowest terms, which must both be from 1 to `largest`.
    fn reduced(self, setting: &'static str, largest: u32) -> Result<Self> {
        let Self { numerator, denominator } = self;
        let (mut divisor, mut rest) = (numerator, denominator);
        while rest != 0 {
            (divisor, rest) = (rest, divisor % rest);
        }
        if numerator == 0 || denominator == 0 || numerator.max(denominator) / divisor > largest {
            let allowed = format_args!("a ratio of numbers from 1 to {largest}");
            return Err(Error::invalid(setting, format_args!("{numerator}/{denominator}"), allowed));
        }
        Ok(Self { numerator: numerator / divisor, denominator: denominator / divisor })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::SearchSettings;

    #[test]
    fn bad_values_are_named_with_their_range() {
        let base = || Settings::builder(64, 64);
        let replaying =
            |share| SearchSettings::default().with_split(Split::Replay([Some(share)].into_iter().collect()));
        let on_gpu = |search| base().coder(Coder::Gpu).search(search);
        let gpu_log =
            SearchSettings::default().with_split(Split::Replay("hevc-me split log 2\n-\n1 gpu".parse().unwrap()));
        let cases = [
            (on_gpu(SearchSettings::default().with_backend(Backend::Cpu)), "the GPU coder needs a GPU"),
            (on_gpu(SearchSettings::default().with_method(SearchMethod::Tz)), "the search method is tz"),
            (on_gpu(SearchSettings::default().with_split(Split::Pinned(0.0))), "a split of 0"),
            (base().coder(Coder::Cpu).search(gpu_log), "the GPU coded needs the GPU coder"),
            (Settings::builder(6, 64), "the width is 6, but must be from 8 to 16888"),
            (Settings::builder(64, 63), "the height is 63, but must be even"),
            (Settings::builder(16_000, 16_000), "level 6.2 allows at most 35651584"),
            (base().frame_rate(0, 0), "the frame rate is 0/0"),
            (base().time_base(1, 0), "the time base is 1/0"),
            (base().rate_control(RateControl::Crf(f32::NAN)), "the CRF is NaN"),
            (base().rate_control(RateControl::Qp(20)).vbv(100, 100), "fixed QP"),
            (base().rate_control(RateControl::Lossless).vbv(100, 100), "lossless coding cannot keep"),
            (base().rate_control(RateControl::Lossless).coder(Coder::Gpu), "only the CPU codes losslessly"),
            (base().tune(Tune::ZeroLatency).bframes(2), "no B pictures"),
            (base().search(replaying(7.0)), "split 7 is outside 0 to 1"),
            (base().level(3, 2), "the level is 3.2, but must be one of"),
        ];
        for (builder, expected) in cases {
            let message = builder.build().unwrap_err().to_string();
            assert!(message.contains(expected), "{message}");
        }
    }

    #[test]
    fn a_level_bounds_the_peaks_of_an_average_rate() {
        let at_rate = |rate| Settings::builder(1920, 1080).level(4, 0).rate_control(RateControl::Bitrate(rate)).build();
        let peak = |rate| at_rate(rate).unwrap().vbv.unwrap().max_rate;
        assert_eq!((peak(8_000), peak(20_000)), (12_000, 30_000));
        assert!(matches!(at_rate(40_000), Err(Error::LevelExceeded { .. })));
    }

    #[test]
    fn defaults_follow_other_settings() {
        let settings = Settings::builder(64, 64).frame_rate(48, 2).bframes(16).build().unwrap();
        assert_eq!(settings.frame_rate, Ratio { numerator: 24, denominator: 1 });
        assert_eq!((settings.min_keyint, settings.bframes), (24, Some(15)));
    }
}
