//! Matroska with cues (RFC 9559). Sizes start as "unknown" and are filled in later, so the file plays at any moment.

use anyhow::Result;
use mp4_atom::Atom;
use webm_iterable::matroska_spec::{EbmlTag, Master, MatroskaSpec as Tag};
use webm_iterable::{WebmWriter, WriteOptions};

use super::OutputFile;
use super::stream::Container;
use crate::bitstream::{AccessUnit, Description, SignalledLevel};

/// An element's size takes eight bytes when it is filled in later: this marker, and 56 bits.
const SIZE_MARKER: u64 = 1 << 56;
const SIZE_BYTES: u64 = 8;
const CLUSTER_ID_BYTES: u64 = 4;
const MAX_CLUSTER_BYTES: u64 = 5 << 20;
/// Room for the seek head, which the head's length must not depend on.
const SEEK_HEAD_ROOM: usize = 80;
const TRACK: u8 = 1;
const KEYFRAME_FLAG: u8 = 0x80;

pub struct Matroska {
    description: Description,
    /// Where the segment's content starts, which positions are counted from.
    segment_start: u64,
    cluster: Option<Cluster>,
    cues: Vec<Tag>,
    frames: u64,
}

#[derive(Clone, Copy)]
struct Cluster {
    start: u64,
    timestamp: u64,
}

impl Matroska {
    pub fn start(file: &mut OutputFile, description: Description) -> Result<Self> {
        let mut writer = WebmWriter::new(Vec::new());
        let header = vec![Tag::DocType("matroska".into()), Tag::DocTypeVersion(4), Tag::DocTypeReadVersion(2)];
        writer.write(&Tag::Ebml(Master::Full(header)))?;
        writer.write_advanced(&Tag::Segment(Master::Start), WriteOptions::is_unknown_sized_element())?;
        let opening = writer.into_inner()?;
        let matroska =
            Self { description, segment_start: opening.len() as u64, cluster: None, cues: Vec::new(), frames: 0 };
        file.append(&[opening, matroska.head(None)?].concat())?;
        Ok(matroska)
    }

    /// Nanoseconds in a tick: a millisecond, as players expect, unless frames are too short for that.
    fn tick(&self) -> u64 {
        if self.description.sps.frame_rate.value() <= 500.0 { 1_000_000 } else { 1_000 }
    }

    fn nanoseconds(&self, frames: u64) -> f64 {
        frames as f64 * 1e9 / self.description.sps.frame_rate.value()
    }

    /// The segment's info, tracks and seek head, always of the same length.
    fn head(&self, cues_position: Option<u64>) -> Result<Vec<u8>> {
        let application = concat!("hevc-me ", env!("CARGO_PKG_VERSION"));
        let duration = match self.frames {
            0 => Tag::Void(vec![0; 9]),
            frames => Tag::Duration(self.nanoseconds(frames) / self.tick() as f64),
        };
        let about =
            [Tag::TimestampScale(self.tick()), Tag::MuxingApp(application.into()), Tag::WritingApp(application.into())];
        let info = Tag::Info(Master::Full([&about[..], &[duration]].concat()));
        let tracks = Tag::Tracks(Master::Full(vec![self.track()?]));
        let info_bytes = in_segment(&info)?;
        let places = [
            (info.get_id(), Some(SEEK_HEAD_ROOM as u64)),
            (tracks.get_id(), Some((SEEK_HEAD_ROOM + info_bytes.len()) as u64)),
            (Tag::Cues(Master::Start).get_id(), cues_position),
        ];
        let seeks = places.into_iter().filter_map(|(id, position)| {
            let fields = vec![Tag::SeekID((id as u32).to_be_bytes().into()), Tag::SeekPosition(position?)];
            Some(Tag::Seek(Master::Full(fields)))
        });
        let seek_head = in_segment(&Tag::SeekHead(Master::Full(seeks.collect())))?;
        let padding = in_segment(&Tag::Void(vec![0; SEEK_HEAD_ROOM - seek_head.len() - 2]))?;
        Ok([seek_head, padding, info_bytes, in_segment(&tracks)?].concat())
    }

