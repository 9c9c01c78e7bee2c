// Quarter-pel refinement of every square: one workgroup for each CTU and reference.
//
// Each size takes two steps of nine candidates. A tile often has the same candidates as it had for the size
// above, so only the new pairs of an 8x8 tile and a vector are shared out among the threads.

const THREADS = 192u;
const CANDIDATES = 9u;

var<workgroup> best: array<Refined, SQUARES>;
var<workgroup> satds: array<array<atomic<u32>, SQUARES>, CANDIDATES>;

// A vector that a tile has been scored at.
struct Trial { mv: u32, satd: u32 }

// For each of the two steps, by candidate and tile; and the numbers of those that are new in this step.
var<workgroup> trials: array<array<Trial, CANDIDATES * 64>, 2>;
var<workgroup> fresh: array<u32, CANDIDATES * 64>;
var<workgroup> fresh_count: atomic<u32>;

// Candidate 0 is `first`; the rest are the ring `radius` quarters around `around`, in raster order.
struct Ring { first: vec2i, around: vec2i, radius: i32 }

fn candidate_mv(ring: Ring, candidate: u32) -> vec2i {
    let place = candidate - u32(candidate < 5);
    return select(ring.around + (vec2i(vec2(place % 3, place / 3)) - 1) * ring.radius, ring.first, candidate == 0);
}

// Counts a tile's trials that it has had before, and lists the others.
fn sort_trials(step: u32, thread: u32, square: u32, ring: Ring) {
    for (var number = thread; number < CANDIDATES * 64; number += THREADS) {
        let mv = pack_mv(candidate_mv(ring, number >> 6));
        if step >= 2 && trials[step & 1][number].mv == mv {
            atomicAdd(&satds[number >> 6][square], trials[step & 1][number].satd);
        } else {
            trials[step & 1][number].mv = mv;
            fresh[atomicAdd(&fresh_count, 1u)] = number;
        }
    }
}

// Keeps the cheapest of a square's best so far and its ring, and clears the sums for the next step.
fn choose(square: u32, ring: Ring, predictor: vec2i, lambda_q8: u32) {
    var kept = best[square];
    for (var candidate = 0u; candidate < CANDIDATES; candidate++) {
        let mv = candidate_mv(ring, candidate);
        let distortion = atomicExchange(&satds[candidate][square], 0u);
        let price = vector_cost(lambda_q8, mv - predictor);
        if distortion + price < kept.satd + kept.rate {
            kept = Refined(pack_mv(mv), distortion, price);
        }
    }
    best[square] = kept;
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) workgroup: vec3u, @builtin(local_invocation_index) thread: u32) {
    let task = task_of(workgroup);
    let pair = input.pairs[task.owner];
    let centre = unpack_mv(input.words[task.index]);
    let tile = thread & 63;
    if thread == 0 {
        atomicStore(&fresh_count, 0u);
    }
    if thread < SQUARES {
        let whole = matches[task.index * PARTITIONS + thread];
        best[thread] = Refined(pack_mv(4 * select(unpack_mv(whole.mv), centre, whole.sad == NONE)), NONE, 0);
        for (var candidate = 0u; candidate < CANDIDATES; candidate++) {
            atomicStore(&satds[candidate][thread], 0u);
        }
    }
    workgroupBarrier();

    for (var step = 0u; step < 8; step++) {
        let depth = step >> 1;
        let square = square_of(depth, tile);
        var predictor = 4 * centre;
        if depth > 0 {
            predictor = unpack_mv(best[(square - 1) >> 2].mv);
        }
        let around = unpack_mv(best[square].mv);
        let ring = Ring(select(around, predictor, (step & 1) == 1), around, 2 - i32(step & 1));
        if is_visible(task.origin + tile_position(tile)) {
            sort_trials(step, thread, square, ring);
        }
        workgroupBarrier();
        for (var index = thread; index < atomicLoad(&fresh_count); index += THREADS) {
            let number = fresh[index];
            let at = task.origin + tile_position(number & 63);
            predict(pair.reference, at, unpack_mv(trials[step & 1][number].mv));
            load_source(pair.picture, at);
            let distortion = satd();
            trials[step & 1][number].satd = distortion;
            atomicAdd(&satds[number >> 6][square_of(depth, number & 63)], distortion);
        }
        workgroupBarrier();
        if thread == 0 {
            atomicStore(&fresh_count, 0u);
        }
        if thread < 64 && part_of(depth, tile) == 0 {
            choose(square, ring, predictor, pair.lambda_q8);
        }
        workgroupBarrier();
    }
    if thread < SQUARES {
        refined[task.index * SQUARES + thread] = best[thread];
    }
}
