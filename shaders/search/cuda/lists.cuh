// Picks the best reference of a list for a square.
#pragma once

#include "common.cuh"

struct Choice {
    Refined refined;
    u32 reference;

    __device__ u32 cost() const { return refined.satd + refined.rate; }
};

constexpr Choice NO_CHOICE = {{0, NONE, 0}, 0};

INLINE Choice best_of_list(const Launch& launch, const Buffers& buffers, const SearchedPicture& job, int ctu,
                           int square, u32 list) {
    Choice best = NO_CHOICE;
    for (u32 reference = 0; reference < job.pairs; reference++) {
        const Pair& pair = buffers.input->pairs[job.first_pair + reference];
        if (pair.list != list) continue;
        Choice tried = {buffers.refined[(size_t(job.first_pair + reference) * launch.places + ctu) * SQUARES + square],
                        reference};
        tried.refined.rate += rate(job.lambda_q8, pair.nearer);
        if (tried.cost() < best.cost()) best = tried;
    }
    return best;
}
