//! `hevc-me join`: chunks that were encoded apart become one stream with continuous timestamps.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::bitstream::{AccessUnit, Description, Level, Nal, NalReader, PictureOrder, nal_units};
use crate::log;
use crate::output::{Outputs, StreamWriter};
use crate::signals::Signals;

#[derive(Debug, clap::Args)]
pub struct JoinFlags {
    /// The chunks in order: .hevc files that `hevc-me encode` finished with the same settings
    #[arg(required = true, value_name = "CHUNK")]
    chunks: Vec<PathBuf>,

    /// A .hevc, .mp4 or .mkv file, or - for stdout
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

/// Runs the subcommand. Every chunk is checked before the output is touched.
pub fn run(flags: &JoinFlags) -> Result<()> {
    let mut outputs = Outputs::default();
    // Protection holds a file open, and there may be more chunks than a process may open.
    if let Some(chunk) = flags.chunks.iter().find(|path| same_file::is_same_file(path, &flags.output).unwrap_or(false))
    {
        outputs.protect(chunk, "a chunk");
    }
    let (level, frames) = check_chunks(&flags.chunks)?;
    let signals = Signals::watch()?;
    let mut stream = StreamWriter::open(&mut outputs, &flags.output)?;
    let copied = flags.chunks.iter().try_fold(0, |start, path| {
        let copy = |picture: AccessUnit| {
            signals.check()?;
            let mut data = picture.data.to_vec();
            level.put_in_stream(&mut data);
            stream.write(AccessUnit { data: &data, pts: start + picture.pts, ..picture })
        };
        read_chunk(path, copy).map(|(_, count)| start + count)
    });
    let finished = stream.finish(copied.is_ok());
    copied.and(finished)?;
    log::info(format_args!(
        "joined {} chunks: {frames} frames, {} bytes, {level}",
        flags.chunks.len(),
        stream.length()
    ));
    Ok(())
}

/// Returns the level that holds the chunks end to end, and the number of their frames.
fn check_chunks(paths: &[PathBuf]) -> Result<(Level, u64)> {
    let (first, _) = read_chunk(&paths[0], |_| Ok(()))?;
    let (mut level, mut meter, mut frames) = (first.level(), first.level_meter(), 0);
    for path in paths {
        let (mut description, count) = read_chunk(path, |picture| {
            meter.add(picture.data.len());
            Ok(())
        })?;
        level = level.at_least(description.level());
        description.set_level(first.level());
        if let Some(difference) = difference(&first, &description) {
            bail!("cannot join {}: it differs from {} in its {difference}", path.display(), paths[0].display());
        }
        frames += count;
    }
    let needed = level.raised_for(&meter);
    if needed.is_none() {
        log::warning(format_args!("the stream passes {level}, which it signals, and every other level"));
    }
    Ok((needed.unwrap_or(level), frames))
}

/// Hands over each picture of a whole chunk, and returns its parameters and the number of its frames.
fn read_chunk(path: &Path, take: impl FnMut(AccessUnit) -> Result<()>) -> Result<(Description, u64)> {
    let read = || {
        let mut reader = BufReader::new(File::open(path)?);
        let start = reader.fill_buf()?;
        ensure!(!start.is_empty(), "it is empty");
        ensure!(
            start.starts_with(&[0, 0, 0, 1]) && nal_units(start).next().is_some_and(|nal| nal.opens_access_unit()),
            "it is not a .hevc stream"
        );
        read_pictures(AccessUnits { pieces: NalReader::new(reader), next: Vec::new() }, take)
    };
    read().with_context(|| format!("cannot join {}", path.display()))
}

fn read_pictures(
    mut units: AccessUnits<impl BufRead>,
    mut take: impl FnMut(AccessUnit) -> Result<()>,
) -> Result<(Description, u64)> {
    const TRUNCATED: &str = "it is truncated: it lacks the end that `hevc-me encode` gives a finished .hevc file";
    let mut data = units.read()?;
    let description = Description::parse(&data).context("it is truncated or damaged")?;
    let mut order = PictureOrder::new(&description)?;
    let (mut frames, mut has_ended) = (Vec::new(), false);
    while !data.is_empty() {
        let slice = nal_units(&data).find(|nal| nal.is_first_slice()).context(TRUNCATED)?;
        ensure!(slice.is_idr() || !frames.is_empty(), "it does not start with an IDR picture");
        let is_new_set =
            |nal: Nal| nal.is_parameter_set() && !description.parameter_sets.iter().any(|set| set == nal.0);
        ensure!(!nal_units(&data).any(is_new_set), "its parameters change");
        let pts = order.frame_number(slice).context("it is truncated or damaged")?;
        take(AccessUnit { data: &data, pts, is_keyframe: slice.is_keyframe() })?;
        frames.push(pts);
        has_ended = nal_units(&data).last().is_some_and(|nal| nal.ends_sequence());
        data = units.read()?;
    }
    ensure!(has_ended, TRUNCATED);
    frames.sort_unstable();
    ensure!(frames.iter().copied().eq(0..frames.len() as u64), "it is damaged: frames are missing or repeated");
    Ok((description, frames.len() as u64))
}

/// Groups NAL units into access units.
struct AccessUnits<R> {
    pieces: NalReader<R>,
    /// The first NAL unit of the next access unit.
    next: Vec<u8>,
}

impl<R: BufRead> AccessUnits<R> {
    /// The next access unit, which is empty at the end.
    fn read(&mut self) -> Result<Vec<u8>> {
        let mut data = std::mem::take(&mut self.next);
        let mut has_picture = nal_units(&data).any(|nal| nal.is_first_slice());
        while let Some(piece) = self.pieces.next_piece()? {
            let nal = nal_units(&piece).next();
            if has_picture && nal.is_some_and(|nal| nal.opens_access_unit()) {
                self.next = piece;
                break;
            }
            has_picture |= nal.is_some_and(|nal| nal.is_first_slice());
            data.extend(piece);
        }
        Ok(data)
    }
}

fn difference(first: &Description, other: &Description) -> Option<&'static str> {
    let (a, b) = (&first.sps, &other.sps);
    let differences = [
        ("picture size", a.size != b.size),
        ("bit depth", a.depth != b.depth),
        ("frame rate", a.frame_rate != b.frame_rate),
        ("sample aspect ratio", a.sample_aspect_ratio != b.sample_aspect_ratio),
        ("colour description", a.colour != b.colour),
        ("profile", a.profile_tier_level != b.profile_tier_level),
        ("coding parameters", first.parameter_sets != other.parameter_sets),
        ("HDR metadata", first != other),
    ];
    differences.into_iter().find_map(|(name, differs)| differs.then_some(name))
}
