// Nothing but differences, to measure the device's ceiling. Each of `launch.rows` rounds takes 256 in each thread.

@compute @workgroup_size(256)
fn main(@builtin(local_invocation_index) thread: u32) {
    var sums: array<Quad, 8>;
    /* unroll */ for (var i = 0u; i < 8; i++) {
        sums[i] = to_quad(vec2(thread + i, thread * i));
    }
    for (var round = 0u; round < launch.rows; round++) {
        /* unroll */ for (var i = 0u; i < 64; i++) {
            sums[i % 8] += abs(sums[(i + 3) % 8] - sums[(i + 4) % 8]);
        }
    }
    // The host never sets `resume`, but the compiler cannot know that.
    if launch.resume != 0 {
        matches[thread].sad = tally(sums[0] + sums[1] + sums[2] + sums[3] + sums[4] + sums[5] + sums[6] + sums[7]);
    }
}
