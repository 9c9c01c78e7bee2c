// The exhaustive whole-pel search: one workgroup for each CTU and reference.
//
// A group of 16, 32 or 64 threads holds the CTU, and scores 8 vertically adjacent candidates in a pass. The window goes
// through workgroup memory in units of rows, and of columns that are 4 apart, so that every read is of whole quads.
// Within a unit, a key holds cost, row and column, so the best candidate is a single `min`.
//
// The host defines CELLS (8x8 squares for each thread), FOLDS (below), STEP (rows from one that is read to the next),
// SUMS and SUM_ROWS (the rows read make SUMS sums of SUM_ROWS), and UNIT_SIDE.

const GROUPS = 4u;
const GROUP = 64u / CELLS;
const THREADS = GROUPS * GROUP;
const PASS = 8u;
const UNIT_COLUMNS = UNIT_SIDE / 4;
const COLUMN_BITS = 5u;
const POSITION_BITS = 11u;
// Dearer than any real candidate, for the rows that round a unit up to whole passes.
const OUTSIDE_COST = 1u << 20;

// A fold adds up one square from its children, for half of one group's pass. Each thread has FOLDS of them.
const ALL_FOLDS = GROUPS * 2 * PARENTS;
// The gap spreads the children of neighbouring squares over the banks.
const CHILD_STRIDE = (ALL_FOLDS + 5) / 8 * 8 + 2;
const COLUMN_STRIDE = (UNIT_SIDE + 64) / 2;

// By columns of quads, two rows to an element.
var<workgroup> window: array<vec4u, (UNIT_COLUMNS + 16) * (2 * COLUMN_STRIDE + 1) / 2>;
// What each fold reads of each child: four SADs, in the place that they have in a key.
var<workgroup> child_sums: array<vec4u, 4 * CHILD_STRIDE>;
var<workgroup> row_keys: array<vec4u, UNIT_SIDE / 4>;
var<workgroup> column_keys: array<u32, UNIT_COLUMNS>;
var<workgroup> unit_keys: array<atomic<u32>, PARTITIONS>;
var<workgroup> best: array<Match, PARTITIONS>;
// Kept here and not in registers, so that a second workgroup fits beside this one.
var<workgroup> context: Context;

// The thread's cells, by rows of two quads.
var<private> source: array<array<Quad, 16>, CELLS>;
var<private> scales: array<u32, CELLS>;
var<private> cell_sums: array<array<vec4u, 2>, CELLS>;
var<private> folds: array<Fold, FOLDS>;

struct Context { origin: vec2i, centre: vec2i, reference: u32, lambda_q8: u32 }

// The offsets `left + 4 * column` and `top + row` from the window's centre.
struct Unit { left: i32, top: i32, columns: u32, rows: u32 }

// The passes of a unit. Multiplying by `reciprocal` divides by its columns.
struct Passes { count: u32, rounds: u32, reciprocal: u32 }

// The least keys of a square and of its four halves so far, and its latest sums.
struct Fold { whole: u32, halves: vec4u, sums: vec4u }

// Four samples as the bits of half floats, with 1024 added.
fn widen(word: u32) -> vec2u {
    return (vec2(word, word >> 8) & vec2(0x00ff00ff)) | vec2(0x64006400);
}

// The skew spreads neighbouring cells over the banks.
fn column_start(column: u32) -> u32 {
    return column * COLUMN_STRIDE + (column >> 1);
}

fn cell_position(thread: u32, cell: u32) -> vec2u {
    let index = (thread & (GROUP - 1)) + cell * GROUP;
    return 8 * vec2(index & 7, index >> 3);
}

fn cell_square(thread: u32, cell: u32) -> u32 {
    return PARENTS + tile_at(vec2i(cell_position(thread, cell)));
}

// Where a square leaves its sums for its parent's fold.
fn sums_index(square: u32, half_pass: u32) -> u32 {
    return ((square - 1) & 3) * CHILD_STRIDE + half_pass * PARENTS + ((square - 1) >> 2);
}

