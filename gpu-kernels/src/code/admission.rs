//! Gives a picture its room in the coder's memory, and takes up what the device lacks.

use std::sync::{Arc, Mutex};

use hevc_me_dsp::Sample;

use super::layout::Layout;
use super::output::Output;
use super::store::{Owner, Store};
use super::tables::Tables;
use super::upload::Uploader;
use super::wire::{self, MOST_NEIGHBOURS, MOST_PICTURES, Places, RowCounters};
use super::{Filters, Given, Reference, Wanted};
use crate::runtime::{Buffer, Lane, Recording};
use crate::{Error, Gpu, Result};

/// What the memory may take for each luma sample of a picture, and the bounds on that. With the search's memory and the
/// driver's, the device then holds under 2 GB at 1080p.
const BYTES_PER_SAMPLE: usize = 510;
const LEAST_BUDGET: usize = 500 << 20;
const MOST_BUDGET: usize = 4000 << 20;
/// Likewise, what it leaves for the search, which allocates later and cannot do without its first pictures and one batch.
const SPARE_PER_SAMPLE: usize = 96;
const LEAST_SPARE: usize = 96 << 20;
const FEWEST_PICTURES: usize = 4;
/// The most slots that one picture takes: its source before and after denoising, its samples before and after SAO, five
/// references, and the frames that it is denoised with.
const MOST_SLOTS_OF_A_PICTURE: usize = 9 + MOST_NEIGHBOURS;
/// Slots for the references that wait for their last readers.
const RESTING_SLOTS: usize = 20;

/// What a picture holds of the memory while it is on the device.
pub(super) struct Lease {
    pub bench: usize,
    pub output: Mutex<Output>,
    source: usize,
    slots: Vec<usize>,
}

/// What the kernels bind.
#[derive(Clone)]
pub(super) struct Buffers {
    tables: Buffer,
    /// A [`wire::Picture`] for each bench.
    pictures: Buffer,
    pub memory: Buffer,
    pub progress: Buffer,
}

impl Buffers {
    pub fn bound(&self) -> [&Buffer; 4] {
        [&self.tables, &self.pictures, &self.memory, &self.progress]
    }
}

/// The buffers that all pictures share, and who has which part of them.
pub(super) struct Memory {
    pub buffers: Buffers,
    layout: Layout,
    store: Store,
    /// In words.
    first_bench: usize,
    free_benches: Vec<usize>,
    /// Those of finished pictures, which may still be on the list of a launch.
    returned: Vec<Arc<Lease>>,
}

impl Memory {
    /// No more than `pictures` will be coded.
    pub fn new(gpu: &Gpu, lane: &mut Lane, layout: Layout, pictures: usize) -> Result<Self> {
        // Every picture has a source and a reconstruction, and some have SAO.
        let slots = |pictures: usize| pictures * 9 / 4 + MOST_SLOTS_OF_A_PICTURE + RESTING_SLOTS;
        let bytes = |pictures: usize| 4 * (layout.slot_start(slots(pictures)) + pictures * layout.bench(0).1);
        let samples = layout.grid.width * layout.grid.height;
        let budget = (BYTES_PER_SAMPLE * samples).clamp(LEAST_BUDGET, MOST_BUDGET);
        let spare = LEAST_SPARE.max(SPARE_PER_SAMPLE * samples);
        let fits = |&pictures: &usize| bytes(pictures) <= budget.min(gpu.largest_buffer());
        let mut pictures = (FEWEST_PICTURES..=pictures.min(MOST_PICTURES)).rfind(fits).unwrap_or(FEWEST_PICTURES);
        let memory = loop {
            match gpu.buffer_leaving("the coder's pictures", bytes(pictures), spare) {
                Err(Error::OutOfMemory(_)) if pictures > FEWEST_PICTURES => {
                    pictures = FEWEST_PICTURES.max(pictures * 3 / 4)
                }
                outcome => break outcome?,
            }
        };
        let buffers = Buffers {
            tables: gpu.buffer("the coder's tables", size_of::<Tables>())?,
            pictures: gpu.buffer("the coder's jobs", pictures * size_of::<wire::Picture>())?,
            memory,
            progress: gpu.buffer("the coder's progress", 4 * layout.counters_of(slots(pictures)) as usize)?,
        };
        let mut recording = lane.record();
        recording.write_values(&buffers.tables, 0, &[Tables::new()]);
        recording.write_values(&buffers.progress, 0, &vec![RowCounters::after(layout.grid.columns()); layout.rows()]);
        lane.submit(recording)?.wait()?;
        Ok(Self {
            buffers,
            layout,
            store: Store::new(slots(pictures)),
            first_bench: layout.slot_start(slots(pictures)),
            free_benches: (0..pictures).rev().collect(),
            returned: Vec::new(),
        })
    }

