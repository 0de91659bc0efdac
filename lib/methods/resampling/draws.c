#include "methods/resampling/draws.h"

enum { DEFAULT_DRAWS = 9999, DEFAULT_SEED = 1 };

uint64_t key_of_draws(const model_options *options) {
    return mix_bits((uint64_t)option_number(options, "seed", DEFAULT_SEED));
}

draw_plan plan_again(const draw_plan *plan, const uint64_t *values, int clusters) {
    draw_plan made = *plan;
    made.clusters = clusters;
    made.values = values;
    made.is_exhaustive =
        made.weights == RADEMACHER_WEIGHTS && clusters <= MOST_ENUMERATED && 1 << clusters <= made.asked;
    made.count = made.is_exhaustive ? 1 << clusters : made.asked;
    return made;
}

draw_plan plan_draws(const model_options *options, int clusters) {
    const bootstrap_weights weights =
        (bootstrap_weights)option_number(options, "bootstrap-weights", RADEMACHER_WEIGHTS);
    /* Signs, and Webb's six points: the roots of 1/2, 1 and 3/2. */
    const weight_generator generator = {
        key_of_draws(options),
        weights == WEBB_WEIGHTS ? MOST_POINTS : 2,
        {1, -1, 0.7071067811865476, -0.7071067811865476, 1.224744871391589, -1.224744871391589}};
    const draw_plan plan = {
        .asked = option_number(options, "draws", DEFAULT_DRAWS), .weights = weights, .generator = generator};
    return plan_again(&plan, NULL, clusters);
}

int place_of_value(const uint64_t *values, int count, uint64_t value) {
    int place = 0;
    while (place < count && values[place] != value)
        place++;
    return place;
}

int pattern_in_draw(const draw_plan *whole, int draw, const draw_plan *part) {
    int pattern = 0;
    for (int g = 0; g < part->clusters; g++) {
        const uint64_t value = part->values[g];
        pattern |= (whole->is_exhaustive ? draw >> place_of_value(whole->values, whole->clusters, value) & 1
                                         : random_point(&whole->generator, draw, value))
                   << g;
    }
    return pattern;
}

static double weight_of(const draw_plan *plan, int draw, int cluster) {
    const uint64_t value = plan->values ? plan->values[cluster] : (uint64_t)cluster;
    return plan->generator
        .points[plan->is_exhaustive ? draw >> cluster & 1 : random_point(&plan->generator, draw, value)];
}

void fill_draws(const draw_plan *plan, int first, matrix weights) {
    for (int i = 0; i < weights.rows; i++)
        for (int cluster = 0; cluster < weights.columns; cluster++)
            CELL(weights, i, cluster) = weight_of(plan, first + i, cluster);
}
