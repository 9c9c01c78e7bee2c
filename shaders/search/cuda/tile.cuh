// An 8x8 tile in one thread's registers: its source samples, its inter prediction and its SATD.
#pragma once

#include "common.cuh"

struct Tile {
    int at[8][8];
};

// The same, four samples to a word.
struct PackedTile {
    u32 words[8][2];

    __device__ PackedTile(const Picture& picture, int x, int y) {
        UNROLL for (int row = 0; row < 8; row++) {
            UNROLL for (int word = 0; word < 2; word++) words[row][word] = picture.word(x / 4 + word, y + row);
        }
    }

    __device__ void transpose() {
        const PackedTile old = *this;
        UNROLL for (int row = 0; row < 8; row++) {
            UNROLL for (int word = 0; word < 2; word++) {
                const auto two = [&](int from) {
                    return __byte_perm(old.words[from][row / 4], old.words[from + 1][row / 4], 0x40 + 0x11 * (row % 4));
                };
                words[row][word] = __byte_perm(two(4 * word), two(4 * word + 2), 0x5410);
            }
        }
    }
};

// Four unsigned samples times four signed taps, plus `sum`.
INLINE int dot(u32 samples, u32 taps, int sum) {
    asm("dp4a.u32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(samples), "r"(taps));
    return sum;
}

INLINE int clip(int value) { return __vimin_s32_relu(value, 255); }

// The eight signed taps of a phase (H.265 8.5.3.3.3.1). Whole positions scale by 64, so every phase takes one path.
INLINE uint2 luma_taps(int phase) {
    if (phase & 1) return phase & 2 ? uint2{0x11fb0100, 0xff04f63a} : uint2{0x3af604ff, 0x0001fb11};
    return phase & 2 ? uint2{0x28f504ff, 0xff04f528} : uint2{0x40000000, 0};
}

// `predict_luma` of the tile at (x, y).
INLINE Tile predict(const Picture& reference, int x, int y, u32 packed_mv) {
    const int2 mv = unpack_mv(packed_mv);
    const int left = x + (mv.x >> 2) - 3, top = y + (mv.y >> 2) - 3;
    const uint2 across = luma_taps(mv.x), down = luma_taps(mv.y);
    Tile tile;
    int previous[8];
    UNROLL for (int line = 0; line < 15; line++) {
        u32 words[5];
        UNROLL for (int i = 0; i < 5; i++) words[i] = reference.word((left >> 2) + i, top + line);
        UNROLL for (int i = 0; i < 4; i++) words[i] = __funnelshift_r(words[i], words[i + 1], 8 * left);
        UNROLL for (int column = 0; column < 8; column++) {
            const auto four = [&](int from) { return __funnelshift_r(words[from / 4], words[from / 4 + 1], 8 * from); };
            const int filtered = dot(four(column), across.x, dot(four(column + 4), across.y, 0));
            if (line < 8) tile.at[line][column] = 1 << 11;
            // This line and the one before it meet two taps of up to four rows.
            UNROLL for (int tap = 0; tap < 8; tap += 2) {
                const int row = line - 1 - tap;
                if (row < 0 || row >= 8) continue;
                const int lines = __byte_perm(previous[column], filtered, 0x5410), taps = tap < 4 ? down.x : down.y;
                int& sum = tile.at[row][column];
                sum = tap % 4 == 0 ? __dp2a_lo(lines, taps, sum) : __dp2a_hi(lines, taps, sum);
                if (tap == 6) sum = clip(sum >> 12);
            }
            previous[column] = filtered;
        }
    }
    return tile;
}

INLINE u32 satd(const PackedTile& source, const Tile& prediction) {
    int values[64];
    UNROLL for (int i = 0; i < 64; i++) {
        values[i] = dot(source.words[i / 8][i / 4 % 2], 0xffu << 8 * (i % 4), prediction.at[i / 8][i % 8]);
    }
    UNROLL for (int span = 1; span < 32; span *= 2) {
        UNROLL for (int i = 0; i < 64; i++) {
            if (i & span) continue;
            const int a = values[i], b = values[i + span];
            values[i] = a + b;
            values[i + span] = a - b;
        }
    }
    // The last stage is never done: |a + b| + |a - b| is twice the larger magnitude.
    u32 half_sum = 0;
    UNROLL for (int i = 0; i < 32; i++) half_sum += max(abs(values[i]), abs(values[i + 32]));
    return (half_sum + 1) >> 1;
}
