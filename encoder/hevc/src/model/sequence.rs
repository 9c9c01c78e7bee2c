//! What holds for a whole stream, resolved from the settings and the preset.

use hevc_me_motion::{Coder, SearchMethod};

use crate::api::error::Result;
use crate::api::level::TierAndLevel;
use crate::api::settings::{RateControl, Settings, Tune};
use crate::model::geometry::CodedSize;
use crate::model::gpu_preset::GpuTools;
use crate::model::preset::Tools;
use crate::model::structure::Structure;

pub(crate) struct Sequence {
    pub settings: Settings,
    pub tools: Tools,
    pub gpu_tools: GpuTools,
    pub size: CodedSize,
    pub structure: Structure,
    pub level: TierAndLevel,
    /// cu_qp_delta_enabled_flag.
    pub varies_qp: bool,
    pub chroma_qp_offset: i32,
    /// What a unit of lost roughness counts for, if a unit of root squared error counts for 1.
    pub texture_weight: f32,
    /// The steps that are added to a coefficient in a block that has lost all its texture.
    pub texture_lean: f32,
    /// Those that are added besides in grainy footage, where no choice of modes keeps enough. Elsewhere they waste bits.
    pub grain_lean: f32,
    /// The reach and the pattern of the coder's own search.
    pub search_range: u32,
    pub test_zone_search: bool,
}

impl Sequence {
    pub fn new(settings: Settings) -> Result<Self> {
        let (mut tools, mut gpu_tools) = (Tools::of(settings.preset), GpuTools::of(settings.preset));
        if settings.tune == Tune::ZeroLatency {
            tools.lookahead = 0;
        }
        if settings.tune == Tune::Grain {
            (tools.sao_layers, gpu_tools.sao_layers) = (0, 0);
        }
        if settings.is_lossless() {
            (tools.sao_layers, tools.sign_hiding, gpu_tools.serves_auto) = (0, false, false);
            (tools.inter_tree_depth, tools.bi_rounds) = (tools.inter_tree_depth.max(1), 2 * tools.bi_rounds.min(1));
            (tools.merge_candidates, tools.trust_predictors, tools.bi_margin) = (5, false, 1.5);
            // No picture is coded more coarsely than another, so the deepest gain as much from a further reference.
            tools.plain_layer = u32::MAX;
        }
        // Without a quantiser, a distant reference makes the pictures between no cheaper.
        let longest =
            settings.bframes.map_or(if settings.is_lossless() { 4 } else { 16 }, |bframes| u64::from(bframes) + 1);
        let past = settings.references.map_or(tools.references[0], |references| references as usize);
        let references = [past, tools.references[1].min(past)];
        let plain_layer = if settings.references.is_some() { u32::MAX } else { tools.plain_layer };
        let structure = Structure { longest, references, plain_layer, bi_anchors: longest > 1 };
        Ok(Self {
            size: CodedSize::of_frame(settings.width as usize, settings.height as usize),
            level: TierAndLevel::choose(&settings, structure.stored() as u32 + 1)?,
            varies_qp: !matches!(settings.rate_control, RateControl::Qp(_) | RateControl::Lossless),
            chroma_qp_offset: match settings.tune {
                Tune::Ssim => 0,
                // PSNR gives each chroma plane an eighth, and a decibel there takes far less than an eighth of the bits.
                Tune::Psnr => -3,
                _ => -1,
            },
            texture_weight: 0.15 * settings.psy_rd.powi(5).sqrt(),
            grain_lean: 0.18 * settings.psy_rd.min(2.0),
            texture_lean: 0.03 * settings.psy_rdoq,
            search_range: settings.search.range(),
            test_zone_search: settings.search.method() == SearchMethod::Tz,
            gpu_tools,
            settings,
            tools,
            structure,
        })
    }

    /// Whether the caller waits for each frame's packet before it sends the next.
    pub fn is_lockstep(&self) -> bool {
        self.settings.tune == Tune::ZeroLatency
    }

    /// The most that either coder takes for [`Sequence::denoise_radius`].
    pub fn widest_denoise_radius(&self, layer: u32) -> u64 {
        self.denoise_radius(Coder::Cpu, layer).max(self.denoise_radius(Coder::Gpu, layer))
    }

    /// How many frames on each side a picture of this layer is denoised with.
    pub fn denoise_radius(&self, coder: Coder, layer: u32) -> u64 {
        let (radius, layers) = match coder {
            Coder::Gpu => (self.gpu_tools.denoise_radius, self.gpu_tools.denoise_layers),
            _ => (self.tools.denoise_radius, self.tools.denoise_layers),
        };
        if layer >= layers
            || self.settings.is_lossless()
            || matches!(self.settings.tune, Tune::ZeroLatency | Tune::Grain)
        {
            return 0;
        }
        // Denoising serves the pictures that are predicted from this one, and a short GOP has few.
        radius.min(self.settings.keyint.map_or(u64::MAX, |keyint| u64::from(keyint / 2)))
    }
}
