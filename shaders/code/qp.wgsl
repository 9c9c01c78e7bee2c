// The QP of each part of the CTU, and what errors cost at it.
//
// Errors are measured on transform coefficients, in 128ths of a quantiser step, so a trial needs no inverse transform.

const STEP = 128;
// An error this large is coded in any case, and the limit keeps the sums of a CTU within 31 bits.
const LARGEST_ERROR = 4 * STEP;
// A change of QP costs bits, so a smaller one than this, in sixteenths, is left to the weight of errors.
const QP_TOLERANCE = 48;

// qPY_PREV of 8.6.1 at the start of the CTU, the QP of each quantisation group, and that of the CTU as one unit.
var<workgroup> qps: array<i32, 6>;
// For each group, in units of up to 32x32 and then in the CTU as one unit: the quantiser of luma and that of chroma.
var<workgroup> quantisers: array<Quantiser, 16>;

struct Quantiser {
    // levelScale and its reciprocal, and the step's octave.
    scale: i32,
    reciprocal: i32,
    octave: u32,
    // What an error of one step costs, in 64ths of a bit: the square of the step over lambda.
    weight: u32,
}

// In sixteenths.
fn wanted_qp(group: u32) -> i32 {
    let last = (picture_size() - 1) / 32;
    let place = min(block_corner(16 * group) / 32, last);
    return i32(memory[picture.wanted_qps + u32(place.y * (last.x + 1) + place.x)]);
}

fn qp_near(wanted: i32, current: i32) -> i32 {
    return select((wanted + 8) >> 4, current, abs(wanted - 16 * current) < QP_TOLERANCE);
}

fn choose_qps() {
    if thread == 0 {
        qps[0] = select(i32(memory[row_state(origin.y / 64) + CONTEXTS]), picture.slice_qp, origin.x == 0);
        var sum = 0;
        /* unroll */ for (var group = 0u; group < 4; group++) {
            sum += wanted_qp(group);
            qps[group + 1] = qp_near(wanted_qp(group), qps[group]);
        }
        qps[5] = qp_near(sum / 4, qps[0]);
    }
}

fn qp_of(block: u32, log2: u32) -> i32 {
    return qps[select(block / 16 + 1, 5, log2 == 6)];
}

// QpC, without the offset for the depth.
fn chroma_qp(qp: i32) -> i32 {
    return tables[0].chroma_qps[qp + picture.chroma_qp_offset + 12];
}

fn tabulate_quantisers() {
    let index = thread - LUMA_THREADS;
    if index < 16 {
        let group = index / 2 % 4;
        let qp = qp_of(16 * group, 5 + index / 8);
        let is_luma = index % 2 == 0;
        let plane_qp = max(select(chroma_qp(qp), qp, is_luma) + i32(6 * EXTRA_BITS), 0);
        // Lambda doubles with every 48 sixteenths of a QP. The power is counted from twelve octaves down.
        let power = u32(clamp(16 * qp - wanted_qp(group) - picture.excess_qp, -12 * 48, 48) + 12 * 48);
        let weight = select(picture.effort.chroma_weight, picture.effort.luma_weight, is_luma) * tables[0].powers[power % 48];
        let scales = tables[0].by_qp[plane_qp % 6];
        quantisers[index] = Quantiser(scales.x, scales.y, u32(plane_qp / 6), u32(weight) >> (22 - power / 48));
    }
}

// For a plane of the block, in a unit of side `1 << log2`.
fn quantiser_for(block: u32, log2: u32, plane: u32) -> Quantiser {
    return quantisers[select(0u, 8u, log2 == 6) + block / 16 * 2 + min(plane, 1u)];
}

// The coefficients of a block of side `1 << log2`, in steps.
fn in_steps(quantiser: Quantiser, log2: u32, coefficients: Tile) -> Tile {
    let shift = 14 - EXTRA_BITS + quantiser.octave - log2;
    var steps: Tile;
    /* unroll */ for (var y = 0u; y < 4; y++) {
        steps[y] = (coefficients[y] * quantiser.reciprocal + (1 << (shift - 1))) >> vec4(shift);
    }
    return steps;
}

fn squared_error(error: i32) -> u32 {
    let size = u32(min(abs(error), LARGEST_ERROR));
    return size * size;
}

fn weighed(squares: u32, weight: u32) -> i32 {
    return i32(((squares >> 3) * weight) >> 9);
}

fn error_cost(error: i32, weight: u32) -> i32 {
    return weighed(squared_error(error), weight);
}

// Whether levels in this square would be the first of its quantisation group.
fn needs_qp(square: Square) -> bool {
    return first_with_levels >= square.first_block || first_with_levels < (square.first_block & 48);
}

// About what cu_qp_delta takes, if this square has the first levels of its quantisation group.
fn qp_delta_price(square: Square) -> i32 {
    let size = abs(qp_of(square.first_block, square_log2(square)) - qps[square.first_block / 16]);
    return select(BIT / 2, BIT * (size + 2), size > 0);
}

// What a luma residual is likely to cost, if its top eight bits have this SATD.
fn satd_price(satd: u32, block: u32) -> i32 {
    let quantiser = quantiser_for(block, 5, 0);
    return (i32(min(satd, 1u << 20)) * (quantiser.reciprocal / 30)) >> (quantiser.octave - EXTRA_BITS);
}
