// Intra prediction of a 4x4 tile (8.4.4.2), and the most probable modes (8.4.2).

// Four lines of neighbours: Y, Cb, Cr and smoothed Y. Each runs from below the left side, through the corner, to beyond
// the upper side.
const EDGE_LENGTH = 129u;
const EDGE_CORNER = 64;
const SMOOTHED = 3u;
var<workgroup> edges: array<i32, 4 * EDGE_LENGTH>;

// The neighbour that is `offset` along a line from the corner: below it if negative, and else to its right.
fn edge(line: u32, offset: i32) -> i32 {
    return edges[line * EDGE_LENGTH + u32(EDGE_CORNER + offset)];
}

// The first and last offsets of the luma neighbours that are coded already. The others repeat those (8.4.4.2.2).
fn available_offsets(square: Square) -> vec2i {
    let place = block_place(square.first_block);
    let corner = origin + 8 * place;
    let side = 64 >> square.depth;
    let beyond = min(vec2(side), picture_size() - corner - side);
    let below = side + select(0, beyond.y, is_available(square, place + vec2(-1, side / 8)));
    let right = side + select(0, beyond.x, is_available(square, place + vec2(side / 8, -1)));
    return vec2(select(1, -below, corner.x > 0), select(-1, right, corner.y > 0));
}

// The same for a quarter of an 8x8 square.
fn quarter_offsets(of_square: vec2i, quarter: u32) -> vec2i {
    let place = block_place(quarter);
    let outside = select(clamp(of_square + 4 * vec2(place.y, -place.x), vec2(-8), vec2(8)), of_square, abs(of_square) == vec2(1));
    return select(outside, vec2(-4, 8 - 4 * place.x), place == vec2(1));
}

// Loads and smooths the neighbours of a square, for all threads. Luma's are those of a quarter, unless it is `WHOLE`.
fn gather_edges(square: Square, quarter: u32) {
    let side = 64 >> square.depth;
    let offset = i32(thread) - 2 * side;
    let available = available_offsets(square);
    for (var plane = 0u; plane < 3; plane++) {
        // Halving leaves an end of 1 or -1 as it is.
        var ends = select(in_plane(available, plane), available, abs(available) == vec2(1));
        var corner = in_plane(block_corner(square.first_block), plane);
        if plane == 0 && quarter != WHOLE {
            ends = quarter_offsets(available, quarter);
            corner += 4 * block_place(quarter);
        }
        let along = clamp(offset, ends.x, max(ends.x, ends.y));
        let at = corner + vec2(max(along, 0), max(-along, 0)) - 1;
        if offset <= 2 * side {
            let value = select(128 << EXTRA_BITS, sample_at(picture.samples, plane, at), ends.x <= ends.y);
            edges[plane * EDGE_LENGTH + u32(EDGE_CORNER + offset)] = value;
        }
    }
    workgroupBarrier();
    if offset <= 2 * side {
        edges[SMOOTHED * EDGE_LENGTH + u32(EDGE_CORNER + offset)] = smoothed_edge(offset, side);
    }
    workgroupBarrier();
}

// 8.4.4.2.3.
fn smoothed_edge(offset: i32, side: i32) -> i32 {
    if abs(offset) == 2 * side {
        return edge(0, offset);
    }
    let corner = edge(0, 0);
    if side == 32 && all(abs(corner + vec2(edge(0, 64) - 2 * edge(0, 32), edge(0, -64) - 2 * edge(0, -32))) < vec2(8 << EXTRA_BITS)) {
        return ((64 - abs(offset)) * corner + abs(offset) * edge(0, select(64, -64, offset < 0)) + 32) >> 6;
    }
    return (edge(0, offset - 1) + 2 * edge(0, offset) + edge(0, offset + 1) + 2) >> 2;
}

// 8.4.4.2.4.
fn planar_sample(line: u32, log2: u32, at: vec2i) -> i32 {
    let side = 1 << log2;
    let across = (side - 1 - at.x) * edge(line, -1 - at.y) + (at.x + 1) * edge(line, side + 1);
    let down = (side - 1 - at.y) * edge(line, 1 + at.x) + (at.y + 1) * edge(line, -1 - side);
    return (across + down + side) >> (log2 + 1);
}

