//! Sample adaptive offset (H.265 8.7.3): what each offset would correct, and applying the chosen ones.

/// The samples of one category.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// How many there are.
    pub count: i32,
    /// The sum of source minus deblocked.
    pub error: i32,
}

/// The tallies of one block.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Statistics {
    /// By SaoEoClass, then by edgeIdx less one: valley, concave corner, convex corner, peak.
    pub edges: [[Tally; 4]; 4],
    /// By band.
    pub bands: [Tally; 32],
}

/// How samples are put into categories.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Classifier {
    /// Four bands from this sao_band_position, wrapping round.
    Bands(u8),
    /// This SaoEoClass: horizontal, vertical, 135 degrees or 45 degrees.
    Edges(u8),
}

/// The SAO parameters of one block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Offsets {
    /// Picks each sample's offset.
    pub classifier: Classifier,
    /// SaoOffsetVal 1 to 4.
    pub values: [i8; 4],
}
