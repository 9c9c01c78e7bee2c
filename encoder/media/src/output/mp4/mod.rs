//! MP4. It grows by a fragment for each picture, so it plays whenever the process dies. At the end a plain MP4 with its
//! index first takes its place.

mod clock;
mod index;
mod remuxed;
mod times;

use std::path::Path;

use anyhow::{Context, Result};
use mp4_atom::{Encode, Mfhd, Moof, Tfdt, Tfhd, Traf, Trun, TrunEntry, TrunSamples};

use self::clock::Clock;
use self::index::{Sample, TRACK};
use self::times::Times;
use super::OutputFile;
use super::stream::{Container, Opening};
use crate::bitstream::{AccessUnit, Description, SignalledLevel, nal_units};
use crate::film::Cargo;

/// The header of an `mdat` box with a 64-bit size.
const DATA_HEADER: u64 = 16;
/// sample_flags (ISO/IEC 14496-12 8.8.3.1): depends on no other sample, or does and is no sync sample.
const KEYFRAME_FLAGS: u32 = 0x0200_0000;
const OTHER_FLAGS: u32 = 0x0101_0000;
/// Samples are copied in pieces of about this size.
const COPY_BYTES: usize = 1 << 20;

pub struct Mp4 {
    description: Description,
    clock: Clock,
    /// From the first decoding to the first showing, in the stream's ticks.
    delay: u64,
    samples: Vec<Sample>,
    /// Where each sample lies in the fragmented file.
    places: Vec<u64>,
}

impl Mp4 {
    pub fn start(
        file: &mut OutputFile,
        Opening { description, time_base, .. }: Opening,
        first: AccessUnit,
    ) -> Result<Self> {
        let (clock, delay) = (Clock::new(time_base, description.sps.frame_rate)?, first.dts.unsigned_abs());
        let mp4 = Self { description, clock, delay, samples: Vec::new(), places: Vec::new() };
        file.append(&mp4.head_of_fragments()?).map(|()| mp4)
    }

    fn head_of_fragments(&self) -> Result<Vec<u8>> {
        let clock = self.clock.for_fragments();
        index::for_fragments(&self.description, clock.timescale, clock.ticks(self.delay))
    }

    /// The `moof` box of the next sample. Its length does not depend on `data_offset`.
    fn fragment_head(&self, sample: Sample, dts: i64, data_offset: u64) -> Result<Vec<u8>> {
        let (order, clock) = (self.samples.len() as u64, self.clock.for_fragments());
        let [decoded, shown] = [dts, sample.pts as i64].map(|time| clock.ticks(self.delay.saturating_add_signed(time)));
        let entry = TrunEntry {
            duration: Some(clock.ticks(sample.duration).min(i32::MAX as u64) as u32),
            size: Some(sample.size),
            flags: Some(if sample.keyframe_kind.is_some() { KEYFRAME_FLAGS } else { OTHER_FLAGS }),
            cts: Some(shown.saturating_sub(decoded).min(i32::MAX as u64) as i64),
        };
        let traf = Traf {
            tfhd: Tfhd { track_id: TRACK, default_base_is_moof: true, ..Tfhd::default() },
            tfdt: Some(Tfdt { base_media_decode_time: decoded }),
            trun: vec![Trun { data_offset: Some(data_offset as i32), samples: TrunSamples::Explicit(vec![entry]) }],
            ..Traf::default()
        };
        let mut bytes = Vec::new();
        Moof { mfhd: Mfhd { sequence_number: order as u32 + 1 }, traf: vec![traf] }.encode(&mut bytes)?;
        Ok(bytes)
    }

    /// Writes the index, and then the samples end to end.
    fn copy_plain(&self, fragmented: &mut OutputFile, plain: &mut OutputFile) -> Result<()> {
        let times = Times::new(&self.samples, self.clock)?;
        let index = |data_start| index::for_samples(&self.description, &times, &self.samples, data_start);
        let data_length = self.samples.iter().map(|sample| u64::from(sample.size)).sum();
        let mut piece = [index(index(0)?.len() as u64 + DATA_HEADER)?, data_header(data_length)].concat();
        for (sample, &place) in self.samples.iter().zip(&self.places) {
            let start = piece.len();
            piece.resize(start + sample.size as usize, 0);
            fragmented.read_at(place, &mut piece[start..])?;
            if piece.len() >= COPY_BYTES {
                plain.append(&piece)?;
                piece.clear();
            }
        }
        plain.append(&piece)
    }
}

fn data_header(length: u64) -> Vec<u8> {
    [*b"\0\0\0\x01mdat", (DATA_HEADER + length).to_be_bytes()].concat()
}

impl Container for Mp4 {
    fn write(&mut self, file: &mut OutputFile, picture: AccessUnit) -> Result<()> {
        let data = picture.length_prefixed();
        let keyframe = picture.is_keyframe.then(|| nal_units(picture.data).find(|nal| nal.is_keyframe())).flatten();
        let sample = Sample {
            size: data.len() as u32,
            pts: picture.pts,
            duration: picture.duration,
            keyframe_kind: keyframe.map(|nal| nal.kind()),
        };
        let data_offset = self.fragment_head(sample, picture.dts, 0)?.len() as u64 + DATA_HEADER;
        let place = file.length() + data_offset;
        file.append(
            &[self.fragment_head(sample, picture.dts, data_offset)?, data_header(data.len() as u64), data].concat(),
        )?;
        self.samples.push(sample);
        self.places.push(place);
        Ok(())
    }

    fn signal_level(&mut self, file: &mut OutputFile, level: SignalledLevel) -> Result<()> {
        self.description.set_level(level);
        file.write_at(0, &self.head_of_fragments()?)
    }

    fn finish(&mut self, file: &mut OutputFile, _is_complete: bool) -> Result<()> {
        let replaced = file.replace_with(|fragmented, plain| self.copy_plain(fragmented, plain));
        replaced.context("the MP4 plays, but stays fragmented")
    }

    fn adopt(&mut self, file: &mut OutputFile, _pictures: &Path, cargo: &Cargo) -> Result<()> {
        remuxed::finish(file, &self.samples, &cargo.quicktime_languages())
    }
}
