//! Levels and tiers (H.265 A.4): the lowest that holds a stream, or the limit that the stream breaks.

use crate::api::error::{Error, Result};
use crate::api::settings::{RateControl, Settings, Vbv};

/// The longest side at the highest level: the square root of 8 * MaxLumaPs.
pub(crate) const MAX_SIDE: u32 = 16_888;
/// maxDpbPicBuf: the pictures that every level stores at its largest size, the current one included.
pub(crate) const ALWAYS_STORED_PICTURES: u32 = 6;

/// 1 / fR of A.4.2: no level takes more pictures in a second.
const MAX_FRAME_RATE: u32 = 300;

/// One row of Tables A.8 and A.9. Rates and buffers are in kilobits, for the main tier and the high tier.
struct Limits {
    /// Ten times the level.
    tenths: u32,
    picture_size: u64,
    sample_rate: u64,
    buffer: [u32; 2],
    bit_rate: [u32; 2],
    /// MinCrBase of the main tier. The high tier's is 4.
    compression: u32,
}

const fn limits(tenths: u32, size: u64, samples: u64, buffer: [u32; 2], rate: [u32; 2], compression: u32) -> Limits {
    Limits { tenths, picture_size: size, sample_rate: samples, buffer, bit_rate: rate, compression }
}

/// Levels below 4 have no high tier, so theirs repeats the main one.
static LEVELS: [Limits; 13] = [
    limits(10, 36_864, 552_960, [350; 2], [128; 2], 2),
    limits(20, 122_880, 3_686_400, [1_500; 2], [1_500; 2], 2),
    limits(21, 245_760, 7_372_800, [3_000; 2], [3_000; 2], 2),
    limits(30, 552_960, 16_588_800, [6_000; 2], [6_000; 2], 2),
    limits(31, 983_040, 33_177_600, [10_000; 2], [10_000; 2], 2),
    limits(40, 2_228_224, 66_846_720, [12_000, 30_000], [12_000, 30_000], 4),
    limits(41, 2_228_224, 133_693_440, [20_000, 50_000], [20_000, 50_000], 4),
    limits(50, 8_912_896, 267_386_880, [25_000, 100_000], [25_000, 100_000], 6),
    limits(51, 8_912_896, 534_773_760, [40_000, 160_000], [40_000, 160_000], 8),
    limits(52, 8_912_896, 1_069_547_520, [60_000, 240_000], [60_000, 240_000], 8),
    limits(60, 35_651_584, 1_069_547_520, [60_000, 240_000], [60_000, 240_000], 8),
    limits(61, 35_651_584, 2_139_095_040, [120_000, 480_000], [120_000, 480_000], 8),
    limits(62, 35_651_584, 4_278_190_080, [240_000, 800_000], [240_000, 800_000], 6),
];

/// The level and tier that a stream signals.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TierAndLevel {
    /// general_level_idc: thirty times the level.
    pub idc: u32,
    /// general_tier_flag
    pub high_tier: bool,
}

impl TierAndLevel {
    /// The level asked for, or else the lowest that fits. `stored_pictures` counts the current picture.
    pub fn choose(settings: &Settings, stored_pictures: u32) -> Result<Self> {
        let candidates = match settings.level {
            Some(tenths) => std::slice::from_ref(find(tenths)?),
            None => &LEVELS,
        };
        let tiers: &[bool] = if settings.high_tier { &[false, true] } else { &[false] };
        let mut outcome = None;
        for (limits, &high_tier) in candidates.iter().flat_map(|limits| tiers.iter().map(move |tier| (limits, tier))) {
            let fits = limits.check(settings, stored_pictures, high_tier);
            if outcome.insert(fits.map(|()| Self { idc: limits.tenths * 3, high_tier })).is_ok() {
                break;
            }
        }
        outcome.expect("there is a candidate")
    }

    /// The lowest that is no lower than either.
    pub fn at_least(self, other: Self) -> Self {
        Self { idc: self.idc.max(other.idc), high_tier: self.high_tier || other.high_tier }
    }

    /// The most bytes of the first access unit, and of any later one.
    pub fn largest_pictures(self, settings: &Settings) -> [f64; 2] {
        let limits = find(self.idc / 3).expect("it was chosen from the table");
        limits.largest_pictures(
            self.high_tier,
            coded_side(settings.width) * coded_side(settings.height),
            settings.fps(),
        )
    }

    /// The largest rate and buffer that a level allows.
    pub fn largest_buffer(tenths: u32, high_tier: bool) -> Result<Vbv> {
        let (limits, tier) = (find(tenths)?, usize::from(high_tier));
        Ok(Vbv { max_rate: limits.bit_rate[tier], buffer_size: limits.buffer[tier] })
    }
}

