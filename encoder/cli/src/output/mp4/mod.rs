//! MP4 with its index first. Samples are written as they come, after room for the index, and moved if it needs more.

mod index;

use anyhow::Result;

use self::index::Sample;
use super::OutputFile;
use super::stream::Container;
use crate::bitstream::{AccessUnit, Description};

/// The header of the `free` box that fills the room left, and of the `mdat` box with a 64-bit size.
const FREE_HEADER: u64 = 8;
const DATA_HEADER: u64 = 16;
/// A frame's share of the index, where up to a tenth of the frames are keyframes, and room for the tables' headers.
const INDEX_BYTES_PER_FRAME: u64 = 13;
const INDEX_SLACK: u64 = 96;
/// A count of frames from a header is not trusted with more room than this.
const MAX_RESERVED_FRAMES: u64 = 1 << 20;
const MOVE_BLOCK: u64 = 4 << 20;

pub struct Mp4 {
    description: Description,
    samples: Vec<Sample>,
    /// Where the first sample lies.
    data_start: u64,
}

impl Mp4 {
    pub fn start(file: &mut OutputFile, description: Description, expected_frames: Option<u64>) -> Result<Self> {
        let tables = INDEX_SLACK + INDEX_BYTES_PER_FRAME * expected_frames.unwrap_or(0).min(MAX_RESERVED_FRAMES);
        let mut mp4 = Self { description, samples: Vec::new(), data_start: 0 };
        mp4.data_start = mp4.shortest_head()? + tables;
        file.append(&mp4.head()?)?;
        Ok(mp4)
    }

    fn data_length(&self) -> u64 {
        self.samples.iter().map(|sample| u64::from(sample.size)).sum()
    }

    fn shortest_head(&self) -> Result<u64> {
        Ok(index::encode(&self.description, &self.samples, 0)?.len() as u64 + FREE_HEADER + DATA_HEADER)
    }

    /// Everything before the first sample.
    fn head(&self) -> Result<Vec<u8>> {
        let mut head = index::encode(&self.description, &self.samples, self.data_start)?;
        let free_end = (self.data_start - DATA_HEADER) as usize;
        head.extend(((free_end - head.len()) as u32).to_be_bytes());
        head.extend(b"free");
        head.resize(free_end, 0);
        head.extend(b"\0\0\0\x01mdat");
        head.extend((DATA_HEADER + self.data_length()).to_be_bytes());
        Ok(head)
    }

    /// Gives up the last samples, which is how a full disk finds room for the index.
    fn drop_samples(&mut self, bytes: u64) {
        let mut freed = 0;
        while freed < bytes
            && let Some(sample) = self.samples.pop()
        {
            freed += u64::from(sample.size);
        }
    }

    /// Moves the samples up to `start`, the last first, within the file's present length.
    fn move_data(&mut self, file: &mut OutputFile, start: u64) -> Result<()> {
        let mut left = self.data_length();
        let mut buffer = vec![0; left.min(MOVE_BLOCK) as usize];
        while left > 0 {
            let block = &mut buffer[..left.min(MOVE_BLOCK) as usize];
            left -= block.len() as u64;
            file.read_at(self.data_start + left, block)?;
            file.write_at(start + left, block)?;
        }
        self.data_start = start;
        Ok(())
    }
}

impl Container for Mp4 {
    fn write(&mut self, file: &mut OutputFile, picture: AccessUnit) -> Result<()> {
        let data = picture.length_prefixed();
        file.append(&data)?;
        self.samples.push(Sample { size: data.len() as u32, pts: picture.pts, is_keyframe: picture.is_keyframe });
        Ok(())
    }

    fn finish(&mut self, file: &mut OutputFile, _is_complete: bool) -> Result<()> {
        let shortfall = self.shortest_head()?.saturating_sub(self.data_start);
        let grown = file.append(&vec![0; shortfall as usize]);
        if grown.is_err() {
            self.drop_samples(shortfall);
        }
        let start = self.shortest_head()?;
        if start > self.data_start {
            self.move_data(file, start)?;
        }
        file.write_at(0, &self.head()?)?;
        file.truncate(self.data_start + self.data_length())?;
        grown
    }
}
