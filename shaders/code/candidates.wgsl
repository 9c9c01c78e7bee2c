// The ways of predicting a square that are tried. They come in waves of up to eight, each built on the best so far.

// The merge candidates, and the hints. A half has those of its quarters, and the whole square's best motion.
const FIRST_WAVE = 0u;
// Stillness, the scout's motion, and each list of the leading motion alone and with the other list's hint.
const MIXING_WAVE = 1u;
// The leading motion, with one vector moved by a quarter of a sample. It repeats while it gains.
const NUDGING_WAVE = 2u;
// The best merged and the best written motion of a square whose earlier waves were only screened.
const FINAL_WAVE = 3u;
const INTRA_WAVE = 4u;
// The two ways of halving the square, with the largest transform.
const HALVED_WAVE = 5u;
// Those, and the best merged and the best written motion of the whole square, with four transform blocks.
const SPLIT_WAVE = 6u;
const WAVE_WIDTH = 8u;

// Four steps for each list. If the leader has one list, the other four go diagonally.
fn nudged_motion(leader: vec4u, index: u32) -> vec4u {
    let is_used = reference_of(leader, index >> 2) >= 0;
    let list = select(1 - (index >> 2), index >> 2, is_used);
    let way = 1 - 2 * i32(index & 1);
    let straight = select(vec2(way, 0), vec2(0, way), (index & 2) != 0);
    let mv = as_vector(packed_vector_of(leader, list)) + select(vec2(way, 1 - i32(index & 2)), straight, is_used);
    return one_list(list, reference_of(leader, list), pack_vector(mv)) + list_of(leader, 1 - list);
}

// Where a list of a candidate takes its motion from.
const NOWHERE = 0u;
const STILL = 1u;
const SEED = 2u;
const HINT = 3u;
const LEADER = 4u;

// A list of each candidate of the first and the mixing wave, a nibble for each.
fn source_of(wave: u32, index: u32, list: u32) -> u32 {
    let by_list = select(vec2(0x34042201u, 0x43402010u), vec2(0x03300000u, 0x30300000u), wave == FIRST_WAVE);
    return (select(by_list.x, by_list.y, list == 1) >> (4 * index)) & 15;
}

// Zero if a list that it needs is not there.
fn mixed_motion(square: Square, wave: u32, leader: vec4u, index: u32) -> vec4u {
    var motion = vec4(0u);
    var is_complete = true;
    /* unroll */ for (var list = 0u; list < 2; list++) {
        let source = source_of(wave, index, list);
        let found = select(seeded_motion(square), hinted_motion(square), source == HINT);
        let whole = select(select(found, leader, source == LEADER), both_lists(0, 0, 0), source == STILL);
        let part = select(list_of(whole, list), vec4(0u), source == NOWHERE);
        is_complete &= part.z != 0 || source == NOWHERE;
        motion += part;
    }
    return select(vec4(0u), motion, is_complete && any(motion != motion_of(leader)));
}

fn inter_candidate(square: Square, wave: u32, leader: vec4u, index: u32) -> vec4u {
    var unit: vec4u;
    var earlier_merges = picture.merge_candidates;
    if wave == FIRST_WAVE && index < 5 {
        unit = select(vec4(0u), as_merged(index), index < picture.merge_candidates);
        earlier_merges = min(index, earlier_merges);
    } else {
        if wave == NUDGING_WAVE {
            unit = nudged_motion(leader, index);
        } else if wave == FIRST_WAVE && sought_half() != WHOLE {
            unit = select(quarter_hint(square, sought_half(), index & 1), motion_of(leader_of(whole_standing).unit), index == 7);
        } else {
            unit = mixed_motion(square, wave, leader, index);
        }
        unit = as_explicit(unit);
    }
    var is_tried = false;
    /* unroll */ for (var other = 0u; other < 5; other++) {
        is_tried |= other < earlier_merges && all(merges[other] == motion_of(unit));
    }
    return select(vec4(0u), unit, !is_tried && is_within_reach(square, unit, 0) && is_within_reach(square, unit, 1));
}

// A candidate of the last two waves.
fn reshaped_candidate(square: Square, wave: u32, index: u32) -> vec4u {
    var unit = vec4(0u);
    if index < 2 && is_worth_halving(square) {
        unit = halved_candidate(square, index);
    } else if index / 2 == 1 && wave == SPLIT_WAVE && is_worth_splitting_transform(square) {
        unit = finalist(whole_standing, index % 2);
    }
    let split = select(0, SPLIT_TRANSFORM, wave == SPLIT_WAVE);
    return select(vec4(unit.xy, (unit.z & ~HAS_LEVELS) | split, unit.w), vec4(0u), is_intra(unit));
}

// The search's three modes, the three probable ones, planar and DC. A 32x32 square has only the likelier half.
fn intra_candidate(square: Square, index: u32) -> vec4u {
    let hinted = unpack4xU8(advice_for(square).intra);
    let probable = probable_modes(square, vec4(0u), 0);
    let modes = array(hinted.x, probable.x, hinted.y, PLANAR, probable.y, hinted.z, probable.z, DC);
    var mode = 0u;
    var earlier = vec2(0u);
    /* unroll */ for (var other = 0u; other < WAVE_WIDTH; other++) {
        mode = select(mode, modes[other], other == index);
        earlier |= select(vec2(0u), single_bit(modes[other]), other < index);
    }
    return select(as_intra(mode, probable), vec4(0u), has_bit(earlier, mode) || (square.depth == 1 && index >= 4));
}
