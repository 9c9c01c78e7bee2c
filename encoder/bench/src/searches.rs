//! Runs a search table on the pictures of one clip.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Result, bail};
use hevc_me::Frame;
use hevc_me_dsp::{Simd, View};
use hevc_me_jobs::Jobs;
use hevc_me_media::y4m::raw_bytes;
use hevc_me_motion::SearchPicture;

use crate::GoOn;
use crate::clip::Clip;
use crate::search_rig::{Effort, Measured};

/// So many consecutive frames are searched round and round.
const PICTURES: usize = 6;
/// How often a stop is looked for.
const POLL: Duration = Duration::from_millis(100);

pub type SearchTable = fn(&[Arc<SearchPicture>], &Effort, &Arc<Jobs>) -> hevc_me_motion::Result<Measured>;

/// The luma of a clip's first frames, cut to whole blocks.
pub fn pictures(clip: &Clip) -> Result<Vec<Arc<SearchPicture>>> {
    let picture = |frame: Frame| {
        let stride = frame.width() as usize;
        let (width, height) = (stride / 8 * 8, frame.height() as usize / 8 * 8);
        Arc::new(match frame.as_i420_10() {
            Some(words) => SearchPicture::new(Simd::Best, View::new(words, stride, width, height)),
            None => SearchPicture::new(Simd::Best, View::new(raw_bytes(&frame), stride, width, height)),
        })
    };
    clip.frames()?.take(PICTURES).map(|frame| frame.map(picture)).collect()
}

/// Measures on a thread that a stop leaves behind, since a GPU's driver may never come back.
pub fn measure(table: SearchTable, pictures: &[Arc<SearchPicture>], effort: Effort, go_on: GoOn) -> Result<Measured> {
    let ((sender, receiver), pictures, jobs) = (mpsc::channel(), pictures.to_vec(), Jobs::start(0, drop)?);
    let work = move || drop(sender.send(table(&pictures, &effort, &jobs)));
    std::thread::Builder::new().name("search tables".into()).spawn(work)?;
    loop {
        go_on()?;
        match receiver.recv_timeout(POLL) {
            Ok(measured) => return Ok(measured?),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => bail!("the thread that times the search panicked"),
        }
    }
}

#[cfg(test)]
mod tests {
    use hevc_me::SearchSettings;

    use super::*;
    use crate::{balancing, methods};

    /// Times are not judged here.
    #[test]
    fn with_no_time_the_cpu_is_measured_and_wgpu_is_listed_as_not_run() {
        let still = include_bytes!("still.yuv");
        let pictures = [0, 1, 2].map(|time| {
            Arc::new(SearchPicture::new(Simd::Best, View::new(&still[(100 + time) * 416 + 3 * time..], 416, 64, 64)))
        });
        let settings = SearchSettings::default().with_range(8);
        let effort = Effort { settings, budget: Duration::ZERO, runs: 2, ablations: true };
        let run = |table, pictures| measure(table, pictures, effort.clone(), &|| Ok(()));
        let measured = run(methods::run as SearchTable, &pictures[..]).unwrap();
        let rows: Vec<_> = measured.rows.iter().filter(|row| row.table == "Methods").collect();
        let names: Vec<_> = rows.iter().map(|row| row.name.as_str()).collect();
        assert_eq!(names, ["TZ", "Star", "Exhaustive", "Hybrid, pinned at half", "Hybrid, timed"]);
        assert!(rows.iter().all(|row| row.milliseconds.least > 0.0 && row.cost_ratio >= Some(1.0)), "{rows:?}");
        assert_eq!(measured.rows.iter().filter(|row| row.table == "Subsampling").count(), 4);
        assert!(measured.too_slow.iter().any(|(what, _)| what.starts_with("Methods on wgpu")));
        assert!(measured.facts.iter().any(|fact| fact.name == "SAD ceiling" && fact.value > 0.0));

        let balancer = run(balancing::run, &pictures).unwrap();
        assert!(balancer.rows.is_empty() && balancer.not_run.len() + balancer.too_slow.len() == 2);
        assert!(run(methods::run, &pictures[..1]).is_err());
    }
}
