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
    pub(crate) pts: u64,
    pub(crate) dts: i64,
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
