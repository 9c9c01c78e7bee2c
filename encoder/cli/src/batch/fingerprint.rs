//! How a batch knows an output again, and tells one that was cut short from one that the user has changed.

use std::cmp::Ordering;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::Result;
use hevc_me_media::{Format, Input};
use serde::{Deserialize, Serialize};

const START_BYTES: u64 = 256;
/// While a playlist grows, only its first two lines stay the same.
const PLAYLIST_START_BYTES: u64 = 28;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Fingerprint {
    start: Digest,
    /// Of all its files, once it has stopped growing.
    whole: Option<Digest>,
}

/// How a file compares with a fingerprint, by its start and its length.
#[derive(Clone, Copy)]
pub enum Likeness {
    Whole,
    Partial,
    /// The run was killed while it finished the file, or another has been put there since.
    Doubtful,
    Other,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Digest {
    bytes: u64,
    hash: u64,
}

impl Digest {
    const EMPTY: Self = Self { bytes: 0, hash: 0xCBF2_9CE4_8422_2325 };

    /// FNV-1a, which unlike the standard library's hash is the same in every version.
    fn with(mut self, path: &Path, most: u64) -> Result<Self> {
        let mut file = BufReader::new(File::open(path)?.take(most));
        while let chunk @ [_, ..] = file.fill_buf()? {
            let length = chunk.len();
            self.hash =
                chunk.iter().fold(self.hash, |hash, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01B3));
            self.bytes += length as u64;
            file.consume(length);
        }
        Ok(self)
    }

    fn of_all(path: &Path) -> Result<Self> {
        Input::files(path)?.iter().try_fold(Self::EMPTY, |digest, file| digest.with(file, u64::MAX))
    }
}

impl Fingerprint {
    /// Of an output that is still being written.
    pub fn growing(path: &Path) -> Result<Self> {
        let most = if Format::of(path) == Some(Format::Hls) { PLAYLIST_START_BYTES } else { START_BYTES };
        Ok(Self { start: Digest::EMPTY.with(path, most)?, whole: None })
    }

    pub fn ended(path: &Path) -> Result<Self> {
        Ok(Self { start: Digest::EMPTY.with(path, START_BYTES)?, whole: Digest::of_all(path).ok() })
    }

    pub fn compare(&self, path: &Path) -> Likeness {
        let has_start = Digest::EMPTY.with(path, self.start.bytes).is_ok_and(|start| start == self.start);
        let Some(whole) = self.whole else { return if has_start { Likeness::Partial } else { Likeness::Doubtful } };
        // A playlist may have lost its segments.
        let files = Input::files(path).unwrap_or_default();
        let bytes: u64 = files.iter().filter_map(|file| Some(file.metadata().ok()?.len())).sum();
        match bytes.cmp(&whole.bytes) {
            Ordering::Equal if has_start => Likeness::Whole,
            Ordering::Less if has_start => Likeness::Partial,
            _ => Likeness::Other,
        }
    }

    /// It reads every byte, so it is for a file that is about to be replaced.
    pub fn shows_an_edit(&self, path: &Path) -> bool {
        Digest::of_all(path).ok() != self.whole
    }
}
