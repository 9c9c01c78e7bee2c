//! The planning thread: gives each analysed picture its references and QPs, and starts everything that it waits for.

use std::collections::BTreeMap;
use std::sync::Arc;

use hevc_me_dsp::Sample;
use hevc_me_jobs::{Gate, Promise};
use hevc_me_motion::{Hints, SearchJob, SearchOutcome, SearchReference};

use super::wavefront::{Delivery, Wavefront, priority};
use super::{Shared, denoising};
use crate::api::error::{Error, Result};
use crate::decide::{Picture, Searched, Seeds};
use crate::lookahead::{Analysed, Lookahead, Survey};
use crate::model::geometry::Square;
use crate::model::planes::{Decoded, Planes, SourcePlanes};
use crate::model::qp::{QpMap, search_lambda};
use crate::model::slice::{Slice, WeightTable};
use crate::model::structure::{PicturePlan, ReferencePlanner};
use crate::rate::RateController;

/// What may be spent on the pictures in flight, counted in their luma samples times the bytes of a sample.
const IN_FLIGHT_BUDGET: usize = 200 << 20;
/// Ten-bit video has half as many pictures in flight, but not fewer than this for that reason.
const FEWEST_DEEP: u64 = 24;
/// H.265 7.4.7.3 allows a slice 24 weight flags, and a weighted reference counts as three.
const MOST_WEIGHTED: usize = 8;

/// A picture in the decoded picture buffer.
struct Stored<S> {
    survey: Arc<Survey>,
    decoded: Arc<Promise<Arc<Decoded<S>>>>,
}

/// What a picture waits for.
struct Inputs<S> {
    source: SourcePlanes<S>,
    references: BTreeMap<u64, Arc<Decoded<S>>>,
    search: SearchOutcome,
}

pub(super) struct Planner<S: Sample> {
    shared: Arc<Shared<S>>,
    references: ReferencePlanner,
    rate: RateController,
    stored: BTreeMap<u64, Stored<S>>,
    /// The pictures released whose sizes rate control has not been told.
    unreported: u64,
}

impl<S: Sample> Planner<S> {
    pub fn new(shared: Arc<Shared<S>>) -> Self {
        let (references, rate) =
            (ReferencePlanner::new(shared.sequence.structure), RateController::new(&shared.sequence));
        Self { shared, references, rate, stored: BTreeMap::new(), unreported: 0 }
    }

    /// How many pictures are coded at once. One picture's wavefront fills about eight cores, and only for a while.
    fn in_flight(&self) -> u64 {
        let sequence = &self.shared.sequence;
        let affordable = IN_FLIGHT_BUDGET / (sequence.size.width * sequence.size.height * size_of::<S>());
        let wanted = self.rate.feedback_delay().unwrap_or((3 * sequence.settings.threads as u64 + 2).min(96));
        // At ten bits the lookahead alone holds most of a gigabyte of 1080p.
        let wanted = if S::DEPTH > 8 { (wanted / 2).max(wanted.min(FEWEST_DEEP)) } else { wanted };
        wanted.min(affordable.max(2) as u64)
    }

    pub fn run(mut self, mut lookahead: Lookahead<S>) -> Result<()> {
        loop {
            let group = lookahead.next_group(self.rate.nominal_qp())?;
            if group.is_empty() {
                self.shared.searcher.end_input();
                return Ok(());
            }
            self.make_room()?;
            self.rate.preview(&group);
            for picture in group {
                self.make_room()?;
                let plan = self.references.plan(picture.number, picture.role);
                self.release(plan, picture);
                self.unreported += 1;
            }
        }
    }

    /// Waits for the oldest pictures, and reports their sizes, until one more may be in flight.
    fn make_room(&mut self) -> Result<()> {
        while self.unreported >= self.in_flight() {
            self.rate.record(self.shared.outbox.next_size()?);
            self.unreported -= 1;
        }
        Ok(())
    }

    fn release(&mut self, plan: PicturePlan, picture: Analysed<S>) {
        self.stored.retain(|number, _| plan.stored.contains(number));
        let (qps, allowance) = self.rate.plan(&picture);
        let (searched, priority) = (searched_references(&plan, &picture), priority(&plan));
        let search = self.search_job(&plan, &picture, &searched, &qps);
        let slice =
            Slice::new(&self.shared.sequence, plan.clone(), qps.mean().round() as i32, self.weights(&plan, &picture));
        let decoded = Promise::new();
        let gate = self.gate(
            slice,
            &picture,
            (qps.clone(), searched),
            Delivery { decoded: Arc::clone(&decoded), split: None, allowance },
        );

        if !search.references.is_empty() {
            self.start_search(search, gate.another());
        }
        self.await_references(&plan, gate.another());
        if picture.role.is_reference() {
            self.stored.insert(picture.number, Stored { survey: Arc::clone(&picture.source.survey), decoded });
        }
        if picture.neighbours.is_empty() || !self.shared.sequence.varies_qp {
            return gate.contribute(|_| {});
        }
        let done = |filtered: Planes<S>| gate.contribute(|inputs| inputs.source = filtered.into());
        denoising::start(Arc::clone(&self.shared), picture, (qps, self.rate.nominal_qp()), priority, done);
    }

