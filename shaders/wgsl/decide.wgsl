// The best of each list, bi-prediction and the proposed tree: one workgroup for each CTU.
//
// A thread scores one 8x8 tile of one size. The first tile's thread also speaks for the square.

const THREADS = 256u;
const HEADER_BITS = 4u;
const INTRA_BITS = 12u;

var<workgroup> bi_satds: array<atomic<u32>, SQUARES>;
var<workgroup> costs: array<u32, SQUARES>;

// The best prediction of each list, side by side.
struct Choices { mv: vec2u, satd: vec2u, rate: vec2u, reference: vec2u }

const NO_CHOICES = Choices(vec2(0), vec2(NONE), vec2(0), vec2(0));

fn best_of_lists(job: Job, ctu: u32, square: u32) -> Choices {
    var best = NO_CHOICES;
    for (var reference = 0u; reference < job.pairs; reference++) {
        let pair = input.pairs[job.first_pair + reference];
        let tried = refined[((job.first_pair + reference) * launch.ctus + ctu) * SQUARES + square];
        let price = tried.rate + rate(job.lambda_q8, pair.nearer);
        let wins = (vec2(pair.list) == vec2(0, 1)) & (vec2(tried.satd + price) < best.satd + best.rate);
        best = Choices(
            select(best.mv, vec2(tried.mv), wins), select(best.satd, vec2(tried.satd), wins),
            select(best.rate, vec2(price), wins), select(best.reference, vec2(reference), wins),
        );
    }
    return best;
}

fn bi_satd(job: Job, choices: Choices, at: vec2i) -> u32 {
    // A loop, so that the filter is compiled once. `source` holds the first prediction meanwhile.
    for (var list = 0u; list < 2; list++) {
        /* unroll */ for (var i = 0u; i < 16; i++) {
            source[i] = pack4xU8(vec4u(prediction[i]));
        }
        predict(input.pairs[job.first_pair + choices.reference[list]].reference, at, unpack_mv(choices.mv[list]));
    }
    /* unroll */ for (var i = 0u; i < 16; i++) {
        prediction[i] = (prediction[i] + vec4i(unpack4xU8(source[i])) + 1) >> vec4(1);
    }
    load_source(job.picture, at);
    return satd();
}

// What a square costs undivided.
fn cost_of_whole(hint: Hint, choices: Choices, lambda_q8: u32) -> u32 {
    let single = choices.satd + choices.rate;
    let bi = select(hint.bi_satd + choices.rate.x + choices.rate.y, NONE, hint.bi_satd == NONE);
    let intra = hint.intra_satd + rate(lambda_q8, INTRA_BITS);
    return min(min(single.x, single.y), min(bi, intra)) + rate(lambda_q8, HEADER_BITS);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) workgroup: vec3u, @builtin(local_invocation_index) thread: u32) {
    let task = task_of(workgroup);
    let job = input.jobs[task.owner];
    let at = task.origin + tile_position(thread & 63);
    let depth = thread >> 6;
    let square = square_of(depth, thread & 63);
    let speaks = part_of(depth, thread & 63) == 0;
    var choices = NO_CHOICES;
    if is_visible(at) {
        choices = best_of_lists(job, task.ctu, square);
    }
    let has_both = all(choices.satd != vec2(NONE));
    if speaks {
        atomicStore(&bi_satds[square], select(NONE, 0, has_both));
    }
    workgroupBarrier();
    if has_both {
        atomicAdd(&bi_satds[square], bi_satd(job, choices, at));
    }
    workgroupBarrier();

    let root = task.index * SQUARES;
    let satds = array(choices.satd.x, choices.satd.y);
    var hint = Hint(array(choices.mv.x, choices.mv.y), satds, atomicLoad(&bi_satds[square]), NONE, 0, 0);
    var whole_cost = NONE;
    if speaks && is_visible(at + (63 >> depth)) {
        hint.intra_modes = hints[root + max(square, 1)].intra_modes;
        hint.intra_satd = hints[root + max(square, 1)].intra_satd;
        if square == 0 {
            hint.intra_satd += hints[root + 2].intra_satd + hints[root + 3].intra_satd + hints[root + 4].intra_satd;
        }
        whole_cost = cost_of_whole(hint, choices, job.lambda_q8);
    }
    storageBarrier();
    for (var settled = 0u; settled < 4; settled++) {
        workgroupBarrier();
        if speaks && depth == 3 - settled {
            var split_cost = NONE;
            if depth < 3 {
                split_cost = costs[4 * square + 1] + costs[4 * square + 2] + costs[4 * square + 3] + costs[4 * square + 4];
            }
            costs[square] = select(0, min(whole_cost, split_cost), is_visible(at));
            hint.choices = pack4xU8(vec4(choices.reference, u32(is_visible(at) && split_cost < whole_cost), 0));
            hints[root + square] = hint;
        }
    }
}
