//! What a program hands to the encoder and gets back from it. Nothing here imports another folder.

pub(crate) mod error;
pub(crate) mod estimator;
pub(crate) mod frame;
pub(crate) mod frame_pool;
pub(crate) mod level;
pub(crate) mod packet;
pub(crate) mod rgb;
pub(crate) mod settings;
pub(crate) mod statistics;
pub(crate) mod timeline;
