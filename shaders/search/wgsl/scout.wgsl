// One pass of the scout: one workgroup for each 8x8 block of a level, and a thread for each candidate.
//
// The motion crate's `scout/passes.rs` is the definition. A pass reads the field of the one before it.

const THREADS = 32u;
const ORDER_BITS = 13u;
const QUARTER_PENALTY = 2u;

// The least cost so far, then the candidate's place in the order of trying: among the first five, and in the scan.
var<workgroup> keys: array<atomic<u32>, 2>;
// The costs of a vector and its neighbours, in raster order, for each step of refinement.
var<workgroup> rings: array<array<u32, 9>, 2>;

var<private> job: u32;
var<private> level: PyramidLevel;
// The block's place in the field, and its position in the level.
var<private> place: vec2i;
var<private> origin: vec2i;

fn blocks_of(of_level: PyramidLevel) -> vec2i {
    return (vec2(of_level.width, of_level.height) + 7) >> vec2(3);
}

fn field_start(number: u32) -> u32 {
    return job * input.scout_words + 2 * input.pyramid_words + (number & 1);
}

// The last pass's vector of a block, or of the nearest one past the edge. The two fields are interleaved.
fn previous(at: vec2i, blocks: vec2i) -> vec2i {
    let inside = clamp(at, vec2(0), blocks - 1);
    return unpack_mv(scratch[field_start(launch.number - 1) + 2 * u32(inside.y * blocks.x + inside.x)]);
}

// The nearest vector that leaves the block at most just outside the level.
fn allowed(mv: vec2i) -> vec2i {
    return clamp(mv, -origin - 8, vec2(level.width, level.height) - origin);
}

fn penalty(difference: vec2i) -> u32 {
    let distances = min(vec2u(abs(difference)), vec2(64));
    let each = select(10 + 8 * firstLeadingBit(distances), vec2(0), distances == vec2(0));
    return each.x + each.y;
}

// Against the bilinear prediction at a vector in quarter samples.
fn sad(quarters: vec2i) -> u32 {
    let fraction = quarters & vec2(3);
    var sums = vec4(0);
    for (var x = 0; x < 8; x += 4) {
        var above = vec4(0);
        for (var y = 0; y <= 8; y++) {
            let at = origin + (quarters >> vec2(2)) + vec2(x, y);
            let left = four_samples(level_start(job, 1, level), level, at);
            let right = four_samples(level_start(job, 1, level), level, at + vec2(1, 0));
            let below = left * (4 - fraction.x) + right * fraction.x;
            if y > 0 {
                let predicted = (above * (4 - fraction.y) + below * fraction.y + 8) >> vec4(4);
                sums += abs(four_samples(level_start(job, 0, level), level, origin + vec2(x, y - 1)) - predicted);
            }
            above = below;
        }
    }
    return u32(sums.x + sums.y + sums.z + sums.w);
}

fn key_of(mv: vec2i, predictor: vec2i, order: u32) -> u32 {
    return ((sad(4 * mv) + penalty(mv - predictor)) << ORDER_BITS) | order;
}

fn order_of(key: u32) -> u32 {
    return key & ((1u << ORDER_BITS) - 1);
}

// A scan goes through tiles of 8 by 2 candidates.
fn scanned(first: vec2i, tiles_across: u32, index: u32) -> vec2i {
    let tile = index >> 4;
    return first + vec2i(vec2(tile % tiles_across * 8 + (index & 7), tile / tiles_across * 2 + ((index >> 3) & 1)));
}

// The best of five candidates, and then of a window around it unless it is within `reach` of the first.
fn search(thread: u32, candidates: array<vec2i, 5>, predictor: vec2i, reach: i32) -> vec2i {
    if thread < 2 {
        atomicStore(&keys[thread], NONE);
    }
    workgroupBarrier();
    if thread < 5 {
        atomicMin(&keys[0], key_of(allowed(candidates[thread]), predictor, thread));
    }
    workgroupBarrier();
    let key = atomicLoad(&keys[0]);
    let best = allowed(candidates[order_of(key)]);
    let half = vec2i(vec2(launch.columns, launch.rows) >> vec2(1));
    let first = allowed(best - half + 1);
    let tiles = (vec2u(allowed(best + half) - first) >> vec2(3, 1)) + 1;
    if any(abs(best - candidates[0]) > vec2(reach)) {
        for (var index = thread; index < 16 * tiles.x * tiles.y; index += THREADS) {
            atomicMin(&keys[1], key_of(scanned(first, tiles.x, index), predictor, index));
        }
    }
    workgroupBarrier();
    let scan_key = atomicLoad(&keys[1]);
    return select(best, scanned(first, tiles.x, order_of(scan_key)), (scan_key >> ORDER_BITS) < (key >> ORDER_BITS));
}

