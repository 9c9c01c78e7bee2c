// Which CTU a workgroup codes. A launch has a list of pictures, the most urgent first, and each of their rows of CTUs
// has two counters in `progress`: how many of its CTUs are finished, and how many have been claimed.
//
// No workgroup ever waits for a particular other one. On CUDA and Vulkan each claims a CTU that is ready, so a slow CTU
// holds up only those that need it. Other drivers need not show a workgroup what others of its launch write. So there one
// launch claims all that are ready, and the next codes them.

const FINISHED = 0u;
const CLAIMED = 1u;
// Above so many bits, the first counter has the words that the finished CTUs have written.
const COLUMN_BITS = 9u;
const NO_ROW = 0xffffffffu;

// For the rows that the threads have looked at: a bit for each that is ready, and the column of its next CTU.
var<workgroup> ready_rows: array<atomic<u32>, THREADS / 32>;
var<workgroup> ready_columns: array<i32, THREADS>;
var<workgroup> claimed_row: u32;

// On CUDA, this orders the thread's accesses to buffers for all other workgroups. On Vulkan, `share_samples` does that.
fn device_fence() {}

// On CUDA, this sleeps for about as long.
fn pause(nanoseconds: u32) {}

fn ctu_counts() -> vec2i {
    return (picture_size() + 63) / 64;
}

// The rows of all the launch's pictures are numbered through.
fn listed_rows() -> u32 {
    return launch.listed * u32(ctu_counts().y);
}

fn picture_of(listed_row: u32) -> u32 {
    return memory[launch.list + listed_row / u32(ctu_counts().y)];
}

fn row_of(listed_row: u32) -> i32 {
    return i32(listed_row % u32(ctu_counts().y));
}

fn counters_of(listed_row: u32) -> u32 {
    return pictures[picture_of(listed_row)].counters + 2 * u32(row_of(listed_row));
}

fn finished_ctus(counters: u32) -> i32 {
    return i32(atomicLoad(&progress[counters + FINISHED]) % (1u << COLUMN_BITS));
}

fn written_words(counters: u32) -> u32 {
    return atomicLoad(&progress[counters + FINISHED]) >> COLUMN_BITS;
}

fn claimed_ctus(counters: u32) -> i32 {
    return i32(atomicLoad(&progress[counters + CLAIMED]));
}

// Whether a CTU is finished, or else the last of its row if it lies beyond. Then so is every CTU that is not below it,
// and is no further to its right than above it.
fn is_finished(counters: u32, ctu: vec2i) -> bool {
    return finished_ctus(counters + 2 * u32(ctu.y)) > min(ctu.x, ctu_counts().x - 1);
}

// The column of a row's next CTU, if that is free and has its neighbours, all that it may read of its references, and
// room for its output. Else -1.
fn ready_column(listed_row: u32) -> i32 {
    let number = picture_of(listed_row);
    let counters = counters_of(listed_row);
    let ctu = vec2(finished_ctus(counters), row_of(listed_row));
    let is_free = claimed_ctus(counters) == ctu.x && ctu.x < ctu_counts().x;
    if !is_free || (ctu.y > 0 && !is_finished(pictures[number].counters, ctu + vec2(1, -1))) {
        return -1;
    }
    var is_ready = written_words(counters) <= memory[launch.list + launch.listed + listed_row];
    for (var entry = 0u; entry < pictures[number].list_lengths[0] + pictures[number].list_lengths[1]; entry++) {
        let furthest = ctu + as_vector(pictures[number].reaches[entry]);
        let beyond = max(furthest.y + 1 - ctu_counts().y, 0);
        is_ready &= is_finished(pictures[number].awaited[entry], furthest + vec2(beyond, -beyond));
    }
    return select(-1, ctu.x, is_ready);
}

@compute @workgroup_size(THREADS)
fn claim_ready_ctus(@builtin(workgroup_id) workgroup: vec3u, @builtin(local_invocation_index) index: u32) {
    let listed_row = THREADS * workgroup.x + index;
    if listed_row < listed_rows() && ready_column(listed_row) >= 0 {
        atomicAdd(&progress[counters_of(listed_row) + CLAIMED], 1);
    }
}

// The first of the ready rows from `first` whose CTU no other workgroup has claimed meanwhile.
fn claim_first_of_ready(first: u32) -> u32 {
    for (var word = 0u; word < THREADS / 32; word++) {
        for (var left = atomicLoad(&ready_rows[word]); left != 0; left &= left - 1) {
            let offset = 32 * word + firstTrailingBit(left);
            let column = u32(ready_columns[offset]);
            if atomicMax(&progress[counters_of(first + offset) + CLAIMED], column + 1) == column {
                return first + offset;
            }
        }
    }
    return NO_ROW;
}

fn claim_most_urgent() -> u32 {
    var found = NO_ROW;
    for (var first = 0u; first < listed_rows() && found == NO_ROW; first += THREADS) {
        if thread < THREADS / 32 {
            atomicStore(&ready_rows[thread], 0);
        }
        workgroupBarrier();
        if first + thread < listed_rows() {
            ready_columns[thread] = ready_column(first + thread);
            if ready_columns[thread] >= 0 {
                atomicOr(&ready_rows[thread / 32], 1u << (thread % 32));
            }
        }
        workgroupBarrier();
        if thread == 0 {
            claimed_row = claim_first_of_ready(first);
        }
        workgroupBarrier();
        found = claimed_row;
    }
    return found;
}

// The row whose next CTU the workgroup is to code. It soon gives up, and leaves its place on the device to other work.
fn find_row(workgroup: u32) -> u32 {
    var found = NO_ROW;
    if launch.looks == 0 {
        let counters = counters_of(workgroup);
        found = select(NO_ROW, workgroup, claimed_ctus(counters) > finished_ctus(counters));
    }
    for (var look = 0u; look < launch.looks && found == NO_ROW; look++) {
        pause(20000 * min(look, 1u));
        found = claim_most_urgent();
    }
    return found;
}

@compute @workgroup_size(THREADS)
fn code_ctus(@builtin(workgroup_id) workgroup: vec3u, @builtin(local_invocation_index) index: u32) {
    thread = index;
    let listed_row = find_row(workgroup.y * u32(ctu_counts().y) + workgroup.x);
    if listed_row != NO_ROW {
        device_fence();
        origin = 64 * vec2(finished_ctus(counters_of(listed_row)), row_of(listed_row));
        if thread == 0 {
            picture = pictures[picture_of(listed_row)];
        }
        share_samples();
        code_ctu();
        share_samples();
        if thread == 0 {
            device_fence();
            atomicAdd(&progress[picture.counters + 2 * u32(origin.y / 64) + FINISHED], 1 + (output_words << COLUMN_BITS));
        }
    }
}
