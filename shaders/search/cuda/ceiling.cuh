// Nothing but SAD instructions, to measure the device's ceiling. `launch.rows` is the number of rounds.
#pragma once

#include "search.cuh"

// Each round of each thread takes 256 differences.
extern "C" __global__ void ceiling(Launch launch, Buffers buffers) {
    u32 sums[8];
    UNROLL for (int i = 0; i < 8; i++) sums[i] = threadIdx.x * 0x01030507 + i;
    for (int round = 0; round < launch.rows; round++) {
        UNROLL for (int i = 0; i < 64; i++) sums[i % 8] = search::add_sad(sums[(i + 1) % 8], round, sums[i % 8]);
    }
    u32 total = 0;
    UNROLL for (int i = 0; i < 8; i++) total += sums[i];
    // The host never sets `resume`, but the compiler cannot know that.
    if (launch.resume) buffers.matches[threadIdx.x].sad = total;
}
