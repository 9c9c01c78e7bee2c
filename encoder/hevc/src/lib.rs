//! An HEVC encoder that searches for motion and codes pictures on the GPU.
//!
//! Build [`Settings`], then send [`Frame`]s to an [`Encoder`] and receive [`Packet`]s, which end to end are a `.hevc`
//! file. [`MotionEstimator`] gives motion vectors with no stream. The library prints nothing and writes no files.
//!
//! With [`Tune::ZeroLatency`], each frame's packet can be had at once:
//!
//! ```
//! use hevc_me::{Backend, Encoder, Frame, SearchSettings, Settings, Tune};
//!
//! let search = SearchSettings::default().with_backend(Backend::Cpu);
//! let mut encoder = Encoder::new(Settings::builder(64, 48).tune(Tune::ZeroLatency).search(search).build()?)?;
//! let (luma, chroma) = (vec![90; 80 * 48], vec![128; 40 * 24]);
//! for number in 0..3 {
//!     encoder.send(Frame::from_planes(64, 48, [&luma, &chroma, &chroma], [80, 40, 40])?)?;
//!     let packet = encoder.receive()?.expect("zero latency holds nothing back");
//!     assert_eq!((packet.pts(), packet.is_keyframe()), (number, number == 0));
//! }
//! # Ok::<(), hevc_me::Error>(())
//! ```
//!
//! # Live video
//!
//! A frame may be NV12 or RGB, and may carry [a timestamp](Frame::with_pts), which its packet gives back with a decoding
//! time. Rate control follows those times. Between frames, an encoder can [force a keyframe](Encoder::force_keyframe),
//! [change its bit rate](Encoder::set_bitrate) and [flush](Encoder::flush). Encoders in one [`Context`] share their threads
//! and their GPU. The crate `hevc-me-media` writes packets to MP4 and Matroska; `samples/live.rs` shows all of this.
//!
//! # Devices
//!
//! By default the encoder uses a hardware GPU through wgpu if there is one, and else the CPU. The cargo feature `cuda`
//! adds a faster backend for NVIDIA cards; it needs a CUDA toolkit to build, and loads the driver where there is one.
//!
//! [`Coder`] says who codes the pictures. By default measured times decide that and the search's [`Split`]; for the
//! same bytes on every run, see "Determinism" in `docs/architecture.md`.

mod api;
mod context;
mod decide;
#[cfg(test)]
mod device_faults;
mod encoder;
mod lookahead;
mod model;
mod pipeline;
mod rate;
mod standard;
mod write;

pub use api::error::{Error, Result};
pub use api::estimator::{BlockMotion, MotionEstimator, MotionEstimatorBuilder, VectorField};
pub use api::frame::Frame;
pub use api::frame_pool::FramePool;
pub use api::level::LevelMeter;
pub use api::packet::{Packet, PictureType};
pub use api::rgb::PixelLayout;
pub use api::settings::{MasteringDisplay, MeasuredFrame, Preset, RateControl, Settings, SettingsBuilder, Tune};
pub use api::statistics::Statistics;
pub use context::Context;
pub use encoder::{Encoder, Stopper};
pub use hevc_me_motion::{
    Backend, Coder, InvalidSearchSetting, SadSubsample, SadThreads, SearchChoice, SearchMethod, SearchSettings, Split,
    SplitLog,
};
pub use lookahead::cut_finder::{CutFinder, FrameChange};

/// Lists and tunes the devices that can run the search.
pub mod devices {
    pub use hevc_me_motion::devices::{DeviceInfo, TuningReport, cpu_description, gpu_backends, list_devices, tune};
}

/// What the fitter of the CPU coder's trial weights works with. It may change in any version.
#[doc(hidden)]
pub mod fitting {
    pub use crate::decide::cpu::prospects::{CLUES, Clue, Estimator, Footing, Trial, Weights};
    pub use crate::decide::cpu::study::{Outcome, Study};
    pub use crate::decide::cpu::weights::WEIGHTS;
}
