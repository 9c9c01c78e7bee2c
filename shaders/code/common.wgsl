// What every part of the GPU coder shares: its buffers, and where things are in a picture.
//
// One workgroup codes one CTU. `gpu-kernels/src/code/wire.rs` is the host's side of these structs.

const THREADS = 192u;
// The most entries in both reference lists together.
const ENTRIES = 10u;

struct Launch {
    width: i32,
    height: i32,
    // The picture that is denoised.
    picture: u32,
    // Where `memory` has the numbers of the pictures that may be coded, and how many there are. After those it has, for
    // each of their rows, the most words that the row may have written when it begins a CTU.
    list: u32,
    listed: u32,
    // How often a workgroup looks for a CTU to claim. Zero if an earlier launch has claimed them.
    looks: u32,
    // The size of each row's ring of output: a power of two.
    ring_words: u32,
}

// How hard the coder tries. Costs are in 256ths of a bit, shares in 256ths, and arrays go by depth in the quadtree.
struct Effort {
    split_from: array<i32, 4>,
    mix_from: array<i32, 4>,
    nudge_from: array<i32, 4>,
    intra_from: array<i32, 4>,
    halve_from: array<i32, 4>,
    transform_split_from: array<i32, 4>,
    quartered_from: i32,
    whole_share: i32,
    coded_split_share: i32,
    skipped_split_share: i32,
    quarter_share: i32,
    motion_share: i32,
    intra_share: i32,
    vector_cost: i32,
    nudges: u32,
    luma_weight: i32,
    chroma_weight: i32,
    screened_depths: u32,
    finalist_share: i32,
    knee: i32,
    trial_rounding: i32,
    wave_budget: u32,
}

// Places are word offsets into `memory`.
struct Picture {
    source: u32,
    // If it is denoised on the device: its samples before that, how many neighbours it has, and the filter's parameters.
    noisy: u32,
    neighbours: u32,
    denoising: u32,
    // The reconstruction, which is deblocked in place.
    samples: u32,
    // The finished picture, which is `samples` unless there is SAO. Zero if the picture is not filtered.
    filtered: u32,
    // Zero if the picture has not been searched.
    hints: u32,
    seeds: u32,
    wanted_qps: u32,
    blocks: u32,
    motion: u32,
    collocated: u32,
    row_states: u32,
    output: u32,
    // Each CTU's SAO parameters. Zero if there is no SAO.
    offsets: u32,
    spot: u32,
    // The samples of each reference: those of list 0, then those of list 1.
    references: array<u32, ENTRIES>,
    // Where `progress` has the counters of its rows, and those of each reference's.
    counters: u32,
    awaited: array<u32, ENTRIES>,
    distances: array<i32, ENTRIES>,
    // As vectors: the furthest CTU of each reference that a CTU waits for.
    reaches: array<u32, ENTRIES>,
    // For each plane of each reference: the scale, and above it the offset.
    weights: array<u32, 3 * ENTRIES>,
    list_lengths: array<u32, 2>,
    merge_candidates: u32,
    slice_qp: i32,
    // In sixteenths, how far the wanted QPs lie past 51.
    excess_qp: i32,
    chroma_qp_offset: i32,
    sign_hiding: u32,
    // max_transform_hierarchy_depth_inter.
    inter_tree_depth: u32,
    // In 256ths, what a unit of lost roughness counts for against one of root squared error; and in 128ths of a step, what
    // is added to the coefficients of a block that has lost it all.
    texture_weight: u32,
    texture_lean: u32,
    // The first luma row of `spot`.
    spot_top: i32,
    effort: Effort,
}

struct Tables {
    // Blocks of 4x4 weights of each size's DCT, then of its inverse, and then of the DST and its inverse.
    matrices: array<vec4u, 172>,
    // For each scan order, as nibbles: the raster place of each scan position, then the reverse.
    scans: array<vec4u, 3>,
    // For each 4x4 group of each size, as bytes: its place in the scan, and that of the groups right of and below it.
    groups: array<u32, 92>,
    // Eight taps for each luma phase, then for each chroma phase.
    filters: array<vec2u, 12>,
    // The price of a bin, by its probability in 256ths.
    bin_prices: array<i32, 256>,
    // intraPredAngle and invAngle, by mode.
    angles: array<vec2i, 36>,
    // By QP: levelScale, its reciprocal, tC' and beta'.
    by_qp: array<vec4i, 56>,
    // QpC, by QP plus twelve.
    chroma_qps: array<i32, 64>,
    // 2 to the power of each 48th, in 1024ths.
    powers: array<i32, 48>,
}

var<immediate> launch: Launch;
@group(0) @binding(0) var<storage, read> tables: array<Tables>;
@group(0) @binding(1) var<storage, read> pictures: array<Picture>;
@group(0) @binding(2) @coherent var<storage, read_write> memory: array<u32>;
@group(0) @binding(3) @coherent var<storage, read_write> progress: array<atomic<u32>>;

var<workgroup> picture: Picture;
var<private> thread: u32;
// The CTU's corner, in luma samples.
var<private> origin: vec2i;

fn picture_size() -> vec2i {
    return vec2(launch.width, launch.height);
}

fn is_in_picture(at: vec2i) -> bool {
    return all(at >= vec2(0)) && all(at < picture_size());
}

fn is_intra_picture() -> bool {
    return picture.list_lengths[0] == 0;
}

fn has_two_lists() -> bool {
    return picture.list_lengths[1] > 0;
}

// NoBackwardPredFlag.
fn looks_back_only() -> bool {
    return picture.distances[picture.list_lengths[0]] >= 0;
}

// Of a 64-bit mask that is not empty.
fn lowest_bit(mask: vec2u) -> u32 {
    return select(32 + firstTrailingBit(mask.y), firstTrailingBit(mask.x), mask.x != 0);
}

fn without_lowest_bit(mask: vec2u) -> vec2u {
    return mask & (mask - select(vec2(0u, 1u), vec2(1u, 0u), mask.x != 0));
}

fn single_bit(number: u32) -> vec2u {
    return select(vec2(1u, 0u), vec2(0u, 1u), number >= 32) << vec2(number % 32);
}

fn has_bit(mask: vec2u, number: u32) -> bool {
    return number < 64 && ((select(mask.x, mask.y, number >= 32) >> (number & 31)) & 1) == 1;
}
