// Motion-compensated prediction of a 4x4 tile (8.5.3.3). Each thread interpolates its own tile, in registers.

// Keeps every vector, and every difference of two, well within 16 bits.
const LONGEST_VECTOR = 8000;
// How far past a block its filter taps reach, plus how far the deblocked picture lags behind the coded one.
const READ_MARGIN = 16;

// The low word of a pair that is shifted right by less than a word.
fn funnel_right(low: u32, high: u32, bits: u32) -> u32 {
    return (low >> bits) | ((high << 1) << (31 - bits));
}

// Four neighbouring results of an 8-tap filter, over the 11 samples that start `bits` into a word.
// Dot products take signed bytes, so each sample is less 128, and each result less 8192.
fn filter_row(word: u32, bits: u32, taps: vec2u) -> vec4i {
    let words = vec4(memory[word], memory[word + 1], memory[word + 2], memory[word + 3]);
    let first = funnel_right(words.x, words.y, bits) ^ 0x80808080;
    let second = funnel_right(words.y, words.z, bits) ^ 0x80808080;
    let third = funnel_right(words.z, words.w, bits) ^ 0x80808080;
    var row = vec4(dot4I8Packed(first, taps.x) + dot4I8Packed(second, taps.y), 0, 0, 0);
    /* unroll */ for (var x = 0u; x < 3; x++) {
        // The taps move along, since they are the same for every row.
        let back = 24 - 8 * x;
        row[x + 1] = dot4I8Packed(first, taps.x << (8 * x + 8)) + dot4I8Packed(second, funnel_right(taps.x, taps.y, back))
            + dot4I8Packed(third, taps.y >> back);
    }
    return row;
}

// A tile of one reference at 14 bits, less 8192. Chroma's four taps are the middle of eight, so one code serves both.
fn interpolate(planes: u32, plane: u32, at: vec2i, mv: vec2i) -> Tile {
    let fraction_bits = 2 + min(plane, 1u);
    let phase = (mv & vec2((1 << fraction_bits) - 1)) + select(0, 4, plane > 0);
    let corner = clamp(at + (mv >> vec2(fraction_bits)) - 3, vec2(3 - PADDING), in_plane(picture_size(), plane) + 1);
    // The masks change nothing, but show that no sum wraps, so the four loads of a row share one address.
    let first = word_of(planes, plane, corner) & 0x7fffffff;
    let stride = stride_of(plane) & 0xffff;
    let across = tables[0].filters[phase.x];
    let down = tables[0].filters[phase.y];
    var rows: array<vec4i, 11>;
    /* unroll */ for (var y = 0u; y < 11; y++) {
        rows[y] = filter_row(first + y * stride, 8 * u32(corner.x & 3), across);
    }
    let upper = unpack4xI8(down.x);
    let lower = unpack4xI8(down.y);
    var tile: Tile;
    /* unroll */ for (var y = 0u; y < 4; y++) {
        var sum = vec4(0);
        /* unroll */ for (var tap = 0u; tap < 4; tap++) {
            sum += upper[tap] * rows[y + tap] + lower[tap] * rows[y + tap + 4];
        }
        tile[y] = sum >> vec4(6u);
    }
    return tile;
}

fn predict_inter(unit: vec4u, plane: u32, at: vec2i) -> vec4u {
    // One list counts twice, which rounds as uni-prediction does.
    let is_bi = reference_of(unit, 0) >= 0 && reference_of(unit, 1) >= 0;
    let weight = select(2, 1, is_bi);
    let rounding = vec4(2 * 8192 + 64);
    var sum = Tile(rounding, rounding, rounding, rounding);
    var list = u32(reference_of(unit, 0) < 0);
    for (var left = 3 - weight; left > 0; left--) {
        let planes = picture.references[reference_of(unit, list)];
        let tile = interpolate(planes, plane, at, as_vector(packed_vector_of(unit, list)));
        /* unroll */ for (var y = 0u; y < 4; y++) {
            sum[y] += weight * tile[y];
        }
        list++;
    }
    /* unroll */ for (var y = 0u; y < 4; y++) {
        sum[y] >>= vec4(7u);
    }
    return clipped(sum);
}

// Whether a list's vector reads only samples that its reference has finished. A picture follows its references at a distance
// of a few diagonals, so that a whole mini-GOP is coded at once.
fn is_within_reach(square: Square, unit: vec4u, list: u32) -> bool {
    let mv = as_vector(packed_vector_of(unit, list));
    let furthest = block_corner(square.first_block) + (64 >> square.depth) + (mv >> vec2(2u)) + READ_MARGIN;
    let ahead = (clamp(furthest, vec2(0), picture_size() - 1) >> vec2(6u)) - origin / 64;
    let is_finished = ahead.x + 2 * ahead.y <= picture.reaches[max(reference_of(unit, list), 0)];
    return reference_of(unit, list) < 0 || (is_finished && all(abs(mv) <= vec2(LONGEST_VECTOR)));
}
