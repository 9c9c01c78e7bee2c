// Builds one level of both pyramids of a scout job: one workgroup for each row. A sample is the rounded mean of four.

const THREADS = 64u;

// The sum of the two samples from an even column of the finer level.
fn sum_of_two(job: u32, which: u32, at: vec2i) -> i32 {
    let finer = input.levels[launch.level - 1];
    var samples: vec2i;
    if launch.level == 1 {
        let picture = select(input.pairs[job].picture, input.pairs[job].reference, which == 1);
        samples = vec4i(unpack4xU8(word_at(picture, at.x >> 2, at.y) >> (8 * u32(at.x & 3)))).xy;
    } else {
        samples = four_samples(level_start(job, which, finer), finer, at).xy;
    }
    return samples.x + samples.y;
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) workgroup: vec3u, @builtin(local_invocation_index) thread: u32) {
    let task = task_of(workgroup);
    let which = workgroup.y;
    let level = input.levels[launch.level];
    for (var column = thread; column < level.stride; column += THREADS) {
        var word = 0u;
        for (var i = 0u; i < 4; i++) {
            let at = 2 * vec2(clamp(i32(4 * column + i) - 4, 0, level.width - 1), i32(task.place));
            let sum = sum_of_two(task.owner, which, at) + sum_of_two(task.owner, which, at + vec2(0, 1));
            word |= u32((sum + 2) >> 2) << (8 * i);
        }
        scratch[level_start(task.owner, which, level) + task.place * level.stride + column] = word;
    }
}
