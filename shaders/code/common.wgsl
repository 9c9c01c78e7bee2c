// What every part of the GPU coder shares: its buffers, and where things are in a picture.
//
// One workgroup codes one CTU. `gpu-kernels/src/code/wire.rs` is the host's side of these structs.

const THREADS = 192u;
// Samples around each plane. A 4x4 tile's filter window fits in them, so one further out reads the same as one inside.
const PADDING = 16;

struct Launch {
    width: i32,
    height: i32,
    // Where this batch's pictures start in `pictures`, and which of its steps this is.
    first_picture: u32,
    step: u32,
}

// How hard the coder tries. Costs are in 256ths of a bit, shares in 256ths, and arrays go by depth in the quadtree.
struct Effort {
    split_from: array<i32, 4>,
    nudge_from: array<i32, 4>,
    intra_from: array<i32, 4>,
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
    // The diagonal of CTUs that each step codes, or -1.
    diagonals: array<i32, 2>,
    source: u32,
    unfiltered: u32,
    // Zero if nothing reads the filtered picture.
    filtered: u32,
    hints: u32,
    wanted_qps: u32,
    blocks: u32,
    motion: u32,
    collocated: u32,
    row_lengths: u32,
    row_states: u32,
    output: u32,
    // The samples of each reference: those of list 0, then those of list 1.
    references: array<u32, 5>,
    distances: array<i32, 5>,
    list_lengths: array<u32, 2>,
    // How many diagonals beyond its own a CTU may read of each reference.
    reaches: array<i32, 5>,
    merge_candidates: u32,
    slice_qp: i32,
    // In sixteenths, how far the wanted QPs lie past 51.
    excess_qp: i32,
    chroma_qp_offset: i32,
    sign_hiding: u32,
    effort: Effort,
}

struct Tables {
    // Blocks of 4x4 weights of each size's DCT, then of its inverse.
    matrices: array<vec4u, 170>,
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
    // QpC, by QP plus one.
    chroma_qps: array<i32, 60>,
    // 2 to the power of each 48th, in 1024ths.
    powers: array<i32, 48>,
}

var<immediate> launch: Launch;
@group(0) @binding(0) var<storage, read> tables: array<Tables>;
@group(0) @binding(1) var<storage, read> pictures: array<Picture>;
@group(0) @binding(2) var<storage, read_write> memory: array<u32>;

var<workgroup> picture: Picture;
var<private> thread: u32;
// The CTU's corner, in luma samples.
var<private> origin: vec2i;

// The rows of a 4x4 tile. A `vec4u` holds the same as bytes.
alias Tile = array<vec4i, 4>;

fn unpacked(rows: vec4u) -> Tile {
    return Tile(
        vec4i(unpack4xU8(rows.x)), vec4i(unpack4xU8(rows.y)), vec4i(unpack4xU8(rows.z)), vec4i(unpack4xU8(rows.w)),
    );
}

fn clipped(tile: Tile) -> vec4u {
    var rows: vec4u;
    /* unroll */ for (var y = 0u; y < 4; y++) {
        rows[y] = pack4xU8(vec4u(clamp(tile[y], vec4(0), vec4(255))));
    }
    return rows;
}

fn transposed(tile: Tile) -> Tile {
    var columns: Tile;
    /* unroll */ for (var x = 0u; x < 4; x++) {
        columns[x] = vec4(tile[0][x], tile[1][x], tile[2][x], tile[3][x]);
    }
    return columns;
}

fn picture_size() -> vec2i {
    return vec2(launch.width, launch.height);
}

fn is_in_picture(at: vec2i) -> bool {
    return all(at >= vec2(0)) && all(at < picture_size());
}

// Luma coordinates in the samples of a plane.
fn in_plane(at: vec2i, plane: u32) -> vec2i {
    return at >> vec2(min(plane, 1u));
}

fn stride_of(plane: u32) -> u32 {
    return u32(in_plane(picture_size(), plane).x + 2 * PADDING) >> 2;
}

// The word that holds a sample, among the three planes that start at `planes`.
fn word_of(planes: u32, plane: u32, at: vec2i) -> u32 {
    let luma_words = stride_of(0) * u32(launch.height + 2 * PADDING);
    let chroma_words = stride_of(1) * u32(launch.height / 2 + 2 * PADDING);
    let start = select(0, luma_words + (plane - 1) * chroma_words, plane > 0);
    return planes + start + u32(at.y + PADDING) * stride_of(plane) + (u32(at.x + PADDING) >> 2);
}

fn sample_at(planes: u32, plane: u32, at: vec2i) -> u32 {
    return (memory[word_of(planes, plane, at)] >> (8 * u32(at.x & 3))) & 255;
}

fn load_tile(planes: u32, plane: u32, at: vec2i) -> vec4u {
    let first = word_of(planes, plane, at);
    let stride = stride_of(plane);
    return vec4(memory[first], memory[first + stride], memory[first + 2 * stride], memory[first + 3 * stride]);
}

fn store_tile(planes: u32, plane: u32, at: vec2i, rows: vec4u) {
    let first = word_of(planes, plane, at);
    /* unroll */ for (var y = 0u; y < 4; y++) {
        memory[first + y * stride_of(plane)] = rows[y];
    }
}

// Makes what each thread has written, to either kind of memory, visible to the rest of the workgroup.
fn share_samples() {
    storageBarrier();
    workgroupBarrier();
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
