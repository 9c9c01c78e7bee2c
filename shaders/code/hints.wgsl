// What the motion search and the scout have found for each of the CTU's 85 squares. It is worked out for all of them at
// once, since one square's waves have few threads to do it with.
//
// A picture that has not been searched has the scout's vectors for hints. All their SATDs are zero, so they advise
// neither for nor against a split or an intra mode.

const SQUARES = 85u;
// In a `PackedHint`.
const HINT_WORDS = 8u;

// What a square's residual is likely to cost, and how much less those of its quarters are.
struct Advice {
    cost: i32,
    split_gain: i32,
    // A byte for each of three modes, and above them whether intra prediction comes near.
    intra: u32,
}

var<workgroup> advice: array<Advice, SQUARES>;
// The search's best motion in both lists for each square, and then the scout's at its centre.
var<workgroup> found_motions: array<vec4u, 2 * SQUARES>;

fn number_of(square: Square) -> u32 {
    return tiles_before(square.depth + 2) + (square.first_block >> (6 - 2 * square.depth));
}

fn numbered_square(number: u32) -> Square {
    let depth = firstLeadingBit(3 * number + 1) / 2;
    return Square((number - tiles_before(depth + 2)) << (6 - 2 * depth), depth);
}

fn hint_word(number: u32, word: u32) -> u32 {
    let ctu = u32(origin.y / 64 * ctu_counts().x + origin.x / 64);
    return select(0, memory[picture.hints + u32(picture.hints != 0) * ((ctu * SQUARES + number) * HINT_WORDS + word)], picture.hints != 0);
}

// A motion in one list, to the reference that the search has this number for. Zero stands in for a vector that is out
// of reach, so every square has a candidate.
fn searched_motion(square: Square, list: u32, number: u32, packed: u32) -> vec4u {
    // Where both lists hold the same pictures, the search looks for the nearest in the first and the others in the second.
    let reference = number + select(0, picture.list_lengths[0], list == 1 && looks_back_only());
    let motion = select(vec4(0u), one_list(list, i32(reference), packed), list == 0 || has_two_lists());
    return select(vec4(0, 0, motion.zw), motion, is_within_reach(square, motion, list));
}

// That to the first reference that the search looks for in the list.
fn scouted_motion(square: Square, list: u32) -> vec4u {
    let blocks = (picture_size() + 15) / 16;
    let block = (block_corner(square.first_block) + (32 >> square.depth)) / 16;
    let packed = memory[picture.seeds + u32((i32(list) * blocks.y + block.y) * blocks.x + block.x)];
    return searched_motion(square, list, list * select(picture.list_lengths[0], 1, looks_back_only()), packed);
}

fn load_motions() {
    let number = thread % SQUARES;
    let square = numbered_square(number);
    if thread < 2 * SQUARES && is_whole_in_picture(square) && !is_intra_picture() {
        var motion = vec4(0u);
        /* unroll */ for (var list = 0u; list < 2; list++) {
            if thread < SQUARES && picture.hints != 0 {
                motion += searched_motion(square, list, (hint_word(number, 7) >> (8 * list)) & 255, hint_word(number, list));
            } else {
                motion += scouted_motion(square, list);
            }
        }
        found_motions[thread] = motion;
    }
}

fn inter_satd(number: u32) -> u32 {
    return min(min(hint_word(number, 2), hint_word(number, 3)), hint_word(number, 4));
}

fn likely_cost(number: u32) -> i32 {
    return satd_price(min(inter_satd(number), hint_word(number, 5)), numbered_square(number).first_block);
}

// The quantisers must be known.
fn load_advice() {
    if thread < SQUARES {
        let is_intra_near = hint_word(thread, 5) <= (inter_satd(thread) * u32(picture.effort.intra_share)) >> 8;
        let modes = select(hint_word(thread, 6) & 0xffffff, DC | (VERTICAL << 8) | (HORIZONTAL << 16), picture.hints == 0);
        advice[thread] = Advice(likely_cost(thread), 0, modes | (u32(is_intra_near) << 24));
    }
    workgroupBarrier();
    if thread < SQUARES / 4 {
        let first = 4 * thread + 1;
        advice[thread].split_gain = advice[thread].cost - advice[first].cost - advice[first + 1].cost - advice[first + 2].cost - advice[first + 3].cost;
    }
    workgroupBarrier();
}

fn advice_for(square: Square) -> Advice {
    return advice[number_of(square)];
}

fn hinted_motion(square: Square) -> vec4u {
    return found_motions[number_of(square)];
}

fn seeded_motion(square: Square) -> vec4u {
    return found_motions[SQUARES + number_of(square)];
}
