//! Chunks that were encoded apart become one stream with continuous timestamps.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::bitstream::{AccessUnit, Description, Nal, NalReader, PictureOrder, SignalledLevel, nal_units};
use crate::front_end::FrontEnd;
use crate::output::{Outputs, StreamOptions, StreamWriter};

/// Chunks that have been found whole and alike.
pub struct Join<'a> {
    chunks: &'a [PathBuf],
    /// The one that holds the chunks end to end.
    level: SignalledLevel,
    frames: u64,
    front_end: &'a dyn FrontEnd,
}

impl<'a> Join<'a> {
    /// Reads through every chunk: `.hevc` files that were finished with the same settings.
    pub fn check(chunks: &'a [PathBuf], front_end: &'a dyn FrontEnd) -> Result<Self> {
        let (first, _) = read_chunk(chunks.first().context("there are no chunks")?, |_| Ok(()))?;
        let (mut level, mut meter, mut frames) = (first.level(), first.level_meter(), 0);
        for path in chunks {
            let (mut description, count) = read_chunk(path, |picture| {
                meter.add(picture.data.len());
                Ok(())
            })?;
            level = level.at_least(description.level());
            description.set_level(first.level());
            if let Some(difference) = difference(&first, &description) {
                bail!("cannot join {}: it differs from {} in its {difference}", path.display(), chunks[0].display());
            }
            frames += count;
        }
        let needed = level.raised_for(&meter);
        if needed.is_none() {
            front_end.warning(format!("the stream passes {level}, which it signals, and every other level"));
        }
        Ok(Self { chunks, level: needed.unwrap_or(level), frames, front_end })
    }

    /// Writes the joined stream. An error from `go_on`, which is asked before each picture, ends it early but playable.
    pub fn write(self, output: &Path, go_on: impl Fn() -> Result<()>) -> Result<()> {
        let (Self { chunks, level, frames, front_end }, mut outputs) = (self, Outputs::default());
        chunks.iter().for_each(|chunk| outputs.protect(chunk, "a chunk"));
        let mut stream = StreamWriter::open(&mut outputs, output, StreamOptions::default())?;
        let copied = chunks.iter().try_fold(0, |start, path| {
            let copy = |picture: AccessUnit| {
                go_on()?;
                let mut data = picture.data.to_vec();
                level.put_in_stream(&mut data);
                stream.write(AccessUnit {
                    data: &data,
                    pts: start + picture.pts,
                    dts: start as i64 + picture.dts,
                    ..picture
                })
            };
            read_chunk(path, copy).map(|(_, count)| start + count)
        });
        let finished = if copied.is_ok() { stream.finish() } else { stream.finish_early() };
        copied.and(finished)?;
        front_end.info(format!("joined {} chunks: {frames} frames, {} bytes, {level}", chunks.len(), stream.length()));
        Ok(())
    }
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
        let dts = (frames.len() as i64 - i64::from(description.sps.reordering)).min(pts as i64);
        take(AccessUnit { data: &data, pts, dts, duration: 1, is_keyframe: slice.is_keyframe() })?;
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
