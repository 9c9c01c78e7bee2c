//! An HEVC encoder whose motion search runs on the GPU.

mod encoder;
mod error;
mod estimator;
mod frame;
mod level;
mod packet;
mod settings;
mod syntax;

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
