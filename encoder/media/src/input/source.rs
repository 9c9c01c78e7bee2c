//! The bytes of an input: a file, which can be measured and skipped through, or a pipe, which can only be read.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read, Seek, SeekFrom};
use std::path::Path;

/// Enough of the start to tell every format that is known by its first bytes.
const MAGIC_LENGTH: u64 = 16;
/// What is read of a pipe at once, and the least of a file that is worth another thread.
const PIECE: usize = 128 << 10;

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
        Ok((Self::Pipe(BufReader::with_capacity(PIECE, Box::new(Cursor::new(magic.clone()).chain(reader)))), magic))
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

    /// Passes over the next `count` bytes of a file, and gives them to be read on any thread. `None` if they must be read
    /// in turn, or are too few to be worth it.
    pub fn detach(&mut self, count: u64) -> io::Result<Option<Box<dyn Read + Send>>> {
        #[cfg(unix)]
        if self.remaining()?.is_some_and(|remaining| (PIECE as u64..=remaining).contains(&count))
            && let Self::File { reader, .. } = self
        {
            let part = Part { file: reader.get_ref().try_clone()?, position: reader.stream_position()? };
            self.skip(count)?;
            return Ok(Some(Box::new(part.take(count))));
        }
        Ok(None)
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

/// A file from a position on. Reading it does not move the file's own position.
#[cfg(unix)]
struct Part {
    file: File,
    position: u64,
}

#[cfg(unix)]
impl Read for Part {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = std::os::unix::fs::FileExt::read_at(&self.file, buffer, self.position)?;
        self.position += count as u64;
        Ok(count)
    }
}

fn read_magic(reader: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut magic = Vec::new();
    reader.take(MAGIC_LENGTH).read_to_end(&mut magic)?;
    Ok(magic)
}
