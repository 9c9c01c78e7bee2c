// The core transform (8.6.4.2) and its forward twin, for as many blocks at once as the workgroup has threads.
//
// In a round, each thread holds one 4x4 tile: the first 128 threads have luma and the rest chroma. That makes 2 slots for
// 32x32 transform units, 8 for 16x16 and 32 for 8x8.

const LUMA_THREADS = 128u;

// Four rows for each thread. The transform passes tiles through it, and the choice of levels keeps its coefficients there.
var<workgroup> work: array<vec4u, 4 * THREADS>;

// A thread's part in a round.
struct Role {
    slot: u32,
    plane: u32,
    // Of its transform block.
    log2: u32,
    // Its tile in that block: by number in raster order, and by column and row.
    index: u32,
    tile: vec2u,
    // Which quarter of its unit a 4x4 luma block is.
    quarter: u32,
    // Intra 4x4 luma blocks take the DST.
    has_dst: bool,
}

fn slots_for(log2: u32) -> u32 {
    return LUMA_THREADS >> (2 * log2 - 4);
}

// In a round of transform units whose luma side is `1 << luma_log2`.
fn role_in_round(luma_log2: u32) -> Role {
    let is_luma = thread < LUMA_THREADS;
    let log2 = luma_log2 - u32(!is_luma);
    let block = (thread % LUMA_THREADS) >> (2 * log2 - 4);
    let index = thread & ((1u << (2 * log2 - 4)) - 1);
    let tile = vec2(index & ((1u << (log2 - 2)) - 1), index >> (log2 - 2));
    return Role(select(block >> 1, block, is_luma), select(1 + (block & 1), 0, is_luma), log2, index, tile, 0, false);
}

// The role as it is in this unit. If that has 4x4 luma blocks, each luma tile is a block of its own.
fn role_in_unit(role: Role, unit: vec4u) -> Role {
    if role.plane == 0 && has_smallest_transform(unit) {
        return Role(role.slot, 0, 2, 0, vec2(0u), role.index, false);
    }
    return role;
}

// How many tiles all smaller blocks have together, which is where a size starts in a table.
fn tiles_before(log2: u32) -> u32 {
    return 0x55u >> (12 - 2 * log2);
}

// Stores a tile of 16-bit values as its low bytes, less 128, and its high bytes: dot products take signed bytes.
fn publish_tile(index: u32, tile: Tile) {
    var low: vec4u;
    var high: vec4u;
    /* unroll */ for (var y = 0u; y < 4; y++) {
        low[y] = pack4xU8(vec4u(tile[y])) ^ 0x80808080;
        high[y] = pack4xU8(vec4u(tile[y]) >> vec4(8u));
    }
    work[index] = low;
    work[index + THREADS] = high;
}

// One tile of a product: the `count` published tiles from `first`, times a column of blocks of weights.
fn multiply(first: u32, count: u32, weights_from: u32, shift: u32) -> Tile {
    var low_sums = Tile();
    var high_sums = Tile();
    var weight_sums = vec4(0);
    for (var next = 0u; next < count; next++) {
        let weights = tables[0].matrices[weights_from + next * count];
        let low = work[first + next];
        let high = work[first + next + THREADS];
        /* unroll */ for (var x = 0u; x < 4; x++) {
            weight_sums[x] += dot4I8Packed(0x01010101u, weights[x]);
            /* unroll */ for (var y = 0u; y < 4; y++) {
                low_sums[y][x] += dot4I8Packed(low[y], weights[x]);
                high_sums[y][x] += dot4I8Packed(high[y], weights[x]);
            }
        }
    }
    let offset = 128 * weight_sums + (1 << (shift - 1));
    var product: Tile;
    /* unroll */ for (var y = 0u; y < 4; y++) {
        product[y] = clamp((256 * high_sums[y] + low_sums[y] + offset) >> vec4(shift), vec4(-32768), vec4(32767));
    }
    return product;
}

// Transforms the rows of a block and then its columns. `start` is the thread's tile, which the block may have transposed.
fn transform(role: Role, takes_part: bool, input: Tile, start: vec2u, matrices: u32, shifts: vec2u) -> Tile {
    let count = 1u << (role.log2 - 2);
    var tile = input;
    var place = start;
    for (var side = 0u; side < 2; side++) {
        let first = 2 * THREADS * side + thread - role.index + place.y * count;
        if takes_part {
            publish_tile(first + place.x, tile);
        }
        workgroupBarrier();
        if takes_part {
            let shift = select(shifts.x, shifts.y, side == 1);
            tile = transposed(multiply(first, count, matrices + tiles_before(role.log2) + place.x, shift));
        }
        place = place.yx;
    }
    return tile;
}

fn forward_transform(role: Role, takes_part: bool, residual: Tile) -> Tile {
    return transform(role, takes_part, residual, role.tile, select(0u, 170u, role.has_dst), vec2(role.log2 - 1 + EXTRA_BITS, role.log2 + 6));
}

// The standard takes the columns first.
fn inverse_transform(role: Role, takes_part: bool, coefficients: Tile) -> Tile {
    let matrices = select(85u, 171u, role.has_dst);
    return transposed(transform(role, takes_part, transposed(coefficients), role.tile.yx, matrices, vec2(7u, 20 - DEPTH)));
}
