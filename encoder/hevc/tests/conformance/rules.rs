//! The rules of H.265 that software decoders do not check, and that a hardware decoder may rely on.

use hevc_me::Packet;

use crate::headers::{I_SLICE, Picture, Sps, parse};

const RASL: [u8; 2] = [8, 9];
const CRA: u8 = 21;

/// Tables A.8 and A.9 up to level 5: general_level_idc, MaxLumaPs, MaxLumaSr, and the main tier's MaxCPB, MaxBR and MinCr.
const LEVELS: [[i64; 6]; 8] = [
    [30, 36_864, 552_960, 350, 128, 2],
    [60, 122_880, 3_686_400, 1_500, 1_500, 2],
    [63, 245_760, 7_372_800, 3_000, 3_000, 2],
    [90, 552_960, 16_588_800, 6_000, 6_000, 2],
    [93, 983_040, 33_177_600, 10_000, 10_000, 2],
    [120, 2_228_224, 66_846_720, 12_000, 12_000, 4],
    [123, 2_228_224, 133_693_440, 20_000, 20_000, 4],
    [150, 8_912_896, 267_386_880, 25_000, 25_000, 6],
];

fn level(sps: &Sps) -> [i64; 6] {
    assert!(!sps.high_tier, "the tests know the main tier only");
    LEVELS.into_iter().find(|level| level[0] == sps.level_idc).expect("a level that the tests know")
}

/// Names the case if a check fails.
struct Case<'a>(&'a str);

impl Drop for Case<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("The rule was broken by {}", self.0);
        }
    }
}

/// Checks what holds for every stream.
pub fn assert_keeps_the_rules(packets: &[Packet], case: &str) {
    let _case = Case(case);
    let (sps, pictures) = parse(packets.iter().map(Packet::data));
    assert!(pictures.len() == packets.len() && pictures[0].is_irap());
    check_level(&sps);
    let mut decoder = Decoder::default();
    for (index, picture) in pictures.iter().enumerate() {
        assert!(picture.weight_flags <= 24, "7.4.7.3: picture {index} has {} weight flags", picture.weight_flags);
        check_row_sizes(&sps, picture);
        assert_eq!(picture.is_irap(), packets[index].is_keyframe());
        decoder.decode(&sps, picture, index);
    }
    decoder.flush();
    let shown = decoder.output.iter().map(|&index| packets[index].frame_number());
    assert!(shown.eq(0..packets.len() as u64), "C.5.2: the pictures leave the buffer as {:?}", decoder.output);
}

/// A.4.1, and the part of A.4.2 that does not depend on sizes.
fn check_level(sps: &Sps) {
    let ([idc, picture_size, sample_rate, ..], samples) = (level(sps), sps.width * sps.height);
    assert!(samples <= picture_size && sps.width.max(sps.height).pow(2) <= 8 * picture_size, "A.4.1: {sps:?}");
    let quarters = (1..).find(|quarters| 4 * samples <= quarters * picture_size).unwrap();
    assert!(sps.buffered <= [16, 12, 8, 6][quarters as usize - 1], "A.4.1, MaxDpbSize: {sps:?}");
    assert!(idc < 150 || sps.ctb_size >= 32, "A.4.1, CtbSizeY: {sps:?}");
    assert!(sps.fps <= 300.0 && samples as f64 * sps.fps <= sample_rate as f64, "A.4.2: {sps:?}");
}

/// A.3.2: a CTU takes at most 5/3 of its raw bits. The headers show that only for whole rows.
fn check_row_sizes(sps: &Sps, picture: &Picture) {
    let raw_bits = ((sps.width - 1) / sps.ctb_size + 1) * sps.ctb_size.pow(2) * 3 / 2 * sps.depth;
    assert!(picture.row_sizes.iter().all(|bytes| 8 * bytes <= raw_bits * 5 / 3), "A.3.2: {picture:?}");
}

