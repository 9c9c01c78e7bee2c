// Coding units, the squares of the quadtree, and the map of what is decided in and around the CTU.
//
// A unit is a `vec4u`: the vector of each list, its description, and how it is signalled. An intra unit has the mode of
// each quarter in place of its first vector. The first three words are what the host reads. A block is an 8x8 area, and
// the blocks of a CTU are numbered in z-order.

// The description. Each list has a nibble with one more than its reference's number, so both are zero for intra.
const REFERENCES = 0xffu;
const LOG2_SHIFT = 8u;
const MERGED = 0x800u;
const HAS_LEVELS = 0x1000u;
// PART_NxN.
const QUARTERED = 0x4000u;
// An inter unit has four transform blocks, though one would fit; PART_2NxN; and PART_Nx2N. In a variant without them they
// are zero, so the compiler drops all that tests for them.
const SPLIT_TRANSFORM = u32(RESHAPES) << 15;
const STACKED = u32(RESHAPES) << 16;
const SIDE_BY_SIDE = u32(RESHAPES) << 17;
const HALVED = STACKED | SIDE_BY_SIDE;
// Set only in the map, for each quarter of the block: the luma transform block over it has levels.
const CODED_SHIFT = 20u;
const LUMA_CODED = 15u << CODED_SHIFT;
const QP_SHIFT = 24u;

// In place of the number of a square's quarter or half.
const WHOLE = 4u;

const PLANAR = 0u;
const DC = 1u;
const HORIZONTAL = 10u;
const VERTICAL = 26u;
const INTRA_MODES = 35u;

// The unit over each block of the CTU, and over those around it, in rows of ten. Zero where there is none.
var<workgroup> near: array<vec4u, 100>;

struct Square {
    first_block: u32,
    depth: u32,
}

fn is_intra(unit: vec4u) -> bool {
    return (unit.z & REFERENCES) == 0;
}

fn is_skipped(unit: vec4u) -> bool {
    return (unit.z & (MERGED | HAS_LEVELS | HALVED)) == MERGED;
}

fn is_quartered(unit: vec4u) -> bool {
    return (unit.z & QUARTERED) != 0;
}

fn is_halved(unit: vec4u) -> bool {
    return (unit.z & HALVED) != 0;
}

fn unit_log2(unit: vec4u) -> u32 {
    return (unit.z >> LOG2_SHIFT) & 7;
}

// Of the squares whose planes are transformed together. Four 4x4 luma blocks share their chroma, and so count as one.
fn transform_log2(unit: vec4u) -> u32 {
    return clamp(unit_log2(unit) - u32((unit.z & SPLIT_TRANSFORM) != 0), 3u, 5u);
}

// Whether it is an inter unit with 4x4 luma transform blocks.
fn has_smallest_transform(unit: vec4u) -> bool {
    return unit_log2(unit) == 3 && (unit.z & SPLIT_TRANSFORM) != 0;
}

// Inter units have DC, as the probable modes of their neighbours need.
fn intra_mode(unit: vec4u, quarter: u32) -> u32 {
    return select(DC, (unit.x >> (8 * quarter)) & 63, is_intra(unit) && unit.z != 0);
}

// The number of a list's reference, or -1.
fn reference_of(unit: vec4u, list: u32) -> i32 {
    return i32((unit.z >> (4 * list)) & 15) - 1;
}

// The picture's order count less that of a list's reference, which also tells the references apart. Zero if there is none.
fn distance_of(unit: vec4u, list: u32) -> i32 {
    return select(0, picture.distances[max(reference_of(unit, list), 0)], reference_of(unit, list) >= 0);
}

fn packed_vector_of(unit: vec4u, list: u32) -> u32 {
    return select(unit.x, unit.y, list == 1);
}

fn as_vector(packed: u32) -> vec2i {
    return vec2(i32(packed << 16), i32(packed)) >> vec2(16u);
}

fn pack_vector(mv: vec2i) -> u32 {
    return (u32(mv.x) & 0xffff) | (u32(mv.y) << 16);
}

// A motion that uses one list. Two of different lists add up to a bi-prediction.
fn one_list(list: u32, reference: i32, packed: u32) -> vec4u {
    return vec4(select(packed, 0, list == 1), select(0, packed, list == 1), u32(reference + 1) << (4 * list), 0);
}

fn list_of(unit: vec4u, list: u32) -> vec4u {
    return one_list(list, reference_of(unit, list), packed_vector_of(unit, list));
}

// The unit's motion alone, so that equal motions are equal.
fn motion_of(unit: vec4u) -> vec4u {
    return vec4(unit.x, unit.y, unit.z & REFERENCES, 0);
}

fn block_place(block: u32) -> vec2i {
    let bits = vec2(block, block >> 1);
    return vec2i((bits & vec2(1u)) | ((bits >> vec2(1u)) & vec2(2u)) | ((bits >> vec2(2u)) & vec2(4u)));
}

fn block_number(place: vec2i) -> u32 {
    let spread = (place & vec2(1)) | ((place & vec2(2)) << vec2(1u)) | ((place & vec2(4)) << vec2(2u));
    return u32(spread.x + 2 * spread.y);
}

fn block_corner(block: u32) -> vec2i {
    return origin + 8 * block_place(block);
}

fn near_index(place: vec2i) -> u32 {
    return u32(10 * place.y + place.x + 11);
}

fn unit_at(place: vec2i) -> vec4u {
    return near[near_index(place)];
}

fn blocks_in(log2: u32) -> u32 {
    return 1u << (2 * log2 - 6);
}

fn square_log2(square: Square) -> u32 {
    return 6 - square.depth;
}

fn is_whole_in_picture(square: Square) -> bool {
    return is_in_picture(block_corner(square.first_block) + (63 >> square.depth));
}

// Whether the block at `place`, which touches the square, is coded before it (6.4.1).
fn is_available(square: Square, place: vec2i) -> bool {
    let is_earlier = place.y < 0 || (all(place < vec2(8)) && (place.x < 0 || block_number(place) < square.first_block));
    return is_earlier && is_in_picture(origin + 8 * place);
}

fn block_word(place: vec2i) -> u32 {
    let block = origin / 8 + place;
    return picture.blocks + 3 * u32(block.y * (launch.width / 8) + block.x);
}

// Fills the map with the units that earlier CTUs have left beside this one.
fn load_neighbours() {
    if thread < 100 {
        let place = vec2(i32(thread % 10), i32(thread / 10)) - 1;
        var unit = vec4(0u);
        if any(place < vec2(0)) && is_available(Square(0, 0), place) {
            let word = block_word(place);
            unit = vec4(memory[word], memory[word + 1], memory[word + 2], 0);
        }
        near[thread] = unit;
    }
}

fn starts_unit(block: u32) -> bool {
    return is_in_picture(block_corner(block)) && block % blocks_in(unit_log2(unit_at(block_place(block)))) == 0;
}
