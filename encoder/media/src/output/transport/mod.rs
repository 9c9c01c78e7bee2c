//! MPEG-TS, in one file or in the segments of an HLS playlist. It plays at any moment, with its sound.

mod others;
mod packets;
mod playlist;

use anyhow::{Result, ensure};

use self::others::Others;
use self::packets::{PACKET_BYTES, PICTURE_OFFSET, Packetiser, TIMESCALE, VIDEO_PID, pad_to_be_known};
pub use self::playlist::Playlist;
use super::OutputFile;
use super::stream::{Container, Opening, put_level_at};
use crate::bitstream::{AccessUnit, Nal, SignalledLevel, nal_units};
use crate::film::Cargo;

/// In ticks: the longest time between two clock references (H.222.0 2.7.2), and between two sets of tables.
const CLOCK_INTERVAL: u64 = 9_000;
const TABLE_INTERVAL: u64 = 36_000;
/// How long before its decoding a picture starts to arrive, and the time of the first decoding. Both are ffmpeg's.
const BUFFERING: u64 = 63_000;
const FIRST_DECODING: u64 = 126_000;
/// A pause is filled with clock references, and 33 bits cannot tell a much longer one from a step back.
const LONGEST_PAUSE_HOURS: u64 = 12;
/// An access unit delimiter that allows any slice type. Every picture needs one here (2.17.1).
const DELIMITER: &[u8] = &[0, 0, 0, 1, Nal::DELIMITER << 1, 1, 0x50];

pub struct Transport {
    packetiser: Packetiser,
    others: Option<Others>,
    /// Without one, all goes into the output's own file.
    playlist: Option<Playlist>,
    /// In Annex B form. Every keyframe has them, since a decoder may start at any.
    parameter_sets: Vec<u8>,
    /// Where the output's own file has them.
    header_places: Vec<u64>,
    /// The ticks in one of the stream's, and when the first picture is shown.
    scale: f64,
    first_showing: u64,
    /// The decoding time up to which all has been written, that of the latest tables, and when the pictures end.
    now: u64,
    tables_time: u64,
    end: u64,
}

impl Transport {
    pub fn start(
        opening: Opening,
        first: AccessUnit,
        cargo: Option<Cargo>,
        mut playlist: Option<Playlist>,
    ) -> Result<Self> {
        let scale = opening.time_base.value() * TIMESCALE;
        let start = FIRST_DECODING + (first.dts.unsigned_abs() as f64 * scale).ceil() as u64;
        let (mut others, mut lead) = (None, 0.0);
        if let Some(mut cargo) = cargo
            && let Some(feed) = cargo.feed(opening.first_seconds, start as f64 / TIMESCALE, VIDEO_PID + 1)?
        {
            lead = feed.lead;
            others = Some(Others::new(cargo, feed, start)?);
        }
        playlist.iter_mut().for_each(|playlist| playlist.start_at(start));
        let (first_showing, now) = (start + (lead * TIMESCALE).round() as u64, FIRST_DECODING);
        let (packetiser, parameter_sets, header_places) = Default::default();
        Ok(Self {
            packetiser,
            others,
            playlist,
            parameter_sets,
            header_places,
            scale,
            first_showing,
            now,
            tables_time: 0,
            end: 0,
        })
    }

    fn ticks(&self, time: i64) -> u64 {
        self.first_showing.saturating_add_signed((time as f64 * self.scale).round() as i64)
    }

    /// The picture with what a transport stream needs before its slices.
    fn completed(&mut self, picture: AccessUnit) -> Vec<u8> {
        let framed = |nal: Nal| [&[0, 0, 0, 1], nal.0].concat();
        let sets: Vec<_> = nal_units(picture.data).filter(|nal| nal.is_parameter_set()).flat_map(framed).collect();
        let has_sets = picture.is_keyframe || !sets.is_empty();
        if !sets.is_empty() {
            self.parameter_sets = sets;
        }
        let mut data = [DELIMITER, if has_sets { &self.parameter_sets } else { &[] }].concat();
        for nal in nal_units(picture.data)
            .filter(|nal| !nal.is_parameter_set() && nal.kind() != Nal::DELIMITER && !nal.ends_sequence())
        {
            data.extend([0, 0, 1]);
            data.extend(nal.0);
        }
        data
    }

