//! NAL units in the byte stream format (H.265 7.3.1, Annex B).

use crate::model::structure::{PicturePlan, Role};

/// nal_unit_type of Table 7-1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NalType {
    TrailingLeaf = 0,
    Trailing = 1,
    LeadingLeaf = 8,
    Leading = 9,
    Idr = 20,
    CleanRandomAccess = 21,
    Vps = 32,
    Sps = 33,
    Pps = 34,
    Delimiter = 35,
    PrefixSei = 39,
    SuffixSei = 40,
}

impl NalType {
    pub fn of(plan: &PicturePlan) -> Self {
        match (plan.role, plan.is_leading, plan.role.is_reference()) {
            (Role::ClosedKey, ..) => Self::Idr,
            (Role::OpenKey, ..) => Self::CleanRandomAccess,
            (_, true, true) => Self::Leading,
            (_, true, false) => Self::LeadingLeaf,
            (_, false, true) => Self::Trailing,
            (_, false, false) => Self::TrailingLeaf,
        }
    }
}

/// Appends a start code, the NAL unit header and the escaped payload.
pub(crate) fn write_nal(stream: &mut Vec<u8>, nal_type: NalType, rbsp: &[u8]) {
    // B.2.2: only parameter sets and the first unit of an access unit need the longer start code.
    if stream.is_empty() || matches!(nal_type, NalType::Vps | NalType::Sps | NalType::Pps) {
        stream.push(0);
    }
    stream.extend([0, 0, 1, (nal_type as u8) << 1, 1]);
    escape(stream, rbsp);
}

/// Appends `bytes` with emulation prevention. What precedes them must not end in zero.
pub(crate) fn escape(stream: &mut Vec<u8>, bytes: &[u8]) {
    stream.reserve(bytes.len());
    let mut zeros = 0;
    for &byte in bytes {
        if zeros == 2 && byte <= 3 {
            stream.push(3);
            zeros = 0;
        }
        stream.push(byte);
        zeros = if byte == 0 { zeros + 1 } else { 0 };
    }
}
