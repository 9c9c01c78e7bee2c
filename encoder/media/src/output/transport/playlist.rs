//! An HLS playlist (RFC 8216) and its segments. At every moment it is a finished list of all that has been written.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::packets::TIMESCALE;
use crate::input::playlist;
use crate::output::{OutputFile, Outputs};

/// A segment ends at the first closed keyframe after about two seconds.
const SHORTEST_SEGMENT: u64 = 175_000;
/// A comment by which a later encode knows that it may remove the segments.
const SIGNATURE: &str = "# Written by hevc-me";
const END: &str = "#EXT-X-ENDLIST\n";
/// Room for the longest segment's seconds while they may still change.
const TARGET_DIGITS: usize = 8;
/// The most of a playlist's name that its segments' names have.
const LONGEST_STEM: usize = 100;

struct Segment {
    name: String,
    /// In ticks.
    start: u64,
    end: u64,
    bytes: u64,
    /// Where its keyframes' first packets are.
    keyframes: Vec<u64>,
}

impl Segment {
    fn entry(&self) -> String {
        format!("#EXTINF:{:.6},\n{}\n", self.end.saturating_sub(self.start) as f64 / TIMESCALE, self.name)
    }
}

pub struct Playlist {
    path: PathBuf,
    /// What the segments' names start with.
    stem: String,
    /// The files that must not be removed.
    outputs: Outputs,
    segments: Vec<Segment>,
    /// The last segment's file, and where its entry starts.
    current: Option<OutputFile>,
    entry_place: u64,
    /// The ticks of the longest segment before that.
    longest: u64,
    /// When a segment starts with the next bytes, if one does; and where those have a keyframe.
    next_start: Option<u64>,
    next_keyframe: Option<u64>,
}

impl Playlist {
    /// Nothing is written yet.
    pub fn new(path: &Path, outputs: &Outputs) -> Self {
        // Players differ on whether a name is a URI or a path, so names have only what is the same in both.
        let is_plain = |character: char| character.is_ascii_alphanumeric() || "._-".contains(character);
        let stem =
            path.file_stem().unwrap_or_default().to_string_lossy().replace(|character| !is_plain(character), "_");
        Self {
            path: path.into(),
            stem: stem.trim_start_matches(['-', '.']).chars().take(LONGEST_STEM).collect(),
            outputs: outputs.clone(),
            segments: Vec::new(),
            current: None,
            entry_place: 0,
            longest: 0,
            next_start: None,
            next_keyframe: None,
        }
    }

    pub fn start_at(&mut self, time: u64) {
        self.next_start = Some(time);
    }

    /// Says that the next bytes have a keyframe at `offset`, which is shown at `time`.
    pub fn expect_keyframe(&mut self, time: u64, may_cut: bool, offset: u64) {
        self.next_keyframe = Some(offset);
        if may_cut && self.segments.last().is_some_and(|last| time >= last.start + SHORTEST_SEGMENT) {
            self.next_start = Some(time);
        }
    }

    /// Whether the next bytes open a segment.
    pub fn starts_segment(&self) -> bool {
        self.next_start.is_some()
    }

    /// Adds whole packets, which bring the film up to `end`. `list` is the playlist's own file.
    pub fn append(&mut self, list: &mut OutputFile, bytes: &[u8], end: u64) -> Result<()> {
        let (keyframe, length) = (self.next_keyframe.take(), bytes.len() as u64);
        let mut entries = String::new();
        match (self.next_start.take(), self.current.as_mut()) {
            (None, Some(file)) => file.append(bytes)?,
            (start, _) => {
                let start = start.context("the first segment could not be written")?;
                if self.segments.is_empty() {
                    self.clear(list)?;
                }
                let name = self.open_segment(bytes)?;
                if let Some(last) = self.segments.last_mut() {
                    (last.end, self.longest) = (start, self.longest.max(start - last.start));
                    entries = last.entry();
                }
                self.segments.push(Segment { name, start, end, bytes: 0, keyframes: Vec::new() });
            }
        }
        let last = self.segments.last_mut().expect("there is one by now");
        last.keyframes.extend(keyframe.map(|offset| last.bytes + offset));
        (last.end, last.bytes) = (end, last.bytes + length);
        let tail = format!("{entries}{}{END}", last.entry());
        let head = self.head(TARGET_DIGITS);
        if self.entry_place == 0 {
            self.entry_place = head.len() as u64;
        }
        list.rewrite_from(self.entry_place, tail.as_bytes())?;
        list.write_at(0, head.as_bytes())?;
        self.entry_place += entries.len() as u64;
        Ok(())
    }

    /// Writes the start of a new file, and returns its name. No file that is there is touched.
    fn open_segment(&mut self, bytes: &[u8]) -> Result<String> {
        for attempt in 0.. {
            let suffix = if attempt == 0 { String::new() } else { format!("-{attempt}") };
            let name = format!("{}_{:05}{suffix}.ts", self.stem, self.segments.len());
            if let Some(mut file) = OutputFile::create_new(&self.path.with_file_name(&name))? {
                file.append(bytes)?;
                self.current = Some(file);
                return Ok(name);
            }
        }
        unreachable!("a folder has only so many files")
    }

    /// Empties the list, and removes the segments that an earlier encode wrote for it.
    fn clear(&self, list: &mut OutputFile) -> Result<()> {
        let text =
            playlist::read(&self.path).ok().flatten().filter(|text| text.contains(SIGNATURE)).unwrap_or_default();
        let is_own = |name: &&str| {
            let number = name.strip_prefix(&self.stem).and_then(|rest| rest.strip_prefix('_')?.strip_suffix(".ts"));
            number.is_some_and(|number| number.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-'))
        };
        list.replace((self.head(TARGET_DIGITS) + END).as_bytes())?;
        playlist::names(&text).filter(is_own).for_each(|name| self.outputs.remove(&self.path.with_file_name(name)));
        Ok(())
    }

    fn head(&self, digits: usize) -> String {
        let longest = self.segments.last().map_or(0, |last| last.end.saturating_sub(last.start)).max(self.longest);
        let seconds = (longest as f64 / TIMESCALE).ceil().max(1.0);
        format!(
            "#EXTM3U\n{SIGNATURE}\n#EXT-X-VERSION:3\n#EXT-X-TARGETDURATION:{seconds:0digits$}\n#EXT-X-MEDIA-SEQUENCE:0\n\
             #EXT-X-PLAYLIST-TYPE:VOD\n#EXT-X-INDEPENDENT-SEGMENTS\n"
        )
    }

    /// Calls `change` with each keyframe's file and place.
    pub fn change_keyframes(&mut self, change: impl Fn(&mut OutputFile, u64) -> Result<()>) -> Result<()> {
        let Some((last, earlier)) = self.segments.split_last() else { return Ok(()) };
        let change_all = |file: &mut OutputFile, segment: &Segment| {
            segment.keyframes.iter().try_for_each(|&place| change(file, place))
        };
        for segment in earlier {
            change_all(&mut Outputs::default().open(&self.path.with_file_name(&segment.name), "a segment")?, segment)?;
        }
        self.current.as_mut().map_or(Ok(()), |file| change_all(file, last))
    }

    pub fn finish(&self, list: &mut OutputFile) -> Result<()> {
        if self.segments.is_empty() {
            return Ok(());
        }
        let entries: String = self.segments.iter().map(Segment::entry).collect();
        list.replace((self.head(0) + &entries + END).as_bytes())
    }

    pub fn segment_bytes(&self) -> u64 {
        self.segments.iter().map(|segment| segment.bytes).sum()
    }
}
