//! The encoder's interface. The coder is not connected to it yet.

use crate::{Error, Frame, Packet, Result, Settings, Statistics};

/// Takes frames and gives packets.
pub struct Encoder(Box<std::convert::Infallible>);

#[allow(missing_docs)]
impl Encoder {
    pub fn new(_settings: Settings) -> Result<Self> {
        Err(Error::Worker("the coder is not connected".into()))
    }
    pub fn send(&mut self, _frame: Frame) -> Result<()> {
        match *self.0 {}
    }
    pub fn receive(&mut self) -> Result<Option<Packet>> {
        match *self.0 {}
    }
    pub fn finish(&mut self) {
        match *self.0 {}
    }
    pub fn headers(&self) -> &[u8] {
        match *self.0 {}
    }
    pub fn statistics(&self) -> Statistics {
        match *self.0 {}
    }
    pub fn notices(&mut self) -> Vec<String> {
        match *self.0 {}
    }
}
