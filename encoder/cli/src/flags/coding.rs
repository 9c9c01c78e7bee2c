//! The flags that shape the stream: quality, rate, structure and headers.

use anyhow::{Result, bail, ensure};
use clap::ValueEnum;
use hevc_me::{Preset, RateControl, SettingsBuilder, Tune};
use hevc_me_media::{Usage, pair};

use super::values::{named, one_of, parse_kilobits};
use crate::log;

/// x265's presets, which it also takes by number.
pub const PRESETS: &[(Preset, &[&str])] = &[
    (Preset::Ultrafast, &["ultrafast", "0"]),
    (Preset::Superfast, &["superfast", "1"]),
    (Preset::Veryfast, &["veryfast", "2"]),
    (Preset::Faster, &["faster", "3"]),
    (Preset::Fast, &["fast", "4"]),
    (Preset::Medium, &["medium", "5"]),
    (Preset::Slow, &["slow", "6"]),
    (Preset::Slower, &["slower", "7"]),
    (Preset::Veryslow, &["veryslow", "8", "9", "placebo"]),
];

#[derive(Clone, Copy, Debug, ValueEnum)]
enum TuneName {
    Psnr,
    Ssim,
    #[value(alias = "zero-latency")]
    Zerolatency,
    Grain,
    #[value(hide = true)]
    Animation,
    #[value(hide = true, alias = "fast-decode")]
    Fastdecode,
}

/// How the stream is coded.
#[derive(Clone, Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub struct CodingFlags {
    /// Speed against compression; placebo is veryslow
    #[arg(short, long, default_value = "medium", value_parser = named(PRESETS), ignore_case = true, help_heading = QUALITY)]
    preset: Preset,

    /// Aim for a metric, for film grain, or for one packet out for each frame in [default: for the eye]
    #[arg(short, long, ignore_case = true, help_heading = QUALITY)]
    tune: Option<TuneName>,

    /// How much the choice of modes favours keeping texture, from 0 to 5 [default: 2; by --tune, 0 or 5]
    #[arg(long, value_name = "X", allow_negative_numbers = true, help_heading = QUALITY)]
    psy_rd: Option<f32>,

    /// The same as --psy-rd 0
    #[arg(long, overrides_with = "psy_rd", help_heading = QUALITY)]
    no_psy_rd: bool,

    /// How much quantisation favours keeping texture, from 0 to 50 [default: 0; 10 with --tune grain]
    #[arg(long, value_name = "X", allow_negative_numbers = true, help_heading = QUALITY)]
    psy_rdoq: Option<f32>,

    /// The same as --psy-rdoq 0
    #[arg(long, overrides_with = "psy_rdoq", help_heading = QUALITY)]
    no_psy_rdoq: bool,

    /// Constant quality, from 0 (best) to 51 [default: 28]
    #[arg(long, conflicts_with_all = ["qp", "bitrate"], allow_negative_numbers = true, help_heading = QUALITY)]
    crf: Option<f32>,

    /// Constant quantiser, from 0 (best) to 51
    #[arg(short, long, conflicts_with = "bitrate", allow_negative_numbers = true, help_heading = QUALITY)]
    qp: Option<u32>,

    /// Average bit rate, in kb/s or as 800k or 3M
    #[arg(long, value_name = "KB/S", value_parser = parse_kilobits, help_heading = QUALITY)]
    pub bitrate: Option<u32>,

    /// Keep every sample of the planes; the CPU codes all pictures
    #[arg(long, conflicts_with_all = ["crf", "qp", "bitrate"], help_heading = QUALITY)]
    pub lossless: bool,

    /// The rate at which the decoder's buffer fills
    #[arg(long, value_name = "KB/S", default_value_t = 0, hide_default_value = true, help_heading = QUALITY)]
    #[arg(value_parser = parse_kilobits)]
    pub vbv_maxrate: u32,

    /// The size of the decoder's buffer
    #[arg(long, value_name = "KBITS", default_value_t = 0, hide_default_value = true, help_heading = QUALITY)]
    #[arg(value_parser = parse_kilobits)]
    pub vbv_bufsize: u32,

    /// Longest distance between keyframes; -1 for no limit
    #[arg(short = 'I', long, value_name = "N", default_value_t = DEFAULT_KEYINT, allow_negative_numbers = true)]
    #[arg(value_parser = clap::value_parser!(i32).range(-1..), help_heading = STRUCTURE)]
    keyint: i32,

    /// Shortest distance from a keyframe to one at a scene cut [default: keyint / 10, at most a second]
    #[arg(short = 'i', long, value_name = "N", help_heading = STRUCTURE)]
    min_keyint: Option<u32>,

    /// How readily a scene cut is found, from 0 (never) to 100
    #[arg(long, value_name = "N", default_value_t = 40, help_heading = STRUCTURE)]
    scenecut: u32,

    /// The same as --scenecut 0
    #[arg(long, overrides_with = "scenecut", help_heading = STRUCTURE)]
    no_scenecut: bool,

    /// Closed GOPs: no picture is predicted across a keyframe
    #[arg(long, help_heading = STRUCTURE)]
    no_open_gop: bool,

    /// Most B pictures in a row, 0 to 16, of which 15 are used [default: 15; 3 with --lossless]
    #[arg(short, long, value_name = "N", help_heading = STRUCTURE)]
    bframes: Option<u32>,

    /// Most pictures to predict from, 1 to 16, of which 5 are used [default: by preset]
    #[arg(long = "ref", value_name = "N", help_heading = STRUCTURE)]
    references: Option<u32>,

    /// Bits in a coded sample [default: 8 for 8-bit input, else 10]
    #[arg(short = 'D', long, value_name = "BITS", help_heading = STREAM)]
    #[arg(value_parser = one_of::<u32>(&["8", "10"]))]
    output_depth: Option<u32>,

    /// The same as an output depth of 8 or 10
    #[arg(short = 'P', long, ignore_case = true, help_heading = STREAM)]
    #[arg(value_parser = named(&[(8_u32, &["main"]), (10, &["main10"])]))]
    profile: Option<u32>,

    /// Level to signal and keep to, as 5.1 or 51 [default: the lowest that fits]
    #[arg(long, alias = "level", value_name = "LEVEL", value_parser = parse_level, help_heading = STREAM)]
    level_idc: Option<(u8, u8)>,

    /// Keep to the main tier
    #[arg(long, help_heading = STREAM)]
    pub no_high_tier: bool,

    /// Repeat the parameter sets at every keyframe
    #[arg(long, help_heading = STREAM)]
    repeat_headers: bool,

    /// Open every access unit with a delimiter
    #[arg(long, help_heading = STREAM)]
    aud: bool,

    /// 1 adds each picture's MD5, for a decoder to check
    #[arg(long, value_name = "0|1", default_value_t = 0, help_heading = STREAM)]
    #[arg(value_parser = clap::value_parser!(u8).range(..=3))]
    hash: u8,

    /// Worker threads [default: one for each core]
    #[arg(long, visible_alias = "pools", alias = "numa-pools", value_name = "N", value_parser = parse_threads)]
    #[arg(allow_hyphen_values = true, help_heading = PROCESSOR)]
    pub threads: Option<usize>,

    /// Use no vector instructions; the stream is the same
    #[arg(long, help_heading = PROCESSOR)]
    pub no_asm: bool,
}