    fn push_tables(&mut self, bytes: &mut Vec<u8>) {
        self.tables_time = self.now;
        self.packetiser.tables(self.others.as_ref().map_or(&[], |others| &others.streams), bytes);
    }

    fn append(&mut self, file: &mut OutputFile, bytes: &[u8]) -> Result<()> {
        match &mut self.playlist {
            _ if bytes.is_empty() => Ok(()),
            Some(playlist) => playlist.append(file, bytes, self.end),
            None => file.append(bytes),
        }
    }

    /// Writes the other tracks up to a decoding time, and keeps the clock and the tables coming meanwhile.
    fn run_until(&mut self, file: &mut OutputFile, time: u64) -> Result<()> {
        let hours = time.saturating_sub(self.now) / (3600 * TIMESCALE as u64);
        ensure!(hours < LONGEST_PAUSE_HOURS, "MPEG-TS cannot hold a pause of {hours} hours");
        while self.now < time {
            let mut bytes = Vec::new();
            self.now = time.min(self.now + CLOCK_INTERVAL);
            if self.now >= self.tables_time + TABLE_INTERVAL {
                self.push_tables(&mut bytes);
            }
            if self.now < time {
                self.packetiser.clock(self.now - BUFFERING, &mut bytes);
            }
            self.others.as_mut().map_or(Ok(()), |others| others.push_until(self.now, &mut bytes))?;
            self.append(file, &bytes)?;
        }
        Ok(())
    }
}

impl Container for Transport {
    fn write(&mut self, file: &mut OutputFile, picture: AccessUnit) -> Result<()> {
        let [dts, pts, end] =
            [picture.dts, picture.pts as i64, (picture.pts + picture.duration) as i64].map(|time| self.ticks(time));
        self.run_until(file, dts)?;
        self.end = self.end.max(end);
        let (data, mut bytes) = (self.completed(picture), Vec::new());
        if picture.is_keyframe {
            self.push_tables(&mut bytes);
            let is_closed = nal_units(&data).any(|nal| nal.is_idr());
            match &mut self.playlist {
                Some(playlist) => playlist.expect_keyframe(pts, is_closed && picture.pts > 0, bytes.len() as u64),
                None => self.header_places.extend(file.is_regular().then(|| file.length() + bytes.len() as u64)),
            }
        }
        self.packetiser.picture(&data, [dts - BUFFERING, dts, pts], picture.is_keyframe, &mut bytes);
        if picture.pts == 0 || self.playlist.as_ref().is_some_and(Playlist::starts_segment) {
            pad_to_be_known(&mut bytes);
        }
        self.append(file, &bytes)
    }

    fn signal_level(&mut self, file: &mut OutputFile, level: SignalledLevel) -> Result<()> {
        // Both places that signal it are in a keyframe's first packet.
        let put = |file: &mut OutputFile, place| {
            put_level_at(file, place + PICTURE_OFFSET as u64, PACKET_BYTES - PICTURE_OFFSET, level)
        };
        match &mut self.playlist {
            Some(playlist) => playlist.change_keyframes(put),
            None => self.header_places.iter().try_for_each(|&place| put(file, place)),
        }
    }

    fn finish(&mut self, file: &mut OutputFile, is_complete: bool) -> Result<()> {
        let last = if self.others.as_ref().is_some_and(|others| others.are_cut_short(is_complete)) {
            self.end
        } else {
            u64::MAX
        };
        while let Some(time) = self.others.as_ref().and_then(Others::next_time).filter(|&time| time < last) {
            self.end = self.end.max(time);
            self.run_until(file, time.max(self.now + 1))?;
        }
        self.playlist.as_mut().map_or(Ok(()), |playlist| playlist.finish(file))
    }

    fn bytes_in_other_files(&self) -> u64 {
        self.playlist.as_ref().map_or(0, Playlist::segment_bytes)
    }
}
