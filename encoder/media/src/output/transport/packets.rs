//! The packets and tables of an MPEG transport stream with one programme (ITU-T H.222.0 2.4).

pub const PACKET_BYTES: usize = 188;
/// Timestamps count these in a second.
pub const TIMESCALE: f64 = 90_000.0;
pub const VIDEO_PID: u16 = 0x100;
/// ffmpeg's too.
pub const MAP_PID: u16 = 0x1000;
const SYNC: u8 = 0x47;
const PAYLOAD_BYTES: usize = PACKET_BYTES - 4;
/// ffmpeg takes a shorter file for another format.
const PACKETS_TO_BE_KNOWN: usize = 12;
const HEVC: u8 = 0x24;
const RANDOM_ACCESS: u8 = 0x40;
const HAS_CLOCK: u8 = 0x10;
/// From a picture's first packet to its first byte: the header, the adaptation field and the PES header.
pub const PICTURE_OFFSET: usize = 4 + 8 + 19;

/// Makes packets, and counts those of each PID.
#[derive(Default)]
pub struct Packetiser {
    association_count: u8,
    map_count: u8,
    video_count: u8,
}

impl Packetiser {
    /// The programme association and map tables. `other_streams` is the map's entries after the video's.
    pub fn tables(&mut self, other_streams: &[u8], bytes: &mut Vec<u8>) {
        let [map, video] = [MAP_PID, VIDEO_PID].map(|pid| (0xE000 | pid).to_be_bytes());
        let streams = [&video[..], &[0xF0, 0, HEVC], &video, &[0xF0, 6, 5, 4], b"HEVC", other_streams].concat();
        push_packets(0, &mut self.association_count, &[], &section(0, &[0, 1, map[0], map[1]]), bytes);
        push_packets(MAP_PID, &mut self.map_count, &[], &section(2, &streams), bytes);
    }

    /// An access unit, and the clock as it starts to arrive.
    pub fn picture(&mut self, data: &[u8], [clock, dts, pts]: [u64; 3], is_keyframe: bool, bytes: &mut Vec<u8>) {
        let header = [&[0, 0, 1, 0xE0, 0, 0, 0x84, 0xC0, 10][..], &timestamp(3, pts), &timestamp(1, dts)].concat();
        let field = clock_field(if is_keyframe { RANDOM_ACCESS } else { 0 }, clock);
        push_packets(VIDEO_PID, &mut self.video_count, &field, &[&header, data].concat(), bytes);
    }

    /// A packet with only the clock, which does not count.
    pub fn clock(&self, clock: u64, bytes: &mut Vec<u8>) {
        let (end, [high, low]) = (bytes.len() + PACKET_BYTES, VIDEO_PID.to_be_bytes());
        bytes.extend([SYNC, high, low, 0x20 | self.video_count.wrapping_sub(1) & 15, PAYLOAD_BYTES as u8 - 1]);
        bytes.extend(clock_field(0, clock));
        bytes.resize(end, 0xFF);
    }
}

/// An adaptation field with a PCR, without its length.
fn clock_field(flags: u8, clock: u64) -> [u8; 7] {
    let [_, _, a, b, c, d, e, f] = (clock << 15 | 0x7E00).to_be_bytes();
    [flags | HAS_CLOCK, a, b, c, d, e, f]
}

/// 33 bits, among marker bits.
fn timestamp(prefix: u64, time: u64) -> [u8; 5] {
    let bits =
        prefix << 36 | (time >> 30 & 7) << 33 | (time >> 15 & 0x7FFF) << 17 | (time & 0x7FFF) << 1 | 0x1_0001_0001;
    let [_, _, _, bytes @ ..] = bits.to_be_bytes();
    bytes
}

/// A table of programme 1, from its pointer field to the end of its last packet.
fn section(table_id: u8, content: &[u8]) -> Vec<u8> {
    let length = (0xB000 | (content.len() as u16 + 9)).to_be_bytes();
    let mut bytes = [&[0, table_id], &length[..], &[0, 1, 0xC1, 0, 0], content].concat();
    let step = |sum: u32, _| (sum << 1) ^ if sum >> 31 == 1 { 0x04C1_1DB7 } else { 0 };
    let checksum = bytes[1..].iter().fold(u32::MAX, |sum, &byte| (0..8).fold(sum ^ u32::from(byte) << 24, step));
    bytes.extend(checksum.to_be_bytes());
    bytes.resize(bytes.len().next_multiple_of(PAYLOAD_BYTES), 0xFF);
    bytes
}

/// The first packet has `field` as its adaptation field, if that is not empty. The last is filled by stuffing.
fn push_packets(pid: u16, count: &mut u8, mut field: &[u8], mut payload: &[u8], bytes: &mut Vec<u8>) {
    let mut start_flag = 0x4000;
    while !payload.is_empty() {
        let room = PAYLOAD_BYTES - field.len() - usize::from(!field.is_empty());
        let (piece, rest) = payload.split_at(room.min(payload.len()));
        let (field_bytes, [high, low]) = (PAYLOAD_BYTES - piece.len(), (start_flag | pid).to_be_bytes());
        bytes.extend([SYNC, high, low, if field_bytes > 0 { 0x30 } else { 0x10 } | *count & 15]);
        let content = if field.is_empty() { &[0] } else { field }.iter().copied().chain(std::iter::repeat(0xFF));
        bytes.extend(std::iter::once((field_bytes as u8).wrapping_sub(1)).chain(content).take(field_bytes));
        bytes.extend(piece);
        (*count, start_flag, field, payload) = (count.wrapping_add(1), 0, &[], rest);
    }
}

/// Adds null packets until there are enough for a reader to tell the format by.
pub fn pad_to_be_known(bytes: &mut Vec<u8>) {
    while bytes.len() < PACKETS_TO_BE_KNOWN * PACKET_BYTES {
        bytes.extend([SYNC, 0x1F, 0xFF, 0x10].into_iter().chain([0xFF; PAYLOAD_BYTES]));
    }
}

/// A packet that another program has made.
pub struct Received<'a> {
    pub pid: u16,
    pub starts_unit: bool,
    pub payload: &'a [u8],
}

impl<'a> Received<'a> {
    pub fn parse(packet: &'a [u8; PACKET_BYTES]) -> Self {
        let field_bytes = if packet[3] & 0x20 == 0 { 0 } else { 1 + usize::from(packet[4]) };
        let payload = packet.get(4 + field_bytes..).unwrap_or_default();
        Self { pid: u16::from_be_bytes([packet[1], packet[2]]) & 0x1FFF, starts_unit: packet[1] & 0x40 != 0, payload }
    }

    /// Of the PES packet that starts here.
    pub fn pts(&self) -> Option<u64> {
        let bytes = self.payload.get(9..14).filter(|_| self.starts_unit && self.payload[7] & 0x80 != 0)?;
        let bits = bytes.iter().fold(0, |value, &byte| value << 8 | u64::from(byte));
        Some((bits >> 33 & 7) << 30 | (bits >> 17 & 0x7FFF) << 15 | bits >> 1 & 0x7FFF)
    }
}

/// The entries for the streams in a programme map, once the payloads of its packets are all there.
pub fn streams_in_map(payloads: &[u8]) -> Option<&[u8]> {
    let length_at =
        |place: usize| Some(usize::from(u16::from_be_bytes(*payloads.get(place..)?.first_chunk()?) & 0xFFF));
    payloads.get(13 + length_at(11)?..length_at(2)?)
}
