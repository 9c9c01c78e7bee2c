//! An HEVC encoder whose motion search runs on the GPU.

mod blocks;
mod coder;
#[cfg(test)]
mod device_faults;
mod encoder;
mod error;
mod estimator;
mod filter;
mod frame;
mod geometry;
mod gop;
mod jobs;
mod knob;
mod level;
mod lookahead;
mod packet;
mod picture;
mod pipeline;
mod preset;
mod qp;
mod rate;
mod sequence;
mod settings;
mod syntax;
mod unit;

pub use encoder::Encoder;
pub use error::{Error, Result};
pub use estimator::{BlockMotion, MotionEstimator, MotionEstimatorBuilder, VectorField};
pub use frame::Frame;
pub use hevc_me_motion::{
    Backend, InvalidSearchSetting, SadSubsample, SadThreads, SearchChoice, SearchMethod, SearchSettings, Split,
    SplitLog,
};
pub use packet::{Packet, PictureType, Statistics};
pub use settings::{MasteringDisplay, Preset, RateControl, Settings, SettingsBuilder, Tune};
