//! Records the writes that take a picture to the device.

use bytemuck::Pod;
use hevc_me_dsp::Sample;

use super::layout::Layout;
use super::wire::{MOST_NEIGHBOURS, PADDING, Places, ROW_STATE_WORDS};
use super::{Denoising, Given, Wanted};
use crate::runtime::{Buffer, Recording};

pub(super) struct Uploader<'a> {
    pub recording: &'a mut Recording,
    pub memory: &'a Buffer,
    pub layout: Layout,
}

impl Uploader<'_> {
    pub fn fill_slot<S: Sample>(&mut self, slot: usize, Given { planes, motion, .. }: &Given<S>) {
        let layout = self.layout;
        for (index, plane) in planes.iter().enumerate() {
            let place = [layout.planes_of(slot) as usize + layout.plane_start(index), layout.stride(index)];
            self.recording.write_block(
                self.memory,
                place.map(|words| 4 * words),
                plane,
                plane.bounds().grown([PADDING; 2]),
            );
        }
        match motion {
            Some([]) => self.write(layout.motion_of(slot), &vec![[0_u32; 3]; layout.blocks(16)]),
            Some(motion) => self.write(layout.motion_of(slot), motion),
            None => {}
        }
    }

    pub fn fill_bench<S>(&mut self, places: &Places, wanted: &Wanted<S>) {
        let layout = self.layout;
        if let Some(hints) = wanted.hints {
            self.recording.write_list(self.memory, 4 * places.hints as usize, hints);
        }
        self.write(places.seeds, wanted.seeds);
        self.write(places.wanted_qps, wanted.qps);
        // A row starts from the second CTU of the row above, if that has two (9.3.1).
        for row in 0..if layout.grid.columns() > 1 { 1 } else { layout.rows() } {
            self.write(places.row_states + (row * ROW_STATE_WORDS) as u32, wanted.probabilities);
        }
    }

    /// `planes` are the places of the neighbours.
    pub fn fill_denoising<S>(
        &mut self,
        first_word: u32,
        Denoising { neighbours, strengths }: &Denoising<S>,
        planes: &[u32],
    ) {
        let mut words: Vec<_> =
            planes.iter().zip(neighbours).flat_map(|(&planes, neighbour)| [planes, neighbour.weight]).collect();
        words.resize(2 * MOST_NEIGHBOURS, 0);
        let mut pieces = vec![bytemuck::cast_slice::<_, u8>(&words), bytemuck::cast_slice(strengths)];
        pieces.extend(neighbours.iter().map(|neighbour| bytemuck::cast_slice(neighbour.vectors)));
        self.write(first_word, &pieces.concat());
    }

    fn write<T: Pod>(&mut self, first_word: u32, values: &[T]) {
        self.recording.write_values(self.memory, 4 * first_word as usize, values);
    }
}
