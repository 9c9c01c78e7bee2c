//! Tells a pause of one track from a jump of the file's clock. ffmpeg closes any long step, also while other tracks go on.

use std::collections::BTreeMap;

use anyhow::Result;

use super::Probe;
use crate::front_end::FrontEnd;

/// Hardly any stream has more packets in a second.
const MOST_PACKETS: f64 = 200.0;
/// ffmpeg takes a step back of more seconds for a jump of the clock.
const STEP_BACK: f64 = 0.1;
/// Packets that lie together in a file are at most so many seconds apart.
const MOST_SKEW: f64 = 2.0;

/// How far a track has come, in seconds.
struct Position {
    /// On the file's clock.
    stated: f64,
    /// On one without jumps.
    played: f64,
}

impl Probe {
    /// Whether ffmpeg takes so many seconds from one of a track's packets to the next for a jump of the clock.
    pub fn is_jump(&self, step: f64) -> bool {
        self.may_jump() && !(-STEP_BACK..self.least_jump).contains(&step)
    }

    /// A [`Self::least_jump`] at which ffmpeg keeps every pause that another track plays through. This reads all the packets.
    pub fn least_jump_beyond_pauses(&self, front_end: &dyn FrontEnd) -> Result<f64> {
        let most = self.wanted_seconds.map(|seconds| (seconds * MOST_PACKETS) as usize * self.streams.len());
        let (mut positions, mut now, mut longest) = (BTreeMap::new(), 0.0_f64, 0.0_f64);
        let mut shortest_return = f64::INFINITY;
        self.read_packets("", most, |packet| {
            let stream = self.streams.get(packet.stream as usize);
            let is_read =
                stream.is_some_and(|stream| stream["codec_type"] == "audio" || stream["index"] == self.video["index"]);
            let Some((dts, tick)) = packet.dts.zip(self.tick_of(&packet)).filter(|_| is_read) else { return };
            let stated = dts as f64 * tick;
            let track = positions.entry(packet.stream).or_insert(Position { stated, played: now });
            let step = stated - std::mem::replace(&mut track.stated, stated);
            if !self.is_jump(step) {
                track.played += step;
                now = now.max(track.played);
            } else {
                let pause = now - std::mem::replace(&mut track.played, now);
                longest = longest.max(pause);
                if step <= -self.least_jump && pause <= MOST_SKEW {
                    shortest_return = shortest_return.min(-step);
                }
            }
        })?;
        let least_jump = if longest > MOST_SKEW { self.least_jump.max(longest + MOST_SKEW) } else { self.least_jump };
        // Where two parts' packets mingle, the clock also steps forward by as much as it has gone back.
        if shortest_return < least_jump {
            front_end.warning(format!(
                "the input is joined from parts, and a track pauses for about {longest:.0} s: the join after a shorter part \
                 may get a gap as long as that part, in all tracks; encode the parts apart to avoid it"
            ));
        }
        Ok(least_jump)
    }
}