/// Follows the sizes of a stream's pictures, and says which levels and tiers hold them (H.265 A.4).
///
/// Levels are given as `general_level_idc`, which is thirty times the level.
#[derive(Clone, Debug)]
pub struct LevelMeter {
    /// From the lowest, those that have held every picture so far.
    candidates: Vec<Candidate>,
    is_first: bool,
}

#[derive(Clone, Debug)]
struct Candidate {
    level: TierAndLevel,
    largest_pictures: [f64; 2],
    /// The decoder's buffer in bits: its size, what enters it between two pictures, and what it holds now.
    size: f64,
    refill: f64,
    fullness: f64,
}

impl LevelMeter {
    /// For pictures of this size, at `numerator / denominator` frames a second.
    pub fn new(width: u32, height: u32, (numerator, denominator): (u32, u32)) -> Self {
        let samples = coded_side(width) * coded_side(height);
        let fps = f64::from(numerator) / f64::from(denominator);
        let candidate = |limits: &Limits, high_tier: bool| {
            let [size, rate] =
                [limits.buffer, limits.bit_rate].map(|tiers| 1e3 * f64::from(tiers[usize::from(high_tier)]));
            let largest_pictures = limits.largest_pictures(high_tier, samples, fps);
            let level = TierAndLevel { idc: limits.tenths * 3, high_tier };
            Candidate { level, largest_pictures, size, refill: rate / fps, fullness: size }
        };
        let main = LEVELS.iter().map(|limits| candidate(limits, false));
        let high = LEVELS.iter().filter(|limits| limits.tenths >= 40).map(|limits| candidate(limits, true));
        Self { candidates: main.chain(high).filter(|_| fps <= MAX_FRAME_RATE.into()).collect(), is_first: true }
    }

    /// Takes the length of the next packet in coding order.
    pub fn add(&mut self, bytes: usize) {
        let place = usize::from(!std::mem::take(&mut self.is_first));
        self.candidates.retain_mut(|candidate| {
            let left = candidate.fullness - 8.0 * bytes as f64;
            candidate.fullness = (left + candidate.refill).min(candidate.size);
            left >= 0.0 && bytes as f64 <= candidate.largest_pictures[place]
        });
    }

    /// Whether the packets so far keep to this level's bit rate, buffer and least compression.
    pub fn holds(&self, level_idc: u32, high_tier: bool) -> bool {
        self.candidates.iter().any(|candidate| candidate.level == TierAndLevel { idc: level_idc, high_tier })
    }

    /// The lowest level and tier that hold the packets and are no lower than these. Any level of the main tier comes
    /// before the high tier, which fewer decoders have.
    pub fn lowest_from(&self, level_idc: u32, high_tier: bool) -> Option<(u32, bool)> {
        let mut levels = self.candidates.iter().map(|candidate| (candidate.level.idc, candidate.level.high_tier));
        levels.find(|&(idc, is_high)| idc >= level_idc && is_high >= high_tier)
    }
}

/// Levels limit the coded picture, which is padded to whole coding units of 8x8.
fn coded_side(side: u32) -> u64 {
    u64::from(side).next_multiple_of(8)
}

fn name(tenths: u32) -> String {
    format!("{}.{}", tenths / 10, tenths % 10)
}

fn find(tenths: u32) -> Result<&'static Limits> {
    LEVELS.iter().find(|limits| limits.tenths == tenths).ok_or_else(|| {
        let names: Vec<_> = LEVELS.iter().map(|limits| name(limits.tenths)).collect();
        Error::invalid("the level", name(tenths), format_args!("one of {}", names.join(", ")))
    })
}

