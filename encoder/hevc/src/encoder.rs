//! The encoder as its users see it: frames in, packets out.

use std::sync::Arc;

use hevc_me_motion::{SearchChoice, SearchMethod, devices};

use crate::api::error::{Error, Result};
use crate::api::frame::Frame;
use crate::api::packet::Packet;
use crate::api::settings::{Settings, Tune};
use crate::api::statistics::Statistics;
use crate::model::sequence::Sequence;
use crate::pipeline::Pipeline;
use crate::write::parameter_sets::parameter_sets;

/// Encodes frames into an HEVC stream, on threads of its own. Dropping it abandons the frames that it still holds.
///
/// ```
/// use hevc_me::{Encoder, Frame, Settings};
///
/// let mut encoder = Encoder::new(Settings::builder(64, 48).frame_count(3).build()?)?;
/// let mut stream = Vec::new();
/// for shade in [16, 128, 235] {
///     encoder.send(Frame::from_i420(64, 48, vec![shade; 64 * 48 * 3 / 2])?)?;
///     while let Some(packet) = encoder.receive()? {
///         stream.extend_from_slice(packet.data());
///     }
/// }
/// encoder.finish();
/// while let Some(packet) = encoder.receive()? {
///     stream.extend_from_slice(packet.data());
/// }
/// assert!(stream.starts_with(encoder.headers()));
/// # Ok::<(), hevc_me::Error>(())
/// ```
pub struct Encoder {
    sequence: Arc<Sequence>,
    pipeline: Pipeline,
    headers: Vec<u8>,
    frames_sent: u64,
}

impl Encoder {
    /// Starts the workers, and begins to open the GPU. A device that cannot be opened fails a later call.
    pub fn new(settings: Settings) -> Result<Self> {
        Self::with_devices(settings, Box::new(devices::open))
    }

    /// [`Encoder::new`] with another way to open devices, through which tests share one or inject faults.
    #[doc(hidden)]
    pub fn with_devices(settings: Settings, open: devices::Opener) -> Result<Self> {
        let sequence = Arc::new(Sequence::new(settings)?);
        let start = if sequence.settings.bit_depth == 8 { Pipeline::start::<u8> } else { Pipeline::start::<u16> };
        let (pipeline, headers) = (start(Arc::clone(&sequence), open)?, parameter_sets(&sequence));
        Ok(Self { sequence, pipeline, headers, frames_sent: 0 })
    }

    /// Takes the next frame in display order. Blocks while the encoder is full; packets queue up meanwhile.
    pub fn send(&mut self, frame: Frame) -> Result<()> {
        self.sequence.settings.check_frame(&frame)?;
        self.pipeline.send(self.frames_sent, frame)?;
        self.frames_sent += 1;
        Ok(())
    }

    /// Says that no more frames follow.
    pub fn finish(&mut self) {
        self.pipeline.close();
    }

    /// The next packet in coding order.
    ///
    /// `None` means that none is ready yet. After [`Encoder::finish`], and always with [`Tune::ZeroLatency`], this
    /// waits instead, and `None` means that every frame sent has come out.
    pub fn receive(&mut self) -> Result<Option<Packet>> {
        let waits = self.pipeline.is_closed() || self.sequence.settings.tune == Tune::ZeroLatency;
        // An intra picture needs no device, but no output should be begun with a device that then fails to open.
        if waits {
            self.pipeline.searcher.wait_for_choice().map_err(Error::from_search)?;
        } else if self.search_choice().is_none() {
            return self.pipeline.outbox.failure().map_or(Ok(None), Err);
        }
        let packet = self.pipeline.outbox.next_packet(if waits { self.frames_sent } else { 0 })?;
        if packet.is_none() && self.pipeline.is_closed() {
            // The caller may exit now, which must not catch the device's thread inside its driver.
            self.pipeline.wait_until_closed();
        }
        // A picture coded while a GPU was still being looked for had no split if none was found.
        let is_hybrid = || self.search_choice().is_some_and(|choice| choice.method() == SearchMethod::Hybrid);
        Ok(packet.map(|packet| Packet { split: packet.split.filter(|&share| share > 0.0 || is_hybrid()), ..packet }))
    }

    /// The parameter sets in Annex B form, for a container that stores them apart. The first packet has them too.
    pub fn headers(&self) -> &[u8] {
        &self.headers
    }

    /// The search in use. `None` while a GPU opens, which is over by the first packet, and if it could not be opened.
    pub fn search_choice(&self) -> Option<SearchChoice> {
        self.pipeline.searcher.choice()
    }

    /// What the user should be told since the last call, such as that the GPU failed and the CPU took over.
    pub fn notices(&mut self) -> Vec<String> {
        self.pipeline.take_notices()
    }

    /// Where the time has gone so far.
    pub fn statistics(&self) -> Statistics {
        self.pipeline.clocks.statistics()
    }
}

impl std::fmt::Debug for Encoder {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("Encoder").field("frames_sent", &self.frames_sent).finish_non_exhaustive()
    }
}