pub const DEFAULT_KEYINT: i32 = 250;
pub const QUALITY: &str = "Quality and rate";
const STRUCTURE: &str = "Structure";
const STREAM: &str = "Stream";
const PROCESSOR: &str = "Processor";

impl CodingFlags {
    /// The output depth, if a flag gives it.
    pub fn depth(&self) -> Result<Option<u32>> {
        let is_too_deep = (self.profile, self.output_depth) == (Some(8), Some(10));
        ensure!(!is_too_deep, Usage("--profile main has 8 bits, but -D is 10".into()));
        Ok(self.output_depth.or(self.profile))
    }

    /// As in x265, level 0 asks for none.
    pub fn level(&self) -> Option<(u8, u8)> {
        self.level_idc.filter(|&(major, _)| major > 0)
    }

    /// As in x265, a stream of keyframes alone has headers at each.
    pub fn repeats_headers(&self) -> bool {
        self.repeat_headers || self.keyint() == Some(1)
    }

    /// Adds every flag but the depth, which the input is converted to, and [`Self::repeats_headers`].
    pub fn apply(&self, builder: SettingsBuilder) -> Result<SettingsBuilder> {
        if self.hash > 1 {
            log::warning(format_args!("--hash {} is taken as --hash 1: hevc-me writes only MD5", self.hash));
        }
        let rate_control = (self.crf.map(RateControl::Crf))
            .or(self.qp.map(RateControl::Qp))
            .or(self.bitrate.map(RateControl::Bitrate))
            .or(self.lossless.then_some(RateControl::Lossless));
        let mut builder = builder
            .preset(self.preset)
            .tune(self.tune())
            .rate_control(rate_control.unwrap_or_default())
            .keyint(self.keyint())
            .scenecut(if self.no_scenecut { 0 } else { self.scenecut })
            .open_gop(!self.no_open_gop)
            .high_tier(!self.no_high_tier)
            .access_unit_delimiters(self.aud)
            .picture_hash(self.hash > 0)
            .threads(self.threads.unwrap_or(0))
            .simd(!self.no_asm);
        if let Some(strength) = self.no_psy_rd.then_some(0.0).or(self.psy_rd) {
            builder = builder.psy_rd(strength);
        }
        if let Some(strength) = self.no_psy_rdoq.then_some(0.0).or(self.psy_rdoq) {
            builder = builder.psy_rdoq(strength);
        }
        if let Some(frames) = self.min_keyint() {
            builder = builder.min_keyint(frames);
        }
        if let Some((major, minor)) = self.level() {
            if let Some(mode) = self.qp.map(|_| "a fixed --qp").or(self.lossless.then_some("--lossless")) {
                log::warning(format_args!("nothing keeps {mode} within the bit rate of --level-idc"));
            }
            builder = builder.level(major, minor);
        }
        if let Some(count) = self.bframes {
            builder = builder.bframes(count);
        }
        if let Some(count) = self.references {
            builder = builder.references(count);
        }
        match (self.vbv_maxrate, self.vbv_bufsize) {
            (0, 0) => Ok(builder),
            (0, _) | (_, 0) => bail!(Usage("--vbv-maxrate and --vbv-bufsize work only together".into())),
            (rate, size) => Ok(builder.vbv(rate, size)),
        }
    }

