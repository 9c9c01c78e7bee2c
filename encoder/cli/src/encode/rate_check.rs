//! Checks the finished stream against the rate and the buffer that were asked for.

use hevc_me::Packet;
use hevc_me_media::FrontEnd;

use super::EncodeFlags;

/// The share by which a bit rate may be missed without a warning, in one pass and in two.
const TOLERANCES: [f64; 2] = [0.05, 0.02];
/// How full the decoder's buffer is when decoding starts.
const INITIAL_FULLNESS: f64 = 0.9;

pub struct RateCheck {
    rate: Option<u32>,
    tolerance: f64,
    /// The buffer, in bits. Its size is 0 if there is none.
    size: f64,
    bits_a_second: f64,
    fullness: f64,
    latest_dts: Option<i64>,
    late_frames: Vec<u64>,
}

impl RateCheck {
    pub fn new(flags: &EncodeFlags) -> Self {
        let size = 1000.0 * f64::from(flags.coding.vbv_bufsize);
        Self {
            rate: flags.coding.bitrate,
            tolerance: TOLERANCES[usize::from(flags.pass > Some(1))],
            size,
            bits_a_second: 1000.0 * f64::from(flags.coding.vbv_maxrate),
            latest_dts: None,
            fullness: INITIAL_FULLNESS * size,
            late_frames: Vec::new(),
        }
    }

    pub fn add(&mut self, packet: &Packet) {
        let (ticks, tick) =
            (packet.dts() - self.latest_dts.replace(packet.dts()).unwrap_or(packet.dts()), packet.time_base());
        let refill = self.bits_a_second * ticks as f64 * f64::from(tick.0) / f64::from(tick.1);
        let left = (self.fullness + refill).min(self.size) - 8.0 * packet.data().len() as f64;
        if left < 0.0 && self.size > 0.0 {
            self.late_frames.push(packet.frame_number());
        }
        self.fullness = left.max(0.0);
    }

    /// `rate` is the stream's in kb/s, unless it was cut short.
    pub fn warn_of_misses(&self, rate: Option<f64>, front_end: &dyn FrontEnd) {
        if let Some((rate, target)) = rate.zip(self.rate) {
            let miss = rate / f64::from(target) - 1.0;
            if miss.abs() > self.tolerance {
                front_end.warning(format!("the bit rate misses its target of {target} kb/s by {:+.1}%", miss * 100.0));
            }
        }
        if let Some(first) = self.late_frames.first() {
            let count = self.late_frames.len();
            front_end
                .warning(format!("the VBV buffer underflows at {count} frames, from frame {first}: it is too tight"));
        }
    }
}
