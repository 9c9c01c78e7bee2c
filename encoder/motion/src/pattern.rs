//! The search patterns. Each starts from its probe's best vector and stays inside the probe's window.

use hevc_me_dsp::{Mv, Sample};

use crate::{Probe, SearchMethod, Window};

/// A pattern, which takes its reach.
pub type Pattern<S> = fn(&mut Probe<S>, u32);

pub(crate) const CROSS: [Mv; 4] = [Mv::new(0, -1), Mv::new(-1, 0), Mv::new(1, 0), Mv::new(0, 1)];
pub(crate) const CORNERS: [Mv; 4] = [Mv::new(-1, -1), Mv::new(1, -1), Mv::new(-1, 1), Mv::new(1, 1)];
/// TZ scans the window on a grid of this step when the best match is further than this from the start.
const RASTER_STEP: i16 = 5;
/// Rings beyond this radius have 16 points instead of 8.
const LARGEST_SPARSE_RING: i16 = 8;

/// The pattern for a method: TZ if that is named, else star.
pub fn for_method<S: Sample>(method: SearchMethod) -> Pattern<S> {
    if method == SearchMethod::Tz { tz } else { star }
}

/// Local descent: moves to the cheapest of the four neighbours, at most `steps` times.
pub fn diamond<S: Sample>(probe: &mut Probe<S>, steps: u32) {
    let mut centre = probe.start();
    let mut previous = centre;
    for _ in 0..steps {
        for neighbour in CROSS.map(|offset| centre + offset) {
            if neighbour != previous {
                probe.visit(neighbour);
            }
        }
        if probe.best().0 == centre {
            return;
        }
        (previous, centre) = (centre, probe.best().0);
    }
}

/// Star search: rings of doubling radius up to `range`, repeated around each new best vector.
pub fn star<S: Sample>(probe: &mut Probe<S>, range: u32) {
    let distance = expand(probe, range, 3);
    converge(probe, range, distance);
}

/// Test zone search: star search that also scans the window on a grid when the first rings lead far away.
pub fn tz<S: Sample>(probe: &mut Probe<S>, range: u32) {
    let start = probe.start();
    let distance = expand(probe, range, 3);
    if distance > RASTER_STEP {
        raster(probe, Window::around(start, radius_limit(range)));
    }
    converge(probe, range, distance);
}

/// Expands around each new best vector until it stays. `distance` is how far the last expansion led.
fn converge<S: Sample>(probe: &mut Probe<S>, range: u32, mut distance: i16) {
    while distance > 1 {
        distance = expand(probe, range, 2);
    }
    if distance == 1 {
        diamond(probe, range);
    }
}

/// Tries ever larger rings around the best vector until `patience` in a row bring nothing.
/// Returns the radius of the ring that held the winner, or 0.
fn expand<S: Sample>(probe: &mut Probe<S>, range: u32, patience: u32) -> i16 {
    let centre = probe.start();
    let (mut radius, mut winning_radius, mut misses) = (1, 0, 0);
    while radius <= radius_limit(range) && misses < patience {
        if ring(probe, centre, radius) {
            (winning_radius, misses) = (radius, 0);
        } else {
            misses += 1;
        }
        radius *= 2;
    }
    winning_radius
}

/// Tries 4, 8 or 16 points of a diamond, and says whether one is the new best.
fn ring<S: Sample>(probe: &mut Probe<S>, centre: Mv, radius: i16) -> bool {
    let mut improved = false;
    let mut visit_scaled = |directions: [Mv; 4], x: i16, y: i16| {
        for direction in directions {
            improved |= probe.visit(centre + Mv::new(direction.x * x, direction.y * y));
        }
    };
    visit_scaled(CROSS, radius, radius);
    if radius > 1 {
        visit_scaled(CORNERS, radius / 2, radius / 2);
    }
    if radius > LARGEST_SPARSE_RING {
        let quarter = radius / 4;
        visit_scaled(CORNERS, quarter, 3 * quarter);
        visit_scaled(CORNERS, 3 * quarter, quarter);
    }
    improved
}

fn raster<S: Sample>(probe: &mut Probe<S>, area: Window) {
    let Some(Window { min, max }) = area.intersection(probe.allowed()) else { return };
    for y in (min.y..=max.y).step_by(RASTER_STEP as usize) {
        for x in (min.x..=max.x).step_by(RASTER_STEP as usize) {
            probe.visit(Mv::new(x, y));
        }
    }
}

/// No HEVC vector is longer than this.
fn radius_limit(range: u32) -> i16 {
    range.min(1 << 13) as i16
}