fn edge_mean(line: u32, log2: u32) -> i32 {
    var sum = 1 << log2;
    for (var offset = 0; offset < 1 << log2; offset += 4) {
        /* unroll */ for (var next = 0u; next < 4; next++) {
            sum += edge(line, offset + i32(next) + 1) + edge(line, -offset - i32(next) - 1);
        }
    }
    return sum >> (log2 + 1);
}

// 8.4.4.2.5.
fn dc_sample(line: u32, mean: i32, at: vec2i, filters_boundary: bool) -> i32 {
    let above = select(mean, edge(line, 1 + at.x), filters_boundary && at.y == 0);
    let left = select(mean, edge(line, -1 - at.y), filters_boundary && at.x == 0);
    return (above + left + 2 * mean + 2) >> 2;
}

// 8.4.4.2.6. A horizontal mode is a vertical one with the two sides swapped.
fn angular_sample(line: u32, mode: u32, place: vec2i, filters_boundary: bool) -> i32 {
    let way = select(-1, 1, mode >= 18);
    let at = select(place.yx, place, mode >= 18);
    let angle = tables[0].angles[mode];
    if angle.x == 0 && at.x == 0 && filters_boundary {
        return edge(line, way) + ((edge(line, -way * (1 + at.y)) - edge(line, 0)) >> 1);
    }
    let position = (at.y + 1) * angle.x;
    let fraction = position & 31;
    let on_main = at.x + (position >> 5) + vec2(1, select(2, 1, fraction == 0));
    let offsets = way * select(on_main, -((-on_main * angle.y + 128) >> vec2(8u)), on_main < vec2(0));
    return ((32 - fraction) * edge(line, offsets.x) + fraction * edge(line, offsets.y) + 16) >> 5;
}

// The tile at `corner` within a block of side `1 << log2`, from the gathered edges.
fn predict_intra(mode: u32, plane: u32, log2: u32, corner: vec2i) -> Rows {
    let distance = min(abs(i32(mode) - i32(HORIZONTAL)), abs(i32(mode) - i32(VERTICAL)));
    let is_smoothed = plane == 0 && log2 > 2 && mode != DC && distance > select(i32(5 - log2), 7, log2 == 3);
    let line = select(plane, SMOOTHED, is_smoothed);
    let filters_boundary = plane == 0 && log2 < 5;
    var mean = 0;
    if mode == DC {
        mean = edge_mean(line, log2);
    }
    var rows: Rows;
    for (var y = 0; y < 4; y++) {
        var row: vec4i;
        /* unroll */ for (var x = 0u; x < 4; x++) {
            let at = corner + vec2(i32(x), y);
            if mode == PLANAR {
                row[x] = planar_sample(line, log2, at);
            } else if mode == DC {
                row[x] = dc_sample(line, mean, at, filters_boundary);
            } else {
                row[x] = angular_sample(line, mode, at, filters_boundary);
            }
        }
        rows = Rows(rows[1], rows[2], rows[3], clipped_row(row));
    }
    return rows;
}

// candModeList of a square's first quarter, or of a later one, given a unit with the modes of the earlier ones.
fn probable_modes(square: Square, unit: vec4u, quarter: u32) -> vec3u {
    let place = block_place(square.first_block);
    let left = intra_mode(select(unit_at(place - vec2(1, 0)), unit, (quarter & 1) == 1), quarter ^ 1);
    let beyond = select(vec4(0u), unit_at(place - vec2(0, 1)), place.y > 0);
    let above = intra_mode(select(beyond, unit, quarter >= 2), quarter ^ 2);
    if left != above {
        let third = select(select(VERTICAL, DC, left != DC && above != DC), PLANAR, left != PLANAR && above != PLANAR);
        return vec3(left, above, third);
    }
    return select(vec3(left, 2 + (left + 29) % 32, 2 + (left + 31) % 32), vec3(PLANAR, DC, VERTICAL), left <= DC);
}
