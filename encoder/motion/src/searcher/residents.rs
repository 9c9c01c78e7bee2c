//! Which pictures are on the device.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use hevc_me_gpu::{Device, Error, PictureId, Result};

use crate::SearchPicture;

/// From the lookahead to the oldest reference. The GPU's coder keeps many more on the host, whose search is over.
const MOST_RESIDENTS: usize = 184;
/// The pictures that give way beyond the need when the device is full, so that it is not full again at once.
const SPARE: usize = 8;

/// A picture stays for as long as anyone holds it on the host, or until it is the oldest of too many.
pub(super) struct Residents {
    /// By their ids, which rise.
    pictures: BTreeMap<u64, Weak<SearchPicture>>,
    most: usize,
}

impl Default for Residents {
    fn default() -> Self {
        Self { pictures: BTreeMap::new(), most: MOST_RESIDENTS }
    }
}

impl Residents {
    /// Sees that the device has all of these.
    pub fn provide(&mut self, device: &mut dyn Device, needed: &[&Arc<SearchPicture>]) -> Result<()> {
        for (id, _) in self.pictures.extract_if(.., |_, picture| picture.strong_count() == 0) {
            device.release(PictureId(id));
        }
        for picture in needed {
            while !self.pictures.contains_key(&picture.id()) {
                self.make_room(device, needed);
                match device.upload(PictureId(picture.id()), picture.level(0)) {
                    Ok(()) => drop(self.pictures.insert(picture.id(), Arc::downgrade(picture))),
                    Err(Error::OutOfMemory(_)) if (SPARE..self.most).contains(&self.pictures.len()) => {
                        self.most = self.pictures.len() - SPARE
                    }
                    fault => return fault,
                }
            }
        }
        Ok(())
    }

    fn make_room(&mut self, device: &mut dyn Device, needed: &[&Arc<SearchPicture>]) {
        let excess = (self.pictures.len() + 1).saturating_sub(self.most);
        let idle = self.pictures.extract_if(.., |&id, _| needed.iter().all(|picture| picture.id() != id));
        idle.take(excess).for_each(|(id, _)| device.release(PictureId(id)));
    }
}
