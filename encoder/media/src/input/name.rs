//! What the name of a raw file says about its frames, as in `BasketballDrive_1920x1080_50.yuv` or `foreman_cif.yuv`.

use std::path::Path;

use super::format::Layout;
use crate::video::{Ratio, Size, parse_frame_rate};

const NAMED_SIZES: [(&str, u32, u32); 11] = [
    ("sqcif", 128, 96),
    ("qcif", 176, 144),
    ("cif", 352, 288),
    ("4cif", 704, 576),
    ("sif", 352, 240),
    ("qvga", 320, 240),
    ("vga", 640, 480),
    ("fhd", 1920, 1080),
    ("uhd", 3840, 2160),
    ("4k", 3840, 2160),
    ("8k", 7680, 4320),
];
/// The usual width for names such as `720p`.
const WIDTH_OF_HEIGHT: [(u32, u32); 9] = [
    (360, 640),
    (480, 854),
    (540, 960),
    (576, 720),
    (720, 1280),
    (1080, 1920),
    (1440, 2560),
    (2160, 3840),
    (4320, 7680),
];
/// A bare number above this is no frame rate: it may be the 420 of 4:2:0.
const MAX_BARE_RATE: f64 = 300.0;
/// Layouts that are not read, by ffmpeg's names or their four-letter codes. A depth or a byte order may follow.
#[rustfmt::skip]
const FOREIGN_LAYOUTS: [&str; 41] = [
    "rgb", "bgr", "rgba", "bgra", "rgbx", "bgrx", "argb", "abgr", "xrgb", "xbgr", "0rgb", "0bgr", "gbr", "gbrp", "gbrap",
    "bayer", "yuyv", "yuy2", "uyvy", "yvyu", "vyuy", "ayuv", "vuya", "yv12", "yv16", "yv24", "nv16", "nv21", "nv24",
    "nv42", "nv61", "p012", "p016", "p210", "p216", "p410", "p416", "v210", "v410", "y210", "y410",
];
/// Words that may tell of the picture or of its origin, and not of its layout.
const EVERYDAY_WORDS: [&str; 6] = ["gray", "grey", "mono", "rgb", "bgr", "bayer"];

/// What a name says.
#[derive(Debug, Default, PartialEq)]
pub struct NameHints {
    pub size: Option<Size>,
    /// Whether the size was spelled out, rather than implied by a word such as `480p`, which fits several.
    pub size_is_exact: bool,
    pub frame_rate: Option<Ratio>,
    pub depth: Option<u32>,
    pub layout: Option<NamedLayout>,
    /// Whether only an everyday word such as `gray` gives the layout.
    pub layout_is_vague: bool,
    pub full_range: bool,
}

/// A layout that a name gives.
#[derive(Clone, Debug, PartialEq)]
pub enum NamedLayout {
    Read(Layout),
    /// One that is not read, as the name spells it.
    Foreign(String),
}

/// Whether the extension is one that only raw frames have.
pub fn has_raw_extension(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    matches!(&*extension, "yuv" | "raw") || layout(&extension).is_some()
}

impl NameHints {
    /// Reads a file's name.
    pub fn parse(name: &str) -> Self {
        let name = name.to_ascii_lowercase().replace('×', "x");
        let words = words(&name);
        let find = |parse: fn(&str) -> Option<(Size, &str)>| {
            words.iter().enumerate().rev().find_map(|(index, word)| parse(word).map(|(size, rest)| (index, size, rest)))
        };
        let exact = find(spelled_size);
        let sized = exact.or_else(|| find(named_size));
        let beside_size = sized.and_then(|(index, _, rest)| {
            let next = words.get(index + 1).filter(|_| words.get(index + 2) != Some(&"bit"));
            bare_rate(rest.trim_start_matches(['p', 'i', 'x'])).or_else(|| bare_rate(next?))
        });
        // In `gray_cat_cif.yuv` the word belongs to the title. The last of `rgb24_to_nv12` is the one that holds.
        let title = if name.ends_with(".yuv") { sized.map_or(0, |(index, ..)| index) } else { 0 };
        let named = words.iter().enumerate().filter_map(|(index, word)| {
            let is_vague = EVERYDAY_WORDS.contains(word) && index + 1 < words.len();
            Some((layout(word).filter(|_| !is_vague || index >= title)?, is_vague))
        });
        let named = named.max_by_key(|(_, is_vague)| !is_vague);
        // A bare 422 could be a serial number, so it counts only in a name that is known to be descriptive.
        let bare = sized.and_then(|_| words.iter().find_map(|word| planar(word).filter(|_| *word != "411")));
        Self {
            size: sized.map(|(_, size, _)| size),
            size_is_exact: exact.is_some(),
            frame_rate: words.iter().find_map(|word| labelled_rate(word)).or(beside_size),
            depth: words.iter().find_map(|word| depth(word)),
            layout_is_vague: named.as_ref().is_some_and(|(_, is_vague)| *is_vague),
            layout: named.map(|(layout, _)| layout).or(bare.map(NamedLayout::Read)),
            full_range: words.iter().any(|word| word.starts_with("yuvj4")),
        }
    }
}

