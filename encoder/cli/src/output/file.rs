//! Output files that harm nothing until there is something to write, and never an input or one another.

use std::fs::{File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use same_file::Handle;

use crate::failure::Usage;

/// Opens the outputs of one command, and keeps them apart from its inputs and from each other.
#[derive(Default)]
pub struct Outputs {
    /// Every regular file in use, with the role that it has.
    taken: Vec<(Handle, String)>,
    stdout_role: Option<String>,
}

impl Outputs {
    /// Refuses `path` as an output from now on, by any name or link. `-` is stdin.
    pub fn protect(&mut self, path: &Path, role: &str) {
        let handle = if path == "-" { Handle::stdin().ok() } else { Self::regular(path) };
        self.taken.extend(handle.map(|handle| (handle, role.to_owned())));
    }

    /// Opens `path`, or stdout for `-`. What a file holds stays until the first write.
    pub fn open(&mut self, path: &Path, role: &str) -> Result<OutputFile> {
        if path == "-"
            && let Some(other) = self.stdout_role.replace(role.to_owned())
        {
            bail!(Usage(format!("{role} and {other} cannot both go to standard output")));
        }
        let name = if path == "-" { "standard output".into() } else { path.display().to_string() };
        let existing = if path == "-" { Handle::stdout().ok() } else { Self::regular(path) };
        let is_file = |handle: &Handle| handle.as_file().metadata().is_ok_and(|metadata| metadata.is_file());
        if let Some((_, other)) =
            self.taken.iter().find(|(handle, _)| Some(handle) == existing.as_ref() && is_file(handle))
        {
            bail!(Usage(format!("{role} would overwrite {other}: both are {name}")));
        }
        let file = OutputFile::open(path, name.clone()).with_context(|| format!("cannot write {name}"))?;
        self.taken.extend(existing.or_else(|| Self::regular(path)).map(|handle| (handle, role.to_owned())));
        Ok(file)
    }

    /// Only files can be overwritten, and opening a pipe a second time could block.
    fn regular(path: &Path) -> Option<Handle> {
        path.is_file().then(|| Handle::from_path(path).ok()).flatten()
    }
}

/// An output that grows by whole pieces. One that was created but never written is removed when dropped.
pub struct OutputFile {
    name: String,
    file: File,
    is_regular: bool,
    /// The path to remove if nothing is written.
    created: Option<PathBuf>,
    has_started: bool,
    length: u64,
}

impl OutputFile {
    fn open(path: &Path, name: String) -> io::Result<Self> {
        let is_new = path != "-" && path.symlink_metadata().is_err();
        let is_regular = path != "-" && (path.is_file() || !path.exists());
        let file = match path == "-" {
            true => stdout_file()?,
            false => OpenOptions::new().read(is_regular).write(true).create(true).truncate(false).open(path)?,
        };
        Ok(Self { name, file, is_regular, created: is_new.then(|| path.into()), has_started: false, length: 0 })
    }

    /// Whether what was written can be changed, as it cannot in a pipe or a device.
    pub fn is_regular(&self) -> bool {
        self.is_regular
    }

    /// The bytes written.
    pub fn length(&self) -> u64 {
        self.length
    }

    /// Adds a piece. If that fails, a file is cut back to the whole pieces before it.
    pub fn append(&mut self, piece: &[u8]) -> Result<()> {
        if !std::mem::replace(&mut self.has_started, true) {
            self.truncate(0)?;
        }
        let written = self.file.write_all(piece);
        match written {
            Ok(()) => self.length += piece.len() as u64,
            // The first error is the one to report.
            Err(_) => _ = self.truncate(self.length),
        }
        self.named(written)
    }

    /// Replaces bytes of a regular file.
    pub fn write_at(&mut self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.at(offset, |file| file.write_all(bytes))
    }

    /// Reads back bytes of a regular file.
    pub fn read_at(&mut self, offset: u64, bytes: &mut [u8]) -> Result<()> {
        self.at(offset, |file| file.read_exact(bytes))
    }

    /// Cuts a regular file to `length` bytes.
    pub fn truncate(&mut self, length: u64) -> Result<()> {
        if !self.is_regular {
            return Ok(());
        }
        self.length = length;
        self.at(length, |file| file.set_len(length))
    }

    fn at(&mut self, offset: u64, action: impl FnOnce(&mut File) -> io::Result<()>) -> Result<()> {
        let done = self.file.seek(SeekFrom::Start(offset)).and_then(|_| action(&mut self.file));
        let returned = self.file.seek(SeekFrom::Start(self.length)).map(drop);
        self.named(done.and(returned))
    }

    fn named(&self, result: io::Result<()>) -> Result<()> {
        result.with_context(|| format!("cannot write {}", self.name))
    }
}

impl Drop for OutputFile {
    fn drop(&mut self) {
        if let (false, Some(path)) = (self.has_started, &self.created) {
            let _ = std::fs::remove_file(path);
        }
    }
}

/// Stdout without the line buffer, which would cut binary data at every newline byte.
fn stdout_file() -> io::Result<File> {
    #[cfg(unix)]
    let handle = std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned();
    #[cfg(windows)]
    let handle = std::os::windows::io::AsHandle::as_handle(&io::stdout()).try_clone_to_owned();
    handle.map(File::from)
}
