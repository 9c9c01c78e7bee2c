//! Makes the finished stream signal a level that holds it, or says that it does not.

use anyhow::Result;
use hevc_me::{LevelMeter, Packet};

use crate::bitstream::{Description, Level};
use crate::flags::coding::CodingFlags;
use crate::log;
use crate::output::StreamWriter;

pub struct LevelCheck {
    may_raise: bool,
    may_take_high_tier: bool,
    /// The level that the first packet signals, and the sizes from that one on.
    measured: Option<(Level, LevelMeter)>,
}

impl LevelCheck {
    pub fn new(flags: &CodingFlags) -> Self {
        Self { may_raise: flags.level().is_none(), may_take_high_tier: !flags.no_high_tier, measured: None }
    }

    pub fn add(&mut self, packet: &Packet) -> Result<()> {
        if self.measured.is_none() {
            let description = Description::parse(packet.data())?;
            self.measured = Some((description.level(), description.level_meter()));
        }
        self.measured.iter_mut().for_each(|(_, meter)| meter.add(packet.data().len()));
        Ok(())
    }

    /// Comes after the last packet, and before the stream is finished.
    pub fn settle(&self, stream: &mut StreamWriter) -> Result<()> {
        let Some((level, meter)) = &self.measured else { return Ok(()) };
        let is_allowed = |needed: Level| self.may_raise && (self.may_take_high_tier || !needed.high_tier);
        match level.raised_for(meter) {
            Some(needed) if needed == *level => {}
            Some(needed) if is_allowed(needed) && stream.can_change() => {
                stream.signal_level(needed)?;
                log::info(format_args!("the stream passes {level}, so {needed} is signalled"));
            }
            Some(needed) => {
                log::warning(format_args!("the stream passes {level}, which it signals: it needs {needed}"))
            }
            None => log::warning(format_args!("the stream passes {level}, which it signals, and every other level")),
        }
        Ok(())
    }
}
