//! The QPs of constant quality and of a constant quantiser, and how they differ between pictures.

use crate::api::settings::{Settings, Tune};
use crate::model::structure::Role;

const QP_PER_CRF: f32 = 1.1;

/// How a CRF and a picture's role become a QP. The constants give about the PSNR that x265 gives at the same number.
#[derive(Clone, Copy)]
pub(super) struct QpScale {
    qp_at_default_crf: f32,
    intra_offset: f32,
}

impl QpScale {
    pub fn new(settings: &Settings) -> Self {
        let keyint = settings.keyint.map_or(f32::INFINITY, |keyint| keyint as f32);
        // Importance lowers QPs further here than in x265, so the scale starts higher. A short GOP has little importance.
        let (long_gops, lowered_by) = match settings.tune {
            Tune::Psnr | Tune::Ssim => (38.7, 4.4),
            Tune::Visual => (40.1, 3.5),
            Tune::Grain => (37.0, 3.0),
            Tune::ZeroLatency => (38.0, 0.0),
        };
        Self {
            qp_at_default_crf: long_gops - lowered_by / keyint,
            // An intra picture counts for more than the lookahead sees, if its GOP goes on.
            intra_offset: -0.5 * (1.0 - 2.0 / keyint).max(0.0),
        }
    }

    /// The QP of a block that nothing is predicted from. As in x265, it is higher at a higher frame rate.
    pub fn nominal_qp(self, crf: f32, fps: f64) -> f32 {
        self.qp_at_default_crf + QP_PER_CRF * (crf - 28.0) + 2.4 * (fps.clamp(1.0, 100.0) as f32 / 25.0).log2()
    }

    /// What a picture's role adds to its QP, where blocks have offsets of their own.
    pub fn role_offset(self, role: Role) -> f32 {
        match role {
            _ if role.is_intra() => self.intra_offset,
            Role::Between { is_reference: true, .. } => 0.7,
            _ => 0.0,
        }
    }
}

/// The same under a constant quantiser, where they have none.
pub(super) fn fixed_qp_offset(role: Role) -> f32 {
    if role.is_intra() { -3.0 } else { [0.0, 2.0, 3.0, 4.0, 5.0][role.layer() as usize] }
}
