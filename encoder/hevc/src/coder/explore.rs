//! Temporary.
#![allow(unsafe_code, clippy::all, clippy::undocumented_unsafe_blocks)]
use super::prospects::*;
use std::io::Write;
use std::sync::*;
static FILE: LazyLock<Option<Mutex<std::io::BufWriter<std::fs::File>>>> = LazyLock::new(|| std::env::var("K_LOG").ok().map(|p| Mutex::new(std::io::BufWriter::with_capacity(4 * (CLUES + 4) * 100, std::fs::File::create(format!("{p}.{}", std::process::id())).unwrap()))));
thread_local!(static RNG: std::cell::Cell<u64> = const { std::cell::Cell::new(1) });
thread_local!(static WASTE: std::cell::Cell<u64> = const { std::cell::Cell::new(0) });
#[derive(Clone)]
pub(super) struct Mark { trial: Trial, clues: [f32; CLUES], cost: f32, time: u64, taken: bool, would_split: bool }
#[derive(Clone)]
pub(super) struct Explore { pub forced: Trial, marks: Vec<Mark>, least: f32 }
unsafe extern "C" { fn clock_gettime(id: i32, t: *mut [u64; 2]) -> i32; }
fn now() -> u64 { let mut t = [0; 2]; unsafe { clock_gettime(3, &mut t) }; WASTE.set(WASTE.get() + 230); (t[0] * 1_000_000_000 + t[1] + 1_000_000_000) - WASTE.get() }
pub(super) fn begin() -> Option<Box<Explore>> {
    FILE.as_ref()?;
    RNG.set(RNG.get().wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407));
    use Trial::*;
    [Whole, BeyondSkip, OwnMotion, TwoParts, TransformSplit, Intra, Split].get((RNG.get() >> 60) as usize).map(|&forced| Box::new(Explore { forced, marks: vec![], least: 0.0 }))
}
impl Evidence {
    pub fn mark(&mut self, trial: Trial, cost: f32, taken: bool, least: f32) -> bool {
        if self.explore.is_none() { return taken }
        let (clues, would_split) = (self.clues, self.prospect(Trial::Split) >= least);
        let e = self.explore.as_mut().unwrap();
        e.least = least;
        let seen = e.marks.iter().any(|m| m.trial == e.forced);
        e.marks.push(Mark { trial, clues, cost, time: now(), taken, would_split });
        taken || trial == e.forced || (trial == Trial::Split && seen && e.forced != Trial::BeyondSkip)
    }
    /// Returns the cost that the policy would have had.
    pub fn end(&mut self, whole: f32, split: f32) -> Option<f32> {
        let e = self.explore.take()?;
        let t = now();
        let i = e.marks.iter().position(|m| m.trial == e.forced)?;
        let r = &e.marks[i];
        let s = e.marks.iter().find(|m| m.trial == Trial::Split);
        let (split_at, splits) = s.map_or((t, false), |m| (m.time, m.taken));
        let split_time = t.saturating_sub(split_at) as f32 / 1000.0;
        let tau = e.least.exp2();
        let (after, t1) = e.marks.get(i + 1).map_or((whole, t), |n| (n.cost, n.time));
        let with = if splits { whole.min(split) } else { whole };
        let (gain, t1) = match r.trial {
            Trial::Whole => (split - with + if splits { 0.0 } else { tau * split_time }, split_at),
            Trial::BeyondSkip | Trial::Split => (r.cost - whole.min(split), t),
            _ => {
                let would = s.is_some() && r.would_split;
                let mut without = if whole < after { whole } else { r.cost };
                if would { without = without.min(split) }
                (if after < r.cost { without - with + tau * split_time * (f32::from(would) - f32::from(splits)) } else { 0.0 }, t1)
            }
        };
        let mut out = vec![self.footing as usize as f32, r.trial as usize as f32, gain, (t1.saturating_sub(r.time) + 30) as f32 / 1000.0];
        out.extend(r.clues);
        FILE.as_ref().unwrap().lock().unwrap().write_all(bytemuck::cast_slice(&out)).unwrap();
        WASTE.set(WASTE.get() + 300 + if r.taken || r.trial == Trial::Split { 0 } else { t1.saturating_sub(r.time) } + if splits || r.trial == Trial::BeyondSkip { 0 } else { t.saturating_sub(split_at) });
        None
    }
}
