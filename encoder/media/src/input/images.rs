//! Numbered images, named by a pattern such as `take_%06d.png`.

use std::ffi::OsString;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::ffmpeg::Probe;

/// Files in one folder whose names differ only in a number that counts up.
pub struct Images {
    folder: PathBuf,
    pattern: Pattern,
    numbers: Range<u64>,
}

struct Pattern {
    before: String,
    /// A number is padded with zeros to so many digits.
    digits: usize,
    after: String,
}

impl Pattern {
    /// The last `%d` or `%0Nd` stands for the number. Any other `%` stands for itself, and so does `%%`.
    fn parse(name: &str) -> Option<Self> {
        name.rmatch_indices('%').find_map(|(at, _)| {
            let (width, after) = name[at + 1..].split_once('d')?;
            let is_number = width.len() <= 2 && width.bytes().all(|byte| byte.is_ascii_digit());
            let [before, after] = [&name[..at], after].map(|text| text.replace("%%", "%"));
            is_number.then(|| Self { before, digits: width.parse().unwrap_or(0), after })
        })
    }

    fn name(&self, number: u64) -> String {
        format!("{}{number:0digits$}{}", self.before, self.after, digits = self.digits)
    }

    fn number_of(&self, name: &str) -> Option<u64> {
        let number = name.strip_prefix(&self.before)?.strip_suffix(&self.after)?.parse().ok()?;
        (self.name(number) == name).then_some(number)
    }
}

/// What the names of numbered images have in common, as `take` for `take_%06d.png`. `None` if `path` is no pattern.
pub fn common_stem(path: &Path) -> Option<String> {
    let Pattern { before, after, .. } = pattern_of(path)?;
    let stem = before + after.rsplit_once('.').map_or(&after[..], |(stem, _)| stem);
    Some(stem.trim_matches(['_', '-', '.', ' ']).to_owned())
}

/// A file's own name is never a pattern.
fn pattern_of(path: &Path) -> Option<Pattern> {
    Pattern::parse(path.file_name()?.to_str()?).filter(|_| path.symlink_metadata().is_err())
}

impl Images {
    /// `None` if `path` is no pattern.
    pub fn find(path: &Path) -> Result<Option<Self>> {
        let Some(pattern) = pattern_of(path) else { return Ok(None) };
        let folder = path.parent().filter(|folder| *folder != "").unwrap_or(Path::new(".")).to_owned();
        let mut numbers = Vec::new();
        for entry in std::fs::read_dir(&folder)? {
            numbers.extend(entry?.file_name().to_str().and_then(|name| pattern.number_of(name)));
        }
        numbers.sort_unstable();
        let (Some(&first), Some(&last)) = (numbers.first(), numbers.last()) else {
            bail!("there is no such file, and no numbered image such as {}", pattern.name(1));
        };
        // ffmpeg would end at a gap as if that were all.
        if let Some(pair) = numbers.windows(2).find(|pair| pair[1] > pair[0] + 1) {
            bail!(
                "{} is missing: the images must be numbered without gaps, from {first} to {last}",
                pattern.name(pair[0] + 1)
            );
        }
        ensure!(last < i32::MAX as u64, "its numbers reach {last}, and ffmpeg counts only to {}", i32::MAX - 1);
        Ok(Some(Self { folder, pattern, numbers: first..last + 1 }))
    }

    pub fn count(&self) -> u64 {
        self.numbers.end - self.numbers.start
    }

    /// Of the image at this place, from 0.
    pub fn name(&self, place: u64) -> Option<String> {
        (place < self.count()).then(|| self.pattern.name(self.numbers.start + place))
    }

    pub fn paths(&self) -> impl Iterator<Item = PathBuf> {
        self.numbers.clone().map(|number| self.folder.join(self.pattern.name(number)))
    }

    pub fn probe(&self) -> Result<Probe> {
        let Pattern { before, digits, after } = &self.pattern;
        let folder = self.folder.to_str().context("the name of its folder is not UTF-8")?;
        let [folder, before, after] = [folder, before, after].map(|text| text.replace('%', "%%"));
        let url = OsString::from(format!("file:{folder}/{before}%0{digits}d{after}"));
        let first = self.numbers.start.to_string();
        Probe::with_options(&["-f", "image2", "-pattern_type", "sequence", "-start_number", &first], url)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_number_is_special() {
        let named = |text| Pattern::parse(text).map(|pattern| pattern.name(7));
        assert_eq!(named("100% done_%03d.png").unwrap(), "100% done_007.png");
        assert_eq!(named("my%20dog%%%d.png").unwrap(), "my%20dog%7.png");
        assert_eq!(named("50%off.png"), None);
        assert_eq!(
            ["f7.png", "f07.png", "f+7.png"].map(|name| Pattern::parse("f%d.png")?.number_of(name)),
            [Some(7), None, None]
        );
    }
}