    fn track(&self) -> Result<Tag> {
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
        Ok(Tag::TrackEntry(Master::Full(vec![
            Tag::TrackNumber(TRACK.into()),
            Tag::TrackUID(TRACK.into()),
            Tag::TrackType(1),
            Tag::FlagLacing(0),
            Tag::Language("und".into()),
            Tag::CodecID("V_MPEGH/ISO/HEVC".into()),
            Tag::CodecPrivate(configuration),
            Tag::DefaultDuration(self.nanoseconds(1).round() as u64),
            Tag::Video(Master::Full(video)),
        ])))
    }

    fn close_cluster(&mut self, file: &mut OutputFile) -> Result<()> {
        self.cluster.take().map_or(Ok(()), |cluster| close_element(file, cluster.start + CLUSTER_ID_BYTES + SIZE_BYTES))
    }
}

impl Container for Matroska {
    fn write(&mut self, file: &mut OutputFile, picture: AccessUnit) -> Result<()> {
        let timestamp = (self.nanoseconds(picture.pts) / self.tick() as f64).round() as u64;
        let offset_in = |cluster: Cluster| i16::try_from(timestamp as i64 - cluster.timestamp as i64).ok();
        let has_room = |cluster: &Cluster| !picture.is_keyframe && file.length() - cluster.start < MAX_CLUSTER_BYTES;
        let offset = self.cluster.filter(has_room).and_then(offset_in);

        let mut writer = open_segment()?;
        writer.write_advanced(&Tag::Cluster(Master::Start), WriteOptions::is_unknown_sized_element())?;
        writer.write(&Tag::Timestamp(timestamp))?;
        if offset.is_some() {
            writer.get_mut().clear();
        } else {
            self.close_cluster(file)?;
        }
        let [high, low] = offset.unwrap_or(0).to_be_bytes();
        let header = [0x80 | TRACK, high, low, if picture.is_keyframe { KEYFRAME_FLAG } else { 0 }];
        writer.write(&Tag::SimpleBlock([&header[..], &picture.length_prefixed()].concat()))?;

        let start = file.length();
        file.append(writer.get_ref())?;
        self.cluster.get_or_insert(Cluster { start, timestamp });
        self.frames = self.frames.max(picture.pts + 1);
        if picture.is_keyframe {
            let place = vec![Tag::CueTrack(TRACK.into()), Tag::CueClusterPosition(start - self.segment_start)];
            let point = vec![Tag::CueTime(timestamp), Tag::CueTrackPositions(Master::Full(place))];
            self.cues.push(Tag::CuePoint(Master::Full(point)));
        }
        Ok(())
    }

    fn signal_level(&mut self, _file: &mut OutputFile, level: SignalledLevel) -> Result<()> {
        self.description.set_level(level);
        Ok(())
    }

    fn finish(&mut self, file: &mut OutputFile, _is_complete: bool) -> Result<()> {
        if !file.is_regular() || self.cues.is_empty() {
            return Ok(());
        }
        self.close_cluster(file)?;
        let cues_position = file.length() - self.segment_start;
        let cued = file.append(&in_segment(&Tag::Cues(Master::Full(std::mem::take(&mut self.cues))))?);
        file.write_at(self.segment_start, &self.head(cued.is_ok().then_some(cues_position))?)?;
        close_element(file, self.segment_start).and(cued)
    }
}

/// Fills in the size of the element whose content runs from `start` to the end of the file.
fn close_element(file: &mut OutputFile, start: u64) -> Result<()> {
    if !file.is_regular() {
        return Ok(());
    }
    file.write_at(start - SIZE_BYTES, &(SIZE_MARKER | (file.length() - start)).to_be_bytes())
}

/// An empty writer that takes the children of a segment.
fn open_segment() -> Result<WebmWriter<Vec<u8>>> {
    let mut writer = WebmWriter::new(Vec::new());
    writer.write_advanced(&Tag::Segment(Master::Start), WriteOptions::is_unknown_sized_element())?;
    // The segment's own header comes out with its first child.
    writer.write(&Tag::Void(Vec::new()))?;
    writer.get_mut().clear();
    Ok(writer)
}

fn in_segment(tag: &Tag) -> Result<Vec<u8>> {
    let mut writer = open_segment()?;
    writer.write(tag)?;
    Ok(writer.into_inner()?)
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
