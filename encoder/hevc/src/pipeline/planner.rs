//! The planning thread: gives each analysed picture its references and QPs, and starts everything that it waits for.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use hevc_me_dsp::Sample;
use hevc_me_gpu::importance::Lineage;
use hevc_me_motion::{SearchJob, SearchReference};

use super::awaited::Awaited;
use super::denoising::Noisy;
use super::planned::Planned;
use super::{Shared, mini_gop};
use crate::Coder;
use crate::api::error::Result;
use crate::decide::{Picture, Searched, Seeds};
use crate::lookahead::{Analysed, Lookahead, Survey};
use crate::model::qp::{QpMap, search_lambda};
use crate::model::slice::{Slice, WeightTable};
use crate::model::structure::{PicturePlan, ReferencePlanner};
use crate::rate::RateController;

/// What may be spent on the pictures in flight, counted in their luma samples times the bytes of a sample.
const IN_FLIGHT_BUDGET: usize = 200 << 20;
/// Ten-bit video has half as many pictures in flight, but not fewer than this for that reason.
const FEWEST_DEEP: u64 = 24;
/// A picture spends some tenths of a second on the GPU, so many are needed to keep that busy. They get a larger budget.
/// The most spans two usual key intervals, whose chains of base pictures then advance side by side.
const IN_FLIGHT_WITH_GPU: RangeInclusive<usize> = 34..=640;
const BUDGET_WITH_GPU: usize = 900 << 20;
/// H.265 7.4.7.3 allows a slice 24 weight flags, and a weighted reference counts as three.
const MOST_WEIGHTED: usize = 8;

/// A picture in the decoded picture buffer.
struct Stored<S> {
    survey: Arc<Survey>,
    decoded: Arc<Awaited<S>>,
}

pub(super) struct Planner<S: Sample> {
    shared: Arc<Shared<S>>,
    references: ReferencePlanner,
    rate: RateController,
    stored: BTreeMap<u64, Stored<S>>,
    /// The pictures so far, and those whose sizes rate control has not been told.
    released: u64,
    unreported: u64,
    /// Whether it has been told the size of a picture that the GPU coded.
    has_reported_gpu: bool,
    /// The B pictures of this mini-GOP so far, while the GPU may yet take them. It takes all or none.
    gathered: Option<Vec<Planned<S>>>,
}

impl<S: Sample> Planner<S> {
    pub fn new(shared: Arc<Shared<S>>) -> Self {
        let (references, rate) =
            (ReferencePlanner::new(shared.sequence.structure), RateController::new(&shared.sequence));
        Self {
            shared,
            references,
            rate,
            stored: BTreeMap::new(),
            released: 0,
            unreported: 0,
            has_reported_gpu: false,
            gathered: None,
        }
    }

    /// How many pictures are coded at once, if the GPU's coder will get some. So many `encodes` share what it needs.
    fn in_flight(&self, encodes: usize) -> u64 {
        match self.shared.coders.has_gpu() {
            true => self.allowed_with_gpu(encodes),
            false => self.most_without_gpu(),
        }
    }

    fn allowed_with_gpu(&self, encodes: usize) -> u64 {
        self.most_with_gpu(encodes).min(self.rate.feedback_delay(Coder::Gpu).unwrap_or(u64::MAX))
    }

    fn most_with_gpu(&self, encodes: usize) -> u64 {
        in_flight_with_gpu(BUDGET_WITH_GPU / self.luma_bytes(), encodes) as u64
    }

    /// One picture's wavefront fills about eight cores, and only for a while.
    fn most_without_gpu(&self) -> u64 {
        let by_threads = (3 * self.shared.sequence.settings.threads as u64 + 2).min(96);
        let wanted = self.rate.feedback_delay(Coder::Cpu).unwrap_or(by_threads);
        // At ten bits the lookahead alone holds most of a gigabyte of 1080p.
        let wanted = if S::DEPTH > 8 { (wanted / 2).max(wanted.min(FEWEST_DEEP)) } else { wanted };
        wanted.min((IN_FLIGHT_BUDGET / self.luma_bytes()).max(2) as u64)
    }

