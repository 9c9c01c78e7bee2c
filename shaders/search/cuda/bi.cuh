// The SATD of bi-prediction from the best of each list: one block of threads for each CTU and size of square.
//
// Two threads predict each 8x8 tile, one from each list.
#pragma once

#include "lists.cuh"
#include "tile.cuh"

extern "C" __global__ void __launch_bounds__(128) score_bi(Launch launch, Buffers buffers) {
    __shared__ unsigned char second_predictions[64][64];
    __shared__ u32 satds[SQUARES];
    const Task task = task_of(launch);
    const SearchedPicture& job = buffers.input->jobs[task.owner];
    const int list = threadIdx.x / 64, tile = threadIdx.x % 64, square = square_of(blockIdx.y, tile);
    const int x = task.x + 8 * z_column(tile), y = task.y + 8 * z_column(tile >> 1);
    const bool speaks = list == 0 && part_of(blockIdx.y, tile) == 0;
    const Choice own = best_of_list(launch, buffers, job, task.place, square, list);
    const Choice other = best_of_list(launch, buffers, job, task.place, square, 1 - list);
    const bool has_both =
        x < launch.width && y < launch.height && own.refined.satd != NONE && other.refined.satd != NONE;

    if (speaks) satds[square] = has_both ? 0 : NONE;
    Tile prediction;
    if (has_both) {
        const Picture reference(launch, buffers, buffers.input->pairs[job.first_pair + own.reference].reference);
        prediction = predict(reference, x, y, own.refined.mv);
        UNROLL for (int i = 0; i < 64; i++) {
            if (list == 1) second_predictions[i][tile] = prediction.at[i / 8][i % 8];
        }
    }
    __syncthreads();
    if (has_both && list == 0) {
        UNROLL for (int i = 0; i < 64; i++) {
            int& sample = prediction.at[i / 8][i % 8];
            sample = (sample + second_predictions[i][tile] + 1) >> 1;
        }
        atomicAdd(&satds[square], satd(PackedTile(Picture(launch, buffers, job.picture), x, y), prediction));
    }
    __syncthreads();
    if (speaks) buffers.hints[size_t(task.index) * SQUARES + square].bi_satd = satds[square];
}
