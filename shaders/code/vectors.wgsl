// Motion vector prediction: merge candidates (8.5.3.2.2) and vector predictors (8.5.3.2.6).
//
// The host derives both again when it writes a unit, so these only guide the choice.

// The temporal merge candidate of each 16x16 block of the CTU and of the column to its right, in rows of five.
var<workgroup> temporal: array<vec4u, 20>;
// Of the square that is being decided. A sixth candidate may be derived, and is not used.
var<workgroup> merges: array<vec4u, 6>;
var<workgroup> predictors: array<vec2u, ENTRIES>;

// The motion around a square; zero where there is none.
struct Surroundings {
    a0: vec4u,
    a1: vec4u,
    b0: vec4u,
    b1: vec4u,
    b2: vec4u,
    collocated: vec4u,
}

// A vector over one distance in picture order, scaled to another (8-179 to 8-183).
fn scaled(packed: u32, spanned: i32, wanted: i32) -> u32 {
    if spanned == wanted {
        return packed;
    }
    let divisor = clamp(spanned, -128, 127);
    let factor = clamp((clamp(wanted, -128, 127) * ((16384 + abs(divisor) / 2) / divisor) + 32) >> 6, -4096, 4095);
    let product = factor * as_vector(packed);
    return pack_vector(clamp(sign(product) * ((abs(product) + 127) >> vec2(8u)), vec2(-32768), vec2(32767)));
}

// A motion to the reference of this index in each list that the picture has.
fn both_lists(index: u32, past: u32, future: u32) -> vec4u {
    return one_list(0, i32(index), past) + select(vec4(0u), one_list(1, i32(picture.list_lengths[0] + index), future), has_two_lists());
}

// Where a picture keeps the vectors and distances of the 16x16 block at a luma position.
fn stored_motion_word(motion: u32, at: vec2i) -> u32 {
    return motion + 3 * u32(at.y / 16 * ((launch.width + 15) / 16) + at.x / 16);
}

// 8.5.3.2.9. The collocated picture is the nearest later one, if there is one.
fn load_temporal_candidates() {
    let index = thread - LUMA_THREADS;
    if index < 20 {
        let at = origin + 16 * vec2(i32(index % 5), i32(index / 5));
        var candidate = vec4(0u);
        if is_in_picture(at) && !is_intra_picture() {
            let word = stored_motion_word(picture.collocated, at);
            let distances = as_vector(memory[word + 2]);
            var vectors = vec2(0u);
            /* unroll */ for (var list = 0u; list < 2; list++) {
                let takes_second = distances.x == 0 || (distances.y != 0 && list == 1 && looks_back_only());
                let spanned = select(distances.x, distances.y, takes_second);
                if spanned != 0 {
                    vectors[list] = scaled(memory[word + u32(takes_second)], spanned, picture.distances[list * picture.list_lengths[0]]);
                }
            }
            candidate = select(candidate, both_lists(0, vectors.x, vectors.y), any(distances != vec2(0)));
        }
        temporal[index] = candidate;
    }
}

// Leaves the motion of each 16x16 block for the pictures that take this one as collocated.
fn store_motion() {
    if thread < 16 && is_in_picture(block_corner(4 * thread)) {
        let unit = unit_at(block_place(4 * thread));
        let word = stored_motion_word(picture.motion, block_corner(4 * thread));
        memory[word] = unit.x;
        memory[word + 1] = unit.y;
        memory[word + 2] = pack_vector(vec2(distance_of(unit, 0), distance_of(unit, 1)));
    }
}

fn motion_if_available(square: Square, place: vec2i) -> vec4u {
    return select(vec4(0u), motion_of(unit_at(place)), is_available(square, place));
}

// Those of the square, or of its sought half. A second half takes its first as a predictor, but may not merge with it.
fn surroundings_of(square: Square, is_for_merging: bool) -> Surroundings {
    let extent = sought_extent(square);
    let place = block_place(square.first_block) + extent.offset;
    let sides = extent.sides;
    let first_half = select(motion_of(half_motion(square, sought_half() & 2)), vec4(0u), is_for_merging);
    // 8.5.3.2.8: the block below and to the right, unless it is in the next row of CTUs; else the one at the centre.
    let beyond = place + sides;
    let centre = (place + sides / 2) / 2;
    var collocated = vec4(0u);
    if beyond.y < 8 && is_in_picture(origin + 8 * beyond) {
        collocated = temporal[beyond.y / 2 * 5 + beyond.x / 2];
    }
    return Surroundings(
        motion_if_available(square, place + vec2(-1, sides.y)),
        select(motion_of(unit_at(place + vec2(-1, sides.y - 1))), first_half, extent.offset.x > 0),
        motion_if_available(square, place + vec2(sides.x, -1)),
        select(motion_of(unit_at(place + vec2(sides.x - 1, -1))), first_half, extent.offset.y > 0),
        motion_of(unit_at(place - 1)),
        select(collocated, temporal[centre.y * 5 + centre.x], collocated.z == 0),
    );
}

