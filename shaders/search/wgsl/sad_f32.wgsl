// What `sad_f16.wgsl` offers, for adapters whose half floats are missing or slow.

alias Quad = vec4<f32>;

// From 2^23 up, a float's low bits are an integer.
const EMPTY_SUM = Quad(8388608);

fn to_quad(widened: vec2u) -> Quad {
    return Quad(unpack2x16float(widened.x), unpack2x16float(widened.y));
}

// A sum in a form that can be added to others.
fn tally(sum: Quad) -> u32 {
    let bits = bitcast<vec4u>(sum);
    return bits.x + bits.y + bits.z + bits.w - 0x2c000000;
}

fn total(tallies: u32) -> u32 {
    return tallies;
}
