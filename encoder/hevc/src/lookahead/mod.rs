//! The lookahead: from source frames to mini-GOPs, with each picture's role, coarse motion and QP offsets.
//!
//! It runs on the planning thread and hands its measuring to the workers. It reads source pictures only, and what it
//! decides never depends on timing.

mod costs;
pub(crate) mod cut_finder;
mod cuts;
pub(crate) mod denoise;
mod division;
mod grain;
mod importance;
mod likeness;
mod perception;
mod survey;
mod window;

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::sync::mpsc::Receiver;

use hevc_me_dsp::Sample;
use hevc_me_dsp::inter::Weight;
use hevc_me_jobs::{Jobs, Priority, Task};
use hevc_me_motion::{ScoutOffer, Searcher};

use self::costs::Scene;
pub(crate) use self::costs::{Costs, Forecast};
use self::importance::{Importance, PassOn};
use self::survey::Grid;
pub(crate) use self::survey::{SCOUT_LEVEL, Source, Survey};
use self::window::{Measure, Member, MiniGop, Window};
use crate::api::error::Result;
use crate::api::statistics::Clocks;
use crate::model::cue::Cue;
use crate::model::qp::QpMap;
use crate::model::sequence::Sequence;
use crate::model::structure::{Role, Span};

/// What the lookahead is given.
pub(crate) enum Arrival<S> {
    Frame(Task<Source<S>>, Cue),
    /// The frames so far are to be coded as if none followed.
    Flush,
}

/// A picture that is ready to be planned.
pub(crate) struct Analysed<S> {
    pub number: u64,
    pub role: Role,
    pub source: Source<S>,
    pub cue: Cue,
    pub costs: Costs,
    pub qp_offsets: QpMap,
    pub forecast: Forecast,
    /// The frames around it that it is to be denoised with, and how far away each is.
    pub neighbours: Vec<(u64, Source<S>)>,
}

impl Survey {
    /// The weights towards a further reference, in a fade that the nearest one has shown.
    pub fn weights_from(&self, reference: &Self) -> Option<[Weight; 3]> {
        self.thumbnail.weights_from(&reference.thumbnail)
    }
}

pub(crate) struct Lookahead<S> {
    sequence: Arc<Sequence>,
    jobs: Arc<Jobs>,
    searcher: Arc<Searcher>,
    clocks: Arc<Clocks>,
    grid: Grid,
    input: Receiver<Arrival<S>>,
    /// What has been taken from the input before it was needed.
    early: VecDeque<Arrival<S>>,
    is_flushing: bool,
    /// The frames still needed, from number `first_frame`.
    frames: VecDeque<Source<S>>,
    cues: VecDeque<Cue>,
    first_frame: u64,
    /// For each frame that is not yet judged as a cut: how much of it the frame before fails to predict, 0 to 1.
    novelties: VecDeque<Task<f32>>,
    last_novelty: f32,
    /// The first frame that is in no window.
    next_frame: u64,
    /// The scene cuts among the frames that are still held.
    cuts: BTreeSet<u64>,
    last_key: u64,
    windows: VecDeque<Window>,
    groups: VecDeque<MiniGop>,
    importance: Importance,
}

/// The latest frame for the next keyframe, and whether that may be an open one.
fn due_keyframe(keyint: Option<u32>, last_key: u64) -> (u64, bool) {
    // The picture order count must stay under 2^31 (H.265 8.3.1), and only a closed keyframe resets it.
    let reset = (last_key + 1).next_multiple_of(1 << 30);
    let due = keyint.map_or(u64::MAX, |keyint| last_key + u64::from(keyint));
    (due.min(reset), due < reset)
}

impl<S: Sample> Lookahead<S> {
    pub fn new(
        sequence: Arc<Sequence>,
        jobs: Arc<Jobs>,
        searcher: Arc<Searcher>,
        clocks: Arc<Clocks>,
        input: Receiver<Arrival<S>>,
    ) -> Self {
        Self {
            grid: Grid::of(&sequence),
            importance: Importance::new(Grid::of(&sequence)),
            sequence,
            jobs,
            searcher,
            clocks,
            input,
            early: VecDeque::new(),
            is_flushing: false,
            frames: VecDeque::new(),
            cues: VecDeque::new(),
            first_frame: 0,
            novelties: VecDeque::new(),
            // Nothing yet says that the scene is usually easier to predict.
            last_novelty: 1.0,
            next_frame: 0,
            cuts: BTreeSet::new(),
            last_key: 0,
            windows: VecDeque::new(),
            groups: VecDeque::new(),
        }
    }

