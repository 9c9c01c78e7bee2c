//! What ffmpeg said on stderr. It exits with 0 on most damaged files, so nothing else tells of the damage.

use std::io::{self, BufRead};

/// The log level at which lines are read: each is labelled, and none is "Last message repeated".
pub const LOG_LEVEL: &str = "repeat+level+warning";
/// What ffmpeg says of a packet that is short, or in a transport stream that has a gap.
const BROKEN_PACKET: &str = "Packet corrupt";

/// The errors of one run, and the warnings that mean damage.
#[derive(Default)]
pub struct Complaints {
    /// It names the cause more often than those that follow from it.
    pub first: Option<String>,
    last: String,
    /// Whether any is more than a warning.
    pub has_error: bool,
    /// An MP4 or a Matroska file ended before its index did.
    pub of_early_end: bool,
    pub of_broken_packet: bool,
    /// Some versions still exit with 0.
    pub of_failed_write: bool,
}

impl Complaints {
    pub fn read(log: impl BufRead) -> io::Result<Self> {
        let mut all = Self::default();
        for line in log.split(b'\n') {
            let line = String::from_utf8_lossy(&line?).trim_end().replace(char::is_control, " ");
            let Some(text) = complaint(&line) else { continue };
            all.of_early_end |= text.ends_with(": partial file") || text.starts_with("File ended prematurely");
            all.of_broken_packet |= text.starts_with(BROKEN_PACKET);
            all.has_error |= !line.contains("[warning] ");
            all.of_failed_write |= text.starts_with("Error writing trailer") || text.starts_with("Error closing file");
            all.first.get_or_insert_with(|| text.into());
            all.last = text.into();
        }
        Ok(all)
    }

    /// The first and the last, to quote when ffmpeg has failed.
    pub fn summary(&self) -> String {
        match &self.first {
            None => "no message".into(),
            Some(first) if *first == self.last => first.clone(),
            Some(first) => format!("{first} ... {}", self.last),
        }
    }
}

/// The text of a line such as `[h264 @ 0x55d4c504e300] [error] text`, unless it is harmless.
fn complaint(line: &str) -> Option<&str> {
    if let Some((_, text)) = line.split_once("[warning] ") {
        return (text.starts_with(BROKEN_PACKET) || text.contains("corrupt decoded frame")).then_some(text);
    }
    let (_, text) = ["[error] ", "[fatal] "].iter().find_map(|label| line.split_once(label))?;
    // An output that discards its packets has no reason to mind their order.
    (!line.starts_with("[null @")).then_some(text)
}
