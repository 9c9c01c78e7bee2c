// Quarter-pel refinement of every square: one workgroup for each CTU and reference.
//
// Each size takes two steps of nine candidates. A thread scores one 8x8 tile for three of them.

const THREADS = 192u;
const CANDIDATES = 9u;

var<workgroup> best: array<Refined, SQUARES>;
var<workgroup> satds: array<array<atomic<u32>, SQUARES>, CANDIDATES>;

// Candidate 0 is `first`; the rest are the ring `radius` quarters around `around`, in raster order.
struct Ring { first: vec2i, around: vec2i, radius: i32 }

fn candidate_mv(ring: Ring, candidate: u32) -> vec2i {
    let place = candidate - u32(candidate < 5);
    return select(ring.around + (vec2i(vec2(place % 3, place / 3)) - 1) * ring.radius, ring.first, candidate == 0);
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
    let at = task.origin + tile_position(tile);
    load_source(pair.picture, at);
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
        if is_visible(at) {
            for (var candidate = thread >> 6; candidate < CANDIDATES; candidate += THREADS / 64) {
                predict(pair.reference, at, candidate_mv(ring, candidate));
                atomicAdd(&satds[candidate][square], satd());
            }
        }
        workgroupBarrier();
        if thread < 64 && part_of(depth, tile) == 0 {
            choose(square, ring, predictor, pair.lambda_q8);
        }
        workgroupBarrier();
    }
    if thread < SQUARES {
        refined[task.index * SQUARES + thread] = best[thread];
    }
}
