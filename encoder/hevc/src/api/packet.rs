//! What comes out of the encoder: coded pictures.

use crate::{Coder, Frame, MeasuredFrame};

/// How a picture is predicted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PictureType {
    /// From no other picture.
    I,
    /// From earlier pictures only. Its slice may still be a B slice, which is what ffprobe reports.
    P,
    /// From pictures on both sides.
    B,
}

/// One coded picture. Packets come in coding order, which differs from display order where there are B pictures.
#[derive(Clone, Debug)]
pub struct Packet {
    pub(crate) data: Vec<u8>,
    pub(crate) number: u64,
    pub(crate) pts: u64,
    pub(crate) dts: i64,
    pub(crate) duration: u64,
    pub(crate) time_base: (u32, u32),
    pub(crate) keyframe: bool,
    pub(crate) picture_type: PictureType,
    pub(crate) qp: f32,
    pub(crate) base_qp: f32,
    pub(crate) split: Option<f32>,
    pub(crate) coder: Coder,
    pub(crate) reconstruction: Option<Frame>,
}

impl Packet {
    /// The access unit in Annex B form. The first holds the parameter sets, so packets end to end are a `.hevc` file.
    pub fn data(&self) -> &[u8] {
        &self.data
    }

    /// [`Packet::data`], without a copy.
    pub fn into_data(self) -> Vec<u8> {
        self.data
    }

    /// The number of its frame, from 0.
    pub fn frame_number(&self) -> u64 {
        self.number
    }

    /// When the picture is shown: [its frame's timestamp](Frame::with_pts). By default that is the frame's number.
    pub fn pts(&self) -> u64 {
        self.pts
    }

    /// When the picture is decoded, in the same ticks. It rises with each packet, never passes `pts`, and may start below 0.
    pub fn dts(&self) -> i64 {
        self.dts
    }

    /// For how many ticks the picture is shown [if none follows](Frame::with_duration).
    pub fn duration(&self) -> u64 {
        self.duration
    }

    /// The seconds in a tick, as a numerator and a denominator.
    pub fn time_base(&self) -> (u32, u32) {
        self.time_base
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

    /// What a second pass needs of this picture: see [`SettingsBuilder::first_pass`](crate::SettingsBuilder::first_pass).
    pub fn measured(&self) -> MeasuredFrame {
        MeasuredFrame::new(self.data.len(), self.base_qp)
    }

    /// The exhaustive searcher's share of the motion search window, or `None` where the window was not split.
    pub fn split(&self) -> Option<f32> {
        self.split
    }

    /// Who coded the picture: [`Coder::Gpu`] or [`Coder::Cpu`].
    pub fn coder(&self) -> Coder {
        self.coder
    }

    /// The picture as a decoder shows it, if the settings ask to keep it.
    pub fn reconstruction(&self) -> Option<&Frame> {
        self.reconstruction.as_ref()
    }
}
