// What each 8x8 block of a pyramid level would cost, once the scout has found its vector: a thread for each block and
// kind of prediction.
//
// The motion crate's `scout/satds.rs` is the definition. The pyramids are those that the scout has left in its scratch.

const THREADS = 64u;
// The kinds, which are the words of a block's result and the second dimension of the launch.
const INTER = 0u;
const MEAN = 1u;
const INTRA = 2u;

// Sizes are those of the level, and places are in words.
struct Launch {
    width: i32,
    height: i32,
    level: u32,
    stride: u32,
    start: u32,
    pyramid_words: u32,
    scout_words: u32,
    // A bit for each job: whether its reference is the picture's first, or its second.
    firsts: u32,
    seconds: u32,
}

var<immediate> launch: Launch;
// Each block's vector and its SAD.
@group(0) @binding(0) var<storage, read> scouted: array<vec2u>;
@group(0) @binding(1) var<storage, read> scratch: array<u32>;
@group(0) @binding(2) var<storage, read_write> satds: array<u32>;

// The left and the right half of each row.
alias Block = array<vec4i, 16>;

const LUMA_FILTERS = array(
    0, 0, 0, 64, 0, 0, 0, 0,
    -1, 4, -10, 58, 17, -5, 1, 0,
    -1, 4, -11, 40, 40, -11, 4, -1,
    0, 1, -5, 17, 58, -10, 4, -1,
);

var<private> corner: vec2i;

// Four samples from any position in a job's picture (0) or its reference (1). A stored row has one more word of its edge
// sample on either side.
fn four_samples(job: u32, which: u32, at: vec2i) -> vec4i {
    let stored = vec2u(clamp(at + vec2(4, 0), vec2(0), vec2(4 * i32(launch.stride) - 5, launch.height - 1)));
    let first = job * launch.scout_words + which * launch.pyramid_words + launch.start + stored.y * launch.stride + (stored.x >> 2);
    let bits = 8 * (stored.x & 3);
    return vec4i(unpack4xU8((scratch[first] >> bits) | ((scratch[first + 1] << 8) << (24 - bits))));
}

fn place_of(part: u32) -> vec2i {
    return vec2i(vec2(4 * (part & 1), part >> 1));
}

fn satd(job: u32, prediction: Block) -> u32 {
    var block: Block;
    /* unroll */ for (var part = 0u; part < 16; part++) {
        let row = four_samples(job, 0, corner + place_of(part)) - prediction[part];
        let pairs = vec4(row.xy + row.zw, row.xy - row.zw);
        block[part] = vec4(pairs.xz + pairs.yw, pairs.xz - pairs.yw);
    }
    var sums = vec4(0);
    /* unroll */ for (var stage = 0u; stage < 4; stage++) {
        let before = block;
        /* unroll */ for (var pair = 0u; pair < 8; pair++) {
            block[2 * pair] = before[pair] + before[pair + 8];
            block[2 * pair + 1] = before[pair] - before[pair + 8];
        }
    }
    /* unroll */ for (var part = 0u; part < 16; part++) {
        sums += abs(block[part]);
    }
    return u32(dot(sums, vec4(1)) + 2) >> 2;
}

// 8.5.3.3.3.1, at the scout's vector.
fn predict_inter(job: u32, index: u32) -> Block {
    let packed = scouted[index].x;
    let mv = vec2(i32(packed << 16), i32(packed)) >> vec2(16 + launch.level);
    let first = corner + (mv >> vec2(2u)) - 3;
    var rows: array<vec4i, 30>;
    for (var part = 0u; part < 30; part++) {
        var sum = vec4(0);
        for (var tap = 0; tap < 8; tap++) {
            sum += LUMA_FILTERS[8 * (mv.x & 3) + tap] * four_samples(job, 1, first + place_of(part) + vec2(tap, 0));
        }
        rows[part] = sum;
    }
    var block: Block;
    for (var part = 0; part < 16; part++) {
        var sum = vec4(2048);
        for (var tap = 0; tap < 8; tap++) {
            sum += LUMA_FILTERS[8 * (mv.y & 3) + tap] * rows[part + 2 * tap];
        }
        block[part] = clamp(sum >> vec4(12u), vec4(0), vec4(255));
    }
    return block;
}

// The source's neighbour that is `offset` from the block's corner: below it if negative, and else to its right.
fn edge(job: u32, offset: i32) -> i32 {
    return four_samples(job, 0, corner + vec2(max(offset, 0), clamp(-offset, 0, 8)) - 1).x;
}

// 8.4.4.2.4 to 8.4.4.2.6, for planar, DC, horizontal, vertical and the diagonals 18 and 34. No edge is smoothed.
fn intra_sample(job: u32, mode: u32, mean: i32, at: vec2i) -> i32 {
    let above = edge(job, 1 + at.x);
    let left = edge(job, -1 - at.y);
    switch mode {
        case 0u: { return ((7 - at.x) * left + (at.x + 1) * edge(job, 9) + (7 - at.y) * above + (at.y + 1) * edge(job, -9) + 8) >> 4; }
        case 1u: { return (select(mean, above, at.y == 0) + select(mean, left, at.x == 0) + 2 * mean + 2) >> 2; }
        case 2u: { return clamp(left + select(0, (above - edge(job, 0)) >> 1, at.y == 0), 0, 255); }
        case 3u: { return clamp(above + select(0, (left - edge(job, 0)) >> 1, at.x == 0), 0, 255); }
        default: { return edge(job, select(at.x + at.y + 2, at.x - at.y, mode == 4)); }
    }
}

fn predict_intra(job: u32, mode: u32) -> Block {
    var sum = 8;
    for (var offset = 1; offset <= 8 && mode == 1; offset++) {
        sum += edge(job, offset) + edge(job, -offset);
    }
    var block: Block;
    for (var part = 0u; part < 16; part++) {
        /* unroll */ for (var x = 0u; x < 4; x++) {
            block[part][x] = intra_sample(job, mode, sum >> 4, place_of(part) + vec2(i32(x), 0));
        }
    }
    return block;
}

@compute @workgroup_size(THREADS)
fn measure_satds(@builtin(workgroup_id) workgroup: vec3u, @builtin(local_invocation_index) thread: u32) {
    let size = vec2u(vec2(launch.width, launch.height) + 7) / 8;
    let blocks = size.x * size.y;
    let groups = (blocks + THREADS - 1) / THREADS;
    let job = workgroup.x / groups;
    let block = workgroup.x % groups * THREADS + thread;
    let kind = workgroup.y;
    let jobs = select(launch.firsts, 0, kind == MEAN) | select(launch.seconds, 0, kind == INTRA);
    if block >= blocks {
        return;
    }
    corner = 8 * vec2i(vec2(block % size.x, block / size.x));
    let trials = ((jobs >> job) & 1) * select(kind + 1, 6, kind == INTRA);
    var prediction: Block;
    var lowest = select(0u, 0xffffu, trials > 0);
    for (var trial = 0u; trial < trials; trial++) {
        if kind == INTRA {
            prediction = predict_intra(job, trial);
        } else {
            // The mean takes a second round, for the reference of the job before.
            let other = predict_inter(job - trial, (job - trial) * blocks + block);
            /* unroll */ for (var part = 0u; part < 16; part++) {
                prediction[part] = select(other[part], (prediction[part] + other[part] + 1) >> vec4(1u), trial == 1);
            }
        }
        if kind != MEAN || trial == 1 {
            lowest = min(lowest, satd(job, prediction));
        }
    }
    satds[3 * (job * blocks + block) + kind] = lowest;
}
