//! Gives a picture its room in the coder's memory, and takes up what the device lacks.

use hevc_me_dsp::Sample;

use super::layout::Layout;
use super::store::{BatchName, Owner, Store};
use super::upload::Uploader;
use super::wire::{MOST_NEIGHBOURS, Places};
use super::{Filters, Given, Reference, Wanted};
use crate::runtime::{Buffer, Recording};
use crate::{Error, Gpu, Result};

/// The memory holds so many pictures, if the device has room and that stays under so many bytes.
const MOST_PICTURES: usize = 96;
const MOST_BYTES: usize = 4000 << 20;
const FEWEST_PICTURES: usize = 4;
/// The most slots that one picture takes: its source before and after denoising, its samples before and after SAO, five
/// references, and the frames that it is denoised with.
const MOST_SLOTS_OF_A_PICTURE: usize = 9 + MOST_NEIGHBOURS;
/// Slots for the references that wait for their last readers.
const RESTING_SLOTS: usize = 20;

/// What a picture holds of the memory while it is on the device.
pub(super) struct Lease {
    bench: usize,
    slots: Vec<usize>,
}

/// The one buffer that all pictures share, and who has which part of it.
pub(super) struct Memory {
    pub buffer: Buffer,
    layout: Layout,
    store: Store,
    /// The first word of each.
    free_benches: Vec<usize>,
}

/// The batch that takes a picture up.
pub(super) struct Carrier<'a> {
    pub recording: &'a mut Recording,
    pub name: BatchName,
    /// For each lane, how many of its batches have ended.
    pub ended: &'a [usize],
}

impl Memory {
    /// No more than `pictures` will be coded.
    pub fn new(gpu: &Gpu, layout: Layout, pictures: usize) -> Result<Self> {
        // Every picture has a source and a reconstruction, and some have SAO.
        let slots = |pictures: usize| pictures * 9 / 4 + MOST_SLOTS_OF_A_PICTURE + RESTING_SLOTS;
        let (slot_words, bench_words) = (layout.motion_of(1) as usize, layout.bench(0).1);
        let bytes = |pictures: usize| 4 * (slots(pictures) * slot_words + pictures * bench_words);
        let fits = |&pictures: &usize| bytes(pictures) <= MOST_BYTES.min(gpu.largest_buffer());
        let mut pictures = (FEWEST_PICTURES..=pictures.min(MOST_PICTURES)).rfind(fits).unwrap_or(FEWEST_PICTURES);
        let buffer = loop {
            match gpu.buffer("the coder's pictures", bytes(pictures)) {
                Err(Error::OutOfMemory(_)) if pictures > FEWEST_PICTURES => {
                    pictures = FEWEST_PICTURES.max(pictures / 2)
                }
                outcome => break outcome?,
            }
        };
        let free_benches =
            (0..pictures).rev().map(|bench| slots(pictures) * slot_words + bench * bench_words).collect();
        Ok(Self { buffer, layout, store: Store::new(slots(pictures)), free_benches })
    }

    /// A picture that is not the oldest leaves room for that one. Else those ahead could fill the memory with
    /// references, and leave none for the pictures that have yet to read them.
    pub fn has_room(&self, is_oldest: bool) -> bool {
        let (benches, slots) = if is_oldest { (1, 0) } else { (2, RESTING_SLOTS) };
        self.free_benches.len() >= benches && self.store.spare() >= slots + MOST_SLOTS_OF_A_PICTURE
    }

    /// There must be room.
    pub fn admit<S: Sample>(&mut self, wanted: &Wanted<S>, carrier: &mut Carrier) -> (Places, Lease) {
        let layout = self.layout;
        let mut lease = Lease { bench: self.free_benches.pop().expect("the room was counted"), slots: Vec::new() };
        let mut places = layout.bench(lease.bench).0;
        for (index, reference) in wanted.references.iter().enumerate() {
            let slot = match reference {
                Reference::Given(given) => self.slot_of(given, carrier),
                Reference::Kept(kept) => kept.progress().home.expect("a picture is due only after its references").1,
            };
            places.references[index] = self.hold(slot, &mut lease);
            if index == wanted.slice.collocated_entry() {
                places.collocated = layout.motion_of(slot);
            }
        }
        let source = self.slot_of(&wanted.source, carrier);
        places.source = self.hold(source, &mut lease);
        if let Some(denoising) = &wanted.denoising {
            let mut planes = Vec::new();
            for neighbour in &denoising.neighbours {
                let slot = self.slot_of(&neighbour.source, carrier);
                planes.push(self.hold(slot, &mut lease));
            }
            self.uploader(carrier).fill_denoising(places.denoising, denoising, &planes);
            (places.noisy, places.neighbours, places.source) =
                (places.source, planes.len() as u32, self.scratch(&mut lease));
        }

        let own = self.store.take(Some(&(wanted.kept.shared.clone() as Owner)), None);
        wanted.kept.progress().home = Some((carrier.name.0, own));
        (places.filtered, places.motion) = (self.hold(own, &mut lease), layout.motion_of(own));
        places.samples = places.filtered;
        match wanted.filters {
            Filters::None => (places.filtered, places.offsets) = (0, 0),
            Filters::Deblocking => places.offsets = 0,
            Filters::Offsets => places.samples = self.scratch(&mut lease),
        }
        if wanted.hints.is_empty() {
            places.hints = 0;
        }
        self.uploader(carrier).fill_bench(&places, wanted);
        (places, lease)
    }

    pub fn give_back(&mut self, lease: Lease) {
        self.free_benches.push(lease.bench);
        lease.slots.into_iter().for_each(|slot| self.store.release(slot));
    }

    /// Returns the place of the slot's planes.
    fn hold(&mut self, slot: usize, lease: &mut Lease) -> u32 {
        self.store.hold(slot);
        lease.slots.push(slot);
        self.layout.planes_of(slot)
    }

    /// The place of planes that only this picture uses.
    fn scratch(&mut self, lease: &mut Lease) -> u32 {
        let slot = self.store.take(None, None);
        self.hold(slot, lease)
    }

    /// Takes a picture up, unless it is there. Another lane's upload is there only once its batch has ended.
    fn slot_of<S: Sample>(&mut self, given: &Given<S>, carrier: &mut Carrier) -> usize {
        let is_visible = |(lane, number): BatchName| lane == carrier.name.0 || number < carrier.ended[lane];
        self.store.find(&given.owner, is_visible).unwrap_or_else(|| {
            let slot = self.store.take(Some(&given.owner), Some(carrier.name));
            self.uploader(carrier).fill_slot(slot, given);
            slot
        })
    }

    fn uploader<'a>(&'a self, carrier: &'a mut Carrier) -> Uploader<'a> {
        Uploader { recording: carrier.recording, memory: &self.buffer, layout: self.layout }
    }
}
