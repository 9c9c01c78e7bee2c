//! A call of every kernel at every size, for the tests and the benchmark.

use hevc_me_dsp::deblock::Direction;
use hevc_me_dsp::inter::Phase;
use hevc_me_dsp::sao::{Classifier, Offsets};
use hevc_me_dsp::scan::{Order, Scan};
use hevc_me_dsp::transform::{Extent, Transform};
use hevc_me_dsp::{Kernels, Rect, Sample, ViewMut};

use crate::input::{Input, Output};

pub type Call<S> = dyn Fn(&dyn Kernels<S>, &Input<S>, &mut Output<S>);

/// Named calls.
pub struct Cases<S>(pub Vec<(String, Box<Call<S>>)>);

impl<S: Sample> Cases<S> {
    pub fn all() -> Self {
        let mut cases = Self(Vec::new());
        let sides = [4, 8, 12, 16, 24, 32, 48, 64];
        for (width, height) in sides.into_iter().flat_map(|width| sides.map(|height| (width, height))) {
            cases.blocks(width, height);
            if width == height || width.min(height) <= 8 {
                cases.interpolation(width, height);
            }
        }
        // Taller than the space between the two passes of a wide filter.
        cases.interpolation(16, 66);
        for size in [4, 8, 16, 32] {
            cases.intra(size);
            cases.residual(size);
        }
        for segments in [1, 2, 3, 4, 7, 16] {
            cases.deblocking(segments);
        }
        for (width, height) in [(1, 1), (7, 3), (17, 8), (31, 32), (32, 32), (33, 5), (63, 63), (64, 64)] {
            cases.any_size(width, height);
        }
        cases
    }

    fn add(&mut self, name: String, call: impl Fn(&dyn Kernels<S>, &Input<S>, &mut Output<S>) + 'static) {
        self.0.push((name, Box::new(call)));
    }

    fn blocks(&mut self, w: usize, h: usize) {
        self.add(format!("copy {w}x{h}"), move |k, input, out| k.copy(out.block(w, h), input.blocks(w, h).1));
        self.add(format!("average {w}x{h}"), move |k, input, out| {
            let (a, b) = input.blocks(w, h);
            k.average(out.block(w, h), a, b);
        });
        for (measure, name) in ["sad", "sse", "satd", "roughness", "moments"].into_iter().enumerate() {
            self.add(format!("{name} {w}x{h}"), move |k, input, out| {
                let (a, b) = input.blocks(w, h);
                (out.numbers[0], out.numbers[1]) = match measure {
                    0 => (k.sad(a, b), 0),
                    1 => (k.sse(a, b), 0),
                    2 => (k.satd(a, b), 0),
                    3 => (k.roughness(a), 0),
                    _ => k.moments(a),
                };
            });
        }
        if (w | h).is_multiple_of(8) {
            self.add(format!("satd_by_tiles {w}x{h}"), move |k, input, out| {
                let (a, b) = input.blocks(w, h);
                out.numbers[0] = k.satd_by_tiles(a, b, ViewMut::new(&mut out.numbers[1..], 8, w / 8, h / 8));
            });
            self.add(format!("gradient_sums {w}x{h}"), move |k, input, out| {
                let sums = k.gradient_sums(input.blocks(w + 2, h + 2).0, input.blocks(w, h).1);
                out.numbers[..3].copy_from_slice(&sums.terms.map(i32::cast_unsigned));
                out.numbers[3..9].copy_from_slice(&sums.products.map(i32::cast_unsigned));
            });
        }
        for (weights, name) in ["blend", "blend_weighted_one", "blend_weighted_two"].into_iter().enumerate() {
            self.add(format!("{name} {w}x{h}"), move |k, input, out| match (weights, input.wide_blocks(w, h)) {
                (0, [a, b]) => k.blend(out.block(w, h), a, b),
                (1, [a, _]) => k.blend_weighted_one(out.block(w, h), a, input.weights[0]),
                (_, [a, b]) => k.blend_weighted_two(out.block(w, h), a, b, input.weights),
            });
        }
    }

    fn interpolation(&mut self, w: usize, h: usize) {
        let (luma, chroma) = (Rect::new(5, 5, w + 7, h + 7), Rect::new(5, 5, w + 3, h + 3));
        for (x, y) in (0..16).map(|index| (index % 4, index / 4)) {
            let phase = Phase { x, y };
            self.add(format!("predict_luma {w}x{h} phase {x},{y}"), move |k, input, out| {
                k.predict_luma(out.block(w, h), input.pictures[1].view(luma), phase);
            });
            self.add(format!("interpolate_luma {w}x{h} phase {x},{y}"), move |k, input, out| {
                k.interpolate_luma(out.wide_block(w, h), input.pictures[1].view(luma), phase);
            });
        }
        for (x, y) in (0..8).flat_map(|phase| [(phase, 0), (0, phase), (phase, phase)]).skip(2) {
            let phase = Phase { x, y };
            self.add(format!("predict_chroma {w}x{h} phase {x},{y}"), move |k, input, out| {
                k.predict_chroma(out.block(w, h), input.pictures[1].view(chroma), phase);
            });
            self.add(format!("interpolate_chroma {w}x{h} phase {x},{y}"), move |k, input, out| {
                k.interpolate_chroma(out.wide_block(w, h), input.pictures[1].view(chroma), phase);
            });
        }
    }

