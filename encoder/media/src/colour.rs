//! The code points that say what samples mean, and their names.

/// The names of a table of ITU-T H.273 and their code points: x265's, then any that ffmpeg spells otherwise.
pub type Names = &'static [(&'static str, u8)];

/// Colour primaries.
#[rustfmt::skip]
pub const PRIMARIES: Names = &[
    ("bt709", 1), ("unknown", 2), ("undef", 2), ("bt470m", 4), ("bt470bg", 5), ("smpte170m", 6), ("smpte240m", 7),
    ("film", 8), ("bt2020", 9), ("smpte428", 10), ("smpte431", 11), ("smpte432", 12), ("ebu3213", 22),
];
/// Transfer functions.
#[rustfmt::skip]
pub const TRANSFERS: Names = &[
    ("bt709", 1), ("unknown", 2), ("undef", 2), ("bt470m", 4), ("bt470bg", 5), ("smpte170m", 6), ("smpte240m", 7),
    ("linear", 8), ("log100", 9), ("log316", 10), ("iec61966-2-4", 11), ("bt1361e", 12), ("iec61966-2-1", 13),
    ("bt2020-10", 14), ("bt2020-12", 15), ("smpte2084", PQ), ("smpte-st-2084", PQ), ("smpte428", 17),
    ("arib-std-b67", 18),
];
/// Colour matrices.
#[rustfmt::skip]
pub const MATRICES: Names = &[
    ("bt709", 1), ("unknown", 2), ("undef", 2), ("fcc", 4), ("bt470bg", 5), ("smpte170m", 6), ("smpte240m", 7),
    ("ycgco", 8), ("bt2020nc", 9), ("bt2020c", 10), ("smpte2085", 11), ("chroma-derived-nc", 12),
    ("chroma-derived-c", 13), ("ictcp", 14),
];
/// HDR10's transfer function.
pub const PQ: u8 = 16;

/// The sample aspect ratios of H.265 Table E.1, from aspect_ratio_idc 1.
#[rustfmt::skip]
pub const ASPECT_RATIOS: [(u32, u32); 16] = [
    (1, 1), (12, 11), (10, 11), (16, 11), (40, 33), (24, 11), (20, 11), (32, 11), (80, 33), (18, 11), (15, 11),
    (64, 33), (160, 99), (4, 3), (3, 2), (2, 1),
];

/// The code point for a name or a number.
pub fn code_point(names: Names, text: &str) -> Result<u8, String> {
    let found = names.iter().find(|(name, code)| text.eq_ignore_ascii_case(name) || text.parse() == Ok(*code));
    found.map(|(_, code)| *code).ok_or_else(|| {
        format!("expected one of {}", names.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", "))
    })
}
