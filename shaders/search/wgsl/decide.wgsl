// Completes the hints and proposes the tree: one workgroup for each CTU.
//
// There is a thread for each 8x8 tile and size. That of a square's first tile speaks for it.

const THREADS = 256u;
const HEADER_BITS = 4u;
const INTRA_BITS = 12u;

var<workgroup> costs: array<u32, SQUARES>;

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
        choices = best_of_lists(job, task.place, square);
    }

    let root = task.index * SQUARES;
    let satds = array(choices.satd.x, choices.satd.y);
    var hint = Hint(array(choices.mv.x, choices.mv.y), satds, NONE, NONE, 0, 0);
    var whole_cost = NONE;
    if speaks {
        hint.bi_satd = hints[root + square].bi_satd;
    }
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
                let child = 4 * square + 1;
                split_cost = costs[child] + costs[child + 1] + costs[child + 2] + costs[child + 3];
            }
            costs[square] = select(0, min(whole_cost, split_cost), is_visible(at));
            hint.choices = pack4xU8(vec4(choices.reference, u32(is_visible(at) && split_cost < whole_cost), 0));
            hints[root + square] = hint;
        }
    }
}