    fn intra(&mut self, n: usize) {
        self.add(format!("smooth_edges {n}x{n}"), move |k, input, out| {
            k.smooth_edges(&mut out.edges, n);
            // What follows the 2N neighbours means nothing.
            out.edges.smoothed.above[2 * n + 1..].copy_from_slice(&input.edges.smoothed.above[2 * n + 1..]);
            out.edges.smoothed.left[2 * n + 1..].copy_from_slice(&input.edges.smoothed.left[2 * n + 1..]);
        });
        let modes: [u8; 35] = std::array::from_fn(|mode| mode as u8);
        self.add(format!("intra_costs {n}x{n} all modes"), move |k, input, out| {
            k.intra_costs(input.blocks(n, n).1, &input.edges, &modes, &mut out.numbers[..35]);
        });
        for mode in modes {
            self.add(format!("predict_intra_luma {n}x{n} mode {mode}"), move |k, input, out| {
                k.predict_intra_luma(out.block(n, n), &input.edges, mode);
            });
            self.add(format!("predict_intra_chroma {n}x{n} mode {mode}"), move |k, input, out| {
                k.predict_intra_chroma(out.block(n, n), &input.edges, mode);
            });
        }
    }

    fn residual(&mut self, n: usize) {
        for &transform in &[Transform::Dct, Transform::Dst][..if n == 4 { 2 } else { 1 }] {
            self.add(format!("forward_transform {n}x{n} {transform:?}"), move |k, input, out| {
                let [source, prediction] = [0, 1].map(|index| input.pictures[index].view(Rect::square(0, 0, n)));
                k.forward_transform(source, prediction, transform, &mut out.words);
            });
            for (columns, rows) in [(1, 1), (1, 2), (4, 4), (5, 3), (8, 8), (2, 9), (13, 17), (n, n)] {
                let extent = Extent { columns: columns.min(n), rows: rows.min(n) };
                let name = format!("inverse_transform {n}x{n} {transform:?} extent {columns},{rows}");
                self.add(name, move |k, input, out| {
                    let mut block = [0; 1024];
                    for y in 0..extent.rows {
                        block[y * n..][..extent.columns]
                            .copy_from_slice(&input.coefficients[y * n..][..extent.columns]);
                    }
                    k.inverse_transform(out.block(n, n), &block, transform, extent);
                });
            }
        }
        for order in [Order::Diagonal, Order::Horizontal, Order::Vertical] {
            self.add(format!("quantise {n}x{n} {order:?}"), move |k, input, out| {
                k.quantise(&input.coefficients, Scan::of(n.ilog2(), order), input.quantiser, &mut out.levels);
            });
        }
    }

    fn deblocking(&mut self, segments: usize) {
        for direction in [Direction::Vertical, Direction::Horizontal] {
            let size = move |depth| {
                if direction == Direction::Vertical { (depth, 4 * segments) } else { (4 * segments, depth) }
            };
            self.add(format!("deblock_luma {} {direction:?}", 4 * segments), move |k, input, out| {
                k.deblock_luma(out.block(size(8).0, size(8).1), direction, &input.strengths[..segments]);
            });
            self.add(format!("deblock_chroma {} {direction:?}", 4 * segments), move |k, input, out| {
                k.deblock_chroma(out.block(size(4).0, size(4).1), direction, &input.limits[..segments]);
            });
        }
    }

    fn any_size(&mut self, w: usize, h: usize) {
        self.add(format!("copy {w}x{h} any"), move |k, input, out| k.copy(out.block(w, h), input.blocks(w, h).1));
        let (half_w, half_h) = (w.min(47), h.min(47));
        self.add(format!("halve {half_w}x{half_h}"), move |k, input, out| {
            k.halve(out.block(half_w, half_h), input.blocks(2 * half_w, 2 * half_h).1);
        });
        let bordered = Rect::new(0, 0, w + 2, h + 2);
        for bands in [false, true] {
            self.add(format!("sao_statistics {w}x{h} bands {bands}"), move |k, input, out| {
                out.statistics = k.sao_statistics(input.blocks(w, h).1, input.pictures[0].view(bordered), bands);
            });
        }
        for classifier in (0..4).map(Classifier::Edges).chain([0, 13, 30].map(Classifier::Bands)) {
            self.add(format!("sao_apply {w}x{h} {classifier:?}"), move |k, input, out| {
                let offsets = Offsets { classifier, values: input.offsets };
                k.sao_apply(out.block(w, h), input.pictures[1].view(bordered), offsets);
            });
        }
    }
}
