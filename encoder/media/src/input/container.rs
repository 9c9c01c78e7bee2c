//! What the bytes of a compressed file say without a decoder: that it is one, and whether its end is missing.
//!
//! ffmpeg takes most early ends for true ones. But a container is a chain of units that state their sizes, so a
//! file that stops inside one was cut, whatever its timestamps, edit lists and other streams are like.

use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

/// The first bytes of HLS, Matroska, MPEG-PS and NUT. The rest are known by their [`Framing`].
const MAGICS: [&[u8]; 4] = [super::playlist::MAGIC, b"\x1a\x45\xdf\xa3", b"\0\0\x01\xba", b"nut/multimedia"];
/// Formats whose first bytes could be samples, and those that a damaged start must not turn into raw video.
const EXTENSIONS: [&str; 17] = [
    "mp4", "mkv", "mov", "webm", "ts", "m2ts", "mts", "m2v", "m3u8", "264", "h264", "265", "h265", "hevc", "obu",
    "jpg", "jpeg",
];
/// So many zeros at the end of a file are more than a format's own padding.
const BLANK_BYTES: u64 = 4096;
/// FLV's metadata is near its start, and holds the file's length as a double after this key.
const FLV_LENGTH_KEY: &[u8] = b"\0\x08filesize\0";

/// The first bytes of a unit, with zeros past the file's end. Ogg's header is the longest.
type Head = [u8; 27 + 255];

/// The containers whose units are followed here.
#[derive(Clone, Copy)]
enum Framing {
    Iso,
    Avi,
    Flv,
    Ogg,
    Ivf,
    Mxf,
    Asf,
    Gif,
    Png,
}

impl Framing {
    fn of(magic: &[u8]) -> Option<Self> {
        let magics: [(usize, &[u8], Self); 12] = [
            (4, b"ftyp", Self::Iso),
            (4, b"moov", Self::Iso),
            (4, b"mdat", Self::Iso),
            (4, b"wide", Self::Iso),
            (8, b"AVI LIST", Self::Avi),
            (0, b"FLV\x01", Self::Flv),
            (0, b"OggS\0", Self::Ogg),
            (0, b"DKIF\0", Self::Ivf),
            (0, b"\x06\x0e\x2b\x34", Self::Mxf),
            (0, b"\x30\x26\xb2\x75", Self::Asf),
            (0, b"GIF8", Self::Gif),
            (0, b"\x89PNG", Self::Png),
        ];
        let found = magics.iter().find(|(at, bytes, _)| magic.get(*at..).is_some_and(|rest| rest.starts_with(bytes)));
        found.map(|&(.., framing)| framing)
    }
}

/// Whether the first bytes or the extension are those of a common compressed format.
pub fn is_well_known(path: &Path, magic: &[u8]) -> bool {
    let extension = path.extension().unwrap_or_default();
    Framing::of(magic).is_some()
        || MAGICS.iter().any(|bytes| magic.starts_with(bytes))
        || EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known))
}

/// A compressed file to look into.
pub struct Container<R> {
    reader: BufReader<R>,
    length: u64,
}

impl<R: Read + Seek> Container<R> {
    pub fn new(mut file: R) -> io::Result<Self> {
        Ok(Self { length: file.seek(SeekFrom::End(0))?, reader: BufReader::new(file) })
    }

    /// Whether the file ends in zeros, as one does that was given its full length before its content arrived.
    pub fn ends_blank(&mut self) -> io::Result<bool> {
        let tail = self.bytes(self.length.saturating_sub(BLANK_BYTES), BLANK_BYTES)?;
        Ok(tail.iter().all(|&byte| byte == 0))
    }

    /// Whether the file certainly stops short. A missing index at the end does not count, and nor do stray bytes.
    pub fn is_cut(&mut self) -> io::Result<bool> {
        let start = self.bytes(0, 4096)?;
        let end = match Framing::of(&start) {
            None => return Ok(false),
            Some(Framing::Iso) => return self.iso_is_cut(),
            Some(Framing::Avi) => return self.avi_is_cut(),
            Some(Framing::Gif) => return self.gif_is_cut(start.get(10).copied().unwrap_or(0)),
            // The size that follows the last tag is of no use, and may be left out.
            Some(Framing::Flv) => (self.follow(13, flv_tag)? - 4).max(flv_length(&start).unwrap_or(0)),
            Some(Framing::Ogg) => self.follow(0, ogg_page)?,
            Some(Framing::Ivf) => self.follow(32, |head| Some(12 + little(&head[..4])).filter(|&size| size > 12))?,
            Some(Framing::Mxf) => self.follow(0, mxf_triplet)?,
            // The header object and the data object, whose identifiers differ in their first byte.
            Some(Framing::Asf) => self.follow(0, |head| (head[1..4] == start[1..4]).then(|| little(&head[16..24])))?,
            Some(Framing::Png) => self.follow(8, |head| (&head[4..8] != b"IEND").then(|| 12 + big(&head[..4])))?,
        };
        Ok(end > self.length)
    }

