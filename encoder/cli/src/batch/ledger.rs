//! What a folder's outputs were made from. It tells a finished file from a half-written one, and ours from the user's.
//!
//! It is a hidden file with a line of JSON for each event. Lines are only ever added, and an output's last one holds.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Component, Path, PathBuf};
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result};
use hevc_me_media::{Format, Input};
use serde::{Deserialize, Serialize};

const NAME: &str = ".hevc-me-batch.jsonl";
const VERSION: u32 = 1;
/// An output is known again by so many of its first bytes.
const START_BYTES: u64 = 256;
/// While a playlist grows, only its first two lines stay the same.
const PLAYLIST_START_BYTES: u64 = 28;

/// What an output is made from. If any of it changes, the output is stale.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    /// From the folder, so that both may be moved together.
    pub input: String,
    /// Of all the input's files: their bytes, and the latest change to any, in nanoseconds.
    bytes: u64,
    modified: u64,
    settings: String,
}

impl Recipe {
    /// `files` are those that `input` stands for.
    pub fn new(folder: &Path, input: &Path, files: &[PathBuf], settings: &str) -> Result<Self> {
        let measure = |(bytes, modified): (u64, u64), file: &PathBuf| {
            let metadata = file.metadata()?;
            let time = metadata.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default();
            std::io::Result::Ok((bytes + metadata.len(), modified.max(time.as_nanos() as u64)))
        };
        let (bytes, modified) = files.iter().try_fold((0, 0), measure)?;
        let parent = input.parent().filter(|parent| *parent != "").unwrap_or(Path::new("."));
        let (from, to) = (folder.canonicalize()?, parent.canonicalize()?.join(input.file_name().unwrap_or_default()));
        let shared = from.components().zip(to.components()).take_while(|(a, b)| a == b).count();
        let way: PathBuf =
            from.components().skip(shared).map(|_| Component::ParentDir).chain(to.components().skip(shared)).collect();
        Ok(Self { input: key(&way), bytes, modified, settings: settings.into() })
    }
}

/// Text that no other path has, even if it is not UTF-8.
pub fn key(path: &Path) -> String {
    path.to_str().map_or_else(|| format!("\0{}", path.as_os_str().as_encoded_bytes().escape_ascii()), Into::into)
}

/// How far an output has come.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    Begun,
    /// It has ended with only a part of its input.
    Stopped,
    Finished,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    version: u32,
    output: String,
    #[serde(flatten)]
    recipe: Recipe,
    stage: Stage,
    /// As it was at that stage.
    fingerprint: Fingerprint,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Fingerprint {
    bytes: u64,
    start: u64,
}

impl Fingerprint {
    /// Of the file as if it ended after `most` bytes.
    fn of(path: &Path, most: u64) -> std::io::Result<Self> {
        let (file, mut start) = (File::open(path)?, Vec::new());
        let bytes = file.metadata()?.len().min(most);
        file.take(bytes.min(START_BYTES)).read_to_end(&mut start)?;
        // FNV-1a, which unlike the standard library's hash is the same in every version.
        let start = start
            .iter()
            .fold(0xCBF2_9CE4_8422_2325_u64, |hash, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01B3));
        Ok(Self { bytes, start })
    }
}

/// What is under an output's name.
#[derive(Clone, Copy, PartialEq)]
pub enum Standing {
    Free,
    /// A file that was made from this input, but was not finished, or not by this recipe.
    Stale,
    Finished,
    /// The name is this input's, but the file might not be made again, so it is moved aside.
    Irreplaceable,
    /// Any other file. It is never replaced.
    Foreign,
}

pub struct Ledger {
    folder: PathBuf,
    file: File,
    /// As they were when it was opened, by output.
    entries: HashMap<String, Entry>,
}

impl Ledger {
    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join(NAME);
        let open = || {
            let (file, mut entries) =
                (File::options().read(true).append(true).create(true).open(&path)?, HashMap::new());
            // A line that a crash has cut short is passed over.
            for line in BufReader::new(&file).split(b'\n') {
                let entry = serde_json::from_slice::<Entry>(&line?).ok().filter(|entry| entry.version == VERSION);
                entries.extend(entry.map(|entry| (entry.output.clone(), entry)));
            }
            std::io::Result::Ok(Self { folder: folder.into(), file, entries })
        };
        open().with_context(|| format!("cannot write {}", path.display()))
    }

    /// The input and the output of each file that has been written.
    pub fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.entries.values().map(|entry| (&entry.recipe.input[..], &entry.output[..]))
    }

    /// `name` is in the folder.
    pub fn standing(&self, name: &Path, recipe: &Recipe) -> Standing {
        let path = self.folder.join(name);
        let Ok(metadata) = path.symlink_metadata() else { return Standing::Free };
        // A killed run may leave a file that it has only created.
        if metadata.is_file() && metadata.len() == 0 {
            return Standing::Free;
        }
        let entry = self.entries.get(&key(name)).filter(|entry| entry.recipe.input == recipe.input);
        let Some(Entry { recipe: earlier, stage, fingerprint: made, .. }) = entry else { return Standing::Foreign };
        let Ok(found) = Fingerprint::of(&path, if *stage == Stage::Begun { made.bytes } else { u64::MAX }) else {
            return Standing::Foreign;
        };
        match stage {
            // The run was killed while it finished the file, or another has been put there since.
            Stage::Begun if found != *made => Standing::Irreplaceable,
            _ if found.start != made.start || found.bytes > made.bytes => Standing::Foreign,
            // A camera gives new clips the names of deleted ones.
            Stage::Finished if (earlier.bytes, earlier.modified) != (recipe.bytes, recipe.modified) => {
                Standing::Irreplaceable
            }
            // A playlist may have lost its segments.
            Stage::Finished if found == *made && earlier == recipe && Input::files(&path).is_ok() => Standing::Finished,
            _ => Standing::Stale,
        }
    }

    /// Notes that an output is being written, or has been.
    pub fn note(&self, name: &Path, recipe: &Recipe, stage: Stage) -> Result<()> {
        let note = || {
            let is_growing_list = stage == Stage::Begun && Format::of(name) == Some(Format::Hls);
            let most = if is_growing_list { PLAYLIST_START_BYTES } else { u64::MAX };
            let fingerprint = Fingerprint::of(&self.folder.join(name), most)?;
            let entry = Entry { version: VERSION, output: key(name), recipe: recipe.clone(), stage, fingerprint };
            // The break comes first, to part this line from one that was cut short.
            anyhow::Ok((&self.file).write_all(format!("\n{}", serde_json::to_string(&entry)?).as_bytes())?)
        };
        note().with_context(|| format!("cannot write {}", self.folder.join(NAME).display()))
    }
}