    /// The next mini-GOP in coding order; empty at the end of the input.
    pub fn next_group(&mut self, nominal_qp: f32, pass_on: impl PassOn) -> Result<Vec<Analysed<S>>> {
        let depth = self.sequence.tools.lookahead;
        while self.groups.iter().skip(1).map(|group| group.members.len() as u64).sum::<u64>() < depth
            || self.groups.is_empty()
        {
            // One window is measured while the one before it is used.
            while self.windows.len() < 1 + usize::from(depth > 0) && self.open_window()? {}
            let Some(window) = self.windows.pop_front() else {
                if self.groups.is_empty() && std::mem::take(&mut self.is_flushing) {
                    continue;
                }
                break;
            };
            let window_start = window.span.start;
            let groups = window.finish(&self.sequence, |number| self.survey(number), self.measurer(window_start))?;
            self.groups.extend(groups);
        }
        match self.groups.back_mut().map(|newest| &mut newest.members[0]).filter(|base| base.inherited.is_empty()) {
            Some(only) if depth == 0 => only.inherited = importance::assumed(only),
            Some(_) => self.importance.update(&mut self.groups, nominal_qp, pass_on),
            None => {}
        }
        let activity = self.activity(nominal_qp);
        let Some(group) = self.groups.pop_front() else { return Ok(Vec::new()) };
        let base = group.members[0].number;
        // B pictures were allowed and lost to a chain, so what is new in each frame lasts, and is no noise.
        let is_chained =
            group.members.len() == 1 && !group.members[0].role.is_intra() && self.sequence.structure.longest > 1;
        let predicted = group.members.iter().filter(|member| !member.role.is_intra());
        let graininess = grain::graininess(predicted.flat_map(|member| &member.costs.blocks), nominal_qp);
        let scene = Scene { activity, graininess };
        let pictures = group.members.into_iter().map(|member| self.analysed(member, scene, is_chained)).collect();
        while self.first_frame + cuts::FLASH.max(self.sequence.widest_denoise_radius(0)) < base {
            self.frames.pop_front();
            self.cues.pop_front();
            self.cuts.remove(&self.first_frame);
            self.first_frame += 1;
        }
        Ok(pictures)
    }

    /// Before the first mini-GOP, takes frames in for as long as `is_wanted` holds of their number, or up to a flush.
    /// That changes no decision.
    pub fn read_ahead(&mut self, is_wanted: impl Fn(u64) -> bool) {
        while !matches!(self.early.back(), Some(Arrival::Flush))
            && is_wanted(self.early.len() as u64)
            && let Ok(arrival) = self.input.recv()
        {
            self.early.push_back(arrival);
        }
    }

    fn frame(&self, number: u64) -> &Source<S> {
        &self.frames[(number - self.first_frame) as usize]
    }

    fn cue(&self, number: u64) -> &Cue {
        &self.cues[(number - self.first_frame) as usize]
    }

    fn survey(&self, number: u64) -> Arc<Survey> {
        Arc::clone(&self.frame(number).survey)
    }

    fn frame_count(&self) -> u64 {
        self.first_frame + self.frames.len() as u64
    }

