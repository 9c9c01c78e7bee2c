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

// Adds the four samples of two words, weighted by the bytes of `taps`.
fn add_packed_taps(sum: i32, first: u32, second: u32, taps: u32) -> i32 {
    return sum + dot(unpack_row(vec2(first, second)), unpack4xI8(taps));
}

// Adds four neighbouring results of four taps, over the seven samples in four words.
fn add_taps_across(sums: vec4i, even: vec4u, taps: u32) -> vec4i {
    let odd = vec3(funnel_right(even.x, even.y, 16), funnel_right(even.y, even.z, 16), funnel_right(even.z, even.w, 16));
    return vec4(
        add_packed_taps(sums.x, even.x, even.y, taps),
        add_packed_taps(sums.y, odd.x, odd.y, taps),
        add_packed_taps(sums.z, even.y, even.z, taps),
        add_packed_taps(sums.w, odd.y, odd.z, taps),
    );
}

fn shifted_row(row: Row, next: u32, bits: u32) -> Row {
    return vec2(funnel_right(row.x, row.y, bits), funnel_right(row.y, next, bits));
}

// Four neighbouring results of an 8-tap filter at 14 bits, less 8192, over the 11 samples that start `bits` into a word.
fn filter_row(word: u32, bits: u32, taps: vec2u) -> vec4i {
    let second = load_row(word + 2);
    let third = load_row(word + 4);
    let middle = shifted_row(second, third.x, bits);
    let sums = add_taps_across(vec4(-4 * 8192), vec4(shifted_row(load_row(word), second.x, bits), middle), taps.x);
    return add_taps_across(sums, vec4(middle, shifted_row(third, 0, bits)), taps.y) >> vec4(2u);
}

// The same for a 4-tap filter, over 7 samples.
fn filter_row_shortly(word: u32, bits: u32, taps: u32) -> vec4i {
    let second = load_row(word + 2);
    let samples = vec4(shifted_row(load_row(word), second.x, bits), shifted_row(second, 0, bits));
    return add_taps_across(vec4(-4 * 8192), samples, taps) >> vec4(2u);
}
