// Sample adaptive offset (8.7.3): what each offset would correct, the choice of a CTU's parameters, and applying them.
//
// A plane's parameters are one word: four signed offsets of six bits, and a kind in the top byte. The host merges a CTU
// with its neighbour wherever their words are equal. Costs here are in 16ths of a bit.

// The kinds are none, then the four edge classes, and the 32 band positions.
const FIRST_EDGE_KIND = 1u;
const FIRST_BAND_KIND = 32u;
const LARGEST_OFFSET = i32(1u << (DEPTH - 5)) - 1;

// Each plane has four categories for each edge class, and then the bands.
const FIRST_BAND = 16u;
const CATEGORIES = 48u;
// A tally holds the count of a category's samples, and above it the sum of their errors.
const COUNT_BITS = 13u;
const LARGEST_TALLIED_ERROR = 63;
// Signalling a kind, and merging or not, cost about this much.
const EDGE_KIND_PRICE = 64;
const BAND_KIND_PRICE = 112;
const FLAG_PRICE = 12;

var<workgroup> tallies: array<atomic<i32>, 3 * CATEGORIES>;
// Each category's best offset, and what that changes.
var<workgroup> category_offsets: array<vec2i, 3 * CATEGORIES>;
// For each plane, the best parameters of each edge class and of the bands, and their costs.
var<workgroup> proposals: array<vec2u, 15>;

// Four samples, and the four that are one to their left and one to their right.
struct Line {
    left: vec4i,
    middle: vec4i,
    right: vec4i,
}

fn line_at(plane: u32, at: vec2i) -> Line {
    let middle = unpack_row(load_row(word_of(picture.samples, plane, at)));
    let before = sample_at(picture.samples, plane, at - vec2(1, 0));
    return Line(vec4(before, middle.xyz), middle, vec4(middle.yzw, sample_at(picture.samples, plane, at + vec2(4, 0))));
}

// For each edge class, the sum of the signs of each sample's differences from its two neighbours.
fn shapes_of(above: Line, line: Line, below: Line) -> Tile {
    return Tile(
        sign(line.middle - line.left) + sign(line.middle - line.right),
        sign(line.middle - above.middle) + sign(line.middle - below.middle),
        sign(line.middle - above.left) + sign(line.middle - below.right),
        sign(line.middle - above.right) + sign(line.middle - below.left),
    );
}

// Whether each of four samples lies strictly between the first column and the `last`.
fn are_inner_columns(x: i32, last: i32) -> vec4<bool> {
    return vec4(x > 0, true, true, x + 3 < last);
}

// Leaves out the samples whose neighbours are outside the picture, or in a CTU that is not coded yet.
fn tally_tile(tile: TilePlace) {
    let last = in_plane(min(origin + 64, picture_size()), tile.plane) - 1;
    let deblocked = load_tile(picture.samples, tile.plane, tile.at);
    add_texture(RECONSTRUCTED_TEXTURES, tile.plane, deblocked, residual_of(load_tile(picture.source, tile.plane, tile.at), deblocked));
    var by_class = Tile();
    var above = line_at(tile.plane, tile.at - vec2(0, 1));
    var line = line_at(tile.plane, tile.at);
    for (var at = tile.at; at.y < min(tile.at.y + 4, last.y); at.y++) {
        let below = line_at(tile.plane, at + vec2(0, 1));
        let shapes = shapes_of(above, line, below);
        let errors = unpack_row(load_row(word_of(picture.source, tile.plane, at))) - line.middle;
        let entries = clamp(errors, vec4(-LARGEST_TALLIED_ERROR), vec4(LARGEST_TALLIED_ERROR)) * i32(1u << COUNT_BITS) + 1;
        let counted = select(vec4(0), entries * i32(at.y > 0), are_inner_columns(at.x, last.x));
        /* unroll */ for (var x = 0u; x < 4; x++) {
            /* unroll */ for (var edge_class = 0u; edge_class < 4; edge_class++) {
                by_class[edge_class] += select(vec4(0), vec4(counted[x]), vec4(shapes[edge_class][x]) == vec4(-2, -1, 1, 2));
            }
            atomicAdd(&tallies[tile.plane * CATEGORIES + FIRST_BAND + (u32(line.middle[x]) >> (DEPTH - 5))], counted[x]);
        }
        above = line;
        line = below;
    }
    /* unroll */ for (var category = 0u; category < FIRST_BAND; category++) {
        atomicAdd(&tallies[tile.plane * CATEGORIES + category], by_class[category / 4][category % 4]);
    }
}

