// Intra mode ranking from source neighbours: one workgroup for each CTU.
//
// A thread scores one 8x8 tile of one size in all 35 modes. SATD does not change under transposition, so horizontal
// modes are vertical ones on the transposed tile.

const THREADS = 192u;
const MODES = 35;
// A square of side N has 4N + 1 neighbours. A whole angle reads one more at either end, with no weight.
const NEIGHBOURS = 1 + 4 * 129 + 16 * 65 + 64 * 33 + 1;

// By distance from the horizontal or vertical mode (H.265 8.4.4.2.6).
const ANGLES = array(0, 2, 5, 9, 13, 17, 21, 26, 32);
const INVERSE_ANGLES = array(0, 4096, 1638, 910, 630, 482, 390, 315, 256);

// The plain neighbours, then the smoothed ones.
var<workgroup> neighbours: array<i32, 2 * NEIGHBOURS>;
// Of this mode and the last, so that one barrier serves each.
var<workgroup> satds: array<array<atomic<u32>, SQUARES>, 2>;

// A square's neighbours: the corner at 0, the row above it upwards from 1 and the column downwards from -1, or the
// other way round if `direction` is -1.
struct Edge { corner: i32, direction: i32 }

// A tile's position in its square.
struct Place { x: i32, y: i32, log2_side: u32 }

fn read(edge: Edge, index: i32) -> i32 {
    return neighbours[edge.corner + edge.direction * index];
}

fn read_four(edge: Edge, indices: vec4i) -> vec4i {
    return vec4(read(edge, indices.x), read(edge, indices.y), read(edge, indices.z), read(edge, indices.w));
}

// Whether the sample at a position in the CTU is coded before the tile `first` is.
fn is_coded_before(at: vec2i, first: u32) -> bool {
    if at.y < 0 || at.y >= 64 {
        return at.y < 0;
    }
    return at.x < 0 || (at.x < 64 && tile_at(at) < first);
}

// Neighbour `index` of the square whose first tile is `first`, substituted if a decoder lacks it (8.4.4.2.2).
fn neighbour(picture: u32, task: Task, first: u32, side: i32, index: i32) -> i32 {
    let corner = task.origin + tile_position(first) - 1;
    let far = is_coded_before(tile_position(first) + select(vec2(-1, side), vec2(side, -1), index > 0), first);
    let distance = min(abs(index), select(side, 2 * side, far));
    let at = corner + distance * vec2(i32(index > 0 && corner.y >= 0), i32(index < 0 && corner.x >= 0));
    let sample = (word_at(picture, at.x >> 2, at.y) >> (8 * u32(at.x & 3))) & 255;
    return select(i32(sample), 128, all(corner < vec2(0)));
}

fn is_straight(edge: Edge, end: i32) -> bool {
    return abs(read(edge, 0) + read(edge, end) - 2 * read(edge, end / 2)) < 8;
}

// 8.4.4.2.3.
fn smoothed(edge: Edge, side: i32, index: i32) -> i32 {
    if abs(index) == 2 * side {
        return read(edge, index);
    }
    if side == 32 && is_straight(edge, 64) && is_straight(edge, -64) {
        return ((64 - abs(index)) * read(edge, 0) + abs(index) * read(edge, select(64, -64, index < 0)) + 32) >> 6;
    }
    return (read(edge, index - 1) + 2 * read(edge, index) + read(edge, index + 1) + 2) >> 2;
}

fn transpose_source() {
    let old = source;
    /* unroll */ for (var i = 0u; i < 16; i++) {
        let first = 8 * (i & 1) + (i >> 3);
        source[i] = pack4xU8(vec4(old[first], old[first + 2], old[first + 4], old[first + 6]) >> vec4(4 * (i & 6)));
    }
}

fn predict_planar(edge: Edge, place: Place) {
    let side = 1 << place.log2_side;
    /* unroll */ for (var i = 0u; i < 16; i++) {
        let x = place.x + i32(4 * (i & 1)) + vec4(1, 2, 3, 4);
        let y = place.y + i32(i >> 1) + 1;
        let across = (side - x) * read(edge, -y) + x * read(edge, side + 1);
        let down = (side - y) * read_four(edge, x) + y * read(edge, -side - 1);
        prediction[i] = (across + down + side) >> vec4(place.log2_side + 1);
    }
}

