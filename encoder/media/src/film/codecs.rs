//! Which sound and subtitles each container holds, by ffmpeg's names for them.

use serde_json::Value;

use crate::output::Format;

const MP4_SOUND: &str = "aac ac3 alac dts eac3 flac mp2 mp3 opus";
const PCM: &str = "pcm_u8 pcm_s16le pcm_s16be pcm_s24le pcm_s24be pcm_s32le pcm_s32be pcm_f32le pcm_f64le";
const QUICKTIME_SOUND: &str = "aac ac3 alac dts eac3 mp2 mp3 pcm_alaw pcm_mulaw pcm_f32be pcm_f64be";
const MATROSKA_SOUND: &str = "aac ac3 alac dts eac3 flac mlp mp1 mp2 mp3 opus pcm_alaw pcm_mulaw truehd tta vorbis \
    wavpack wmapro wmav1 wmav2";
const TRANSPORT_SOUND: &str = "aac aac_latm ac3 dts eac3 mp2 mp3 opus";
const HLS_SOUND: &str = "aac ac3 eac3 mp3";
const MATROSKA_SUBTITLES: &str = "ass dvb_subtitle dvd_subtitle hdmv_pgs_subtitle ssa subrip text webvtt";
const PLAIN_TEXT: &str = "mov_text subrip text webvtt";
const STYLED_TEXT: &str = "ass ssa";

/// How a track gets into the output.
#[derive(Clone, Copy, PartialEq)]
pub enum Way {
    Copied,
    /// By this encoder of ffmpeg's. `loss` is what that costs.
    Converted {
        encoder: &'static str,
        loss: Option<&'static str>,
    },
}

impl Way {
    pub fn loss(self) -> Option<&'static str> {
        if let Self::Converted { loss, .. } = self { loss } else { None }
    }
}

pub fn is_in(list: &str, codec: &str) -> bool {
    list.split_whitespace().any(|listed| listed == codec)
}

/// `None` if the format holds no sound.
pub fn for_sound(format: Format, stream: &Value) -> Option<Way> {
    let codec = stream["codec_name"].as_str()?;
    let (held, holds_pcm) = match format {
        Format::Mp4 => (MP4_SOUND, false),
        Format::QuickTime => (QUICKTIME_SOUND, true),
        Format::Matroska => (MATROSKA_SOUND, true),
        Format::Transport => (TRANSPORT_SOUND, false),
        Format::Hls => (HLS_SOUND, false),
        _ => return None,
    };
    let is_held = is_in(held, codec) || (holds_pcm && is_in(PCM, codec));
    Some(if is_held { Way::Copied } else { converted_sound(format, stream) })
}

/// The way of sound that cannot be copied.
pub fn converted_sound(format: Format, stream: &Value) -> Way {
    let is_pcm = stream["codec_name"].as_str().is_some_and(|codec| codec.starts_with("pcm_"));
    // FLAC has at most eight channels of 24-bit integers, and would clip floats that are above full scale.
    let (encoder, loss) = match stream["sample_fmt"].as_str().unwrap_or_default().trim_end_matches('p') {
        _ if format != Format::Matroska => ("aac", Some("is lossy")),
        "flt" if is_pcm => ("pcm_f32le", None),
        "dbl" => ("pcm_f64le", None),
        "s64" => ("pcm_f64le", Some("rounds its samples")),
        "s32" if stream["bits_per_sample"] == 32 => ("pcm_s32le", None),
        _ if stream["channels"].as_u64() > Some(8) => ("pcm_s32le", None),
        _ => ("flac", None),
    };
    Way::Converted { encoder, loss }
}

/// Whether the format describes such sound once for all its packets, so that a copy cannot change its form.
pub fn is_described_once(format: Format, stream: &Value) -> bool {
    stream["codec_name"] == "aac" && !matches!(format, Format::Transport | Format::Hls)
}

pub fn is_text(stream: &Value) -> bool {
    stream["codec_name"].as_str().is_some_and(|codec| is_in(PLAIN_TEXT, codec) || is_in(STYLED_TEXT, codec))
}

/// `None` if the format holds no such subtitles.
pub fn for_subtitles(format: Format, codec: &str) -> Option<Way> {
    let as_text = |encoder| match codec {
        _ if is_in(PLAIN_TEXT, codec) => Some(Way::Converted { encoder, loss: None }),
        _ => is_in(STYLED_TEXT, codec).then_some(Way::Converted { encoder, loss: Some("loses their styles") }),
    };
    match format {
        Format::Mp4 | Format::QuickTime if codec == "mov_text" => Some(Way::Copied),
        Format::Mp4 | Format::QuickTime => as_text("mov_text"),
        Format::Matroska if is_in(MATROSKA_SUBTITLES, codec) => Some(Way::Copied),
        Format::Matroska => as_text("srt"),
        Format::Transport => (codec == "dvb_subtitle").then_some(Way::Copied),
        _ => None,
    }
}
