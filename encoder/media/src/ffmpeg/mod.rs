//! The user's ffmpeg and ffprobe, which decode compressed video and copy its other tracks.

mod complaints;
mod late;
mod pauses;
mod probe;
mod sound;

use std::ffi::OsString;
use std::fs::File;
use std::io::{BufReader, ErrorKind, Seek};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, ExitStatus, Stdio};

use anyhow::{Context, Result, bail};

pub use self::complaints::Complaints;
pub use self::late::{is_described, is_same_stream};
pub use self::probe::{Probe, is_cover, number, tag};
pub use self::sound::SoundForm;

/// ffmpeg, before its inputs are named.
pub fn command() -> Command {
    let mut command = Command::new("ffmpeg");
    command.args(["-v", complaints::LOG_LEVEL, "-nostdin"]).env("AV_LOG_FORCE_NOCOLOR", "1").stdin(Stdio::null());
    // Ctrl-C is for the encoder, which then finishes its file.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    command
}

/// Without its protocol, a name with a colon or a leading dash would be read as another, or as an option.
pub fn url(path: &Path) -> OsString {
    let mut url = OsString::from("file:");
    url.push(path);
    url
}

/// A running ffmpeg, which is stopped when this is dropped.
pub struct Process {
    child: Child,
    /// Its stderr.
    log: File,
}

impl Process {
    /// Also returns its stdout.
    pub fn start(mut command: Command) -> Result<(Self, ChildStdout)> {
        let log = tempfile::tempfile().context("cannot make a temporary file")?;
        let mut child = spawn(command.stderr(log.try_clone()?))?;
        let stdout = child.stdout.take().expect("stdout is piped");
        Ok((Self { child, log }, stdout))
    }

    /// Sleeps until it has exited.
    pub fn wait(&mut self) -> Result<(ExitStatus, Complaints)> {
        let status = self.child.wait()?;
        self.log.rewind()?;
        Ok((status, Complaints::read(BufReader::new(&self.log))?))
    }

    /// Ends it, if it still runs.
    pub fn stop(&mut self) -> Result<Complaints> {
        self.child.kill()?;
        Ok(self.wait()?.1)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Starts ffprobe or ffmpeg with its stdout piped.
fn spawn(command: &mut Command) -> Result<Child> {
    let program = command.get_program().display().to_string();
    match command.stdout(Stdio::piped()).spawn() {
        Err(error) if error.kind() == ErrorKind::NotFound => bail!(
            "it is compressed video, which needs ffmpeg and ffprobe, and {program} is missing: \
             install ffmpeg, which comes with both, or put them on the PATH"
        ),
        child => child.with_context(|| format!("cannot start {program}")),
    }
}
