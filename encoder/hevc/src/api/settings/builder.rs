//! Collects what a user asks for. Nothing is checked until `build`.

use std::time::Duration;

use hevc_me_dsp::Simd;
use hevc_me_motion::{Coder, SearchSettings};

use super::{Colour, ContentLight, MasteringDisplay, MeasuredFrame, Preset, RateControl, Ratio, Settings, Tune, Vbv};

/// Settings that are not yet validated. [`Settings::builder`] makes one.
#[derive(Clone, Debug)]
#[must_use]
pub struct SettingsBuilder {
    pub(super) asked: Settings,
    pub(super) min_keyint: Option<u32>,
    pub(super) psy_rd: Option<f32>,
    pub(super) psy_rdoq: Option<f32>,
    pub(super) level: Option<(u8, u8)>,
}

impl SettingsBuilder {
    pub(super) fn new(width: u32, height: u32) -> Self {
        let asked = Settings {
            width,
            height,
            frame_rate: Ratio { numerator: 25, denominator: 1 },
            time_base: None,
            frame_count: None,
            duration: None,
            bit_depth: 8,
            preset: Preset::default(),
            tune: Tune::default(),
            psy_rd: 0.0,
            psy_rdoq: 0.0,
            rate_control: RateControl::default(),
            vbv: None,
            first_pass: [].into(),
            keyint: Some(250),
            min_keyint: 1,
            scenecut: 40,
            open_gop: true,
            bframes: None,
            references: None,
            threads: 0,
            search: SearchSettings::default(),
            coder: Coder::Auto,
            #[cfg(test)]
            injected_fault: None,
            study: None,
            picture_hash: false,
            keep_reconstruction: false,
            simd: Simd::Best,
            repeat_headers: false,
            aud: false,
            sample_aspect_ratio: None,
            colour: Colour::default(),
            mastering_display: None,
            content_light: None,
            level: None,
            high_tier: true,
        };
        Self { asked, min_keyint: None, psy_rd: None, psy_rdoq: None, level: None }
    }

    /// Frames a second, as a fraction. The default is 25. Where timestamps are uneven, give their mean rate: the level
    /// follows this, while rate control follows the timestamps.
    pub fn frame_rate(mut self, numerator: u32, denominator: u32) -> Self {
        self.asked.frame_rate = Ratio { numerator, denominator };
        self
    }

    /// The seconds in one tick of a [timestamp](crate::Frame::with_pts), as a fraction: (1, 90000) for RTP's clock. By
    /// default a tick is one frame.
    pub fn time_base(mut self, numerator: u32, denominator: u32) -> Self {
        self.asked.time_base = Some(Ratio { numerator, denominator });
        self
    }

    /// The number of frames to expect. It is only advice: it spares a short clip the start of a GPU, and helps a bit
    /// rate to be met.
    pub fn frame_count(mut self, frames: u64) -> Self {
        self.asked.frame_count = Some(frames);
        self
    }

    /// How long those frames last. With their number, it sets the bits that a bit rate has for the whole clip, so give
    /// it only if you know it. It helps that rate to be met where timestamps are uneven.
    pub fn duration(mut self, duration: Duration) -> Self {
        self.asked.duration = Some(duration);
        self
    }

    /// Bits in a sample, of the frames and of the stream: 8 (the default, Main profile) or 10 (Main 10).
    pub fn bit_depth(mut self, bits: u32) -> Self {
        self.asked.bit_depth = bits;
        self
    }

    /// The trade of speed against compression.
    pub fn preset(mut self, preset: Preset) -> Self {
        self.asked.preset = preset;
        self
    }

    /// What the encoder aims for.
    pub fn tune(mut self, tune: Tune) -> Self {
        self.asked.tune = tune;
        self
    }

    /// How much the choice of modes favours keeping fine texture over a small error, from 0 to 5. The default is 2,
    /// but 5 with [`Tune::Grain`] and 0 with a tuning for a metric.
    pub fn psy_rd(mut self, strength: f32) -> Self {
        self.psy_rd = Some(strength);
        self
    }

    /// How much quantisation favours keeping fine texture, from 0 to 50. The default is 0, but 10 with [`Tune::Grain`].
    pub fn psy_rdoq(mut self, strength: f32) -> Self {
        self.psy_rdoq = Some(strength);
        self
    }

    /// Has the CPU coder use a study's weights, and report to it.
    #[doc(hidden)]
    pub fn study(mut self, study: std::sync::Arc<crate::fitting::Study>) -> Self {
        self.asked.study = Some(study);
        self
    }

    /// How the encoder decides on the bits to spend.
    pub fn rate_control(mut self, mode: RateControl) -> Self {
        self.asked.rate_control = mode;
        self
    }

    /// Keeps the stream playable through a buffer of `buffer_size` kilobits that fills at `max_rate` kb/s.
    pub fn vbv(mut self, max_rate: u32, buffer_size: u32) -> Self {
        self.asked.vbv = Some(Vbv { max_rate, buffer_size });
        self
    }

    /// Lets [`RateControl::Bitrate`] plan the whole clip from an earlier encode of the same frames, with the same
    /// preset, tuning and structure. Give each [`Packet::measured`](crate::Packet::measured), in the order of `pts`.
    pub fn first_pass(mut self, frames: impl IntoIterator<Item = MeasuredFrame>) -> Self {
        self.asked.first_pass = frames.into_iter().collect();
        self
    }

