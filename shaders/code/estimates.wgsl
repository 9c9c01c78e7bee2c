// What a candidate's residual would cost. Only a unit that is decided gets its levels chosen with care.
//
// Large squares are first screened by the Hadamard transform of their luma, roughly interpolated. A trial takes the real transform of every
// plane, quantises with a dead zone, and prices the levels of each 4x4 group in a fixed number of steps.

// Zero where a wave has none.
var<workgroup> candidates: array<vec4u, WAVE_WIDTH>;
// For each candidate: the cost of its error without levels, or what screening makes of it.
var<workgroup> uncoded_costs: array<atomic<i32>, WAVE_WIDTH>;
// For each plane of each transform unit of each candidate: what its groups gain, and its last group above what ending
// there costs.
const WAVE_BLOCKS = WAVE_WIDTH * 4u * 3u;
var<workgroup> block_gains: array<atomic<i32>, WAVE_BLOCKS>;
var<workgroup> block_endings: array<atomic<u32>, WAVE_BLOCKS>;
// Ending early can save flags, so the cost of an ending is stored with this added.
const ENDING_BIAS = 0x10000;
// A group that gains less is not worth moving the block's end for.
const LEAST_GROUP_GAIN = BIT;

// The candidates that are there: their numbers in three bits each, and their count.
fn list_candidates() -> vec2u {
    var list = vec2(0u);
    /* unroll */ for (var index = 0u; index < WAVE_WIDTH; index++) {
        list += select(vec2(0u), vec2(index << (3 * list.y), 1), candidates[index].z != 0);
    }
    return list;
}

// Where the thread's tile is in its plane, in the transform unit that starts at `block`.
fn tile_position(role: Role, block: u32) -> vec2i {
    return in_plane(block_corner(block), role.plane) + 4 * (vec2i(role.tile) + block_place(role.quarter));
}

// The place of the block that holds it.
fn tile_block(role: Role, block: u32) -> vec2i {
    return block_place(block) + vec2i(role.tile >> vec2(u32(role.plane == 0)));
}

fn predict_tile(role: Role, unit: vec4u, block: u32) -> Rows {
    if is_intra(unit) {
        return predict_intra(intra_mode(unit, role.quarter), role.plane, role.log2, 4 * vec2i(role.tile));
    }
    return predict_inter(unit, role.plane, tile_position(role, block), false);
}

fn hadamard_rows(tile: Tile) -> Tile {
    let sums = Tile(tile[0] + tile[1], tile[0] - tile[1], tile[2] + tile[3], tile[2] - tile[3]);
    return Tile(sums[0] + sums[2], sums[0] - sums[2], sums[1] + sums[3], sums[1] - sums[3]);
}

// A small coefficient costs its square, as it is left as an error. From the knee on, its cost grows only as levels do.
fn screened_cost(quantiser: Quantiser, residual: Tile) -> i32 {
    // This transform has a gain of 4, as the real one has for 32x32 at eight bits.
    let steps = in_steps(quantiser, 5 - EXTRA_BITS, hadamard_rows(transposed(hadamard_rows(residual))));
    var squares = vec4(0);
    /* unroll */ for (var y = 0u; y < 4; y++) {
        let sizes = min(abs(steps[y]), vec4(4 * LARGEST_ERROR));
        let capped = min(sizes, vec4(picture.effort.knee));
        squares += capped * (2 * sizes - capped);
    }
    return weighed(u32(dot(squares, vec4(1))), quantiser.weight);
}

// Screens every candidate, on the square or on its sought half.
fn screen_candidates(square: Square) {
    let list = list_candidates();
    let extent = sought_extent(square);
    let tiles_log2 = firstTrailingBit(vec2u(2 * extent.sides));
    for (var item = thread; item < list.y << (tiles_log2.x + tiles_log2.y); item += THREADS) {
        let number = (list.x >> (3 * (item >> (tiles_log2.x + tiles_log2.y)))) & 7;
        let tile = 2 * extent.offset + (vec2i(vec2(item, item >> tiles_log2.x)) & (2 * extent.sides - 1));
        let at = block_corner(square.first_block) + 4 * tile;
        let prediction = predict_inter(candidates[number], 0, at, true);
        let residual = residual_of(load_tile(picture.source, 0, at), prediction);
        add_texture(4 * number + u32(tile.x / 8 + tile.y / 8 * 2), 0, prediction, residual);
        let quantiser = quantiser_for(square.first_block + u32(tile.x / 8 * 16 + tile.y / 8 * 32), square_log2(square), 0);
        atomicAdd(&uncoded_costs[number], screened_cost(quantiser, residual));
    }
}

// What a screened candidate's loss of texture costs. A trial has it in the weight of its errors.
fn screened_texture_cost(square: Square, number: u32) -> i32 {
    var cost = 0;
    for (var part = 0u; part < select(1u, 4u, square.depth == 0) && keeps_texture(); part++) {
        cost += texture_price(quantiser_for(square.first_block + 16 * part, square_log2(square), 0), texture_loss(summed_texture(4 * number + part)));
    }
    return cost;
}

