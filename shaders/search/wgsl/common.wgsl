// What the kernels share: the buffers (`wire.rs` has the host's side), pictures, squares and vector costs.

const NONE = 0xffffffffu;
const SQUARES = 85u;
const PARENTS = 21u;
const PARTITIONS = 169u;
const BATCH_JOBS = 32u;
const BATCH_PAIRS = 192u;
const LEVELS = 6u;
const MAX_AXIS_COST = 2047u;

struct Launch {
    width: i32, height: i32, across: u32, places: u32,
    first_task: u32, resume: u32,
    left: i32, top: i32, columns: u32, rows: u32,
    level: u32, number: u32, distance: i32,
    angle_step: i32,
}

struct SearchedPicture { picture: u32, lambda_q8: u32, first_pair: u32, pairs: u32 }

struct Pair { picture: u32, reference: u32, lambda_q8: u32, rivals: u32, list: u32, nearer: u32 }

struct PyramidLevel { width: i32, height: i32, stride: u32, start: u32 }

struct Input {
    jobs: array<SearchedPicture, BATCH_JOBS>,
    pairs: array<Pair, BATCH_PAIRS>,
    levels: array<PyramidLevel, LEVELS>,
    pyramid_words: u32,
    scout_words: u32,
    // The centres of every pair, then the rivals.
    words: array<u32>,
}

struct Match { mv: u32, sad: u32 }

struct Refined { mv: u32, satd: u32, rate: u32 }

struct Hint { mv: array<u32, 2>, satd: array<u32, 2>, bi_satd: u32, intra_satd: u32, intra_modes: u32, choices: u32 }

var<immediate> launch: Launch;
// A texture, because no binding limit applies to its size. A texel is four samples.
@group(0) @binding(0) var pictures: texture_2d_array<u32>;
@group(0) @binding(1) var<storage> input: Input;
@group(0) @binding(2) var<storage, read_write> matches: array<Match>;
@group(0) @binding(3) var<storage, read_write> refined: array<Refined>;
@group(0) @binding(4) var<storage, read_write> hints: array<Hint>;

// What one workgroup works on: a place in a pair or job. `origin` is its position, if it is a CTU.
struct Task { index: u32, owner: u32, place: u32, origin: vec2i }

fn task_of(workgroup: vec3u) -> Task {
    let index = launch.first_task + workgroup.x;
    let place = index % launch.places;
    return Task(index, index / launch.places, place, 64 * vec2i(vec2(place % launch.across, place / launch.across)));
}

fn is_visible(position: vec2i) -> bool {
    return all(position < vec2(launch.width, launch.height));
}

// Samples `4 * column` to `4 * column + 3` of a row. Each stored row has one more word of its edge sample on either
// side, so clamping whole words repeats the edges.
fn word_at(picture: u32, column: i32, row: i32) -> u32 {
    let last = vec2((launch.width >> 2) + 1, launch.height - 1);
    return textureLoad(pictures, min(max(vec2(column + 1, row), vec2(0)), last), picture, 0).x;
}

// The four bytes from byte `skip` of `low`, which is 0 to 3.
fn straddle(low: u32, high: u32, skip: u32) -> u32 {
    return (low >> (8 * skip)) | ((high << 8) << (24 - 8 * skip));
}

fn unpack_mv(mv: u32) -> vec2i {
    return vec2i(vec2(mv << 16, mv)) >> vec2(16);
}

fn pack_mv(mv: vec2i) -> u32 {
    return (u32(mv.x) & 0xffff) | (u32(mv.y) << 16);
}

fn rate(lambda_q8: u32, bits: u32) -> u32 {
    return (lambda_q8 * bits) >> 8;
}

fn axis_cost(lambda_q8: u32, quarters: i32) -> u32 {
    return min(rate(lambda_q8, 2 * firstLeadingBit(2 * u32(abs(quarters)) + 1) + 1), MAX_AXIS_COST);
}

fn vector_cost(lambda_q8: u32, quarters: vec2i) -> u32 {
    return axis_cost(lambda_q8, quarters.x) + axis_cost(lambda_q8, quarters.y);
}

// Where the 8x8 tile with this place in z-order lies in its CTU.
fn tile_position(tile: u32) -> vec2i {
    let bits = vec2i(vec2(tile, tile >> 1));
    return ((bits & vec2(1)) * 8) | ((bits & vec2(4)) * 4) | ((bits & vec2(16)) * 2);
}

// The inverse of `tile_position`.
fn tile_at(position: vec2i) -> u32 {
    let bits = vec2u(position) >> vec2(3);
    let spread = (bits & vec2(1)) | ((bits & vec2(2)) * 2) | ((bits & vec2(4)) * 4);
    return spread.x | (spread.y << 1);
}

// The square of side `64 >> depth` that holds a tile.
fn square_of(depth: u32, tile: u32) -> u32 {
    return (21u >> (6 - 2 * depth)) + (tile >> (6 - 2 * depth));
}

// A tile's place in z-order within that square.
fn part_of(depth: u32, tile: u32) -> u32 {
    return tile & (63u >> (2 * depth));
}
