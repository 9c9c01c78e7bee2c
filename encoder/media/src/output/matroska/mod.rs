//! Matroska with cues (RFC 9559). Sizes start as "unknown" and are filled in later, so the file plays at any moment.

mod interleave;
mod segment;

use std::path::Path;

use anyhow::Result;
use mp4_atom::Atom;
use webm_iterable::matroska_spec::{EbmlTag, Master, MatroskaSpec as Tag};
use webm_iterable::{WebmWriter, WriteOptions};

use self::segment::{Segment, TRACK, in_cluster, in_segment, seek_head};
use super::OutputFile;
use super::stream::{Container, Opening};
use crate::bitstream::{AccessUnit, Description, SignalledLevel};
use crate::film::Cargo;

/// Room for the seek head, which the head's length must not depend on.
const SEEK_HEAD_ROOM: usize = 80;
const KEYFRAME_FLAG: u8 = 0x80;
/// In nanoseconds. It is the tick of every file that ffmpeg writes.
const MILLISECOND: u64 = 1_000_000;

pub struct Matroska {
    head: Head,
    segment: Segment,
    /// The nanoseconds in a tick of the stream.
    stream_tick: f64,
    /// The timestamp of the latest keyframe.
    key_timestamp: u64,
    /// Whether every picture lasts a frame at the mean rate.
    is_even: bool,
}

/// What comes before the clusters.
struct Head {
    description: Description,
    /// When the picture that is shown last starts and ends, in nanoseconds.
    last: Option<(f64, f64)>,
    /// The pictures that last a frame at the mean rate, less those that do not.
    evenness: i64,
}

impl Matroska {
    pub fn start(file: &mut OutputFile, Opening { description, time_base, .. }: Opening) -> Result<Self> {
        let mut writer = WebmWriter::new(Vec::new());
        let header = vec![Tag::DocType("matroska".into()), Tag::DocTypeVersion(4), Tag::DocTypeReadVersion(2)];
        writer.write(&Tag::Ebml(Master::Full(header)))?;
        writer.write_advanced(&Tag::Segment(Master::Start), WriteOptions::is_unknown_sized_element())?;
        let (opening, head) = (writer.into_inner()?, Head { description, last: None, evenness: 0 });
        let segment = Segment::new(opening.len() as u64);
        file.append(&[opening, head.bytes(None)?].concat())?;
        Ok(Self { head, segment, stream_tick: 1e9 * time_base.value(), key_timestamp: 0, is_even: true })
    }
}

impl Head {
    /// Nanoseconds in a tick: a millisecond, as players expect, unless frames are too short for that.
    fn tick(&self) -> u64 {
        if self.description.sps.frame_rate.value() <= 500.0 { MILLISECOND } else { 1_000 }
    }

    /// The nanoseconds of a frame at the mean rate.
    fn usual_duration(&self) -> f64 {
        1e9 / self.description.sps.frame_rate.value()
    }

    /// The segment's info, tracks and seek head, always of the same length.
    fn bytes(&self, cues_position: Option<u64>) -> Result<Vec<u8>> {
        let application = concat!("hevc-me ", env!("CARGO_PKG_VERSION"));
        let duration = match self.last {
            None => Tag::Void(vec![0; 9]),
            Some((_, end)) => Tag::Duration(end / self.tick() as f64),
        };
        let about =
            [Tag::TimestampScale(self.tick()), Tag::MuxingApp(application.into()), Tag::WritingApp(application.into())];
        let info = Tag::Info(Master::Full([&about[..], &[duration]].concat()));
        let mut tracks = in_segment(&self.tracks(Tag::DefaultDuration(self.usual_duration().round() as u64))?)?;
        if self.evenness < 0 {
            // Readers take it for the frame rate, and would drop the pictures that come faster.
            let mut voided =
                (0..=10).filter_map(|length| in_segment(&self.tracks(Tag::Void(vec![0; length])).ok()?).ok());
            tracks = voided.find(|voided| voided.len() == tracks.len()).unwrap_or(tracks);
        }
        let info_bytes = in_segment(&info)?;
        let places = [
            (info.get_id(), Some(SEEK_HEAD_ROOM as u64)),
            (Tag::Tracks(Master::Start).get_id(), Some((SEEK_HEAD_ROOM + info_bytes.len()) as u64)),
            (Tag::Cues(Master::Start).get_id(), cues_position),
        ];
        let seek_head =
            seek_head(places.into_iter().filter_map(|(id, position)| Some((id, position?))), SEEK_HEAD_ROOM)?;
        Ok([seek_head, info_bytes, tracks].concat())
    }

