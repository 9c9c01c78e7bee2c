// Exact SAD in half floats. WGSL has no SAD instruction, and a float subtraction and addition are the fastest way.
//
// From 1024 to 2047 a half float's low bits are an integer. So samples and sums are kept there, and need no conversion.
enable f16;

alias Quad = vec4<f16>;

// Stays below 2048 with four differences added, in any order.
const EMPTY_SUM = Quad(1024);

fn to_quad(widened: vec2u) -> Quad {
    return bitcast<Quad>(widened);
}

// A sum in a form that can be added to others.
fn tally(sum: Quad) -> u32 {
    let bits = bitcast<vec2u>(sum);
    return bits.x + bits.y - 0xc800c800;
}

fn total(tallies: u32) -> u32 {
    return (tallies * 0x10001) >> 16;
}
