//! The parts of a Matroska segment that say where things are: clusters, cues and the seek head.

use anyhow::{Context, Result};
use webm_iterable::matroska_spec::{Master, MatroskaSpec as Tag};
use webm_iterable::{WebmWriter, WriteOptions};

use crate::output::OutputFile;

/// An element's size takes eight bytes when it is filled in later: this marker, and 56 bits.
const SIZE_MARKER: u64 = 1 << 56;
const SIZE_BYTES: u64 = 8;
const CLUSTER_ID_BYTES: u64 = 4;
const MAX_CLUSTER_BYTES: u64 = 5 << 20;
const VOID: u8 = 0xEC;
/// The video's.
pub const TRACK: u8 = 1;

/// The clusters of a segment that grows at the end of a file.
pub struct Segment {
    /// Where its content starts, which positions are counted from.
    pub start: u64,
    cluster: Option<Cluster>,
    /// The timestamp and the position of each keyframe.
    cues: Vec<(u64, u64)>,
}

#[derive(Clone, Copy)]
struct Cluster {
    start: u64,
    timestamp: u64,
}

impl Segment {
    pub fn new(start: u64) -> Self {
        Self { start, cluster: None, cues: Vec::new() }
    }

    /// Adds the element that `block` makes, given its timestamp within its cluster. A video keyframe opens a cluster.
    pub fn add(
        &mut self,
        file: &mut OutputFile,
        timestamp: u64,
        is_keyframe: bool,
        block: impl FnOnce(i16) -> Result<Vec<u8>>,
    ) -> Result<()> {
        let offset_in = |cluster: Cluster| i16::try_from(timestamp as i64 - cluster.timestamp as i64).ok();
        let has_room = |cluster: &Cluster| !is_keyframe && file.length() - cluster.start < MAX_CLUSTER_BYTES;
        if let Some(offset) = self.cluster.filter(has_room).and_then(offset_in) {
            return file.append(&block(offset)?);
        }
        self.close_cluster(file)?;
        let (start, mut writer) = (file.length(), open_cluster(timestamp)?);
        writer.get_mut().extend(block(0)?);
        file.append(writer.get_ref())?;
        self.cluster = Some(Cluster { start, timestamp });
        self.cues.extend(is_keyframe.then_some((timestamp, start - self.start)));
        Ok(())
    }

    fn close_cluster(&mut self, file: &mut OutputFile) -> Result<()> {
        self.cluster.take().map_or(Ok(()), |cluster| close_element(file, cluster.start + CLUSTER_ID_BYTES + SIZE_BYTES))
    }

    /// Adds the cues and fills in the sizes. `head` makes the segment's first bytes anew, given where the cues are.
    pub fn finish(&mut self, file: &mut OutputFile, head: impl FnOnce(Option<u64>) -> Result<Vec<u8>>) -> Result<()> {
        if !file.is_regular() || self.cues.is_empty() {
            return Ok(());
        }
        self.close_cluster(file)?;
        let points = self.cues.drain(..).map(|(timestamp, position)| {
            let place = vec![Tag::CueTrack(TRACK.into()), Tag::CueClusterPosition(position)];
            Tag::CuePoint(Master::Full(vec![Tag::CueTime(timestamp), Tag::CueTrackPositions(Master::Full(place))]))
        });
        let cues_position = file.length() - self.start;
        let cued = file.append(&in_segment(&Tag::Cues(Master::Full(points.collect())))?);
        file.write_at(self.start, &head(cued.is_ok().then_some(cues_position))?)?;
        close_element(file, self.start).and(cued)
    }
}

/// A seek head of exactly `room` bytes, for elements with these ids and positions.
pub fn seek_head(places: impl Iterator<Item = (u64, u64)>, room: usize) -> Result<Vec<u8>> {
    let seek = |(id, position)| {
        Tag::Seek(Master::Full(vec![Tag::SeekID((id as u32).to_be_bytes().into()), Tag::SeekPosition(position)]))
    };
    let mut bytes = in_segment(&Tag::SeekHead(Master::Full(places.map(seek).collect())))?;
    let padding = room.checked_sub(bytes.len() + 3).context("there is no room for Matroska's seek head")?;
    bytes.push(VOID);
    bytes.extend((0x4000 | padding as u16).to_be_bytes());
    bytes.resize(room, 0);
    Ok(bytes)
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

fn open_cluster(timestamp: u64) -> Result<WebmWriter<Vec<u8>>> {
    let mut writer = open_segment()?;
    writer.write_advanced(&Tag::Cluster(Master::Start), WriteOptions::is_unknown_sized_element())?;
    writer.write(&Tag::Timestamp(timestamp))?;
    Ok(writer)
}

/// The bytes of a child of a segment.
pub fn in_segment(tag: &Tag) -> Result<Vec<u8>> {
    let mut writer = open_segment()?;
    writer.write(tag)?;
    Ok(writer.into_inner()?)
}

/// The bytes of a child of a cluster.
pub fn in_cluster(tag: &Tag) -> Result<Vec<u8>> {
    let mut writer = open_cluster(0)?;
    writer.get_mut().clear();
    writer.write(tag)?;
    Ok(std::mem::take(writer.get_mut()))
}
