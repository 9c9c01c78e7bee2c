// What the motion search has found for each of the CTU's 85 squares, as `PackedHint` lays it out, and the scout's vectors.
//
// A picture that has not been searched has the scout's vectors for hints. All their SATDs are zero, so they advise
// neither for nor against a split or an intra mode.

const HINT_WORDS = 8u;
var<workgroup> hints: array<u32, 85 * HINT_WORDS>;

fn load_hints() {
    let ctu = origin / 64;
    let first = picture.hints + u32(ctu.y * ((launch.width + 63) / 64) + ctu.x) * 85 * HINT_WORDS;
    for (var word = thread; word < 85 * HINT_WORDS; word += THREADS) {
        hints[word] = 0;
        if picture.hints != 0 {
            hints[word] = memory[first + word];
        }
    }
}

fn hint_word(square: Square, word: u32) -> u32 {
    let number = tiles_before(square.depth + 2) + (square.first_block >> (6 - 2 * square.depth));
    return hints[number * HINT_WORDS + word];
}

// A motion in one list, to the reference that the search has this number for. Zero stands in for a vector that is out
// of reach, so every square has a candidate.
fn searched_motion(square: Square, list: u32, number: u32, packed: u32) -> vec4u {
    // Where both lists hold the same pictures, the search looks for the nearest in the first and the others in the second.
    let reference = number + select(0, picture.list_lengths[0], list == 1 && looks_back_only());
    let motion = select(vec4(0u), one_list(list, i32(reference), packed), list == 0 || has_two_lists());
    return select(vec4(0, 0, motion.zw), motion, is_within_reach(square, motion, list));
}

// The search's number for the first reference that it looks for in a list.
fn first_searched(list: u32) -> u32 {
    return list * select(picture.list_lengths[0], 1, looks_back_only());
}

// The scout's motion in one list, at the square's centre.
fn seeded_motion(square: Square, list: u32) -> vec4u {
    let blocks = (picture_size() + 15) / 16;
    let block = (block_corner(square.first_block) + (32 >> square.depth)) / 16;
    let packed = memory[picture.seeds + u32((i32(list) * blocks.y + block.y) * blocks.x + block.x)];
    return searched_motion(square, list, first_searched(list), packed);
}

// The best motion in one list.
fn hinted_motion(square: Square, list: u32) -> vec4u {
    if picture.hints == 0 {
        return seeded_motion(square, list);
    }
    return searched_motion(square, list, (hint_word(square, 7) >> (8 * list)) & 255, hint_word(square, list));
}

fn hinted_inter_satd(square: Square) -> u32 {
    return min(min(hint_word(square, 2), hint_word(square, 3)), hint_word(square, 4));
}

fn hinted_intra_satd(square: Square) -> u32 {
    return hint_word(square, 5);
}

fn hinted_intra_modes(square: Square) -> vec3u {
    return select(unpack4xU8(hint_word(square, 6)).xyz, vec3(DC, VERTICAL, HORIZONTAL), picture.hints == 0);
}

fn hinted_cost(square: Square) -> i32 {
    return satd_price(min(hinted_inter_satd(square), hinted_intra_satd(square)), square.first_block);
}

// How much less the quarters' residuals are likely to cost than the whole square's.
fn hinted_split_gain(square: Square) -> i32 {
    var gain = hinted_cost(square);
    /* unroll */ for (var quarter = 0u; quarter < 4; quarter++) {
        gain -= hinted_cost(Square(square.first_block + quarter * blocks_in(5 - square.depth), square.depth + 1));
    }
    return gain;
}
