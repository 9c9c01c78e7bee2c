// The exhaustive whole-pel search: one block of threads for each CTU and reference.
//
// A group of 16, 32 or 64 threads holds the CTU in registers, and scores 8 vertically adjacent candidates in a pass.
// The window goes through shared memory in units: 64 rows, and 32 columns that are 4 apart, so that every read is of
// whole words. Within a unit, a key holds cost, row and column, so the best candidate is a single `min`.
#pragma once

#include "common.cuh"

namespace search {

constexpr int MAX_THREADS = 256;
constexpr int PASS = 8;
constexpr int UNIT_COLUMNS = 32;
constexpr int UNIT_ROWS = 64;
constexpr int LOADS_IN_FLIGHT = 3;
constexpr int COLUMN_BITS = 5;
constexpr int POSITION_BITS = 11;
// Dearer than any real candidate, for the rows that round a unit up to whole passes.
constexpr u32 OUTSIDE_COST = 1 << 20;

// The window is stored by columns of words, so one load gives four rows. The skew spreads a warp over the banks.
__host__ __device__ constexpr int column_start(int column) { return column * (UNIT_ROWS + 64) / 4 + (column >> 2); }

// The offsets `left + 4 * column` and `top + row` from the window's centre.
struct Unit {
    int left, top, columns, rows;
};

template <int SPLIT>
struct Shared {
    // Undivided, a thread adds up its own 16x16 block.
    static constexpr int SUMMED_SQUARES = SPLIT == 1 ? 5 : PARENTS;
    // For each child of a square, and each candidate of the pass: the SAD, in the place that it has in a key.
    typedef u32 Sums[4][SUMMED_SQUARES][PASS];

    uint4 window[column_start(UNIT_COLUMNS + 16)];
    __align__(16) Sums sums[MAX_THREADS / (16 * SPLIT)];
    __align__(16) u32 row_keys[UNIT_ROWS];
    u32 column_keys[UNIT_COLUMNS];
    u64 ranks[PARTITIONS];
    u32 unit_keys[PARTITIONS];
};

template <int N>
struct __align__(N >= 4 ? 16 : 4 * N) Words {
    u32 at[N];