    fn luma_bytes(&self) -> usize {
        self.shared.sequence.size.width * self.shared.sequence.size.height * size_of::<S>()
    }

    /// If rate control needs sizes: how late it gets them. That shapes the stream, so it goes only by what a split log has.
    fn feedback_delay(&self) -> Option<u64> {
        let with_gpu = self.rate.feedback_delay(Coder::Gpu)?.min(self.most_with_gpu(1));
        Some(if self.has_reported_gpu { with_gpu } else { self.most_without_gpu() })
    }

    pub fn run(mut self, mut lookahead: Lookahead<S>) -> Result<()> {
        self.read_while_gpu_opens(&mut lookahead);
        self.shared.coders.insist_on_gpu(&self.shared.searcher)?;
        loop {
            let group = lookahead.next_group(self.rate.nominal_qp(), |lineage| self.pass_on(lineage))?;
            if group.is_empty() {
                self.shared.coders.leave(&self.shared.searcher);
                return Ok(());
            }
            self.make_room()?;
            self.shared.searcher.wait_for_room();
            self.rate.preview(&group);
            let Shared { coders, searcher, clocks, .. } = &*self.shared;
            let turn = coders.ask_for_whole_turn(
                searcher,
                (&group, self.released),
                self.in_flight(1),
                clocks.other_work_for_a_frame(),
            );
            for picture in group {
                self.make_room()?;
                let mut plan = self.references.plan(picture.number, picture.role);
                let repeats_headers = picture.role.is_key() && self.shared.sequence.settings.repeat_headers;
                plan.headers =
                    (picture.cue.is_entry_point || repeats_headers).then(|| Arc::clone(&picture.cue.headers));
                let planned = self.plan(plan, picture);
                (self.released, self.unreported) = (self.released + 1, self.unreported + 1);
                match &turn {
                    Some(turn) if self.shared.coders.is_for_gpu(&planned.picture.slice.plan) => {
                        planned.code_on_gpu(&self.shared, turn)
                    }
                    Some(_) => planned.code_on_cpu(&self.shared),
                    None => self.release(planned),
                }
            }
            if let Some(pictures) = self.gathered.take().filter(|pictures| !pictures.is_empty()) {
                mini_gop::start(Arc::clone(&self.shared), pictures, self.in_flight(1));
            }
        }
    }

    /// Reading has to be done anyway, and the GPU needs hundreds of frames at once. Its base pictures would have to wait
    /// for any that the CPU began now.
    fn read_while_gpu_opens(&self, lookahead: &mut Lookahead<S>) {
        let Shared { coders, searcher, .. } = &*self.shared;
        let most = self.allowed_with_gpu(coders.encodes());
        lookahead.read_ahead(|frames| frames < most && coders.is_about_to_take_over(searcher));
    }

    /// The GPU and the CPU pass importance on alike, so the CPU does it whenever the GPU has not.
    fn pass_on(&self, lineage: &mut Arc<Lineage>) {
        if !self.shared.coders.pass_on(lineage) {
            self.shared.clocks.scout.time(|| Arc::make_mut(lineage).pass_on());
        }
    }

    /// Gives a picture to the CPU's coder, or gathers it with the rest of its mini-GOP.
    fn release(&mut self, planned: Planned<S>) {
        if let Some(gathered) = &mut self.gathered {
            return gathered.push(planned);
        }
        let is_base = planned.picture.slice.plan.role.layer() == 0;
        self.gathered = (is_base && self.shared.coders.may_use_gpu(&self.shared.searcher)).then(Vec::new);
        planned.code_on_cpu(&self.shared);
    }

    fn stop_gathering(&mut self) {
        self.gathered.take().into_iter().flatten().for_each(|planned| planned.code_on_cpu(&self.shared));
    }