// Twice the vectors of the four nearest parents, and stillness.
fn inherited() -> array<vec2i, 5> {
    if launch.number == 0 {
        return array<vec2i, 5>();
    }
    let blocks = blocks_of(input.levels[launch.level + 1]);
    let own = place >> vec2(1);
    let near = own + 2 * (place & vec2(1)) - 1;
    return array(
        2 * previous(own, blocks), 2 * previous(vec2(near.x, own.y), blocks),
        2 * previous(vec2(own.x, near.y), blocks), 2 * previous(near, blocks), vec2(0),
    );
}

// The block's own vector, and those of four blocks at a distance.
fn borrowed(distance: i32) -> array<vec2i, 5> {
    let blocks = blocks_of(level);
    return array(
        previous(place, blocks),
        previous(place - vec2(distance, 0), blocks), previous(place + vec2(distance, 0), blocks),
        previous(place - vec2(0, distance), blocks), previous(place + vec2(0, distance), blocks),
    );
}

fn median(v: array<vec2i, 5>) -> vec2i {
    let low = max(min(v[0], v[1]), min(v[2], v[3]));
    let high = min(max(v[0], v[1]), max(v[2], v[3]));
    return clamp(v[4], min(low, high), max(low, high));
}

fn inherit_or_borrow(thread: u32) -> vec2i {
    let borrows = launch.distance > 0;
    var v: array<vec2i, 5>;
    if borrows {
        v = borrowed(launch.distance);
    } else {
        v = inherited();
    }
    let best = search(thread, v, select(v[0], median(v), borrows), select(-1, 1, borrows));
    let is_unanimous = all(v[1] == v[0]) && all(v[2] == v[0]) && all(v[3] == v[0]) && all(v[4] == v[0]);
    return select(best, v[0], borrows && is_unanimous);
}

fn ring_offset(index: u32) -> vec2i {
    return vec2i(vec2(index % 3, index / 3)) - 1;
}

fn quarter_penalty(offset: vec2i) -> u32 {
    return QUARTER_PENALTY * u32(abs(offset.x) + abs(offset.y));
}

// Each step tries four neighbours, and the corner between the better two.
fn refine(thread: u32) -> Match {
    let whole = 4 * previous(place, blocks_of(level));
    var offset = vec2(0);
    var cost = 0u;
    for (var step = 0u; step < 2; step++) {
        if thread < 9 {
            let tried = offset + ring_offset(thread) * i32(2 - step);
            rings[step][thread] = sad(whole + tried) + quarter_penalty(tried);
        }
        workgroupBarrier();
        let corner = 2 * u32(rings[step][5] < rings[step][3]) + 6 * u32(rings[step][7] < rings[step][1]);
        let order = array(3u, 5u, 1u, 7u, corner);
        var best = 4u;
        for (var i = 0u; i < 5; i++) {
            best = select(best, order[i], rings[step][order[i]] < rings[step][best]);
        }
        offset += ring_offset(best) * i32(2 - step);
        cost = rings[step][best];
    }
    return Match(pack_mv((whole + offset) << vec2(launch.level)), cost - quarter_penalty(offset));
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) workgroup: vec3u, @builtin(local_invocation_index) thread: u32) {
    let task = task_of(workgroup);
    job = task.owner;
    level = input.levels[launch.level];
    place = task.origin >> vec2(6);
    origin = min(8 * place, max(vec2(level.width, level.height) - 8, vec2(0)));
    // Only the last pass has no scan.
    if launch.columns == 0 {
        let found = refine(thread);
        if thread == 0 {
            matches[task.index] = found;
        }
    } else {
        let mv = inherit_or_borrow(thread);
        if thread == 0 {
            scratch[field_start(launch.number) + 2 * task.place] = pack_mv(mv);
        }
    }
}
