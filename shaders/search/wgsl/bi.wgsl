// The SATD of bi-prediction from the best of each list: one workgroup for each CTU and size of square.
//
// Two threads predict each 8x8 tile, one from each list. NVIDIA's driver takes seconds to compile a loop over them.

var<workgroup> second_predictions: array<array<u32, 64>, 16>;
var<workgroup> satds: array<atomic<u32>, SQUARES>;

@compute @workgroup_size(128)
fn main(@builtin(workgroup_id) workgroup: vec3u, @builtin(local_invocation_index) thread: u32) {
    let task = task_of(workgroup);
    let job = input.jobs[task.owner];
    let list = thread >> 6;
    let tile = thread & 63;
    let at = task.origin + tile_position(tile);
    let square = square_of(workgroup.y, tile);
    let speaks = list == 0 && part_of(workgroup.y, tile) == 0;
    let choices = best_of_lists(job, task.place, square);
    let has_both = is_visible(at) && all(choices.satd != vec2(NONE));

    if speaks {
        atomicStore(&satds[square], select(NONE, 0, has_both));
    }
    if has_both {
        predict(input.pairs[job.first_pair + choices.reference[list]].reference, at, unpack_mv(choices.mv[list]));
    }
    if list == 1 {
        /* unroll */ for (var i = 0u; i < 16; i++) {
            second_predictions[i][tile] = pack4xU8(vec4u(prediction[i]));
        }
    }
    workgroupBarrier();
    if has_both && list == 0 {
        /* unroll */ for (var i = 0u; i < 16; i++) {
            prediction[i] = (prediction[i] + vec4i(unpack4xU8(second_predictions[i][tile])) + 1) >> vec4(1);
        }
        load_source(job.picture, at);
        atomicAdd(&satds[square], satd());
    }
    workgroupBarrier();
    if speaks {
        hints[task.index * SQUARES + square].bi_satd = atomicLoad(&satds[square]);
    }
}
