//! `hevc-me encode INPUT... --out-dir DIR`: many files on one set of workers and one GPU.

mod fingerprint;
mod ledger;
mod plan;
mod room;

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use anyhow::{Context as _, Result, bail, ensure};
use hevc_me::{Context, SearchSettings};
use hevc_me_media::{FrontEnd, Outputs, Usage};

use self::ledger::{Ledger, Stage, Standing};
use self::plan::{Plan, Task};
use self::room::Room;
use crate::encode::{EncodeFlags, Job, Source, check_settings, has_content};
use crate::failure::Stopped;
use crate::log::{self, Stderr};
use crate::progress::{Progress, Status};
use crate::signals::Signals;

/// The closing error names so many of the files that failed.
const MOST_NAMED: usize = 10;

/// Runs a batch. `settings` stands for the flags that shape its outputs.
pub fn run(flags: &EncodeFlags, folder: &Path, settings: String) -> Result<()> {
    let (started, search) = (Instant::now(), flags.search.settings()?);
    check_settings(flags, search.clone())?;
    ensure!(
        flags.inputs().all(|input| input != "-"),
        Usage("standard input has no name to give an output in --out-dir".into())
    );
    std::fs::create_dir_all(folder).with_context(|| format!("cannot make the folder {}", folder.display()))?;
    let ledger = Ledger::open(folder)?;
    let Plan { tasks, outputs, failures } = Plan::new(flags, folder, &ledger, &settings);
    let total = tasks.len() + failures.len();
    let (skipped, tasks): (Vec<_>, Vec<_>) = tasks.into_iter().partition(|task| task.standing == Standing::Finished);
    for Task { input, name, .. } in &skipped {
        log::info(format_args!("{}: skipped, since {} is finished", input.display(), folder.join(name).display()));
    }

    let context = Context::with_threads(flags.coding.threads.unwrap_or(0))?;
    let (room, count) = (Room::new(context.threads()), tasks.len());
    let progress = Progress::new(Some(count as u64), "files", flags.shows_progress());
    let state = State {
        waiting: tasks.iter(),
        progress,
        counts: Counts { started, files: 0, frames: 0 },
        encoded: 0,
        failures,
    };
    let batch = Batch {
        flags,
        folder,
        search,
        context,
        signals: Signals::watch()?,
        ledger,
        outputs,
        room,
        state: Mutex::new(state),
    };
    std::thread::scope(|scope| {
        for _ in 1..batch.room.most_files().min(count) {
            // Fewer only take longer.
            let _ = std::thread::Builder::new().name("batch".into()).spawn_scoped(scope, || batch.work());
        }
        batch.work();
    });

    let State { progress, counts, encoded, failures, .. } = &*batch.state();
    progress.finish(counts.status());
    let (seconds, skipped, failed) = (started.elapsed().as_secs_f64(), skipped.len(), failures.len());
    log::info(format_args!(
        "of {total} files, {encoded} encoded, {skipped} skipped and {failed} failed, in {seconds:.2}s"
    ));
    batch.signals.check()?;
    if failed > 0 {
        let names: Vec<_> = failures.iter().take(MOST_NAMED).map(|path| path.display().to_string()).collect();
        bail!(
            "{failed} of {total} files failed: {}{}",
            names.join(", "),
            if failed > MOST_NAMED { ", ..." } else { "" }
        );
    }
    Ok(())
}

struct Batch<'a> {
    flags: &'a EncodeFlags,
    folder: &'a Path,
    search: SearchSettings,
    context: Context,
    signals: Signals,
    ledger: Ledger,
    outputs: Outputs,
    room: Room,
    state: Mutex<State<'a>>,
}

struct State<'a> {
    waiting: std::slice::Iter<'a, Task<'a>>,
    progress: Progress,
    counts: Counts,
    encoded: usize,
    failures: Vec<&'a Path>,
}

struct Counts {
    started: Instant,
    files: u64,
    frames: u64,
}

impl Counts {
    fn status(&self) -> Status {
        let speed = self.frames as f64 / self.started.elapsed().as_secs_f64();
        Status { done: self.files, details: format!("{} frames, {speed:.2} fps", self.frames) }
    }
}

