//! The other tracks of a transport stream. ffmpeg makes their packets, which are passed on as their time comes.

use std::io::{BufRead, BufReader, Read};
use std::process::ChildStdout;

use anyhow::{Context, Result};

use super::packets::{MAP_PID, PACKET_BYTES, Received, VIDEO_PID, streams_in_map};
use crate::ffmpeg::Process;
use crate::film::{Cargo, Feed};

const FAILED: &str = "cannot copy the other tracks";
/// Timestamps wrap at 33 bits.
const PERIOD: u64 = 1 << 33;

pub struct Others {
    cargo: Cargo,
    process: Process,
    pipe: BufReader<ChildStdout>,
    /// Their entries in the programme map.
    pub streams: Vec<u8>,
    /// The next packet to pass on.
    next: Option<[u8; PACKET_BYTES]>,
    /// When the PES packet that it belongs to is due.
    time: u64,
}

impl Others {
    /// No track starts long before `start`.
    pub fn new(cargo: Cargo, Feed { process, pipe, .. }: Feed, start: u64) -> Result<Self> {
        let mut others =
            Self { cargo, process, pipe: BufReader::new(pipe), streams: Vec::new(), next: None, time: start };
        let mut map = Vec::new();
        while streams_in_map(&map).is_none()
            && let Some(packet) = others.read()?
        {
            let Received { pid, payload, .. } = Received::parse(&packet);
            map.extend(if pid == MAP_PID { payload } else { &[] });
        }
        // A part of a film may have no sound at all.
        if let Some(streams) = streams_in_map(&map) {
            others.streams = streams.into();
            others.advance()?;
        }
        Ok(others)
    }

    /// When the next packet is due, if there is one.
    pub fn next_time(&self) -> Option<u64> {
        self.next.map(|_| self.time)
    }

    /// Adds the packets that are due by `time`.
    pub fn push_until(&mut self, time: u64, bytes: &mut Vec<u8>) -> Result<()> {
        while let Some(packet) = self.next.take_if(|_| self.time <= time) {
            bytes.extend(packet);
            self.advance()?;
        }
        Ok(())
    }

    fn advance(&mut self) -> Result<()> {
        while let Some(packet) = self.read()? {
            let received = Received::parse(&packet);
            if (VIDEO_PID + 1..MAP_PID).contains(&received.pid) {
                if let Some(pts) = received.pts() {
                    let step = (pts + PERIOD + PERIOD / 2 - self.time % PERIOD) % PERIOD;
                    self.time = (self.time + step).saturating_sub(PERIOD / 2);
                }
                self.next = Some(packet);
                break;
            }
        }
        Ok(())
    }

    fn read(&mut self) -> Result<Option<[u8; PACKET_BYTES]>> {
        if self.pipe.fill_buf()?.is_empty() {
            self.cargo.pass_on(Cargo::outcome(&mut self.process).context(FAILED)?);
            return Ok(None);
        }
        let mut packet = [0; PACKET_BYTES];
        self.pipe.read_exact(&mut packet).context(FAILED)?;
        Ok(Some(packet))
    }

    /// Whether they end with the pictures.
    pub fn are_cut_short(&self, is_complete: bool) -> bool {
        self.cargo.is_cut_short(is_complete)
    }
}
