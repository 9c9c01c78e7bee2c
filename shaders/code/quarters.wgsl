// The trial of an 8x8 intra unit as four 4x4 blocks, each with a mode of its own (PART_NxN).
//
// Each quarter is predicted from those before it, so they are tried one after another. A thread tries each mode.

// For each quarter, its lowest cost above six bits for the mode; and then the cost of chroma.
var<workgroup> quarter_costs: array<atomic<u32>, 5>;

// Luma has its threads from the first, and Cb and Cr one each. Each is a whole block, so no two share a place in `work`.
fn role_in_quarter(quarter: u32) -> Role {
    var role = role_in_round(3);
    role.log2 = 2;
    role.index = 0;
    role.tile = vec2(0u);
    role.quarter = select(0, quarter, role.plane == 0);
    role.has_dst = role.plane == 0;
    return role;
}

// The levels of a plain dead zone.
fn rounded_levels(steps: Tile) -> Tile {
    var levels: Tile;
    /* unroll */ for (var y = 0u; y < 4; y++) {
        levels[y] = sign(steps[y]) * ((abs(steps[y]) + picture.effort.trial_rounding) / STEP);
    }
    return levels;
}

// Leaves the winner's samples in the picture, for the next quarters. Chroma follows the first quarter's mode, so it is
// tried beside the second.
fn try_quarter(square: Square, unit: vec4u, quarter: u32, probable: vec3u) {
    let role = role_in_quarter(quarter);
    let is_luma = thread < INTRA_MODES;
    let takes_part = is_luma || (role.plane > 0 && role.slot == 0 && quarter == 1);
    let at = tile_position(role, square.first_block);
    var prediction: Rows;
    var tile = Tile();
    var texture = Texture();
    if takes_part {
        prediction = predict_intra(select(intra_mode(unit, 0), thread, is_luma), role.plane, 2, vec2(0));
        tile = residual_of(load_tile(picture.source, role.plane, at), prediction);
        texture = texture_of(prediction, tile);
    }
    tile = forward_transform(role, takes_part, tile);
    var coefficients = Tile();
    if takes_part {
        let block = min(thread, INTRA_MODES - 1 + role.plane);
        let quantiser = with_texture(quantiser_for(square.first_block, 3, role.plane), role.plane, texture);
        let steps = in_steps(quantiser, 2, tile);
        atomicStore(&block_gains[block], 0);
        atomicStore(&block_endings[block], 0);
        let uncoded = estimate_tile(role, block, quantiser, steps);
        let change = block_change(block, coded_block_context(role.plane, unit));
        let cost = u32(max(uncoded + change.x, 0));
        if is_luma {
            let price = u32(modes_price(signal_mode(thread, probable), 1));
            atomicMin(&quarter_costs[quarter], ((cost + price) << 6) | thread);
        } else {
            atomicAdd(&quarter_costs[4], cost);
        }
        if change.y > 0 {
            coefficients = scaled_levels(role, quantiser, rounded_levels(steps));
        }
    }
    let residual = inverse_transform(role, is_luma && quarter < 3, coefficients);
    if thread == (atomicLoad(&quarter_costs[quarter]) & 63) {
        store_tile(picture.samples, 0, at, with_residual(prediction, residual));
    }
    share_samples();
}

// The samples around the square must be reconstructed.
fn quartered_unit(square: Square) -> Choice {
    var unit = vec4(0, 0, (3 << LOG2_SHIFT) | QUARTERED | HAS_LEVELS, 0u);
    var cost = select(0, qp_delta_price(square), needs_qp(square));
    if thread < 5 {
        atomicStore(&quarter_costs[thread], select(0xffffffffu, 0u, thread == 4));
    }
    for (var quarter = 0u; quarter < 4; quarter++) {
        let probable = probable_modes(square, unit, quarter);
        gather_edges(square, quarter);
        try_quarter(square, unit, quarter, probable);
        let lowest = atomicLoad(&quarter_costs[quarter]);
        unit += vec4((lowest & 63) << (8 * quarter), 0, 0, signal_mode(lowest & 63, probable));
        cost += i32(lowest >> 6);
    }
    // The reconstruction takes as many rounds again, and is counted then.
    waves_taken += 3;
    cost += i32(atomicLoad(&quarter_costs[4])) + header_price(square, unit, vec4(0u)) - modes_price(unit.w, 4);
    workgroupBarrier();
    return Choice(unit, cost);
}
