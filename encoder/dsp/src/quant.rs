//! Forward quantisation with a flat scaling list.

use crate::scan::Scan;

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
