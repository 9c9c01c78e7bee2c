// The best way to code a square as one unit. It is tried whole, and then perhaps in halves and with a split transform.

// The stages of that: the whole square, then each of its halves, and then the trial of other shapes.
const WHOLE_STAGE = 0u;
const RESHAPING_STAGE = 1 + HALVES;

// Were it private, all that follows from it would be kept in registers.
var<workgroup> shared_stage: u32;
// What the first stage has found, if others follow.
var<workgroup> whole_standing: Standing;

fn stage() -> u32 {
    return select(WHOLE_STAGE, shared_stage, RESHAPES);
}

// The half whose motion is being sought, or `WHOLE`.
fn sought_half() -> u32 {
    return min(stage() - 1, WHOLE);
}

// What giving the parts of a square their own motions may save.
fn split_prospect(square: Square, whole: Choice) -> i32 {
    let share = select(picture.effort.coded_split_share, picture.effort.skipped_split_share, is_skipped(whole.unit));
    return advice_for(square).split_gain + share_of(whole.cost, share);
}

fn is_worth_halving(square: Square) -> bool {
    return split_prospect(square, winner_of(whole_standing)) > picture.effort.halve_from[square.depth];
}

fn is_worth_splitting_transform(square: Square) -> bool {
    return picture.inter_tree_depth > 0 && winner_of(whole_standing).cost > picture.effort.transform_split_from[square.depth];
}

// Whether it may be worth any stage after the first.
fn may_be_reshaped(square: Square, whole: Choice) -> bool {
    let least = min(picture.effort.halve_from[square.depth], picture.effort.transform_split_from[square.depth]);
    return least != NEVER && !is_intra(whole.unit) && !is_behind(square);
}

// Keeps what the stage has found for those that follow, and moves on to the next. After the last comes the first again.
fn end_stage(square: Square, standing: Standing) {
    if stage() == WHOLE_STAGE && !may_be_reshaped(square, winner_of(standing)) {
        return;
    }
    workgroupBarrier();
    if thread == 0 {
        if stage() == WHOLE_STAGE {
            whole_standing = standing;
        } else if stage() < RESHAPING_STAGE {
            half_motions[HALVES * square.depth + sought_half()] = winner_of(standing).unit;
        }
        let unhalved = select(WHOLE_STAGE, RESHAPING_STAGE, stage() == WHOLE_STAGE && is_worth_splitting_transform(square));
        shared_stage = select(unhalved, (stage() + 1) % (RESHAPING_STAGE + 1), is_worth_halving(square));
    }
    workgroupBarrier();
}

// Takes the square through its stage, and moves on to the next. If that is the first again, the result is its best unit.
fn take_stage(square: Square) -> Choice {
    var waves = vec2(select(FIRST_WAVE, INTRA_WAVE, is_intra_picture()), select(NUDGING_WAVE, INTRA_WAVE, stage() == WHOLE_STAGE));
    var standing = NO_STANDING;
    if stage() == RESHAPING_STAGE {
        waves = vec2(HALVED_WAVE, SPLIT_WAVE);
        standing = whole_standing;
    }
    standing = take_waves(square, waves, standing);
    if RESHAPES {
        end_stage(square, standing);
    }
    let best = winner_of(standing);
    if square.depth == 3 && is_intra(best.unit) && best.cost > picture.effort.quartered_from && !is_behind(square) {
        return cheaper(best, quartered_unit(square));
    }
    return best;
}
