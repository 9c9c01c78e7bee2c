//! CABAC context variables: their numbering, initial values and adaptation (H.265 9.3.2.2, 9.3.4.3.2).

use crate::model::structure::SliceType;

pub(crate) const SAO_MERGE: usize = 0;
pub(crate) const SAO_TYPE: usize = 1;
pub(crate) const SPLIT_CU: usize = 2;
pub(crate) const SKIP: usize = 5;
pub(crate) const MERGE_FLAG: usize = 8;
pub(crate) const MERGE_INDEX: usize = 9;
pub(crate) const PRED_MODE: usize = 10;
pub(crate) const PART_MODE: usize = 11;
pub(crate) const PREV_INTRA_LUMA: usize = 15;
pub(crate) const INTRA_CHROMA: usize = 16;
pub(crate) const INTER_PRED_IDC: usize = 17;
pub(crate) const MVD_GREATER0: usize = 22;
pub(crate) const MVD_GREATER1: usize = 23;
pub(crate) const REF_INDEX: usize = 24;
pub(crate) const MVP_FLAG: usize = 26;
pub(crate) const ROOT_CBF: usize = 27;
pub(crate) const SPLIT_TRANSFORM: usize = 28;
pub(crate) const CBF_LUMA: usize = 31;
pub(crate) const CBF_CHROMA: usize = 33;
pub(crate) const QP_DELTA: usize = 37;
/// A lossless stream changes no QP, so this borrows a context that starts alike.
pub(crate) const TRANSQUANT_BYPASS: usize = QP_DELTA;
pub(crate) const LAST_X: usize = 39;
pub(crate) const LAST_Y: usize = 57;
pub(crate) const CODED_GROUP: usize = 75;
pub(crate) const SIGNIFICANT: usize = 79;
pub(crate) const GREATER1: usize = 121;
pub(crate) const GREATER2: usize = 145;
pub(crate) const COUNT: usize = 151;

/// initValue of Tables 9-5 to 9-37 for I, P and B slices, in the order above. 154 stands where none is defined.
#[rustfmt::skip]
const INITIAL: [[u8; COUNT]; 3] = [
    [
        153, 200, 139, 141, 157, 154, 154, 154, 154, 154, 154, 184, 154, 154, 154, 184, 63,
        154, 154, 154, 154, 154, 154, 154, 154, 154, 154, 154,
        153, 138, 138, 111, 141, 94, 138, 182, 154, 154, 154,
        110, 110, 124, 125, 140, 153, 125, 127, 140, 109, 111, 143, 127, 111, 79, 108, 123, 63,
        110, 110, 124, 125, 140, 153, 125, 127, 140, 109, 111, 143, 127, 111, 79, 108, 123, 63,
        91, 171, 134, 141,
        111, 111, 125, 110, 110, 94, 124, 108, 124, 107, 125, 141, 179, 153, 125, 107, 125, 141, 179, 153, 125,
        107, 125, 141, 179, 153, 125, 140, 139, 182, 182, 152, 136, 152, 136, 153, 136, 139, 111, 136, 139, 111,
        140, 92, 137, 138, 140, 152, 138, 139, 153, 74, 149, 92, 139, 107, 122, 152, 140, 179, 166, 182, 140, 227, 122, 197,
        138, 153, 136, 167, 152, 152,
    ],
    [
        153, 185, 107, 139, 126, 197, 185, 201, 110, 122, 149, 154, 139, 154, 154, 154, 152,
        95, 79, 63, 31, 31, 140, 198, 153, 153, 168, 79,
        124, 138, 94, 153, 111, 149, 107, 167, 154, 154, 154,
        125, 110, 94, 110, 95, 79, 125, 111, 110, 78, 110, 111, 111, 95, 94, 108, 123, 108,
        125, 110, 94, 110, 95, 79, 125, 111, 110, 78, 110, 111, 111, 95, 94, 108, 123, 108,
        121, 140, 61, 154,
        155, 154, 139, 153, 139, 123, 123, 63, 153, 166, 183, 140, 136, 153, 154, 166, 183, 140, 136, 153, 154,
        166, 183, 140, 136, 153, 154, 170, 153, 123, 123, 107, 121, 107, 121, 167, 151, 183, 140, 151, 183, 140,
        154, 196, 196, 167, 154, 152, 167, 182, 182, 134, 149, 136, 153, 121, 136, 137, 169, 194, 166, 167, 154, 167, 137, 182,
        107, 167, 91, 122, 107, 167,
    ],
    [
        153, 160, 107, 139, 126, 197, 185, 201, 154, 137, 134, 154, 139, 154, 154, 183, 152,
        95, 79, 63, 31, 31, 169, 198, 153, 153, 168, 79,
        224, 167, 122, 153, 111, 149, 92, 167, 154, 154, 154,
        125, 110, 124, 110, 95, 94, 125, 111, 111, 79, 125, 126, 111, 111, 79, 108, 123, 93,
        125, 110, 124, 110, 95, 94, 125, 111, 111, 79, 125, 126, 111, 111, 79, 108, 123, 93,
        121, 140, 61, 154,
        170, 154, 139, 153, 139, 123, 123, 63, 124, 166, 183, 140, 136, 153, 154, 166, 183, 140, 136, 153, 154,
        166, 183, 140, 136, 153, 154, 170, 153, 138, 138, 122, 121, 122, 121, 167, 151, 183, 140, 151, 183, 140,
        154, 196, 167, 167, 154, 152, 167, 182, 182, 134, 149, 136, 153, 121, 136, 122, 169, 208, 166, 167, 154, 152, 167, 182,
        107, 167, 91, 107, 107, 167,
    ],
];

