//! A window of frames that ends in a base picture: measured as one pyramid, then cut into the mini-GOPs that suit it.

use std::collections::BTreeMap;
use std::sync::Arc;

use hevc_me_gpu::importance::Inherited;
use hevc_me_jobs::Task;

use super::costs::Costs;
use super::division::{Alternatives, SHORT, steps};
use super::survey::Survey;
use crate::api::error::Result;
use crate::model::sequence::Sequence;
use crate::model::structure::{Role, Span};

/// The span of a B picture that is next to both its references. Its costs may be guessed rather than measured.
/// Guessing for longer spans costs over a percent in bits.
const GUESSED: u64 = 2;

/// Measuring jobs, by the frame and the reference before it.
pub(super) type Measurements = Vec<(Span, Task<[Costs; 2]>)>;

/// Starts the job that measures a frame against its references.
pub(super) trait Measure: Fn(u64, &[u64]) -> Task<[Costs; 2]> {}
impl<F: Fn(u64, &[u64]) -> Task<[Costs; 2]>> Measure for F {}

/// A window whose costs are being measured.
pub(super) struct Window {
    pub span: Span,
    /// The role of its last frame.
    pub role: Role,
    /// The middle frame of each span in the pyramid, as a B picture. Those that are guessed are left out.
    between: Measurements,
    /// The last frame of each span that may become a mini-GOP, as its base picture.
    anchors: Measurements,
}

/// A picture of a mini-GOP.
pub(super) struct Member {
    pub number: u64,
    pub role: Role,
    pub survey: Arc<Survey>,
    pub costs: Costs,
    /// Each block's importance from the later pictures that are known. Empty until it has been worked out.
    pub inherited: Vec<Inherited>,
}

pub(super) struct MiniGop {
    /// In coding order, so the base picture is first.
    pub members: Vec<Member>,
}

impl Window {
    pub fn start(span: Span, role: Role, guesses_leaves: bool, measure: impl Measure) -> Self {
        let measured = span
            .pyramid()
            .into_iter()
            .filter(|&(inner, _)| !guesses_leaves || inner == span || inner.length() != GUESSED);
        let between = measured.map(|(inner, _)| (inner, measure(inner.middle(), &[inner.start, inner.end])));
        // A first half needs no job of its own: its last frame is measured as the middle of the whole.
        let mut anchors = vec![span];
        anchors.extend(
            span.pyramid().into_iter().filter(|(inner, _)| inner.length() > SHORT).map(|(inner, _)| inner.halves()[1]),
        );
        let anchors = anchors.into_iter().filter(|inner| !(role.is_intra() && inner.end == span.end));
        Self {
            span,
            role,
            between: between.collect(),
            anchors: anchors.map(|inner| (inner, measure(inner.end, &[inner.start]))).collect(),
        }
    }

    /// Waits for the costs, and returns the mini-GOPs in order. Their importance has yet to be worked out.
    pub fn finish(
        self,
        sequence: &Sequence,
        survey: impl Fn(u64) -> Arc<Survey>,
        measure: impl Measure,
    ) -> Result<Vec<MiniGop>> {
        let intra_end = self.role.is_intra().then_some(self.span.end);
        let mut alternatives = Alternatives { anchors: BTreeMap::new(), between: BTreeMap::new(), intra_end };
        collect(&mut alternatives, self.between, self.anchors)?;
        if alternatives.may_favour_a_chain(self.span) {
            measure_chain(self.span, &mut alternatives, &measure)?;
        }
        guess_the_rest(self.span, &mut alternatives.between, &survey, measure)?;
        let spans = if self.span.length() > 1 { alternatives.divide(self.span) } else { vec![self.span] };
        let Alternatives { mut anchors, mut between, .. } = alternatives;
        let member = |number, role, costs: Option<Costs>| {
            let survey = survey(number);
            Member {
                number,
                role,
                costs: costs.unwrap_or_else(|| Costs::intra(sequence, &survey)),
                survey,
                inherited: Vec::new(),
            }
        };
        let groups = spans.into_iter().map(|span| {
            let role = if span.end == self.span.end { self.role } else { Role::Anchor };
            let mut members = vec![member(span.end, role, anchors.remove(&span))];
            members.extend(
                span.pyramid().into_iter().map(|(inner, role)| member(inner.middle(), role, between.remove(&inner))),
            );
            MiniGop { members }
        });
        Ok(groups.collect())
    }
}

/// Waits for measurements. A B picture's cost against its past reference alone is its cost as a base picture.
fn collect(alternatives: &mut Alternatives, between: Measurements, anchors: Measurements) -> Result<()> {
    for (span, task) in between {
        let [forward, both] = task.wait()?;
        alternatives.anchors.insert(span.halves()[0], forward);
        alternatives.between.insert(span, both);
    }
    for (span, task) in anchors {
        let [forward, _] = task.wait()?;
        alternatives.anchors.insert(span, forward);
    }
    Ok(())
}

/// Measures each frame against the one before it, and the B pictures that would else be guessed.
fn measure_chain(window: Span, alternatives: &mut Alternatives, measure: impl Measure) -> Result<()> {
    let leaves = window.pyramid().into_iter().map(|(span, _)| span);
    let leaves = leaves.filter(|span| !alternatives.between.contains_key(span));
    let leaves = leaves.map(|span| (span, measure(span.middle(), &[span.start, span.end]))).collect();
    collect(alternatives, leaves, Vec::new())?;
    let steps = steps(window).filter(|&step| alternatives.as_base(step).is_none());
    let steps = steps.map(|step| (step, measure(step.end, &[step.start]))).collect();
    collect(alternatives, Vec::new(), steps)
}

/// Gives each B picture that was not measured costs derived from those of its parent in the pyramid.
fn guess_the_rest(
    window: Span,
    between: &mut BTreeMap<Span, Costs>,
    survey: impl Fn(u64) -> Arc<Survey>,
    measure: impl Measure,
) -> Result<()> {
    let mut fading = Measurements::new();
    for (span, _) in window.pyramid() {
        for (side, half) in span.halves().into_iter().enumerate() {
            if half.length() != GUESSED || between.contains_key(&half) {
                continue;
            }
            let above = &between[&span];
            // In a fade each frame needs weights of its own.
            if above.links[side].weights.is_some() {
                fading.push((half, measure(half.middle(), &[half.start, half.end])));
            } else {
                between.insert(half, above.nearer(side, [half.start, half.end].map(&survey)));
            }
        }
    }
    fading.into_iter().try_for_each(|(span, task)| Ok(task.wait().map(|[_, both]| drop(between.insert(span, both)))?))
}
