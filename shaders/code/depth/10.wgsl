// Samples of ten bits, two to a word.

const DEPTH = 10u;
const WORD_LOG2 = 1u;

// Four neighbouring samples, as memory holds them.
alias Row = vec2u;

fn pack_row(samples: vec4u) -> Row {
    return samples.xz | (samples.yw << vec2(16u));
}

fn unpack_row(row: Row) -> vec4i {
    return vec4i(vec4(row.x & 0xffff, row.x >> 16, row.y & 0xffff, row.y >> 16));
}

fn load_row(word: u32) -> Row {
    return vec2(memory[word], memory[word + 1]);
}

fn store_row(word: u32, row: Row) {
    memory[word] = row.x;
    memory[word + 1] = row.y;
}

// Four neighbouring results of four taps, over the samples of two rows.
fn four_taps(taps: u32, first: vec4i, second: vec4i) -> vec4i {
    let weights = unpack4xI8(taps);
    return weights.x * first + weights.y * vec4(first.yzw, second.x) + weights.z * vec4(first.zw, second.xy) + weights.w * vec4(first.w, second.xyz);
}

fn shifted_row(row: Row, next: u32, bits: u32) -> vec4i {
    return unpack_row(vec2(funnel_right(row.x, row.y, bits), funnel_right(row.y, next, bits)));
}

// Four neighbouring results of an 8-tap filter at 14 bits, less 8192, over the 11 samples that start `bits` into a word.
fn filter_row(word: u32, bits: u32, taps: vec2u) -> vec4i {
    let second = load_row(word + 2);
    let third = load_row(word + 4);
    let middle = shifted_row(second, third.x, bits);
    let sums = four_taps(taps.x, shifted_row(load_row(word), second.x, bits), middle) + four_taps(taps.y, middle, shifted_row(third, 0, bits));
    return (sums >> vec4(2u)) - 8192;
}

// The same for a 4-tap filter, over 7 samples.
fn filter_row_shortly(word: u32, bits: u32, taps: u32) -> vec4i {
    let second = load_row(word + 2);
    return (four_taps(taps, shifted_row(load_row(word), second.x, bits), shifted_row(second, 0, bits)) >> vec4(2u)) - 8192;
}
