// What the kernels share: the buffers (`wire.rs` has the host's side), pictures, squares and vector costs.
#pragma once

typedef unsigned int u32;
typedef unsigned long long u64;

#define INLINE static __device__ __forceinline__
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")

constexpr u32 NONE = 0xffffffff;
constexpr int SQUARES = 85;
constexpr int PARENTS = 21;
constexpr int PARTITIONS = 169;
constexpr int BATCH_JOBS = 32;
constexpr int BATCH_PAIRS = 192;
constexpr int LEVELS = 6;
constexpr u32 MAX_AXIS_COST = 2047;

struct Launch {
    int width, height, across, places;
    int first_task, resume;
    int left, top, columns, rows;
    int level, number, distance;
    int angle_step;
};

struct SearchedPicture {
    u32 picture, lambda_q8, first_pair, pairs;
};

struct Pair {
    u32 picture, reference, lambda_q8, rivals, list, nearer;
};

struct PyramidLevel {
    int width, height;
    u32 stride, start;
};

struct Input {
    SearchedPicture jobs[BATCH_JOBS];
    Pair pairs[BATCH_PAIRS];
    PyramidLevel levels[LEVELS];
    u32 pyramid_words, scout_words;
    u32 words[1];  // The centres of every pair, then the rivals.
};

struct __align__(8) Match {
    u32 mv, sad;
};

struct Refined {
    u32 mv, satd, rate;
};

struct Hint {
    u32 mv[2], satd[2], bi_satd, intra_satd, intra_modes, choices;
};

struct Buffers {
    const u32* pictures;
    const Input* input;
    Match* matches;
    Refined* refined;  // The scout uses it as scratch.
    Hint* hints;
};

// What one block of threads works on: a place in a pair or job. `x` and `y` are its position, if it is a CTU.
struct Task {
    int index, owner, place, x, y;
};

INLINE Task task_of(const Launch& launch) {
    const int index = launch.first_task + blockIdx.x, place = index % launch.places;
    return {index, index / launch.places, place, place % launch.across * 64, place / launch.across * 64};
}

// Each stored row has one more word of its edge sample on either side, so clamping whole words repeats the edges.
struct Picture {
    const u32* words;
    int last_column, last_row;

    __device__ Picture(const u32* words, int stride, int height)
        : words(words), last_column(stride - 1), last_row(height - 1) {}

    __device__ Picture(const Launch& launch, const Buffers& buffers, u32 layer)
        : Picture(buffers.pictures + size_t(layer) * (launch.width / 4 + 2) * launch.height, launch.width / 4 + 2,
                  launch.height) {}

    // Samples `4 * column` to `4 * column + 3` of a row.
    __device__ u32 word(int column, int y) const { return __ldg(find(__vimin_s32_relu(column + 1, last_column), y)); }

    // The same from any position. Further out than the extra words, the samples are those words'.
    __device__ u32 four_samples(int x, int y) const {
        const u32 byte = __vimin_s32_relu(x + 4, 4 * last_column - 1);
        const u32* first = find(byte / 4, y);
        return __funnelshift_r(__ldg(first), __ldg(first + 1), 8 * byte);
    }

    __device__ int sample(int x, int y) const { return word(x >> 2, y) >> (x & 3) * 8 & 255; }

    __device__ const u32* find(u32 stored_column, int y) const {
        const u32* address = words + stored_column;
        // One instruction, where the compiler would spend three.
        asm("mad.wide.u32 %0, %1, %2, %0;"
            : "+l"(address)
            : "r"(__vimin_s32_relu(y, last_row)), "r"(4 * last_column + 4));
        return address;
    }
};

INLINE int2 unpack_mv(u32 mv) { return {short(mv), int(mv) >> 16}; }

INLINE u32 pack_mv(int x, int y) { return (x & 0xffff) | u32(y) << 16; }

INLINE u32 rate(u32 lambda_q8, u32 bits) { return lambda_q8 * bits >> 8; }

INLINE u32 axis_cost(u32 lambda_q8, int quarters) {
    return min(rate(lambda_q8, 63 - 2 * __clz(2 * abs(quarters) + 1)), MAX_AXIS_COST);
}

// `scale` is 4 for whole-pel vectors.
INLINE u32 vector_cost(u32 lambda_q8, u32 mv, u32 predictor, int scale) {
    const int2 a = unpack_mv(mv), b = unpack_mv(predictor);
    return axis_cost(lambda_q8, (a.x - b.x) * scale) + axis_cost(lambda_q8, (a.y - b.y) * scale);
}

// The column of a place in z-order. That of `index >> 1` is its row.
INLINE int z_column(int index) { return (index & 1) | (index >> 1 & 2) | (index >> 2 & 4); }

// The number of the first square of side `64 >> depth`.
INLINE int first_square(int depth) { return 21 >> 2 * (3 - depth); }

// The square of that depth which holds an 8x8 tile.
INLINE int square_of(int depth, int tile) { return first_square(depth) + (tile >> 2 * (3 - depth)); }

// A tile's place in z-order within that square.
INLINE int part_of(int depth, int tile) { return tile & 63 >> 2 * depth; }
