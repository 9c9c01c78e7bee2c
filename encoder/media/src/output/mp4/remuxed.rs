//! Finishes an MP4 that ffmpeg has written. Its index moves to the front, and gets back the `sync` sample group, without
//! which a seek to a picture before an open keyframe lands late. QuickTime gets the languages that ffmpeg has no
//! Macintosh number for. All else keeps its bytes.

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use mp4_atom::Encode;

use super::index::{Sample, sync_group};
use crate::output::OutputFile;

/// The boxes on the way from the index to a sample table.
const PATH: [&[u8]; 5] = [b"moov", b"trak", b"mdia", b"minf", b"stbl"];
const MALFORMED: &str = "ffmpeg wrote an MP4 of an unknown layout";
const COPY_BYTES: u64 = 1 << 20;
/// QuickTime's number for no language.
const UNSPECIFIED: [u8; 2] = [0x7F, 0xFF];

/// `samples` are those of the first track. `languages` have three letters, and go by the tracks' identifiers from 1.
pub fn finish(file: &mut OutputFile, samples: &[Sample], languages: &[Option<String>]) -> Result<()> {
    let (mut index_start, mut data_start, mut head) = (0, None, [0; 16]);
    loop {
        file.read_at(index_start, &mut head).context(MALFORMED)?;
        if &head[4..8] == b"moov" {
            break;
        }
        let size = match number(&head[..4]) {
            1 => number(&head[8..]),
            size => size,
        };
        ensure!(size >= 8, MALFORMED);
        index_start += size;
        data_start.get_or_insert(index_start);
    }
    let (data_start, mut old) = (data_start.context(MALFORMED)?, vec![0; (file.length() - index_start) as usize]);
    file.read_at(index_start, &mut old)?;
    let rewritten = |shift| Rewriter { samples: Some(samples), shift, languages, language: None }.boxes(&old);
    let index = rewritten(rewritten(0)?.len() as u64)?;

    let mut end = index_start;
    while end > data_start {
        let start = end.saturating_sub(COPY_BYTES).max(data_start);
        let mut piece = vec![0; (end - start) as usize];
        file.read_at(start, &mut piece)?;
        file.write_at(start + index.len() as u64, &piece)?;
        end = start;
    }
    file.write_at(data_start, &index)?;
    file.truncate(index_start + index.len() as u64)
}

struct Rewriter<'a> {
    /// Until the first sample table has been passed.
    samples: Option<&'a [Sample]>,
    /// How far the samples move.
    shift: u64,
    languages: &'a [Option<String>],
    /// That of the current track.
    language: Option<&'a str>,
}

impl Rewriter<'_> {
    fn boxes(&mut self, mut old: &[u8]) -> Result<Vec<u8>> {
        let mut new = Vec::with_capacity(old.len());
        while let Some((head, rest)) = old.split_first_chunk::<8>() {
            let size = (number(&head[..4]) as usize).checked_sub(8);
            let (content, rest) = size.and_then(|size| rest.split_at_checked(size)).context(MALFORMED)?;
            let (kind, content) = self.rewrite(&head[4..], content)?;
            new.extend([&(8 + content.len() as u32).to_be_bytes(), kind, &content].concat());
            old = rest;
        }
        Ok(new)
    }

    fn rewrite<'k>(&mut self, kind: &'k [u8], content: &[u8]) -> Result<(&'k [u8], Vec<u8>)> {
        match (kind, self.samples) {
            (b"stco" | b"co64", _) => {
                let (head, offsets) = content.split_at_checked(8).context(MALFORMED)?;
                let offsets = offsets.chunks(if kind == b"stco" { 4 } else { 8 });
                let moved = offsets.flat_map(|offset| (number(offset) + self.shift).to_be_bytes());
                Ok((b"co64", head.iter().copied().chain(moved).collect()))
            }
            (b"stsz", Some(samples)) if content.get(8..12).map(number) != Some(samples.len() as u64) => {
                bail!("ffmpeg did not copy all {} pictures", samples.len())
            }
            (b"tkhd", _) => {
                let id = number(content.get(field(content, [12, 20], 4)).context(MALFORMED)?) as usize;
                self.language = self.languages.get(id.wrapping_sub(1)).and_then(Option::as_deref);
                Ok((kind, content.into()))
            }
            (b"mdhd", _) => {
                let mut new = content.to_vec();
                let place = new.get_mut(field(content, [20, 32], 2)).context(MALFORMED)?;
                if let Some(code) = self.language.filter(|_| *place == UNSPECIFIED) {
                    let packed = code.bytes().fold(0, |packed, letter| packed << 5 | u16::from(letter - 0x60));
                    place.copy_from_slice(&packed.to_be_bytes());
                }
                Ok((kind, new))
            }
            _ if PATH.contains(&kind) => {
                let mut content = self.boxes(content)?;
                if let Some(samples) = self.samples.take_if(|_| kind == b"stbl") {
                    let (descriptions, members) = sync_group(samples);
                    descriptions.encode(&mut content)?;
                    members.encode(&mut content)?;
                }
                Ok((kind, content))
            }
            _ => Ok((kind, content.into())),
        }
    }
}

/// Where a field lies in a box, given its start in versions 0 and 1. The latter has longer times.
fn field(content: &[u8], starts: [usize; 2], length: usize) -> Range<usize> {
    let start = starts[usize::from(content.first() == Some(&1))];
    start..start + length
}

fn number(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |value, &byte| value << 8 | u64::from(byte))
}
