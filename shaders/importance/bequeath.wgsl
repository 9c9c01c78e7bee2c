// Each block of a picture passes importance on to the blocks that it is predicted from: a thread for each block.
//
// `gpu-kernels/src/importance/twin.rs` is the definition, and gives the reasons.

const THREADS = 64u;
const NO_HEIR = 0xffffffffu;
const MOST_IMPORTANCE = 1024000u;
const INTRA_HEADER_SATD = 16u;
const LARGEST_RESIDUAL = 32768u;

// Pictures are named by their first block.
struct Launch {
    columns: u32,
    rows: u32,
    picture: u32,
    past: u32,
    future: u32,
    // Which word of each heir's blocks it adds to.
    word: u32,
    per_step: u32,
}

struct Block {
    satds: u32,
    // Its own importance, and above that a byte for each list that says whether it is used.
    own_and_uses: u32,
    vectors: vec2u,
}

var<immediate> launch: Launch;
@group(0) @binding(0) var<storage, read> blocks: array<Block>;
// Two words for each block.
@group(0) @binding(1) var<storage, read_write> inherited: array<atomic<u32>>;

fn bequest(block: Block, index: u32) -> u32 {
    let sum = (block.own_and_uses & 0xffff) + atomicLoad(&inherited[2 * index]) + atomicLoad(&inherited[2 * index + 1]);
    let satd = block.satds & 0xffff;
    let unpredicted = min((satd << 12) / ((block.satds >> 16) + INTRA_HEADER_SATD), 4096u);
    let copied = 4096 - ((unpredicted * (4096 + unpredicted)) >> 13);
    let residual = min((satd * launch.per_step) >> 10, LARGEST_RESIDUAL);
    let amount = (copied << 18) / ((1u << 30) / clamp(sum, 1u, MOST_IMPORTANCE) + residual * residual);
    return amount >> u32((block.own_and_uses >> 16) == 0x101);
}

fn spread(heir: u32, place: vec2u, packed: u32, amount: u32) {
    let mv = vec2(i32(packed << 16), i32(packed)) >> vec2(16u);
    /* unroll */ for (var corner = 0u; corner < 4; corner++) {
        let step = vec2(corner & 1, corner >> 1);
        let overlapped = place + vec2u(mv >> vec2(6u)) + step;
        let shares = select(64 - vec2u(mv & vec2(63)), vec2u(mv & vec2(63)), step == vec2(1u));
        if all(overlapped < vec2(launch.columns, launch.rows)) {
            let index = heir + overlapped.y * launch.columns + overlapped.x;
            atomicAdd(&inherited[2 * index + launch.word], (amount * shares.x * shares.y + 2048) >> 12);
        }
    }
}

@compute @workgroup_size(THREADS)
fn bequeath(@builtin(workgroup_id) workgroup: vec3u, @builtin(local_invocation_index) thread: u32) {
    let place = vec2(THREADS * workgroup.x + thread, workgroup.y);
    if place.x < launch.columns {
        let index = launch.picture + place.y * launch.columns + place.x;
        let block = blocks[index];
        let amount = bequest(block, index);
        /* unroll */ for (var list = 0u; list < 2; list++) {
            let heir = select(launch.past, launch.future, list == 1);
            if heir != NO_HEIR && ((block.own_and_uses >> (16 + 8 * list)) & 1) == 1 {
                spread(heir, place, block.vectors[list], amount);
            }
        }
    }
}
