//! Reads the headers of a stream by H.265 7.3, with none of the encoder's code, and checks the range of each element.
//! Syntax that the encoder does not use is refused, so that no change can go unchecked.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

pub const B_SLICE: i64 = 0;
pub const I_SLICE: i64 = 2;

#[derive(Clone, Debug, Default)]
pub struct Sps {
    pub level_idc: i64,
    pub high_tier: bool,
    pub width: i64,
    pub height: i64,
    pub depth: i64,
    pub order_count_bits: i64,
    /// sps_max_dec_pic_buffering_minus1 + 1
    pub buffered: usize,
    pub reordered: usize,
    pub ctb_size: i64,
    pub fps: f64,
    has_sao: bool,
    has_temporal_vectors: bool,
}

#[derive(Clone, Debug)]
struct Pps {
    list_lengths: [i64; 2],
    qp: i64,
    /// For B slices and for P slices.
    is_weighted: [bool; 2],
}

/// A picture, which is one slice.
#[derive(Clone, Debug, Default)]
pub struct Picture {
    pub nal_type: u8,
    pub slice_type: i64,
    pub order_count_lsb: i64,
    /// Each picture's difference in order count and whether it is used: those before, outwards, then those after.
    pub reference_set: Vec<(i64, bool)>,
    /// The list and index of the collocated picture.
    pub collocated: Option<(usize, usize)>,
    pub has_temporal_vectors: bool,
    /// The luma weight flags, and twice the chroma ones.
    pub weight_flags: usize,
    /// The bytes of each row of CTUs but the last.
    pub row_sizes: Vec<i64>,
    /// The bytes of the access unit, start codes included.
    pub size: usize,
}

struct Reader {
    rbsp: Vec<u8>,
    position: usize,
}

impl Reader {
    /// Takes the start of a NAL unit's payload, which is more than any header needs.
    fn new(payload: &[u8]) -> Self {
        let is_escape = |index: usize| payload[..=index].ends_with(&[0, 0, 3]);
        let kept = (0..payload.len().min(2048)).filter(|&index| !is_escape(index));
        Self { rbsp: kept.map(|index| payload[index]).collect(), position: 0 }
    }

    fn flag(&mut self) -> bool {
        self.position += 1;
        self.rbsp[(self.position - 1) / 8] << ((self.position - 1) % 8) >= 0x80
    }

    fn bits(&mut self, count: i64) -> i64 {
        (0..count).fold(0, |value, _| 2 * value + i64::from(self.flag()))
    }

    fn expect(&mut self, name: &str, count: i64, value: i64) {
        assert_eq!(self.bits(count), value, "{name}");
    }

    fn unused(&mut self, names: &[&str]) {
        names.iter().for_each(|name| assert!(!self.flag(), "the tests do not read {name}"));
    }

    fn ue(&mut self, name: &str, range: RangeInclusive<i64>) -> i64 {
        let zeros = (0..).find(|_| self.flag()).unwrap();
        within(name, (1 << zeros) - 1 + self.bits(zeros), range)
    }

    fn se(&mut self, name: &str, range: RangeInclusive<i64>) -> i64 {
        let code = self.ue(name, 0..=i64::MAX);
        within(name, if code % 2 == 1 { (code + 1) / 2 } else { -code / 2 }, range)
    }

    /// A one and then zeros end every header, so this fails if any element was misread.
    fn end(&mut self) {
        self.expect("the stop bit", 1, 1);
        self.expect("the alignment bits", (self.position.next_multiple_of(8) - self.position) as i64, 0);
    }
}

fn within(name: &str, value: i64, range: RangeInclusive<i64>) -> i64 {
    assert!(range.contains(&value), "{name} is {value}, outside {range:?}");
    value
}

