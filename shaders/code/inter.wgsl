// Motion-compensated prediction of a 4x4 tile (8.5.3.3). Each thread interpolates its own tile, in registers.

// Keeps every vector, and every difference of two, well within 16 bits.
const LONGEST_VECTOR = 8000;
// How far past a block its filter taps reach, plus how far the finished picture lags behind the coded one.
const READ_MARGIN = 24;

// The low word of a pair that is shifted right by less than a word.
fn funnel_right(low: u32, high: u32, bits: u32) -> u32 {
    return (low >> bits) | ((high << 1) << (31 - bits));
}

// Adds two 16-bit values, weighted by the two low bytes of `taps`.
fn add_two_taps(sum: i32, first: i32, second: i32, taps: u32) -> i32 {
    return sum + first * unpack4xI8(taps).x + second * unpack4xI8(taps).y;
}

// Adds four rows, weighted by the bytes of `taps`.
fn add_four_rows(sum: vec4i, rows: Tile, taps: u32) -> vec4i {
    var total: vec4i;
    /* unroll */ for (var x = 0u; x < 4; x++) {
        total[x] = add_two_taps(add_two_taps(sum[x], rows[0][x], rows[1][x], taps), rows[2][x], rows[3][x], taps >> 16);
    }
    return total;
}

// A tile of one reference at 14 bits, less 8192. Chroma's four taps are the middle of eight, so one code serves both.
fn interpolate(planes: u32, plane: u32, at: vec2i, mv: vec2i) -> Tile {
    let fraction_bits = 2 + min(plane, 1u);
    let phase = (mv & vec2((1 << fraction_bits) - 1)) + select(0, 4, plane > 0);
    let corner = clamp(at + (mv >> vec2(fraction_bits)) - 3, vec2(3 - PADDING), in_plane(picture_size(), plane) + 1);
    // The masks change nothing, but show that no sum wraps, so the loads of a row share one address.
    let first = word_of(planes, plane, corner) & 0x7fffffff;
    let stride = stride_of(plane) & 0xffff;
    let across = tables[0].filters[phase.x];
    let down = tables[0].filters[phase.y];
    var rows: array<vec4i, 11>;
    /* unroll */ for (var y = 0u; y < 11; y++) {
        rows[y] = filter_row(first + y * stride, bits_before(corner.x), across);
    }
    var tile: Tile;
    /* unroll */ for (var y = 0u; y < 4; y++) {
        let upper = add_four_rows(vec4(0), Tile(rows[y], rows[y + 1], rows[y + 2], rows[y + 3]), down.x);
        tile[y] = add_four_rows(upper, Tile(rows[y + 4], rows[y + 5], rows[y + 6], rows[y + 7]), down.y) >> vec4(6u);
    }
    return tile;
}

// Four taps that come near luma's eight at a phase. They are 64; -6, 57, 16, -3; -6, 38, 38, -6; and the second reversed.
fn rough_taps(phase: i32) -> u32 {
    return select(select(0x00004000u, 0xfd1039fau, phase == 1), select(0xfa2626fau, 0xfa3910fdu, phase == 3), phase >= 2);
}

// About the same as `interpolate` for luma, in under half the time.
fn interpolate_roughly(planes: u32, at: vec2i, mv: vec2i) -> Tile {
    let corner = clamp(at + (mv >> vec2(2u)) - 1, vec2(3 - PADDING), picture_size() + 1);
    let first = word_of(planes, 0, corner) & 0x7fffffff;
    let stride = stride_of(0) & 0xffff;
    var rows: array<vec4i, 7>;
    /* unroll */ for (var y = 0u; y < 7; y++) {
        rows[y] = filter_row_shortly(first + y * stride, bits_before(corner.x), rough_taps(mv.x & 3));
    }
    var tile: Tile;
    /* unroll */ for (var y = 0u; y < 4; y++) {
        tile[y] = add_four_rows(vec4(0), Tile(rows[y], rows[y + 1], rows[y + 2], rows[y + 3]), rough_taps(mv.y & 3)) >> vec4(6u);
    }
    return tile;
}

// Explicit weighting (8.5.3.3.4.3). With a scale of 64 and no offset it is the default one too.
fn predict_inter(unit: vec4u, plane: u32, at: vec2i, is_rough: bool) -> Rows {
    const SHIFT = 20 - DEPTH;
    // One list counts twice, which rounds as uni-prediction does.
    let times = select(2, 1, reference_of(unit, 0) >= 0 && reference_of(unit, 1) >= 0);
    var sum = Tile();
    var constant = 1 << SHIFT;
    var list = u32(reference_of(unit, 0) < 0);
    for (var left = 3 - times; left > 0; left--) {
        let reference = u32(reference_of(unit, list));
        let weight = times * as_vector(picture.weights[3 * reference + plane]);
        let mv = as_vector(packed_vector_of(unit, list));
        var tile: Tile;
        if is_rough {
            tile = interpolate_roughly(picture.references[reference], at, mv);
        } else {
            tile = interpolate(picture.references[reference], plane, at, mv);
        }
        /* unroll */ for (var y = 0u; y < 4; y++) {
            sum[y] += weight.x * tile[y];
        }
        constant += 8192 * weight.x + 4096 * weight.y;
        list++;
    }
    /* unroll */ for (var y = 0u; y < 4; y++) {
        sum[y] = (sum[y] + constant) >> vec4(SHIFT + 1);
    }
    return clipped(sum);
}

// Whether a list's vector reads only samples that its reference has finished. A picture follows its references at a distance
// of a few CTUs, so that many are coded at once.
fn is_within_reach(square: Square, unit: vec4u, list: u32) -> bool {
    let mv = as_vector(packed_vector_of(unit, list));
    let furthest = block_corner(square.first_block) + (64 >> square.depth) + (mv >> vec2(2u)) + READ_MARGIN;
    let ahead = (clamp(furthest, vec2(0), picture_size() - 1) >> vec2(6u)) - origin / 64;
    let reach = as_vector(picture.reaches[max(reference_of(unit, list), 0)]);
    let is_awaited = ahead.y <= reach.y && ahead.x + ahead.y <= reach.x + reach.y;
    return reference_of(unit, list) < 0 || (is_awaited && all(abs(mv) <= vec2(LONGEST_VECTOR)));
}
