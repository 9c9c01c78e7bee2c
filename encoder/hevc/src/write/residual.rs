//! residual_coding() of H.265 7.3.8.11, and its context selection (9.3.4.2.3 to 9.3.4.2.7).

use hevc_me_dsp::scan::{Order, Scan};

use super::contexts::{CODED_GROUP, GREATER1, GREATER2, LAST_X, LAST_Y, SIGNIFICANT};
use super::sink::BinSink;
use crate::model::unit::{BlockKind, Group, descending};

/// sigCtx before its offsets, by scan order and position: for each pattern of coded neighbours, then for 4x4 blocks.
static SIGNIFICANCE: std::sync::LazyLock<[[[u8; 16]; 5]; 3]> = std::sync::LazyLock::new(|| {
    const SMALLEST: [u8; 16] = [0, 1, 4, 5, 2, 3, 4, 5, 6, 6, 8, 8, 7, 7, 8, 8];
    [Order::Diagonal, Order::Horizontal, Order::Vertical].map(|order| {
        std::array::from_fn(|pattern| {
            Scan::of(2, order).within.map(|(x, y)| match pattern {
                0 => u8::from(x + y == 0) + u8::from(x + y < 3),
                1 => 2 - y.min(2),
                2 => 2 - x.min(2),
                3 => 2,
                _ => SMALLEST[usize::from(4 * y + x)],
            })
        })
    })
});

/// The groups known to be coded, by position, with a spare row and column.
#[derive(Clone, Copy, Default)]
pub(crate) struct CodedGroups([u16; 9]);

impl CodedGroups {
    #[inline]
    pub fn insert(&mut self, (x, y): (u8, u8)) {
        self.0[usize::from(y % 8)] |= 1 << x;
    }

    /// prevCsbf: one if the group to the right is coded, plus two if the one below is.
    #[inline]
    pub fn pattern(&self, (x, y): (u8, u8)) -> usize {
        let y = usize::from(y % 8);
        usize::from((self.0[y] >> (x + 1) & 1) | (self.0[y + 1] >> x & 1) << 1)
    }
}

impl BlockKind {
    #[inline]
    pub fn coded_group_context(self, pattern: usize) -> usize {
        CODED_GROUP + usize::from(pattern != 0) + if self.is_luma { 0 } else { 2 }
    }

    /// The context of sig_coeff_flag at each scan position of a group.
    #[inline]
    pub fn significance_contexts(self, group: usize, pattern: usize) -> [u8; 16] {
        let base = SIGNIFICANT as u8 + if self.is_luma { 0 } else { 27 };
        let (row, offset) = match (self.scan.log2_size, self.is_luma) {
            (2, _) => (4, 0),
            (3, true) if self.scan.order != Order::Diagonal => (pattern, 15),
            (3, _) => (pattern, 9),
            (_, true) => (pattern, 21),
            (_, false) => (pattern, 12),
        };
        let offset = base + offset + if self.is_luma && group > 0 { 3 } else { 0 };
        let mut contexts = SIGNIFICANCE[self.scan.order as usize][row].map(|context| context.wrapping_add(offset));
        if group == 0 {
            contexts[0] = base;
        }
        contexts
    }

    /// The first context of coeff_abs_level_greater1_flag in a group, and that of the greater2 flag.
    #[inline]
    pub fn level_contexts(self, group: usize, after_greater1: bool) -> (usize, usize) {
        let set = usize::from(after_greater1) + if self.is_luma { 2 * usize::from(group > 0) } else { 4 };
        (GREATER1 + 4 * set, GREATER2 + set)
    }

    /// The two coordinates that name a place in the scan as the last.
    #[inline]
    pub fn last_coordinates(self, position: usize) -> [u32; 2] {
        let (log2, raster) = (self.scan.log2_size, u32::from(self.scan.raster[position % 1024]));
        let (x, y) = (raster & ((1 << log2) - 1), raster >> log2);
        if self.scan.order == Order::Vertical { [y, x] } else { [x, y] }
    }

    #[inline]
    pub fn write_last_prefix(self, sink: &mut impl BinSink, axis: usize, prefix: u32) {
        let log2 = self.scan.log2_size;
        let (offset, shift) =
            if self.is_luma { (3 * (log2 - 2) + ((log2 - 1) >> 2), (log2 + 1) >> 2) } else { (15, log2 - 2) };
        for bin in 0..(prefix + 1).min(2 * log2 - 1) {
            sink.decision([LAST_X, LAST_Y][axis] + (offset + (bin >> shift)) as usize, bin < prefix);
        }
    }

    #[inline]
    fn write_last_position(self, sink: &mut impl BinSink, position: usize) {
        let coordinates = self.last_coordinates(position);
        for (axis, coordinate) in coordinates.into_iter().enumerate() {
            self.write_last_prefix(sink, axis, last_position_prefix(coordinate).0);
        }
        for coordinate in coordinates {
            let length = last_position_prefix(coordinate).1;
            sink.bypass(coordinate & ((1 << length) - 1), length);
        }
    }
}

/// last_sig_coeff_x_prefix or its twin for a coordinate, and the length of the suffix.
#[inline]
pub(crate) fn last_position_prefix(coordinate: u32) -> (u32, u32) {
    let length = (coordinate | 2).ilog2() - 1;
    (2 * length + (coordinate >> length), length)
}

/// Whether a group's first sign is carried by the parity of its levels, when sign hiding is on.
#[inline]
pub(crate) fn hides_sign(significant: u16) -> bool {
    significant.ilog2() - significant.trailing_zeros() > 3
}