    /// The longest distance between keyframes, or `None` for no limit. The default is 250.
    pub fn keyint(mut self, frames: Option<u32>) -> Self {
        self.asked.keyint = frames;
        self
    }

    /// The shortest distance from a keyframe to one at a scene cut. The default is a tenth of `keyint`, at most a second.
    pub fn min_keyint(mut self, frames: u32) -> Self {
        self.min_keyint = Some(frames);
        self
    }

    /// How readily a change of picture counts as a scene cut, from 0 (never) to 100. The default is 40.
    pub fn scenecut(mut self, sensitivity: u32) -> Self {
        self.asked.scenecut = sensitivity;
        self
    }

    /// Whether B pictures before a keyframe may be predicted from it. They may by default.
    pub fn open_gop(mut self, open: bool) -> Self {
        self.asked.open_gop = open;
        self
    }

    /// The most B pictures in a row, from 0 to 16, of which 15 are used. The default is 15, or 3 for lossless coding.
    pub fn bframes(mut self, count: u32) -> Self {
        self.asked.bframes = Some(count);
        self
    }

    /// The most pictures to predict from, from 1 to 16, of which 5 are used. By default the preset decides.
    pub fn references(mut self, count: u32) -> Self {
        self.asked.references = Some(count);
        self
    }

    /// Worker threads. The default, 0, is one for each core. In a [`Context`](crate::Context) the workers are its own.
    pub fn threads(mut self, count: usize) -> Self {
        self.asked.threads = count;
        self
    }

    /// Who codes the pictures.
    pub fn coder(mut self, coder: Coder) -> Self {
        self.asked.coder = coder;
        self
    }

    /// Who searches for motion, and how.
    pub fn search(mut self, search: SearchSettings) -> Self {
        self.asked.search = search;
        self
    }

    /// Whether each picture carries its MD5, for a decoder to check.
    pub fn picture_hash(mut self, hash: bool) -> Self {
        self.asked.picture_hash = hash;
        self
    }

    /// Whether each packet carries the picture that a decoder will show.
    pub fn keep_reconstruction(mut self, keep: bool) -> Self {
        self.asked.keep_reconstruction = keep;
        self
    }

    /// Whether to use the processor's vector instructions, as by default. The stream is the same either way.
    pub fn simd(mut self, simd: bool) -> Self {
        self.asked.simd = Simd::best_if(simd);
        self
    }

    /// Whether every keyframe repeats the parameter sets.
    pub fn repeat_headers(mut self, repeat: bool) -> Self {
        self.asked.repeat_headers = repeat;
        self
    }

    /// Whether every access unit opens with a delimiter.
    pub fn access_unit_delimiters(mut self, delimit: bool) -> Self {
        self.asked.aud = delimit;
        self
    }

    /// The shape of a sample. In lowest terms, neither number may pass 65535.
    pub fn sample_aspect_ratio(mut self, width: u32, height: u32) -> Self {
        self.asked.sample_aspect_ratio = Some(Ratio { numerator: width, denominator: height });
        self
    }

    /// The colour primaries, as a code point of ITU-T H.273: 1 is BT.709 and 9 is BT.2020.
    pub fn colour_primaries(mut self, code: u8) -> Self {
        self.asked.colour.primaries = code;
        self
    }

    /// The transfer function, as a code point of ITU-T H.273: 1 is BT.709, 16 is PQ and 18 is HLG.
    pub fn transfer_characteristics(mut self, code: u8) -> Self {
        self.asked.colour.transfer = code;
        self
    }

    /// The colour matrix, as a code point of ITU-T H.273: 1 is BT.709 and 9 is BT.2020.
    pub fn matrix_coefficients(mut self, code: u8) -> Self {
        self.asked.colour.matrix = code;
        self
    }

    /// Whether samples use their full range. By default they use the limited range of television.
    pub fn full_range(mut self, full: bool) -> Self {
        self.asked.colour.full_range = full;
        self
    }

    /// Where chroma samples lie, from 0 to 5 (H.265 Figure E.1): 0 is left, 1 is centre and 2 is top left.
    pub fn chroma_location(mut self, location: u8) -> Self {
        self.asked.colour.chroma_location = Some(location);
        self
    }

    /// The display that HDR video was mastered on.
    pub fn mastering_display(mut self, display: MasteringDisplay) -> Self {
        self.asked.mastering_display = Some(display);
        self
    }

    /// The brightest sample and the brightest frame's mean of HDR video, in cd/m².
    pub fn content_light_level(mut self, max_cll: u16, max_fall: u16) -> Self {
        self.asked.content_light = Some(ContentLight { brightest_sample: max_cll, brightest_frame: max_fall });
        self
    }

    /// The level to signal and keep to, such as (5, 1). By default it is the lowest that fits.
    /// [`RateControl::Qp`] and [`RateControl::Lossless`] cannot keep to its bit rate.
    pub fn level(mut self, major: u8, minor: u8) -> Self {
        self.level = Some((major, minor));
        self
    }

    /// Whether the high tier may be used where the rate needs it. It may by default.
    pub fn high_tier(mut self, allowed: bool) -> Self {
        self.asked.high_tier = allowed;
        self
    }
}
