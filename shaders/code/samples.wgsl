// Planes of samples in the coder's memory, and the 4x4 tiles that threads work on. `depth/` has the part for each depth.

// Samples around each plane. A 4x4 tile's filter window fits in them, so one further out reads the same as one inside.
const PADDING = 16;
const EXTRA_BITS = DEPTH - 8;
const LARGEST_SAMPLE = i32(1u << DEPTH) - 1;

// The rows of a tile, as numbers and as memory holds them.
alias Tile = array<vec4i, 4>;
alias Rows = array<Row, 4>;

fn unpacked(rows: Rows) -> Tile {
    return Tile(unpack_row(rows[0]), unpack_row(rows[1]), unpack_row(rows[2]), unpack_row(rows[3]));
}

fn clipped_row(samples: vec4i) -> Row {
    return pack_row(vec4u(clamp(samples, vec4(0), vec4(LARGEST_SAMPLE))));
}

fn clipped(tile: Tile) -> Rows {
    return Rows(clipped_row(tile[0]), clipped_row(tile[1]), clipped_row(tile[2]), clipped_row(tile[3]));
}

fn transposed(tile: Tile) -> Tile {
    var columns: Tile;
    /* unroll */ for (var x = 0u; x < 4; x++) {
        columns[x] = vec4(tile[0][x], tile[1][x], tile[2][x], tile[3][x]);
    }
    return columns;
}

fn residual_of(source: Rows, prediction: Rows) -> Tile {
    var residual = unpacked(source);
    /* unroll */ for (var y = 0u; y < 4; y++) {
        residual[y] -= unpack_row(prediction[y]);
    }
    return residual;
}

fn with_residual(prediction: Rows, residual: Tile) -> Rows {
    var samples = unpacked(prediction);
    /* unroll */ for (var y = 0u; y < 4; y++) {
        samples[y] += residual[y];
    }
    return clipped(samples);
}

// Luma coordinates in the samples of a plane.
fn in_plane(at: vec2i, plane: u32) -> vec2i {
    return at >> vec2(min(plane, 1u));
}

fn stride_of(plane: u32) -> u32 {
    return u32(in_plane(picture_size(), plane).x + 2 * PADDING) >> WORD_LOG2;
}

// The word that holds a sample, among three planes that start at `planes` and have these numbers of luma and chroma rows.
fn word_among(planes: u32, rows: vec2i, plane: u32, at: vec2i) -> u32 {
    let start = select(0, stride_of(0) * u32(rows.x) + (plane - 1) * stride_of(1) * u32(rows.y), plane > 0);
    return planes + start + u32(at.y) * stride_of(plane) + (u32(at.x + PADDING) >> WORD_LOG2);
}

// The same in the planes of a whole picture.
fn word_of(planes: u32, plane: u32, at: vec2i) -> u32 {
    return word_among(planes, vec2(launch.height, launch.height / 2) + 2 * PADDING, plane, at + vec2(0, PADDING));
}

// How far into its word the sample of this column starts.
fn bits_before(x: i32) -> u32 {
    return (u32(x) << (5 - WORD_LOG2)) & 31;
}

fn sample_at(planes: u32, plane: u32, at: vec2i) -> i32 {
    return i32(memory[word_of(planes, plane, at)] >> bits_before(at.x)) & LARGEST_SAMPLE;
}

fn load_tile(planes: u32, plane: u32, at: vec2i) -> Rows {
    let first = word_of(planes, plane, at);
    let stride = stride_of(plane);
    return Rows(load_row(first), load_row(first + stride), load_row(first + 2 * stride), load_row(first + 3 * stride));
}

fn store_rows(first_word: u32, plane: u32, rows: Rows) {
    /* unroll */ for (var y = 0u; y < 4; y++) {
        store_row(first_word + y * stride_of(plane), rows[y]);
    }
}

fn store_tile(planes: u32, plane: u32, at: vec2i, rows: Rows) {
    store_rows(word_of(planes, plane, at), plane, rows);
}

// A tile's plane, and its corner there.
struct TilePlace {
    plane: u32,
    at: vec2i,
}

// The CTU has 256 tiles of luma and 64 of each chroma plane, so each thread can take two.
const CTU_TILES = 384u;

fn tile_of_ctu(number: u32) -> TilePlace {
    let plane = max(number / 64, 3u) - 3;
    let side_log2 = 4 - min(plane, 1u);
    let tile = vec2(number, number >> side_log2) & vec2((1u << side_log2) - 1);
    return TilePlace(plane, in_plane(origin, plane) + 4 * vec2i(tile));
}

fn is_in_plane(at: vec2i, plane: u32) -> bool {
    return all(at >= vec2(0)) && all(at < in_plane(picture_size(), plane));
}

// Makes what each thread has written, to either kind of memory, visible to the rest of the workgroup.
fn share_samples() {
    storageBarrier();
    workgroupBarrier();
}
