//! Quantisation, which finds the groups that have a level before it computes any.

use super::memory::Block;
use super::register::{BLANK, V, table};
use crate::quant::{Levels, Quantiser};
use crate::scan::{Order, Scan};

/// For each order, the shuffles that take a group's coefficients from the same lane and from the other.
static REORDER: [[[u8; 32]; 2]; 3] = table!([[[0; 32]; 2]; 3], |order| table!([[0; 32]; 2], |other| {
    table!([0; 32], |byte| {
        let scan = Scan::of(2, [Order::Diagonal, Order::Horizontal, Order::Vertical][order]);
        let from = 2 * scan.raster[byte / 2] as usize + byte % 2;
        if (from / 16) ^ (byte / 16) == other { from as u8 % 16 } else { BLANK }
    })
}));

#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2"))]
pub(super) fn quantise<const N: usize>(coefficients: &[i16], scan: &Scan, quantiser: Quantiser, levels: &mut Levels) {
    let coefficients = &coefficients[..N * N];
    if N == 4 {
        put_group(Block::line(coefficients).run(16, 0, 0), 0, scan, quantiser, levels);
        levels.coded_groups = u64::from(levels.significant[0] != 0);
        return;
    }
    let block = Block::packed(coefficients, N);
    let (mut pending, mut coded_groups) = (groups_with_levels::<N>(block, quantiser), 0);
    while pending != 0 {
        let place = pending.trailing_zeros() as usize;
        let group = usize::from(scan.group_at[place]) % 64;
        put_group(block.part(place % 8 * 4, place / 8 * 4, 4, 4).tile(4, 0, 0), group, scan, quantiser, levels);
        coded_groups |= 1 << group;
        pending &= pending - 1;
    }
    levels.coded_groups = coded_groups;
}

/// Bit `8 * y + x` is set if that group has a level.
#[inline(always)]
fn groups_with_levels<const N: usize>(block: Block<i16>, quantiser: Quantiser) -> u64 {
    let largest_zero = ((1 << quantiser.shift) - quantiser.rounding - 1).checked_div(quantiser.scale);
    let largest_zero = V::splat16(largest_zero.unwrap_or(u32::MAX).min(u16::MAX.into()) as i16);
    let (count, mut groups) = (N.min(16), 0);
    for y in 0..N / 4 {
        for strip in 0..N / count {
            let mut largest = V::ZERO;
            for row in 0..4 {
                largest = largest.max_u16(block.run(count, strip * count, 4 * y + row).abs16());
            }
            let empty = largest.saturating_sub_u16(largest_zero).equal64(V::ZERO).mask64();
            groups |= u64::from(empty ^ 15) << (8 * y + 4 * strip);
        }
    }
    groups
}

#[inline(always)]
fn put_group(raster: V, group: usize, scan: &Scan, quantiser: Quantiser, levels: &mut Levels) {
    let [same, other] = REORDER[scan.order as usize];
    let coefficients = raster.shuffle8(V::of(same)).or(raster.swap_lanes().shuffle8(V::of(other)));
    let (magnitudes, scale) = (coefficients.abs16(), V::splat16(quantiser.scale as i16));
    let [first, second] = magnitudes.mul16(scale).zip(magnitudes.mul_high_u16(scale), 16);
    let (rounding, shift) = (V::splat32(quantiser.rounding as i32), quantiser.shift);
    let magnitudes = first.add32(rounding).shr32(shift).pack16(second.add32(rounding).shr32(shift));
    let zeros = magnitudes.equal16(V::ZERO);
    levels.values[group] = bytemuck::cast(magnitudes.sign16(coefficients));
    levels.significant[group] = !zeros.pack8(zeros.swap_lanes()).mask8() as u16;
}
