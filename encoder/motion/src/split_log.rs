//! The split log: each picture's share of the window and its coder, as text, so that a timed run can be repeated.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use crate::settings::checked_share;
use crate::{Coder, InvalidSearchSetting};

const MAGIC: &str = "hevc-me split log ";
/// Version 2 adds this to the line of a picture that the GPU coded. A log that has none is written as version 1.
const GPU_MARK: &str = " gpu";
const NOT_SEARCHED: &str = "-";

/// The split and the coder of each picture of a run, in coding order. The split is `None` where there was no search.
///
/// Collect it from those pairs, or from the splits alone if the CPU coded every picture. Write it with [`fmt::Display`] and read it with [`FromStr`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SplitLog {
    lines: Arc<[(Option<f32>, Coder)]>,
}

impl SplitLog {
    /// Each picture's split and coder.
    pub fn lines(&self) -> &[(Option<f32>, Coder)] {
        &self.lines
    }

    /// Whether the GPU coded any picture, so that only a GPU can repeat the run.
    pub fn needs_gpu(&self) -> bool {
        self.lines.iter().any(|&(_, coder)| coder == Coder::Gpu)
    }
}

impl FromIterator<(Option<f32>, Coder)> for SplitLog {
    fn from_iter<I: IntoIterator<Item = (Option<f32>, Coder)>>(lines: I) -> Self {
        Self { lines: lines.into_iter().collect() }
    }
}

impl FromIterator<Option<f32>> for SplitLog {
    fn from_iter<I: IntoIterator<Item = Option<f32>>>(shares: I) -> Self {
        shares.into_iter().map(|share| (share, Coder::Cpu)).collect()
    }
}

impl fmt::Display for SplitLog {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "{MAGIC}{}", if self.needs_gpu() { 2 } else { 1 })?;
        self.lines.iter().try_for_each(|&(share, coder)| {
            let mark = if coder == Coder::Gpu { GPU_MARK } else { "" };
            match share {
                Some(share) => writeln!(formatter, "{share}{mark}"),
                None => writeln!(formatter, "{NOT_SEARCHED}{mark}"),
            }
        })
    }
}

impl FromStr for SplitLog {
    type Err = InvalidSearchSetting;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut lines = text.trim_end().lines().map(str::trim);
        match lines.next().and_then(|header| header.strip_prefix(MAGIC)) {
            Some("1" | "2") => lines.zip(2..).map(|(line, number)| parse_line(line, number)).collect(),
            Some(other) => Err(InvalidSearchSetting(format!(
                "the split log has version {other:?}, and this program reads versions 1 and 2"
            ))),
            None => Err(InvalidSearchSetting(format!("not a split log: it does not begin with \"{MAGIC}1\""))),
        }
    }
}

fn parse_line(line: &str, number: usize) -> Result<(Option<f32>, Coder), InvalidSearchSetting> {
    let (share, coder) = line.strip_suffix(GPU_MARK).map_or((line, Coder::Cpu), |share| (share, Coder::Gpu));
    if share == NOT_SEARCHED {
        return Ok((None, coder));
    }
    let share = share.parse().ok().and_then(|share| checked_share(share).ok());
    share.map(|share| (Some(share), coder)).ok_or_else(|| {
        InvalidSearchSetting(format!(
            "line {number} of the split log is neither {NOT_SEARCHED} nor a share from 0 to 1"
        ))
    })
}
