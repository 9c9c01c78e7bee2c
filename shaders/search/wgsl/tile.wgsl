// An 8x8 tile in one thread's registers: its source samples, its inter prediction and its SATD.

// Both are by rows, in fours.
var<private> source: array<u32, 16>;
var<private> prediction: array<vec4i, 16>;

fn load_source(picture: u32, at: vec2i) {
    /* unroll */ for (var i = 0u; i < 16; i++) {
        source[i] = word_at(picture, (at.x >> 2) + i32(i & 1), at.y + i32(i >> 1));
    }
}

// The eight signed taps of a phase (H.265 8.5.3.3.3.1). Whole positions scale by 64, so every phase takes one path.
fn luma_taps(phase: i32) -> vec2u {
    let odd = select(vec2(0x3af604ffu, 0x0001fb11u), vec2(0x11fb0100u, 0xff04f63au), (phase & 2) != 0);
    let even = select(vec2(0x40000000u, 0u), vec2(0x28f504ffu, 0xff04f528u), (phase & 2) != 0);
    return select(even, odd, (phase & 1) != 0);
}

// Filters four positions in a row, from the twelve signed samples under them.
fn filter_four(a: u32, b: u32, c: u32, taps: vec2u) -> vec4i {
    var sums: vec4i;
    /* unroll */ for (var i = 0u; i < 4; i++) {
        sums[i] = dot4I8Packed(straddle(a, b, i), taps.x) + dot4I8Packed(straddle(b, c, i), taps.y);
    }
    return sums;
}

// `predict_luma` of the tile at a position.
fn predict(reference: u32, at: vec2i, mv: vec2i) {
    let first = at + (mv >> vec2(2)) - 3;
    let across = luma_taps(mv.x);
    let down = array(unpack4xI8(luma_taps(mv.y).x), unpack4xI8(luma_taps(mv.y).y));
    // The dot product is signed, so samples lose 128 first. This gives it back, and rounds.
    /* unroll */ for (var i = 0u; i < 16; i++) {
        prediction[i] = vec4((128 << 12) + (1 << 11));
    }
    /* unroll */ for (var line = 0u; line < 15; line++) {
        var words: array<u32, 5>;
        /* unroll */ for (var i = 0u; i < 5; i++) {
            words[i] = word_at(reference, (first.x >> 2) + i32(i), first.y + i32(line));
        }
        /* unroll */ for (var i = 0u; i < 4; i++) {
            words[i] = straddle(words[i], words[i + 1], u32(first.x & 3)) ^ 0x80808080;
        }
        let left = filter_four(words[0], words[1], words[2], across);
        let right = filter_four(words[1], words[2], words[3], across);
        /* unroll */ for (var row = 0u; row < 8; row++) {
            // Above the row this wraps, and so is past the last tap.
            let tap = line - row;
            if tap < 8 {
                prediction[2 * row] += left * down[tap >> 2][tap & 3];
                prediction[2 * row + 1] += right * down[tap >> 2][tap & 3];
            }
        }
    }
    /* unroll */ for (var i = 0u; i < 16; i++) {
        prediction[i] = clamp(prediction[i] >> vec4(12), vec4(0), vec4(255));
    }
}

// Of the source and the prediction, which it overwrites.
fn satd() -> u32 {
    /* unroll */ for (var i = 0u; i < 16; i++) {
        prediction[i] -= vec4i(unpack4xU8(source[i]));
    }
    /* unroll */ for (var stage = 0u; stage < 4; stage++) {
        /* unroll */ for (var butterfly = 0u; butterfly < 8; butterfly++) {
            let low = butterfly + ((butterfly >> stage) << stage);
            let a = prediction[low];
            let b = prediction[low + (1u << stage)];
            prediction[low] = a + b;
            prediction[low + (1u << stage)] = a - b;
        }
    }
    // The last stage is never done: |a + b| + |a - b| is twice the larger magnitude.
    var half_sum = 0;
    /* unroll */ for (var i = 0u; i < 16; i++) {
        let sums = abs(prediction[i].xy + prediction[i].zw);
        let differences = abs(prediction[i].xy - prediction[i].zw);
        half_sum += max(sums.x, sums.y) + max(differences.x, differences.y);
    }
    return u32(half_sum + 1) >> 1;
}
