//! The encoder as its users see it: frames in, packets out.

use std::sync::Arc;

use hevc_me_motion::{SearchChoice, SearchMethod, devices};

use crate::api::error::{Error, Result};
use crate::api::frame::Frame;
use crate::api::packet::Packet;
use crate::api::settings::{RateControl, Settings, Vbv};
use crate::api::statistics::Statistics;
use crate::api::timeline::Timeline;
use crate::context::Context;
use crate::model::cue::Cue;
use crate::model::sequence::Sequence;
use crate::pipeline::{Order, Outbox, Pipeline, Resources};
use crate::write::parameter_sets::parameter_sets;

/// A bit rate that changes by this factor does so exactly at its frame. A smaller change does not cut B pictures short.
const STEEP_CHANGE: f64 = 1.25;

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
    /// What holds for the next frame. The pipeline has what held for the first.
    sequence: Sequence,
    headers: Arc<[u8]>,
    wants_entry_point: bool,
    wants_mini_gop: bool,
    pipeline: Pipeline,
    timeline: Timeline,
    frames_sent: u64,
    /// Those sent before the latest flush.
    frames_flushed: u64,
    packets_received: u64,
    /// It must outlive the pipeline.
    context: Option<Context>,
}

impl Encoder {
    /// Starts the workers, and begins to open the GPU. A device that cannot be opened fails a later call.
    pub fn new(settings: Settings) -> Result<Self> {
        Self::with_devices(settings, Box::new(devices::open))
    }

    /// [`Encoder::new`] with another way to open devices, through which tests share one or inject faults.
    #[doc(hidden)]
    pub fn with_devices(settings: Settings, open: devices::Opener) -> Result<Self> {
        let resources = Resources::own(&settings, open)?;
        Self::start(settings, resources, None)
    }

    pub(crate) fn start(settings: Settings, resources: Resources, context: Option<Context>) -> Result<Self> {
        let sequence = Sequence::new(settings.clone())?;
        let start = if settings.bit_depth == 8 { Pipeline::start::<u8> } else { Pipeline::start::<u16> };
        Ok(Self {
            headers: parameter_sets(&sequence).into(),
            wants_entry_point: true,
            wants_mini_gop: false,
            timeline: Timeline::new(&settings, sequence.structure.reordering()),
            pipeline: start(Arc::new(Sequence::new(settings)?), resources)?,
            sequence,
            frames_sent: 0,
            frames_flushed: 0,
            packets_received: 0,
            context,
        })
    }

    /// Takes the next frame in display order. Blocks while the encoder is full; packets queue up meanwhile.
    ///
    /// A frame that is refused as [invalid](Error::InvalidFrame) changes nothing, and the encode can go on.
    pub fn send(&mut self, frame: Frame) -> Result<()> {
        if self.pipeline.is_closed() {
            return Err(Error::Finished);
        }
        let Settings { colour: signalled, rate_control, vbv, .. } = self.sequence.settings;
        let colour = if self.frames_sent == 0 && frame.is_rgb() { signalled.for_rgb() } else { signalled };
        self.sequence.settings.check_frame(&frame, colour)?;
        let interval = self.timeline.add(&frame)?;
        if colour != signalled {
            self.sequence.settings.colour = colour;
            self.headers = parameter_sets(&self.sequence).into();
        }
        let [is_entry_point, starts_mini_gop] =
            [&mut self.wants_entry_point, &mut self.wants_mini_gop].map(std::mem::take);
        let cue =
            Cue { is_entry_point, starts_mini_gop, headers: Arc::clone(&self.headers), interval, rate_control, vbv };
        self.pipeline.send(Order::Code { number: self.frames_sent, frame, colour, cue })?;
        self.frames_sent += 1;
        Ok(())
    }

    /// Makes the next frame a closed keyframe whose packet has the parameter sets, so that a new viewer can start there.
    pub fn force_keyframe(&mut self) {
        self.wants_entry_point = true;
    }

    /// Changes the rate of [`RateControl::Bitrate`], in kb/s, from the next frame on. It may not pass the VBV's rate.
    /// Settings that name a level and no VBV have that of the level's lowest tier that holds their rate.
    ///
    /// If the stream's level cannot hold the new rate, that frame is a keyframe with the [headers](Self::headers) of one
    /// that can; or, if the settings name the level, the rate is refused. A refused rate changes nothing.
    pub fn set_bitrate(&mut self, kilobits: u32) -> Result<()> {
        let mut settings = self.sequence.settings.clone();
        let (RateControl::Bitrate(before), true) = (settings.rate_control, settings.first_pass.is_empty()) else {
            return Err(Error::ConflictingSettings(
                "only an encode at a bit rate, in one pass, can change that rate".into(),
            ));
        };
        settings.rate_control = RateControl::Bitrate(kilobits);
        self.change_rate(settings)?;
        self.wants_mini_gop |= f64::from(before.max(kilobits)) > STEEP_CHANGE * f64::from(before.min(kilobits));
        Ok(())
    }

