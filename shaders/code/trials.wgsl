// Waves of candidates for a square, each judged against the best so far.

// Each candidate of the wave without levels, and then with them.
var<workgroup> outcomes: array<vec4u, 2 * WAVE_WIDTH>;
// The lowest cost among the merged outcomes and among the others, above four bits for the outcome's number.
var<workgroup> lowest_costs: array<atomic<u32>, 2>;
// Costs are capped to this, so that they fit there.
const HIGHEST_COST = 0xfffffff;

// The first block with levels in the quantisation group that is being decided; the units after it need no QP.
var<private> first_with_levels: u32;
// How many waves the CTU has taken.
var<private> waves_taken: u32;

struct Choice {
    unit: vec4u,
    cost: i32,
}

// The best merged unit so far, and the best whose prediction is written out.
struct Standing {
    merged: Choice,
    written: Choice,
}

const NO_STANDING = Standing(Choice(vec4(0u), HIGHEST_COST), Choice(vec4(0u), HIGHEST_COST));

fn cheaper(first: Choice, second: Choice) -> Choice {
    return Choice(select(first.unit, second.unit, second.cost < first.cost), min(first.cost, second.cost));
}

fn winner_of(standing: Standing) -> Choice {
    return cheaper(standing.merged, standing.written);
}

// The most promising motion to improve on, priced as if it had to be written out.
fn leader_of(standing: Standing) -> Choice {
    return cheaper(standing.written, Choice(standing.merged.unit, standing.merged.cost + picture.effort.vector_cost));
}

fn share_of(cost: i32, share: i32) -> i32 {
    return (cost >> 8) * share;
}

// The best merged unit or the best written one, unless it is far behind the other.
fn finalist(standing: Standing, index: u32) -> vec4u {
    let costs = vec2(standing.merged.cost, standing.written.cost);
    let own = select(costs, costs.yx, index == 1);
    let is_near = own.x <= own.y + share_of(own.y, picture.effort.finalist_share);
    return select(vec4(0u), select(standing.merged.unit, standing.written.unit, index == 1), index < 2 && is_near);
}

fn make_candidates(square: Square, wave: u32, standing: Standing) {
    if thread < WAVE_WIDTH {
        var unit: vec4u;
        if wave == INTRA_WAVE {
            unit = intra_candidate(square, thread);
        } else if wave == FINAL_WAVE {
            unit = finalist(standing, thread);
        } else if RESHAPES && wave > INTRA_WAVE {
            unit = reshaped_candidate(square, wave, thread);
        } else {
            unit = inter_candidate(square, wave, leader_of(standing).unit, thread);
        }
        unit.z |= select(0, (square_log2(square) << LOG2_SHIFT) | sought_shape(), any(unit != vec4(0u)));
        candidates[thread] = unit;
        atomicStore(&uncoded_costs[thread], 0);
    }
    if thread >= THREADS - WAVE_BLOCKS {
        atomicStore(&block_gains[THREADS - 1 - thread], 0);
        atomicStore(&block_endings[THREADS - 1 - thread], 0);
    }
    if thread - 32 < RECONSTRUCTED_TEXTURES {
        forget_texture(thread - 32);
    }
    workgroupBarrier();
    if thread < 2 {
        atomicStore(&lowest_costs[thread], 0xffffffff);
    }
}

// A candidate with its levels or without. An inter one may have none to have, and an intra one is always taken with them.
fn outcome_of(square: Square, number: u32, has_levels: bool, is_screened: bool) -> Choice {
    var unit = candidates[number];
    var cost = atomicLoad(&uncoded_costs[number]);
    var is_possible = !has_levels && !is_intra(unit);
    if is_screened {
        cost += screened_texture_cost(square, number);
    } else if has_levels {
        let change = coded_change(square, number);
        is_possible = is_intra(unit) || change.y > 0;
        cost += change.x + select(0, qp_delta_price(square), change.y > 0 && needs_qp(square));
        unit.z |= HAS_LEVELS;
    }
    cost += header_price(square, unit, second_half(square, unit));
    return Choice(unit, select(HIGHEST_COST, clamp(cost, 0, HIGHEST_COST - 1), is_possible));
}

