//! A bare stream (H.265 Annex B).

use anyhow::Result;

use super::OutputFile;
use super::stream::{Container, put_level_at};
use crate::bitstream::{AccessUnit, END_OF_SEQUENCE, SignalledLevel, nal_units};

#[derive(Default)]
pub struct AnnexB {
    /// The place and length of each access unit's start, up to the end of its parameter sets.
    headers: Vec<(u64, usize)>,
    has_ended: bool,
}

impl Container for AnnexB {
    fn write(&mut self, file: &mut OutputFile, picture: AccessUnit) -> Result<()> {
        let place = file.length();
        file.append(picture.data)?;
        let last_set = nal_units(picture.data).filter(|nal| nal.is_parameter_set() && file.is_regular()).last();
        self.headers.extend(last_set.map(|nal| (place, nal.range_in(picture.data).end)));
        self.has_ended = picture.data.ends_with(END_OF_SEQUENCE);
        Ok(())
    }

    fn signal_level(&mut self, file: &mut OutputFile, level: SignalledLevel) -> Result<()> {
        self.headers.iter().try_for_each(|&(place, length)| put_level_at(file, place, length, level))
    }

    fn finish(&mut self, file: &mut OutputFile, is_complete: bool) -> Result<()> {
        if is_complete && !self.has_ended { file.append(END_OF_SEQUENCE) } else { Ok(()) }
    }
}
