// What it costs to lose fine texture, as in `decide/cpu/texture.rs`. A luma block whose prediction is smoother than its
// source has its errors weighed more, so a rougher prediction or more levels win.

// For each transform unit of each candidate, and then for each slot of a round of reconstruction: a `Texture`.
const RECONSTRUCTED_TEXTURES = 4 * WAVE_WIDTH;
var<workgroup> textures: array<atomic<u32>, 3 * (RECONSTRUCTED_TEXTURES + 32)>;
// The root of lambda is about a quantiser's step over 3.16, and that step is its scale over 64.
const SCALES_PER_ROOT_LAMBDA = 202u;
// In 256ths. More could overflow a CTU's costs.
const MOST_EMPHASIS = 768u;
// With more, a coefficient of zero could get a level.
const MOST_LEAN = 57u;

// The roughness of a block's source, that of its prediction, and the squared error between them.
alias Texture = vec3u;

fn keeps_texture() -> bool {
    return (picture.texture_weight | picture.texture_lean) != 0;
}

// The sum over each 2x2 cell of the differences along its diagonals.
fn roughness_of(tile: Tile) -> u32 {
    return u32(dot(abs(tile[0] - tile[1].yxwz) + abs(tile[2] - tile[3].yxwz), vec4(1)));
}

fn texture_of(prediction: Rows, residual: Tile) -> Texture {
    var source = unpacked(prediction);
    var squares = 0;
    /* unroll */ for (var y = 0u; y < 4; y++) {
        source[y] += residual[y];
        squares += dot(residual[y], residual[y]);
    }
    return Texture(roughness_of(source), roughness_of(unpacked(prediction)), u32(squares));
}

fn forget_texture(index: u32) {
    /* unroll */ for (var word = 0u; word < 3; word++) {
        atomicStore(&textures[3 * index + word], 0);
    }
}

// Adds a tile to its block.
fn add_texture(index: u32, plane: u32, prediction: Rows, residual: Tile) {
    if keeps_texture() && plane == 0 {
        let texture = texture_of(prediction, residual);
        /* unroll */ for (var word = 0u; word < 3; word++) {
            atomicAdd(&textures[3 * index + word], texture[word]);
        }
    }
}

fn summed_texture(index: u32) -> Texture {
    return Texture(atomicLoad(&textures[3 * index]), atomicLoad(&textures[3 * index + 1]), atomicLoad(&textures[3 * index + 2]));
}

// The share of the source's roughness that is missing, in 256ths.
fn lost_share(texture: Texture) -> u32 {
    return ((texture.x - min(texture.x, texture.y)) << 8) / (texture.x + 1);
}

// The missing roughness times that share, so a texture that is wiped off counts and one that is dulled hardly.
fn texture_loss(texture: Texture) -> u32 {
    return min(((texture.x - min(texture.x, texture.y)) * lost_share(texture)) >> 8, 1u << 17);
}

// What a loss costs.
fn texture_price(quantiser: Quantiser, loss: u32) -> i32 {
    return i32((picture.texture_weight * loss / u32(quantiser.scale) * SCALES_PER_ROOT_LAMBDA) >> quantiser.octave);
}

// Weighs errors so that a block without levels costs its error and its loss. Levels then restore the same share of both.
fn with_texture(quantiser: Quantiser, plane: u32, texture: Texture) -> Quantiser {
    var weight = quantiser.weight;
    if keeps_texture() && plane == 0 {
        let by_error = (picture.texture_weight * ((texture_loss(texture) << 8) / (texture.z + 1))) >> 8;
        weight += (weight * min(by_error * (u32(quantiser.scale) << quantiser.octave) / SCALES_PER_ROOT_LAMBDA, MOST_EMPHASIS)) >> 8;
    }
    return Quantiser(quantiser.scale, quantiser.reciprocal, quantiser.octave, weight);
}

// Takes a block's AC coefficients to be larger, so that more of them get levels.
fn leaning(role: Role, texture: Texture, steps: Tile) -> Tile {
    var leant = steps;
    if picture.texture_lean != 0 && role.plane == 0 {
        let lean = i32(min((picture.texture_lean * lost_share(texture)) >> 8, MOST_LEAN));
        /* unroll */ for (var y = 0u; y < 4; y++) {
            leant[y] += lean * sign(steps[y]);
        }
        leant[0].x = select(leant[0].x, steps[0].x, role.index == 0);
    }
    return leant;
}
