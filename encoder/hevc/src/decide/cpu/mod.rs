//! The CPU's coder: chooses how each CTU is coded, reconstructs it, and has it written.
//!
//! It prices bins by the writer's contexts, so it calls the writer after every CTU.

mod clues;
mod filter;
mod inter;
mod intra;
mod known_satds;
mod level_costs;
mod levels;
mod lossless;
mod predictions;
pub(crate) mod prospects;
mod quantise;
mod reconstruct;
mod sao;
mod search;
pub(crate) mod study;
mod texture;
mod tiles;
mod transform_tree;
mod tree;
pub(crate) mod weights;

use hevc_me_dsp::Sample;

pub(crate) use self::filter::LoopFilter;
use self::known_satds::KnownSatds;
use self::predictions::Predictions;
use self::prospects::Weights;
use self::quantise::BlockCoder;
use self::study::{Experiment, Study};
use super::Picture;
use super::pricing::Pricing;
use crate::model::blocks::BlockMap;
use crate::model::geometry::{CTU_SIZE, QP_GROUP_LOG2, Square};
use crate::model::planes::{Planes, Stripe};
use crate::model::preset::Tools;
use crate::model::unit::{Decisions, Unit};
use crate::standard::inter::CtuSamples;
use crate::standard::reconstruct::Reconstructor;
use crate::write::contexts::Contexts;
use crate::write::mvd_costs::MvdCosts;
use crate::write::row::RowWriter;
use crate::write::signalling::Signalling;
use crate::write::sink::BinCosts;

/// A row of CTUs while it is coded. It owns all that it writes.
pub(crate) struct Row<S> {
    pub index: usize,
    /// The next CTU to code.
    pub column: usize,
    pub stripe: Stripe<S>,
    pub blocks: BlockMap,
    pub writer: RowWriter,
}

impl<S: Sample> Row<S> {
    pub fn new(picture: &Picture<S>, index: usize, planes: Planes<S>, contexts: Contexts) -> Self {
        Self {
            index,
            column: 0,
            stripe: Stripe { planes, top: (index * CTU_SIZE) as i32 },
            blocks: BlockMap::new(picture.sequence.size.width, index),
            writer: RowWriter::new(&picture.slice, contexts),
        }
    }

    /// Codes the next CTU. The line above must be there up to the end of the CTU above and to the right.
    pub fn code_ctu(&mut self, picture: &Picture<S>, scratch: &mut Scratch<S>) {
        let ctu = Square::ctu(self.column, self.index);
        scratch.predictions.forget();
        scratch.known_satds.forget();
        scratch.block_coder.level_costs.forget();
        scratch.decided.residuals.clear();
        scratch.decided.units.clear();
        let mut coder = CtuCoder::new(picture, self, scratch, ctu);
        if picture.slice.syntax.is_lossless {
            coder.decide_lossless_ctu(ctu)
        } else {
            coder.decide_ctu(ctu)
        }
        let Decisions { units, residuals } = &scratch.decided;
        self.writer.write_ctu(picture.slice_data(residuals), units, &mut self.blocks);
        self.column += 1;
    }
}

/// Working memory, which holds nothing from one CTU to the next.
pub(crate) struct Scratch<S> {
    predictions: Predictions<S>,
    known_satds: KnownSatds,
    /// Predictions that are only measured.
    probes: [CtuSamples<S>; 3],
    block_coder: BlockCoder,
    reconstructor: Reconstructor<S>,
    /// The units chosen so far, and the residuals of all trials.
    decided: Decisions,
}

impl<S: Sample> Scratch<S> {
    pub fn new() -> Box<Self> {
        Box::new(Self {
            predictions: Predictions::new(),
            known_satds: KnownSatds::new(),
            probes: [CtuSamples::new(), CtuSamples::new(), CtuSamples::new()],
            block_coder: BlockCoder::new(),
            reconstructor: Reconstructor::new(),
            decided: Decisions::default(),
        })
    }
}

/// A way to code a square, and its cost: bits, plus distortion in the bits that it is worth.
#[derive(Clone)]
struct Choice {
    unit: Unit,
    signalling: Signalling,
    has_levels: bool,
    cost: f32,
}

impl Choice {
    fn keep_cheaper(&mut self, other: Self) {
        if other.cost < self.cost {
            *self = other;
        }
    }
}

/// Everything that the decisions in one CTU use.
struct CtuCoder<'a, S: Sample> {
    picture: &'a Picture<S>,
    tools: &'a Tools,
    row: &'a mut Row<S>,
    scratch: &'a mut Scratch<S>,
    costs: BinCosts,
    mvd_costs: MvdCosts,
    pricing: Pricing,
    /// log2 of the bits that a trial must be expected to save in a microsecond.
    least_return: f32,
    weights: &'a Weights,
    /// Only the fitter of the weights has these.
    study: Option<&'a Study>,
    experiment: Option<Box<Experiment>>,
    /// The CTU's place in raster order.
    address: usize,
}

impl<'a, S: Sample> CtuCoder<'a, S> {
    fn new(picture: &'a Picture<S>, row: &'a mut Row<S>, scratch: &'a mut Scratch<S>, ctu: Square) -> Self {
        let costs = BinCosts::new(&row.writer.contexts);
        let study = picture.sequence.settings.study.as_deref();
        Self {
            weights: study.map_or(&weights::WEIGHTS, |study| &study.weights),
            study,
            experiment: None,
            picture,
            tools: &picture.sequence.tools,
            least_return: clues::least_return(picture),
            mvd_costs: MvdCosts::new(&costs),
            costs,
            pricing: Pricing::new(picture, ctu, row.writer.previous_qp),
            address: row.index * picture.sequence.size.ctu_columns() + row.column,
            row,
            scratch,
        }
    }

    /// Prices a unit whose distortion and levels cost `residual_cost`, by adding the rest of its syntax.
    fn choice(&self, unit: Unit, signalling: Signalling, residual_cost: f32) -> Choice {
        let has_own_qp = self.picture.sequence.varies_qp && unit.square.log2 >= QP_GROUP_LOG2;
        let mut qp_delta = has_own_qp.then(|| self.pricing.likely_qp_delta(unit.square));
        let (syntax, skipped) = (&self.picture.slice.syntax, self.row.blocks.skipped_neighbours(unit.square));
        let bits = self.costs.count(|sink| {
            syntax.write_unit(sink, (&unit, &signalling), &self.scratch.decided.residuals, skipped, &mut qp_delta)
        });
        Choice {
            has_levels: self.scratch.decided.residuals.has_levels(&unit),
            unit,
            signalling,
            cost: residual_cost + bits,
        }
    }
}