fn least(keys: vec4u, best: u32) -> u32 {
    return min(min(min(min(best, keys.x), keys.y), keys.z), keys.w);
}

fn load_source(thread: u32, task: Task, picture: u32) {
    /* unroll */ for (var cell = 0u; cell < CELLS; cell++) {
        let at = task.origin + vec2i(cell_position(thread, cell));
        scales[cell] = select(0, STEP << POSITION_BITS, is_visible(at));
        /* unroll */ for (var i = 0u; i < 16; i++) {
            source[cell][i] = to_quad(widen(word_at(picture, (at.x >> 2) + i32(i & 1), at.y + i32(i >> 1))));
        }
    }
}

// Copies the samples under a unit, and prices its rows and columns.
fn load_unit(thread: u32, unit: Unit) {
    let first = context.origin + context.centre + vec2(unit.left, unit.top);
    let reference = context.reference;
    let lambda_q8 = context.lambda_q8;
    let columns = unit.columns + 15;
    let reciprocal = (1u << 20) / columns + 1;
    for (var index = thread; index < columns * ((unit.rows + PASS - 1) / PASS * 2 + 16); index += THREADS) {
        let four_rows = (index * reciprocal) >> 20;
        let column = index - four_rows * columns;
        let at = vec2((first.x >> 2) + i32(column), first.y + i32(4 * four_rows));
        var quads: array<vec2u, 4>;
        /* unroll */ for (var row = 0u; row < 4; row++) {
            let low = word_at(reference, at.x, at.y + i32(row));
            quads[row] = widen(straddle(low, word_at(reference, at.x + 1, at.y + i32(row)), u32(first.x & 3)));
        }
        window[column_start(column) + 2 * four_rows] = vec4(quads[0], quads[1]);
        window[column_start(column) + 2 * four_rows + 1] = vec4(quads[2], quads[3]);
    }
    if thread < UNIT_COLUMNS {
        var keys: vec4u;
        /* unroll */ for (var i = 0u; i < 4; i++) {
            let row = 4 * thread + i;
            let cost = select(OUTSIDE_COST, axis_cost(lambda_q8, 4 * (unit.top + i32(row))), row < unit.rows);
            keys[i] = (cost << POSITION_BITS) | (row << COLUMN_BITS);
        }
        row_keys[thread] = keys;
        column_keys[thread] = (axis_cost(lambda_q8, 4 * (unit.left + 4 * i32(thread))) << POSITION_BITS) | thread;
    }
}

// The SADs of a cell for the candidates of a pass. `at` is the first one's column of quads and row in the window.
fn score(cell: u32, at: vec2u) -> array<vec4u, 2> {
    var tallies: array<u32, PASS>;
    /* unroll */ for (var side = 0u; side < 2; side++) {
        let start = column_start(at.x + side) + (at.y >> 1);
        var lines: array<Quad, 16>;
        /* unroll */ for (var i = 0u; i < 8; i++) {
            let two_lines = window[start + i];
            lines[2 * i] = to_quad(two_lines.xy);
            lines[2 * i + 1] = to_quad(two_lines.zw);
        }
        /* unroll */ for (var candidate = 0u; candidate < 8; candidate++) {
            /* unroll */ for (var part = 0u; part < SUMS; part++) {
                var sum = EMPTY_SUM;
                /* unroll */ for (var i = 0u; i < SUM_ROWS; i++) {
                    let row = (4 * part + i) * STEP;
                    sum += abs(source[cell][2 * row + side] - lines[row + candidate]);
                }
                tallies[candidate] += tally(sum);
            }
        }
    }
    let upper = vec4(total(tallies[0]), total(tallies[1]), total(tallies[2]), total(tallies[3]));
    let lower = vec4(total(tallies[4]), total(tallies[5]), total(tallies[6]), total(tallies[7]));
    return array(upper * scales[cell], lower * scales[cell]);
}

