// Completes the hints and proposes the tree: one block of threads for each CTU.
//
// There is a thread for each 8x8 tile and size. That of a square's first tile speaks for it.
#pragma once

#include "lists.cuh"

constexpr u32 HEADER_BITS = 4;
constexpr u32 INTRA_BITS = 12;

extern "C" __global__ void __launch_bounds__(256) decide_tree(Launch launch, Buffers buffers) {
    // The children of a square are one aligned load, which reaches nothing that is being written.
    __shared__ __align__(16) u32 child_costs[PARENTS][4];
    const Task task = task_of(launch);
    const SearchedPicture& job = buffers.input->jobs[task.owner];
    const int tile = threadIdx.x % 64, x = task.x + 8 * z_column(tile), y = task.y + 8 * z_column(tile >> 1);
    const int depth = threadIdx.x / 64, square = square_of(depth, tile), side = 64 >> depth;
    const bool visible = x < launch.width && y < launch.height, speaks = part_of(depth, tile) == 0;
    const Choice first = visible ? best_of_list(launch, buffers, job, task.place, square, 0) : NO_CHOICE;
    const Choice second = visible ? best_of_list(launch, buffers, job, task.place, square, 1) : NO_CHOICE;

    Hint* hints = buffers.hints + size_t(task.index) * SQUARES;
    Hint hint = {{first.refined.mv, second.refined.mv}, {first.refined.satd, second.refined.satd}, NONE, NONE, 0, 0};
    u32 whole_cost = NONE;
    if (speaks) hint.bi_satd = hints[square].bi_satd;
    if (speaks && x + side <= launch.width && y + side <= launch.height) {
        hint.intra_modes = hints[max(square, 1)].intra_modes;
        hint.intra_satd = hints[max(square, 1)].intra_satd;
        if (square == 0) hint.intra_satd += hints[2].intra_satd + hints[3].intra_satd + hints[4].intra_satd;
        const u32 bi_cost = hint.bi_satd != NONE ? hint.bi_satd + first.refined.rate + second.refined.rate : NONE;
        const u32 intra_cost = hint.intra_satd + rate(job.lambda_q8, INTRA_BITS);
        whole_cost = min(min(first.cost(), second.cost()), min(bi_cost, intra_cost)) + rate(job.lambda_q8, HEADER_BITS);
    }
    for (int settling = 3; settling >= 0; settling--) {
        __syncthreads();
        if (!speaks || depth != settling) continue;
        u32 split_cost = NONE;
        if (depth < 3) {
            const u32* children = child_costs[square];
            split_cost = children[0] + children[1] + children[2] + children[3];
        }
        if (depth > 0) child_costs[(square - 1) / 4][(square - 1) % 4] = visible ? min(whole_cost, split_cost) : 0;
        hint.choices = first.reference | second.reference << 8 | (visible && split_cost < whole_cost) << 16;
        hints[square] = hint;
    }
}