    /// Once a picture has all its references, only its search can hold it up.
    fn await_references(&self, plan: &PicturePlan, gate: Gate<Inputs<S>>) {
        let (searcher, coding_index) = (Arc::clone(&self.shared.searcher), plan.coding_index);
        let all = Gate::new(BTreeMap::new(), move |references| {
            searcher.hurry(coding_index);
            gate.contribute(|inputs| inputs.references = references);
        });
        for (list, index) in plan.distinct_references() {
            let (one, number) = (all.another(), plan.lists[list][index]);
            self.stored[&number].decoded.then(move |decoded| one.contribute(|all| drop(all.insert(number, decoded))));
        }
        all.contribute(|_| {});
    }

    /// The gate behind which the picture is coded.
    fn gate(
        &self,
        slice: Slice,
        picture: &Analysed<S>,
        (qps, searched): (QpMap, Vec<Searched>),
        delivery: Delivery<S>,
    ) -> Gate<Inputs<S>> {
        let inputs = Inputs {
            source: picture.source.planes.clone(),
            references: BTreeMap::new(),
            search: SearchOutcome::default(),
        };
        let (shared, forecast) = (Arc::clone(&self.shared), picture.forecast.clone());
        Gate::new(inputs, move |Inputs { source, references, search }| {
            let lists = slice
                .plan
                .lists
                .each_ref()
                .map(|list| list.iter().map(|number| Arc::clone(&references[number])).collect());
            let (sequence, kernels) = (Arc::clone(&shared.sequence), S::kernels(shared.sequence.settings.simd));
            let picture =
                Picture { sequence, kernels, slice, source, qps, forecast, lists, searched, hints: search.hints };
            Wavefront::start(shared, picture, Delivery { split: search.split, ..delivery });
        })
    }

    fn start_search(&self, job: SearchJob, gate: Gate<Inputs<S>>) {
        let shared = Arc::clone(&self.shared);
        self.shared.searcher.submit(job, move |outcome| match outcome {
            Ok(mut outcome) => {
                outcome.hints.iter_mut().for_each(Hints::shrink);
                shared.clocks.device_search.add(outcome.device_time);
                shared.clocks.cpu_search.add(outcome.cpu_time);
                gate.contribute(|inputs| inputs.search = outcome);
            }
            Err(error) => shared.outbox.fail(Error::from_search(error)),
        });
    }

    fn weights(&self, plan: &PicturePlan, picture: &Analysed<S>) -> WeightTable {
        let entries: usize = plan.lists.iter().map(|list| list.len()).sum();
        let most = if entries > MOST_WEIGHTED { MOST_WEIGHTED / 2 } else { entries };
        plan.lists.each_ref().map(|list| {
            let weights = list.iter().enumerate().map(|(index, number)| {
                let nearest =
                    picture.costs.links[usize::from(*number > plan.number)].weights.filter(|_| index < most)?;
                if index == 0 { Some(nearest) } else { picture.source.survey.weights_from(&self.stored[number].survey) }
            });
            weights.collect()
        })
    }

    fn search_job(&self, plan: &PicturePlan, picture: &Analysed<S>, searched: &[Searched], qps: &QpMap) -> SearchJob {
        let sequence = &self.shared.sequence;
        let (columns, rows) = (sequence.size.ctu_columns(), sequence.size.ctu_rows());
        let references = searched.iter().map(|&Searched { list, index, ref seeds }| {
            let number = plan.lists[list][index];
            let target =
                if index == 0 { &picture.costs.links[list].target } else { &self.stored[&number].survey.search };
            let centres =
                (0..columns * rows).map(|ctu| seeds.median(Square::ctu(ctu % columns, ctu / columns)).round());
            SearchReference { picture: Arc::clone(target), centres: centres.collect(), list: list as u8 }
        });
        SearchJob {
            coding_index: plan.coding_index,
            picture: Arc::clone(&picture.source.survey.search),
            references: references.collect(),
            lambda_q8: search_lambda(qps.mean(), 8),
            rectangles: sequence.tools.rectangles,
        }
    }
}

/// The lookahead has scouted the nearest reference on each side; its vectors are stretched to reach the others.
fn searched_references<S>(plan: &PicturePlan, picture: &Analysed<S>) -> Vec<Searched> {
    let searched = plan.distinct_references().map(|(list, index)| {
        let side = usize::from(plan.lists[list][index] > plan.number);
        let [wanted, scouted] = [index, 0].map(|index| plan.lists[list][index].abs_diff(plan.number) as i32);
        Searched {
            list,
            index,
            seeds: Seeds { field: Arc::clone(&picture.costs.links[side].field), stretch: 256 * wanted / scouted },
        }
    });
    searched.collect()
}
