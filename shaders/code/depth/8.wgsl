// Samples of eight bits, four to a word.

const DEPTH = 8u;
const WORD_LOG2 = 2u;

// Four neighbouring samples, as memory holds them.
alias Row = u32;

fn pack_row(samples: vec4u) -> Row {
    return pack4xU8(samples);
}

fn unpack_row(row: Row) -> vec4i {
    return vec4i(unpack4xU8(row));
}

fn load_row(word: u32) -> Row {
    return memory[word];
}

fn store_row(word: u32, row: Row) {
    memory[word] = row;
}

// Four neighbouring results of an 8-tap filter, less 8192, over the 11 samples that start `bits` into a word.
// Dot products take signed bytes, so each sample is less 128.
fn filter_row(word: u32, bits: u32, taps: vec2u) -> vec4i {
    let words = vec4(memory[word], memory[word + 1], memory[word + 2], memory[word + 3]);
    let first = funnel_right(words.x, words.y, bits) ^ 0x80808080;
    let second = funnel_right(words.y, words.z, bits) ^ 0x80808080;
    let third = funnel_right(words.z, words.w, bits) ^ 0x80808080;
    var row = vec4(dot4I8Packed(first, taps.x) + dot4I8Packed(second, taps.y), 0, 0, 0);
    /* unroll */ for (var x = 0u; x < 3; x++) {
        // The taps move along, since they are the same for every row.
        let back = 24 - 8 * x;
        row[x + 1] = dot4I8Packed(first, taps.x << (8 * x + 8)) + dot4I8Packed(second, funnel_right(taps.x, taps.y, back))
            + dot4I8Packed(third, taps.y >> back);
    }
    return row;
}

// The same for a 4-tap filter, over 7 samples.
fn filter_row_shortly(word: u32, bits: u32, taps: u32) -> vec4i {
    let words = vec3(memory[word], memory[word + 1], memory[word + 2]);
    let first = funnel_right(words.x, words.y, bits) ^ 0x80808080;
    let second = funnel_right(words.y, words.z, bits) ^ 0x80808080;
    var row: vec4i;
    /* unroll */ for (var x = 0u; x < 4; x++) {
        row[x] = dot4I8Packed(funnel_right(first, second, 8 * x), taps);
    }
    return row;
}
