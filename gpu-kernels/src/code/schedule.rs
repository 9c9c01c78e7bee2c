//! Which diagonal of which picture each launch codes. No workgroup ever waits for another, so this is all the ordering.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use hevc_me_jobs::lock;

use super::wire::STEPS;

/// The pictures that share launches. A launch lasts as long as its slowest CTU, and those of each kind take much longer
/// than those of the next.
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
    /// Once it is on the device: the lane that codes it, and the slot of its filtered samples.
    pub home: Option<(usize, usize)>,
    /// The diagonals that have been launched, and those whose launches are known to have ended.
    pub launched: usize,
    pub finished: usize,
    /// Its share of the time of those launches.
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
    /// Each reference, and how many diagonals beyond its own a CTU reads of it.
    pub references: Vec<(Kept, usize)>,
}

impl Follower {
    /// How many diagonals its references allow in `lane`, once those in that lane have gone `ahead` by so many more.
    /// A lane's launches run in order, but those of another lane count only when they have ended.
    fn allowed(&self, lane: usize, ahead: usize, diagonals: usize) -> usize {
        let allowed = |(reference, reach): &(Kept, usize)| {
            let progress = reference.progress();
            let is_beside = progress.home.is_some_and(|(home, _)| home == lane);
            let done = if is_beside { progress.launched + ahead } else { progress.finished };
            if done >= diagonals { diagonals } else { done.saturating_sub(*reach) }
        };
        self.references.iter().map(allowed).min().unwrap_or(diagonals)
    }

    /// Whether it should go up now, because it may start within the lane's next batch.
    pub fn is_due(&self, lane: usize, diagonals: usize) -> bool {
        self.allowed(lane, STEPS - 1, diagonals) > 0
    }
}

/// Advances each picture of a lane by one diagonal in each step that its references allow. Returns those diagonals, or -1.
pub(super) fn advance(pictures: &[&Follower], lane: usize, diagonals: usize) -> Vec<[i32; STEPS]> {
    let mut launched = vec![[-1; STEPS]; pictures.len()];
    for step in 0..STEPS {
        // A picture comes after its references, so going backwards sees them as they were before this step.
        for (picture, steps) in pictures.iter().zip(&mut launched).rev() {
            let (allowed, mut progress) = (picture.allowed(lane, 0, diagonals), picture.kept.progress());
            if progress.launched < allowed {
                steps[step] = progress.launched as i32;
                progress.launched += 1;
            }
        }
    }
    launched
}

#[cfg(test)]
mod tests {
    use super::*;

    fn in_lane(lane: usize, references: &[&Follower]) -> Follower {
        let kept = Kept::new(Track::Base);
        kept.progress().home = Some((lane, 0));
        Follower { kept, references: references.iter().map(|reference| (reference.kept.clone(), 3)).collect() }
    }

    #[test]
    fn a_picture_stays_its_reach_behind_its_reference_and_both_finish() {
        let first = in_lane(0, &[]);
        let second = in_lane(0, &[&first]);
        let batches: Vec<_> = (0..16 / STEPS).map(|_| advance(&[&first, &second], 0, 10)).collect();
        let of = |picture: usize| batches.iter().flat_map(|batch| batch[picture]).collect::<Vec<_>>();
        assert_eq!(of(0), [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, -1, -1, -1, -1, -1, -1]);
        assert_eq!(of(1), [-1, -1, -1, -1, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, -1, -1]);
    }

    #[test]
    fn only_the_launches_of_another_lane_that_have_ended_count() {
        let first = in_lane(0, &[]);
        let second = in_lane(1, &[&first]);
        first.kept.progress().launched = 10;
        assert!(!second.is_due(1, 10));
        first.kept.progress().finished = 5;
        assert!(second.is_due(1, 10));
        assert_eq!(advance(&[&second], 1, 10)[0][..3], [0, 1, -1]);
    }
}
