//! Chooses and applies sample adaptive offsets (H.265 8.7.3), a row of CTUs at a time.

use hevc_me_dsp::sao::{Classifier, Offsets, Statistics, Tally};
use hevc_me_dsp::{Rect, Sample, View};

use super::texture::TextureLoss;
use crate::decide::Picture;
use crate::model::geometry::{CTU_SIZE, Square, in_plane};
use crate::model::planes::{Planes, Stripe};
use crate::model::qp::Prices;
use crate::model::sao::{CtuSao, SaoSource, largest_offset};
use crate::write::contexts::Contexts;
use crate::write::sao::{write_plane_sao, write_sao};
use crate::write::sink::{BinCosts, Recorder, Recording};

/// SAO over one picture.
pub(super) struct SaoFilter<S> {
    /// The current row and the lines around it, as they were before any offset.
    deblocked: Planes<S>,
    contexts: Contexts,
    /// In raster order.
    pub chosen: Vec<CtuSao>,
}

impl<S: Sample> SaoFilter<S> {
    pub fn new(picture: &Picture<S>) -> Self {
        let contexts = Contexts::new(picture.slice.plan.slice_type, picture.slice.qp);
        Self { deblocked: Stripe::new_planes(&Default::default(), picture.sequence.size), contexts, chosen: Vec::new() }
    }

    /// Filters a row of CTUs that is deblocked, as is the line below it. `has_levels` marks the CTUs worth a look:
    /// the others are predicted from pictures that are filtered already.
    pub fn filter_row(&mut self, picture: &Picture<S>, row: usize, has_levels: &[bool], planes: &mut Planes<S>) {
        let size = picture.sequence.size;
        self.keep_deblocked(picture, row, planes);
        let costs = BinCosts::new(&self.contexts);
        let mut discarded = Recording::default();
        for (column, &has_levels) in has_levels.iter().enumerate() {
            let ctu = Square::ctu(column, row);
            let statistics = has_levels.then(|| [0, 1, 2].map(|plane| self.measure(picture, ctu, plane)));
            let prices =
                Prices::new(picture.qps.at(ctu) + picture.qps.excess, picture.sequence.chroma_qp_offset, S::DEPTH);
            let smoothing = if has_levels { self.smoothing_price(picture, ctu, prices.sse[0]) } else { 0.0 };
            let chooser =
                Chooser { costs: &costs, prices, smoothing, statistics: statistics.as_ref(), depth: S::DEPTH };
            let left = (column > 0).then(|| self.chosen[self.chosen.len() - 1]);
            let above = (row > 0).then(|| self.chosen[self.chosen.len() - size.ctu_columns()]);
            let sao = chooser.choose((column, row), left, above);
            write_sao(
                &mut Recorder { recording: &mut discarded, contexts: &mut self.contexts },
                &sao,
                (column, row),
                S::DEPTH,
            );
            for (plane, offsets) in sao.planes.into_iter().enumerate() {
                if let Some(offsets) = offsets {
                    let block = inner_block(picture, ctu, plane, offsets.classifier);
                    picture.kernels.sao_apply(planes[plane].view_mut(block), self.bordered(plane, block), offsets);
                }
            }
            self.chosen.push(sao);
        }
    }

    fn keep_deblocked(&mut self, picture: &Picture<S>, row: usize, planes: &Planes<S>) {
        for plane in 0..3 {
            let (width, side) = (planes[plane].width(), CTU_SIZE >> usize::from(plane > 0));
            let mut both = self.deblocked[plane].view_mut(Rect::new(0, -1, width, side + 1));
            let last_line = side * both.stride();
            both.samples().copy_within(last_line..last_line + width, 0);
            let lines = Rect::new(0, 0, width, (side + 1).min(planes[plane].height() - row * side));
            picture
                .kernels
                .copy(self.deblocked[plane].view_mut(lines), planes[plane].view(lines.moved(0, (row * side) as i32)));
        }
    }

    fn bordered(&self, plane: usize, block: Rect) -> View<'_, S> {
        let y = block.y % (CTU_SIZE as i32 >> usize::from(plane > 0));
        self.deblocked[plane].view(Rect::new(block.x - 1, y - 1, block.width + 2, block.height + 2))
    }

    /// Edge offsets wear down the peaks that grain is made of: each step of one takes about a unit of roughness.
    fn smoothing_price(&self, picture: &Picture<S>, ctu: Square, price: f32) -> f32 {
        let block = picture.sequence.size.clip(ctu.rect());
        let (source, deblocked) = (picture.source.view(0, block), self.deblocked[0].view(Rect { y: 0, ..block }));
        TextureLoss::new(picture, source, deblocked, price).slope(picture, price)
    }

    fn measure(&self, picture: &Picture<S>, ctu: Square, plane: usize) -> Statistics {
        let block = inner_block(picture, ctu, plane, Classifier::Edges(2));
        let with_bands = picture.slice.plan.role.layer() == 0;
        picture.kernels.sao_statistics(picture.source.plane(plane).view(block), self.bordered(plane, block), with_bands)
    }
}

/// A CTU's samples in a plane, less those that the classifier would compare with samples outside the picture.
fn inner_block<S: Sample>(picture: &Picture<S>, ctu: Square, plane: usize, classifier: Classifier) -> Rect {
    let (block, bounds) =
        (in_plane(picture.sequence.size.clip(ctu.rect()), plane), picture.source.plane(plane).bounds());
    let shrink = |start: i32, length: usize, limit: usize, looks_this_way: bool| {
        let [before, after] =
            [start == 0, start as usize + length == limit].map(|edge| usize::from(edge && looks_this_way));
        (start + before as i32, length - before - after)
    };
    let (x, width) = shrink(block.x, block.width, bounds.width, matches!(classifier, Classifier::Edges(0 | 2 | 3)));
    let (y, height) = shrink(block.y, block.height, bounds.height, matches!(classifier, Classifier::Edges(1..)));
    Rect::new(x, y, width, height)
}

