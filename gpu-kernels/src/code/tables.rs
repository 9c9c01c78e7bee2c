//! The standard's tables, as `dsp` defines them, in the form that the kernel reads.

use std::array::from_fn;

use bytemuck::{Pod, Zeroable};
use hevc_me_dsp::deblock::{TC, beta};
use hevc_me_dsp::inter::{CHROMA_FILTERS, LUMA_FILTERS};
use hevc_me_dsp::intra::{ANGLES, inverse_angle};
use hevc_me_dsp::quant::{LEVEL_SCALE, RECIPROCALS, chroma_qp};
use hevc_me_dsp::scan::{Order, Scan};
use hevc_me_dsp::transform::{DST, basis};

/// `Tables` in `shaders/code/common.wgsl` says what each holds.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Tables {
    pub matrices: [[[i8; 4]; 4]; 172],
    pub scans: [[u64; 2]; 3],
    pub groups: [[u8; 4]; 92],
    pub filters: [[i8; 8]; 12],
    pub bin_prices: [i32; 256],
    pub angles: [[i32; 2]; 36],
    pub by_qp: [[i32; 4]; 56],
    pub chroma_qps: [i32; 64],
    pub powers: [i32; 48],
}

impl Tables {
    pub fn new() -> Self {
        let diagonal_scans = (2..=5).map(|log2| Scan::of(log2, Order::Diagonal));
        let chroma_filters = CHROMA_FILTERS.map(|[a, b, c, d]| [0, 0, a, b, c, d, 0, 0]);
        let dst_blocks = [
            DST.map(|weights| weights.map(|weight| weight as i8)),
            from_fn(|output| from_fn(|input| DST[input][output] as i8)),
        ];
        let by_qp =
            |qp: usize| [LEVEL_SCALE[qp % 6], RECIPROCALS[qp % 6] as i32, TC[qp.min(53)].into(), beta(qp as i32)];
        Self {
            matrices: filled([false, true].into_iter().flat_map(matrix_blocks).chain(dst_blocks)),
            scans: [Order::Diagonal, Order::Horizontal, Order::Vertical].map(scan_nibbles),
            groups: filled(diagonal_scans.chain([Scan::of(3, Order::Horizontal)]).flat_map(group_numbers)),
            filters: filled(LUMA_FILTERS.into_iter().chain(chroma_filters)),
            bin_prices: from_fn(|index| (-256.0 * ((index as f64 + 0.5) / 256.0).log2()).round() as i32),
            angles: filled(ANGLES.map(|angle| [angle.into(), if angle < 0 { inverse_angle(angle) as i32 } else { 0 }])),
            by_qp: from_fn(by_qp),
            chroma_qps: from_fn(|index| chroma_qp(index as i32 - 12)),
            powers: from_fn(|index| (1024.0 * (index as f64 / 48.0).exp2()).round() as i32),
        }
    }
}

/// An array that starts with these entries, and goes on with zeros.
fn filled<T: Zeroable, const N: usize>(entries: impl IntoIterator<Item = T>) -> [T; N] {
    let mut entries = entries.into_iter();
    from_fn(|_| entries.next().unwrap_or_else(T::zeroed))
}

/// For each size, for each four inputs, for each four outputs: the weights of the inputs in each output.
fn matrix_blocks(is_inverse: bool) -> impl Iterator<Item = [[i8; 4]; 4]> {
    [4, 8, 16, 32].into_iter().flat_map(move |size| {
        let weight =
            move |input, output| if is_inverse { basis(size, input, output) } else { basis(size, output, input) };
        let corners =
            (0..size).step_by(4).flat_map(move |input| (0..size).step_by(4).map(move |output| (input, output)));
        corners.map(move |(input, output)| from_fn(|row| from_fn(|column| weight(input + column, output + row) as i8)))
    })
}

fn scan_nibbles(order: Order) -> [u64; 2] {
    let pairs = (0..).zip(Scan::of(2, order).within.map(|(x, y)| u64::from(4 * y + x)));
    pairs.fold([0; 2], |[rasters, positions], (position, raster)| {
        [rasters | raster << (4 * position), positions | position << (4 * raster)]
    })
}

fn group_numbers(scan: &Scan) -> impl Iterator<Item = [u8; 4]> {
    let side = 1 << (scan.log2_size - 2);
    let number = move |x: usize, y: usize| if x.max(y) < side { scan.group_at[8 * y + x] } else { 64 };
    (0..side).flat_map(move |y| (0..side).map(move |x| [number(x, y), number(x + 1, y), number(x, y + 1), 0]))
}
