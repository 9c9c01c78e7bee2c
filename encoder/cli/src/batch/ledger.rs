//! What a folder's outputs were made from. It tells a finished file from a half-written one, and ours from the user's.
//!
//! It is a hidden file with a line of JSON for each event. Lines are only ever added, and an output's last one holds.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::path::{Component, Path, PathBuf};
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::fingerprint::{Fingerprint, Likeness};

const NAME: &str = ".hevc-me-batch.jsonl";
const VERSION: u32 = 1;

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
        let Some(Entry { recipe: earlier, stage, fingerprint, .. }) = entry else { return Standing::Foreign };
        match fingerprint.compare(&path) {
            Likeness::Other => Standing::Foreign,
            Likeness::Doubtful => Standing::Irreplaceable,
            Likeness::Whole if *stage == Stage::Finished && earlier == recipe => Standing::Finished,
            Likeness::Whole if fingerprint.shows_an_edit(&path) => Standing::Foreign,
            // A camera gives new clips the names of deleted ones.
            _ if (earlier.bytes, earlier.modified) != (recipe.bytes, recipe.modified) => Standing::Irreplaceable,
            Likeness::Whole | Likeness::Partial => Standing::Stale,
        }
    }

    /// The input that this one was made from, if it is an output in the folder that nothing has replaced.
    pub fn source_of(&self, path: &Path, recipe: &Recipe) -> Option<&str> {
        let entry = self.entries.get(&recipe.input)?;
        matches!(entry.fingerprint.compare(path), Likeness::Whole | Likeness::Partial).then_some(&entry.recipe.input)
    }

    /// Notes that an output is being written, or has been.
    pub fn note(&self, name: &Path, recipe: &Recipe, stage: Stage) -> Result<()> {
        let note = || {
            let path = self.folder.join(name);
            let fingerprint =
                if stage == Stage::Begun { Fingerprint::growing(&path) } else { Fingerprint::ended(&path) }?;
            let entry = Entry { version: VERSION, output: key(name), recipe: recipe.clone(), stage, fingerprint };
            // The break comes first, to part this line from one that was cut short.
            anyhow::Ok((&self.file).write_all(format!("\n{}", serde_json::to_string(&entry)?).as_bytes())?)
        };
        note().with_context(|| format!("cannot write {}", self.folder.join(NAME).display()))
    }
}