// Adds what a tile's levels gain to its block, if they gain anything. `squares` is its error without them.
fn estimate_group(role: Role, block: u32, weight: u32, steps: Tile, squares: u32) {
    // The scan position of each sample. Intra blocks that scan otherwise are priced as if they did not.
    const POSITIONS = array(0u, 2u, 5u, 9u, 1u, 4u, 8u, 12u, 3u, 7u, 11u, 14u, 6u, 10u, 13u, 15u);
    var significant = 0u;
    var doublings = 0u;
    var left = 0;
    /* unroll */ for (var raster = 0u; raster < 16; raster++) {
        let size = abs(steps[raster / 4][raster % 4]);
        let level = u32(size + picture.effort.trial_rounding) / u32(STEP);
        let error = size - i32(level) * STEP;
        significant |= min(level, 1u) << POSITIONS[raster];
        doublings += firstLeadingBit(level | 1);
        left += error * error;
    }
    let number = tables[0].groups[tiles_before(role.log2) + role.index] & 255;
    let count = countOneBits(significant);
    // A group with many levels is likely to have coded neighbours.
    let pattern = select(u32(count > 1), 3u, count > 3);
    let contexts = significance_contexts(role, DIAGONAL_SCAN, number, pattern);
    let levels = i32(count) * level_price(after_level(first_level_state(role, number), 1), 1) + 5 * BIT / 2 * i32(doublings);
    let flags = significance_price(contexts, significant, true) + significance_price(contexts, ~significant, false);
    let context = coded_group_context(role, pattern);
    let group_flag = select(bin(context, true) - bin(context, false), 0, number == 0);
    let gain = weighed(squares, weight) - weighed(u32(left), weight) - levels - flags - group_flag;
    if number == 0 || gain > LEAST_GROUP_GAIN {
        atomicAdd(&block_gains[block], gain);
        if significant != 0 {
            let last = firstLeadingBit(significant);
            let unwritten = group_flag + significance_price(contexts, 1u << last, true) + significance_price(contexts, 0xfffeu << last, false);
            let empty_flags = bins(coded_group_context(role, 0), false, max(number, 1u) - 1);
            let ending = last_price(role, last_prefixes(role, DIAGONAL_SCAN, raster_of(DIAGONAL_SCAN, last))) + empty_flags - unwritten;
            atomicMax(&block_endings[block], (number << 20) | u32(ending + ENDING_BIAS));
        }
    }
}

// The cost of a tile's error without levels. What levels would gain goes to its block.
fn estimate_tile(role: Role, block: u32, quantiser: Quantiser, steps: Tile) -> i32 {
    var squares = 0u;
    /* unroll */ for (var raster = 0u; raster < 16; raster++) {
        squares += squared_error(steps[raster / 4][raster % 4]);
    }
    if squares >= squared_error(STEP - picture.effort.trial_rounding) || role.index == 0 {
        estimate_group(role, block, quantiser.weight, steps, squares);
    }
    return weighed(squares, quantiser.weight);
}

// Tries every candidate, in as many rounds as that takes. Each takes a slot for each of its transform units.
fn try_candidates(square: Square, is_split: bool) {
    let list = list_candidates();
    let kind = vec4(0, 0, (square_log2(square) << LOG2_SHIFT) | select(0, SPLIT_TRANSFORM, is_split), 0);
    let log2 = transform_log2(kind);
    let role = role_in_unit(role_in_round(log2), kind);
    let parts_log2 = 2 * (square_log2(square) - log2);
    for (var first = 0u; first < list.y << parts_log2; first += slots_for(log2)) {
        let slot = first + role.slot;
        let takes_part = slot < list.y << parts_log2;
        let number = (list.x >> (3 * ((slot >> parts_log2) % WAVE_WIDTH))) & 7;
        let part = slot & ((1u << parts_log2) - 1);
        let block = square.first_block + blocks_in(log2) * part;
        var tile = Tile();
        if takes_part {
            let prediction = predict_tile(role, unit_over(square, candidates[number], tile_block(role, block)), block);
            tile = residual_of(load_tile(picture.source, role.plane, tile_position(role, block)), prediction);
            add_texture(4 * number + part, role.plane, prediction, tile);
        }
        tile = forward_transform(role, takes_part, tile);
        if takes_part {
            let quantiser = with_texture(quantiser_for(block, square_log2(square), role.plane), role.plane, summed_texture(4 * number + part));
            let steps = in_steps(quantiser, role.log2, tile);
            atomicAdd(&uncoded_costs[number], estimate_tile(role, 12 * number + 3 * (part + role.quarter) + role.plane, quantiser, steps));
        }
    }
}

// What a tried block's levels and the flag of this context change, and whether it has any levels.
fn block_change(block: u32, context: u32) -> vec2i {
    let ending = atomicLoad(&block_endings[block]);
    let coded = bin(context, true) + i32(ending & 0xfffff) - ENDING_BIAS - atomicLoad(&block_gains[block]);
    return select(vec2(bin(context, false), 0), vec2(coded, 1), ending != 0 && coded < bin(context, false));
}

// The same for all the blocks of a candidate.
fn coded_change(square: Square, number: u32) -> vec2i {
    let unit = candidates[number];
    let parts = select(1u, 4u, transform_log2(unit) < square_log2(square));
    var change = vec2(0);
    for (var part = 0u; part < select(parts, 4u, has_smallest_transform(unit)); part++) {
        /* unroll */ for (var plane = 0u; plane < 3; plane++) {
            let own = block_change(12 * number + 3 * part + plane, coded_block_context(plane, unit));
            change += select(vec2(0), own, plane == 0 || part < parts);
        }
    }
    return change;
}
