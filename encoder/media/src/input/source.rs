//! The bytes of an input: a file, which can be measured and skipped through, or a pipe, which can only be read.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read, Seek, SeekFrom};
use std::path::Path;

/// Enough of the start to tell every format that is known by its first bytes.
const MAGIC_LENGTH: u64 = 16;

/// A stream of bytes.
pub enum Source {
    File { reader: BufReader<File>, length: u64 },
    Pipe(BufReader<Box<dyn Read + Send>>),
}

impl Source {
    /// Opens a path, or stdin for `-`. Also returns the first bytes, which remain to be read.
    pub fn open(path: &Path) -> io::Result<(Self, Vec<u8>)> {
        if path == "-" {
            return Self::pipe(io::stdin());
        }
        let mut file = File::open(path)?;
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            return Self::pipe(file);
        }
        let magic = read_magic(&mut file)?;
        file.rewind()?;
        Ok((Self::File { reader: BufReader::new(file), length: metadata.len() }, magic))
    }

    /// As [`Source::open`], for any reader.
    pub fn pipe(mut reader: impl Read + Send + 'static) -> io::Result<(Self, Vec<u8>)> {
        let magic = read_magic(&mut reader)?;
        Ok((Self::Pipe(BufReader::new(Box::new(Cursor::new(magic.clone()).chain(reader)))), magic))
    }

    /// The bytes from here on.
    pub fn reader(&mut self) -> &mut dyn BufRead {
        match self {
            Self::File { reader, .. } => reader,
            Self::Pipe(reader) => reader,
        }
    }

    /// The bytes left in a file.
    pub fn remaining(&mut self) -> io::Result<Option<u64>> {
        match self {
            Self::File { reader, length } => Ok(Some(length.saturating_sub(reader.stream_position()?))),
            Self::Pipe(_) => Ok(None),
        }
    }

    /// Passes over `count` bytes, and returns how many there were.
    pub fn skip(&mut self, count: u64) -> io::Result<u64> {
        let count = self.remaining()?.map_or(count, |remaining| remaining.min(count));
        match self {
            Self::File { reader, .. } => reader.seek(SeekFrom::Current(count as i64)).map(|_| count),
            Self::Pipe(reader) => io::copy(&mut reader.take(count), &mut io::sink()),
        }
    }

    /// Reads until `buffer` is full or the input ends, and returns the bytes read.
    pub fn fill(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut filled = 0;
        while filled < buffer.len() {
            match self.reader().read(&mut buffer[filled..]) {
                Ok(0) => break,
                Ok(count) => filled += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(filled)
    }
}

fn read_magic(reader: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut magic = Vec::new();
    reader.take(MAGIC_LENGTH).read_to_end(&mut magic)?;
    Ok(magic)
}