/// A.4.2: every picture keeps to the signalled level's least compression. Returns the share of its limit that the
/// fullest picture takes.
pub fn assert_keeps_min_cr(packets: &[Packet]) -> f64 {
    let (sps, pictures) = parse(packets.iter().map(Packet::data));
    let [_, _, sample_rate, _, _, compression] = level(&sps).map(|limit| limit as f64);
    let first = ((sps.width * sps.height) as f64).max(sample_rate / 300.0);
    let shares = pictures.iter().enumerate().map(|(index, picture)| {
        let most = 1.5 * if index == 0 { first } else { sample_rate / sps.fps } / compression;
        assert!(picture.size as f64 <= most, "A.4.2: picture {index} has {} bytes, of {most}", picture.size);
        picture.size as f64 / most
    });
    shares.fold(0.0, f64::max)
}

/// C.3 and A.4.2: a buffer that starts 90% full never runs dry, and the level holds it. Its rate and size are in
/// kilobits, or are the level's own.
pub fn assert_keeps_the_buffer(packets: &[Packet], buffer: Option<[u32; 2]>) {
    let (sps, pictures) = parse(packets.iter().map(Packet::data));
    let [.., most_size, most_rate, _] = level(&sps);
    let [rate, size] = buffer.map_or([most_rate, most_size], |buffer| buffer.map(i64::from));
    assert!(rate <= most_rate && size <= most_size, "A.4.2: {sps:?}");
    let mut fullness = 900.0 * size as f64;
    for (index, picture) in pictures.iter().enumerate() {
        fullness -= 8.0 * picture.size as f64;
        assert!(fullness >= 0.0, "C.4: the buffer runs dry at picture {index}");
        fullness = (fullness + 1e3 * rate as f64 / sps.fps).min(1e3 * size as f64);
    }
}

#[derive(Clone, Copy, Debug, Default)]
struct Decoded {
    /// In decoding order.
    index: usize,
    order_count: i64,
    nal_type: u8,
    may_be_used: bool,
    is_reference: bool,
    awaits_output: bool,
}

/// Follows the decoded picture buffer of C.5.2, and the order in which pictures leave it.
#[derive(Default)]
struct Decoder {
    buffer: Vec<Decoded>,
    output: Vec<usize>,
    /// The latest IRAP picture.
    irap: Decoded,
    /// The order count of the one before it.
    previous_irap: i64,
    /// The order count of prevTid0Pic.
    previous: i64,
    /// The highest order count since the last IDR picture.
    highest: i64,
    has_trailing: bool,
    /// The index of the latest picture with no temporal vector prediction.
    temporal_barrier: usize,
}

impl Decoder {
    fn decode(&mut self, sps: &Sps, picture: &Picture, index: usize) {
        if picture.is_idr() {
            self.flush();
            (self.previous, self.highest) = (0, -1);
        }
        // 8.3.1
        let range = 1 << sps.order_count_bits;
        let step = (picture.order_count_lsb - self.previous + range / 2 - 1).rem_euclid(range) - (range / 2 - 1);
        let current = Decoded {
            index,
            order_count: self.previous + step,
            nal_type: picture.nal_type,
            may_be_used: !picture.is_sub_layer_non_reference(),
            is_reference: true,
            awaits_output: true,
        };
        let set = self.apply_reference_set(picture, current);
        let counts = || set.iter().map(|(other, _)| other.order_count).chain([current.order_count, self.previous]);
        assert!(counts().max().unwrap() - counts().min().unwrap() < range / 2, "C.4: {current:?} keeps {set:?}");
        self.check_references(picture, current, &set);
        self.check_collocated(picture, current, &set);
        self.check_order(picture, current);
        if current.may_be_used && !picture.is_leading() {
            self.previous = current.order_count;
        }
        while self.buffer.len() >= sps.buffered {
            self.bump();
        }
        self.buffer.push(current);
        while self.buffer.iter().filter(|other| other.awaits_output).count() > sps.reordered {
            self.bump();
        }
    }

