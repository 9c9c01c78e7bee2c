//! What a file's extension promises.

use std::path::Path;

/// Containers, playlists, other codecs' streams, pictures, sound and documents.
const FOREIGN: &str = "264 266 3g2 3gp 3gpp aac ac3 amv apng asf av1 avc avi avif bmp cmfv csv dash divx dpx dv exr \
    f4v flac flv gif gxf h261 h263 h264 h266 heic heics heif hls ism ismv ivf j2k jp2 jpeg jpg json jxl m1v m2t m2ts \
    m2v m3u m3u8 m4a m4s mj2 mjpeg mjpg mk3d mka mod mp2 mp3 mpd mpeg mpg mpv mts mxf nut obu ogg ogm ogv opus pdf pgm \
    png ppm qt rgb rm rmvb swf tga tif tiff ts vc1 vob vvc wav webm webp wmv wtv zip";

/// The format that a name stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// A bare HEVC stream.
    AnnexB,
    /// MP4 or QuickTime.
    Mp4,
    /// `.mkv`.
    Matroska,
    /// Uncompressed frames with a header.
    Y4m,
    /// The same without.
    RawFrames,
    /// One that nothing here writes.
    Foreign,
}

impl Format {
    /// `None` if the name promises nothing.
    pub fn of(path: &Path) -> Option<Self> {
        Some(match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "hevc" | "265" | "h265" => Self::AnnexB,
            "mp4" | "m4v" | "mov" => Self::Mp4,
            "mkv" => Self::Matroska,
            "y4m" => Self::Y4m,
            "yuv" => Self::RawFrames,
            other if FOREIGN.split(' ').any(|known| known == other) => Self::Foreign,
            _ => return None,
        })
    }
}