fn lowest_outcome(kind: u32) -> Choice {
    let lowest = atomicLoad(&lowest_costs[kind]);
    return Choice(outcomes[lowest & 15], i32(lowest >> 4));
}

fn judge_candidates(square: Square, before: Standing, is_screened: bool) -> Standing {
    workgroupBarrier();
    if thread < 2 * WAVE_WIDTH && candidates[thread / 2 % WAVE_WIDTH].z != 0 {
        let outcome = outcome_of(square, thread / 2, thread % 2 == 1, is_screened);
        outcomes[thread] = outcome.unit;
        atomicMin(&lowest_costs[u32((outcome.unit.z & MERGED) == 0)], (u32(outcome.cost) << 4) | thread);
    }
    workgroupBarrier();
    return Standing(cheaper(before.merged, lowest_outcome(0)), cheaper(before.written, lowest_outcome(1)));
}

// Other CTUs wait for a slow one, so one that has taken too many waves leaves out the smallest units.
fn is_behind(square: Square) -> bool {
    return 80 * waves_taken > picture.effort.wave_budget * (square.first_block + 16);
}

fn is_worth_a_wave(square: Square, wave: u32, standing: Standing) -> bool {
    let best = min(standing.merged.cost, standing.written.cost);
    // What a better motion may save, once it has made up for having to be written out.
    let prospect = share_of(best, picture.effort.motion_share) - (leader_of(standing).cost - best);
    switch wave {
        case MIXING_WAVE: { return prospect > picture.effort.mix_from[square.depth]; }
        case NUDGING_WAVE: { return prospect > picture.effort.nudge_from[square.depth]; }
        case FINAL_WAVE: { return square.depth < picture.effort.screened_depths; }
        case INTRA_WAVE: {
            let is_near = (advice_for(square).intra >> 24) != 0;
            return is_intra_picture() || (square.depth > 0 && is_near && best > picture.effort.intra_from[square.depth]);
        }
        // Without a transform tree, the transform of a halved unit is split (7.4.9.8).
        case HALVED_WAVE: { return RESHAPES && is_worth_halving(square) && (square.depth == 0 || picture.inter_tree_depth > 0); }
        case SPLIT_WAVE: { return square.depth > 0; }
        default: { return true; }
    }
}

// Improves on a standing with those of the waves from `waves.x` to `waves.y` that are worth it.
fn take_waves(square: Square, waves: vec2u, before: Standing) -> Standing {
    var standing = before;
    var nudges = 0u;
    var wave = waves.x;
    if wave == FIRST_WAVE {
        predict_vectors(square);
    }
    while wave <= waves.y {
        let leading_cost = leader_of(standing).cost;
        if is_worth_a_wave(square, wave, standing) {
            if wave == INTRA_WAVE {
                reconstruct_up_to(square.first_block);
                gather_edges(square, WHOLE);
            }
            make_candidates(square, wave, standing);
            let is_screened = wave < FINAL_WAVE && (square.depth < picture.effort.screened_depths || sought_half() != WHOLE);
            if is_screened {
                screen_candidates(square);
            } else {
                try_candidates(square, wave == SPLIT_WAVE);
            }
            if wave == FINAL_WAVE {
                // Screened costs do not compare with those of a trial.
                standing = NO_STANDING;
            }
            standing = judge_candidates(square, standing, is_screened);
            waves_taken++;
        }
        nudges += u32(wave == NUDGING_WAVE);
        wave += u32(wave != NUDGING_WAVE || leader_of(standing).cost == leading_cost || nudges >= picture.effort.nudges);
    }
    return standing;
}
