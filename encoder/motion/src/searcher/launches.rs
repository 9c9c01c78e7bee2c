//! When waiting work goes to the device, and how much of it at once.
//!
//! Several short launches are in flight, so that one runs while the host copies the one before and the one after. One
//! long launch would leave the device idle during all of its copying.

use hevc_me_gpu::LAUNCHES_IN_FLIGHT;

/// The CTUs of pairs of pictures that keep a large GPU busy: 18 pairs of 416x240, or one of 1080p.
const FILLING_SEARCH: usize = 500;
/// The scout takes about a sixth of the time for each.
const FILLING_SCOUT: usize = 6 * FILLING_SEARCH;

/// Beside the coder, each kernel of a launch must first wait for its place on the device.
const MOST_BESIDE_CODER: usize = 6 * FILLING_SEARCH;

/// One piece of waiting work.
#[derive(Clone, Copy)]
pub(super) struct Load {
    pub is_scout: bool,
    pub is_beside_coder: bool,
    /// Whether it can share the launches of the first piece.
    pub is_like_first: bool,
    /// Summed over its references.
    pub ctus: usize,
}

/// How many of `waiting`, from the first, to launch now that `in_flight` launches have not been collected.
pub(super) fn next_launch(waiting: impl Iterator<Item = Load>, in_flight: usize) -> usize {
    let mut waiting = waiting.peekable();
    let Some(&first) = waiting.peek().filter(|_| in_flight < LAUNCHES_IN_FLIGHT) else { return 0 };
    let filling = if first.is_scout { FILLING_SCOUT } else { FILLING_SEARCH };
    let most = if first.is_beside_coder { MOST_BESIDE_CODER } else { filling };
    let (mut count, mut ctus) = (0, 0);
    while let Some(load) = waiting.next_if(|load| load.is_like_first && ctus < most) {
        (count, ctus) = (count + 1, ctus + load.ctus);
    }
    // Small searches gather while the device is busy. Everything waits on the scout, so that does not.
    if first.is_scout || ctus >= filling || in_flight == 0 || waiting.peek().is_some() { count } else { 0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn searches(count: usize, ctus: usize) -> impl Iterator<Item = Load> {
        std::iter::repeat_n(Load { is_scout: false, is_beside_coder: false, is_like_first: true, ctus }, count)
    }

    #[test]
    fn large_pictures_go_one_by_one_while_others_run() {
        assert_eq!([0, 1, 2, 3].map(|in_flight| next_launch(searches(6, 510), in_flight)), [1, 1, 1, 0]);
        assert_eq!(next_launch(searches(0, 510), 0), 0);
    }

    #[test]
    fn small_pictures_share_a_launch_but_never_leave_the_device_idle() {
        assert_eq!(next_launch(searches(20, 28), 1), 18);
        assert_eq!([0, 1].map(|in_flight| next_launch(searches(3, 28), in_flight)), [3, 0]);
    }

    #[test]
    fn scouts_go_at_once_and_apart_from_searches() {
        let scout = Load { is_scout: true, is_beside_coder: false, is_like_first: true, ctus: 56 };
        let search = Load { is_scout: false, is_like_first: false, ..scout };
        assert_eq!(next_launch([scout, scout, search].into_iter(), 2), 2);
    }

    #[test]
    fn large_pictures_share_a_launch_beside_the_coder() {
        assert_eq!(next_launch(searches(6, 1020).map(|load| Load { is_beside_coder: true, ..load }), 1), 3);
    }
}
