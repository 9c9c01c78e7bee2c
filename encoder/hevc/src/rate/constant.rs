//! The QPs of constant quality and of a constant quantiser, and how they differ between pictures.

use crate::model::structure::Role;

/// These give about the quality that x265 gives at the same number.
const QP_AT_DEFAULT_CRF: f32 = 38.0;
const QP_PER_CRF: f32 = 1.1;

/// The QP, at a CRF, of a block that nothing is predicted from. As in x265, it is higher at a higher frame rate.
pub(super) fn nominal_qp(crf: f32, fps: f64) -> f32 {
    QP_AT_DEFAULT_CRF + QP_PER_CRF * (crf - 28.0) + 2.4 * (fps.clamp(1.0, 100.0) as f32 / 25.0).log2()
}

/// What a picture's role adds to its QP, where blocks have offsets of their own.
pub(super) fn role_offset(role: Role) -> f32 {
    match role {
        _ if role.is_intra() => -1.5,

        Role::Between { is_reference: true, .. } => 0.7,
        _ => 0.0,
    }
}

/// The same under a constant quantiser, where they have none.
pub(super) fn fixed_qp_offset(role: Role) -> f32 {
    if role.is_intra() { -3.0 } else { [0.0, 2.0, 3.0, 4.0, 5.0][role.layer() as usize] }
}
