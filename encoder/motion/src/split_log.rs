//! The split log: each picture's share of the window, as text, so that a timed run can be repeated.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use crate::InvalidSearchSetting;
use crate::settings::checked_share;

const MAGIC: &str = "hevc-me split log ";
const VERSION: &str = "1";
const NOT_SEARCHED: &str = "-";

/// The split of each picture of a run, in coding order; `None` where there was no search.
///
/// Collect it from the shares, write it with [`fmt::Display`] and read it with [`FromStr`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SplitLog {
    shares: Arc<[Option<f32>]>,
}

impl SplitLog {
    pub(crate) fn shares(&self) -> &[Option<f32>] {
        &self.shares
    }
}

impl FromIterator<Option<f32>> for SplitLog {
    fn from_iter<I: IntoIterator<Item = Option<f32>>>(shares: I) -> Self {
        Self { shares: shares.into_iter().collect() }
    }
}

impl fmt::Display for SplitLog {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "{MAGIC}{VERSION}")?;
        self.shares.iter().try_for_each(|share| match share {
            Some(share) => writeln!(formatter, "{share}"),
            None => writeln!(formatter, "{NOT_SEARCHED}"),
        })
    }
}

impl FromStr for SplitLog {
    type Err = InvalidSearchSetting;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut lines = text.trim_end().lines().map(str::trim);
        match lines.next().and_then(|header| header.strip_prefix(MAGIC)) {
            Some(VERSION) => lines.zip(2..).map(|(line, number)| parse_line(line, number)).collect(),
            Some(other) => Err(InvalidSearchSetting(format!(
                "the split log has version {other:?}, and this program reads version {VERSION}"
            ))),
            None => Err(InvalidSearchSetting(format!("not a split log: it does not begin with \"{MAGIC}{VERSION}\""))),
        }
    }
}

fn parse_line(line: &str, number: usize) -> Result<Option<f32>, InvalidSearchSetting> {
    if line == NOT_SEARCHED {
        return Ok(None);
    }
    let share = line.parse().ok().and_then(|share| checked_share(share).ok());
    share.map(Some).ok_or_else(|| {
        InvalidSearchSetting(format!(
            "line {number} of the split log is neither {NOT_SEARCHED} nor a share from 0 to 1"
        ))
    })
}
