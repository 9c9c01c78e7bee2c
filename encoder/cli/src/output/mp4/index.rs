//! The `ftyp` and `moov` boxes of an MP4 with one HEVC track (ISO/IEC 14496-12 and -15).

use anyhow::Result;
use mp4_atom::{
    Co64, Codec, Colr, Ctts, CttsEntry, Dinf, Dref, DrefEntry, Edts, Elst, ElstEntry, Encode, FixedPoint, FourCC, Ftyp,
    Hdlr, Hvc1, Mdhd, Mdia, Minf, Moov, Mvhd, Pasp, Stbl, Stsc, StscEntry, Stsd, Stss, Stsz, StszSamples, Stts,
    SttsEntry, Tkhd, Trak, Url, Visual, Vmhd,
};

use crate::bitstream::Description;

const SAMPLES_PER_CHUNK: usize = 32;
/// Tools that add audio or cut the file work in the track's ticks, so a tick is kept well below a frame.
const MIN_TIMESCALE: u32 = 10_000;

/// One picture, in coding order.
#[derive(Clone, Copy)]
pub struct Sample {
    pub size: u32,
    pub pts: u64,
    pub is_keyframe: bool,
}

/// The track's clock.
#[derive(Clone, Copy)]
struct Timing {
    timescale: u32,
    frame_ticks: u32,
    /// The frames by which decoding runs ahead of showing.
    delay: u64,
}

/// The boxes for samples that lie end to end from `data_start`. Their length does not depend on `data_start`.
pub fn encode(description: &Description, samples: &[Sample], data_start: u64) -> Result<Vec<u8>> {
    let rate = description.sps.frame_rate;
    let factor = MIN_TIMESCALE.div_ceil(rate.numerator).min(u32::MAX / rate.denominator);
    let delay = samples.iter().zip(0_u64..).map(|(sample, index)| index.saturating_sub(sample.pts)).max().unwrap_or(0);
    let timing = Timing { timescale: rate.numerator * factor, frame_ticks: rate.denominator * factor, delay };
    let trak = track(description, samples, timing, sample_table(description, samples, timing, data_start));
    let mvhd = Mvhd {
        timescale: timing.timescale,
        duration: trak.tkhd.duration,
        rate: 1.into(),
        volume: 1.into(),
        next_track_id: 2,
        ..Mvhd::default()
    };
    let compatible_brands = [b"isom", b"iso2", b"mp41"].map(FourCC::new).into();
    let mut bytes = Vec::new();
    Ftyp { major_brand: b"isom".into(), minor_version: 512, compatible_brands }.encode(&mut bytes)?;
    Moov { mvhd, trak: vec![trak], ..Moov::default() }.encode(&mut bytes)?;
    Ok(bytes)
}

fn track(description: &Description, samples: &[Sample], timing: Timing, stbl: Stbl) -> Trak {
    let (sps, ticks) = (&description.sps, |frames: u64| frames * u64::from(timing.frame_ticks));
    let duration = ticks(samples.iter().map(|sample| sample.pts + 1).max().unwrap_or(0));
    let shown_width = f64::from(sps.size.width) * sps.sample_aspect_ratio.map_or(1.0, |ratio| ratio.value());
    let edit = ElstEntry { segment_duration: duration, media_time: Some(ticks(timing.delay)), media_rate: 1.into() };
    let dref = Dref { entries: vec![DrefEntry::Url(Url::default())] };
    Trak {
        tkhd: Tkhd {
            track_id: 1,
            duration,
            enabled: true,
            in_movie: true,
            width: FixedPoint::new(shown_width as u16, (shown_width.fract() * 65_536.0) as u16),
            height: (sps.size.height as u16).into(),
            ..Tkhd::default()
        },
        edts: Some(Edts { elst: Some(Elst { entries: vec![edit] }) }),
        mdia: Mdia {
            mdhd: Mdhd {
                timescale: timing.timescale,
                duration: ticks(samples.len() as u64),
                language: "und".into(),
                ..Mdhd::default()
            },
            hdlr: Hdlr { handler: b"vide".into(), name: "VideoHandler".into() },
            minf: Minf { vmhd: Some(Vmhd::default()), dinf: Dinf { dref }, stbl, ..Minf::default() },
        },
        ..Trak::default()
    }
}