    __device__ static Words& of(u32* first) { return *reinterpret_cast<Words*>(first); }
};

INLINE u32 add_sad(u32 a, u32 b, u32 sum) {
    asm("vabsdiff4.u32.u32.u32.add %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
    return sum;
}

template <int N>
INLINE void keep_least(u32& best, const u32 (&keys)[N]) {
    UNROLL for (int i = 0; i < N; i += 2) best = __vimin3_u32(best, keys[i], keys[min(i + 1, N - 1)]);
}

// The least keys of a square and of its four halves.
struct Leaders {
    u32 whole = NONE, halves[4] = {NONE, NONE, NONE, NONE};

    // Child `i` adds `sads[i] * scales[i]` to a key. Returns the square's own sums.
    template <int N>
    __device__ Words<N> offer(const Words<N> (&sads)[4], const u32 (&scales)[4], const Words<N>& penalties) {
        Words<N> sums;
        u32 keys[5][N];
        UNROLL for (int i = 0; i < N; i++) {
            const auto plus = [&](u32 key, int child) { return key + sads[child].at[i] * scales[child]; };
            const u32 first = plus(penalties.at[i], 0), last = plus(penalties.at[i], 3);
            keys[0][i] = plus(first, 1);
            keys[1][i] = plus(last, 2);
            keys[2][i] = plus(first, 2);
            keys[3][i] = plus(last, 1);
            keys[4][i] = plus(plus(keys[0][i], 2), 3);
            sums.at[i] = keys[4][i] - penalties.at[i];
        }
        UNROLL for (int half = 0; half < 4; half++) keep_least(halves[half], keys[half]);
        keep_least(whole, keys[4]);
        return sums;
    }

    __device__ void publish(u32* unit_keys, int square) const {
        atomicMin(&unit_keys[square], whole);
        UNROLL for (int half = 0; half < 4; half++) atomicMin(&unit_keys[SQUARES + 4 * square + half], halves[half]);
    }
};

// One thread's share of a CTU: `ACROSS` by `DOWN` 8x8 cells of one 16x16 block, read every `STEP` rows.
template <int SPLIT, int STEP>
struct Searcher {
    static constexpr int ACROSS = SPLIT == 4 ? 1 : 2, DOWN = SPLIT == 1 ? 2 : 1, CELLS = ACROSS * DOWN;
    static constexpr int GROUP = 16 * SPLIT;
    typedef typename Shared<SPLIT>::Sums Sums;

    Shared<SPLIT>& shared;
    const int lane = threadIdx.x % GROUP, group = threadIdx.x / GROUP;
    const int block = lane % 16, first_cell = lane / 16 * CELLS;
    const int x = 16 * z_column(block) + 8 * (first_cell & 1), y = 16 * z_column(block >> 1) + 4 * (first_cell & 2);
    u32 source[8 * DOWN][2 * ACROSS];
    u32 scales[CELLS];

    __device__ Searcher(Shared<SPLIT>& shared, const Launch& launch, const Task& task, const Picture& picture)
        : shared(shared) {
        UNROLL for (int row = 0; row < 8 * DOWN; row += STEP) {
            UNROLL for (int word = 0; word < 2 * ACROSS; word++) {
                source[row][word] = picture.word((task.x + x) / 4 + word, task.y + y + row);
            }
        }
        UNROLL for (int cell = 0; cell < CELLS; cell++) {
            const bool inside = task.x + x + 8 * (cell % 2) < launch.width && task.y + y + 8 * (cell / 2) < launch.height;
            scales[cell] = inside ? STEP << POSITION_BITS : 0;
            // Hiding the value keeps scaling a multiply-add, which does not compete with the SADs for their pipe.
            asm("" : "+r"(scales[cell]));
        }
    }

    __device__ void score(int column, int row, Words<PASS> (&sads)[CELLS]) const {
        UNROLL for (int word = 0; word < 2 * ACROSS; word++) {
            const uint4* rows = &shared.window[column_start(x / 4 + column + word) + u32(y + row) / 4];
            UNROLL for (int line = 0; line < 8 * DOWN + PASS - 1; line++) {
                const uint4 four = rows[line / 4];
                const u32 samples = line % 4 == 0 ? four.x : line % 4 == 1 ? four.y : line % 4 == 2 ? four.z : four.w;
                UNROLL for (int candidate = 0; candidate < PASS; candidate++) {
                    const int own = line - candidate;
                    if (own < 0 || own >= 8 * DOWN || own % STEP != 0) continue;
                    u32& sad = sads[own / 8 * ACROSS + word / 2].at[candidate];
                    sad = add_sad(source[own][word], samples, sad);
                }
            }
        }
    }

    template <int N>
    __device__ Words<N> penalties(int column, int row) const {
        Words<N> keys = Words<N>::of(&shared.row_keys[row]);
        UNROLL for (int i = 0; i < N; i++) keys.at[i] += shared.column_keys[column];
        return keys;
    }

    __device__ u32* sums_of(int square) const { return shared.sums[group][(square - 1) & 3][(square - 1) >> 2]; }

    __device__ static void synchronise_group() { GROUP > 32 ? __syncthreads() : __syncwarp(); }

    // Offers a square the sums of its children, for `N` candidates of the pass from `first`.
    template <int N>
    __device__ void add_up(Leaders& leaders, int square, int first, int column, int row) const {
        Words<N> sads[4];
        UNROLL for (int child = 0; child < 4; child++) {
            sads[child] = Words<N>::of(&shared.sums[group][child][square][first]);
        }
        const Words<N> sums = leaders.offer(sads, {1, 1, 1, 1}, penalties<N>(column, row + first));
        if (N > 1) Words<N>::of(sums_of(square) + first) = sums;
    }

    __device__ void search_unit(const Unit& unit) const {
        u32 cell_keys[CELLS];
        UNROLL for (int cell = 0; cell < CELLS; cell++) cell_keys[cell] = NONE;
        Leaders of_16, of_32, of_64;
        const int passes = unit.columns * ((unit.rows + PASS - 1) / PASS), reciprocal = 65536 / unit.columns + 1;
        for (int round = 0; round < passes; round += blockDim.x / GROUP) {
            // A group with nothing left repeats the last pass, and so reaches every barrier.
            const int pass = min(round + group, passes - 1), strip = pass * reciprocal >> 16;
            const int column = pass - strip * unit.columns, row = strip * PASS;
            Words<PASS> sads[CELLS] = {};
            score(column, row, sads);

            const Words<PASS> pass_penalties = penalties<PASS>(column, row);
            UNROLL for (int cell = 0; cell < CELLS; cell++) {
                u32 keys[PASS];
                Words<PASS> sums;
                UNROLL for (int i = 0; i < PASS; i++) {
                    sums.at[i] = sads[cell].at[i] * scales[cell];
                    keys[i] = pass_penalties.at[i] + sums.at[i];
                }
                keep_least(cell_keys[cell], keys);
                if (SPLIT > 1) Words<PASS>::of(sums_of(PARENTS + 4 * block + first_cell + cell)) = sums;
            }
            if constexpr (SPLIT == 1) {
                Words<PASS>::of(sums_of(5 + block)) = of_16.offer(sads, scales, pass_penalties);
            } else {
                synchronise_group();
                add_up<PASS / SPLIT>(of_16, 5 + block, lane / 16 * (PASS / SPLIT), column, row);
            }
            synchronise_group();
            if (lane < 16) add_up<2>(of_32, 1 + lane / 4, lane % 4 * 2, column, row);
            synchronise_group();
            add_up<1>(of_64, 0, lane % PASS, column, row);
        }
        UNROLL for (int cell = 0; cell < CELLS; cell++) {
            atomicMin(&shared.unit_keys[PARENTS + 4 * block + first_cell + cell], cell_keys[cell]);
        }
        of_16.publish(shared.unit_keys, 5 + block);
        if (lane < 16) of_32.publish(shared.unit_keys, 1 + lane / 4);
        of_64.publish(shared.unit_keys, 0);
    }
};

// Copies the samples under a unit whose first candidate is at (x, y), and prices its rows and columns.
template <int SPLIT>
INLINE void load_unit(Shared<SPLIT>& shared, const Unit& unit, const Picture& reference, int x, int y, u32 lambda_q8) {
    const int columns = unit.columns + 15, quads = (unit.rows + PASS - 1) / PASS * (PASS / 4) + 16;
    const int reciprocal = (1 << 20) / columns + 1;
    for (int first = threadIdx.x; first < columns * quads; first += LOADS_IN_FLIGHT * blockDim.x) {
        uint4 loaded[LOADS_IN_FLIGHT];
        int places[LOADS_IN_FLIGHT];
        UNROLL for (int i = 0; i < LOADS_IN_FLIGHT; i++) {
            const u32 index = first + i * blockDim.x, quad = index * reciprocal >> 20, column = index - quad * columns;
            const auto word = [&](int row) { return reference.four_samples(x + 4 * column, y + 4 * quad + row); };
            loaded[i] = {word(0), word(1), word(2), word(3)};
            places[i] = quad < quads ? int(column_start(column) + quad) : -1;
        }
        UNROLL for (int i = 0; i < LOADS_IN_FLIGHT; i++) {
            if (places[i] >= 0) shared.window[places[i]] = loaded[i];
        }
    }
    const int index = threadIdx.x;
    if (index < UNIT_ROWS) {
        const u32 cost = index < unit.rows ? axis_cost(lambda_q8, 4 * (unit.top + index)) : OUTSIDE_COST;
        shared.row_keys[index] = cost << POSITION_BITS | index << COLUMN_BITS;
    }
    if (index < UNIT_COLUMNS) {
        shared.column_keys[index] = axis_cost(lambda_q8, 4 * (unit.left + 4 * index)) << POSITION_BITS | index;
    }
}

// `cost::rank` as one number.
INLINE u64 rank(u32 cost, u32 mv) { return u64(cost) << 32 | (mv ^ 0x80008000); }

template <int SPLIT, int STEP>
INLINE void search(const Launch& launch, const Buffers& buffers) {
    __shared__ Shared<SPLIT> shared;
    const Task task = task_of(launch);
    const Pair& pair = buffers.input->pairs[task.owner];
    const u32 centre = buffers.input->words[task.index], lambda_q8 = pair.lambda_q8;
    Match* matches = buffers.matches + size_t(task.index) * PARTITIONS;

    for (int partition = threadIdx.x; partition < PARTITIONS; partition += blockDim.x) {
        Match best = {NONE, NONE};
        if (launch.resume) {
            best = matches[partition];
        } else if (pair.rivals != NONE) {
            const u32* rival = &buffers.input->words[pair.rivals + 2 * (task.place * PARTITIONS + partition)];
            best = {rival[0], rival[1]};
        }
        matches[partition] = best;
        shared.ranks[partition] = rank(max(best.sad, best.sad + vector_cost(lambda_q8, best.mv, centre, 4)), best.mv);
        shared.unit_keys[partition] = NONE;
    }

    const Searcher<SPLIT, STEP> searcher(shared, launch, task, Picture(launch, buffers, pair.picture));
    for (int top = 0; top < launch.rows; top += UNIT_ROWS) {
        // The four byte phases of one stretch of columns, then those of the next.
        for (int left = 0; left < launch.columns; left += left % 4 == 3 ? 4 * UNIT_COLUMNS - 3 : 1) {
            const Unit unit = {launch.left + left, launch.top + top, min((launch.columns - left + 3) / 4, UNIT_COLUMNS),
                               min(launch.rows - top, UNIT_ROWS)};
            const int2 first = {unpack_mv(centre).x + unit.left, unpack_mv(centre).y + unit.top};
            const Picture reference(launch, buffers, pair.reference);
            load_unit(shared, unit, reference, task.x + first.x, task.y + first.y, lambda_q8);
            __syncthreads();
            searcher.search_unit(unit);
            __syncthreads();
            for (int partition = threadIdx.x; partition < PARTITIONS; partition += blockDim.x) {
                const u32 key = shared.unit_keys[partition], cost = key >> POSITION_BITS;
                const u32 mv = pack_mv(first.x + 4 * (key % UNIT_COLUMNS), first.y + (key >> COLUMN_BITS) % UNIT_ROWS);
                shared.unit_keys[partition] = NONE;
                if (rank(cost, mv) < shared.ranks[partition]) {
                    shared.ranks[partition] = rank(cost, mv);
                    matches[partition] = {mv, cost - vector_cost(lambda_q8, mv, centre, 4)};
                }
            }
        }
    }
}

}  // namespace search

// An undivided SAD needs 168 registers not to spill, which is worth more than a fourth block on each multiprocessor.
#define SEARCH_KERNEL(SPLIT, STEP)                                                    \
    extern "C" __global__ void __maxnreg__(SPLIT == 1 && STEP == 1 ? 168 : 128)       \
        search_##SPLIT##_##STEP(Launch launch, Buffers buffers) {                     \
        search::search<SPLIT, STEP>(launch, buffers);                                 \
    }
#define SEARCH_KERNELS(SPLIT) \
    SEARCH_KERNEL(SPLIT, 1) SEARCH_KERNEL(SPLIT, 2) SEARCH_KERNEL(SPLIT, 4) SEARCH_KERNEL(SPLIT, 8)

SEARCH_KERNELS(1)
SEARCH_KERNELS(2)
SEARCH_KERNELS(4)