/// The sequence parameter set and the pictures of these access units.
pub fn parse<'a>(access_units: impl Iterator<Item = &'a [u8]>) -> (Sps, Vec<Picture>) {
    let (mut sps, mut sets, mut pictures) = (Sps::default(), BTreeMap::new(), Vec::new());
    for data in access_units {
        assert!(data.starts_with(&[0, 0, 0, 1]), "B.2.2: an access unit starts with a zero byte");
        for start in (3..data.len()).filter(|&start| data[start - 3..start] == [0, 0, 1]) {
            assert_eq!((data[start] & 0x81, data[start + 1]), (0, 1), "one layer and one sub-layer");
            let reader = &mut Reader::new(&data[start + 2..]);
            match data[start] >> 1 {
                33 => sps = read_sps(reader),
                34 => drop(sets.insert(reader.ue("pps_pic_parameter_set_id", 0..=63), read_pps(reader, &sps))),
                nal_type @ ..=31 => {
                    pictures.push(Picture { size: data.len(), ..read_slice(reader, nal_type, &sps, &sets) })
                }
                _ => {}
            }
        }
    }
    (sps, pictures)
}

fn read_sps(reader: &mut Reader) -> Sps {
    let mut sps = Sps::default();
    reader.expect("VPS 0, one sub-layer, nesting and profile space 0", 10, 0b100);
    sps.high_tier = reader.flag();
    let profile = within("general_profile_idc", reader.bits(5), 1..=2);
    assert!(reader.bits(32) >> (31 - profile) & 1 == 1, "a profile is compatible with itself");
    reader.bits(48); // constraint flags
    sps.level_idc = reader.bits(8);
    reader.ue("sps_seq_parameter_set_id", 0..=0);
    reader.ue("chroma_format_idc", 1..=1);
    [sps.width, sps.height] = ["width", "height"].map(|name| reader.ue(name, 8..=16_888));
    if reader.flag() {
        for side in [sps.width, sps.height] {
            let first = reader.ue("a window offset", 0..=side / 2 - 1);
            reader.ue("a window offset", 0..=side / 2 - 1 - first);
        }
    }
    sps.depth = 8 + reader.ue("bit_depth_luma_minus8", 0..=2 * (profile - 1));
    reader.ue("bit_depth_chroma_minus8", sps.depth - 8..=sps.depth - 8);
    sps.order_count_bits = 4 + reader.ue("log2_max_pic_order_cnt_lsb_minus4", 0..=12);
    reader.flag(); // sps_sub_layer_ordering_info_present_flag
    sps.buffered = 1 + reader.ue("sps_max_dec_pic_buffering_minus1", 0..=15) as usize;
    sps.reordered = reader.ue("sps_max_num_reorder_pics", 0..=sps.buffered as i64 - 1) as usize;
    reader.ue("sps_max_latency_increase_plus1", 0..=0);
    read_block_sizes(reader, &mut sps);
    reader.unused(&["scaling lists"]);
    reader.flag(); // amp_enabled_flag
    sps.has_sao = reader.flag();
    if reader.flag() {
        (0..2).for_each(|_| _ = within("a PCM depth", 1 + reader.bits(4), 1..=sps.depth));
        let least = 3 + reader.ue("log2_min_pcm_luma_coding_block_size_minus3", 0..=2);
        reader.ue("log2_diff_max_min_pcm_luma_coding_block_size", 0..=5 - least);
        reader.flag(); // pcm_loop_filter_disabled_flag
    }
    reader.ue("num_short_term_ref_pic_sets", 0..=0);
    reader.unused(&["long-term pictures"]);
    sps.has_temporal_vectors = reader.flag();
    reader.flag(); // strong_intra_smoothing_enabled_flag
    reader.expect("vui_parameters_present_flag", 1, 1);
    sps.fps = read_vui(reader);
    reader.unused(&["SPS extensions"]);
    reader.end();
    sps
}

