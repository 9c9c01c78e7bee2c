// Quarter-pel refinement of every square: one block of threads for each CTU and reference.
//
// Each size takes two steps of nine candidates. A tile often has the same candidates as it had for the size
// above, so only the new pairs of an 8x8 tile and a vector are shared out among the threads.
#pragma once

#include "tile.cuh"

namespace refine {

constexpr int THREADS = 192;
constexpr int CANDIDATES = 9;

// Candidate 0 is `first`; the rest are the ring `radius` quarters around `around`, in raster order.
INLINE u32 candidate_mv(int candidate, u32 first, u32 around, int radius) {
    const int place = candidate - (candidate < 5);
    const int2 mv = unpack_mv(around);
    return candidate == 0 ? first : pack_mv(mv.x + (place % 3 - 1) * radius, mv.y + (place / 3 - 1) * radius);
}

INLINE u32 to_quarters(u32 mv) { return pack_mv(4 * unpack_mv(mv).x, 4 * unpack_mv(mv).y); }

// A vector that a tile has been scored at.
struct Trial {
    u32 mv, satd;
};

}  // namespace refine

extern "C" __global__ void __launch_bounds__(refine::THREADS, 2) refine_squares(Launch launch, Buffers buffers) {
    using namespace refine;
    __shared__ Refined best[SQUARES];
    __shared__ u32 satds[CANDIDATES][SQUARES];
    // For each of the two steps, by candidate and tile; and the numbers of those that are new in this step.
    __shared__ Trial trials[2][CANDIDATES * 64];
    __shared__ unsigned short fresh[CANDIDATES * 64];
    __shared__ u32 fresh_count;
    const Task task = task_of(launch);
    const Pair& pair = buffers.input->pairs[task.owner];
    const u32 centre = buffers.input->words[task.index];
    const auto corner_of = [&](int tile) { return int2{task.x + 8 * z_column(tile), task.y + 8 * z_column(tile >> 1)}; };
    const int tile = threadIdx.x % 64;
    const bool is_visible = corner_of(tile).x < launch.width && corner_of(tile).y < launch.height;
    const Picture picture(launch, buffers, pair.picture), reference(launch, buffers, pair.reference);

    if (threadIdx.x == 0) fresh_count = 0;
    if (threadIdx.x < SQUARES) {
        const Match whole = buffers.matches[size_t(task.index) * PARTITIONS + threadIdx.x];
        best[threadIdx.x] = {to_quarters(whole.sad == NONE ? centre : whole.mv), NONE, 0};
        UNROLL for (int candidate = 0; candidate < CANDIDATES; candidate++) satds[candidate][threadIdx.x] = 0;
    }
    __syncthreads();

    for (int step = 0; step < 8; step++) {
        const int depth = step / 2, radius = 2 - step % 2, square = square_of(depth, tile);
        const u32 predictor = depth == 0 ? to_quarters(centre) : best[(square - 1) / 4].mv;
        const u32 around = best[square].mv, first = radius == 2 ? around : predictor;
        for (int number = threadIdx.x; is_visible && number < CANDIDATES * 64; number += THREADS) {
            Trial& trial = trials[step % 2][number];
            const u32 mv = candidate_mv(number / 64, first, around, radius);
            if (depth > 0 && trial.mv == mv) {
                atomicAdd(&satds[number / 64][square], trial.satd);
            } else {
                trial.mv = mv;
                fresh[atomicAdd(&fresh_count, 1)] = number;
            }
        }
        __syncthreads();
        NO_UNROLL for (int index = threadIdx.x; index < fresh_count; index += THREADS) {
            const int number = fresh[index];
            const int2 at = corner_of(number % 64);
            Trial& trial = trials[step % 2][number];
            trial.satd = satd(PackedTile(picture, at.x, at.y), predict(reference, at.x, at.y, trial.mv));
            atomicAdd(&satds[number / 64][square_of(depth, number % 64)], trial.satd);
        }
        __syncthreads();
        if (threadIdx.x == 0) fresh_count = 0;
        if (threadIdx.x < 64 && part_of(depth, tile) == 0) {
            Refined kept = best[square];
            UNROLL for (int candidate = 0; candidate < CANDIDATES; candidate++) {
                const u32 mv = candidate_mv(candidate, first, around, radius);
                const Refined tried = {mv, satds[candidate][square], vector_cost(pair.lambda_q8, mv, predictor, 1)};
                if (tried.satd + tried.rate < kept.satd + kept.rate) kept = tried;
                satds[candidate][square] = 0;
            }
            best[square] = kept;
        }
        __syncthreads();
    }
    if (threadIdx.x < SQUARES) buffers.refined[size_t(task.index) * SQUARES + threadIdx.x] = best[threadIdx.x];
}
