//! The GPU coder: decides, reconstructs and deblocks the B pictures of mini-GOPs, many pictures at once.
//!
//! A [`Coder`] takes a [`MiniGop`], keeps all its pictures on the device while it codes them, and then lends it a
//! [`Reader`] of the results. The kernel is in `shaders/code`.

mod coder;
mod engine;
mod layout;
mod mini_gop;
mod reader;
mod schedule;
mod tables;
mod wire;

pub use coder::Coder;
pub use mini_gop::{Member, MiniGop, Wanted, reach_of};
pub use reader::{Reader, RowRequest, Stage};
pub use wire::{CONTEXTS, CtuHeader, Effort, PackedUnit, SliceParameters};
