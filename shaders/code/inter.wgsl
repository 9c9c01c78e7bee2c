// Motion-compensated prediction of a 4x4 tile (8.5.3.3). Each thread interpolates its own tile, in registers.

// Keeps every vector, and every difference of two, well within 16 bits.
const LONGEST_VECTOR = 8000;
// How far past a block its filter taps reach, plus how far the finished picture lags behind the coded one.
const READ_MARGIN = 24;

// The low word of a pair that is shifted right by less than a word.
fn funnel_right(low: u32, high: u32, bits: u32) -> u32 {
    return (low >> bits) | ((high << 1) << (31 - bits));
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

// Explicit weighting (8.5.3.3.4.3). With a scale of 64 and no offset it is the default one too.
fn predict_inter(unit: vec4u, plane: u32, at: vec2i) -> Rows {
    const SHIFT = 20 - DEPTH;
    // One list counts twice, which rounds as uni-prediction does.
    let times = select(2, 1, reference_of(unit, 0) >= 0 && reference_of(unit, 1) >= 0);
    var sum = Tile();
    var constant = 1 << SHIFT;
    var list = u32(reference_of(unit, 0) < 0);
    for (var left = 3 - times; left > 0; left--) {
        let reference = u32(reference_of(unit, list));
        let weight = times * as_vector(picture.weights[3 * reference + plane]);
        let tile = interpolate(picture.references[reference], plane, at, as_vector(packed_vector_of(unit, list)));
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
// of a few diagonals, so that many are coded at once.
fn is_within_reach(square: Square, unit: vec4u, list: u32) -> bool {
    let mv = as_vector(packed_vector_of(unit, list));
    let furthest = block_corner(square.first_block) + (64 >> square.depth) + (mv >> vec2(2u)) + READ_MARGIN;
    let ahead = (clamp(furthest, vec2(0), picture_size() - 1) >> vec2(6u)) - origin / 64;
    let is_finished = ahead.x + 2 * ahead.y <= picture.reaches[max(reference_of(unit, list), 0)];
    return reference_of(unit, list) < 0 || (is_finished && all(abs(mv) <= vec2(LONGEST_VECTOR)));
}