fn sample_table(description: &Description, samples: &[Sample], timing: Timing, data_start: u64) -> Stbl {
    let numbered = || samples.iter().zip(0_u32..);
    let offsets: Vec<i64> = numbered()
        .map(|(sample, index)| (sample.pts + timing.delay - u64::from(index)) as i64 * i64::from(timing.frame_ticks))
        .collect();
    let runs = offsets.chunk_by(i64::eq).map(|run| CttsEntry { sample_count: run.len() as u32, sample_offset: run[0] });
    let durations = SttsEntry { sample_count: samples.len() as u32, sample_delta: timing.frame_ticks };
    let (stsc, co64) = chunks(samples, data_start);
    Stbl {
        stsd: Stsd { codecs: vec![sample_entry(description)] },
        stts: Stts { entries: vec![durations] },
        ctts: (timing.delay > 0).then(|| Ctts { entries: runs.collect() }),
        stss: Some(Stss {
            entries: numbered().filter(|(sample, _)| sample.is_keyframe).map(|(_, index)| index + 1).collect(),
        }),
        stsc,
        stsz: Stsz { samples: StszSamples::Different { sizes: samples.iter().map(|sample| sample.size).collect() } },
        co64: Some(co64),
        ..Stbl::default()
    }
}

fn chunks(samples: &[Sample], mut offset: u64) -> (Stsc, Co64) {
    let (mut stsc, mut co64) = (Stsc::default(), Co64::default());
    for (chunk, first_chunk) in samples.chunks(SAMPLES_PER_CHUNK).zip(1..) {
        let samples_per_chunk = chunk.len() as u32;
        if stsc.entries.last().is_none_or(|run| run.samples_per_chunk != samples_per_chunk) {
            stsc.entries.push(StscEntry { first_chunk, samples_per_chunk, sample_description_index: 1 });
        }
        co64.entries.push(offset);
        offset += chunk.iter().map(|sample| u64::from(sample.size)).sum::<u64>();
    }
    (stsc, co64)
}

fn sample_entry(description: &Description) -> Codec {
    let (sps, colour) = (&description.sps, description.sps.colour);
    let (width, height) = (sps.size.width as u16, sps.size.height as u16);
    let entry = Hvc1 {
        visual: Visual { data_reference_index: 1, width, height, compressor: "hevc-me".into(), ..Visual::default() },
        hvcc: description.configuration(),
        colr: Some(Colr::Nclx {
            colour_primaries: colour.primaries.into(),
            transfer_characteristics: colour.transfer.into(),
            matrix_coefficients: colour.matrix.into(),
            full_range_flag: colour.full_range,
        }),
        pasp: sps.sample_aspect_ratio.map(|ratio| Pasp { h_spacing: ratio.numerator, v_spacing: ratio.denominator }),
        ..Hvc1::default()
    };
    Codec::Hvc1(entry)
}

#[cfg(test)]
mod tests {
    use mp4_atom::Decode;

    use super::*;

    #[test]
    fn samples_past_four_gigabytes_keep_their_offsets() {
        let description = Description::parse(&crate::bitstream::properties::headers(64, 48, 25)).unwrap();
        let samples: Vec<_> = (0..70).map(|pts| Sample { size: 100 << 20, pts, is_keyframe: true }).collect();
        let bytes = encode(&description, &samples, 999).unwrap();
        let mut rest = bytes.as_slice();
        Ftyp::decode(&mut rest).unwrap();
        let offsets = Moov::decode(&mut rest).unwrap().trak.remove(0).mdia.minf.stbl.co64.unwrap().entries;
        assert_eq!(offsets, [999, 999 + (3200 << 20), 999 + (6400 << 20)]);
    }
}
