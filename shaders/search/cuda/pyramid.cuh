// The pyramids of a scout job, which lie in its part of the scratch buffer. Rows are stored as those of pictures are.
#pragma once

#include "common.cuh"

INLINE u32* job_scratch(const Buffers& buffers, int job) {
    return reinterpret_cast<u32*>(buffers.refined) + size_t(job) * buffers.input->scout_words;
}

// A level of the picture (0) or of the reference (1).
INLINE u32* level_words(const Buffers& buffers, int job, int which, const PyramidLevel& level) {
    return job_scratch(buffers, job) + which * buffers.input->pyramid_words + level.start;
}

INLINE Picture level_picture(const Buffers& buffers, int job, int which, const PyramidLevel& level) {
    return Picture(level_words(buffers, job, which, level), level.stride, level.height);
}

// Builds one level of both pyramids: one block of threads for each row. A sample is the rounded mean of four.
extern "C" __global__ void halve(Launch launch, Buffers buffers) {
    const Task task = task_of(launch);
    const Pair& pair = buffers.input->pairs[task.owner];
    const PyramidLevel level = buffers.input->levels[launch.level];
    const int which = blockIdx.y;
    const Picture finer = launch.level == 1
                              ? Picture(launch, buffers, which ? pair.reference : pair.picture)
                              : level_picture(buffers, task.owner, which, buffers.input->levels[launch.level - 1]);
    for (int column = threadIdx.x; column < level.stride; column += blockDim.x) {
        u32 word = 0;
        UNROLL for (int i = 0; i < 4; i++) {
            const int x = 2 * min(max(4 * column + i - 4, 0), level.width - 1);
            const u32 four = __byte_perm(finer.four_samples(x, 2 * task.place), finer.four_samples(x, 2 * task.place + 1), 0x5410);
            word |= __dp4a(four, 0x01010101u, 2u) >> 2 << 8 * i;
        }
        level_words(buffers, task.owner, which, level)[task.place * level.stride + column] = word;
    }
}
