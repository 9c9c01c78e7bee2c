//! How far the caller's frames run ahead of the packets that it waits for.
//!
//! The GPU's coder is fast only with many pictures at once, and the planner can have no more than the caller has sent.

use crate::model::sequence::Sequence;

pub(super) struct Lead {
    is_lockstep: bool,
    /// The frames sent before the latest flush, and between it and the one before.
    flushed: u64,
    between_flushes: u64,
}

impl Lead {
    pub fn new(sequence: &Sequence) -> Self {
        Self { is_lockstep: sequence.is_lockstep(), flushed: 0, between_flushes: u64::MAX }
    }

    pub fn record_flush(&mut self, frames_sent: u64) {
        if frames_sent > self.flushed {
            (self.flushed, self.between_flushes) = (frames_sent, frames_sent - self.flushed);
        }
    }

    /// The most pictures to expect in flight, once so many have been planned. A caller may stop flushing.
    pub fn most(&self, planned: u64) -> u64 {
        if self.is_lockstep { 1 } else { self.between_flushes.max(planned.saturating_sub(self.flushed)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Settings, Tune};

    #[test]
    fn it_is_as_long_as_the_caller_goes_without_a_flush() {
        let mut lead = Lead::new(&Sequence::new(Settings::builder(64, 64).tune(Tune::Psnr).build().unwrap()).unwrap());
        assert_eq!(lead.most(0), u64::MAX);
        [30, 38, 38].into_iter().for_each(|frames_sent| lead.record_flush(frames_sent));
        assert_eq!([34, 46, 500].map(|planned| lead.most(planned)), [8, 8, 462]);
    }
}