    /// The flags that decide each picture's place in the structure, which two passes must share.
    pub fn structure(&self) -> [(&'static str, String); 8] {
        let shown = |value: Option<u32>| value.map_or("the default".into(), |value| value.to_string());
        let tune = self.tune.filter(|tune| matches!(tune, TuneName::Psnr | TuneName::Ssim | TuneName::Zerolatency));
        [
            ("--preset", format!("{:?}", self.preset).to_lowercase()),
            ("--tune", tune.map_or("the default".into(), |tune| format!("{tune:?}").to_lowercase())),
            ("--keyint", self.keyint.to_string()),
            ("--min-keyint", shown(self.min_keyint())),
            ("--scenecut", if self.no_scenecut { 0 } else { self.scenecut }.to_string()),
            ("--no-open-gop", self.no_open_gop.to_string()),
            ("--bframes", shown(self.bframes)),
            ("--ref", shown(self.references)),
        ]
    }

    /// As in x265, 0 is 1.
    fn keyint(&self) -> Option<u32> {
        u32::try_from(self.keyint).ok().map(|frames| frames.max(1))
    }

    /// As in x265, 0 asks for the default, and more than `keyint` is cut to that.
    fn min_keyint(&self) -> Option<u32> {
        self.min_keyint.filter(|&frames| frames > 0).map(|frames| frames.min(self.keyint().unwrap_or(u32::MAX)))
    }

    fn tune(&self) -> Tune {
        match self.tune {
            None => Tune::Visual,
            Some(TuneName::Psnr) => Tune::Psnr,
            Some(TuneName::Ssim) => Tune::Ssim,
            Some(TuneName::Zerolatency) => Tune::ZeroLatency,
            Some(TuneName::Grain) => Tune::Grain,
            Some(lacking) => {
                let name = format!("{lacking:?}").to_lowercase();
                log::warning(format_args!("--tune {name} is ignored: hevc-me has no such tuning"));
                Tune::Visual
            }
        }
    }
}

fn parse_level(text: &str) -> Result<(u8, u8), String> {
    let whole = text.parse::<u8>().ok().map(|level| if level < 10 { (level, 0) } else { (level / 10, level % 10) });
    whole.or_else(|| pair(text, &['.'])).ok_or_else(|| "expected a level, such as 5.1 or 51".into())
}

/// A count, or x265's list of counts for each NUMA node, where `+` and `*` take every core.
fn parse_threads(text: &str) -> Result<usize, String> {
    let mut total = 0_usize;
    for node in text.split(',') {
        match node {
            "" | "+" | "*" | "auto" => return Ok(0),
            "-" | "none" => {}
            _ => total = total.saturating_add(node.parse().map_err(|_| "expected a number of threads")?),
        }
    }
    Ok(if text == "0" { 0 } else { total.max(1) })
}
