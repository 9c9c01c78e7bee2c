//! The flags that say who searches for motion, and how.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::builder::{PossibleValue, PossibleValuesParser};
use etcetera::BaseStrategy;
use hevc_me::{Backend, SadSubsample, SadThreads, SearchMethod, SearchSettings, Split};
use hevc_me_media::Usage;

use super::values::one_of;
use crate::log;

/// x265's other names for searches. Of these, this encoder has 3, which is star, and 5, which is full.
const X265_METHODS: [&str; 10] = ["dia", "hex", "umh", "sea", "0", "1", "2", "3", "4", "5"];

/// The motion search.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Motion search", about = None, long_about = None)]
pub struct SearchFlags {
    /// Who runs the exhaustive search; auto tries CUDA, then a hardware wgpu adapter, then the CPU
    #[arg(long, default_value = "auto", value_parser = one_of::<Backend>(Backend::NAMES))]
    pub backend: Backend,

    /// Which of the backend's devices, as `hevc-me devices` numbers them
    #[arg(long, value_name = "N")]
    pub device: Option<usize>,

    /// Search method; auto is hybrid on a hardware GPU, else the best CPU search
    #[arg(long, value_name = "METHOD", default_value = "auto", value_parser = method_names())]
    pub me: String,

    /// How far the window reaches from its centre, 1 to 256 [default: 64]
    #[arg(long, value_name = "N")]
    pub merange: Option<u32>,

    /// The exhaustive searcher's share of the hybrid's window; auto follows measured times
    #[arg(long, value_name = "auto|0..1", default_value = "auto")]
    pub split: Split,

    /// Take each picture's share from a --split-log, to reproduce that run
    #[arg(long, value_name = "FILE", conflicts_with = "split")]
    pub split_replay: Option<PathBuf>,

    /// GPU threads that share one candidate's SAD; never changes the result
    #[arg(long, value_name = "N", default_value = "auto", value_parser = one_of::<SadThreads>(SadThreads::NAMES))]
    pub sad_threads: SadThreads,

    /// Let the exhaustive search read one row in this many
    #[arg(long, value_name = "N", default_value = "1", value_parser = one_of::<SadSubsample>(SadSubsample::NAMES))]
    pub sad_subsample: SadSubsample,
}

/// Where `hevc-me tune` keeps its winners, unless the user has no home folder.
pub fn cache_path() -> Option<PathBuf> {
    Some(etcetera::choose_base_strategy().ok()?.cache_dir().join("hevc-me").join("tuning.json"))
}

fn method_names() -> PossibleValuesParser {
    let ours = SearchMethod::NAMES.iter().map(PossibleValue::new);
    PossibleValuesParser::new(ours.chain(X265_METHODS.map(|name| PossibleValue::new(name).hide(true))))
}

impl SearchFlags {
    /// Validated settings.
    pub fn settings(&self) -> Result<SearchSettings> {
        let name = match self.me.as_str() {
            "3" => "star",
            "5" => "full",
            name => name,
        };
        let method = name.parse().unwrap_or_else(|_| {
            log::warning(format_args!("--me {} is ignored: hevc-me has no such search", self.me));
            SearchMethod::Auto
        });
        let mut settings = SearchSettings::default()
            .with_backend(self.backend)
            .with_method(method)
            .with_split(self.split()?)
            .with_sad_threads(self.sad_threads)
            .with_sad_subsample(self.sad_subsample);
        if let Some(device) = self.device {
            settings = settings.with_device(device);
        }
        if let Some(range) = self.merange {
            settings = settings.with_range(range);
        }
        if let Some(path) = cache_path() {
            settings = settings.with_tuning_cache(path);
        }
        settings.validate().map_err(Usage::caused_by)?;
        Ok(settings)
    }

    fn split(&self) -> Result<Split> {
        let Some(path) = &self.split_replay else { return Ok(self.split.clone()) };
        let read = || anyhow::Ok(crate::text::read(path, "hevc-me split log")?.parse()?);
        Ok(Split::Replay(read().with_context(|| format!("cannot replay {}", path.display()))?))
    }
}
