//! Keeps the outputs of one command apart from its inputs and from each other.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use same_file::Handle;

use super::OutputFile;
use crate::front_end::Usage;

/// Stands for a regular file under any name or link. Unlike a handle it holds nothing open, and inputs may be thousands.
type Identity = u64;

/// Opens the outputs of one command. A clone has the same inputs to protect, and costs little.
#[derive(Clone, Default)]
pub struct Outputs {
    /// Each with the role that it has.
    inputs: Arc<HashMap<Identity, &'static str>>,
    opened: HashMap<Identity, String>,
    stdout_role: Option<String>,
}

impl Outputs {
    /// Refuses `path` as an output from now on, by any name or link. `-` is stdin.
    pub fn protect(&mut self, path: &Path, role: &'static str) {
        Arc::make_mut(&mut self.inputs).extend(identity(path, Handle::stdin).map(|identity| (identity, role)));
    }

    /// What the file at `path` is to this command, if anything.
    pub fn role_of(&self, path: &Path) -> Option<&str> {
        let identity = identity(path, Handle::stdout)?;
        self.inputs.get(&identity).copied().or(self.opened.get(&identity).map(String::as_str))
    }

    /// Opens `path`, or stdout for `-`. What a file holds stays until the first write.
    pub fn open(&mut self, path: &Path, role: &str) -> Result<OutputFile> {
        if path == "-"
            && let Some(other) = self.stdout_role.replace(role.to_owned())
        {
            bail!(Usage(format!("{role} and {other} cannot both go to standard output")));
        }
        let name = if path == "-" { "standard output".into() } else { path.display().to_string() };
        if let Some(other) = self.role_of(path) {
            bail!(Usage(format!("{role} would overwrite {other}: both are {name}")));
        }
        let file = OutputFile::open(path, name.clone()).with_context(|| format!("cannot write {name}"))?;
        self.opened.extend(identity(path, Handle::stdout).map(|identity| (identity, role.to_owned())));
        Ok(file)
    }

    /// Opens an output that will be [replaced](OutputFile::replace), and finds out now if its folder forbids that.
    pub fn open_replaceable(&mut self, path: &Path, role: &str) -> Result<OutputFile> {
        let file = self.open(path, role)?;
        file.check_replaceable().map(|()| file)
    }

    /// Removes a file that an earlier command wrote, unless it is in use. One that stays does no harm.
    pub(super) fn remove(&self, path: &Path) {
        // Outputs are locked, also those that were opened after this was cloned.
        if path.is_file() && self.clone().open(path, "an old file").is_ok() {
            let _ = std::fs::remove_file(path);
        }
    }
}

/// Only regular files can be overwritten, and opening a pipe a second time could block. `standard` opens `-`.
fn identity(path: &Path, standard: fn() -> std::io::Result<Handle>) -> Option<Identity> {
    let handle =
        if path == "-" { standard().ok()? } else { path.is_file().then(|| Handle::from_path(path).ok())?? };
    handle.as_file().metadata().ok()?.is_file().then(|| BuildHasherDefault::<DefaultHasher>::new().hash_one(&handle))
}
