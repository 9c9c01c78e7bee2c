// The deblocking filter (8.7.2).
//
// The 8x8 samples around each crossing of edges depend on no others, so a thread filters one such cross. A CTU takes the
// crosses at the upper left corners of its blocks, and the last CTUs those on the picture's border too.

// What the picture parameter set adds to the QP that beta is looked up by.
const BETA_OFFSET = 2;

// The four rows on either side of an edge, the nearest first.
struct Sides {
    p: Tile,
    q: Tile,
}

// Whether a list of each of two blocks has the same picture, and vectors less than a sample apart.
fn are_alike(p: vec4u, p_list: u32, q: vec4u, q_list: u32) -> bool {
    let apart = abs(as_vector(packed_vector_of(p, p_list)) - as_vector(packed_vector_of(q, q_list)));
    return distance_of(p, p_list) == distance_of(q, q_list) && all(apart < vec2(4));
}

// bS of the edge between two blocks (8.7.2.4). `across` is the edge's luma coordinate.
fn boundary_strength(p: vec4u, q: vec4u, across: i32) -> i32 {
    let is_transform_edge = (across & ((1 << transform_log2(q)) - 1)) == 0;
    if p.z == 0 || q.z == 0 || !(is_transform_edge || is_halved(q)) {
        return 0;
    }
    if is_intra(p) || is_intra(q) {
        return 2;
    }
    let move_together = (are_alike(p, 0, q, 0) && are_alike(p, 1, q, 1)) || (are_alike(p, 0, q, 1) && are_alike(p, 1, q, 0));
    return i32((is_transform_edge && ((p.z | q.z) & LUMA_CODED) != 0) || !move_together);
}

fn strong_side(side: Tile, other: Tile, tc: i32) -> Tile {
    let middle = side[1] + side[0] + other[0];
    var result = Tile(
        (side[2] + 2 * middle + other[1] + 4) >> vec4(3u),
        (side[2] + middle + 2) >> vec4(2u),
        (2 * side[3] + 3 * side[2] + middle + 4) >> vec4(3u),
        side[3],
    );
    /* unroll */ for (var depth = 0u; depth < 3; depth++) {
        result[depth] = clamp(result[depth], side[depth] - 2 * tc, side[depth] + 2 * tc);
    }
    return result;
}

fn weak_side(side: Tile, change: vec4i, applies: vec4<bool>, second_limit: i32) -> Tile {
    let second = (((side[2] + side[0] + 1) >> vec4(1u)) - side[1] + change) >> vec4(1u);
    let limited = clamp(second, vec4(-second_limit), vec4(second_limit));
    return Tile(select(side[0], side[0] + change, applies), select(side[1], side[1] + limited, applies), side[2], side[3]);
}

// 8.7.2.5.3 and 8.7.2.5.7.
fn filter_luma(p: Tile, q: Tile, beta: i32, tc: i32) -> Sides {
    let p_bends = abs(p[2] - 2 * p[1] + p[0]).xw;
    let q_bends = abs(q[2] - 2 * q[1] + q[0]).xw;
    let bends = vec2(p_bends.x + p_bends.y, q_bends.x + q_bends.y);
    if bends.x + bends.y >= beta {
        return Sides(p, q);
    }
    let is_flat = all(2 * (p_bends + q_bends) < vec2(beta >> 2))
        && all((abs(p[3] - p[0]) + abs(q[0] - q[3])).xw < vec2(beta >> 3))
        && all(abs(p[0] - q[0]).xw < vec2((5 * tc + 1) >> 1));
    if is_flat {
        return Sides(strong_side(p, q, tc), strong_side(q, p, tc));
    }
    let wanted = (9 * (q[0] - p[0]) - 3 * (q[1] - p[1]) + 8) >> vec4(4u);
    let applies = abs(wanted) < vec4(10 * tc);
    let change = clamp(wanted, vec4(-tc), vec4(tc));
    let second_limits = select(vec2(0), vec2(tc >> 1), bends < vec2((beta + (beta >> 1)) >> 3));
    return Sides(weak_side(p, change, applies, second_limits.x), weak_side(q, -change, applies, second_limits.y));
}

