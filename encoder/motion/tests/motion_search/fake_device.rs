//! A device that computes with the twins, and fails on cue.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use hevc_me_dsp::{Plane, Sample, Simd, View};
use hevc_me_gpu::twin::{self, Inputs};
use hevc_me_gpu::{
    Backend, BlockSearch, Device, DeviceInfo, Error, Outcome, PackedHint, PictureId, Result, ScoutBlock, ScoutJob,
};
use hevc_me_motion::{CoarseField, SearchPicture, scout};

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
    pub usage: Arc<Mutex<Usage>>,
    pictures: HashMap<PictureId, Plane<u8>>,
    fields: VecDeque<Vec<ScoutBlock>>,
    outcomes: VecDeque<Result<Outcome>>,
}

/// A field as a device gives it.
pub fn blocks(field: &CoarseField) -> Vec<ScoutBlock> {
    let places = (0..field.rows()).flat_map(|row| (0..field.columns()).map(move |column| (column, row)));
    places.map(|(column, row)| ScoutBlock { mv: field.vector(column, row), sad: field.sad(column, row) }).collect()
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

    fn upload(&mut self, id: PictureId, luma: View<u8>) -> Result<()> {
        let mut plane = Plane::new(luma.width(), luma.height(), 0);
        u8::kernels(Simd::Best).copy(plane.view_mut(plane.bounds()), luma);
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
        for job in jobs {
            let [picture, reference] = [job.picture, job.reference].map(|id| &self.pictures[&id]);
            let [picture, reference] =
                [picture, reference].map(|plane| SearchPicture::new(Simd::Plain, plane.view(plane.bounds())));
            let mut field = blocks(&scout(&picture, &reference, job.finest_level));
            match self.fault {
                Some(Fault::ZeroField) => field.fill(bytemuck::Zeroable::zeroed()),
                Some(Fault::WildField) => field[1].mv.x = i16::MAX,
                _ => {}
            }
            self.fields.push_back(field);
        }
        Ok(())
    }

    fn collect_scout(&mut self) -> Result<Option<Vec<ScoutBlock>>> {
        Ok(self.fields.pop_front())
    }

    fn is_ready(&mut self) -> Result<bool> {
        Ok(true)
    }

    fn collect(&mut self) -> Result<Option<Outcome>> {
        self.outcomes.pop_front().transpose()
    }
}
