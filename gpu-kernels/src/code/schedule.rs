//! When a picture goes up to the device. Which of its CTUs comes next is the kernel's to say: see `wavefront.wgsl`.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use hevc_me_jobs::lock;

/// So many pictures of a chain may wait on the device, one behind another, so that the chain never waits for the host.
const LONGEST_QUEUE: usize = 4;

/// The kinds of picture, the most urgent first. The CTUs of each take much longer than those of the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Track {
    /// Intra pictures.
    Intra,
    /// The other pictures of the base layer.
    Base,
    /// The pictures between those.
    Between,
}

/// How far the coding of a picture has come.
#[derive(Debug, Default)]
pub(super) struct Progress {
    /// Once it is on the device, the slot of its filtered samples.
    pub slot: Option<usize>,
    /// The CTUs that are known to be finished.
    pub ctus: usize,
    /// The longest chain of pictures that have not begun, and that ends in this one.
    pub queue: usize,
    /// Its share of the time of the launches that it was in.
    pub device_time: Duration,
}

/// A picture that the device codes. Its samples and motion stay there for as long as a handle is left.
#[derive(Clone, Debug)]
pub struct Kept {
    pub(super) track: Track,
    pub(super) shared: Arc<Mutex<Progress>>,
}

impl Kept {
    /// For a job that has yet to be submitted.
    pub fn new(track: Track) -> Self {
        Self { track, shared: Arc::default() }
    }

    pub(super) fn progress(&self) -> MutexGuard<'_, Progress> {
        lock(&self.shared)
    }
}

/// A picture, and the references on the device that it stays behind.
pub(super) struct Follower {
    pub kept: Kept,
    pub references: Vec<Kept>,
}

impl Follower {
    /// Whether it should go up now, if a picture has so many `ctus`.
    pub fn is_due(&self, ctus: usize) -> bool {
        self.references.iter().all(|reference| {
            let progress = reference.progress();
            // A B picture would soon catch up with a base picture, and then hold its memory for as long as that lasts.
            let is_slower = self.kept.track == Track::Between && reference.track != Track::Between;
            progress.slot.is_some()
                && if is_slower { 6 * progress.ctus >= 5 * ctus } else { progress.queue < LONGEST_QUEUE }
        })
    }

    /// Brings [`Progress::queue`] up to date, after that of its references.
    pub fn count_queue(&self) {
        let ahead = self.references.iter().map(|reference| reference.progress().queue).max().unwrap_or(0);
        let mut progress = self.kept.progress();
        progress.queue = if progress.ctus == 0 { ahead + 1 } else { 0 };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn following(track: Track, reference: &Follower) -> Follower {
        Follower { kept: Kept::new(track), references: vec![reference.kept.clone()] }
    }

    fn admitted(follower: Follower) -> Follower {
        assert!(follower.is_due(100));
        follower.kept.progress().slot = Some(0);
        follower.count_queue();
        follower
    }

    #[test]
    fn only_a_few_base_pictures_wait_on_the_device() {
        let mut chain = vec![admitted(Follower { kept: Kept::new(Track::Intra), references: Vec::new() })];
        (1..LONGEST_QUEUE).for_each(|last| chain.push(admitted(following(Track::Base, &chain[last - 1]))));
        let next = following(Track::Base, &chain[LONGEST_QUEUE - 1]);
        assert!(!next.is_due(100));
        chain[0].kept.progress().ctus = 1;
        chain.iter().for_each(Follower::count_queue);
        assert!(next.is_due(100));
    }

    #[test]
    fn a_b_picture_waits_for_most_of_a_base_picture_but_not_for_another_b_picture() {
        let base = admitted(Follower { kept: Kept::new(Track::Intra), references: Vec::new() });
        let between = following(Track::Between, &base);
        let leaf = following(Track::Between, &between);
        base.kept.progress().ctus = 83;
        assert!(!between.is_due(100) && !leaf.is_due(100));
        base.kept.progress().ctus = 84;
        admitted(between);
        assert!(leaf.is_due(100));
    }
}
