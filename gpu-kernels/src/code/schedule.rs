//! Which diagonal of which picture each launch codes. No workgroup ever waits for another, so this is all the ordering.

use super::wire::STEPS;

/// How far a member of a mini-GOP has come.
#[derive(Clone, Debug, Default)]
pub(super) struct Progress {
    pub is_uploaded: bool,
    /// The diagonals that have been launched. A given picture starts with all of them.
    pub done: usize,
    /// Each reference, and how many diagonals beyond its own a CTU reads of it.
    pub references: Vec<(usize, usize)>,
}

/// How many more diagonals of a member could be launched, going by its references alone.
fn room(members: &[Progress], member: &Progress, diagonals: usize) -> usize {
    let allowed = |&(reference, reach): &(usize, usize)| match members[reference].done {
        done if done == diagonals => diagonals,
        done => done.saturating_sub(reach),
    };
    member.references.iter().map(allowed).min().unwrap_or(diagonals) - member.done
}

/// Whether a member should go up now, because all its references have started.
pub(super) fn is_due(members: &[Progress], member: &Progress) -> bool {
    let is_near = |&(reference, _): &(usize, usize)| members[reference].is_uploaded && members[reference].done > 0;
    !member.is_uploaded && member.references.iter().all(is_near)
}

/// Advances every member by one diagonal in each step that its references allow. Returns those diagonals, or -1.
pub(super) fn advance(members: &mut [Progress], diagonals: usize) -> Vec<[i32; STEPS]> {
    let mut launched = vec![[-1; STEPS]; members.len()];
    for step in 0..STEPS {
        // A member comes after its references, so going backwards sees them as they were before this step.
        for (index, steps) in launched.iter_mut().enumerate().rev() {
            if members[index].is_uploaded && room(members, &members[index], diagonals) > 0 {
                steps[step] = members[index].done as i32;
                members[index].done += 1;
            }
        }
    }
    launched
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_picture_stays_its_reach_behind_its_reference_and_both_finish() {
        let given = Progress { is_uploaded: true, done: 10, ..Progress::default() };
        let following = |reference| Progress { is_uploaded: true, done: 0, references: vec![(0, 3), (reference, 3)] };
        let mut members = [given, following(0), following(1)];
        let batches: Vec<_> = (0..16 / STEPS).map(|_| advance(&mut members, 10)).collect();
        let of = |member: usize| batches.iter().flat_map(|batch| batch[member]).collect::<Vec<_>>();
        assert_eq!(of(0), [-1; 16]);
        assert_eq!(of(1), [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, -1, -1, -1, -1, -1, -1]);
        assert_eq!(of(2), [-1, -1, -1, -1, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, -1, -1]);
    }
}