/// Splits at everything but letters, digits and the point of a rate such as 29.97.
fn words(name: &str) -> Vec<&str> {
    let bytes = name.as_bytes();
    let digits = |run: &mut dyn Iterator<Item = &u8>| run.take_while(|byte| byte.is_ascii_digit()).count();
    let is_decimal_point = |at: usize| {
        let (before, after) = (digits(&mut bytes[..at].iter().rev()), digits(&mut bytes[at + 1..].iter()));
        let ends_size = at > before && bytes[at - before - 1] == b'x';
        bytes[at] == b'.' && !ends_size && (1..=3).contains(&before) && (1..=3).contains(&after)
    };
    let mut words = Vec::new();
    let mut start = 0;
    for (at, separator) in name.match_indices(|character: char| !character.is_ascii_alphanumeric()) {
        if !is_decimal_point(at) {
            words.push(&name[start..at]);
            start = at + separator.len();
        }
    }
    words.push(&name[start..]);
    words.retain(|word| !word.is_empty());
    words
}

fn leading_number(text: &str) -> Option<(u32, &str)> {
    let rest = text.trim_start_matches(|character: char| character.is_ascii_digit());
    Some((text[..text.len() - rest.len()].parse().ok()?, rest))
}

/// `1920x1080`, and what follows it in the word.
fn spelled_size(word: &str) -> Option<(Size, &str)> {
    let (width, rest) = leading_number(word.trim_start_matches(|character: char| !character.is_ascii_digit()))?;
    let (height, rest) = leading_number(rest.strip_prefix('x')?)?;
    Some((Size::new(width, height).ok()?, rest))
}

/// `cif` or `720p`, and what follows it in the word.
fn named_size(word: &str) -> Option<(Size, &str)> {
    if let Some(&(_, width, height)) = NAMED_SIZES.iter().find(|(name, ..)| *name == word) {
        return Some((Size { width, height }, ""));
    }
    let (lines, rest) = leading_number(word).filter(|(_, rest)| rest.starts_with(['p', 'i']))?;
    let &(height, width) = WIDTH_OF_HEIGHT.iter().find(|(height, _)| *height == lines)?;
    Some((Size { width, height }, rest))
}

fn bare_rate(word: &str) -> Option<Ratio> {
    let word = match word {
        "2398" | "23976" => "23.976",
        "2997" => "29.97",
        "5994" => "59.94",
        // A leading zero marks a serial number.
        _ if word.starts_with('0') => return None,
        _ => word,
    };
    parse_frame_rate(word).ok().filter(|rate| rate.value() <= MAX_BARE_RATE)
}

fn labelled_rate(word: &str) -> Option<Ratio> {
    let number = word.strip_suffix("fps").or(word.strip_suffix("hz"))?;
    let number = number.rsplit(|character: char| character.is_ascii_alphabetic()).next()?;
    bare_rate(number).or_else(|| parse_frame_rate(number).ok())
}

