// Uses all that the CUDA generator translates, so that tests can compare its output with this source on a device.

const THREADS = 32u;
const RESULTS = 160u;
const TAPS = 4;
const FILTERS = array(array(-1, 4, -10, 58), array(17, -5, 1, 0), array(0, 1, 2, -2147483648));
const STEPS = array(vec2(-1, 0), vec2(3), vec2i());
const CORNER = Record(vec3(vec2(1u, 2), 3), -4, vec2(5, 6), array(vec3(7u), vec3(8, 9, 10)));

struct Arguments { seed: u32, offset: vec2i, shifts: vec3u }
struct Record { triple: vec3u, packed_behind: i32, pair: vec2i, triples: array<vec3u, 2> }
struct Best { is_found: bool, costs: array<i32, 3> }

var<immediate> arguments: Arguments;
@group(0) @binding(2) var<storage, read_write> results: array<u32>;
@group(0) @binding(0) var<storage> words: array<u32>;
@group(0) @binding(1) var<storage> records: array<Record>;
@group(0) @binding(3) var<storage, read_write> totals: array<atomic<u32>>;

var<private> cursor: u32;
var<private> history = vec4(1, 2, 3, 4);
var<workgroup> exchanged: array<vec2u, THREADS>;
var<workgroup> extremes: array<atomic<i32>, 2>;
var<workgroup> chosen: u32;

fn funnel_right(low: u32, high: u32, bits: u32) -> u32 {
    return (low >> bits) | ((high << 1) << (31 - bits));
}

fn permute_bytes(a: u32, b: u32, selector: u32) -> u32 {
    let places = (vec4(selector) >> vec4(0, 4, 8, 12)) & vec4(7);
    return pack4xU8(select(vec4(a), vec4(b), places > vec4(3)) >> (8 * (places & vec4(3))));
}

fn emit(value: u32) {
    results[cursor] = value;
    cursor++;
}

fn emit_all(values: vec4i) {
    /* unroll */ for (var i = 0; i < TAPS; i++) {
        emit(bitcast<u32>(values[i]));
    }
}

fn operators(a: u32, b: u32) {
    let x = i32(a);
    let y = bitcast<i32>(b);
    emit_all(vec4(x + y, x - y, x * y, -x));
    emit_all(vec4(x / y, x % y, x << (b & 31), x >> (b & 31)));
    emit_all(vec4i(vec4(a / b, a % b, a << (b & 31), a >> (b & 31))));
    emit_all(vec4(x & y, x | y, x ^ y, ~x));
    emit_all(vec4i(vec4((x < y), a <= b, (x > y), a >= b)));
    emit_all(vec4i(vec4((x == y) | (x < 0), (a != b) & bool(a), !(x < 0) && (y < 0), (x + 1 > x) || y == 0)));
    let v = vec4(vec2(x, y), arguments.offset);
    emit_all(v.wzyx * 3 + (7 - v) / vec4(y) - v % 5);
    emit_all(select(v, -v, v.yxwz < v) ^ select(vec4(1), ~v, a < b));
    emit_all(vec4(i32(all(v.xy > v.zw)), i32(any(!(v.xyz != vec3(0)))), dot(v, v.yzwx), v[b & 3]));
}

fn built_ins(a: u32, b: u32) {
    let signed = vec2i(vec2(a, b));
    let unsigned = bitcast<vec2u>(signed);
    emit_all(vec4(min(signed, signed.yx).x, max(signed.x, 5), clamp(signed, vec2(-9), vec2(1 << 20))));
    emit_all(vec4i(vec4(min(a, b), max(a, b), clamp(a, 3, 1u << 31), abs(a))));
    emit_all(vec4(abs(signed), sign(signed)));
    emit_all(vec4(countOneBits(signed), firstLeadingBit(signed)));
    emit_all(vec4i(vec4(firstLeadingBit(a), firstTrailingBit(a), countLeadingZeros(unsigned))));
    let offset = b % 35;
    let count = (b >> 8) % 35;
    emit_all(vec4(extractBits(signed, offset, count), vec2i(extractBits(unsigned, offset, count))));
    emit_all(vec4(insertBits(signed, signed.yx, offset, count), firstTrailingBit(signed)));
    emit_all(vec4(dot4I8Packed(a, b), 9 + dot4I8Packed(b, b) + dot4I8Packed(a, a), vec2i(vec2(dot4U8Packed(a, b) + a))));
    emit_all(unpack4xI8(a) + vec4i(unpack4xU8(b)) * 256);
    emit_all(vec4i(vec4(pack4xI8(signed.xyyx >> vec4(0, 3, 9, 30)), pack4xU8(unsigned.yxxy), vec2(funnel_right(a, b, b & 31)))));
    emit(permute_bytes(a, b, (a >> 5) & 0x7777));
}