// Offers a square the sums of its children.
fn fold(old: Fold, index: u32, penalties: vec4u) -> Fold {
    let a = child_sums[index];
    let b = child_sums[index + CHILD_STRIDE];
    let c = child_sums[index + 2 * CHILD_STRIDE];
    let d = child_sums[index + 3 * CHILD_STRIDE];
    let sums = a + b + c + d;
    let halves = vec4(
        least(a + b + penalties, old.halves.x), least(c + d + penalties, old.halves.y),
        least(a + c + penalties, old.halves.z), least(b + d + penalties, old.halves.w),
    );
    return Fold(least(sums + penalties, old.whole), halves, sums);
}

// The column and first row of a group's pass. A group with nothing left repeats the last one.
fn pass_position(unit: Unit, passes: Passes, round: u32, group: u32) -> vec2u {
    let index = min(round * GROUPS + group, passes.count - 1);
    let strip = (index * passes.reciprocal) >> 16;
    return vec2(index - strip * unit.columns, strip * PASS);
}

// Folds what the last exchange left, which for each larger size of square is one round older. It has no branch, so that
// its integer work can run among the floats of the next pass.
fn fold_round(thread: u32, unit: Unit, passes: Passes, round: u32) {
    /* unroll */ for (var i = 0u; i < FOLDS; i++) {
        let index = min(thread + i * THREADS, ALL_FOLDS - 1);
        // Before its first round this wraps, and so is past the last.
        let folded_round = round - 1 - u32(index % PARENTS < 5) - u32(index % PARENTS == 0);
        let at = pass_position(unit, passes, folded_round, index / (2 * PARENTS));
        let penalties = row_keys[(at.y >> 2) + ((index / PARENTS) & 1)] + column_keys[at.x];
        let old = folds[i];
        let folded = fold(old, index, penalties);
        let counts = folded_round < passes.rounds;
        let halves = select(old.halves, folded.halves, counts);
        folds[i] = Fold(select(old.whole, folded.whole, counts), halves, folded.sums);
    }
}

// Hands the sums of cells and folds to the folds of their parents.
fn exchange(thread: u32) {
    workgroupBarrier();
    /* unroll */ for (var cell = 0u; cell < CELLS; cell++) {
        child_sums[sums_index(cell_square(thread, cell), thread / GROUP * 2)] = cell_sums[cell][0];
        child_sums[sums_index(cell_square(thread, cell), thread / GROUP * 2 + 1)] = cell_sums[cell][1];
    }
    /* unroll */ for (var i = 0u; i < FOLDS; i++) {
        let index = thread + i * THREADS;
        if index < ALL_FOLDS && index % PARENTS != 0 {
            child_sums[sums_index(index % PARENTS, index / PARENTS)] = folds[i].sums;
        }
    }
    workgroupBarrier();
}

// Leaves the least key of each partition in `unit_keys`.
fn search_unit(thread: u32, unit: Unit) {
    let count = unit.columns * ((unit.rows + PASS - 1) / PASS);
    let passes = Passes(count, (count + GROUPS - 1) / GROUPS, 65536 / unit.columns + 1);
    var cell_keys = vec4(NONE);
    /* unroll */ for (var i = 0u; i < FOLDS; i++) {
        folds[i] = Fold(NONE, vec4(NONE), vec4(0));
    }
    for (var round = 0u; round < passes.rounds; round++) {
        fold_round(thread, unit, passes, round);
        let at = pass_position(unit, passes, round, thread / GROUP);
        let upper_penalties = row_keys[at.y >> 2] + column_keys[at.x];
        let lower_penalties = row_keys[(at.y >> 2) + 1] + column_keys[at.x];
        /* unroll */ for (var cell = 0u; cell < CELLS; cell++) {
            let sums = score(cell, at + (cell_position(thread, cell) >> vec2(2, 0)));
            cell_keys[cell] = least(sums[0] + upper_penalties, least(sums[1] + lower_penalties, cell_keys[cell]));
            cell_sums[cell] = sums;
        }
        exchange(thread);
    }
    for (var round = passes.rounds; round < passes.rounds + 3; round++) {
        fold_round(thread, unit, passes, round);
        exchange(thread);
    }
    /* unroll */ for (var cell = 0u; cell < CELLS; cell++) {
        atomicMin(&unit_keys[cell_square(thread, cell)], cell_keys[cell]);
    }
    /* unroll */ for (var i = 0u; i < FOLDS; i++) {
        let square = min(thread + i * THREADS, ALL_FOLDS - 1) % PARENTS;
        atomicMin(&unit_keys[square], folds[i].whole);
        /* unroll */ for (var half = 0u; half < 4; half++) {
            atomicMin(&unit_keys[SQUARES + 4 * square + half], folds[i].halves[half]);
        }
    }
}