    /// Changes [the VBV](crate::SettingsBuilder::vbv) of an encode that has one, as [`Self::set_bitrate`] changes the rate.
    ///
    /// To raise both, call this first; to lower both, call this last.
    pub fn set_vbv(&mut self, max_rate: u32, buffer_size: u32) -> Result<()> {
        let mut settings = self.sequence.settings.clone();
        if settings.vbv.replace(Vbv { max_rate, buffer_size }).is_none() {
            return Err(Error::ConflictingSettings("only an encode that began with a VBV can change it".into()));
        }
        self.change_rate(settings)
    }

    fn change_rate(&mut self, settings: Settings) -> Result<()> {
        settings.check_rate()?;
        let (signalled, changed) = (self.sequence.level, Sequence::new(settings)?);
        self.sequence = Sequence { level: changed.level.at_least(signalled), ..changed };
        if self.sequence.level != signalled {
            self.headers = parameter_sets(&self.sequence).into();
            self.force_keyframe();
        }
        Ok(())
    }

    /// Has the frames sent so far coded without waiting for later ones, which may still follow.
    ///
    /// It adds no keyframe. It costs some bits, since it cuts a run of B pictures and the lookahead short.
    pub fn flush(&mut self) -> Result<()> {
        self.frames_flushed = self.frames_sent;
        if self.pipeline.is_closed() { Ok(()) } else { self.pipeline.send(Order::Flush) }
    }

    /// Says that no more frames follow.
    pub fn finish(&mut self) {
        let settings = &self.sequence.settings;
        if let (Some(context), None, false) = (&self.context, settings.frame_count, self.pipeline.is_closed()) {
            context.count_frames(settings, self.frames_sent);
        }
        self.pipeline.close();
    }

    /// A way for another thread to end the encode while this one is blocked in it.
    pub fn stopper(&self) -> Stopper {
        Stopper(Arc::clone(&self.pipeline.outbox))
    }

    /// The next packet in coding order.
    ///
    /// `None` means that none is ready yet. But this waits for the frames sent before [`Encoder::flush`] or
    /// [`Encoder::finish`], and for every frame with [`Tune::ZeroLatency`](crate::Tune::ZeroLatency), so `None` means that
    /// those have all come out.
    pub fn receive(&mut self) -> Result<Option<Packet>> {
        let awaits_all = self.pipeline.is_closed() || self.sequence.is_lockstep();
        let awaited = if awaits_all { self.frames_sent } else { self.frames_flushed };
        let waits = awaits_all || self.packets_received < awaited;
        // An intra picture needs no device, but no output should be begun with a device that then fails to open.
        if waits {
            self.pipeline.searcher.wait_for_choice().map_err(Error::from_search)?;
        } else if self.search_choice().is_none() {
            return self.pipeline.outbox.failure().map_or(Ok(None), Err);
        }
        let packet = self.pipeline.outbox.next_packet(awaited)?.map(|packet| self.timeline.stamp(packet));
        self.packets_received += u64::from(packet.is_some());
        if packet.is_none() && self.pipeline.is_closed() {
            // The caller may exit now, which must not catch the device's thread inside its driver.
            self.pipeline.wait_until_closed();
        }
        // A picture coded while a GPU was still being looked for had no split if none was found.
        let is_hybrid = || self.search_choice().is_some_and(|choice| choice.method() == SearchMethod::Hybrid);
        Ok(packet.map(|packet| Packet { split: packet.split.filter(|&share| share > 0.0 || is_hybrid()), ..packet }))
    }

    /// The parameter sets in Annex B form, for a container that stores them apart. The first packet has them too.
    ///
    /// Sending [RGB](Frame::from_rgb) as the first frame may add a colour description, and a higher rate may raise the level.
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

/// Ends an encode from any thread.
#[derive(Clone)]
pub struct Stopper(Arc<Outbox>);

impl Stopper {
    /// Makes [`Encoder::send`] and [`Encoder::receive`] stop waiting, and fail with [`Error::Stopped`].
    pub fn stop(&self) {
        self.0.fail(Error::Stopped);
    }
}

impl std::fmt::Debug for Stopper {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("Stopper").finish_non_exhaustive()
    }
}

impl std::fmt::Debug for Encoder {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("Encoder").field("frames_sent", &self.frames_sent).finish_non_exhaustive()
    }
}
