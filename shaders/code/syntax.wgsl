// The price of a unit's header: coding_quadtree(), coding_unit() and prediction_unit() of 7.3.8.4 to 7.3.8.9.
//
// A unit's fourth word says how it is signalled. Its low byte holds the merge index; or for each component of each
// vector difference, its size up to two; or how many intra modes are probable ones. The rest counts the bypass bins.

// How a vector's difference from a predictor is signalled, with its sizes in the low nibble.
fn signal_difference(packed: u32, predictor: u32) -> u32 {
    let size = vec2u(abs(as_vector(packed) - as_vector(predictor)));
    let bypass = 2 * firstLeadingBit(size | vec2(1u)) + min(size, vec2(1u));
    return min(size.x, 2u) | (min(size.y, 2u) << 2) | ((bypass.x + bypass.y) << 8);
}

fn as_explicit(motion: vec4u) -> vec4u {
    var signalling = 0u;
    /* unroll */ for (var list = 0u; list < 2; list++) {
        if reference_of(motion, list) >= 0 {
            let pair = predictors[reference_of(motion, list)];
            let mv = packed_vector_of(motion, list);
            let nearer = min(signal_difference(mv, pair.x), signal_difference(mv, pair.y));
            // mvp_lX_flag takes about one more bit.
            signalling += ((nearer & 15) << (4 * list)) + (nearer & ~255u) + 256;
        }
    }
    return vec4(motion.xyz, signalling);
}

fn as_merged(index: u32) -> vec4u {
    let bypass = min(index + 1, picture.merge_candidates - 1) - min(picture.merge_candidates - 1, 1u);
    return vec4(merges[index].xy, merges[index].z | MERGED, index | (bypass << 8));
}

// The signalling of a unit's quarters adds up.
fn signal_mode(mode: u32, probable: vec3u) -> u32 {
    let is_probable = any(probable == vec3(mode));
    return u32(is_probable) | (select(5u, select(2u, 1u, mode == probable.x), is_probable) << 8);
}

// Of so many intra modes.
fn modes_price(signalling: u32, count: u32) -> i32 {
    let probable = signalling & 255;
    return BIT * i32(signalling >> 8) + bins(PREV_INTRA_LUMA, true, probable) + bins(PREV_INTRA_LUMA, false, count - probable);
}

fn as_intra(mode: u32, probable: vec3u) -> vec4u {
    return vec4(mode * 0x01010101, 0, 0, signal_mode(mode, probable));
}

fn split_price(square: Square, is_split: bool) -> i32 {
    if square.depth == 3 || !is_whole_in_picture(square) {
        return 0;
    }
    let place = block_place(square.first_block);
    let sizes = vec2(unit_log2(unit_at(place - vec2(1, 0))), unit_log2(unit_at(place - vec2(0, 1))));
    let are_smaller = vec2u(sizes - 1 < vec2(square_log2(square) - 1));
    return bin(SPLIT_CU + are_smaller.x + are_smaller.y, is_split);
}

fn explicit_motion_price(square: Square, unit: vec4u) -> i32 {
    let is_bi = reference_of(unit, 0) >= 0 && reference_of(unit, 1) >= 0;
    var price = bins(INTER_PRED_IDC + square.depth, is_bi, u32(has_two_lists()));
    price += bins(INTER_PRED_IDC + 4, reference_of(unit, 1) >= 0, u32(has_two_lists() && !is_bi));
    /* unroll */ for (var list = 0u; list < 2; list++) {
        if reference_of(unit, list) >= 0 {
            let index = reference_of(unit, list) - i32(list * picture.list_lengths[0]);
            if picture.list_lengths[list] > 1 {
                price += bin(REF_INDEX, index > 0) + BIT * min(index, i32(picture.list_lengths[list]) - 2);
            }
            let sizes = (vec2(unit.w) >> vec2(4 * list, 4 * list + 2)) & vec2(3u);
            price += bin(MVD_GREATER0, sizes.x > 0) + bins(MVD_GREATER1, sizes.x > 1, min(sizes.x, 1u));
            price += bin(MVD_GREATER0, sizes.y > 0) + bins(MVD_GREATER1, sizes.y > 1, min(sizes.y, 1u));
        }
    }
    return price;
}

// prediction_unit(), for a whole unit or one of its halves.
fn motion_price(square: Square, unit: vec4u) -> i32 {
    let is_merged = (unit.z & MERGED) != 0;
    var price = BIT * i32(unit.w >> 8) + bins(MERGE_FLAG, is_merged, u32(!is_skipped(unit)));
    if is_merged {
        return price + bins(MERGE_INDEX, (unit.w & 255) > 0, u32(picture.merge_candidates > 1));
    }
    return price + explicit_motion_price(square, unit);
}

// What an inter unit that is not skipped says of its shape and of its transform's.
fn shape_price(square: Square, unit: vec4u) -> i32 {
    let has_levels = (unit.z & HAS_LEVELS) != 0;
    let may_split = RESHAPES && has_levels && square.depth > 0 && picture.inter_tree_depth > 0;
    return bin(PART_MODE, !is_halved(unit)) + bins(PART_MODE + 1, (unit.z & STACKED) != 0, u32(is_halved(unit)))
        + bins(ROOT_CBF, has_levels, u32((unit.z & (MERGED | HALVED)) != MERGED))
        + bins(SPLIT_TRANSFORM_FLAG + square.depth - 1, (unit.z & SPLIT_TRANSFORM) != 0, u32(may_split));
}

// All of a unit but its transform blocks. `second` is its second half, or zero.
fn header_price(square: Square, unit: vec4u, second: vec4u) -> i32 {
    let place = block_place(square.first_block);
    let skipped = u32(is_skipped(unit_at(place - vec2(1, 0)))) + u32(is_skipped(unit_at(place - vec2(0, 1))));
    var price = bins(SKIP + skipped, is_skipped(unit), u32(!is_intra_picture()));
    if is_intra(unit) {
        price += bins(PRED_MODE, true, u32(!is_intra_picture())) + bins(PART_MODE, !is_quartered(unit), u32(square.depth == 3));
        return price + modes_price(unit.w, select(1u, 4u, is_quartered(unit))) + bin(INTRA_CHROMA, false);
    }
    if !is_skipped(unit) {
        price += bin(PRED_MODE, false) + shape_price(square, unit);
    }
    for (var part = 0u; part <= u32(second.z != 0); part++) {
        price += motion_price(square, select(unit, second, part == 1));
    }
    return price;
}

// Counts the bins of the headers of the decided units, for the model of prices.
fn count_headers() {
    if thread < 64 && starts_unit(thread) {
        let unit = unit_at(block_place(thread));
        let second = unit_at(block_place(thread + blocks_before_second_half(unit)));
        let depth = 6 - unit_log2(unit);
        counts_bins = true;
        header_price(Square(thread, depth), unit, select(vec4(0u), second, is_halved(unit)));
        for (var above = 0u; above <= depth; above++) {
            if thread % blocks_in(6 - above) == 0 {
                split_price(Square(thread, above), above < depth);
            }
        }
        counts_bins = false;
    }
}