// The match that a partition has before the window is searched.
fn first_match(task: Task, pair: Pair, number: u32) -> Match {
    if launch.resume != 0 {
        return matches[task.index * PARTITIONS + number];
    }
    if pair.rivals == NONE {
        return Match(NONE, NONE);
    }
    let rival = pair.rivals + 2 * (task.place * PARTITIONS + number);
    return Match(input.words[rival], input.words[rival + 1]);
}

// The first by `cost::rank` of a match and the candidate of a key.
fn better(old: Match, unit: Unit, key: u32) -> Match {
    let centre = context.centre;
    let lambda_q8 = context.lambda_q8;
    let old_cost = max(old.sad, old.sad + vector_cost(lambda_q8, 4 * (unpack_mv(old.mv) - centre)));
    let cost = key >> POSITION_BITS;
    let mv = centre + vec2(unit.left, unit.top) + vec2i(vec2(4 * (key & 31), (key >> COLUMN_BITS) & 63));
    if cost < old_cost || (cost == old_cost && (pack_mv(mv) ^ 0x80008000) < (old.mv ^ 0x80008000)) {
        return Match(pack_mv(mv), cost - vector_cost(lambda_q8, 4 * (mv - centre)));
    }
    return old;
}

// The unit at an offset from the window's first candidate.
fn unit_at(left: u32, top: u32) -> Unit {
    let columns = min((launch.columns - left + 3) / 4, UNIT_COLUMNS);
    return Unit(launch.left + i32(left), launch.top + i32(top), columns, min(launch.rows - top, UNIT_SIDE));
}

fn begin(thread: u32, task: Task) {
    let pair = input.pairs[task.owner];
    for (var number = thread; number < PARTITIONS; number += THREADS) {
        best[number] = first_match(task, pair, number);
        atomicStore(&unit_keys[number], NONE);
    }
    if thread == 0 {
        context = Context(task.origin, unpack_mv(input.words[task.index]), pair.reference, pair.lambda_q8);
    }
    load_source(thread, task, pair.picture);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) workgroup: vec3u, @builtin(local_invocation_index) thread: u32) {
    begin(thread, task_of(workgroup));
    workgroupBarrier();
    for (var top = 0u; top < launch.rows; top += UNIT_SIDE) {
        // The four byte phases of one stretch of columns, then those of the next.
        for (var left = 0u; left < launch.columns; left += select(1, UNIT_SIDE - 3, (left & 3) == 3)) {
            let unit = unit_at(left, top);
            load_unit(thread, unit);
            workgroupBarrier();
            search_unit(thread, unit);
            workgroupBarrier();
            for (var number = thread; number < PARTITIONS; number += THREADS) {
                best[number] = better(best[number], unit, atomicExchange(&unit_keys[number], NONE));
            }
        }
    }
    for (var number = thread; number < PARTITIONS; number += THREADS) {
        matches[(launch.first_task + workgroup.x) * PARTITIONS + number] = best[number];
    }
}
