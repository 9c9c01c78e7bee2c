// The pyramids of a scout job, which lie in its part of the scratch buffer. Rows are stored as those of pictures are.

@group(0) @binding(3) var<storage, read_write> scratch: array<u32>;

// Where a level of the picture (0) or of the reference (1) starts.
fn level_start(job: u32, which: u32, level: PyramidLevel) -> u32 {
    return job * input.scout_words + which * input.pyramid_words + level.start;
}

// Four samples from any position of a level whose edges repeat for ever.
fn four_samples(start: u32, level: PyramidLevel, at: vec2i) -> vec4i {
    let stored = vec2u(clamp(at + vec2(4, 0), vec2(0), vec2(4 * i32(level.stride) - 5, level.height - 1)));
    let first = start + stored.y * level.stride + (stored.x >> 2);
    return vec4i(unpack4xU8(straddle(scratch[first], scratch[first + 1], stored.x & 3)));
}
