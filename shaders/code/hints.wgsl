// What the motion search has found for each of the CTU's 85 squares, as `PackedHint` lays it out.

const HINT_WORDS = 8u;
var<workgroup> hints: array<u32, 85 * HINT_WORDS>;

fn load_hints() {
    let ctu = origin / 64;
    let first = picture.hints + u32(ctu.y * ((launch.width + 63) / 64) + ctu.x) * 85 * HINT_WORDS;
    for (var word = thread; word < 85 * HINT_WORDS; word += THREADS) {
        hints[word] = memory[first + word];
    }
}

fn hint_word(square: Square, word: u32) -> u32 {
    let number = tiles_before(square.depth + 2) + (square.first_block >> (6 - 2 * square.depth));
    return hints[number * HINT_WORDS + word];
}

// The best motion in one list. Zero stands in for a vector that is out of reach, so every square has a candidate.
fn hinted_motion(square: Square, list: u32) -> vec4u {
    let motion = one_list(list, i32((hint_word(square, 7) >> (8 * list)) & 255), hint_word(square, list));
    return select(vec4(0, 0, motion.zw), motion, is_within_reach(square, motion, list));
}

fn hinted_inter_satd(square: Square) -> u32 {
    return min(min(hint_word(square, 2), hint_word(square, 3)), hint_word(square, 4));
}

fn hinted_intra_satd(square: Square) -> u32 {
    return hint_word(square, 5);
}

fn hinted_intra_modes(square: Square) -> vec3u {
    return unpack4xU8(hint_word(square, 6)).xyz;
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
