//! Puts the blocks of a Matroska file from ffmpeg in order of time, and the pictures back at their own times.
//!
//! ffmpeg reads the source as far as its next subtitle, and writes all that sound before the pictures that go with it. A
//! player reads Matroska from front to back, so it would lose the sound. ffmpeg also guesses the decoding times that
//! Matroska lacks, and where an uneven rate makes it guess late, it moves pictures.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use anyhow::{Context, Result};

use super::segment::{Segment, TRACK, seek_head};
use crate::output::OutputFile;

const MALFORMED: &str = "ffmpeg wrote a Matroska file of an unknown layout";
const SEGMENT: u64 = 0x1853_8067;
const SEEK_HEAD: u64 = 0x114D_9B74;
const VOID: u64 = 0xEC;
const TRACKS: u64 = 0x1654_AE6B;
const TRACK_ENTRY: u64 = 0xAE;
const DEFAULT_DURATION: u64 = 0x23_E383;
const CUES: u64 = 0x1C53_BB6B;
const CLUSTER: u64 = 0x1F43_B675;
const TIMESTAMP: u64 = 0xE7;
const SIMPLE_BLOCK: u64 = 0xA3;
const BLOCK_GROUP: u64 = 0xA0;
const BLOCK: u64 = 0xA1;
const REFERENCE_BLOCK: u64 = 0xFB;

/// Copies ffmpeg's file at `path` to `new`, with the pictures of `own`, which has the same tick. Without `has_rate`, the
/// copy states no frame rate.
pub fn copy(path: &Path, own: &Path, has_rate: bool, new: &mut OutputFile) -> Result<()> {
    let mut reader = BufReader::new(File::open(path)?);
    let (mut start, mut places) = (0, Vec::new());
    let clusters = loop {
        let position = reader.stream_position()?;
        match read_header(&mut reader)? {
            (CLUSTER, _) => break position,
            (SEGMENT, _) => start = reader.stream_position()?,
            (id, size) => {
                places.extend((start > 0 && id != SEEK_HEAD && id != VOID).then(|| (id, position - start)));
                reader.seek_relative(size as i64)?;
            }
        }
    };
    reader.rewind()?;
    let mut head = reader.take(clusters);
    while let piece @ [_, ..] = head.fill_buf()? {
        let length = piece.len();
        new.append(piece)?;
        head.consume(length);
    }

    if let Some((_, tracks)) = places.iter().find(|(id, _)| *id == TRACKS && !has_rate) {
        void_rate(path, start + tracks, new)?;
    }

    let (mut pictures, mut others) = (Blocks::open(own, true)?, Blocks::open(path, false)?);
    let (mut segment, mut picture, mut other) = (Segment::new(start), pictures.read()?, others.read()?);
    // The first picture is one that ffmpeg has put in its place.
    let [placed, first] =
        [Blocks::open(path, true)?.read()?.as_ref(), picture.as_ref()].map(|block| Some(block?.timestamp));
    let lead = placed.zip(first).and_then(|(placed, first)| placed.checked_sub(first)).context(MALFORMED)?;
    loop {
        let is_picture = picture
            .as_ref()
            .is_some_and(|picture| other.as_ref().is_none_or(|other| picture.timestamp + lead <= other.timestamp));
        let (slot, blocks) = if is_picture { (&mut picture, &mut pictures) } else { (&mut other, &mut others) };
        let Some(mut block) = std::mem::replace(slot, blocks.read()?) else { break };
        segment.add(
            new,
            block.timestamp + if is_picture { lead } else { 0 },
            is_picture && block.is_keyframe,
            |offset| {
                block.bytes[block.offset_place..][..2].copy_from_slice(&offset.to_be_bytes());
                Ok(block.bytes)
            },
        )?;
    }
    let room = places.first().context(MALFORMED)?.1 as usize;
    segment.finish(new, |cues| seek_head(places.into_iter().chain(cues.map(|position| (CUES, position))), room))
}

