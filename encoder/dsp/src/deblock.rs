//! The sample filters of deblocking (H.265 8.7.2.5).

/// Which way an edge runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// Between left and right neighbours.
    Vertical,
    /// Between upper and lower neighbours.
    Horizontal,
}

/// The thresholds of four samples along a luma edge, scaled to the sample depth. A `tc` of zero filters nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Strength {
    /// How flat both sides must be.
    pub beta: i16,
    /// How far a sample may move.
    pub tc: i16,
}