    /// Waits for the oldest pictures until one more may be in flight, and reports the sizes that are due.
    fn make_room(&mut self) -> Result<()> {
        while self.unreported >= self.feedback_delay().unwrap_or(self.in_flight(self.shared.coders.encodes())) {
            self.await_all_but(self.unreported - 1)?;
            let (size, coder) = self.shared.outbox.next_size();
            self.rate.record(size);
            self.has_reported_gpu |= coder == Coder::Gpu;
            self.unreported -= 1;
        }
        self.await_all_but(self.in_flight(self.shared.coders.encodes()) - 1)
    }

    /// Sleeps until only the `latest` pictures may still be in flight.
    fn await_all_but(&mut self, latest: u64) -> Result<()> {
        // Rate control may need the size of a picture before the rest of its mini-GOP can be planned.
        if self.gathered.as_ref().is_some_and(|gathered| gathered.len() as u64 > latest) {
            self.stop_gathering();
        }
        self.shared.outbox.await_pictures(self.released.saturating_sub(latest))
    }

    /// Gives a picture its QPs and its references.
    fn plan(&mut self, plan: PicturePlan, analysed: Analysed<S>) -> Planned<S> {
        self.stored.retain(|number, _| plan.stored.contains(number));
        let sequence = Arc::clone(&self.shared.sequence);
        let (qps, allowance) = self.rate.plan(&analysed);
        let searched = searched_references(&plan, &analysed);
        let search = self.search_job(&plan, &analysed, &searched, &qps);
        let picture = Picture {
            kernels: S::kernels(sequence.settings.simd),
            slice: Slice::new(&sequence, plan.clone(), qps.mean().round() as i32, self.weights(&plan, &analysed)),
            source: analysed.source.planes.clone(),
            denoiser: None,
            qps,
            forecast: analysed.forecast.clone(),
            lists: Default::default(),
            searched,
            hints: None,
            sequence,
        };
        let references = plan.lists.iter().flatten().map(|number| (*number, Arc::clone(&self.stored[number].decoded)));
        let (references, decoded) = (references.collect(), Awaited::new(plan.role));
        if analysed.role.is_reference() {
            let (survey, decoded) = (Arc::clone(&analysed.source.survey), Arc::clone(&decoded));
            self.stored.insert(analysed.number, Stored { survey, decoded });
        }
        let Analysed { source, neighbours, .. } = analysed;
        let is_noisy = !neighbours.is_empty() && self.shared.sequence.varies_qp;
        let noisy = is_noisy.then(|| Noisy { source, neighbours, nominal_qp: self.rate.nominal_qp() });
        Planned { picture, allowance, search, noisy, references, decoded }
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
        let references = searched.iter().map(|&Searched { list, index, ref seeds }| {
            let number = plan.lists[list][index];
            let target =
                if index == 0 { &picture.costs.links[list].target } else { &self.stored[&number].survey.search };
            SearchReference { picture: Arc::clone(target), centres: seeds.centres(sequence.size), list: list as u8 }
        });
        SearchJob {
            coding_index: plan.coding_index,
            picture: Arc::clone(&picture.source.survey.search),
            references: references.collect(),
            lambda_q8: search_lambda(qps.mean(), 8),
            rectangles: sequence.tools.rectangles,
            longest_range: u32::MAX,
            angle_step: 1,
        }
    }
}

/// `affordable` pictures fit in [`BUDGET_WITH_GPU`].
fn in_flight_with_gpu(affordable: usize, encodes: usize) -> usize {
    (affordable.min(*IN_FLIGHT_WITH_GPU.end()) / encodes).max(*IN_FLIGHT_WITH_GPU.start())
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

#[cfg(test)]
mod tests {
    use super::in_flight_with_gpu;

    #[test]
    fn encodes_on_one_gpu_share_the_pictures_in_flight_but_each_keeps_two_mini_gops() {
        assert_eq!([1, 4, 24].map(|encodes| in_flight_with_gpu(900, encodes)), [640, 160, 34]);
        assert_eq!([1, 2].map(|encodes| in_flight_with_gpu(300, encodes)), [300, 150]);
    }
}
