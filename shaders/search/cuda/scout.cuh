// One pass of the scout: one warp for each 8x8 block of a level, and one to four threads for each candidate.
//
// The motion crate's `scout/passes.rs` is the definition. A pass reads the field of the one before it.
#pragma once

#include "pyramid.cuh"

namespace scout {

constexpr int THREADS = 32;
constexpr u32 WARP = 0xffffffff;
constexpr int ORDER_BITS = 13;
constexpr u32 ORDER_MASK = (1 << ORDER_BITS) - 1;
constexpr int QUARTER_PENALTY = 2;

struct Vector {
    int x, y;

    __device__ Vector operator+(Vector other) const { return {x + other.x, y + other.y}; }
    __device__ Vector operator-(Vector other) const { return {x - other.x, y - other.y}; }
    __device__ Vector operator*(int scale) const { return {x * scale, y * scale}; }
    __device__ int reach() const { return max(abs(x), abs(y)); }
};

// A candidate for each of the first five threads.
struct Five {
    Vector own;

    __device__ Vector operator[](int thread) const {
        return {__shfl_sync(WARP, own.x, thread), __shfl_sync(WARP, own.y, thread)};
    }
};

INLINE u32 warp_min(u32 key) {
    UNROLL for (int span = 16; span > 0; span /= 2) key = min(key, __shfl_xor_sync(WARP, key, span));
    return key;
}

INLINE u32 penalty(int difference) { return difference == 0 ? 0 : 10 + 8 * (31 - __clz(min(abs(difference), 64))); }

INLINE int median(int a, int b, int c, int d, int e) {
    const int low = max(min(a, b), min(c, d)), high = min(max(a, b), max(c, d));
    return min(max(e, min(low, high)), max(low, high));
}

INLINE Vector ring_offset(int index) { return {index % 3 - 1, index / 3 - 1}; }

INLINE u32 quarter_penalty(Vector offset) { return QUARTER_PENALTY * (abs(offset.x) + abs(offset.y)); }

struct Block {
    const Launch& launch;
    const PyramidLevel level;
    const Picture picture, reference;
    // The two fields are interleaved.
    u32* const fields;
    // Its place in the field, and its position in the level.
    const Vector place, origin = {min(8 * place.x, max(level.width - 8, 0)), min(8 * place.y, max(level.height - 8, 0))};

    // The last pass's vector of a block, or of the nearest one past the edge.
    __device__ Vector previous(Vector at, const PyramidLevel& of_level) const {
        const int columns = (of_level.width + 7) / 8, rows = (of_level.height + 7) / 8;
        const int index = __vimin_s32_relu(at.y, rows - 1) * columns + __vimin_s32_relu(at.x, columns - 1);
        const int2 mv = unpack_mv(fields[2 * index + (~launch.number & 1)]);
        return {mv.x, mv.y};
    }

    // The nearest vector that leaves the block at most just outside the level.
    __device__ Vector allowed(Vector mv) const {
        return {min(max(mv.x, -origin.x - 8), level.width - origin.x), min(max(mv.y, -origin.y - 8), level.height - origin.y)};
    }

    // Against the bilinear prediction at a vector in quarter samples. So many neighbouring threads share its rows.
    template <int SHARERS> __device__ u32 sad(Vector quarters) const {
        const Vector origin = this->origin + Vector{0, int(threadIdx.x) % SHARERS * (8 / SHARERS)};
        const Vector at = origin + Vector{quarters.x >> 2, quarters.y >> 2}, fraction = {quarters.x & 3, quarters.y & 3};
        // Two samples to a word, with room for their weights.
        const auto spread = [](u32 four) { return uint2{four & 0x00ff00ff, four >> 8 & 0x00ff00ff}; };
        const auto mix = [](uint2 a, uint2 b, u32 part) { return uint2{a.x * (4 - part) + b.x * part, a.y * (4 - part) + b.y * part}; };
        u32 sum = 0;
        for (int x = 0; x < 8; x += 4) {
            const auto across = [&](int y) {
                const u32 left = reference.four_samples(at.x + x, at.y + y), right = reference.four_samples(at.x + x + 1, at.y + y);
                return mix(spread(left), spread(right), fraction.x);
            };
            UNROLL for (int y = 0; y < 8 / SHARERS; y++) {
                const uint2 mixed = mix(across(y), across(y + 1), fraction.y);
                const u32 predicted = __byte_perm((mixed.x + 0x00080008) >> 4, (mixed.y + 0x00080008) >> 4, 0x6240);
                sum += __vsadu4(picture.four_samples(origin.x + x, origin.y + y), predicted);
            }
        }
        UNROLL for (int span = 1; span < SHARERS; span *= 2) sum += __shfl_xor_sync(WARP, sum, span);
        return sum;
    }