/// Blanks the default duration of the first of the tracks, which are at `tracks` both in the file at `path` and in `new`.
fn void_rate(path: &Path, tracks: u64, new: &mut OutputFile) -> Result<()> {
    let (mut reader, mut end) = (BufReader::new(File::open(path)?), None);
    let mut position = reader.seek(SeekFrom::Start(tracks))?;
    while end.is_none_or(|end| position < end) {
        let (id, size) = read_header(&mut reader)?;
        let next = reader.stream_position()? + size;
        match id {
            TRACKS => {}
            TRACK_ENTRY => end = Some(next),
            DEFAULT_DURATION => return new.write_at(position, &[VOID as u8, 0x80 | (next - position - 2) as u8]),
            _ => reader.seek_relative(size as i64)?,
        }
        position = reader.stream_position()?;
    }
    Ok(())
}

/// A simple block or a block group.
struct Block {
    /// The whole element.
    bytes: Vec<u8>,
    /// Where it has its timestamp within its cluster.
    offset_place: usize,
    track: u64,
    timestamp: u64,
    is_keyframe: bool,
}

impl Block {
    fn parse(id: u64, content: &[u8], cluster_timestamp: u64) -> Option<Self> {
        let (mut rest, mut start, mut has_reference) = (content, 0, false);
        while id == BLOCK_GROUP && !rest.is_empty() {
            let (child, size) = read_header(&mut rest).ok()?;
            start = if child == BLOCK { content.len() - rest.len() } else { start };
            has_reference |= child == REFERENCE_BLOCK;
            rest = rest.get(size as usize..)?;
        }
        let (track, length) = read_number(&mut &content[start..]).ok()?;
        let &[high, low, flags] = content[start + length..].first_chunk()?;
        // The size takes as few bytes as it can, and all ones would mean "unknown".
        let size_length = (1..8).find(|length| (content.len() as u64) < (1 << (7 * length)) - 1)?;
        let size = (content.len() as u64 | 1 << (7 * size_length)).to_be_bytes();
        Some(Self {
            bytes: [&[id as u8], &size[8 - size_length..], content].concat(),
            offset_place: 1 + size_length + start + length,
            track: without_marker(track, length),
            timestamp: cluster_timestamp.saturating_add_signed(i16::from_be_bytes([high, low]).into()),
            is_keyframe: if id == BLOCK_GROUP { !has_reference } else { flags & 0x80 != 0 },
        })
    }
}

/// The video's blocks, or all the others.
struct Blocks {
    reader: BufReader<File>,
    of_video: bool,
    cluster_timestamp: u64,
}

impl Blocks {
    fn open(path: &Path, of_video: bool) -> Result<Self> {
        let reader = BufReader::with_capacity(1 << 16, File::open(path)?);
        Ok(Self { reader, of_video, cluster_timestamp: 0 })
    }

    fn read(&mut self) -> Result<Option<Block>> {
        while !self.reader.fill_buf()?.is_empty() {
            let (id, size) = read_header(&mut self.reader)?;
            let mut content = Vec::new();
            match id {
                SEGMENT | CLUSTER => {}
                TIMESTAMP | SIMPLE_BLOCK | BLOCK_GROUP => {
                    _ = (&mut self.reader).take(size).read_to_end(&mut content)?
                }
                _ => self.reader.seek_relative(size as i64)?,
            }
            if id == TIMESTAMP {
                self.cluster_timestamp = content.iter().fold(0, |value, &byte| value << 8 | u64::from(byte));
            } else if id == SIMPLE_BLOCK || id == BLOCK_GROUP {
                let block = Block::parse(id, &content, self.cluster_timestamp).context(MALFORMED)?;
                if (block.track == u64::from(TRACK)) == self.of_video {
                    return Ok(Some(block));
                }
            }
        }
        Ok(None)
    }
}

/// An element's id and size (RFC 8794 4).
fn read_header(reader: &mut impl Read) -> Result<(u64, u64)> {
    let ((id, _), (size, length)) = (read_number(reader)?, read_number(reader)?);
    Ok((id, without_marker(size, length)))
}

/// A number of variable length with its marker bit, and that length.
fn read_number(reader: &mut impl Read) -> Result<(u64, usize)> {
    let mut bytes = [0; 8];
    reader.read_exact(&mut bytes[..1]).context(MALFORMED)?;
    let length = bytes[0].leading_zeros() as usize + 1;
    reader.read_exact(bytes.get_mut(1..length).context(MALFORMED)?).context(MALFORMED)?;
    Ok((u64::from_be_bytes(bytes) >> (64 - 8 * length), length))
}

fn without_marker(number: u64, length: usize) -> u64 {
    number ^ 1 << (7 * length)
}