    fn task<T: Send + 'static>(&self, number: u64, job: impl FnOnce() -> T + Send + 'static) -> Task<T> {
        let clocks = Arc::clone(&self.clocks);
        self.jobs.task(Priority::Lookahead(number), move || clocks.scout.time(job))
    }

    /// Takes frames until there are `count`, or no more come for now.
    fn receive(&mut self, count: u64) -> Result<()> {
        while self.frame_count() < count
            && !self.is_flushing
            && let Some(arrival) = self.early.pop_front().or_else(|| self.input.recv().ok())
        {
            let Arrival::Frame(task, cue) = arrival else {
                self.is_flushing = true;
                break;
            };
            let source = task.wait()?;
            if let Some(previous) = self.frames.back() {
                let (current, previous) = (Arc::clone(&source.survey), Arc::clone(&previous.survey));
                self.novelties.push_back(
                    self.task(self.frame_count(), move || current.thumbnail.compare(&previous.thumbnail).novelty),
                );
            }
            self.frames.push_back(source);
            self.cues.push_back(cue);
        }
        Ok(())
    }

    /// Judges the first frame that has not been judged, which is `number`.
    fn judge_cut(&mut self, number: u64) -> Result<bool> {
        let Some(task) = self.novelties.pop_front() else { return Ok(false) };
        let novelties = [self.last_novelty, task.wait()?];
        self.last_novelty = novelties[1];
        let surveys =
            |numbers: std::ops::Range<u64>| numbers.map(|number| &*self.frame(number).survey).collect::<Vec<_>>();
        let before = surveys(number.saturating_sub(cuts::FLASH + 1).max(self.first_frame)..number);
        let after = surveys(number..(number + cuts::FLASH + 1).min(self.frame_count()));
        let is_cut = cuts::is_cut(self.sequence.settings.scenecut, novelties, &before, &after);
        self.cuts.extend(is_cut.then_some(number));
        Ok(is_cut)
    }

    /// Finds where the next window ends, and the role of its last frame.
    fn next_base(&mut self) -> Result<(u64, Role)> {
        let sequence = Arc::clone(&self.sequence);
        let (settings, first) = (&sequence.settings, self.next_frame);
        let (due_key, may_be_open) = due_keyframe(settings.keyint, self.last_key);
        let last = (first + sequence.structure.longest).min(self.frame_count()) - 1;
        let is_cut = first == 0 || self.cuts.contains(&first) || self.judge_cut(first)?;
        let may_be_key = first == 0 || first - self.last_key >= settings.min_keyint.into();
        if first == due_key || self.cue(first).is_entry_point || (is_cut && may_be_key) {
            return Ok((first, Role::ClosedKey));
        }
        if is_cut {
            return Ok((first, Role::Intra));
        }
        for number in first + 1..=last {
            let Cue { is_entry_point, starts_mini_gop, .. } = *self.cue(number);
            if is_entry_point || starts_mini_gop || (number == due_key && !(settings.open_gop && may_be_open)) {
                return Ok((number - 1, Role::Anchor));
            }
            if self.judge_cut(number)? {
                return Ok((number - 1, Role::Anchor));
            }
            if number == due_key {
                return Ok((number, Role::OpenKey));
            }
        }
        Ok((last, Role::Anchor))
    }

    /// Starts measuring the next window, if there is one.
    fn open_window(&mut self) -> Result<bool> {
        let beyond = if self.sequence.tools.lookahead > 0 { cuts::FLASH } else { 0 };
        self.receive(self.next_frame + self.sequence.structure.longest + beyond)?;
        if self.next_frame == self.frame_count() {
            return Ok(false);
        }
        let (end, role) = self.next_base()?;
        if role.is_key() {
            self.last_key = end;
        }
        let span = Span { start: self.next_frame.saturating_sub(1), end };
        self.next_frame = end + 1;
        let window = Window::start(span, role, self.sequence.tools.guesses_leaves, self.measurer(span.start));
        self.windows.push_back(window);
        Ok(true)
    }

    /// What starts the measuring jobs of the window that begins at frame `start`.
    fn measurer(&self, start: u64) -> impl Measure {
        move |number, references: &[u64]| {
            let references = references.iter().map(|&number| self.survey(number)).collect();
            self.measure(Priority::Lookahead(start), self.survey(number), references)
        }
    }

    /// Measures a frame in two jobs. Between them the device scouts, if there is one.
    fn measure(&self, priority: Priority, current: Arc<Survey>, references: Vec<Arc<Survey>>) -> Task<[Costs; 2]> {
        let (sequence, searcher) = (Arc::clone(&self.sequence), Arc::clone(&self.searcher));
        let (jobs, clocks) = (Arc::clone(&self.jobs), Arc::clone(&self.clocks));
        let (reply, task) = Task::pending();
        self.jobs.spawn(priority, move || {
            let target = |reference: &Arc<Survey>| costs::WeightedReference::new(&current, reference);
            let targets: Vec<_> = clocks.scout.time(|| references.iter().map(target).collect());
            let references = targets.iter().map(|target| Arc::clone(&target.picture)).collect();
            let offer = ScoutOffer {
                current: Arc::clone(&current.search),
                references,
                finest_level: SCOUT_LEVEL,
                with_satds: true,
            };
            searcher.submit_scout(offer, move |findings| {
                let measure = move || Costs::measure(&sequence, &current, targets, findings);
                jobs.spawn(priority, move || reply(Ok(clocks.scout.time(measure))));
            });
        });
        task
    }

    /// See [`Scene::activity`].
    fn activity(&self, nominal_qp: f32) -> f32 {
        let members = self.groups.iter().flat_map(|group| &group.members);
        let (satd, blocks) =
            members.fold((0, 0), |sum, member| (sum.0 + member.costs.total(), sum.1 + member.costs.blocks.len()));
        (1.0 + satd as f32 / blocks.max(1) as f32).log2() - nominal_qp / 6.0
    }

    fn analysed(&self, member: Member, scene: Scene, is_chained: bool) -> Analysed<S> {
        let Member { number, role, survey, costs, inherited } = member;
        let radius = if is_chained { 0 } else { self.sequence.widest_denoise_radius(role.layer()) };
        // Another scene would leave a ghost.
        let scene_start = self.cuts.range(..=number).next_back().copied().unwrap_or(self.first_frame);
        let scene_end = self.cuts.range(number + 1..).next().copied().unwrap_or(self.frame_count());
        let around = number.saturating_sub(radius).max(scene_start)..(number + radius + 1).min(scene_end);
        let neighbours =
            around.filter(|&other| other != number).map(|other| (other.abs_diff(number), self.frame(other).clone()));
        let satds = costs.blocks.iter().map(|block| [block.satd, block.intra_satd]);
        Analysed {
            number,
            role,
            source: self.frame(number).clone(),
            cue: self.cue(number).clone(),
            qp_offsets: importance::qp_offsets(&inherited, self.grid, &self.sequence, &survey),
            forecast: Forecast { grid: self.grid, blocks: satds.collect(), scene },
            costs,
            neighbours: neighbours.collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::due_keyframe;

    #[test]
    fn a_closed_keyframe_comes_before_the_order_count_overflows() {
        assert_eq!(due_keyframe(Some(250), 500), (750, true));
        assert_eq!(due_keyframe(Some(250), (1 << 30) - 100), (1 << 30, false));
        assert_eq!(due_keyframe(None, 1 << 30), (1 << 31, false));
    }
}
