//! Finds sound that changes its channels or its rate, as a broadcast's does between programmes.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use anyhow::Result;
use serde_json::Value;

use super::{Probe, spawn};

/// Damage can give a few frames any form.
const FEWEST_FRAMES: u64 = 8;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct SoundForm {
    pub channels: u64,
    pub rate: u64,
}

impl SoundForm {
    /// From a line of the `ashowinfo` filter. ffprobe does not give a frame's rate.
    fn parse(line: &str) -> Option<Self> {
        let field = |name| line.split(' ').find_map(|field| field.strip_prefix(name))?.parse().ok();
        Some(Self { channels: field("channels:")?, rate: field("rate:")? })
    }
}

impl Probe {
    /// If a stream's sound changes its form, the most channels and the highest rate that it has. This decodes it.
    pub fn widest_form(&self, stream: &Value) -> Result<Option<SoundForm>> {
        let mut command = super::command();
        command.args(["-v", "info", "-nostats"]);
        self.add_input(&mut command, 0.0);
        command.args(["-map", &format!("0:{}", stream["index"]), "-filter", "ashowinfo"]);
        command.args(self.wanted_seconds.iter().flat_map(|seconds| ["-t".into(), format!("{seconds:.0}")]));
        let mut child = spawn(command.args(["-f", "null", "-"]).stderr(Stdio::piped()))?;
        let mut frames = BTreeMap::new();
        for line in BufReader::new(child.stderr.take().expect("stderr is piped")).split(b'\n').map_while(Result::ok) {
            if let Some(form) = SoundForm::parse(&String::from_utf8_lossy(&line)) {
                *frames.entry(form).or_insert(0) += 1;
            }
        }
        child.wait()?;
        // A copy is described by its first frames, however few they are.
        let stated = stream["channels"].as_u64().zip(super::number(&stream["sample_rate"]));
        let stated = stated.map(|(channels, rate)| SoundForm { channels, rate: rate as u64 });
        frames.retain(|form, count| *count >= FEWEST_FRAMES || Some(*form) == stated);
        let wider = |one: SoundForm, other: SoundForm| SoundForm {
            channels: one.channels.max(other.channels),
            rate: one.rate.max(other.rate),
        };
        Ok((frames.len() > 1).then(|| frames.into_keys().reduce(wider)).flatten())
    }
}
