//! Intra prediction (H.265 8.4.4.2).

/// Planar prediction.
pub const PLANAR: u8 = 0;
/// DC prediction.
pub const DC: u8 = 1;
/// The angular mode that copies the left column.
pub const HORIZONTAL: u8 = 10;
/// The angular mode that copies the row above.
pub const VERTICAL: u8 = 26;
/// How many modes there are.
pub const MODES: usize = 35;
/// The corner, 64 neighbours, and room for a vector load to run over.
pub const EDGE_LENGTH: usize = 96;

/// The neighbours of an NxN block, after substitution. Each side has the corner at 0, then 2N samples away from it.
#[derive(Clone, Debug)]
pub struct Edge<S> {
    /// The corner and the row above.
    pub above: [S; EDGE_LENGTH],
    /// The corner and the column to the left.
    pub left: [S; EDGE_LENGTH],
}

/// A block's neighbours as they are and smoothed.
#[derive(Clone, Debug)]
pub struct Edges<S> {
    /// As reconstructed.
    pub plain: Edge<S>,
    /// Filtered by 8.4.4.2.3.
    pub smoothed: Edge<S>,
}

impl<S: Copy + Default> Default for Edges<S> {
    fn default() -> Self {
        let edge = Edge { above: [S::default(); EDGE_LENGTH], left: [S::default(); EDGE_LENGTH] };
        Self { plain: edge.clone(), smoothed: edge }
    }
}
