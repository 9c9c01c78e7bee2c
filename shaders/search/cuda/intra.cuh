// Intra mode ranking from source neighbours: one block of threads for each CTU.
//
// A thread scores one 8x8 tile of one size in each mode. SATD does not change under transposition, so horizontal
// modes are vertical ones on the transposed tile.
#pragma once

#include "tile.cuh"

namespace intra {

constexpr int THREADS = 192;
constexpr int MODES = 35;
// A square of side N has 4N + 1 neighbours. A whole angle reads one more at either end, with no weight.
constexpr int NEIGHBOURS = 1 + 4 * 129 + 16 * 65 + 64 * 33 + 1;

// By distance from the horizontal or vertical mode (H.265 8.4.4.2.6).
__constant__ int ANGLES[9] = {0, 2, 5, 9, 13, 17, 21, 26, 32};
__constant__ int INVERSE_ANGLES[9] = {0, 4096, 1638, 910, 630, 482, 390, 315, 256};

// A square's neighbours: the corner at 0, the row above it upwards from 1 and the column downwards from -1, or the
// other way round if `direction` is -1.
struct Edge {
    const unsigned char* corner;
    int direction;

    __device__ int operator[](int index) const { return corner[direction * index]; }
};

// A tile's place in its square.
struct Place {
    int x, y, log2_side;
};

// Whether the sample at (x, y) of the CTU is coded before the tile `first` is.
INLINE bool is_coded_before(int x, int y, int first) {
    if (y < 0 || y >= 64) return y < 0;
    if (x < 0 || x >= 64) return x < 0;
    const auto spread = [](int position) { return (position >> 3 & 1) | (position >> 2 & 4) | (position >> 1 & 16); };
    return (spread(x) | spread(y) << 1) < first;
}

// Neighbour `index` of the square whose first tile is `first`, substituted if a decoder lacks it (8.4.4.2.2).
INLINE int neighbour(const Picture& picture, const Task& task, int first, int side, int index) {
    const int column = 8 * z_column(first), row = 8 * z_column(first >> 1), x = task.x + column, y = task.y + row;
    if (x == 0 && y == 0) return 128;
    const bool far =
        index > 0 ? is_coded_before(column + side, row - 1, first) : is_coded_before(column - 1, row + side, first);
    const int distance = min(abs(index), far ? 2 * side : side);
    return picture.sample(x - 1 + (index > 0 && y > 0 ? distance : 0), y - 1 + (index < 0 && x > 0 ? distance : 0));
}

// 8.4.4.2.3.
INLINE int smooth(Edge edge, int side, int index) {
    if (abs(index) == 2 * side) return edge[index];
    const auto is_straight = [&](int end) { return abs(edge[0] + edge[end] - 2 * edge[end / 2]) < 8; };
    if (side == 32 && is_straight(64) && is_straight(-64)) {
        return ((64 - abs(index)) * edge[0] + abs(index) * edge[index < 0 ? -64 : 64] + 32) >> 6;
    }
    return (edge[index - 1] + 2 * edge[index] + edge[index + 1] + 2) >> 2;
}

INLINE void predict_planar(Tile& tile, Edge edge, Place place) {
    const int side = 1 << place.log2_side;
    UNROLL for (int i = 0; i < 64; i++) {
        const int x = place.x + i % 8 + 1, y = place.y + i / 8 + 1;
        const int sum = (side - x) * edge[-y] + x * edge[side + 1] + (side - y) * edge[x] + y * edge[-side - 1];
        tile.at[i / 8][i % 8] = (sum + side) >> (place.log2_side + 1);
    }
}

INLINE void predict_dc(Tile& tile, Edge edge, Place place) {
    int sum = 1 << place.log2_side;
    for (int index = 1; index <= 1 << place.log2_side; index++) sum += edge[index] + edge[-index];
    const int dc = sum >> (place.log2_side + 1);
    const bool top = place.log2_side < 5 && place.y == 0, left = place.log2_side < 5 && place.x == 0;
    UNROLL for (int i = 0; i < 64; i++) {
        const int above = top && i / 8 == 0 ? edge[place.x + i % 8 + 1] : dc;
        const int beside = left && i % 8 == 0 ? edge[-(place.y + i / 8 + 1)] : dc;
        tile.at[i / 8][i % 8] = (above + beside + 2 * dc + 2) >> 2;
    }
}

// `turn` is the mode's distance from vertical, negative towards the corner.
INLINE void predict_angular(Tile& tile, Edge edge, Place place, int turn) {
    const int angle = turn < 0 ? -ANGLES[-turn] : ANGLES[turn], inverse = INVERSE_ANGLES[abs(turn)];
    UNROLL for (int row = 0; row < 8; row++) {
        const int position = (place.y + row + 1) * angle, first = place.x + (position >> 5) + 1, weight = position & 31;
        int samples[9];
        UNROLL for (int i = 0; i < 9; i++) {
            // Left of the corner, the row above continues in the column, projected along the angle.
            const int index = first + i;
            samples[i] = edge[index < 0 ? (index * inverse + 127) >> 8 : index];
        }
        UNROLL for (int i = 0; i < 8; i++) tile.at[row][i] = ((32 - weight) * samples[i] + weight * samples[i + 1] + 16) >> 5;
        if (turn == 0 && place.x == 0 && place.log2_side < 5) {
            tile.at[row][0] = clip(edge[1] + ((edge[-(place.y + row + 1)] - edge[0]) >> 1));
        }
    }
}

}  // namespace intra