// 8.7.2.5.5.
fn filter_chroma(p: Tile, q: Tile, tc: i32) -> Sides {
    let change = clamp((4 * (q[0] - p[0]) + p[1] - q[1] + 4) >> vec4(3u), vec4(-tc), vec4(tc));
    return Sides(Tile(p[0] + change, p[1], p[2], p[3]), Tile(q[0] - change, q[1], q[2], q[3]));
}

fn upside_down(rows: Rows) -> Rows {
    return Rows(rows[3], rows[2], rows[1], rows[0]);
}

// Filters the edge between a tile and the one below it, whose blocks are `p` and `q`.
fn filter_edge(plane: u32, upper: ptr<function, Rows>, lower: ptr<function, Rows>, p: vec4u, q: vec4u, across: i32) {
    let strength = boundary_strength(p, q, across);
    if strength <= i32(plane > 0) {
        return;
    }
    let qp = i32((p.z >> QP_SHIFT) + (q.z >> QP_SHIFT) + 1) >> 1;
    var sides = Sides(unpacked(upside_down(*upper)), unpacked(*lower));
    if plane == 0 {
        let beta = tables[0].by_qp[min(qp + BETA_OFFSET, 51)].w << EXTRA_BITS;
        sides = filter_luma(sides.p, sides.q, beta, tables[0].by_qp[qp + 2 * (strength - 1)].z << EXTRA_BITS);
    } else {
        sides = filter_chroma(sides.p, sides.q, tables[0].by_qp[max(chroma_qp(qp) + 2, 0)].z << EXTRA_BITS);
    }
    *upper = upside_down(clipped(sides.p));
    *lower = clipped(sides.q);
}

// Filters the four tiles around the upper left corner of the block at `place`.
fn filter_cross(plane: u32, place: vec2i) {
    let corner = origin + 8 * place;
    // The tiles in raster order, and the units over them.
    var tiles: array<Rows, 4>;
    var units: array<vec4u, 4>;
    /* unroll */ for (var tile = 0u; tile < 4; tile++) {
        let offset = block_place(tile) - 1;
        tiles[tile] = load_tile(picture.samples, plane, in_plane(corner, plane) + 4 * offset);
        units[tile] = select(vec4(0u), unit_at(place + offset), is_in_picture(corner + 8 * offset));
        // Only the quarter at the cross counts.
        units[tile].z &= ~LUMA_CODED | (8u << (CODED_SHIFT - tile));
    }
    // The cross is transposed before each direction, so the vertical edge comes first and both lie across.
    for (var direction = 0u; direction < 2; direction++) {
        /* unroll */ for (var tile = 0u; tile < 4; tile++) {
            tiles[tile] = clipped(transposed(unpacked(tiles[tile])));
        }
        tiles = array(tiles[0], tiles[2], tiles[1], tiles[3]);
        units = array(units[0], units[2], units[1], units[3]);
        for (var half = 0u; half < 2; half++) {
            var upper = tiles[0];
            var lower = tiles[2];
            filter_edge(plane, &upper, &lower, units[0], units[2], select(corner.x, corner.y, direction == 1));
            tiles = array(tiles[1], upper, tiles[3], lower);
            units = array(units[1], units[0], units[3], units[2]);
        }
    }
    /* unroll */ for (var tile = 0u; tile < 4; tile++) {
        if units[tile].z != 0 {
            store_tile(picture.samples, plane, in_plane(corner, plane) + 4 * (block_place(tile) - 1), tiles[tile]);
        }
    }
}

fn deblock() {
    // Luma has 9x9 crosses. Chroma has its edges on every other block, so each of its planes has 5x5.
    let chroma = thread - LUMA_THREADS;
    let is_luma = thread < LUMA_THREADS;
    let plane = select(1 + chroma / 25, 0, is_luma);
    let place = vec2i(select(2 * vec2(chroma % 5, chroma % 25 / 5), vec2(thread % 9, thread / 9), is_luma));
    let is_ours = all(place < vec2(8) + vec2i(is_last_ctu())) && all(origin + 8 * place <= picture_size());
    if plane < 3 && is_ours {
        filter_cross(plane, place);
    }
}
