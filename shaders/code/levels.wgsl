// Quantisation by rate and distortion. Each thread chooses the levels of its own 4x4 group, and the threads of a
// transform block then agree on where it ends.

// RDOQ only lowers levels, so it starts from nearly the nearest.
const ROUNDING = 56;
const NEVER = 0x7fffffff;

// For each transform block of the round, at its first thread: the groups with a coefficient worth a level, by scan order.
// A block of 64 groups takes the next word too.
var<workgroup> live_groups: array<atomic<u32>, THREADS>;
// Likewise: half of the most that it can gain, above six bits for the group that it must end in.
var<workgroup> endings: array<atomic<u32>, THREADS>;
// What each group gains if the block goes on past it.
var<workgroup> group_gains: array<i32, THREADS>;

// How a thread's block is coded.
struct BlockCoding {
    quantiser: Quantiser,
    order: u32,
    flag_context: u32,
}

// A thread's levels, and what they are worth.
struct Group {
    // Its place in the block's scan, and prevCsbf.
    number: u32,
    pattern: u32,
    // The scan positions that have a level, and those whose level is one less than the nearest.
    significant: u32,
    lowered: u32,
    // Whether the block has levels, and which group has its last.
    is_block_coded: bool,
    last_group: u32,
}

// The outcome of choosing a group's levels. Costs are changes from coding nothing.
struct GroupTrial {
    significant: u32,
    lowered: u32,
    inner_cost: i32,
    // If the block ends in this group: at which position, and what the group then costs.
    last: u32,
    ending_cost: i32,
}

// The value that the thread keeps in `work` for a sample of its tile.
fn kept(raster: u32) -> i32 {
    return i32(work[(raster >> 2) * THREADS + thread][raster & 3]);
}

fn raster_of(order: u32, position: u32) -> u32 {
    return nibble(tables[0].scans[order].xy, position);
}

// The scan positions whose nearest level is not zero.
fn live_positions(steps: Tile, order: u32) -> u32 {
    let positions = tables[0].scans[order].zw;
    var live = 0u;
    /* unroll */ for (var raster = 0u; raster < 16; raster++) {
        live |= u32(abs(steps[raster / 4][raster % 4]) >= STEP - ROUNDING) << nibble(positions, raster);
    }
    return live;
}

// Keeps, lowers or drops each level, and finds the best place to end.
fn optimise_group(role: Role, coding: BlockCoding, group: Group, live: u32) -> GroupTrial {
    let contexts = significance_contexts(role, coding.order, group.number, group.pattern);
    var trial = GroupTrial(0, 0, 0, 0, NEVER);
    var state = first_level_state(role, group.number);
    var change = 0;
    for (var left = live; left != 0; left ^= 1u << firstLeadingBit(left)) {
        let position = firstLeadingBit(left);
        let raster = raster_of(coding.order, position);
        let steps = abs(kept(raster));
        let nearest = (steps + ROUNDING) / STEP;
        var magnitude = u32(nearest);
        var cost = error_cost(steps - nearest * STEP, coding.quantiser.weight) + level_price(state, magnitude);
        if nearest > 1 {
            let lower = error_cost(steps - (nearest - 1) * STEP, coding.quantiser.weight) + level_price(state, magnitude - 1);
            magnitude -= u32(lower < cost);
            cost = min(cost, lower);
        }
        let bit = 1u << position;
        let flag = significance_price(contexts, bit, true) - significance_price(contexts, bit, false);
        cost += flag - error_cost(steps, coding.quantiser.weight);
        if cost < 0 {
            // Ending here drops the levels so far, which never pays if one of them is large. The last has no flag.
            if state.run > 0 {
                let flags = significance_price(contexts, bit - 1, false) - flag;
                let ending = last_price(role, last_prefixes(role, coding.order, raster)) + flags - change;
                trial.last = select(trial.last, position, ending < trial.ending_cost);
                trial.ending_cost = min(trial.ending_cost, ending);
            }
            trial.significant |= bit;
            trial.lowered |= u32(magnitude < u32(nearest)) << position;
            state = after_level(state, magnitude);
            change += cost;
        }
    }
    trial.ending_cost += change;
    trial.inner_cost = change + significance_price(contexts, 0xffff, false);
    return trial;
}

// The sum of the gains of a block's groups before `number`. The first group is written even if it is empty.
fn gain_before(first_thread: u32, groups: vec2u, number: u32) -> i32 {
    var gain = 0;
    for (var left = groups | vec2(1u, 0u); any(left != vec2(0u)) && lowest_bit(left) < number; left = without_lowest_bit(left)) {
        gain += group_gains[first_thread + lowest_bit(left)];
    }
    return gain;
}

// A barrier must come between this and the choice of the block's levels.
fn forget_groups() {
    atomicStore(&live_groups[thread], 0);
}

// Chooses the levels of coefficients that are in steps, for all threads. It leaves each tile of those in `work`.
fn choose_levels(role: Role, takes_part: bool, coding: BlockCoding, steps: Tile) -> Group {
    let first_thread = thread - role.index;
    let table = select(tiles_before(role.log2), 85u, coding.order == HORIZONTAL_SCAN && role.log2 == 3);
    let numbers = unpack4xU8(tables[0].groups[table + role.index]);
    var group = Group(numbers.x, 0, 0, 0, false, 0);
    var live = 0u;
    if takes_part {
        live = live_positions(steps, coding.order);
        atomicOr(&live_groups[first_thread + group.number / 32], u32(live != 0) << (group.number % 32));
    }
    if role.index == 0 {
        atomicStore(&endings[first_thread], 0);
    }
    workgroupBarrier();

    let has_second_word = u32(role.log2 == 5);
    let groups = vec2(atomicLoad(&live_groups[first_thread]), has_second_word * atomicLoad(&live_groups[first_thread + has_second_word]));
    group.pattern = u32(has_bit(groups, numbers.y)) + 2 * u32(has_bit(groups, numbers.z));
    var trial = GroupTrial();
    var inner_gain = 0;
    if live != 0 || (group.number == 0 && any(groups != vec2(0u))) {
        /* unroll */ for (var y = 0u; y < 4; y++) {
            work[y * THREADS + thread] = vec4u(steps[y]);
        }
        trial = optimise_group(role, coding, group, live);
        let context = coded_group_context(role, group.pattern);
        inner_gain = select(max(bin(context, false) - bin(context, true) - trial.inner_cost, 0), -trial.inner_cost, group.number == 0);
        group_gains[first_thread + group.number] = inner_gain;
    }
    workgroupBarrier();

    if trial.significant != 0 {
        let empty_flags = bins(coded_group_context(role, 0), false, max(group.number, 1u) - 1);
        let gain = gain_before(first_thread, groups, group.number) - empty_flags - trial.ending_cost;
        if gain > max(bin(coding.flag_context, true) - bin(coding.flag_context, false), 1) {
            atomicMax(&endings[first_thread], (u32(gain / 2) << 6) | group.number);
        }
    }
    workgroupBarrier();

    let ending = atomicLoad(&endings[first_thread]);
    group.is_block_coded = ending != 0;
    group.last_group = ending & 63;
    group.lowered = trial.lowered;
    if ending != 0 && group.number == group.last_group {
        group.significant = trial.significant & ((2u << trial.last) - 1);
    } else if group.number < group.last_group && (inner_gain > 0 || group.number == 0) {
        group.significant = trial.significant;
    }
    return group;
}
