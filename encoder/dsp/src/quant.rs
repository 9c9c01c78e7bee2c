//! Quantiser steps, and forward quantisation with a flat scaling list.

use crate::scan::Scan;

/// levelScale of 8.6.4.2.
pub const LEVEL_SCALE: [i32; 6] = [40, 45, 51, 57, 64, 72];
/// 2^20 over each entry of [`LEVEL_SCALE`].
pub const RECIPROCALS: [u32; 6] = [26214, 23302, 20560, 18396, 16384, 14564];

/// QpC of Table 8-10.
#[inline]
pub fn chroma_qp(qp: i32) -> i32 {
    const MIDDLE: [u8; 14] = [29, 30, 31, 32, 33, 33, 34, 34, 35, 35, 36, 36, 37, 37];
    match qp {
        ..30 => qp,
        30..44 => MIDDLE[qp as usize - 30].into(),
        _ => qp.min(57) - 6,
    }
}

/// A level's magnitude is `min((|coefficient| * scale + rounding) >> shift, 32767)`, with the coefficient's sign.
#[derive(Clone, Copy, Debug)]
pub struct Quantiser {
    /// The reciprocal of the step, below 2^15.
    pub scale: u32,
    /// 14 to 29.
    pub shift: u32,
    /// Below `1 << shift`.
    pub rounding: u32,
}

/// The quantised levels of a transform block, in scan order.
///
/// `significant` and `values` mean something only for the groups in `coded_groups`, so that empty groups cost nothing.
#[derive(Clone, Debug)]
#[repr(C, align(32))]
pub struct Levels {
    /// The levels of each group.
    pub values: [[i16; 16]; 64],
    /// For each group, bit n is set if its level n is not zero.
    pub significant: [u16; 64],
    /// Bit n is set if group n has a level that is not zero.
    pub coded_groups: u64,
}

impl Default for Levels {
    fn default() -> Self {
        Self { values: [[0; 16]; 64], significant: [0; 64], coded_groups: 0 }
    }
}

pub(crate) fn quantise(coefficients: &[i16], scan: &Scan, quantiser: Quantiser, levels: &mut Levels) {
    levels.coded_groups = 0;
    for (group, places) in scan.raster.as_chunks::<16>().0[..scan.group_count()].iter().enumerate() {
        let values = places.map(|place| coefficients[usize::from(place)]).map(|coefficient| {
            let scaled = u32::from(coefficient.unsigned_abs()) * quantiser.scale + quantiser.rounding;
            (scaled >> quantiser.shift).min(i16::MAX as u32) as i16 * coefficient.signum()
        });
        let significant = (0..16).fold(0, |bits, index| bits | u16::from(values[index] != 0) << index);
        (levels.values[group], levels.significant[group]) = (values, significant);
        levels.coded_groups |= u64::from(significant != 0) << group;
    }
}
