// The ways of predicting a square that are tried. They come in waves of up to eight, each built on the best so far.

// The merge candidates, and the hints.
const FIRST_WAVE = 0u;
// The leading motion, with one vector moved by a quarter of a sample. It repeats while it gains.
const NUDGING_WAVE = 1u;
// The best merged and the best written motion of a square whose earlier waves were only screened.
const FINAL_WAVE = 2u;
const INTRA_WAVE = 3u;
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

fn inter_candidate(square: Square, wave: u32, leader: vec4u, index: u32) -> vec4u {
    var unit: vec4u;
    var earlier_merges = picture.merge_candidates;
    if wave == FIRST_WAVE && index < 5 {
        unit = select(vec4(0u), as_merged(index), index < picture.merge_candidates);
        earlier_merges = min(index, earlier_merges);
    } else {
        if wave == FIRST_WAVE {
            unit = select(vec4(0u), hinted_motion(square, 0), index != 7) + select(vec4(0u), hinted_motion(square, 1), index != 6);
        } else {
            unit = nudged_motion(leader, index);
        }
        unit = as_explicit(unit);
    }
    var is_tried = false;
    /* unroll */ for (var other = 0u; other < 5; other++) {
        is_tried |= other < earlier_merges && all(merges[other] == motion_of(unit));
    }
    return select(vec4(0u), unit, !is_tried && is_within_reach(square, unit, 0) && is_within_reach(square, unit, 1));
}

// The search's three modes, the three probable ones, planar and DC. A 32x32 square has only the likelier half.
fn intra_candidate(square: Square, index: u32) -> vec4u {
    let hinted = hinted_intra_modes(square);
    let probable = probable_modes(square);
    let modes = array(hinted.x, probable.x, hinted.y, PLANAR, probable.y, hinted.z, probable.z, DC);
    var mode = 0u;
    var earlier = vec2(0u);
    /* unroll */ for (var other = 0u; other < WAVE_WIDTH; other++) {
        mode = select(mode, modes[other], other == index);
        earlier |= select(vec2(0u), single_bit(modes[other]), other < index);
    }
    return select(as_intra(mode, probable), vec4(0u), has_bit(earlier, mode) || (square.depth == 1 && index >= 4));
}
