//! Output files that harm nothing until there is something to write, and never one that another process is writing.

use std::fs::{File, OpenOptions, TryLockError};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result};
use same_file::Handle;
use tempfile::NamedTempFile;

/// Names for what a process already has open, which is written to as a pipe is.
const DESCRIPTORS: [&str; 4] = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"];

/// The files that were created for outputs, and hold nothing to keep yet.
static UNWRITTEN: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn unwritten() -> MutexGuard<'static, Vec<PathBuf>> {
    UNWRITTEN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Does for a process that quits at once what dropping its outputs would. It never waits.
pub fn remove_unwritten_files() {
    if let Ok(paths) = UNWRITTEN.try_lock() {
        paths.iter().for_each(|path| _ = std::fs::remove_file(path));
    }
}

/// An output that grows by whole pieces, or is replaced in one step. One that was created but never written is
/// removed when dropped.
pub struct OutputFile {
    name: String,
    file: File,
    /// Of a regular file, with links resolved.
    path: Option<PathBuf>,
    has_started: bool,
    length: u64,
}

impl OutputFile {
    pub(super) fn open(path: &Path, name: String) -> io::Result<Self> {
        // Whoever holds a descriptor would not see a file that replaced its own.
        let is_descriptor = path == "-" || DESCRIPTORS.iter().any(|start| path.starts_with(start));
        let is_new = !path.exists();
        let is_regular = !is_descriptor && (is_new || path.is_file());
        let mut options = OpenOptions::new();
        options.read(is_regular).write(true).append(is_descriptor).create(true).truncate(false);
        let file = if path == "-" { stdout_file()? } else { options.open(path)? };
        let path = is_regular.then(|| path.canonicalize()).transpose()?;
        if let Some(path) = &path {
            lock(&file, path)?;
            unwritten().extend(is_new.then(|| path.clone()));
        }
        Ok(Self { name, file, path, has_started: false, length: 0 })
    }

    /// Opens a file under a name that nothing has. `None` if something does.
    pub(super) fn create_new(path: &Path) -> Result<Option<Self>> {
        let (name, created) =
            (path.display().to_string(), File::options().read(true).write(true).create_new(true).open(path));
        if created.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::AlreadyExists) {
            return Ok(None);
        }
        let file = created.with_context(|| format!("cannot write {name}"))?;
        unwritten().push(path.into());
        Ok(Some(Self { name, file, path: Some(path.into()), has_started: false, length: 0 }))
    }

    /// Fails if the folder of a regular file takes no new one.
    pub(super) fn check_replaceable(&self) -> Result<()> {
        self.path.as_deref().map_or(Ok(()), |path| self.successor(path).map(drop))
    }

    /// Where a regular file is.
    pub(super) fn path(&self) -> Result<&Path> {
        self.path.as_deref().with_context(|| format!("{} is not a file", self.name))
    }

    /// Learns the length of a file that another program has written.
    pub(super) fn measure(&mut self) -> Result<()> {
        let length = self.file.seek(SeekFrom::End(0)).map(|length| self.length = length);
        self.named(length)
    }

    /// Whether what was written can be changed, as it cannot in a pipe or a device.
    pub fn is_regular(&self) -> bool {
        self.path.is_some()
    }

    /// The bytes written.
    pub fn length(&self) -> u64 {
        self.length
    }

    /// Adds a piece. If that fails, a file is cut back to the whole pieces before it.
    pub fn append(&mut self, piece: &[u8]) -> Result<()> {
        if !self.has_started {
            self.start();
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

    /// Makes `content` all that the file holds. If that fails, the file is as it was. A pipe is simply written to.
    pub fn replace(&mut self, content: &[u8]) -> Result<()> {
        if self.is_regular() { self.replace_with(|_, new| new.append(content)) } else { self.append(content) }
    }

    /// Has `write` fill a new file, given this regular one and the new one, which then takes this one's name.
    pub fn replace_with(&mut self, write: impl FnOnce(&mut Self, &mut Self) -> Result<()>) -> Result<()> {
        let path = self.path()?.to_owned();
        let (file, temporary) = self.successor(&path)?.into_parts();
        let mut new =
            Self { name: self.name.clone(), file, path: Some(temporary.to_path_buf()), has_started: true, length: 0 };
        unwritten().push(temporary.to_path_buf());
        let written = write(self, &mut new);
        new.start();
        written?;
        self.named(std::fs::rename(&temporary, &path))?;
        self.start();
        new.path = Some(path);
        *self = new;
        Ok(())
    }

    /// An empty file beside this one, locked and permitted as this one is.
    fn successor(&self, path: &Path) -> Result<NamedTempFile> {
        let create = || {
            let new = NamedTempFile::with_prefix_in(".hevc-me-", path.parent().unwrap_or(path))?;
            lock(new.as_file(), new.path())?;
            // Some file systems have no permissions.
            let _ = new.as_file().set_permissions(self.file.metadata()?.permissions());
            io::Result::Ok(new)
        };
        create().with_context(|| format!("cannot write {} by way of a new file in its folder", self.name))
    }

    /// Keeps the file from now on. Returns whether it was created for this output, and holds nothing.
    fn start(&mut self) -> bool {
        self.has_started = true;
        unwritten().extract_if(.., |path| Some(&*path) == self.path.as_ref()).count() > 0
    }

    /// Replaces bytes of a regular file.
    pub fn write_at(&mut self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.at(offset, |file| file.write_all(bytes))
    }

    /// Replaces the end of a regular file. If the disk has no room for more, it is as it was.
    pub(super) fn rewrite_from(&mut self, offset: u64, bytes: &[u8]) -> Result<()> {
        let (over, beyond) = bytes.split_at(((self.length - offset) as usize).min(bytes.len()));
        self.append(beyond)?;
        self.write_at(offset, over)?;
        self.truncate(offset + bytes.len() as u64)
    }

    /// Reads back bytes of a regular file.
    pub fn read_at(&mut self, offset: u64, bytes: &mut [u8]) -> Result<()> {
        self.at(offset, |file| file.read_exact(bytes))
    }

    /// Cuts a regular file to `length` bytes.
    pub(super) fn truncate(&mut self, length: u64) -> Result<()> {
        if !self.is_regular() {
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
        if !self.has_started
            && self.start()
            && let Some(path) = &self.path
        {
            let _ = std::fs::remove_file(path);
        }
    }
}

/// Keeps other processes from opening the file at `path` as an output, on any file system that has locks.
fn lock(file: &File, path: &Path) -> io::Result<()> {
    let is_locked = matches!(file.try_lock(), Err(TryLockError::WouldBlock));
    // The last holder may have replaced the file since it was opened here.
    if is_locked || Handle::from_file(file.try_clone()?)? != Handle::from_path(path)? {
        return Err(io::Error::new(io::ErrorKind::ResourceBusy, "it is in use by another process"));
    }
    Ok(())
}

/// Stdout without the line buffer, which would cut binary data at every newline byte.
fn stdout_file() -> io::Result<File> {
    #[cfg(unix)]
    let handle = std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned();
    #[cfg(windows)]
    let handle = std::os::windows::io::AsHandle::as_handle(&io::stdout()).try_clone_to_owned();
    handle.map(File::from)
}
