//! The `ftyp` and `moov` boxes of an MP4 with one HEVC track (ISO/IEC 14496-12 and -15).

use anyhow::Result;
use mp4_atom::{
    AnySampleGroupEntry, Co64, Codec, Colr, Dinf, Dref, DrefEntry, Edts, Elst, ElstEntry, Encode, FixedPoint, FourCC,
    Ftyp, Hdlr, Hvc1, Mdhd, Mdia, Minf, Moov, Mvex, Mvhd, Pasp, Sbgp, SbgpEntry, Sgpd, SgpdEntry, Stbl, Stsc,
    StscEntry, Stsd, Stss, Stsz, StszSamples, Tkhd, Trak, Trex, Url, Visual, Vmhd,
};

use super::times::Times;
use crate::bitstream::Description;

pub const TRACK: u32 = 1;
const SAMPLES_PER_CHUNK: usize = 32;
const SYNC: FourCC = FourCC::new(b"sync");

/// One picture, in coding order.
#[derive(Clone, Copy)]
pub struct Sample {
    pub size: u32,
    /// In the stream's ticks.
    pub pts: u64,
    pub duration: u64,
    /// The NAL unit type of a keyframe.
    pub keyframe_kind: Option<u8>,
}

/// The boxes for samples that lie end to end from `data_start`. Their length does not depend on `data_start`.
pub fn for_samples(description: &Description, times: &Times, samples: &[Sample], data_start: u64) -> Result<Vec<u8>> {
    let table = sample_table(description, samples, times, data_start);
    let trak = track(description, times.timescale, [times.delay, times.length], table);
    encode([b"isom", b"iso2", b"mp41"], trak, None)
}

/// The boxes that open a fragmented file, whose first picture is shown `delay` ticks after it is decoded.
pub fn for_fragments(description: &Description, timescale: u32, delay: u64) -> Result<Vec<u8>> {
    let stsd = Stsd { codecs: vec![sample_entry(description)] };
    let trak = track(description, timescale, [delay, 0], Stbl { stsd, co64: Some(Co64::default()), ..Stbl::default() });
    let defaults = Trex { track_id: TRACK, default_sample_description_index: 1, ..Trex::default() };
    encode([b"iso5", b"iso6", b"mp41"], trak, Some(Mvex { mehd: None, trex: vec![defaults] }))
}

fn encode(brands: [&[u8; 4]; 3], trak: Trak, mvex: Option<Mvex>) -> Result<Vec<u8>> {
    let mvhd = Mvhd {
        timescale: trak.mdia.mdhd.timescale,
        duration: trak.tkhd.duration,
        rate: 1.into(),
        volume: 1.into(),
        next_track_id: TRACK + 1,
        ..Mvhd::default()
    };
    let (brands, mut bytes) = (brands.map(FourCC::new), Vec::new());
    Ftyp { major_brand: brands[0], minor_version: 512, compatible_brands: brands.into() }.encode(&mut bytes)?;
    Moov { mvhd, mvex, trak: vec![trak], ..Moov::default() }.encode(&mut bytes)?;
    Ok(bytes)
}

fn track(description: &Description, timescale: u32, [delay, duration]: [u64; 2], stbl: Stbl) -> Trak {
    let sps = &description.sps;
    let shown_width = f64::from(sps.size.width) * sps.sample_aspect_ratio.map_or(1.0, |ratio| ratio.value());
    let edit = ElstEntry { segment_duration: duration, media_time: Some(delay), media_rate: 1.into() };
    let dref = Dref { entries: vec![DrefEntry::Url(Url::default())] };
    Trak {
        tkhd: Tkhd {
            track_id: TRACK,
            duration,
            enabled: true,
            in_movie: true,
            width: FixedPoint::new(shown_width as u16, (shown_width.fract() * 65_536.0) as u16),
            height: (sps.size.height as u16).into(),
            ..Tkhd::default()
        },
        edts: Some(Edts { elst: Some(Elst { entries: vec![edit] }) }),
        mdia: Mdia {
            mdhd: Mdhd { timescale, duration, language: "und".into(), ..Mdhd::default() },
            hdlr: Hdlr { handler: b"vide".into(), name: "VideoHandler".into() },
            minf: Minf { vmhd: Some(Vmhd::default()), dinf: Dinf { dref }, stbl, ..Minf::default() },
        },
        ..Trak::default()
    }
}