fn predict_dc(edge: Edge, place: Place) {
    var sum = 1 << place.log2_side;
    for (var index = 1; index <= (1 << place.log2_side); index++) {
        sum += read(edge, index) + read(edge, -index);
    }
    let dc = sum >> (place.log2_side + 1);
    /* unroll */ for (var i = 0u; i < 16; i++) {
        var above = vec4(dc);
        var beside = vec4(dc);
        if i < 2 && place.y == 0 && place.log2_side < 5 {
            above = read_four(edge, place.x + i32(4 * i) + vec4(1, 2, 3, 4));
        }
        if (i & 1) == 0 && place.x == 0 && place.log2_side < 5 {
            beside.x = read(edge, -(place.y + i32(i >> 1) + 1));
        }
        prediction[i] = (above + beside + 2 * dc + 2) >> vec4(2);
    }
}

// `turn` is the mode's distance from vertical, negative towards the corner.
fn predict_angular(edge: Edge, place: Place, turn: i32) {
    let angle = sign(turn) * ANGLES[abs(turn)];
    let inverse = INVERSE_ANGLES[abs(turn)];
    /* unroll */ for (var row = 0u; row < 8; row++) {
        let position = (place.y + i32(row) + 1) * angle;
        var samples: array<i32, 9>;
        /* unroll */ for (var i = 0u; i < 9; i++) {
            // Left of the corner, the row above continues in the column, projected along the angle.
            let index = place.x + (position >> 5) + 1 + i32(i);
            samples[i] = read(edge, select(index, (index * inverse + 127) >> 8, index < 0));
        }
        /* unroll */ for (var i = 0u; i < 8; i++) {
            let mixed = (32 - (position & 31)) * samples[i] + (position & 31) * samples[i + 1];
            prediction[2 * row + (i >> 2)][i & 3] = (mixed + 16) >> 5;
        }
    }
    if turn == 0 && place.x == 0 && place.log2_side < 5 {
        /* unroll */ for (var row = 0u; row < 8; row++) {
            let slope = read(edge, -(place.y + i32(row) + 1)) - read(edge, 0);
            prediction[2 * row].x = clamp(read(edge, 1) + (slope >> 1), 0, 255);
        }
    }
}

fn predict_mode(mode: i32, corner: i32, depth: u32, part: u32) {
    let vertical = mode >= 18;
    let turn = select(10 - mode, mode - 26, vertical);
    let is_smoothed = mode != 1 && abs(turn) > select(i32(depth) - 1, 7, depth == 3);
    let edge = Edge(corner + select(0, NEIGHBOURS, is_smoothed), select(-1, 1, vertical));
    let at = select(tile_position(part).yx, tile_position(part), vertical);
    let place = Place(at.x, at.y, 6 - depth);
    if mode == 0 {
        predict_planar(edge, place);
    } else if mode == 1 {
        predict_dc(edge, place);
    } else {
        predict_angular(edge, place, turn);
    }
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) workgroup: vec3u, @builtin(local_invocation_index) thread: u32) {
    let task = task_of(workgroup);
    let picture = input.jobs[task.owner].picture;
    let tile = thread & 63;
    let depth = 1 + (thread >> 6);
    let square = square_of(depth, tile);
    let part = part_of(depth, tile);
    let side = 64 >> depth;
    let tiles = 64 >> (2 * depth);
    let first_of_size = select(select(1557, 517, depth == 2), 1, depth == 1);
    let corner = first_of_size + i32(square - square_of(depth, 0)) * (4 * side + 1) + 2 * side;

    atomicStore(&satds[0][square], 0u);
    atomicStore(&satds[1][square], 0u);
    for (var index = i32(part) - 2 * side; index <= 2 * side; index += tiles) {
        neighbours[corner + index] = neighbour(picture, task, tile - part, side, index);
    }
    workgroupBarrier();
    for (var index = i32(part) - 2 * side; index <= 2 * side; index += tiles) {
        neighbours[NEIGHBOURS + corner + index] = smoothed(Edge(corner, 1), side, index);
    }
    workgroupBarrier();

    load_source(picture, task.origin + tile_position(tile));
    var best_three = vec3(NONE);
    for (var trial = 0; trial <= 2 + (MODES - 3) / launch.angle_step; trial++) {
        let mode = select(2 + (trial - 2) * launch.angle_step, trial, trial < 2);
        if mode == 0 || mode == 18 {
            transpose_source();
        }
        predict_mode(mode, corner, depth, part);
        atomicAdd(&satds[trial & 1][square], satd());
        workgroupBarrier();
        if part == 0 {
            let key = (atomicExchange(&satds[trial & 1][square], 0u) << 8) | u32(mode);
            best_three = min(best_three, max(vec3(0, best_three.xy), vec3(key)));
        }
    }
    if part == 0 {
        hints[task.index * SQUARES + square].intra_satd = best_three.x >> 8;
        hints[task.index * SQUARES + square].intra_modes = pack4xU8(vec4(best_three, 0));
    }
}
