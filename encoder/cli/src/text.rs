//! Reads the text files that an earlier run wrote, and that an editor may have saved since.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// Enough of a file to tell what it is.
const START_BYTES: u64 = 4096;

/// The text, without a byte order mark or blank lines before it. If it does not begin with `opening`, only its start
/// is read, for a parser to refuse: it may be a video, or endless.
pub fn read(path: &Path, opening: &str) -> io::Result<String> {
    let decode = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim_start_matches('\u{FEFF}').trim_start().to_owned();
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    (&mut file).take(START_BYTES).read_to_end(&mut bytes)?;
    if matches!(bytes[..], [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..]) {
        return Err(io::Error::other("it is UTF-16: save it as UTF-8"));
    }
    if decode(&bytes).starts_with(opening) {
        file.read_to_end(&mut bytes)?;
    }
    Ok(decode(&bytes))
}