fn sample_table(description: &Description, samples: &[Sample], times: &Times, data_start: u64) -> Stbl {
    let numbered = || samples.iter().zip(0_u32..);
    let ((stsc, co64), (sgpd, sbgp)) = (chunks(samples, data_start), sync_group(samples));
    // Without B pictures none comes before its keyframe.
    let is_reordered = times.delay > 0;
    Stbl {
        stsd: Stsd { codecs: vec![sample_entry(description)] },
        stts: times.durations.clone(),
        ctts: is_reordered.then(|| times.offsets.clone()),
        stss: Some(Stss {
            entries: numbered().filter_map(|(sample, order)| sample.keyframe_kind.and(Some(order + 1))).collect(),
        }),
        stsc,
        stsz: Stsz { samples: StszSamples::Different { sizes: samples.iter().map(|sample| sample.size).collect() } },
        co64: Some(co64),
        sgpd: is_reordered.then_some(sgpd).into_iter().collect(),
        sbgp: is_reordered.then_some(sbgp).into_iter().collect(),
        ..Stbl::default()
    }
}

/// Gives each keyframe's NAL unit type (ISO/IEC 14496-15, the `sync` sample group). From it a reader learns that the
/// pictures shown before an open keyframe need the keyframe before that.
pub fn sync_group(samples: &[Sample]) -> (Sgpd, Sbgp) {
    let mut kinds: Vec<u8> = samples.iter().filter_map(|sample| sample.keyframe_kind).collect();
    kinds.sort_unstable();
    kinds.dedup();
    // Each keyframe has a run to itself, since ffmpeg heeds only the first of a run.
    let runs = samples.chunk_by(|a, b| a.keyframe_kind.or(b.keyframe_kind).is_none()).map(|run| SbgpEntry {
        sample_count: run.len() as u32,
        group_description_index: kinds.partition_point(|&kind| Some(kind) <= run[0].keyframe_kind) as u32,
    });
    let entry = |&kind| SgpdEntry {
        description_length: Some(1),
        entry: AnySampleGroupEntry::UnknownGroupingType(SYNC, vec![kind]),
    };
    let sgpd = Sgpd {
        grouping_type: SYNC,
        default_length: Some(1),
        default_group_description_index: None,
        static_group_description: false,
        static_mapping: false,
        essential: false,
        entries: kinds.iter().map(entry).collect(),
    };
    (sgpd, Sbgp { grouping_type: SYNC, grouping_type_parameter: None, entries: runs.collect() })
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

    use super::super::clock::Clock;
    use super::*;
    use crate::Ratio;

    #[test]
    fn samples_past_four_gigabytes_keep_their_offsets() {
        let description = Description::parse(&crate::bitstream::properties::headers(64, 48, 25)).unwrap();
        let samples: Vec<_> =
            (0..70).map(|pts| Sample { size: 100 << 20, pts, duration: 1, keyframe_kind: Some(19) }).collect();
        let clock = Clock::new(Ratio::new(1, 25).unwrap(), description.sps.frame_rate).unwrap();
        let bytes = for_samples(&description, &Times::new(&samples, clock).unwrap(), &samples, 999).unwrap();
        let mut rest = bytes.as_slice();
        Ftyp::decode(&mut rest).unwrap();
        let offsets = Moov::decode(&mut rest).unwrap().trak.remove(0).mdia.minf.stbl.co64.unwrap().entries;
        assert_eq!(offsets, [999, 999 + (3200 << 20), 999 + (6400 << 20)]);
    }
}