impl Limits {
    fn check(&self, settings: &Settings, stored_pictures: u32, high_tier: bool) -> Result<()> {
        let (width, height) = (coded_side(settings.width), coded_side(settings.height));
        let rate = settings.frame_rate;
        let sample_rate = (width * height * u64::from(rate.numerator)).div_ceil(rate.denominator.into());
        let (bit_rate, buffer) = match (settings.vbv, settings.rate_control) {
            (Some(vbv), _) => (vbv.max_rate, vbv.buffer_size),
            (None, RateControl::Bitrate(rate)) => (rate, 0),
            (None, _) => (0, 0),
        };
        let tier = usize::from(high_tier);
        // A faster stream plays all the same, so it is refused only if a level is asked for.
        let frames = settings.level.map_or(0, |_| rate.numerator.div_ceil(rate.denominator));
        let needs = [
            ("the number of luma samples in a picture", width * height, self.picture_size),
            ("the picture's longer side", width.max(height), (8 * self.picture_size).isqrt()),
            ("the number of luma samples a second", sample_rate, self.sample_rate),
            ("the number of frames a second", frames.into(), MAX_FRAME_RATE.into()),
            ("the number of stored pictures", stored_pictures.into(), self.stored_pictures(width * height)),
            ("the bit rate in kb/s", bit_rate.into(), self.bit_rate[tier].into()),
            ("the buffer size in kilobits", buffer.into(), self.buffer[tier].into()),
        ];
        match needs.into_iter().find(|(_, value, allowed)| value > allowed) {
            Some((limit, value, allowed)) => {
                Err(Error::LevelExceeded { level: name(self.tenths), limit, value, allowed })
            }
            None => Ok(()),
        }
    }

    /// The most bytes of the first access unit, and of any later one (MinCr, A.4.2). Later editions allow a
    /// quarter more at ten bits than the first did, and this keeps to both.
    fn largest_pictures(&self, high_tier: bool, samples: u64, fps: f64) -> [f64; 2] {
        let compression = if high_tier { self.compression.min(4) } else { self.compression };
        let bytes_a_sample = 1.5 / f64::from(compression);
        let rate = self.sample_rate as f64;
        [(samples as f64).max(rate / f64::from(MAX_FRAME_RATE)), rate / fps].map(|samples| samples * bytes_a_sample)
    }

    /// MaxDpbSize of equation A-2.
    fn stored_pictures(&self, picture_size: u64) -> u64 {
        match (4 * picture_size).div_ceil(self.picture_size) {
            0 | 1 => 16,
            2 => 12,
            3 => 8,
            _ => ALWAYS_STORED_PICTURES.into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn level(width: u32, height: u32, rate: u32, stored: u32) -> u32 {
        let settings = Settings::builder(width, height).frame_rate(rate, 1).build().unwrap();
        TierAndLevel::choose(&settings, stored).unwrap().idc / 3
    }

    #[test]
    fn common_formats_get_their_well_known_levels() {
        assert_eq!(level(176, 144, 15, 6), 10);
        assert_eq!(level(1280, 720, 30, 6), 31);
        assert_eq!(level(1920, 1080, 30, 6), 40);
        assert_eq!(level(1920, 1080, 60, 6), 41);
        assert_eq!(level(1920, 1080, 30, 7), 50);
        assert_eq!(level(3840, 2160, 60, 6), 51);
        assert_eq!(level(8192, 4320, 120, 6), 62);
    }

    #[test]
    fn a_large_buffer_takes_the_high_tier_or_a_higher_level() {
        let builder = Settings::builder(1920, 1080).vbv(25_000, 25_000);
        let choose =
            |high_tier| TierAndLevel::choose(&builder.clone().high_tier(high_tier).build().unwrap(), 6).unwrap();
        assert_eq!(choose(true), TierAndLevel { idc: 120, high_tier: true });
        assert_eq!(choose(false), TierAndLevel { idc: 150, high_tier: false });
    }

    #[test]
    fn the_meter_follows_the_rate_and_the_least_compression() {
        let mut meter = LevelMeter::new(176, 144, (15, 1));
        (0..100).for_each(|_| meter.add(1000));
        assert!(meter.holds(30, false));
        (0..100).for_each(|_| meter.add(3000));
        assert_eq!(meter.lowest_from(30, false), Some((60, false)));
        for (bytes, holds) in [(76_032, true), (76_033, false)] {
            let mut meter = LevelMeter::new(352, 288, (25, 1));
            meter.add(bytes);
            assert_eq!(meter.holds(60, false), holds);
        }
    }

    #[test]
    fn no_level_holds_more_than_300_frames_a_second() {
        for (rate, holds) in [(300, true), (301, false)] {
            let builder = Settings::builder(64, 64).frame_rate(rate, 1);
            assert!(builder.clone().build().is_ok());
            assert_eq!(builder.level(6, 2).build().is_ok(), holds);
            assert_eq!(LevelMeter::new(64, 64, (rate, 1)).lowest_from(30, false).is_some(), holds);
        }
    }

    #[test]
    fn a_level_that_is_too_low_names_the_limit() {
        let error = Settings::builder(1920, 1080).frame_rate(60, 1).level(4, 0).build().unwrap_err();
        assert!(error.to_string().contains("samples a second is 124416000, but level 4.0"), "{error}");
    }
}
