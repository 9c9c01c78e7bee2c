//! What comes out of the encoder: coded pictures, and an account of the work done.

use std::time::Duration;

use crate::Frame;

/// How a picture is predicted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PictureType {
    /// From no other picture.
    I,
    /// From earlier pictures.
    P,
    /// From pictures on both sides.
    B,
}

/// One coded picture. Packets come in coding order, which differs from display order where there are B pictures.
#[derive(Clone, Debug)]
pub struct Packet {
    pub(crate) data: Vec<u8>,
    pub(crate) pts: u64,
    pub(crate) dts: i64,
    pub(crate) keyframe: bool,
    pub(crate) picture_type: PictureType,
    pub(crate) qp: f32,
    pub(crate) base_qp: f32,
    pub(crate) split: Option<f32>,
    pub(crate) reconstruction: Option<Frame>,
}

impl Packet {
    /// The access unit in Annex B form. The first holds the parameter sets, so packets end to end are a `.hevc` file.
    pub fn data(&self) -> &[u8] {
        &self.data
    }

    /// When the picture is shown: the number of its frame, from 0.
    pub fn pts(&self) -> u64 {
        self.pts
    }

    /// When the picture is decoded, in frames. It rises by one each packet, never passes `pts`, and may start below 0.
    pub fn dts(&self) -> i64 {
        self.dts
    }

    /// Whether decoding can start here.
    pub fn is_keyframe(&self) -> bool {
        self.keyframe
    }

    /// How the picture is predicted.
    pub fn picture_type(&self) -> PictureType {
        self.picture_type
    }

    /// The mean quantiser of the picture's blocks.
    pub fn qp(&self) -> f32 {
        self.qp
    }

    /// The quantiser that rate control chose, before each block's own offset. A second pass needs it: see
    /// [`SettingsBuilder::first_pass`](crate::SettingsBuilder::first_pass).
    pub fn base_qp(&self) -> f32 {
        self.base_qp
    }

    /// The exhaustive searcher's share of the motion search window, or `None` where the window was not split.
    pub fn split(&self) -> Option<f32> {
        self.split
    }

    /// The picture as a decoder shows it, if the settings ask to keep it.
    pub fn reconstruction(&self) -> Option<&Frame> {
        self.reconstruction.as_ref()
    }
}

/// Who searched, and where the time has gone so far.
#[derive(Clone, Debug, Default)]
pub struct Statistics {
    pub(crate) scout: Duration,
    pub(crate) denoise: Duration,
    pub(crate) device_search: Duration,
    pub(crate) cpu_search: Duration,
    pub(crate) code: Duration,
    pub(crate) filter: Duration,
    pub(crate) entropy: Duration,
    pub(crate) backend: String,
    pub(crate) device: String,
    pub(crate) method: String,
}

impl Statistics {
    /// The name of each stage and its time, summed over threads. The stages may change between versions.
    pub fn stages(&self) -> impl Iterator<Item = (&'static str, Duration)> + use<> {
        [
            ("scout", self.scout),
            ("denoise", self.denoise),
            ("search_device", self.device_search),
            ("search_cpu", self.cpu_search),
            ("code", self.code),
            ("filter", self.filter),
            ("entropy", self.entropy),
        ]
        .into_iter()
    }

    /// The backend chosen: `cuda`, `wgpu` or `cpu`.
    pub fn backend(&self) -> &str {
        &self.backend
    }

    /// The name of the backend's device.
    pub fn device(&self) -> &str {
        &self.device
    }

    /// The search method chosen: `hybrid`, `full`, `tz` or `star`.
    pub fn method(&self) -> &str {
        &self.method
    }
}