// Appends a motion to `merges` unless there is none or it repeats `other`. Returns the new count.
fn add_merge(count: u32, motion: vec4u, other: vec4u) -> u32 {
    merges[count] = motion;
    return count + u32(motion.z != 0 && any(motion != other));
}

fn derive_merges(around: Surroundings) {
    let none = vec4(0u);
    var count = add_merge(0, around.a1, none);
    count = add_merge(count, around.b1, around.a1);
    count = add_merge(count, around.b0, around.b1);
    count = add_merge(count, around.a0, around.a1);
    count = add_merge(count, select(none, around.b2, count < 4 && any(around.b2 != around.a1)), around.b1);
    count = add_merge(count, around.collocated, none);
    // 8.5.3.2.4. The constants hold l0CandIdx and l1CandIdx, two bits for each pair.
    let pairs = select(0, count * (max(count, 1u) - 1), has_two_lists());
    for (var pair = 0u; pair < pairs && count < picture.merge_candidates; pair++) {
        let past = list_of(merges[(0xedc984u >> (2 * pair)) & 3], 0);
        let future = list_of(merges[(0xb73621u >> (2 * pair)) & 3], 1);
        let differ = past.x != future.y || distance_of(past, 0) != distance_of(future, 1);
        count = add_merge(count, select(none, past + future, past.z != 0 && future.z != 0 && differ), none);
    }
    let shortest = min(picture.list_lengths[0], picture.list_lengths[u32(has_two_lists())]);
    for (var index = 0u; count + index < picture.merge_candidates; index++) {
        merges[count + index] = both_lists(select(0, index, index < shortest), 0, 0);
    }
}

// A neighbour's vector to the picture of this reference, from either of its lists, or zero.
fn to_same_picture(list: u32, reference: i32, motion: vec4u) -> vec4u {
    let side = select(1 - list, list, distance_of(motion, list) == picture.distances[reference]);
    return select(vec4(0u), one_list(list, reference, packed_vector_of(motion, side)), distance_of(motion, side) == picture.distances[reference]);
}

// That of the first of three neighbours that has one.
fn first_with_reference(list: u32, reference: i32, first: vec4u, second: vec4u, third: vec4u) -> vec4u {
    let found = array(to_same_picture(list, reference, first), to_same_picture(list, reference, second), to_same_picture(list, reference, third));
    return select(select(found[2], found[1], found[1].z != 0), found[0], found[0].z != 0);
}

// The vector of the first neighbour that has any, scaled to this reference, or zero (8.5.3.2.7).
fn first_scaled(list: u32, reference: i32, first: vec4u, second: vec4u, third: vec4u) -> vec4u {
    let found = select(select(third, second, second.z != 0), first, first.z != 0);
    if found.z == 0 {
        return found;
    }
    let side = select(list, 1 - list, reference_of(found, list) < 0);
    let mv = scaled(packed_vector_of(found, side), distance_of(found, side), picture.distances[reference]);
    return one_list(list, reference, mv);
}

fn derive_predictors(around: Surroundings, reference: i32) {
    let list = u32(u32(reference) >= picture.list_lengths[0]);
    let none = vec4(0u);
    var left = first_with_reference(list, reference, around.a0, around.a1, none);
    var above = first_with_reference(list, reference, around.b0, around.b1, around.b2);
    if (around.a0.z | around.a1.z) == 0 {
        left = above;
        above = first_scaled(list, reference, around.b0, around.b1, around.b2);
    } else if left.z == 0 {
        left = first_scaled(list, reference, around.a0, around.a1, none);
    }
    let collocated = packed_vector_of(first_scaled(list, reference, around.collocated, none, none), list);
    let spatial = select(above, left, left.z != 0);
    var pair = select(vec2(collocated, 0), vec2(packed_vector_of(spatial, list), collocated), spatial.z != 0);
    if left.z != 0 && above.z != 0 && any(left != above) {
        pair.y = packed_vector_of(above, list);
    }
    predictors[reference] = pair;
}

// Derives the square's merge candidates and predictors, for all threads. Different warps take the two, side by side.
fn predict_vectors(square: Square) {
    let reference = thread - 32;
    if thread == 0 || reference < picture.list_lengths[0] + picture.list_lengths[1] {
        let around = surroundings_of(square, thread == 0);
        if thread == 0 {
            derive_merges(around);
        } else {
            derive_predictors(around, i32(reference));
        }
    }
    workgroupBarrier();
}