// What an offset changes in the error of a category. An edge offset also smooths each of its samples by so much.
fn offset_change(plane: u32, category: u32, offset: i32) -> i32 {
    let tally = atomicLoad(&tallies[plane * CATEGORIES + category]);
    let count = tally & i32((1u << COUNT_BITS) - 1);
    let squares = offset * (count * offset - 2 * (tally >> COUNT_BITS));
    let quantiser = quantiser_for(0, 6, plane);
    let weight = i32(quantiser.weight << 10) / (quantiser.scale * quantiser.scale);
    var change = clamp((clamp(squares, -0x100000, 0x100000) * weight) >> (2 * quantiser.octave), -0x1000000, 0x1000000);
    if keeps_texture() && plane == 0 && category < FIRST_BAND {
        change += texture_price(quantiser, (u32(count * abs(offset)) * lost_share(summed_texture(RECONSTRUCTED_TEXTURES))) >> 7) / 16;
    }
    return change;
}

// Valleys may only rise, and peaks only fall. A band's offset has a sign to signal.
fn best_offset(plane: u32, category: u32) -> vec2i {
    let is_band = category >= FIRST_BAND;
    let rises = select(category % 4 < 2, atomicLoad(&tallies[plane * CATEGORIES + category]) >= 0, is_band);
    var best = vec2(0, 16);
    for (var size = 1; size <= LARGEST_OFFSET; size++) {
        let offset = select(-size, size, rises);
        let cost = offset_change(plane, category, offset) + 16 * (size + 1 + i32(is_band));
        best = select(best, vec2(offset, cost), cost < best.y);
    }
    return best;
}

fn first_category(kind: u32) -> u32 {
    return select(4 * (kind - FIRST_EDGE_KIND), FIRST_BAND + kind - FIRST_BAND_KIND, kind >= FIRST_BAND_KIND);
}

fn offsets_in(parameters: u32) -> vec4i {
    return vec4i(vec4(parameters) << vec4(26u, 20u, 14u, 8u)) >> vec4(26u);
}

// The best parameters of the kinds from `first` to `last`, and their cost.
fn best_of_kinds(plane: u32, first: u32, last: u32) -> vec2u {
    var best = vec2(0, u32(NEVER));
    for (var kind = first; kind <= last; kind++) {
        var parameters = kind << 24;
        var cost = select(EDGE_KIND_PRICE, BAND_KIND_PRICE, kind >= FIRST_BAND_KIND);
        /* unroll */ for (var next = 0u; next < 4; next++) {
            let found = category_offsets[plane * CATEGORIES + first_category(kind) + next];
            parameters |= (u32(found.x) & 63) << (6 * next);
            cost += found.y;
        }
        best = select(best, vec2(parameters, u32(cost)), cost < i32(best.y));
    }
    return best;
}

fn offsets_word(ctu: vec2i) -> u32 {
    return picture.offsets + 3 * u32(ctu.y * ((launch.width + 63) / 64) + ctu.x);
}

// The parameters of a neighbouring CTU, and what they would cost this one.
fn borrowed_offsets(ctu: vec2i) -> vec4u {
    var parameters = vec3(0u);
    var cost = 0;
    for (var plane = 0u; plane < 3; plane++) {
        let word = memory[offsets_word(ctu) + plane];
        parameters = vec3(parameters.yz, word);
        /* unroll */ for (var next = 0u; next < 4; next++) {
            if word != 0 {
                cost += offset_change(plane, first_category(word >> 24) + next, offsets_in(word)[next]);
            }
        }
    }
    return vec4(parameters, u32(cost));
}

