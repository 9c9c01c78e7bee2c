//! Which pictures are on the device.

use std::sync::{Arc, Weak};

use hevc_me_gpu::{Device, Error, PictureId, Result};

use crate::SearchPicture;

/// Enough for the lookahead and for the searches under way. One that gives way between the two goes up again.
const MOST_RESIDENTS: usize = 96;
/// The pictures that give way beyond the need when the device is full, so that it is not full again at once.
const SPARE: usize = 8;

/// A picture stays for as long as anyone holds it on the host, or until it is the longest unused of too many.
pub(super) struct Residents {
    /// With their ids. The one used last is last.
    pictures: Vec<(u64, Weak<SearchPicture>)>,
    most: usize,
}

impl Default for Residents {
    fn default() -> Self {
        Self { pictures: Vec::new(), most: MOST_RESIDENTS }
    }
}

impl Residents {
    /// Sees that the device has all of these.
    pub fn provide(&mut self, device: &mut dyn Device, needed: &[&Arc<SearchPicture>]) -> Result<()> {
        for (id, _) in self.pictures.extract_if(.., |(_, picture)| picture.strong_count() == 0) {
            device.release(PictureId(id));
        }
        for picture in needed {
            match self.pictures.iter().position(|&(id, _)| id == picture.id()) {
                Some(place) => drop(self.pictures.remove(place)),
                None => self.upload(device, picture, needed)?,
            }
            self.pictures.push((picture.id(), Arc::downgrade(picture)));
        }
        Ok(())
    }

    fn upload(
        &mut self,
        device: &mut dyn Device,
        picture: &SearchPicture,
        needed: &[&Arc<SearchPicture>],
    ) -> Result<()> {
        loop {
            let excess = (self.pictures.len() + 1).saturating_sub(self.most);
            let idle = self.pictures.extract_if(.., |(id, _)| needed.iter().all(|picture| picture.id() != *id));
            idle.take(excess).for_each(|(id, _)| device.release(PictureId(id)));
            match device.upload(PictureId(picture.id()), picture.level(0)) {
                Err(Error::OutOfMemory(_)) if (SPARE..self.most).contains(&self.pictures.len()) => {
                    self.most = self.pictures.len() - SPARE
                }
                outcome => return outcome,
            }
        }
    }
}
