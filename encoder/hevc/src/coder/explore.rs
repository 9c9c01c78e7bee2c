//! Temporary.
#![allow(unsafe_code, clippy::all, clippy::undocumented_unsafe_blocks)]
use super::prospects::*;
use std::io::Write;
use std::sync::*;
static FILE: LazyLock<Option<Mutex<std::io::BufWriter<std::fs::File>>>> = LazyLock::new(|| {
    std::env::var("K_LOG").ok().map(|p| {
        Mutex::new(std::io::BufWriter::with_capacity(
            116 * 500,
            std::fs::File::create(format!("{p}.{}", std::process::id())).unwrap(),
        ))
    })
});
thread_local!(static RNG: std::cell::Cell<u64> = const { std::cell::Cell::new(1) });
thread_local!(pub static EXTRA: std::cell::Cell<u64> = const { std::cell::Cell::new(0) });
#[derive(Clone, Default)]
pub(super) struct Explore(pub Vec<(Trial, [f32; CLUES], f32, u64)>);
unsafe extern "C" {
    fn clock_gettime(id: i32, t: *mut [u64; 2]) -> i32;
}
fn now() -> u64 {
    let mut t = [0; 2];
    unsafe { clock_gettime(3, &mut t) };
    t[0] * 1_000_000_000 + t[1] - EXTRA.get()
}
pub(super) fn begin() -> Option<Box<Explore>> {
    FILE.as_ref()?;
    RNG.set(RNG.get().wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407));
    (RNG.get() >> 61 == 0).then(Default::default)
}
impl Evidence {
    pub fn mark(&mut self, trial: Trial, cost: f32) {
        let c = self.clues;
        if let Some(e) = &mut self.explore {
            e.0.push((trial, c, cost, now()))
        }
    }
    pub fn end(&mut self, whole: f32, split: f32) {
        let Some(e) = self.explore.take() else { return };
        let t = now();
        let mut out: Vec<f32> = Vec::new();
        let split_at = e.0.iter().find(|r| r.0 == Trial::Split).map_or(t, |r| r.3);
        for (i, r) in e.0.iter().enumerate() {
            let (after, t1) = e.0.get(i + 1).map_or((whole, t), |n| (n.2, n.3));
            let (gain, t1) = match r.0 {
                Trial::Whole => (split - whole.min(split), split_at),
                Trial::BeyondSkip | Trial::Split => (r.2 - whole.min(split), t),
                _ => (
                    r.2.min(split)
                        - after.min(split)
                        - if whole < after { (after.min(split) - whole.min(split)) * 0.5 } else { 0.0 },
                    t1,
                ),
            };
            out.extend([
                self.footing as usize as f32,
                r.0 as usize as f32,
                gain.max(0.0),
                (t1.saturating_sub(r.3 + 200) + 50) as f32 / 1000.0,
            ]);
            out.extend(r.1);
        }
        FILE.as_ref().unwrap().lock().unwrap().write_all(bytemuck::cast_slice(&out)).unwrap();
    }
}
