// Codes decided units for good: keeps their levels, and does what a decoder does with them (8.6).
//
// Only intra prediction reads a neighbour's samples, so units wait until an intra trial needs them or the CTU ends. The
// inter units of each size then share their rounds.

// The blocks before this one are reconstructed.
var<private> reconstructed: u32;

// The first blocks of the waiting inter transform units of 8x8, 16x16 and 32x32, and how many each size has.
var<workgroup> waiting: array<u32, 3 * 64>;
var<workgroup> waiting_counts: array<atomic<u32>, 3>;
// A bit for each block that starts a waiting intra unit.
var<workgroup> waiting_intra: array<atomic<u32>, 2>;

// A bit for each group of levels in the CTU: 256 of luma and 64 of each chroma plane. A transform block's groups are in
// scan order, from where its first block has its own.
const GROUP_MASK_WORDS = 12u;
var<workgroup> coded_groups: array<atomic<u32>, GROUP_MASK_WORDS>;

fn first_group_of(plane: u32, block: u32) -> u32 {
    return select(192 + 64 * plane + block, 4 * block, plane == 0);
}

// Where a group's 16 levels wait for the end of the CTU.
fn level_words(group: u32) -> u32 {
    return row_state(origin.y / 64) + CONTEXTS + 1 + 8 * group;
}

fn forget_levels() {
    if thread < GROUP_MASK_WORDS {
        atomicStore(&coded_groups[thread], 0);
    }
    if thread < 32 {
        forget_texture(RECONSTRUCTED_TEXTURES + thread);
    }
}

fn magnitude_at(group: Group, position: u32, steps: i32) -> i32 {
    return i32((group.significant >> position) & 1) * ((abs(steps) + ROUNDING) / STEP - i32((group.lowered >> position) & 1));
}

// About what raising a level from this magnitude adds.
fn rise_price(magnitude: i32) -> i32 {
    return select(select(BIT, 2 * BIT, magnitude == 1), 16 * BIT / 5, magnitude == 0);
}

// A group whose levels are far enough apart hides its first sign in their parity (7.3.8.11). Returns the position and
// the cheapest change of magnitude that makes the parity right, which may be none.
fn parity_change(coding: BlockCoding, group: Group) -> vec2i {
    let first = firstTrailingBit(group.significant);
    let last = firstLeadingBit(group.significant);
    if picture.sign_hiding == 0 || last - first <= 3 {
        return vec2(0);
    }
    let is_negative = kept(raster_of(coding.order, first)) < 0;
    var parity = i32(is_negative);
    var change = vec2(0);
    var lowest = NEVER;
    for (var position = 0u; position <= select(15, last, group.number == group.last_group); position++) {
        let steps = kept(raster_of(coding.order, position));
        let magnitude = magnitude_at(group, position, steps);
        let error = abs(steps) - magnitude * STEP;
        let now = error_cost(error, coding.quantiser.weight);
        let up = error_cost(error - STEP, coding.quantiser.weight) - now + rise_price(magnitude);
        let down = error_cost(error + STEP, coding.quantiser.weight) - now - rise_price(magnitude - 1);
        if (position >= first || (steps < 0) == is_negative) && up < lowest {
            lowest = up;
            change = vec2(i32(position), 1);
        }
        if magnitude > i32(position == first) && down < lowest {
            lowest = down;
            change = vec2(i32(position), -1);
        }
        parity ^= magnitude & 1;
    }
    return vec2(change.x, change.y * parity);
}

// Turns the thread's coefficients in `work` into its levels, and stores those in scan order at `first_word`.
fn settle_levels(role: Role, coding: BlockCoding, group: Group, first_word: u32) {
    let change = parity_change(coding, group);
    var state = first_level_state(role, group.number);
    var pair = 0u;
    for (var position = 15; position >= 0; position--) {
        let raster = raster_of(coding.order, u32(position));
        let steps = kept(raster);
        let magnitude = magnitude_at(group, u32(position), steps) + select(0, change.y, position == change.x);
        let level = u32(select(magnitude, -magnitude, steps < 0));
        work[(raster >> 2) * THREADS + thread][raster & 3] = level;
        pair = (pair << 16) | (level & 0xffff);
        if (position & 1) == 0 {
            memory[first_word + u32(position / 2)] = pair;
        }
        if magnitude > 0 {
            level_price(state, u32(magnitude));
            state = after_level(state, u32(magnitude));
        }
    }
}

// Counts the bins that say where a block's levels are.
fn count_significance(role: Role, coding: BlockCoding, group: Group) {
    if role.index == 0 {
        bin(coding.flag_context, group.is_block_coded);
    }
    var flagged = select(0u, 0xffffu, group.significant != 0 || group.number < min(group.last_group, 1u));
    if group.significant != 0 && group.number == group.last_group {
        let last = firstLeadingBit(group.significant);
        let prefixes = last_prefixes(role, coding.order, raster_of(coding.order, last));
        last_coordinate_price(role.plane == 0, role.log2, 0, prefixes.x);
        last_coordinate_price(role.plane == 0, role.log2, 1, prefixes.y);
        flagged = (1u << last) - 1;
    } else if group.number > 0 && group.number < group.last_group {
        bin(coded_group_context(role, group.pattern), group.significant != 0);
    }
    if flagged != 0 {
        let contexts = significance_contexts(role, coding.order, group.number, group.pattern);
        significance_price(contexts, flagged & group.significant, true);
        significance_price(contexts, flagged & ~group.significant, false);
    }
}

