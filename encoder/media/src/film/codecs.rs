//! Which sound and subtitles each container holds, by ffmpeg's names for them.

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

fn is_in(list: &str, codec: &str) -> bool {
    list.split_whitespace().any(|listed| listed == codec)
}

/// `None` if the format holds no sound.
pub fn for_sound(format: Format, codec: &str) -> Option<Way> {
    let (held, holds_pcm) = match format {
        Format::Mp4 => (MP4_SOUND, false),
        Format::QuickTime => (QUICKTIME_SOUND, true),
        Format::Matroska => (MATROSKA_SOUND, true),
        Format::Transport => (TRANSPORT_SOUND, false),
        Format::Hls => (HLS_SOUND, false),
        _ => return None,
    };
    Some(match format {
        _ if is_in(held, codec) || (holds_pcm && is_in(PCM, codec)) => Way::Copied,
        Format::Matroska => Way::Converted { encoder: "flac", loss: None },
        _ => Way::Converted { encoder: "aac", loss: Some("is lossy") },
    })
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