    /// 8.3.2: drops what the set does not name, and returns what it does, with whether each is used.
    fn apply_reference_set(&mut self, picture: &Picture, current: Decoded) -> Vec<(Decoded, bool)> {
        let find = |&(difference, is_used): &(i64, bool)| {
            let wanted = current.order_count + difference;
            let found = self.buffer.iter().find(|other| other.is_reference && other.order_count == wanted);
            (*found.unwrap_or_else(|| panic!("8.3.2: {current:?} names {wanted}, which is gone")), is_used)
        };
        let set: Vec<_> = picture.reference_set.iter().map(find).collect();
        for other in &mut self.buffer {
            other.is_reference = set.iter().any(|(kept, _)| kept.index == other.index);
        }
        self.buffer.retain(|other| other.is_reference || other.awaits_output);
        set
    }

    /// 8.3.2, 7.4.2.2 and 7.4.7.2.
    fn check_references(&self, picture: &Picture, current: Decoded, set: &[(Decoded, bool)]) {
        let used = set.iter().filter(|(_, is_used)| *is_used).count();
        let least = usize::from(picture.slice_type != I_SLICE);
        assert!((least..=if picture.is_irap() { 0 } else { 8 }).contains(&used), "{current:?} uses {used} pictures");
        for &(other, is_used) in set {
            assert!(other.may_be_used || !is_used, "7.4.2.2: {current:?} uses {other:?}");
            // For a CRA picture, the latest IRAP picture is still the one before it.
            let precedes_irap = other.index < self.irap.index || other.order_count < self.irap.order_count;
            assert!(!precedes_irap || RASL.contains(&picture.nal_type), "8.3.2: {current:?} keeps {other:?}");
        }
    }

    /// 7.4.7.1: no temporal vector reaches across a picture that turns them off.
    fn check_collocated(&mut self, picture: &Picture, current: Decoded, set: &[(Decoded, bool)]) {
        if !picture.has_temporal_vectors {
            self.temporal_barrier = current.index;
        }
        let Some((list, index)) = picture.collocated else { return };
        // 8.3.4: the first list starts with the past, the second with the future, and each repeats.
        let mut entries: Vec<_> = set.iter().filter(|(_, is_used)| *is_used).map(|&(other, _)| other).collect();
        entries.sort_by_key(|other| (other.order_count > current.order_count) == (list == 0));
        let collocated = entries[index % entries.len()];
        assert!(collocated.index >= self.temporal_barrier, "7.4.7.1: {current:?} takes vectors from {collocated:?}");
    }

    /// 7.4.2.2: the order of IRAP, leading and trailing pictures.
    fn check_order(&mut self, picture: &Picture, current: Decoded) {
        if picture.is_irap() {
            assert!(current.order_count > self.highest, "7.4.2.2: an earlier picture is shown after {current:?}");
            (self.previous_irap, self.irap, self.has_trailing) = (self.irap.order_count, current, false);
        } else if picture.is_leading() {
            assert!(self.irap.nal_type == CRA && !self.has_trailing, "7.4.2.2: {current:?} cannot lead");
            assert!(current.order_count < self.irap.order_count, "7.4.2.2: {current:?} does not lead");
            assert!(current.order_count > self.previous_irap, "7.4.2.2: {current:?} leads two IRAP pictures");
        } else {
            assert!(current.order_count > self.irap.order_count, "7.4.2.2: {current:?} does not trail");
            self.has_trailing = true;
        }
        self.highest = self.highest.max(current.order_count);
    }

    /// C.5.2.4
    fn bump(&mut self) {
        let waiting = self.buffer.iter_mut().filter(|other| other.awaits_output);
        let first = waiting.min_by_key(|other| other.order_count).expect("C.5.2: the buffer is full of references");
        first.awaits_output = false;
        self.output.push(first.index);
        self.buffer.retain(|other| other.is_reference || other.awaits_output);
    }

    fn flush(&mut self) {
        while self.buffer.iter().any(|other| other.awaits_output) {
            self.bump();
        }
    }
}