fn weigh(taps: array<i32, TAPS>, x: i32) -> array<i32, 3> {
    var sums: array<i32, 3>;
    /* unroll */ for (var i = 1u; i < TAPS - 1; i++) {
        sums[i] = sums[i - 1] + taps[i + 1] * x;
    }
    return sums;
}

fn improve(best: ptr<function, Best>, costs: array<i32, 3>) {
    if !best.is_found || costs[2] < (*best).costs[2] {
        *best = Best(true, costs);
    }
}

fn composites(a: u32, record: Record) {
    var best: Best;
    for (var row = 0u; row <= a % 3; row++) {
        improve(&best, weigh(FILTERS[row], i32(a)));
    }
    emit_all(vec4(best.costs[1], FILTERS[a % 3][a & 3], STEPS[a % 3]));
    emit_all(vec4(vec3i(record.triple + CORNER.triples[a & 1]), record.packed_behind));
    emit_all(vec4(record.pair, vec2i(records[a & 7].triples[a & 1].zx)));
    let before = history;
    history[a & 3] += record.pair[a & 1];
    history.y = history[(a >> 2) & 3];
    emit_all(history - before.yzwx);
}

fn control_flow(a: u32) {
    var sum = 0u;
    for (var i = 0u; i < 9; i++) {
        var fresh: u32;
        switch (a >> i) & 7 {
            case 0, 5: { continue; }
            case 1: {
                if i > 3 { break; }
                fresh += 100;
            }
            case 2, default: { fresh += i; }
        }
        if sum > 210 { break; } else if i == 4 { sum *= 3; }
        sum += fresh;
    }
    var left = a;
    while left > 1000 { left /= 7; }
    loop {
        let step = (left & 3) + 1;
        if step == 2 { continue; }
        sum ^= left;
        continuing {
            left += step;
            break if left > 1010;
        }
    }
    emit(sum + left);
}

@compute @workgroup_size(THREADS)
fn compute_alone(@builtin(workgroup_id) workgroup: vec3u, @builtin(local_invocation_index) thread: u32) {
    let index = (2 * workgroup.y + workgroup.x) * THREADS + thread;
    cursor = index * RESULTS;
    let a = words[2 * index];
    let b = words[2 * index + 1];
    operators(a, b);
    built_ins(a, b);
    composites(a + arguments.seed, records[thread & 7]);
    control_flow(a >> arguments.shifts[thread % 3]);
}

// It reads the results of the kernel above, and adds its own at the end of each thread's.
@compute @workgroup_size(8, THREADS / 8)
fn compute_together(@builtin(local_invocation_index) thread: u32, @builtin(workgroup_id) workgroup: vec3u) {
    let first = (2 * workgroup.y + workgroup.x) * THREADS;
    let own = results[(first + thread) * RESULTS];
    cursor = (first + thread + 1) * RESULTS - 8;
    if thread < 2 { atomicStore(&extremes[thread], 0); }
    exchanged[thread][thread & 1] = own;
    exchanged[thread][~thread & 1] = thread;
    emit(own + 1);
    storageBarrier();
    workgroupBarrier();
    emit(exchanged[thread ^ 5].x + results[(first + (thread ^ 9) + 1) * RESULTS - 8]);
    atomicMin(&extremes[0], i32(own));
    atomicMax(&extremes[1], i32(own));
    atomicAdd(&totals[0], own);
    atomicMax(&totals[1], own);
    atomicOr(&totals[2], 1u << (own % 29));
    emit(atomicAdd(&totals[4 + first + thread], own));
    emit(atomicAnd(&totals[4 + first + thread], 0xff0f) + atomicLoad(&totals[4 + first + thread]));
    if thread == 7 { chosen = own; }
    emit(workgroupUniformLoad(&chosen));
    emit(u32(atomicLoad(&extremes[thread & 1])));
}
