// What bins cost, in 256ths of a bit.
//
// The host runs CABAC later, so the coder keeps a model of its own: a probability for each context, which follows the
// bins that each CTU is seen to use and is handed along the wavefront as CABAC's states are (9.3.1).

// The contexts, numbered as the host numbers them.
const SPLIT_CU = 2u;
const SKIP = 5u;
const MERGE_FLAG = 8u;
const MERGE_INDEX = 9u;
const PRED_MODE = 10u;
const PART_MODE = 11u;
const PREV_INTRA_LUMA = 15u;
const INTRA_CHROMA = 16u;
const INTER_PRED_IDC = 17u;
const MVD_GREATER0 = 22u;
const MVD_GREATER1 = 23u;
const REF_INDEX = 24u;
const ROOT_CBF = 27u;
const SPLIT_TRANSFORM_FLAG = 28u;
const CBF_LUMA = 31u;
const CBF_CHROMA = 33u;
const LAST_X = 39u;
const LAST_Y = 57u;
const CODED_GROUP = 75u;
const SIGNIFICANT = 79u;
const GREATER1 = 121u;
const GREATER2 = 145u;
const CONTEXTS = 151u;

const BIT = 256;
// A row's state: the probability of a one in each context, in 32768ths, and then qPY_PREV. Its levels follow.
const ROW_STATE_WORDS = 152u + 384u * 8u;
// CABAC forgets a bin after about this many more.
const MEMORY_OF_BINS = 20u;
// The least probability that CABAC has a state for.
const LEAST_PROBABILITY = 614u;

var<workgroup> prices: array<i32, 2 * CONTEXTS>;
var<workgroup> bin_counts: array<atomic<u32>, 2 * CONTEXTS>;
// Whether the bins that are priced are final, and so are counted for the model.
var<private> counts_bins: bool;

fn bins(context: u32, value: bool, count: u32) -> i32 {
    let index = 2 * context + u32(value);
    if counts_bins {
        atomicAdd(&bin_counts[index], count);
    }
    return prices[index] * i32(count);
}

fn bin(context: u32, value: bool) -> i32 {
    return bins(context, value, 1);
}

fn row_state(row: i32) -> u32 {
    return picture.row_states + u32(row) * ROW_STATE_WORDS;
}

fn load_prices() {
    if thread < CONTEXTS {
        let one = memory[row_state(origin.y / 64) + thread] >> 7;
        prices[2 * thread] = tables[0].bin_prices[255 - one];
        prices[2 * thread + 1] = tables[0].bin_prices[one];
        atomicStore(&bin_counts[2 * thread], 0);
        atomicStore(&bin_counts[2 * thread + 1], 0);
    }
}

// Hands the probabilities on to the next CTU, and from a row's second CTU to the row below.
fn adapt_prices() {
    if thread < CONTEXTS {
        let ones = atomicLoad(&bin_counts[2 * thread + 1]);
        let seen = atomicLoad(&bin_counts[2 * thread]) + ones;
        let word = row_state(origin.y / 64) + thread;
        let mean = (memory[word] * MEMORY_OF_BINS + (ones << 15)) / (MEMORY_OF_BINS + seen);
        let probability = clamp(mean, LEAST_PROBABILITY, 32768 - LEAST_PROBABILITY);
        memory[word] = probability;
        if origin.x == 64 && origin.y + 64 < launch.height {
            memory[word + ROW_STATE_WORDS] = probability;
        }
    }
}
