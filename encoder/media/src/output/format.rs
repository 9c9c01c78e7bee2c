//! What a file's extension promises.

use std::fmt;
use std::path::Path;

use crate::front_end::Usage;

/// Containers, playlists, other codecs' streams, pictures, sound and documents.
const FOREIGN: &str = "264 266 3g2 3gp 3gpp aac ac3 amv apng asf av1 avc avi avif bmp cmfv csv dash divx dpx dv exr \
    f4v flac flv gif gxf h261 h263 h264 h266 heic heics heif hls ism ismv ivf j2k jp2 jpeg jpg json jxl m1v m2t m2ts \
    m2v m3u m4a m4s mj2 mjpeg mjpg mk3d mka mod mp2 mp3 mpd mpeg mpg mpv mts mxf nut obu ogg ogm ogv opus pdf pgm \
    png ppm qt rgb rm rmvb swf tga tif tiff vc1 vob vvc wav webm webp wmv wtv zip";

/// The format that a name stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// A bare HEVC stream.
    AnnexB,
    /// `.mp4`.
    Mp4,
    /// `.mov`: much the same, but it holds other sound.
    QuickTime,
    /// `.mkv`.
    Matroska,
    /// MPEG-TS.
    Transport,
    /// A playlist of MPEG-TS segments.
    Hls,
    /// Uncompressed frames with a header.
    Y4m,
    /// The same without.
    RawFrames,
    /// One that nothing here writes.
    Foreign,
}

impl Format {
    /// The format of a stream that is written under this name. One that holds no HEVC is refused.
    pub fn of_stream(path: &Path) -> Result<Self, Usage> {
        match Self::of(path).unwrap_or(Self::AnnexB) {
            Self::Y4m | Self::RawFrames | Self::Foreign => {
                let extension = path.extension().unwrap_or_default().display();
                Err(Usage(format!("cannot write .{extension} files: name the output .hevc, .mp4, .mkv, .ts or .m3u8")))
            }
            format => Ok(format),
        }
    }

    /// `None` if the name promises nothing.
    pub fn of(path: &Path) -> Option<Self> {
        Some(match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "hevc" | "265" | "h265" => Self::AnnexB,
            "mp4" | "m4v" => Self::Mp4,
            "mov" => Self::QuickTime,
            "ts" => Self::Transport,
            "m3u8" => Self::Hls,
            "mkv" => Self::Matroska,
            "y4m" => Self::Y4m,
            "yuv" => Self::RawFrames,
            other if FOREIGN.split(' ').any(|known| known == other) => Self::Foreign,
            _ => return None,
        })
    }
}

impl fmt::Display for Format {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::AnnexB => "a bare stream",
            Self::Mp4 => "MP4",
            Self::QuickTime => "QuickTime",
            Self::Matroska => "Matroska",
            Self::Transport => "MPEG-TS",
            Self::Hls => "HLS",
            Self::Y4m => "Y4M",
            Self::RawFrames => "raw frames",
            Self::Foreign => "another format",
        })
    }
}
