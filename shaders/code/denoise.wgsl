// The temporal filter, which runs once before a picture is coded. `lookahead/denoise.rs` says what it is for. This is the
// same filter in integers, except that its blocks search further, since they cannot start from their neighbours' refined vectors.
//
// A workgroup filters eight 16x16 blocks, with a thread for each tile. Weights are in 256ths.

const MOST_NEIGHBOURS = 8u;
// The scout's vectors of a block and of the four beside it. Then rounds of a step each way from the best so far, the first
// of half a sample and the others of a quarter. Then the best once more, with its chroma.
const SCOUTED_TRIALS = 5u;
const LAST_TRIAL = SCOUTED_TRIALS + 3 * 4;
// In 256ths of a sample.
const MOST_DRIFT = i32(64u << EXTRA_BITS);

// For each block: the squared error of each trial, its roughness, and how far each plane's mean would move.
var<workgroup> trial_errors: array<atomic<u32>, 8 * (LAST_TRIAL + 1)>;
var<workgroup> roughnesses: array<atomic<u32>, 8>;
var<workgroup> drifts: array<atomic<i32>, 8 * 3>;

// A weighted mean of a tile, in the making.
struct Blend {
    own: Tile,
    differences: Tile,
    weights: Tile,
}

// The parameters are each neighbour's planes and weight; then a strength for each 32x32 block; then each neighbour's vectors.
fn strength_at(corner: vec2i) -> vec2i {
    return as_vector(memory[picture.denoising + 2 * MOST_NEIGHBOURS + u32(corner.y / 32 * ((launch.width + 31) / 32) + corner.x / 32)]);
}

fn scouted_vector(neighbour: u32, block: vec2i) -> vec2i {
    let groups = (picture_size() + 31) / 32;
    let blocks = (picture_size() + 15) / 16;
    let inside = clamp(block, vec2(0), blocks - 1);
    let index = groups.x * groups.y + (i32(neighbour) * blocks.y + inside.y) * blocks.x + inside.x;
    return as_vector(memory[picture.denoising + 2 * MOST_NEIGHBOURS + u32(index)]);
}

fn trial_error(slot: u32, trial: u32) -> u32 {
    return atomicLoad(&trial_errors[(LAST_TRIAL + 1) * slot + trial]);
}

fn trial_vector(neighbour: u32, block: vec2i, trial: u32, best: vec2i) -> vec2i {
    let way = (trial - 1) % 4;
    let step = select(vec2(i32(way == 1) - i32(way == 0), i32(way == 3) - i32(way == 2)), vec2(0), trial == 0 || trial == LAST_TRIAL);
    if trial < SCOUTED_TRIALS {
        return scouted_vector(neighbour, block + step);
    }
    return best + select(step, 2 * step, trial < SCOUTED_TRIALS + 4);
}

// How the tile differs in a neighbour, at the best vector. The error of that is left as the last trial's.
fn differences_from(neighbour: u32, role: Role, takes_part: bool, corner: vec2i, own: Tile) -> Tile {
    workgroupBarrier();
    if thread < 8 * (LAST_TRIAL + 1) {
        atomicStore(&trial_errors[thread], 0);
    }
    workgroupBarrier();
    var differences = Tile();
    var best = vec2(0);
    var least_error = 0xffffffffu;
    for (var trial = 0u; trial <= LAST_TRIAL; trial++) {
        let mv = trial_vector(neighbour, corner / 16, trial, best);
        if takes_part && (role.plane == 0 || trial == LAST_TRIAL) {
            let at = in_plane(corner, role.plane) + 4 * vec2i(role.tile);
            let wide = interpolate(memory[picture.denoising + 2 * neighbour], role.plane, at, mv);
            var squares = 0;
            /* unroll */ for (var y = 0u; y < 4; y++) {
                differences[y] = ((wide[y] + 8192 + (1 << (13 - DEPTH))) >> vec4(14 - DEPTH)) - own[y];
                squares += dot(differences[y], differences[y]);
            }
            if role.plane == 0 {
                atomicAdd(&trial_errors[(LAST_TRIAL + 1) * role.slot + trial], u32(squares));
            }
        }
        workgroupBarrier();
        best = select(best, mv, trial_error(role.slot, trial) < least_error);
        least_error = min(least_error, trial_error(role.slot, trial));
    }
    return differences;
}