// The best parameters of the three planes, and their cost. Cb and Cr have one edge class, or both have bands.
fn best_parameters() -> vec4u {
    var luma = vec2(0u, u32(FLAG_PRICE));
    var chroma = vec3(0u, 0u, u32(FLAG_PRICE));
    for (var index = 0u; index < 5; index++) {
        luma = select(luma, proposals[index], i32(proposals[index].y) < i32(luma.y));
        let cost = i32(proposals[5 + index].y + proposals[10 + index].y) - select(EDGE_KIND_PRICE, 32, index == 4);
        chroma = select(chroma, vec3(proposals[5 + index].x, proposals[10 + index].x, u32(cost)), cost < i32(chroma.z));
    }
    var best = vec4(luma.x, chroma.xy, luma.y + chroma.z + u32(2 * FLAG_PRICE));
    for (var side = 0; side < 2; side++) {
        let ctu = origin / 64 - vec2(1 - side, side);
        if all(ctu >= vec2(0)) {
            let borrowed = borrowed_offsets(ctu) + vec4(0, 0, 0, u32(FLAG_PRICE * (1 + side)));
            best = select(best, borrowed, i32(borrowed.w) < i32(best.w));
        }
    }
    return best;
}

fn choose_offsets() {
    if thread < 3 * CATEGORIES {
        atomicStore(&tallies[thread], 0);
    }
    workgroupBarrier();
    for (var number = thread; number < CTU_TILES; number += THREADS) {
        let tile = tile_of_ctu(number);
        if is_in_plane(tile.at, tile.plane) {
            tally_tile(tile);
        }
    }
    workgroupBarrier();
    if thread < 3 * CATEGORIES {
        category_offsets[thread] = best_offset(thread / CATEGORIES, thread % CATEGORIES);
    }
    workgroupBarrier();
    if thread < 15 {
        let kinds = select(vec2(FIRST_EDGE_KIND + thread % 5), FIRST_BAND_KIND + vec2(0u, 28u), thread % 5 == 4);
        proposals[thread] = best_of_kinds(thread / 5, kinds.x, kinds.y);
    }
    workgroupBarrier();
    if thread == 0 {
        let best = best_parameters();
        /* unroll */ for (var plane = 0u; plane < 3; plane++) {
            memory[offsets_word(origin / 64) + plane] = best[plane];
        }
    }
    share_samples();
}

fn offset_tile(plane: u32, corner: vec2i) {
    let parameters = memory[offsets_word(corner >> vec2(6 - min(plane, 1u))) + plane];
    let kind = parameters >> 24;
    if kind == 0 {
        store_tile(picture.filtered, plane, corner, load_tile(picture.samples, plane, corner));
        return;
    }
    let offsets = offsets_in(parameters);
    let last = in_plane(picture_size(), plane) - 1;
    var above = line_at(plane, corner - vec2(0, 1));
    var line = line_at(plane, corner);
    for (var at = corner; at.y < corner.y + 4; at.y++) {
        let below = line_at(plane, at + vec2(0, 1));
        var keys = (line.middle >> vec4(DEPTH - 5)) - i32(kind - FIRST_BAND_KIND);
        var categories = vec4(0, 1, 2, 3);
        if kind < FIRST_BAND_KIND {
            let shapes = shapes_of(above, line, below);
            keys = select(select(shapes[0], shapes[1], kind == 2), select(shapes[2], shapes[3], kind == 4), kind > 2);
            // A sample stays as it is if a neighbour that its class looks at is outside the picture.
            keys *= i32(kind == 1 || (at.y > 0 && at.y < last.y));
            keys = select(select(vec4(0), keys, are_inner_columns(at.x, last.x)), keys, kind == 2);
            categories = vec4(-2, -1, 1, 2);
        }
        var samples = line.middle;
        /* unroll */ for (var next = 0u; next < 4; next++) {
            samples += select(vec4(0), vec4(offsets[next]), keys == vec4(categories[next]));
        }
        store_row(word_of(picture.filtered, plane, at), clipped_row(samples));
        above = line;
        line = below;
    }
}

// Each sample takes the parameters of the CTU that it is in, which may be an earlier one.
fn apply_offsets() {
    let is_luma = thread < LUMA_THREADS;
    let plane = max(thread / 32, 3u) - 3;
    let threads = select(32, i32(LUMA_THREADS), is_luma);
    let area = finished_area(plane, 0);
    let tiles = (area.end - area.start) / 4;
    for (var index = i32(thread) % threads; index < tiles.x * tiles.y; index += threads) {
        offset_tile(plane, area.start + 4 * vec2(index % tiles.x, index / tiles.x));
    }
}
