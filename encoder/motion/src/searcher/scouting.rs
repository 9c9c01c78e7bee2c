//! The scout's way to a device. It is only an offer: whatever goes wrong, the caller is told to scout for itself.

use std::sync::Arc;

use hevc_me_gpu::{Device, PictureId, ScoutJob};
use hevc_me_jobs::guarded;

use super::spot_check::wrong_result;
use crate::{CoarseField, Result, SearchPicture};

pub(super) type Callback = Box<dyn FnOnce(Option<Vec<CoarseField>>) + Send>;

/// One picture against some references. Dropped unanswered, it calls back with `None`.
pub(super) struct ScoutTask {
    pub current: Arc<SearchPicture>,
    pub references: Vec<Arc<SearchPicture>>,
    pub finest_level: u32,
    pub done: Option<Callback>,
}

impl ScoutTask {
    pub fn jobs(&self) -> impl Iterator<Item = ScoutJob> {
        let (picture, finest_level) = (PictureId(self.current.id()), self.finest_level);
        self.references.iter().map(move |other| ScoutJob { picture, reference: PictureId(other.id()), finest_level })
    }

    /// Takes its results, which are the device's oldest.
    pub fn collect(&self, device: &mut dyn Device) -> Result<Vec<CoarseField>> {
        let field = |reference: &Arc<SearchPicture>| {
            let blocks = device.collect_scout()?.unwrap_or_default();
            CoarseField::from_device([&self.current, reference], self.finest_level, &blocks).ok_or_else(wrong_result)
        };
        self.references.iter().map(field).collect()
    }

    pub fn answer(&mut self, fields: Option<Vec<CoarseField>>) {
        if let Some(done) = self.done.take() {
            // The callback's panic is its owner's to report.
            let _ = guarded(|| done(fields));
        }
    }
}

impl Drop for ScoutTask {
    fn drop(&mut self) {
        self.answer(None);
    }
}
