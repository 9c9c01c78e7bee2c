// The price of residual_coding() (7.3.8.11), by the contexts of 9.3.4.2.3 to 9.3.4.2.7.
//
// Groups are priced side by side, so a few contexts are approximate: a group does not know whether the one before it had
// a level above one, and every scan and size has the significance contexts of a large block's diagonal scan.

const DIAGONAL_SCAN = 0u;
const HORIZONTAL_SCAN = 1u;
const VERTICAL_SCAN = 2u;

// The price of one coordinate of the last position: by luma or chroma, the size, the axis and the prefix.
var<workgroup> last_prices: array<i32, 140>;

// The contexts of sig_coeff_flag in a group.
struct Significance {
    // The scan positions of each of three contexts that follow `first`, and those of the block's DC.
    positions: vec4u,
    first: u32,
    dc: u32,
}

// Where the coding of a group's magnitudes stands. Levels come from the last to the first.
struct LevelState {
    context_set: u32,
    // greater1Ctx: zero once a level above one has been flagged.
    run: u32,
    count: u32,
    rice: u32,
}

// 7.4.9.11.
fn scan_order(role: Role, unit: vec4u) -> u32 {
    let mode = select(DC, intra_mode(unit, role.quarter), unit_log2(unit) == 3);
    return select(select(DIAGONAL_SCAN, HORIZONTAL_SCAN, mode >= 22 && mode <= 30), VERTICAL_SCAN, mode >= 6 && mode <= 14);
}

fn nibble(words: vec2u, index: u32) -> u32 {
    return (select(words.x, words.y, index >= 8) >> (4 * (index & 7))) & 15;
}

// `pattern` is prevCsbf: one if the group to the right is coded, plus two if the one below is.
fn significance_contexts(role: Role, order: u32, group: u32, pattern: u32) -> Significance {
    let by_right = select(vec2(0x003eu, 0x0001u), vec2(0x1112u, 0x0225u), (pattern & 1) != 0);
    let near_corner = select(by_right, select(vec2(0x0494u, 0x004bu), vec2(0u, 0xffffu), pattern == 3), pattern >= 2);
    let dc = u32(group == 0);
    let positions = vec3(0xffff & ~(near_corner.x | near_corner.y), near_corner) & vec3(~dc);
    let by_size = select(21u, select(select(15u, 9u, order == DIAGONAL_SCAN), 3u, role.log2 == 2), role.log2 <= 3);
    let of_luma = by_size + select(3u, 0u, group == 0);
    let of_chroma = 27 + select(select(12u, 9u, role.log2 == 3), 3u, role.log2 == 2);
    let is_luma = role.plane == 0;
    return Significance(vec4(positions, dc), SIGNIFICANT + select(of_chroma, of_luma, is_luma), SIGNIFICANT + select(27u, 0u, is_luma));
}

// The flags of some scan positions, all with the same value.
fn significance_price(contexts: Significance, positions: u32, value: bool) -> i32 {
    let counts = countOneBits(contexts.positions & vec4(positions));
    return bins(contexts.first, value, counts.x) + bins(contexts.first + 1, value, counts.y)
        + bins(contexts.first + 2, value, counts.z) + bins(contexts.dc, value, counts.w);
}

fn coded_group_context(role: Role, pattern: u32) -> u32 {
    return CODED_GROUP + u32(pattern != 0) + select(2u, 0u, role.plane == 0);
}

fn coded_block_context(plane: u32, unit: vec4u) -> u32 {
    let depth = unit_log2(unit) - transform_log2(unit);
    return select(CBF_CHROMA + depth, CBF_LUMA + 1 - depth - u32(is_quartered(unit) || has_smallest_transform(unit)), plane == 0);
}

fn first_level_state(role: Role, group: u32) -> LevelState {
    return LevelState(select(4u, select(2u, 0u, group == 0), role.plane == 0), 1, 0, 0);
}

// A level's magnitude and its sign.
fn level_price(state: LevelState, magnitude: u32) -> i32 {
    var price = BIT;
    var base = 1u;
    if state.count < 8 {
        price += bin(GREATER1 + 4 * state.context_set + state.run, magnitude > 1);
        base = 2 + u32(state.run > 0);
        if magnitude > 1 && state.run > 0 {
            price += bin(GREATER2 + state.context_set, magnitude > 2);
        }
    }
    if magnitude >= base {
        // coeff_abs_level_remaining (9.3.3.11).
        let prefix = (magnitude - base) >> state.rice;
        price += BIT * i32(state.rice + select(prefix + 1, 4 + 2 * firstLeadingBit(prefix - 2), prefix >= 4));
    }
    return price;
}

fn after_level(state: LevelState, magnitude: u32) -> LevelState {
    let run = select(min(state.run + 1, 3u), 0u, magnitude > 1 || state.run == 0);
    return LevelState(state.context_set, run, state.count + 1, min(state.rice + u32(magnitude > (3u << state.rice)), 4u));
}

// last_sig_coeff_x_prefix or its twin.
fn last_prefix(coordinate: u32) -> u32 {
    let suffix_length = firstLeadingBit(coordinate | 2) - 1;
    return 2 * suffix_length + (coordinate >> suffix_length);
}

// A prefix and its suffix.
fn last_coordinate_price(is_luma: bool, log2: u32, axis: u32, prefix: u32) -> i32 {
    let first = select(LAST_X, LAST_Y, axis == 1) + select(15u, 3 * (log2 - 2) + ((log2 - 1) >> 2), is_luma);
    let shift = select(log2 - 2, (log2 + 1) >> 2, is_luma);
    var price = BIT * max(i32(prefix / 2) - 1, 0);
    for (var index = 0u; index < min(prefix + 1, 2 * log2 - 1); index++) {
        price += bin(first + (index >> shift), index < prefix);
    }
    return price;
}

fn tabulate_last_prices() {
    if thread < 140 {
        let is_luma = thread < 80;
        let log2 = thread % 80 / 20 + 2;
        last_prices[thread] = last_coordinate_price(is_luma, log2, thread / 10 % 2, thread % 10);
    }
}

// The two prefixes that name a sample of the thread's tile as the last.
fn last_prefixes(role: Role, order: u32, raster: u32) -> vec2u {
    let at = 4 * role.tile + vec2(raster & 3, raster >> 2);
    let prefixes = vec2(last_prefix(at.x), last_prefix(at.y));
    return select(prefixes, prefixes.yx, order == VERTICAL_SCAN);
}

fn last_price(role: Role, prefixes: vec2u) -> i32 {
    let first = 20 * select(role.log2 + 2, role.log2 - 2, role.plane == 0);
    return last_prices[first + prefixes.x] + last_prices[first + 10 + prefixes.y];
}