// 8.6.3.
fn scaled_levels(role: Role, quantiser: Quantiser, levels: Tile) -> Tile {
    let scale = quantiser.scale << (quantiser.octave + 4);
    let shift = role.log2 + DEPTH - 5;
    var tile: Tile;
    /* unroll */ for (var y = 0u; y < 4; y++) {
        tile[y] = clamp((levels[y] * scale + (1 << (shift - 1))) >> vec4(shift), vec4(-32768), vec4(32767));
    }
    return tile;
}

// One round, in which the thread has a tile of the transform unit at `block` if it takes part.
fn reconstruct_round(given: Role, takes_part: bool, block: u32) {
    let unit = unit_at(tile_block(given, block));
    let role = role_in_unit(given, unit);
    let at = tile_position(role, block);
    let has_levels = takes_part && (unit.z & HAS_LEVELS) != 0;
    var prediction: Rows;
    var residual = Tile();
    if takes_part {
        prediction = predict_tile(role, unit, block);
        residual = residual_of(load_tile(picture.source, role.plane, at), prediction);
        add_texture(RECONSTRUCTED_TEXTURES + role.slot, role.plane, prediction, residual);
    }
    forget_groups();
    let transformed = forward_transform(role, has_levels, residual);
    let texture = summed_texture(RECONSTRUCTED_TEXTURES + role.slot);
    let quantiser = with_texture(quantiser_for(block, unit_log2(unit), role.plane), role.plane, texture);
    let coding = BlockCoding(quantiser, scan_order(role, unit), coded_block_context(role.plane, unit));
    let group = choose_levels(role, has_levels, coding, leaning(role, texture, in_steps(quantiser, role.log2, transformed)));
    let number = first_group_of(role.plane, block) + group.number + role.quarter;
    var coefficients = Tile();
    counts_bins = true;
    if has_levels {
        count_significance(role, coding, group);
    }
    if group.significant != 0 {
        settle_levels(role, coding, group, level_words(number));
        /* unroll */ for (var y = 0u; y < 4; y++) {
            coefficients[y] = vec4i(work[y * THREADS + thread]);
        }
        coefficients = scaled_levels(role, quantiser, coefficients);
        atomicOr(&coded_groups[number / 32], 1u << (number % 32));
    } else if takes_part {
        // Smaller units that lost to this one may have had levels here.
        atomicAnd(&coded_groups[number / 32], ~(1u << (number % 32)));
    }
    counts_bins = false;
    if thread < 32 {
        forget_texture(RECONSTRUCTED_TEXTURES + thread);
    }
    workgroupBarrier();
    let decoded = inverse_transform(role, group.is_block_coded, coefficients);
    if takes_part {
        store_tile(picture.samples, role.plane, at, with_residual(prediction, decoded));
    }
    share_samples();
}

// Sorts the transform units from `reconstructed` up to block `end` by kind.
fn list_waiting_units(end: u32) {
    if thread < 3 {
        atomicStore(&waiting_counts[thread], 0);
        atomicStore(&waiting_intra[thread % 2], 0);
    }
    workgroupBarrier();
    if thread >= reconstructed && thread < end && is_in_picture(block_corner(thread)) {
        let unit = unit_at(block_place(thread));
        let size = transform_log2(unit) - 3;
        if thread % blocks_in(size + 3) == 0 {
            if is_intra(unit) {
                atomicOr(&waiting_intra[thread / 32], 1u << (thread % 32));
            } else {
                waiting[64 * size + atomicAdd(&waiting_counts[size], 1)] = thread;
            }
        }
    }
    workgroupBarrier();
}

// Reconstructs all decided units before block `end`: the inter units by size, and then the intra units in order.
fn reconstruct_up_to(end: u32) {
    if reconstructed >= end {
        return;
    }
    list_waiting_units(end);
    var intra = vec2(atomicLoad(&waiting_intra[0]), atomicLoad(&waiting_intra[1]));
    var size = 0u;
    var done = 0u;
    var quarter = 0u;
    loop {
        while size < 3 && done >= atomicLoad(&waiting_counts[min(size, 2u)]) {
            size++;
            done = 0;
        }
        var role: Role;
        var takes_part: bool;
        var block: u32;
        if size < 3 {
            role = role_in_round(size + 3);
            takes_part = done + role.slot < atomicLoad(&waiting_counts[size]);
            block = waiting[64 * size + select(done, done + role.slot, takes_part)];
            done += slots_for(size + 3);
        } else if any(intra != vec2(0u)) {
            block = lowest_bit(intra);
            let unit = unit_at(block_place(block));
            gather_edges(Square(block, 6 - unit_log2(unit)), select(WHOLE, quarter, is_quartered(unit)));
            role = role_in_round(unit_log2(unit));
            takes_part = role.slot == 0;
            if is_quartered(unit) {
                role = role_in_quarter(quarter);
                takes_part = thread == 0 || (role.plane > 0 && role.slot == 0 && quarter == 0);
                quarter = (quarter + 1) % 4;
            }
            intra = select(intra, without_lowest_bit(intra), quarter == 0);
        } else {
            break;
        }
        reconstruct_round(role, takes_part, block);
        waves_taken++;
    }
    reconstructed = end;
    workgroupBarrier();
}
