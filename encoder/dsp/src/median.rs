//! The median.

/// The middle value, or the greater of the middle two. It may reorder `values`, and panics if there are none.
#[inline(always)]
pub fn median<T: Copy + Ord>(values: &mut [T]) -> T {
    // The motion search takes one of five for each block, where branches would be mispredicted.
    if let [a, b, c, d, e] = *values {
        let (low, high) = (a.min(b).max(c.min(d)), a.max(b).min(c.max(d)));
        return e.max(low.min(high)).min(low.max(high));
    }
    *values.select_nth_unstable(values.len() / 2).1
}