/// The change in squared error from offsetting a category.
fn error_change(tally: Tally, offset: i32) -> f32 {
    (offset * (tally.count * offset - 2 * tally.error)) as f32
}

/// Prices the parameters of one CTU.
struct Chooser<'a> {
    costs: &'a BinCosts,
    prices: Prices,
    /// Bits for moving one luma sample a step towards its neighbours.
    smoothing: f32,
    statistics: Option<&'a [Statistics; 3]>,
    depth: u32,
}

impl Chooser<'_> {
    fn choose(&self, place: (usize, usize), left: Option<CtuSao>, above: Option<CtuSao>) -> CtuSao {
        let mut own = CtuSao::default();
        if let Some(statistics) = self.statistics {
            self.choose_own(statistics, &mut own, 0..1);
            self.choose_own(statistics, &mut own, 1..3);
        }
        let merged = [(left, SaoSource::Left), (above, SaoSource::Above)];
        let merged = merged.into_iter().filter_map(|(sao, source)| Some(CtuSao { source, ..sao? }));
        let cost = |sao: &CtuSao| {
            let distortion: f32 = (0..3).map(|plane| self.distortion(plane, sao.planes[plane])).sum();
            distortion + self.costs.count(|sink| write_sao(sink, sao, place, self.depth))
        };
        merged
            .map(|sao| (cost(&sao), sao))
            .fold((cost(&own), own), |best, other| if other.0 < best.0 { other } else { best })
            .1
    }

    fn distortion(&self, plane: usize, offsets: Option<Offsets>) -> f32 {
        let Some(Offsets { classifier, values }) = offsets else { return 0.0 };
        let Some(statistics) = self.statistics.map(|statistics| &statistics[plane]) else { return f32::INFINITY };
        let tally = |index: usize| match classifier {
            Classifier::Bands(position) => statistics.bands[(usize::from(position) + index) % 32],
            Classifier::Edges(class) => statistics.edges[usize::from(class)][index],
        };
        let is_edge = matches!(classifier, Classifier::Edges(_));
        (0..4).map(|index| self.offset_cost(plane, is_edge, tally(index), values[index].into())).sum()
    }

    /// What offsetting a category does to distortion, and an edge offset to texture.
    fn offset_cost(&self, plane: usize, is_edge: bool, tally: Tally, offset: i32) -> f32 {
        let smoothing = if is_edge && plane == 0 { self.smoothing } else { 0.0 };
        self.prices.of_plane(plane) * error_change(tally, offset) + smoothing * (tally.count * offset.abs()) as f32
    }

    /// Picks one type for `planes`, which is luma alone or both chroma planes.
    fn choose_own(&self, statistics: &[Statistics; 3], sao: &mut CtuSao, planes: std::ops::Range<usize>) {
        let cost = |candidate: &[Option<Offsets>; 3]| -> f32 {
            let bits =
                |plane: usize| self.costs.count(|sink| write_plane_sao(sink, plane, candidate[plane], self.depth));
            planes.clone().map(|plane| self.distortion(plane, candidate[plane]) + bits(plane)).sum()
        };
        let mut lowest = cost(&sao.planes);
        for class in [Some(0), Some(1), Some(2), Some(3), None] {
            let mut candidate = sao.planes;
            for plane in planes.clone() {
                candidate[plane] = Some(match class {
                    Some(class) => self.edge_offsets(plane, &statistics[plane], class),
                    None => self.band_offsets(plane, &statistics[plane]),
                });
            }
            let cost = cost(&candidate);
            if cost < lowest {
                (lowest, sao.planes) = (cost, candidate);
            }
        }
    }

    /// The best offset of a category with one of the allowed signs, and its cost.
    fn best_offset(&self, plane: usize, tally: Tally, (lowest_sign, highest_sign): (i32, i32)) -> (f32, i8) {
        if tally.count == 0 {
            return (0.0, 0);
        }
        let largest = largest_offset(self.depth) as i32;
        let mean = (tally.error + tally.error.signum() * tally.count / 2) / tally.count;
        let mean = mean.clamp(lowest_sign * largest, highest_sign * largest);
        // Only a band may have either sign.
        let is_edge = lowest_sign != -highest_sign;
        let priced = (1..=mean.abs()).map(|magnitude| {
            let offset = magnitude * mean.signum();
            (self.offset_cost(plane, is_edge, tally, offset) + magnitude as f32, offset as i8)
        });
        priced.fold((0.0, 0), |best, other| if other.0 < best.0 { other } else { best })
    }

    fn edge_offsets(&self, plane: usize, statistics: &Statistics, class: u8) -> Offsets {
        let tallies = statistics.edges[usize::from(class)];
        let values = std::array::from_fn(|index| {
            self.best_offset(plane, tallies[index], if index < 2 { (0, 1) } else { (-1, 0) }).1
        });
        Offsets { classifier: Classifier::Edges(class), values }
    }

    fn band_offsets(&self, plane: usize, statistics: &Statistics) -> Offsets {
        let bands = statistics.bands.map(|tally| self.best_offset(plane, tally, (-1, 1)));
        let runs = bands.windows(4).map(|run| run.iter().map(|band| band.0).sum::<f32>());
        let position = runs.enumerate().min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(position, _)| position);
        Offsets {
            classifier: Classifier::Bands(position as u8),
            values: std::array::from_fn(|index| bands[position + index].1),
        }
    }
}
