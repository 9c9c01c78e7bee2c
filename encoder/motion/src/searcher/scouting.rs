//! The scout's way to a device. It is only an offer: whatever goes wrong, the caller is told to scout for itself.

use std::sync::Arc;

use hevc_me_gpu::{Costing, Device, PictureId, ScoutJob, Scouted};
use hevc_me_jobs::guarded;

use super::spot_check::wrong_result;
use crate::{CoarseField, MeasuredSatds, Result, SearchPicture};

/// What a device has found of a picture.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Findings {
    /// Towards each reference.
    pub fields: Vec<CoarseField>,
    /// If they were asked for.
    pub satds: Option<MeasuredSatds>,
}

/// What a device is offered to find of a picture.
pub struct ScoutOffer {
    /// The picture whose blocks are matched.
    pub current: Arc<SearchPicture>,
    /// The pictures in which matches are sought.
    pub references: Vec<Arc<SearchPicture>>,
    /// As for [`crate::scout`].
    pub finest_level: u32,
    /// Whether the blocks' [`crate::Satds`] are wanted too. There are then at most two references.
    pub with_satds: bool,
}

pub(super) type Callback = Box<dyn FnOnce(Option<Findings>) + Send>;

/// Dropped unanswered, it calls back with `None`.
pub(super) struct ScoutTask {
    pub offer: ScoutOffer,
    pub done: Option<Callback>,
}

impl ScoutTask {
    pub fn jobs(&self) -> impl Iterator<Item = ScoutJob> {
        let ScoutOffer { ref current, ref references, finest_level, with_satds } = self.offer;
        references.iter().enumerate().map(move |(index, other)| {
            let costing = if with_satds { [Costing::First, Costing::Second][index] } else { Costing::None };
            ScoutJob { picture: PictureId(current.id()), reference: PictureId(other.id()), finest_level, costing }
        })
    }

    /// Takes its results, which are the device's oldest.
    pub fn collect(&self, device: &mut dyn Device) -> Result<Findings> {
        let ScoutOffer { current, references, finest_level, with_satds } = &self.offer;
        let (mut fields, mut measured) = (Vec::new(), Vec::new());
        for reference in references {
            let Scouted { blocks, satds } = device.collect_scout()?.unwrap_or_default();
            fields
                .push(CoarseField::from_device([current, reference], *finest_level, &blocks).ok_or_else(wrong_result)?);
            measured.push(satds);
        }
        let links: Vec<_> = references.iter().map(|reference| &**reference).zip(&fields).collect();
        let satds = with_satds.then(|| MeasuredSatds::from_device(current, &links, &measured).ok_or_else(wrong_result));
        Ok(Findings { satds: satds.transpose()?, fields })
    }

    pub fn answer(&mut self, findings: Option<Findings>) {
        if let Some(done) = self.done.take() {
            // The callback's panic is its owner's to report.
            let _ = guarded(|| done(findings));
        }
    }
}

impl Drop for ScoutTask {
    fn drop(&mut self) {
        self.answer(None);
    }
}