// A sample counts for less the more it differs, and for nothing from its plane's reach on. `step` is in sixteenths.
fn add_to_blend(blend: ptr<function, Blend>, plane: u32, differences: Tile, weight: i32, step: i32) {
    let per_reach = (1 << 21) / (step * select(3, 4, plane == 0));
    /* unroll */ for (var y = 0u; y < 4; y++) {
        let reached = min((abs(differences[y]) * per_reach) >> vec4(8u), vec4(256));
        let closeness = 256 - ((reached * reached) >> vec4(8u));
        let weights = (weight * closeness * closeness) >> vec4(16u);
        (*blend).differences[y] += weights * differences[y];
        (*blend).weights[y] += weights;
    }
}

fn square_root(value: u32) -> i32 {
    var root = 0u;
    for (var bit = 1u << 15; bit != 0; bit >>= 1) {
        root |= select(0, bit, (root | bit) * (root | bit) <= value);
    }
    return i32(root);
}

// The filtered tile. The mean of its block hardly moves.
fn blended(role: Role, takes_part: bool, blend: Blend) -> Rows {
    var changes: Tile;
    var sum = 0;
    /* unroll */ for (var y = 0u; y < 4; y++) {
        changes[y] = 256 * blend.differences[y] / blend.weights[y];
        sum += dot(changes[y], vec4(1));
    }
    if takes_part {
        atomicAdd(&drifts[3 * role.slot + role.plane], sum);
    }
    workgroupBarrier();
    let mean = atomicLoad(&drifts[3 * role.slot + role.plane]) >> (2 * role.log2);
    let drift = mean - clamp(mean, -MOST_DRIFT, MOST_DRIFT);
    /* unroll */ for (var y = 0u; y < 4; y++) {
        changes[y] = blend.own[y] + ((changes[y] - drift + 128) >> vec4(8u));
    }
    return clipped(changes);
}

@compute @workgroup_size(THREADS)
fn denoise(@builtin(workgroup_id) workgroup: vec3u, @builtin(local_invocation_index) index: u32) {
    thread = index;
    if thread == 0 {
        picture = pictures[launch.picture];
    }
    if thread < 8 * 3 {
        atomicStore(&drifts[thread], 0);
    }
    if thread < 8 {
        atomicStore(&roughnesses[thread], 0);
    }
    workgroupBarrier();
    let role = role_in_round(4);
    let corner = vec2(64, 32) * vec2i(workgroup.xy) + 16 * vec2i(vec2(role.slot % 4, role.slot / 4));
    let at = in_plane(corner, role.plane) + 4 * vec2i(role.tile);
    let is_inside = is_in_plane(at, role.plane);
    var blend = Blend(Tile(), Tile(), Tile(vec4(256), vec4(256), vec4(256), vec4(256)));
    // The quantiser's step in sixteenths, and how much is predicted from the block.
    var strength = vec2(1, 0);
    if is_inside {
        blend.own = unpacked(load_tile(picture.noisy, role.plane, at));
        strength = strength_at(corner);
        atomicAdd(&roughnesses[role.slot], select(0, roughness_of(blend.own), role.plane == 0));
    }
    workgroupBarrier();
    let step = max(min(strength.x, square_root(u32(strength.x) * ((atomicLoad(&roughnesses[role.slot]) + 1) * 45 / 512))), 1);
    for (var neighbour = 0u; neighbour < picture.neighbours; neighbour++) {
        let differences = differences_from(neighbour, role, is_inside && strength.y > 0, corner, blend.own);
        let mismatch = i32(min((min(trial_error(role.slot, LAST_TRIAL), 1u << 27) << 4) / max(u32(step * step) >> 4, 1u), 4096u));
        let weight = 256 * strength.y * i32(memory[picture.denoising + 2 * neighbour + 1]) / (65536 + mismatch * mismatch);
        add_to_blend(&blend, role.plane, differences, weight, step);
    }
    let rows = blended(role, is_inside, blend);
    if is_inside {
        store_tile(picture.source, role.plane, at, rows);
    }
}
