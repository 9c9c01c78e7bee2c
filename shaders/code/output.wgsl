// What a CTU leaves behind: its decisions for the host, and its blocks for its neighbours.
//
// Each row of CTUs appends to a ring of its own, which the host empties. A CTU writes the mask of its coded groups, then
// three words for each unit or half of one in z-order, then eight words for each coded group.

// How many words the CTU has added to its row's output.
var<workgroup> output_words: u32;

// A bit for each block that starts a unit or a half, and the first unit with levels in each quantisation group.
var<workgroup> unit_starts: array<atomic<u32>, 2>;
var<workgroup> first_coded: array<atomic<u32>, 4>;

// Whether a plane has levels in the square of this size that holds a block.
fn has_coded_groups(plane: u32, block: u32, log2: u32) -> bool {
    let first = first_group_of(plane, block & ~(blocks_in(log2) - 1));
    let count = blocks_in(log2) << select(0u, 2u, plane == 0);
    var bits = 0u;
    for (var word = first / 32; 32 * word < first + count; word++) {
        bits |= atomicLoad(&coded_groups[word]);
    }
    return ((bits >> (first % 32)) << (32 - min(count, 32u))) != 0;
}

// A bit for each quarter of a unit's block, if the luma transform block over it has levels.
fn coded_quarters(unit: vec4u, block: u32) -> u32 {
    let own = (atomicLoad(&coded_groups[block / 8]) >> (block % 8 * 4)) & 15;
    return select(15 * u32(has_coded_groups(0, block, transform_log2(unit))), own, has_smallest_transform(unit));
}

fn find_units() {
    if thread < 4 {
        atomicStore(&unit_starts[thread % 2], 0);
        atomicStore(&first_coded[thread], 64);
    }
    workgroupBarrier();
    if thread < 64 && starts_unit(thread) {
        let unit = unit_at(block_place(thread));
        let second = thread + blocks_before_second_half(unit);
        atomicOr(&unit_starts[thread / 32], 1u << (thread % 32));
        atomicOr(&unit_starts[second / 32], 1u << (second % 32));
        let log2 = unit_log2(unit);
        if has_coded_groups(0, thread, log2) || has_coded_groups(1, thread, log2) || has_coded_groups(2, thread, log2) {
            atomicMin(&first_coded[thread / 16], thread);
        }
    }
    workgroupBarrier();
}

// QpY of a block, given the predicted QP of each group: units before a group's first levels keep the predicted one.
fn decoded_qp(predicted: vec4i, block: u32) -> i32 {
    return select(predicted[block / 16], qp_of(block, 5), block >= atomicLoad(&first_coded[block / 16]));
}

// QpY of a block as a decoder derives it (8.6.1), and qPY_PREV after the CTU.
fn derive_qp(block: u32) -> vec2i {
    if unit_log2(unit_at(vec2(0))) == 6 {
        return vec2(select(qps[0], qps[5], atomicLoad(&first_coded[0]) == 0));
    }
    var predicted = vec4(0);
    var previous = qps[0];
    /* unroll */ for (var group = 0u; group < 4; group++) {
        let place = block_place(16 * group);
        if is_in_picture(origin + 8 * place) {
            let left = select(previous, decoded_qp(predicted, block_number(place - vec2(1, 0))), place.x > 0);
            let above = select(previous, decoded_qp(predicted, block_number(place - vec2(0, 1))), place.y > 0);
            predicted[group] = (left + above + 1) >> 1;
            previous = decoded_qp(predicted, 16 * group + 15);
        }
    }
    return vec2(decoded_qp(predicted, block), previous);
}

// How many coded groups come before this one.
fn coded_groups_before(group: u32) -> u32 {
    var count = 0u;
    /* unroll */ for (var word = 0u; word < GROUP_MASK_WORDS; word++) {
        let below = select(select(0u, (1u << (group % 32)) - 1, word == group / 32), 0xffffffffu, word < group / 32);
        count += countOneBits(atomicLoad(&coded_groups[word]) & below);
    }
    return count;
}

// `earlier` is how many words the row writes before this one.
fn output(earlier: u32, value: u32) {
    memory[picture.output + u32(origin.y / 64) * launch.ring_words + (earlier & (launch.ring_words - 1))] = value;
}

fn write_levels(first_word: u32) {
    for (var group = thread; group < 32 * GROUP_MASK_WORDS; group += THREADS) {
        if ((atomicLoad(&coded_groups[group / 32]) >> (group % 32)) & 1) == 1 {
            let start = first_word + 8 * coded_groups_before(group);
            /* unroll */ for (var word = 0u; word < 8; word++) {
                output(start + word, memory[level_words(group) + word]);
            }
        }
    }
}

fn write_decisions() {
    let row = origin.y / 64;
    let start = written_words(picture.counters + 2 * u32(row));
    find_units();
    let starts = vec2(atomicLoad(&unit_starts[0]), atomicLoad(&unit_starts[1]));
    let header_words = GROUP_MASK_WORDS + 3 * (countOneBits(starts.x) + countOneBits(starts.y));
    write_levels(start + header_words);
    if thread < GROUP_MASK_WORDS {
        output(start + thread, atomicLoad(&coded_groups[thread]));
    }
    let block = thread % 64;
    let place = block_place(block);
    let unit = unit_at(place);
    let derived = derive_qp(block);
    share_samples();
    if thread < 64 && is_in_picture(block_corner(block)) {
        if has_bit(starts, block) {
            let earlier = countOneBits(starts & select(vec2((1u << (block % 32)) - 1, 0), vec2(0xffffffffu, (1u << (block % 32)) - 1), block >= 32));
            let word = start + GROUP_MASK_WORDS + 3 * (earlier.x + earlier.y);
            output(word, unit.x);
            output(word + 1, unit.y);
            output(word + 2, unit.z | (u32(qp_of(block, unit_log2(unit))) << QP_SHIFT));
        }
        // Deblocking goes by the QP that a decoder derives, which need not be the one that the unit was given.
        let extra = (u32(derived.x) << QP_SHIFT) | (coded_quarters(unit, block) << CODED_SHIFT);
        let word = block_word(place);
        memory[word] = unit.x;
        memory[word + 1] = unit.y;
        memory[word + 2] = unit.z | extra;
        near[near_index(place)] = vec4(unit.xy, unit.z | extra, 0);
    }
    if thread == 0 {
        output_words = header_words + 8 * coded_groups_before(32 * GROUP_MASK_WORDS);
        memory[row_state(row) + CONTEXTS] = u32(derived.y);
    }
    workgroupBarrier();
}