    /// A picture that is not the oldest leaves room for that one. Else those ahead could fill the memory with
    /// references, and leave none for the pictures that have yet to read them.
    pub fn has_room(&self, is_oldest: bool) -> bool {
        let (benches, slots) = if is_oldest { (1, 0) } else { (2, RESTING_SLOTS) };
        self.free_benches.len() >= benches && self.store.spare() >= slots + MOST_SLOTS_OF_A_PICTURE
    }

    /// There must be room. The slots that it needs only until the recording has ended are added to `borrowed`.
    pub fn admit<S: Sample>(
        &mut self,
        wanted: &Wanted<S>,
        recording: &mut Recording,
        borrowed: &mut Vec<usize>,
    ) -> (Places, Lease) {
        let (layout, bench) = (self.layout, self.free_benches.pop().expect("the room was counted"));
        let (mut places, mut slots) = (layout.bench(self.first_bench + bench * layout.bench(0).1).0, Vec::new());
        for (index, reference) in wanted.references.iter().enumerate() {
            let slot = match reference {
                Reference::Given(given) => self.slot_of(given, recording),
                Reference::Kept(kept) => {
                    let slot = kept.progress().slot.expect("a picture is due only after its references");
                    places.awaited[index] = layout.counters_of(slot);
                    slot
                }
            };
            places.references[index] = self.hold(slot, &mut slots);
            if index == wanted.slice.collocated_entry() {
                places.collocated = layout.motion_of(slot);
            }
        }
        let mut source = self.slot_of(&wanted.source, recording);
        if let Some(denoising) = &wanted.denoising {
            places.noisy = self.hold(source, borrowed);
            let mut planes = Vec::new();
            for neighbour in &denoising.neighbours {
                let slot = self.slot_of(&neighbour.source, recording);
                planes.push(self.hold(slot, borrowed));
            }
            self.uploader(recording).fill_denoising(places.denoising, denoising, &planes);
            (places.neighbours, source) = (planes.len() as u32, self.store.take(None, false));
        }
        places.source = self.hold(source, &mut slots);
        self.place_results(wanted, &mut places, &mut slots);
        if wanted.hints.is_none() {
            places.hints = 0;
        }
        self.uploader(recording).fill_bench(&places, wanted);
        let Buffers { pictures, progress, .. } = &self.buffers;
        recording.write_values(progress, 4 * places.counters as usize, &vec![RowCounters::after(0); layout.rows()]);
        let picture = wire::Picture { places, slice: *wanted.slice };
        recording.write_values(pictures, bench * size_of_val(&picture), &[picture]);
        (places, Lease { bench, output: Mutex::new(Output::new(layout, places.output)), source, slots })
    }

    fn place_results<S>(&mut self, wanted: &Wanted<S>, places: &mut Places, slots: &mut Vec<usize>) {
        let own = self.store.take(Some(&(wanted.kept.shared.clone() as Owner)), false);
        wanted.kept.progress().slot = Some(own);
        (places.motion, places.counters) = (self.layout.motion_of(own), self.layout.counters_of(own));
        places.filtered = self.hold(own, slots);
        places.samples = places.filtered;
        match wanted.filters {
            Filters::None => (places.filtered, places.offsets) = (0, 0),
            Filters::Deblocking => places.offsets = 0,
            Filters::Offsets => {
                let unfiltered = self.store.take(None, false);
                places.samples = self.hold(unfiltered, slots);
            }
        }
    }

    /// For a picture whose results have been read. It takes effect in [`Memory::reclaim`].
    pub fn give_back(&mut self, lease: Arc<Lease>) {
        self.returned.push(lease);
    }

    /// Frees what has been given back, and is on the list of no launch.
    pub fn reclaim(&mut self) {
        for lease in std::mem::take(&mut self.returned) {
            match Arc::try_unwrap(lease) {
                Ok(Lease { bench, source, slots, .. }) => {
                    self.free_benches.push(bench);
                    self.store.expect_no_more_use(source);
                    self.release(slots);
                }
                Err(listed) => self.returned.push(listed),
            }
        }
    }

    pub fn release(&mut self, slots: Vec<usize>) {
        slots.into_iter().for_each(|slot| self.store.release(slot));
    }

    /// Adds the slot to those that are `held`, and returns the place of its planes.
    fn hold(&mut self, slot: usize, held: &mut Vec<usize>) -> u32 {
        self.store.hold(slot);
        held.push(slot);
        self.layout.planes_of(slot)
    }

    /// Takes a picture up, unless it is there.
    fn slot_of<S: Sample>(&mut self, given: &Given<S>, recording: &mut Recording) -> usize {
        self.store.find(&given.owner).unwrap_or_else(|| {
            let slot = self.store.take(Some(&given.owner), true);
            self.uploader(recording).fill_slot(slot, given);
            slot
        })
    }

    fn uploader<'a>(&'a self, recording: &'a mut Recording) -> Uploader<'a> {
        Uploader { recording, memory: &self.buffers.memory, layout: self.layout }
    }
}