    template <int SHARERS> __device__ u32 key_of(Vector mv, Vector predictor, int order) const {
        return (sad<SHARERS>(mv * 4) + penalty(mv.x - predictor.x) + penalty(mv.y - predictor.y)) << ORDER_BITS | order;
    }

    // The best of five candidates, and then of a window around it unless it is within `reach` of the first.
    __device__ Vector search(Five candidates, Vector predictor, int reach) const {
        const int tried = min(threadIdx.x / 4, 4);
        const u32 key = warp_min(key_of<4>(allowed(candidates[tried]), predictor, tried));
        const Vector best = allowed(candidates[key & ORDER_MASK]), half = {launch.columns / 2, launch.rows / 2};
        if ((best - candidates[0]).reach() <= reach) return best;

        // A scan goes through tiles of 8 by 2 candidates.
        const Vector first = allowed(best - half + Vector{1, 1}), extent = allowed(best + half) - first;
        const int across = extent.x / 8 + 1, down = extent.y / 2 + 1;
        const auto scanned = [&](int index) {
            return first + Vector{index / 16 % across * 8 + index % 8, index / 16 / across * 2 + index / 8 % 2};
        };
        u32 scan_key = NONE;
        for (int index = threadIdx.x; index < 16 * across * down; index += THREADS) {
            scan_key = min(scan_key, key_of<1>(scanned(index), predictor, index));
        }
        scan_key = warp_min(scan_key);
        return scan_key >> ORDER_BITS < key >> ORDER_BITS ? scanned(scan_key & ORDER_MASK) : best;
    }

    // Starts from twice the vectors of the four nearest parents, and stillness.
    __device__ Vector inherit(const PyramidLevel& coarser) const {
        const int thread = threadIdx.x;
        const Vector towards = {(thread & 1) * (2 * (place.x & 1) - 1), (thread >> 1) * (2 * (place.y & 1) - 1)};
        const bool has_parent = launch.number > 0 && thread < 4;
        const Five parents = {has_parent ? previous(Vector{place.x / 2, place.y / 2} + towards, coarser) * 2 : Vector{}};
        return search(parents, parents[0], -1);
    }

    // Offers the block the vectors of four blocks at a distance, with their median as the predictor.
    __device__ Vector borrow() const {
        const int thread = min(threadIdx.x, 4), step = thread == 0 ? 0 : thread % 2 ? -launch.distance : launch.distance;
        const Five v = {previous(place + (thread < 3 ? Vector{step, 0} : Vector{0, step}), level)};
        const Vector own = v[0], a = v[1], b = v[2], c = v[3], d = v[4];
        if (__all_sync(WARP, (v.own - own).reach() == 0)) return own;
        return search(v, {median(own.x, a.x, b.x, c.x, d.x), median(own.y, a.y, b.y, c.y, d.y)}, 1);
    }

    // Each step tries four neighbours, and the corner between the better two.
    __device__ Match refine() const {
        const Vector whole = previous(place, level) * 4;
        Vector offset = {};
        u32 least = sad<8>(whole);
        for (int step = 2; step > 0; step--) {
            const Vector tried = offset + ring_offset(threadIdx.x / 4 + threadIdx.x / 16) * step;
            const u32 own_cost = sad<4>(whole + tried) + quarter_penalty(tried);
            const auto cost = [&](int index) {
                const u32 on_ring = __shfl_sync(WARP, own_cost, 4 * (index - (index > 4)));
                return index == 4 ? least : on_ring;
            };
            const int order[5] = {3, 5, 1, 7, 2 * (cost(5) < cost(3)) + 6 * (cost(7) < cost(1))};
            int best = 4;
            UNROLL for (int i = 0; i < 5; i++) best = cost(order[i]) < cost(best) ? order[i] : best;
            offset = offset + ring_offset(best) * step;
            least = cost(best);
        }
        const Vector mv = (whole + offset) * (1 << launch.level);
        return {pack_mv(mv.x, mv.y), least - quarter_penalty(offset)};
    }
};

}  // namespace scout

extern "C" __global__ void __launch_bounds__(scout::THREADS) scout_pass(Launch launch, Buffers buffers) {
    const Task task = task_of(launch);
    const PyramidLevel* level = &buffers.input->levels[launch.level];
    const scout::Block block = {
        launch,
        *level,
        level_picture(buffers, task.owner, 0, *level),
        level_picture(buffers, task.owner, 1, *level),
        job_scratch(buffers, task.owner) + 2 * buffers.input->pyramid_words,
        {task.x / 64, task.y / 64},
    };
    // Only the last pass has no scan.
    if (launch.columns == 0) {
        const Match found = block.refine();
        if (threadIdx.x == 0) buffers.matches[task.index] = found;
    } else {
        const scout::Vector mv = launch.distance > 0 ? block.borrow() : block.inherit(level[1]);
        if (threadIdx.x == 0) block.fields[2 * task.place + (launch.number & 1)] = pack_mv(mv.x, mv.y);
    }
}