/// Where the coding of a group's magnitudes stands. Levels come from the last to the first.
#[derive(Clone, Copy)]
pub(crate) struct LevelState {
    greater1_contexts: usize,
    greater2_context: usize,
    /// greater1Ctx: zero once a level above one has been flagged.
    run: usize,
    count: u32,
    rice: u32,
}

impl LevelState {
    #[inline]
    pub fn new((greater1_contexts, greater2_context): (usize, usize)) -> Self {
        Self { greater1_contexts, greater2_context, run: 1, count: 0, rice: 0 }
    }

    #[inline]
    pub fn saw_greater1(&self) -> bool {
        self.run == 0
    }

    /// The smallest magnitude that needs coeff_abs_level_remaining.
    #[inline]
    fn base(&self) -> u32 {
        if self.count >= 8 { 1 } else { 2 + u32::from(self.run > 0) }
    }

    #[inline]
    fn write_greater1(&self, sink: &mut impl BinSink, magnitude: u32) {
        if self.count < 8 {
            sink.decision(self.greater1_contexts + self.run, magnitude > 1);
        }
    }

    #[inline]
    fn write_greater2(&self, sink: &mut impl BinSink, magnitude: u32) {
        if magnitude > 1 && self.base() == 3 {
            sink.decision(self.greater2_context, magnitude > 2);
        }
    }

    /// coeff_abs_level_remaining (9.3.3.11).
    #[inline]
    fn write_remaining(&self, sink: &mut impl BinSink, magnitude: u32) {
        let Some(value) = magnitude.checked_sub(self.base()) else { return };
        let prefix = value >> self.rice;
        if prefix < 4 {
            sink.bypass(((2 << prefix) - 2) << self.rice | value & ((1 << self.rice) - 1), prefix + 1 + self.rice);
        } else {
            sink.bypass(15, 4);
            sink.exp_golomb(value - (4 << self.rice), self.rice + 1);
        }
    }

    /// All bins of one magnitude together: for counting only, since the stream sorts them by kind.
    #[inline]
    pub fn write_magnitude(&self, sink: &mut impl BinSink, magnitude: u32) {
        self.write_greater1(sink, magnitude);
        self.write_greater2(sink, magnitude);
        self.write_remaining(sink, magnitude);
    }

    #[inline]
    pub fn advance(&mut self, magnitude: u32) {
        self.rice = (self.rice + u32::from(magnitude > 3 << self.rice)).min(4);
        if self.count < 8 {
            self.run = if magnitude > 1 || self.run == 0 { 0 } else { (self.run + 1).min(3) };
        }
        self.count += 1;
    }
}

/// Writes a block whose coded groups are the set bits of `coded`; `groups` holds them from the last.
pub(crate) fn write_residual(
    sink: &mut impl BinSink,
    kind: BlockKind,
    coded: u64,
    groups: &[Group],
    sign_hiding: bool,
) {
    let last_group = coded.ilog2() as usize;
    let last = groups[0].significant.ilog2() as usize;
    kind.write_last_position(sink, 16 * last_group + last);

    let mut groups = groups.iter();
    let mut neighbours = CodedGroups::default();
    let mut after_greater1 = false;
    for index in (0..=last_group).rev() {
        let place = kind.scan.groups[index];
        let pattern = neighbours.pattern(place);
        let group = if coded >> index & 1 == 1 { groups.next() } else { None };
        let is_flagged = index != last_group && index != 0;
        if is_flagged {
            sink.decision(kind.coded_group_context(pattern), group.is_some());
            if group.is_none() {
                continue;
            }
        }
        let significant = group.map_or(0, |group| group.significant);
        let contexts = kind.significance_contexts(index, pattern);
        let first = usize::from(is_flagged && significant == 1);
        for position in (first..if index == last_group { last } else { 16 }).rev() {
            sink.decision(contexts[position].into(), significant >> position & 1 == 1);
        }
        if let Some(group) = group {
            neighbours.insert(place);
            let state = LevelState::new(kind.level_contexts(index, after_greater1));
            after_greater1 = write_levels(sink, group, state, sign_hiding);
        }
    }
}

/// Writes a group's magnitudes and signs, and returns whether one was flagged as above one.
#[inline]
fn write_levels(sink: &mut impl BinSink, group: &Group, start: LevelState, sign_hiding: bool) -> bool {
    let levels = || descending(group.significant).map(|position| group.levels[position % 16]);
    let (mut state, mut signs, mut all_magnitudes) = (start, 0, 0);
    let mut first_greater1 = None;
    for level in levels() {
        let magnitude = level.unsigned_abs().into();
        state.write_greater1(sink, magnitude);
        if magnitude > 1 && first_greater1.is_none() {
            first_greater1 = Some((state, magnitude));
        }
        state.advance(magnitude);
        signs = signs << 1 | u32::from(level < 0);
        all_magnitudes |= magnitude;
    }
    if let Some((state, magnitude)) = first_greater1 {
        state.write_greater2(sink, magnitude);
    }
    let hidden = u32::from(sign_hiding && hides_sign(group.significant));
    sink.bypass(signs >> hidden, state.count - hidden);
    if all_magnitudes > 1 || state.count > 8 {
        let mut state = start;
        for magnitude in levels().map(|level| level.unsigned_abs().into()) {
            state.write_remaining(sink, magnitude);
            state.advance(magnitude);
        }
    }
    state.saw_greater1()
}