/// transIdxLps of Table 9-47.
const AFTER_LPS: [u8; 64] = [
    0, 0, 1, 2, 2, 4, 4, 5, 6, 7, 8, 9, 9, 11, 11, 12, 13, 13, 15, 15, 16, 16, 18, 18, 19, 19, 21, 21, 22, 22, 23, 24,
    24, 25, 26, 26, 27, 27, 28, 29, 29, 30, 30, 30, 31, 32, 32, 33, 33, 33, 34, 34, 35, 35, 35, 36, 36, 36, 37, 37, 37,
    38, 38, 63,
];

/// The next state, by state and bin.
const NEXT: [[u8; 2]; 128] = {
    let mut next = [[0; 2]; 128];
    let mut state = 0;
    while state < 128 {
        let (index, mps) = (state / 2, state % 2);
        next[state][mps] = (if index < 62 { state + 2 } else { state }) as u8;
        next[state][1 - mps] = AFTER_LPS[index] * 2 + (if index == 0 { 1 - mps } else { mps }) as u8;
        state += 1;
    }
    next
};

/// The probability of the less probable bin that a pStateIdx models.
pub(crate) fn less_probable(state: u8) -> f64 {
    0.5 * (0.01875_f64 / 0.5).powf(f64::from(state) / 63.0)
}

/// Every context's state, as `2 * pStateIdx + valMps`.
#[derive(Clone)]
pub(crate) struct Contexts([u8; COUNT]);

impl Contexts {
    pub fn new(slice_type: SliceType, slice_qp: i32) -> Self {
        Self(INITIAL[2 - slice_type as usize].map(|value| {
            let (slope, offset) = (i32::from(value >> 4) * 5 - 45, i32::from(value & 15) * 8 - 16);
            let state = (((slope * slice_qp.clamp(0, 51)) >> 4) + offset).clamp(1, 126) as u8;
            if state <= 63 { 2 * (63 - state) } else { 2 * (state - 64) + 1 }
        }))
    }

    /// The probability of a one that each state stands for.
    pub fn probabilities(&self) -> [f64; COUNT] {
        self.0.map(|state| if state % 2 == 0 { less_probable(state / 2) } else { 1.0 - less_probable(state / 2) })
    }

    pub fn states(&self) -> &[u8; COUNT] {
        &self.0
    }

    /// Adapts a context to a bin, and returns the state that the bin is coded with.
    #[inline]
    pub fn adapt(&mut self, context: usize, bin: bool) -> u8 {
        let state = self.0[context] & 127;
        self.0[context] = NEXT[usize::from(state)][usize::from(bin)];
        state
    }
}
