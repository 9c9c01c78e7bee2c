//! The GPU coder: decides, reconstructs and filters pictures, many at once.
//!
//! A [`Coder`] takes a [`Job`] for each picture, and gives it the [`Coded`] results. A picture may refer to one that the
//! device is still coding, through its [`Kept`] handle. The kernels are in `shaders/code`.

mod admission;
mod coded;
mod coder;
mod engine;
mod job;
mod launches;
mod layout;
mod output;
mod reach;
mod schedule;
mod store;
mod tables;
mod upload;
mod wire;

pub use coded::Coded;
pub use coder::Coder;
pub use job::{Demands, Denoising, Filters, Given, Job, Neighbour, Reference, Wanted};
pub use reach::reach_of;
pub use schedule::{Kept, Track};
pub use wire::{
    CONTEXTS, CtuHeader, ENTRIES, Effort, MOST_NEIGHBOURS, PackedOffsets, PackedUnit, SPOT_ROWS, SliceParameters,
};