fn depth(word: &str) -> Option<u32> {
    let labelled = ["bit", "bits", "b"].iter().find_map(|label| word.strip_suffix(label));
    let in_pixel_format = word.strip_prefix("yuv").and_then(|rest| rest.trim_end_matches("le").get(4..));
    let of_grey = word.strip_prefix("gray").map(|rest| rest.trim_end_matches("le"));
    labelled.or(in_pixel_format).or(of_grey)?.parse().ok().filter(|depth| (8..=16).contains(depth))
}

fn layout(word: &str) -> Option<NamedLayout> {
    let foreign = || NamedLayout::Foreign(word.into());
    let is = |name: &&str| {
        let rest = word.strip_prefix(*name).map(|rest| rest.trim_end_matches("le").trim_end_matches("be"));
        // After a digit, more digits would make a serial number.
        let may_go_on = name.ends_with(char::is_alphabetic);
        rest.is_some_and(|rest| rest.is_empty() || may_go_on && rest.trim_end_matches('p').parse::<u32>().is_ok())
    };
    let digits = ["yuvj", "yuv", "i"].iter().find_map(|prefix| word.strip_prefix(prefix)?.get(..3));
    let layout = match (word, digits) {
        _ if FOREIGN_LAYOUTS.iter().any(is) || word.starts_with("yuva4") => return Some(foreign()),
        ("nv12" | "yuv420sp", _) => Layout::Nv12,
        ("p010" | "p010le" | "p010be", _) => Layout::P010,
        ("grey" | "mono" | "y800", _) => Layout::I400,
        _ if is(&"gray") => Layout::I400,
        (_, Some("410" | "440")) if word.starts_with("yuv") => return Some(foreign()),
        (_, Some("420")) => Layout::I420,
        (_, digits) => planar(digits?)?,
    };
    let is_foreign = word.ends_with("be") || word.ends_with("sp") && layout != Layout::Nv12;
    Some(if is_foreign { foreign() } else { NamedLayout::Read(layout) })
}

fn planar(digits: &str) -> Option<Layout> {
    match digits {
        "400" => Some(Layout::I400),
        "411" => Some(Layout::I411),
        "422" => Some(Layout::I422),
        "444" => Some(Layout::I444),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_of_well_known_collections_are_read() {
        let cases = [
            ("BasketballDrive_1920x1080_50.yuv", "1920x1080 50 - -"),
            ("Bosphorus_3840x2160_120fps_420_10bit_YUV.yuv", "3840x2160 120 10 -"),
            ("crowd_run_1080p50.yuv", "1920x1080 50 - -"),
            ("foreman_CIF.YUV", "352x288 - - -"),
            ("clip_720p_5994.yuv", "1280x720 60000/1001 - -"),
            ("my clip.640x360.29.97.yuv", "640x360 30000/1001 - -"),
            ("take_1920x1080_420_8bit.yuv", "1920x1080 - 8 -"),
            ("take_1920x1080_001.nv12", "1920x1080 - - NV12"),
            ("видео_352x288_yuv422p10le.yuv", "352x288 - 10 4:2:2"),
            ("scene_444.yuv", "- - - -"),
            ("pacific.yuv", "- - - -"),
            ("c_160x96_bgr24.raw", "160x96 - - bgr24"),
            ("map_1280x720_60_8bit_444.RGB", "1280x720 60 8 rgb"),
            ("c_cif_yuv420p10be.yuv", "352x288 - - yuv420p10be"),
            ("c_cif_yuvj422p.yuv", "352x288 - - 4:2:2"),
            ("c_cif_gray12le.raw", "352x288 - 12 grey"),
            ("rgb24_to_nv12_cif.yuv", "352x288 - - NV12"),
            ("gray_cat_cif.yuv", "352x288 - - -"),
            ("grayling_p2101_cif.raw", "352x288 - - -"),
        ];
        fn shown(value: Option<impl ToString>) -> String {
            value.map_or("-".into(), |value| value.to_string())
        }
        for (name, expected) in cases {
            let hints = NameHints::parse(name);
            let layout = hints.layout.map(|layout| match layout {
                NamedLayout::Read(layout) => layout.to_string(),
                NamedLayout::Foreign(word) => word,
            });
            let found = [shown(hints.size), shown(hints.frame_rate), shown(hints.depth), shown(layout)];
            assert_eq!(found.join(" "), expected, "{name}");
        }
    }
}
