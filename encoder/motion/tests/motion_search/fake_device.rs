//! A device that computes with the twins, and fails on cue.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use hevc_me_dsp::{Plane, Sample, Simd};
use hevc_me_gpu::twin::{self, Inputs};
use hevc_me_gpu::{
    Backend, BlockSatds, BlockSearch, Costing, Device, DeviceInfo, Error, Outcome, PackedHint, PictureId, Result,
    ScoutBlock, ScoutJob, Scouted,
};
use hevc_me_motion::{Satds, SearchPicture, scout};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Lost,
    OutOfMemory,
    ZeroMatches,
    ZeroHints,
    WrongVectors,
    WrongBiCosts,
    WrongIntraCosts,
    Panic,
    ZeroField,
    WildField,
    ZeroSatds,
}

/// Each fault of a search, and what the user is told of it.
pub const FAULTS: [(Fault, &str); 8] = [
    (Fault::Lost, "was lost"),
    (Fault::OutOfMemory, "out of memory"),
    (Fault::ZeroMatches, "wrong result"),
    (Fault::ZeroHints, "wrong result"),
    (Fault::WrongVectors, "wrong result"),
    (Fault::WrongBiCosts, "wrong result"),
    (Fault::WrongIntraCosts, "wrong result"),
    (Fault::Panic, "panicked: injected"),
];

/// What a device was asked.
#[derive(Debug, Default)]
pub struct Usage {
    pub uploads: usize,
    pub releases: usize,
    pub jobs: usize,
}

pub struct FakeDevice {
    pub info: DeviceInfo,
    /// Strikes every scout, or from the third search on.
    pub fault: Option<Fault>,
    /// The most pictures that it can hold.
    pub room: usize,
    pub usage: Arc<Mutex<Usage>>,
    pictures: HashMap<PictureId, Plane<u8>>,
    fields: VecDeque<Scouted>,
    outcomes: VecDeque<Result<Outcome>>,
}

/// What a device should answer to the job with this index.
pub fn scouted(jobs: &[ScoutJob], index: usize, picture_of: impl Fn(PictureId) -> SearchPicture) -> Scouted {
    let ScoutJob { picture, finest_level, costing, .. } = jobs[index];
    let (picture, is_second) = (picture_of(picture), costing == Costing::Second);
    let references: Vec<_> =
        jobs[index - usize::from(is_second)..=index].iter().map(|job| picture_of(job.reference)).collect();
    let fields: Vec<_> = references.iter().map(|reference| scout(&picture, reference, finest_level)).collect();
    let (links, field): (Vec<_>, _) = (references.iter().zip(&fields).collect(), &fields[fields.len() - 1]);
    let places = || (0..field.rows()).flat_map(|row| (0..field.columns()).map(move |column| (column, row)));
    let mut satds = Satds::new(&picture, finest_level);
    let measure = |place| {
        let (inter, intra) = (satds.inter(place, &links).map(u32::from), satds.intra(place).into());
        BlockSatds { inter: inter[links.len() - 1], mean: inter[2], intra: if is_second { 0 } else { intra } }
    };
    Scouted {
        blocks: places()
            .map(|(column, row)| ScoutBlock { mv: field.vector(column, row), sad: field.sad(column, row) })
            .collect(),
        satds: places().filter(|_| costing != Costing::None).map(measure).collect(),
    }
}

/// What a failure of one refining kernel would do to a hint.
fn spoil(packed: &mut PackedHint, fault: Fault) {
    let mut hint = packed.unpack();
    match fault {
        Fault::ZeroHints => hint = <PackedHint as bytemuck::Zeroable>::zeroed().unpack(),
        Fault::WrongVectors => hint.motion[0].mv.x = i16::MAX,
        Fault::WrongBiCosts => hint.bi_satd ^= 1,
        Fault::WrongIntraCosts => hint.intra_satd ^= 1,
        _ => {}
    }
    *packed = hint.into();
}

impl FakeDevice {
    pub fn new(backend: Backend) -> Self {
        let (name, driver) = ("Fake 1".to_owned(), "1.0".to_owned());
        let info = DeviceInfo { backend, index: 0, name, driver, software: false, nvidia: false };
        Self {
            info,
            fault: None,
            room: usize::MAX,
            usage: Arc::default(),
            pictures: HashMap::new(),
            fields: VecDeque::new(),
            outcomes: VecDeque::new(),
        }
    }
}

impl Device for FakeDevice {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn upload(&mut self, id: PictureId, luma: &Plane<u8>) -> Result<()> {
        if self.pictures.len() == self.room {
            return Err(Error::OutOfMemory("it is full".to_owned()));
        }
        let mut plane = Plane::new(luma.width(), luma.height(), 0);
        u8::kernels(Simd::Best).copy(plane.view_mut(plane.bounds()), luma.view(luma.bounds()));
        self.pictures.insert(id, plane);
        self.usage.lock().unwrap().uploads += 1;
        Ok(())
    }

    fn release(&mut self, id: PictureId) {
        self.pictures.remove(&id).expect("only an uploaded picture is released");
        self.usage.lock().unwrap().releases += 1;
    }

    fn submit(&mut self, jobs: &[BlockSearch]) -> Result<()> {
        for job in jobs {
            let references: Vec<_> =
                job.references.iter().map(|reference| &self.pictures[&reference.picture]).collect();
            let inputs = Inputs { job, picture: &self.pictures[&job.picture], references: &references };
            let mut outcome = Ok(twin::run(u8::kernels(Simd::Best), inputs));
            self.usage.lock().unwrap().jobs += 1;
            match (self.fault.filter(|_| self.usage.lock().unwrap().jobs > 2), &mut outcome) {
                (Some(Fault::Lost), _) => outcome = Err(Error::Lost("injected".to_owned())),
                (Some(Fault::OutOfMemory), _) => return Err(Error::OutOfMemory("injected".to_owned())),
                (Some(Fault::Panic), _) => panic!("injected"),
                (Some(Fault::ZeroMatches), Ok(outcome)) => outcome.matches[0].fill(bytemuck::Zeroable::zeroed()),
                (Some(fault), Ok(outcome)) => outcome.hints.iter_mut().flatten().for_each(|hint| spoil(hint, fault)),
                _ => {}
            }
            self.outcomes.push_back(outcome);
        }
        Ok(())
    }

    fn scout(&mut self, jobs: &[ScoutJob]) -> Result<()> {
        for index in 0..jobs.len() {
            let picture_of = |id| SearchPicture::new(Simd::Plain, self.pictures[&id].view(self.pictures[&id].bounds()));
            let mut found = scouted(jobs, index, picture_of);
            match self.fault {
                Some(Fault::ZeroField) => found.blocks.fill(bytemuck::Zeroable::zeroed()),
                Some(Fault::WildField) => found.blocks[1].mv.x = i16::MAX,
                Some(Fault::ZeroSatds) => found.satds.fill(bytemuck::Zeroable::zeroed()),
                _ => {}
            }
            self.fields.push_back(found);
        }
        Ok(())
    }

    fn collect_scout(&mut self) -> Result<Option<Scouted>> {
        Ok(self.fields.pop_front())
    }

    fn is_ready(&mut self) -> Result<bool> {
        Ok(true)
    }

    fn collect(&mut self) -> Result<Option<Outcome>> {
        self.outcomes.pop_front().transpose()
    }
}