fn read_block_sizes(reader: &mut Reader, sps: &mut Sps) {
    let unit = 3 + reader.ue("log2_min_luma_coding_block_size_minus3", 0..=3);
    let ctb = unit + reader.ue("log2_diff_max_min_luma_coding_block_size", 4 - unit..=6 - unit);
    let transform = 2 + reader.ue("log2_min_luma_transform_block_size_minus2", 0..=unit - 3);
    reader.ue("log2_diff_max_min_luma_transform_block_size", 0..=ctb.min(5) - transform);
    reader.ue("max_transform_hierarchy_depth_inter", 0..=ctb - transform);
    reader.ue("max_transform_hierarchy_depth_intra", 0..=ctb - transform);
    assert_eq!((sps.width | sps.height) % (1 << unit), 0, "a picture is whole coding units");
    sps.ctb_size = 1 << ctb;
}

/// Returns the frame rate.
fn read_vui(reader: &mut Reader) -> f64 {
    if reader.flag() && reader.bits(8) == 255 {
        reader.bits(32); // the sample aspect ratio
    }
    reader.unused(&["overscan"]);
    if reader.flag() && reader.bits(5) % 2 == 1 {
        reader.bits(24); // the colour description
    }
    if reader.flag() {
        reader.ue("chroma_sample_loc_type_top_field", 0..=5);
        reader.ue("chroma_sample_loc_type_bottom_field", 0..=5);
    }
    reader.unused(&["neutral chroma", "fields", "field information", "a display window"]);
    reader.expect("vui_timing_info_present_flag", 1, 1);
    let [tick, scale] = ["the tick", "the time scale"].map(|name| within(name, reader.bits(32), 1..=i64::MAX));
    reader.unused(&["proportional timing", "HRD parameters", "bitstream restrictions"]);
    scale as f64 / tick as f64
}

fn read_pps(reader: &mut Reader, sps: &Sps) -> Pps {
    reader.ue("pps_seq_parameter_set_id", 0..=0);
    reader.expect("dependent slices, the output flag and extra header bits", 5, 0);
    reader.flag(); // sign_data_hiding_enabled_flag
    reader.unused(&["cabac_init_flag"]);
    let list_lengths = [(); 2].map(|()| 1 + reader.ue("num_ref_idx_default_active_minus1", 0..=14));
    let qp = 26 + reader.se("init_qp_minus26", -26 - 6 * (sps.depth - 8)..=25);
    reader.bits(2); // constrained intra prediction and transform skip
    if reader.flag() {
        reader.ue("diff_cu_qp_delta_depth", 0..=i64::from(sps.ctb_size.ilog2()) - 3);
    }
    reader.se("pps_cb_qp_offset", -12..=12);
    reader.se("pps_cr_qp_offset", -12..=12);
    reader.unused(&["a slice's chroma QP offsets"]);
    let [in_p, in_b] = [(); 2].map(|()| reader.flag());
    reader.flag(); // transquant_bypass_enabled_flag
    reader.unused(&["tiles"]);
    reader.expect("entropy_coding_sync_enabled_flag", 1, 1);
    reader.unused(&["filtering across slices"]);
    if reader.flag() {
        reader.unused(&["a slice's deblocking"]);
        if !reader.flag() {
            reader.se("pps_beta_offset_div2", -6..=6);
            reader.se("pps_tc_offset_div2", -6..=6);
        }
    }
    reader.unused(&["scaling lists", "list modification"]);
    reader.ue("log2_parallel_merge_level_minus2", 0..=i64::from(sps.ctb_size.ilog2()) - 2);
    reader.unused(&["header extensions", "PPS extensions"]);
    reader.end();
    Pps { list_lengths, qp, is_weighted: [in_b, in_p] }
}

