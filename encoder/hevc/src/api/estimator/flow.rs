//! Dense flow, from a vector for each block.

use super::{BlockMotion, VectorField};

/// A position among the centres of blocks: the two on either side, and how far it is from the first to the second.
fn among_centres(sample: usize, side: u32, count: usize) -> ([usize; 2], f32) {
    let place = ((sample as f32 + 0.5) / side as f32 - 0.5).clamp(0.0, (count - 1) as f32);
    ([place as usize, (place as usize + 1).min(count - 1)], place.fract())
}

fn mix(first: [f32; 2], second: [f32; 2], share: f32) -> [f32; 2] {
    [0, 1].map(|axis| first[axis] + share * (second[axis] - first[axis]))
}

impl VectorField {
    /// Fills rows of `width` with a vector for every sample: right, then down.
    ///
    /// The samples between the blocks' centres are interpolated. For optical flow, build the estimator with `forward` and `flow`.
    ///
    /// # Panics
    ///
    /// If `width` is 0.
    pub fn fill_flow(&self, flow: &mut [[f32; 2]], width: usize) {
        let (columns, rows) = (self.columns as usize, self.rows() as usize);
        let across: Vec<_> = (0..width).map(|x| among_centres(x, self.block_size, columns)).collect();
        let widen = |blocks: &[BlockMotion]| -> Vec<_> {
            let vectors: Vec<[f32; 2]> = blocks.iter().map(|block| block.vector().into()).collect();
            across.iter().map(|&([left, right], share)| mix(vectors[left], vectors[right], share)).collect()
        };
        let widened: Vec<_> = self.blocks.chunks(columns).map(widen).collect();
        for (y, line) in flow.chunks_mut(width).enumerate() {
            let ([upper, lower], share) = among_centres(y, self.block_size, rows);
            for ((vector, &upper), &lower) in line.iter_mut().zip(&widened[upper]).zip(&widened[lower]) {
                *vector = mix(upper, lower, share);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ramp_is_interpolated() {
        let block = |index: i32| BlockMotion { position: (0, 0), parts: [512 * (index % 5), -64], sad: 0 };
        let field = VectorField { frame: 0, block_size: 8, columns: 5, blocks: (0..25).map(block).collect() };
        let mut flow = vec![[f32::NAN; 2]; 37 * 39];
        field.fill_flow(&mut flow, 37);
        for (index, vector) in flow.into_iter().enumerate() {
            assert_eq!(vector, [((index % 37) as f32 - 3.5).clamp(0.0, 32.0), -1.0]);
        }
    }
}
