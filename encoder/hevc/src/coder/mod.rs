//! The coder: chooses how each CTU is coded, reconstructs it, and records its bins.

mod clues;
mod compensate;
mod inter;
mod intra;
mod level_costs;
mod levels;
mod mvd_costs;
mod prospects;
mod quantise;
mod reconstruct;
mod record;
mod search;
mod transform_tree;
mod tree;
mod vectors;
mod weights;

use hevc_me_dsp::intra::Edges;
use hevc_me_dsp::{Rect, Recycler, Sample, View, ViewMut};

use self::compensate::{CtuSamples, Predictions};
use self::mvd_costs::MvdCosts;
use self::quantise::{BlockCoder, BlockCoding};
use crate::blocks::BlockMap;
use crate::geometry::{CTU_SIZE, CodedSize, QP_GROUP_LOG2, Square, in_plane};
use crate::picture::{Picture, Planes};
use crate::preset::Tools;
use crate::qp::{Prices, chroma_qp};
use crate::syntax::contexts::Contexts;
use crate::syntax::sink::{BinCosts, Recording};
use crate::unit::{Prediction, Residuals, Unit};

/// A change of QP costs bits, so a smaller one than this is left to lambda.
const QP_TOLERANCE: f32 = 2.0;

/// The unfiltered samples of a row of CTUs, with the line above in its padding.
pub(crate) struct Stripe<S> {
    pub planes: Planes<S>,
    /// Its first luma row in the picture.
    pub top: i32,
}

impl<S: Sample> Stripe<S> {
    pub fn blank_planes(size: CodedSize) -> Planes<S> {
        Planes::new(&Recycler::default(), CodedSize { width: size.width, height: CTU_SIZE }, 2)
    }

    /// What a plane has of a luma rectangle of the picture.
    #[inline]
    pub fn view(&self, plane: usize, luma: Rect) -> View<'_, S> {
        self.planes.view(plane, luma.moved(0, -self.top))
    }

    #[inline]
    fn view_mut(&mut self, plane: usize, luma: Rect) -> ViewMut<'_, S> {
        self.planes[plane].view_mut(in_plane(luma.moved(0, -self.top), plane))
    }
}

/// A row of CTUs while it is coded. It owns all that it writes.
pub(crate) struct Row<S> {
    pub index: usize,
    /// The next CTU to code.
    pub column: usize,
    pub stripe: Stripe<S>,
    pub blocks: BlockMap,
    pub contexts: Contexts,
    pub recording: Recording,
    /// qPY_PREV of 8.6.1.
    previous_qp: i32,
}

impl<S: Sample> Row<S> {
    pub fn new(picture: &Picture<S>, index: usize, planes: Planes<S>, contexts: Contexts) -> Self {
        Self {
            index,
            column: 0,
            stripe: Stripe { planes, top: (index * CTU_SIZE) as i32 },
            blocks: BlockMap::new(picture.sequence.size.width, index),
            contexts,
            recording: Recording::default(),
            previous_qp: picture.slice.qp,
        }
    }

    /// Codes the next CTU. The line above must be there up to the end of the CTU above and to the right.
    pub fn code_ctu(&mut self, picture: &Picture<S>, scratch: &mut Scratch<S>) {
        let ctu = Square::ctu(self.column, self.index);
        scratch.predictions.forget();
        scratch.block_coder.level_costs.forget();
        scratch.residuals.clear();
        scratch.units.clear();
        let mut coder = CtuCoder::new(picture, self, scratch, ctu);
        coder.decide_ctu(ctu);
        coder.record(ctu);
        self.column += 1;
    }
}

/// Working memory, which holds nothing from one CTU to the next.
pub(crate) struct Scratch<S> {
    predictions: Predictions<S>,
    /// Predictions that are only measured.
    probes: [CtuSamples<S>; 3],
    edges: Edges<S>,
    block_coder: BlockCoder,
    residuals: Residuals,
    /// The units chosen so far, in z-order.
    units: Vec<Unit>,
}

impl<S: Sample> Scratch<S> {
    pub fn new() -> Box<Self> {
        Box::new(Self {
            predictions: Predictions::new(),
            probes: [CtuSamples::new(), CtuSamples::new(), CtuSamples::new()],
            edges: Edges::default(),
            block_coder: BlockCoder::new(),
            residuals: Residuals::default(),
            units: Vec::new(),
        })
    }
}