fn read_slice(reader: &mut Reader, nal_type: u8, sps: &Sps, sets: &BTreeMap<i64, Pps>) -> Picture {
    let mut picture = Picture { nal_type, ..Picture::default() };
    reader.expect("first_slice_segment_in_pic_flag", 1, 1);
    if picture.is_irap() {
        reader.expect("no_output_of_prior_pics_flag", 1, 0);
    }
    let pps = &sets[&reader.ue("slice_pic_parameter_set_id", 0..=63)];
    picture.slice_type = reader.ue("slice_type", if picture.is_irap() { I_SLICE } else { B_SLICE }..=I_SLICE);
    if !picture.is_idr() {
        picture.order_count_lsb = reader.bits(sps.order_count_bits);
        reader.unused(&["the SPS's reference sets"]);
        picture.reference_set = read_reference_set(reader, sps);
        picture.has_temporal_vectors = sps.has_temporal_vectors && reader.flag();
    }
    reader.bits(2 * i64::from(sps.has_sao));
    if picture.slice_type != I_SLICE {
        read_inter_fields(reader, pps, &mut picture);
    }
    reader.se("slice_qp_delta", -6 * (sps.depth - 8) - pps.qp..=51 - pps.qp);
    let last_row = (sps.height - 1) / sps.ctb_size;
    if reader.ue("num_entry_point_offsets", last_row..=last_row) > 0 {
        let bits = 1 + reader.ue("offset_len_minus1", 0..=31);
        picture.row_sizes = (0..last_row).map(|_| 1 + reader.bits(bits)).collect();
    }
    reader.end();
    picture
}

fn read_reference_set(reader: &mut Reader, sps: &Sps) -> Vec<(i64, bool)> {
    let before = reader.ue("num_negative_pics", 0..=sps.buffered as i64 - 1);
    let after = reader.ue("num_positive_pics", 0..=sps.buffered as i64 - 1 - before);
    let mut set = Vec::new();
    for (count, direction) in [(before, -1), (after, 1)] {
        let mut difference = 0;
        for _ in 0..count {
            difference += direction * (1 + reader.ue("delta_poc_minus1", 0..=32_767));
            set.push((difference, reader.flag()));
        }
    }
    set
}

fn read_inter_fields(reader: &mut Reader, pps: &Pps, picture: &mut Picture) {
    let is_b = picture.slice_type == B_SLICE;
    let mut lengths = pps.list_lengths[..1 + usize::from(is_b)].to_vec();
    if reader.flag() {
        lengths.fill_with(|| 1 + reader.ue("num_ref_idx_active_minus1", 0..=14));
    }
    reader.bits(is_b.into()); // mvd_l1_zero_flag
    if picture.has_temporal_vectors {
        let list = usize::from(is_b && !reader.flag());
        let index = if lengths[list] > 1 { reader.ue("collocated_ref_idx", 0..=lengths[list] - 1) } else { 0 };
        picture.collocated = Some((list, index as usize));
    }
    if pps.is_weighted[picture.slice_type as usize] {
        let denominator = reader.ue("luma_log2_weight_denom", 0..=7);
        reader.se("delta_chroma_log2_weight_denom", -denominator..=7 - denominator);
        picture.weight_flags = lengths.iter().map(|&length| read_weights(reader, length)).sum();
    }
    reader.ue("five_minus_max_num_merge_cand", 0..=4);
}

/// Reads one list's part of pred_weight_table(), and returns its flags as 7.4.7.3 counts them.
fn read_weights(reader: &mut Reader, length: i64) -> usize {
    let [luma, chroma] = [(); 2].map(|()| (0..length).map(|_| usize::from(reader.flag())).collect::<Vec<_>>());
    for (&luma, &chroma) in luma.iter().zip(&chroma) {
        for _ in 0..luma {
            reader.se("delta_luma_weight", -128..=127);
            reader.se("luma_offset", -128..=127);
        }
        for _ in 0..2 * chroma {
            reader.se("delta_chroma_weight", -128..=127);
            reader.se("delta_chroma_offset", -512..=511);
        }
    }
    luma.iter().chain(&chroma).chain(&chroma).sum()
}

/// The kinds of Table 7-1.
impl Picture {
    pub fn is_irap(&self) -> bool {
        matches!(self.nal_type, 16..=23)
    }

    pub fn is_idr(&self) -> bool {
        matches!(self.nal_type, 19 | 20)
    }

    pub fn is_leading(&self) -> bool {
        matches!(self.nal_type, 6..=9)
    }

    pub fn is_sub_layer_non_reference(&self) -> bool {
        self.nal_type < 16 && self.nal_type.is_multiple_of(2)
    }
}
