// What follows a CTU's reconstruction: the loop filters, and the padding of the finished picture.
//
// The filters read the samples around each one, so what a CTU finishes lies above and to the left of the CTU itself.

// How far, in the samples of each plane.
const FILTER_LAG = 8;
// The luma rows that the host checks: a row of CTUs, and those above it that its deblocking reads.
const SPOT_ROWS = 72;

// The samples from `start` up to `end`.
struct Area {
    start: vec2i,
    end: vec2i,
}

fn is_last_ctu() -> vec2<bool> {
    return origin + 64 >= picture_size();
}

// What this CTU finishes of a plane. At the picture's border it reaches `margin` samples beyond.
fn finished_area(plane: u32, margin: i32) -> Area {
    let start = select(in_plane(origin, plane) - FILTER_LAG, vec2(-margin), origin == vec2(0));
    let end = select(in_plane(origin + 64, plane) - FILTER_LAG, in_plane(picture_size(), plane) + margin, is_last_ctu());
    return Area(start, end);
}

// Deblocking changes the samples in place, so those that the host checks are copied first.
fn keep_spot() {
    if origin.y + 64 > picture.spot_top && origin.y < picture.spot_top + SPOT_ROWS {
        for (var number = thread; number < CTU_TILES; number += THREADS) {
            let tile = tile_of_ctu(number);
            let in_spot = tile.at - in_plane(vec2(0, picture.spot_top), tile.plane);
            if in_spot.y >= 0 && is_in_plane(tile.at, tile.plane) {
                let word = word_among(picture.spot, vec2(SPOT_ROWS, SPOT_ROWS / 2), tile.plane, in_spot);
                store_rows(word, tile.plane, load_tile(picture.samples, tile.plane, tile.at));
            }
        }
    }
}

// Repeats the samples that this CTU has finished on the picture's border into the padding beside them.
fn pad_plane(plane: u32) {
    let area = finished_area(plane, PADDING);
    let across = (area.end.x - area.start.x) / 4;
    for (var index = i32(thread); index < across * (area.end.y - area.start.y); index += i32(THREADS)) {
        let at = area.start + vec2(4 * (index % across), index / across);
        let inside = clamp(at, vec2(0), in_plane(picture_size(), plane) - 1);
        if any(at != inside) {
            var row = clipped_row(vec4(sample_at(picture.filtered, plane, inside)));
            if at.x == inside.x {
                row = load_row(word_of(picture.filtered, plane, inside));
            }
            store_row(word_of(picture.filtered, plane, at), row);
        }
    }
}

fn filter_ctu() {
    deblock();
    if picture.offsets != 0 {
        share_samples();
        choose_offsets();
        apply_offsets();
    }
    if any(origin == vec2(0)) || any(is_last_ctu()) {
        share_samples();
        for (var plane = 0u; plane < 3; plane++) {
            pad_plane(plane);
        }
    }
}
