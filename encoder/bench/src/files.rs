//! The report's files, which are written again after each step so that a killed benchmark leaves what it had measured.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result};
use hevc_me_media::{FrontEnd, OutputFile, Outputs};

use crate::clip::Clip;
use crate::report::Report;
use crate::{markdown, plots};

const JSON: &str = "report.json";
pub const MARKDOWN: &str = "report.md";

pub struct Files(HashMap<&'static str, OutputFile>);

impl Files {
    /// Opens every file, so that a bad folder is found before the work and not after it.
    pub fn open(folder: &Path, clips: &[Clip], front_end: &dyn FrontEnd) -> Result<Self> {
        std::fs::create_dir_all(folder).with_context(|| format!("cannot make the folder {}", folder.display()))?;
        let mut outputs = Outputs::default();
        clips.iter().filter_map(Clip::path).for_each(|path| outputs.protect(path, "a clip"));
        if folder.join(JSON).exists() {
            front_end.info(format!("replacing the report in {}; -o gives another folder", folder.display()));
        }
        let names = [JSON, MARKDOWN].into_iter().chain(plots::FILES);
        names
            .map(|name| Ok((name, outputs.open_replaceable(&folder.join(name), "the report")?)))
            .collect::<Result<_>>()
            .map(Self)
    }

    pub fn write(&mut self, report: &Report) -> Result<()> {
        let plots = plots::render(report)?;
        let (json, markdown) = (serde_json::to_string_pretty(report)? + "\n", markdown::render(report, &plots));
        let drawn = plots.iter().map(|plot| (plot.file, &plot.svg));
        for (name, text) in [(JSON, &json), (MARKDOWN, &markdown)].into_iter().chain(drawn) {
            self.0.get_mut(name).context("a plot has no file")?.replace(text.as_bytes())?;
        }
        Ok(())
    }
}
