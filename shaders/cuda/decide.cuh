// The best of each list, bi-prediction and the proposed tree: one block of threads for each CTU.
//
// A thread scores one 8x8 tile of one size. The first tile's thread also speaks for the square.
#pragma once

#include "tile.cuh"

namespace decide {

constexpr int THREADS = 256;
constexpr u32 HEADER_BITS = 4;
constexpr u32 INTRA_BITS = 12;

struct Choice {
    Refined refined;
    u32 reference;

    __device__ u32 cost() const { return refined.satd + refined.rate; }
};

constexpr Choice NO_CHOICE = {{0, NONE, 0}, 0};

INLINE Choice best_of_list(const Launch& launch, const Buffers& buffers, const Job& job, int ctu, int square, u32 list) {
    Choice best = NO_CHOICE;
    for (u32 reference = 0; reference < job.pairs; reference++) {
        const Pair& pair = buffers.input->pairs[job.first_pair + reference];
        if (pair.list != list) continue;
        Choice tried = {buffers.refined[(size_t(job.first_pair + reference) * launch.ctus + ctu) * SQUARES + square], reference};
        tried.refined.rate += rate(job.lambda_q8, pair.nearer);
        if (tried.cost() < best.cost()) best = tried;
    }
    return best;
}

}  // namespace decide

extern "C" __global__ void __launch_bounds__(decide::THREADS, 2) decide_tree(Launch launch, Buffers buffers) {
    using namespace decide;
    __shared__ u32 bi_satds[SQUARES], costs[SQUARES];
    const Task task = task_of(launch);
    const Job& job = buffers.input->jobs[task.owner];
    const int tile = threadIdx.x % 64, x = task.x + 8 * z_column(tile), y = task.y + 8 * z_column(tile >> 1);
    const int depth = threadIdx.x / 64, square = square_of(depth, tile), side = 64 >> depth;
    const bool visible = x < launch.width && y < launch.height, speaks = tile % (64 >> 2 * depth) == 0;
    const Choice first = visible ? best_of_list(launch, buffers, job, task.ctu, square, 0) : NO_CHOICE;
    const Choice second = visible ? best_of_list(launch, buffers, job, task.ctu, square, 1) : NO_CHOICE;
    const bool has_both = first.refined.satd != NONE && second.refined.satd != NONE;

    if (speaks) bi_satds[square] = has_both ? 0 : NONE;
    __syncthreads();
    if (has_both) {
        const auto prediction = [&](const Choice& choice) {
            const u32 layer = buffers.input->pairs[job.first_pair + choice.reference].reference;
            return predict(Picture(launch, buffers, layer), x, y, choice.refined.mv);
        };
        Tile mean = prediction(first);
        const Tile other = prediction(second);
        UNROLL for (int i = 0; i < 64; i++) mean.at[i / 8][i % 8] = (mean.at[i / 8][i % 8] + other.at[i / 8][i % 8] + 1) >> 1;
        atomicAdd(&bi_satds[square], satd(PackedTile(Picture(launch, buffers, job.picture), x, y), mean));
    }
    __syncthreads();

    Hint* hints = buffers.hints + size_t(task.index) * SQUARES;
    Hint hint = {{first.refined.mv, second.refined.mv}, {first.refined.satd, second.refined.satd}, bi_satds[square], NONE, 0, 0};
    u32 whole_cost = NONE;
    if (speaks && x + side <= launch.width && y + side <= launch.height) {
        hint.intra_modes = hints[max(square, 1)].intra_modes;
        hint.intra_satd = hints[max(square, 1)].intra_satd;
        if (square == 0) hint.intra_satd += hints[2].intra_satd + hints[3].intra_satd + hints[4].intra_satd;
        const u32 bi_cost = has_both ? hint.bi_satd + first.refined.rate + second.refined.rate : NONE;
        const u32 intra_cost = hint.intra_satd + rate(job.lambda_q8, INTRA_BITS);
        whole_cost = min(min(first.cost(), second.cost()), min(bi_cost, intra_cost)) + rate(job.lambda_q8, HEADER_BITS);
    }
    for (int settling = 3; settling >= 0; settling--) {
        __syncthreads();
        if (!speaks || depth != settling) continue;
        u32 split_cost = NONE;
        if (depth < 3) split_cost = costs[4 * square + 1] + costs[4 * square + 2] + costs[4 * square + 3] + costs[4 * square + 4];
        costs[square] = visible ? min(whole_cost, split_cost) : 0;
        hint.choices = first.reference | second.reference << 8 | (visible && split_cost < whole_cost) << 16;
        hints[square] = hint;
    }
}
