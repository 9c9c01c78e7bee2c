// Picks the best reference of each list for a square.

// The best prediction of each list, side by side.
struct Choices { mv: vec2u, satd: vec2u, rate: vec2u, reference: vec2u }

const NO_CHOICES = Choices(vec2(0), vec2(NONE), vec2(0), vec2(0));

fn best_of_lists(job: SearchedPicture, ctu: u32, square: u32) -> Choices {
    var best = NO_CHOICES;
    for (var reference = 0u; reference < job.pairs; reference++) {
        let pair = input.pairs[job.first_pair + reference];
        let tried = refined[((job.first_pair + reference) * launch.places + ctu) * SQUARES + square];
        let price = tried.rate + rate(job.lambda_q8, pair.nearer);
        let wins = (vec2(pair.list) == vec2(0, 1)) & (vec2(tried.satd + price) < best.satd + best.rate);
        best = Choices(
            select(best.mv, vec2(tried.mv), wins), select(best.satd, vec2(tried.satd), wins),
            select(best.rate, vec2(price), wins), select(best.reference, vec2(reference), wins),
        );
    }
    return best;
}
