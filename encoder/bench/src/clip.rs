//! The sequences to measure on: finding and classing them, and writing each as the files that the encoders read.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use hevc_me::Frame;
use hevc_me_media::y4m::{self, FRAME_LINE, raw_bytes};
use hevc_me_media::{Input, InputOptions, Size, Tags, Usage, Video};
use serde::Serialize;

use crate::report::Report;
use crate::synthetic::Scene;

/// Enough for a fair figure, and little enough that a whole film is no trap.
const DEFAULT_FRAMES: u64 = 150;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Class {
    #[default]
    Easy,
    Mid,
    Large,
}

impl Class {
    pub const ALL: [Self; 3] = [Self::Easy, Self::Mid, Self::Large];

    pub fn name(self) -> &'static str {
        ["easy", "mid", "large"][self as usize]
    }

    fn of(name: &str, size: Size) -> Self {
        let prefix = name.split_once('-').map_or("", |(prefix, _)| prefix);
        let by_size = match size.area() {
            ..=600_000 => Self::Easy,
            600_001..=1_400_000 => Self::Mid,
            _ => Self::Large,
        };
        Self::ALL.into_iter().find(|class| class.name().eq_ignore_ascii_case(prefix)).unwrap_or(by_size)
    }
}

pub struct Clip {
    pub name: String,
    pub class: Class,
    pub video: Video,
    origin: Origin,
}

enum Origin {
    File(PathBuf, InputOptions),
    Synthetic(Scene),
}

impl Clip {
    /// The clips at these paths, or the synthetic ones. A file in a folder that is no video is listed as not run.
    pub fn find(paths: &[PathBuf], options: &InputOptions, report: &mut Report) -> Result<Vec<Self>> {
        if paths.is_empty() {
            return Ok(Class::ALL.into_iter().map(|class| Self::synthetic(class, options.frames)).collect());
        }
        let mut clips = Vec::new();
        for path in paths {
            if !path.is_dir() {
                clips.push(Self::open(path, options)?);
                continue;
            }
            for file in candidates(path).with_context(|| format!("cannot read {}", path.display()))? {
                match Self::open(&file, options) {
                    Ok(clip) => clips.push(clip),
                    Err(error) => {
                        report.skip(file.file_name().unwrap_or_default().to_string_lossy(), error.root_cause())
                    }
                }
            }
        }
        ensure!(!clips.is_empty(), "the folders hold no video that can be read");
        // On Linux a child's peak memory starts from its parent's, which must not have held larger frames before.
        clips.sort_by_key(|clip| clip.video.size.area() * clip.video.depth as usize);
        Ok(clips)
    }

    fn synthetic(class: Class, frames: u64) -> Self {
        let scene = Scene::new(class, frames);
        Self { name: format!("{}-city", class.name()), class, video: scene.video(), origin: Origin::Synthetic(scene) }
    }

    fn open(path: &Path, options: &InputOptions) -> Result<Self> {
        if path == "-" || path.exists() && !path.is_file() {
            bail!(Usage(format!("{} is not a file, and a clip is read more than once", path.display())));
        }
        let options =
            InputOptions { frames: if options.frames == 0 { DEFAULT_FRAMES } else { options.frames }, ..*options };
        let mut input = Input::open(path, &options, None)?;
        let video = input.video();
        ensure!(input.nth(1).transpose()?.is_some(), "{} has one frame, and motion takes two", path.display());
        let name = path.file_stem().unwrap_or_default().to_string_lossy().replace(char::is_control, " ");
        Ok(Self { class: Class::of(&name, video.size), name, video, origin: Origin::File(path.into(), options) })
    }

    /// `None` for a synthetic clip.
    pub fn path(&self) -> Option<&Path> {
        match &self.origin {
            Origin::File(path, _) => Some(path),
            Origin::Synthetic(_) => None,
        }
    }

    pub fn frames(&self) -> Result<Box<dyn Iterator<Item = Result<Frame>> + '_>> {
        Ok(match &self.origin {
            Origin::File(path, options) => Box::new(Input::open(path, options, None)?),
            Origin::Synthetic(scene) => Box::new(scene.frames()),
        })
    }

    /// Writes the frames with no tag but their rate, so that no encoder spends bits on one.
    pub fn stage(&self, path: PathBuf) -> Result<Staged> {
        let header = y4m::header(Video { tags: Tags::default(), ..self.video });
        let mut staged = Staged { path, video: self.video, frames: 0, header };
        let mut file = staged.create()?;
        for frame in self.frames()? {
            let frame = frame?;
            staged.named(file.write_all(FRAME_LINE).and_then(|()| file.write_all(raw_bytes(&frame))))?;
            staged.frames += 1;
        }
        Ok(staged)
    }
}

/// The files of a folder that could be video, by name.
fn candidates(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let is_text = entry.path().extension().is_some_and(|extension| extension == "md" || extension == "txt");
        if entry.path().is_file() && !is_text && !entry.file_name().as_encoded_bytes().starts_with(b".") {
            files.push(entry.path());
        }
    }
    files.sort();
    Ok(files)
}

/// A clip as a Y4M file.
#[derive(Clone)]
pub struct Staged {
    pub path: PathBuf,
    pub video: Video,
    pub frames: u64,
    header: String,
}

impl Staged {
    fn create(&self) -> Result<File> {
        let mut file = self.named(File::create(&self.path))?;
        self.named(file.write_all(self.header.as_bytes())).map(|()| file)
    }

    fn named<T>(&self, result: std::io::Result<T>) -> Result<T> {
        result.with_context(|| format!("cannot write {} (TMPDIR chooses the place)", self.path.display()))
    }

    /// Where [`Self::write_raw`] puts the frames.
    pub fn raw_path(&self) -> PathBuf {
        self.path.with_extension("yuv")
    }

    /// Writes the same frames again, with no headers.
    pub fn write_raw(&self) -> Result<()> {
        let raw = Self { path: self.raw_path(), header: String::new(), ..self.clone() };
        let mut file = raw.create()?;
        Input::open(&self.path, &InputOptions::default(), None)?
            .try_for_each(|frame| raw.named(file.write_all(raw_bytes(&frame?))))
    }

    /// The clip played forwards and backwards until it has this many frames.
    pub fn looped(&self, frames: u64, path: PathBuf) -> Result<Self> {
        let looped = Self { path, frames, ..self.clone() };
        let (mut source, mut file, last) = (File::open(&self.path)?, looped.create()?, self.frames - 1);
        let stride = (source.metadata()?.len() - self.header.len() as u64) / self.frames;
        for index in (0..frames).map(|step| last - (step % (2 * last)).abs_diff(last)) {
            source.seek(SeekFrom::Start(self.header.len() as u64 + index * stride))?;
            looped.named(std::io::copy(&mut Read::take(&source, stride), &mut file))?;
        }
        Ok(looped)
    }
}