/// A way to code a square, and its cost: bits, plus distortion in the bits that it is worth.
#[derive(Clone)]
struct Choice {
    unit: Unit,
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

/// The QP and prices of each quantisation group of a CTU, then of the CTU as one unit.
struct Pricing {
    qps: [i32; 5],
    prices: [Prices; 5],
    /// The QP that the CTU's first change of QP counts from.
    expected_qp: i32,
    chroma_offset: i32,
    lowest_chroma_qp: i32,
}

impl Pricing {
    fn new<S: Sample>(picture: &Picture<S>, ctu: Square, expected_qp: i32) -> Self {
        let [a, b, c, d] = ctu.children().map(|group| picture.qps.at(group));
        let wanted = [a, b, c, d, (a + b + c + d) / 4.0];
        let near = |wanted: f32, current: i32| {
            if (wanted - current as f32).abs() < QP_TOLERANCE { current } else { wanted.round() as i32 }
        };
        let mut qps = [near(wanted[4], expected_qp); 5];
        let mut current = expected_qp;
        for (qp, wanted) in qps.iter_mut().zip([a, b, c, d]) {
            current = near(wanted, current);
            *qp = current;
        }
        let chroma_offset = picture.sequence.chroma_qp_offset;
        Self {
            qps,
            prices: wanted.map(|qp| Prices::new(qp + picture.qps.excess, chroma_offset, S::DEPTH)),
            expected_qp,
            chroma_offset,
            lowest_chroma_qp: -6 * (S::DEPTH as i32 - 8),
        }
    }

    #[inline]
    fn index(square: Square) -> usize {
        if square.log2 > QP_GROUP_LOG2 { 4 } else { ((square.x >> 5 & 1) + (square.y >> 4 & 2)) as usize }
    }

    #[inline]
    fn qp(&self, square: Square) -> i32 {
        self.qps[Self::index(square)]
    }

    #[inline]
    fn prices(&self, square: Square) -> Prices {
        self.prices[Self::index(square)]
    }

    /// About what cu_qp_delta will be for a quantisation group or a whole CTU.
    fn likely_qp_delta(&self, square: Square) -> i32 {
        match Self::index(square) {
            0 | 4 => self.qp(square) - self.expected_qp,
            index => self.qps[index] - self.qps[index - 1],
        }
    }

    /// How the transform block `square` of a plane is coded, in a unit with this prediction and QP.
    #[inline]
    fn block_coding(&self, prediction: &Prediction, qp: i32, square: Square, plane: usize) -> BlockCoding {
        let qp = if plane == 0 { qp } else { chroma_qp((qp + self.chroma_offset).max(self.lowest_chroma_qp)) };
        BlockCoding { kind: prediction.block_kind(square, plane), is_intra: prediction.is_intra(), qp }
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
    /// The CTU's place in raster order.
    address: usize,
}

impl<'a, S: Sample> CtuCoder<'a, S> {
    fn new(picture: &'a Picture<S>, row: &'a mut Row<S>, scratch: &'a mut Scratch<S>, ctu: Square) -> Self {
        let costs = BinCosts::new(&row.contexts);
        Self {
            picture,
            tools: &picture.sequence.tools,
            least_return: clues::least_return(picture),
            mvd_costs: MvdCosts::new(&costs),
            costs,
            pricing: Pricing::new(picture, ctu, row.previous_qp),
            address: row.index * picture.sequence.size.ctu_columns() + row.column,
            row,
            scratch,
        }
    }

    fn skipped_neighbours(&self, square: Square) -> usize {
        self.row.blocks.neighbours(square.x, square.y).filter(|block| block.skipped).count()
    }

    /// ctxInc of split_cu_flag.
    fn smaller_neighbours(&self, square: Square) -> usize {
        self.row.blocks.neighbours(square.x, square.y).filter(|block| u32::from(block.unit_log2) < square.log2).count()
    }

    /// Prices a unit whose distortion and levels cost `residual_cost`, by adding the rest of its syntax.
    fn choice(&self, unit: Unit, residual_cost: f32) -> Choice {
        let has_own_qp = self.picture.sequence.varies_qp && unit.square.log2 >= QP_GROUP_LOG2;
        let mut qp_delta = has_own_qp.then(|| self.pricing.likely_qp_delta(unit.square));
        let (syntax, skipped) = (&self.picture.slice.syntax, self.skipped_neighbours(unit.square));
        let bits =
            self.costs.count(|sink| syntax.write_unit(sink, &unit, &self.scratch.residuals, skipped, &mut qp_delta));
        Choice { has_levels: self.scratch.residuals.has_levels(&unit), unit, cost: residual_cost + bits }
    }
}