    /// MP4 and QuickTime (ISO 14496-12 4.2). A fragment is a `moof` box and then an `mdat`.
    fn iso_is_cut(&mut self) -> io::Result<bool> {
        let (mut last, mut is_fragmented) = (Vec::new(), false);
        let end = self.follow(0, |head| {
            let kind = four_letters(&head[4..8])?;
            (last, is_fragmented) = (kind.to_vec(), is_fragmented || kind == b"moof");
            match big(&head[..4]) {
                // The box runs to the file's end, wherever that is.
                0 => Some(u64::MAX),
                1 => Some(big(&head[8..16])),
                size => Some(size),
            }
        })?;
        Ok(match &last[..] {
            _ if end == u64::MAX => false,
            b"moof" | b"styp" => true,
            b"mdat" if is_fragmented => end != self.length,
            b"mdat" | b"moov" | b"sidx" => end > self.length,
            _ => false,
        })
    }

    /// The frames are in the `LIST` chunks of one or more `RIFF` chunks. A writer to a pipe leaves sizes at all ones.
    fn avi_is_cut(&mut self) -> io::Result<bool> {
        let mut in_list = false;
        let end = self.follow(0, |head| {
            let size = Some(little(&head[4..8])).filter(|&size| size != u64::from(u32::MAX))?;
            in_list = four_letters(&head[..4])? == b"LIST";
            Some(if head.starts_with(b"RIFF") { 12 } else { 8 + size.next_multiple_of(2) })
        })?;
        Ok(in_list && end > self.length + 1)
    }

    /// An extension or an image is followed by pieces of data, of which the last is empty.
    fn gif_is_cut(&mut self, screen_flags: u8) -> io::Result<bool> {
        let palette = |flags: u8| if flags & 0x80 == 0 { 0 } else { 6 << (flags & 7) };
        let mut in_data = false;
        self.follow(13 + palette(screen_flags), |head| {
            let size = match head[0] {
                count if in_data => 1 + u64::from(count),
                b'!' => 2,
                b',' => 11 + palette(head[9]),
                _ => return None,
            };
            in_data = size > 1;
            Some(size)
        })?;
        Ok(in_data)
    }

    /// Goes from unit to unit for as long as `size` knows them, and returns where the last one ends.
    fn follow(&mut self, mut position: u64, mut size: impl FnMut(&Head) -> Option<u64>) -> io::Result<u64> {
        while position < self.length {
            let mut head = self.bytes(position, size_of::<Head>() as u64)?;
            head.resize(size_of::<Head>(), 0);
            let Some(size @ 1..) = head.first_chunk().and_then(&mut size) else { break };
            position = position.saturating_add(size);
        }
        Ok(position)
    }

    fn bytes(&mut self, start: u64, count: u64) -> io::Result<Vec<u8>> {
        let (mut bytes, position) = (Vec::with_capacity(count as usize), self.reader.stream_position()?);
        // A relative seek keeps what is buffered.
        self.reader.seek_relative(start as i64 - position as i64)?;
        self.reader.by_ref().take(count).read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}

/// Audio, video or metadata, with its header and the size that follows it.
fn flv_tag(head: &Head) -> Option<u64> {
    matches!(head[0], 8 | 9 | 18).then(|| 11 + big(&head[1..4]) + 4)
}

/// A little less than the stated length, since tools that rewrite the metadata miss it by the metadata's growth.
fn flv_length(start: &[u8]) -> Option<u64> {
    let at = memchr::memmem::find(start, FLV_LENGTH_KEY)? + FLV_LENGTH_KEY.len();
    Some((0.99 * f64::from_be_bytes(*start[at..].first_chunk()?)) as u64)
}

fn ogg_page(head: &Head) -> Option<u64> {
    let segments = &head[27..][..usize::from(head[26])];
    head.starts_with(b"OggS").then(|| 27 + segments.iter().map(|&size| 1 + u64::from(size)).sum::<u64>())
}

/// A key of 16 bytes, a length in BER and a value.
fn mxf_triplet(head: &Head) -> Option<u64> {
    head.starts_with(b"\x06\x0e\x2b\x34").then(|| match head[16].checked_sub(0x80) {
        None => 17 + u64::from(head[16]),
        Some(count) => big(&head[17..][..usize::from(count)]).saturating_add(17 + u64::from(count)),
    })
}

fn four_letters(bytes: &[u8]) -> Option<&[u8]> {
    bytes.iter().all(|byte| (b' '..=b'~').contains(byte)).then_some(bytes)
}

fn big(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

fn little(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
}