impl<'a> Batch<'a> {
    fn state(&self) -> MutexGuard<'_, State<'a>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn count(&self, files: u64, frames: u64) {
        let State { progress, counts, .. } = &mut *self.state();
        (counts.files, counts.frames) = (counts.files + files, counts.frames + frames);
        progress.show(|| counts.status());
    }

    /// Encodes one file after another, until none is left or a signal has come.
    fn work(&self) {
        loop {
            let place = self.room.enter(None);
            let Some(task) = self.state().waiting.next().filter(|_| self.signals.check().is_ok()) else { return };
            // Notices come from threads that are never joined.
            let voice: &'static Voice = Box::leak(Box::new(Voice(task.input.display().to_string())));
            let outcome = Source::open(task.input, self.flags, voice).and_then(|source| {
                let _place = place.fit(source.video().size.area());
                self.encode(task, source, voice).with_context(|| format!("cannot encode {}", voice.0))
            });
            match outcome {
                Ok(()) => self.state().encoded += 1,
                Err(error) if error.is::<Stopped>() => return,
                Err(error) => {
                    log::error(format_args!("{error:#}"));
                    self.state().failures.push(task.input);
                }
            }
            self.count(1, 0);
        }
    }

    fn encode(&self, task: &Task, source: Source, voice: &Voice) -> Result<()> {
        self.signals.check()?;
        let (path, tags) = (self.folder.join(&task.name), source.video().tags);
        if task.standing == Standing::Irreplaceable {
            let aside = move_aside(&path).with_context(|| format!("cannot move {} aside", path.display()))?;
            let [path, aside] = [&path, &aside].map(|path| path.display());
            voice.warning(format!("{path} may be another film than this, so it is kept as {aside}"));
        }
        let (mut job, settings) = Job::open(source, &mut self.outputs.clone(), &path, self.flags, self.search.clone())?;
        // It is locked now, so no other run can come between this and the first write.
        match (task.standing, has_content(&path)) {
            (Standing::Free | Standing::Irreplaceable, true) => {
                bail!("something else has written {} meanwhile", path.display())
            }
            (_, true) => voice.info(format!("replacing {}, which is unfinished or out of date", path.display())),
            (_, false) => voice.info(format!("writing {}", path.display())),
        }
        voice.info(self.flags.colour.describe(tags));
        self.context.expect_encoders(self.state().waiting.len() as u64);
        let mut encoder = self.context.encoder(settings)?;
        let encoded = job.encode(&mut encoder, &self.signals, |tally| {
            if tally.frames() == 1 {
                self.ledger.note(&task.name, &task.recipe, Stage::Begun)?;
            }
            self.count(0, 1);
            Ok(())
        });
        let has_begun = job.tally().frames() > 0;
        let finished = job.finish(&encoder, encoded);
        let stage = if finished.is_ok() { Stage::Finished } else { Stage::Stopped };
        finished.and(if has_begun { self.ledger.note(&task.name, &task.recipe, stage) } else { Ok(()) })
    }
}

/// Renames `clip.mp4` to `clip.old.mp4`, or if that is taken to `clip.old-2.mp4` and so on. Returns the new name.
fn move_aside(path: &Path) -> Result<PathBuf> {
    // Opening it locks it, so no file is taken from under another run.
    let _lock = Outputs::default().open(path, "the output")?;
    let extension = path.extension().unwrap_or_default().display();
    let suffixes = std::iter::once(String::new()).chain((2_u64..).map(|number| format!("-{number}")));
    let mut names = suffixes.map(|suffix| path.with_extension(format!("old{suffix}.{extension}")));
    let aside = names.find(|name| name.symlink_metadata().is_err()).expect("a folder has only so many files");
    std::fs::rename(path, &aside)?;
    Ok(aside)
}

/// Says which file a notice is about.
struct Voice(String);

impl FrontEnd for Voice {
    fn info(&self, notice: String) {
        log::info(format_args!("{}: {notice}", self.0));
    }

    fn warning(&self, notice: String) {
        log::warning(format_args!("{}: {notice}", self.0));
    }

    fn option(&self, field: &str) -> String {
        Stderr.option(field)
    }
}
