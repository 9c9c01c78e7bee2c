// Inter units of two halves, each with a motion of its own (PART_2NxN and PART_Nx2N).
//
// A square's halves are numbered upper, lower, left and right. A candidate or a choice holds the motion of its first half,
// and its second is that half's entry in `half_motions`. In the map, each block has the motion of its own half.

const HALVES = 4u;

// For each depth that may be halved: the best motion of each half of the square that is being decided there.
var<workgroup> half_motions: array<vec4u, 3 * HALVES>;

// A rectangle of blocks, from the corner of its square.
struct Extent {
    offset: vec2i,
    sides: vec2i,
}

fn sought_extent(square: Square) -> Extent {
    let cut = vec2u(vec2(sought_half() / 2) == vec2(1u, 0u));
    let sides = vec2(8 >> square.depth) >> cut;
    return Extent(sides * vec2i(cut * (sought_half() & 1)), sides);
}

// The part of a unit's description that says its shape.
fn sought_shape() -> u32 {
    return (STACKED << (sought_half() / 2)) & HALVED;
}

fn half_motion(square: Square, half: u32) -> vec4u {
    return half_motions[HALVES * min(square.depth, 2u) + half % HALVES];
}

// Of a candidate or a choice. Zero if it is not halved, or stands for the sought half alone.
fn second_half(square: Square, unit: vec4u) -> vec4u {
    let second = half_motion(square, select(1u, 3u, (unit.z & SIDE_BY_SIDE) != 0));
    return select(vec4(0u), second, is_halved(unit) && sought_half() == WHOLE);
}

// A candidate or a choice, with the motion that it has at a place in the CTU.
fn unit_over(square: Square, unit: vec4u, place: vec2i) -> vec4u {
    const OWN = REFERENCES | MERGED;
    let is_beyond_middle = (place & vec2(4 >> square.depth)) != vec2(0);
    if (unit.z & dot(vec2u(is_beyond_middle), vec2(SIDE_BY_SIDE, STACKED))) == 0 {
        return unit;
    }
    let second = second_half(square, unit);
    return vec4(second.xy, (second.z & OWN) | (unit.z & ~OWN), second.w);
}

// How many blocks after a decided unit's first its second half starts. Zero if it has none.
fn blocks_before_second_half(unit: vec4u) -> u32 {
    return select(0, blocks_in(unit_log2(unit)) / select(2u, 4u, (unit.z & SIDE_BY_SIDE) != 0), is_halved(unit));
}

// The hint of a half's first quarter or of its second.
fn quarter_hint(square: Square, half: u32, which: u32) -> vec4u {
    let quarter = select(2 * half + which, half - 2 + 2 * which, half >= 2);
    return hinted_motion(Square(square.first_block + quarter * blocks_in(square_log2(square) - 1), square.depth + 1));
}

// Whether the hints say that each half moves as one, for either way of halving the square.
fn has_steady_halves(square: Square) -> bool {
    var steady = 0u;
    for (var half = 0u; half < HALVES; half++) {
        let first = quarter_hint(square, half, 0);
        let second = quarter_hint(square, half, 1);
        steady |= u32(are_alike(first, 0, second, 0) || (has_two_lists() && are_alike(first, 1, second, 1))) << half;
    }
    return (steady & 3) == 3 || steady >= 12;
}

// The unit of two stacked halves, or of two side by side. Zero if they have the same motion.
fn halved_candidate(square: Square, shape: u32) -> vec4u {
    let first = half_motion(square, 2 * shape);
    let second = half_motion(square, 2 * shape + 1);
    return select(vec4(0u), first, first.z != 0 && second.z != 0 && any(motion_of(first) != motion_of(second)));
}
