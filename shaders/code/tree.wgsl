// The coding quadtree: at each square, the best single unit against its four quarters.
//
// Every thread walks the tree alike, so the walk needs no barriers of its own.

// For each depth above the square that is being decided: the best single unit there.
var<workgroup> wholes: array<vec4u, 3>;

// Makes a unit the decision for its square, in place of any smaller ones.
fn enter(square: Square, unit: vec4u) {
    if thread < blocks_in(square_log2(square)) {
        let place = block_place(square.first_block + thread);
        near[near_index(place)] = unit_over(square, unit, place);
    }
    reconstructed = min(reconstructed, square.first_block);
    if needs_qp(square) {
        first_with_levels = select(64, square.first_block, (unit.z & HAS_LEVELS) != 0);
    }
    workgroupBarrier();
}

fn is_worth_trying_whole(square: Square) -> bool {
    if square.depth == 3 || !is_whole_in_picture(square) || (square.depth == 0 && is_intra_picture()) {
        return square.depth == 3;
    }
    let advised = advice_for(square);
    return advised.split_gain < share_of(advised.cost, picture.effort.whole_share) + 16 * picture.effort.vector_cost
        || (RESHAPES && picture.effort.halve_from[square.depth] != NEVER && !is_intra_picture() && has_steady_halves(square));
}

fn is_worth_splitting(square: Square, whole: Choice) -> bool {
    if square.depth == 3 || whole.cost == NEVER {
        return square.depth < 3;
    }
    if square.depth == 2 && is_behind(square) {
        return false;
    }
    return split_prospect(square, whole) > picture.effort.split_from[square.depth];
}

fn decide_tree() {
    // For the squares that hold this one, the nearest first: the cost as one unit, and that of the quarters so far.
    var whole_costs = vec3(0);
    var split_costs = vec3(0);
    var square = Square(0, 0);
    first_with_levels = 64;
    loop {
        var cost = 0;
        if is_in_picture(block_corner(square.first_block)) {
            var whole = Choice(vec4(0u), NEVER);
            if is_worth_trying_whole(square) {
                // A loop of its own over the stages would take more registers.
                whole = take_stage(square);
                if RESHAPES {
                    if stage() != WHOLE_STAGE {
                        continue;
                    }
                }
                whole.cost += split_price(square, false);
            }
            if is_worth_splitting(square, whole) {
                if thread == 0 {
                    wholes[square.depth] = whole.unit;
                }
                whole_costs = vec3(whole.cost, whole_costs.xy);
                split_costs = vec3(split_price(square, true), split_costs.xy);
                square.depth++;
                continue;
            }
            enter(square, whole.unit);
            cost = whole.cost;
        }
        // Climbs out of each square whose quarters are all decided, or cannot beat it any more.
        while square.depth > 0 {
            let blocks = blocks_in(square_log2(square));
            let quarters_left = 3 - i32(square.first_block / blocks % 4);
            split_costs.x += cost;
            let least_rest = quarters_left * share_of(whole_costs.x, picture.effort.quarter_share);
            let has_lost = whole_costs.x != NEVER && split_costs.x + least_rest >= whole_costs.x;
            if quarters_left > 0 && !has_lost {
                break;
            }
            square = Square(square.first_block & ~(4 * blocks - 1), square.depth - 1);
            cost = select(split_costs.x, whole_costs.x, has_lost);
            whole_costs = whole_costs.yzz;
            split_costs = split_costs.yzz;
            if has_lost {
                enter(square, wholes[square.depth]);
            }
        }
        if square.depth == 0 {
            break;
        }
        square.first_block += blocks_in(square_log2(square));
    }
}

fn code_ctu() {
    load_neighbours();
    load_temporal_candidates();
    load_motions();
    load_prices();
    choose_qps();
    forget_levels();
    if thread == 0 {
        shared_stage = WHOLE_STAGE;
    }
    workgroupBarrier();
    tabulate_last_prices();
    tabulate_quantisers();
    workgroupBarrier();
    load_advice();

    decide_tree();
    reconstruct_up_to(64);

    keep_spot();
    count_headers();
    store_motion();
    write_decisions();
    adapt_prices();
    if picture.filtered != 0 {
        filter_ctu();
    }
}