extern "C" __global__ void __launch_bounds__(intra::THREADS, 3) rank_intra(Launch launch, Buffers buffers) {
    using namespace intra;
    __shared__ unsigned char plain[NEIGHBOURS], smoothed[NEIGHBOURS];
    __shared__ u32 satds[MODES][SQUARES];
    const Task task = task_of(launch);
    const Picture picture(launch, buffers, buffers.input->jobs[task.owner].picture);
    const int tile = threadIdx.x % 64, depth = 1 + threadIdx.x / 64, square = square_of(depth, tile);
    const int side = 64 >> depth, tiles = 64 >> 2 * depth, part = part_of(depth, tile);
    const int corner = (depth == 1 ? 1 : depth == 2 ? 517 : 1557) + tile / tiles * (4 * side + 1) + 2 * side;

    for (int mode = part; mode < MODES; mode += tiles) satds[mode][square] = 0;
    for (int index = part - 2 * side; index <= 2 * side; index += tiles) {
        plain[corner + index] = neighbour(picture, task, tile - part, side, index);
    }
    __syncthreads();
    for (int index = part - 2 * side; index <= 2 * side; index += tiles) {
        smoothed[corner + index] = smooth({plain + corner, 1}, side, index);
    }
    __syncthreads();

    PackedTile source(picture, task.x + 8 * z_column(tile), task.y + 8 * z_column(tile >> 1));
    NO_UNROLL for (int mode = 0; mode < MODES; mode += mode < 2 ? 1 : launch.angle_step) {
        const bool vertical = mode >= 18;
        if (mode == 0 || mode == 18) source.transpose();
        const int turn = vertical ? mode - 26 : 10 - mode;
        const bool is_smoothed = mode != 1 && abs(turn) > (depth == 3 ? 7 : depth - 1);
        const Edge edge = {(is_smoothed ? smoothed : plain) + corner, vertical ? 1 : -1};
        const Place place = {8 * z_column(part >> !vertical), 8 * z_column(part >> vertical), 6 - depth};
        Tile prediction;
        if (mode == 0) {
            predict_planar(prediction, edge, place);
        } else if (mode == 1) {
            predict_dc(prediction, edge, place);
        } else {
            predict_angular(prediction, edge, place, turn);
        }
        atomicAdd(&satds[mode][square], satd(source, prediction));
    }
    __syncthreads();

    if (part != 0) return;
    u32 first = NONE, second = NONE, third = NONE;
    for (int mode = 0; mode < MODES; mode += mode < 2 ? 1 : launch.angle_step) {
        const u32 key = satds[mode][square] << 8 | mode;
        third = min(third, max(second, key));
        second = min(second, max(first, key));
        first = min(first, key);
    }
    Hint& hint = buffers.hints[size_t(task.index) * SQUARES + square];
    hint.intra_satd = first >> 8;
    hint.intra_modes = (first & 255) | (second & 255) << 8 | (third & 255) << 16;
}
