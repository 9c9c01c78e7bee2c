//! An HLS playlist on disk as an input. ffmpeg passes over a segment that is missing or empty, and waits for a live list to grow.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

/// How every playlist starts.
pub const MAGIC: &[u8] = b"#EXTM3U";
/// A day in segments of a second takes far less.
const MOST_BYTES: u64 = 64 << 20;

/// The text of a playlist, or `None` if the file is something else.
pub fn read(path: &Path) -> Result<Option<String>> {
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    (&mut file).take(MAGIC.len() as u64).read_to_end(&mut bytes)?;
    if bytes != MAGIC {
        return Ok(None);
    }
    ensure!(
        file.take(MOST_BYTES).read_to_end(&mut bytes)? < MOST_BYTES as usize,
        "it is past the limit of {MOST_BYTES} bytes"
    );
    Ok(Some(String::from_utf8_lossy(&bytes).into()))
}

/// What a playlist's text names.
pub fn names(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim).filter_map(|line| match line.starts_with('#') {
        true => line.strip_prefix("#EXT-X-")?.split_once("URI=\"")?.1.split('"').next(),
        false => Some(line).filter(|line| !line.is_empty()),
    })
}

/// Adds every file that a playlist needs, those of the playlists that it names included. All must be there.
pub fn add_files(path: &Path, may_name_lists: bool, files: &mut BTreeSet<PathBuf>) -> Result<()> {
    let Some(text) = read(path)? else { return Ok(()) };
    let is_of_lists = text.contains("#EXT-X-STREAM-INF");
    ensure!(may_name_lists || !is_of_lists, "{} names further playlists", path.display());
    ensure!(
        is_of_lists || text.contains("#EXT-X-ENDLIST"),
        "{} is not finished: it lacks #EXT-X-ENDLIST",
        path.display()
    );
    for name in names(&text) {
        let file = path.with_file_name("").join(name);
        ensure!(file.is_file(), "it names {}, which is no file on this machine", name.escape_debug());
        ensure!(file.metadata()?.len() > 0, "it names {}, which is empty", name.escape_debug());
        if files.insert(file.clone()) && is_of_lists {
            add_files(&file, false, files).with_context(|| format!("cannot read {}", name.escape_debug()))?;
        }
    }
    Ok(())
}