    fn tracks(&self, default_duration: Tag) -> Result<Tag> {
        let sps = &self.description.sps;
        let (width, height) = (u64::from(sps.size.width), u64::from(sps.size.height));
        let mut video = vec![Tag::PixelWidth(width), Tag::PixelHeight(height), Tag::FlagInterlaced(2)];
        if let Some(ratio) = sps.sample_aspect_ratio.filter(|ratio| ratio.numerator != ratio.denominator) {
            // Unit 3 is an aspect ratio, which unlike a size in pixels is exact.
            let (across, down) = (width * u64::from(ratio.numerator), height * u64::from(ratio.denominator));
            video.extend([Tag::DisplayUnit(3), Tag::DisplayWidth(across), Tag::DisplayHeight(down)]);
        }
        video.push(colour(&self.description));
        let mut configuration = Vec::new();
        self.description.configuration().encode_body(&mut configuration)?;
        let entry = Tag::TrackEntry(Master::Full(vec![
            Tag::TrackNumber(TRACK.into()),
            Tag::TrackUID(TRACK.into()),
            Tag::TrackType(1),
            Tag::FlagLacing(0),
            Tag::Language("und".into()),
            Tag::CodecID("V_MPEGH/ISO/HEVC".into()),
            Tag::CodecPrivate(configuration),
            default_duration,
            Tag::Video(Master::Full(video)),
        ]));
        Ok(Tag::Tracks(Master::Full(vec![entry])))
    }
}

impl Container for Matroska {
    fn write(&mut self, file: &mut OutputFile, picture: AccessUnit) -> Result<()> {
        let [start, end] = [picture.pts, picture.pts + picture.duration].map(|time| time as f64 * self.stream_tick);
        let tick = self.head.tick() as f64;
        let [timestamp, end_timestamp] = [start, end].map(|time| (time / tick).round() as u64);
        let is_usual = (end - start - self.head.usual_duration()).abs() <= tick;
        let reference =
            (!picture.is_keyframe).then(|| Tag::ReferenceBlock(self.key_timestamp as i64 - timestamp as i64));
        self.segment.add(file, timestamp, picture.is_keyframe, |offset| {
            let [high, low] = offset.to_be_bytes();
            let header = [0x80 | TRACK, high, low, if picture.is_keyframe && is_usual { KEYFRAME_FLAG } else { 0 }];
            let block = [&header[..], &picture.length_prefixed()].concat();
            if is_usual {
                return in_cluster(&Tag::SimpleBlock(block));
            }
            let parts = [Tag::Block(block), Tag::BlockDuration((end_timestamp - timestamp).max(1))];
            in_cluster(&Tag::BlockGroup(Master::Full(parts.into_iter().chain(reference).collect())))
        })?;
        self.key_timestamp = if picture.is_keyframe { timestamp } else { self.key_timestamp };
        self.is_even &= is_usual;
        self.head.evenness += if is_usual { 1 } else { -1 };
        self.head.last = self.head.last.filter(|&(latest, _)| latest > start).or(Some((start, end)));
        Ok(())
    }

    fn signal_level(&mut self, _file: &mut OutputFile, level: SignalledLevel) -> Result<()> {
        self.head.description.set_level(level);
        Ok(())
    }

    fn finish(&mut self, file: &mut OutputFile, _is_complete: bool) -> Result<()> {
        self.segment.finish(file, |cues_position| self.head.bytes(cues_position))
    }

    fn adopt(&mut self, file: &mut OutputFile, pictures: &Path, cargo: &Cargo) -> Result<()> {
        if self.is_even && !cargo.has_subtitles() {
            return Ok(());
        }
        file.replace_with(|old, new| {
            let own = if self.head.tick() == MILLISECOND { pictures } else { old.path()? };
            interleave::copy(old.path()?, own, self.head.evenness >= 0, new)
        })
    }
}

fn colour(description: &Description) -> Tag {
    let colour = description.sps.colour;
    let mut fields = vec![
        Tag::MatrixCoefficients(colour.matrix.into()),
        Tag::TransferCharacteristics(colour.transfer.into()),
        Tag::Primaries(colour.primaries.into()),
        Tag::Range(1 + u64::from(colour.full_range)),
    ];
    // Matroska cannot say "bottom", which locations 4 and 5 are.
    if let location @ 0..=3 = u64::from(colour.chroma_location) {
        fields.extend([Tag::ChromaSitingHorz(1 + location % 2), Tag::ChromaSitingVert(2 - location / 2)]);
    }
    let number = |bytes: &[u8]| bytes.iter().fold(0, |value, &byte| value << 8 | u64::from(byte));
    if let Some(light) = description.content_light {
        fields.extend([Tag::MaxCLL(number(&light[..2])), Tag::MaxFALL(number(&light[2..]))]);
    }
    if let Some(display) = description.mastering_display {
        let coordinates = [
            Tag::PrimaryGChromaticityX,
            Tag::PrimaryGChromaticityY,
            Tag::PrimaryBChromaticityX,
            Tag::PrimaryBChromaticityY,
            Tag::PrimaryRChromaticityX,
            Tag::PrimaryRChromaticityY,
            Tag::WhitePointChromaticityX,
            Tag::WhitePointChromaticityY,
        ];
        let coordinates = coordinates.iter().zip(display.chunks(2)).map(|(tag, bytes)| tag(number(bytes) as f64 / 5e4));
        let luminances = [Tag::LuminanceMax, Tag::LuminanceMin];
        let luminances =
            luminances.iter().zip(display[16..].chunks(4)).map(|(tag, bytes)| tag(number(bytes) as f64 / 1e4));
        fields.push(Tag::MasteringMetadata(Master::Full(coordinates.chain(luminances).collect())));
    }
    Tag::Colour(Master::Full(fields))
}
