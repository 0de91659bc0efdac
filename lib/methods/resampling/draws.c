#include "methods/resampling/draws.h"

#include "device/steps/resampling.h"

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
    const draw_plan plan = {
        .asked = option_number(options, "draws", DEFAULT_DRAWS),
        .weights = (bootstrap_weights)option_number(options, "bootstrap-weights", RADEMACHER_WEIGHTS),
        .key = key_of_draws(options)};
    return plan_again(&plan, NULL, clusters);
}

int place_of_value(const uint64_t *values, int count, uint64_t value) {
    int place = 0;
    while (place < count && values[place] != value)
        place++;
    return place;
}

/* The low half of a value goes into the generator's counter, and the high half into its key. */
static int random_point(const draw_plan *plan, int draw, uint64_t value) {
    const uint64_t key = value >> 32 ? mix_bits(plan->key + (value >> 32)) : plan->key;
    const uint64_t bits = random_bits(key, (uint64_t)draw << 32 | (uint32_t)(value + 1));
    return (int)((bits >> 32) * (plan->weights == WEBB_WEIGHTS ? 6 : 2) >> 32);
}

int pattern_in_draw(const draw_plan *whole, int draw, const draw_plan *part) {
    int pattern = 0;
    for (int g = 0; g < part->clusters; g++) {
        const uint64_t value = part->values[g];
        pattern |= (whole->is_exhaustive ? draw >> place_of_value(whole->values, whole->clusters, value) & 1
                                         : random_point(whole, draw, value))
                   << g;
    }
    return pattern;
}

static double weight_of(const draw_plan *plan, int draw, int cluster) {
    /* Signs, and Webb's six points: the roots of 1/2, 1 and 3/2. */
    static const double POINTS[] = {
        1, -1, 0.7071067811865476, -0.7071067811865476, 1.224744871391589, -1.224744871391589};
    if (plan->is_exhaustive)
        return POINTS[draw >> cluster & 1];
    return POINTS[random_point(plan, draw, plan->values ? plan->values[cluster] : (uint64_t)cluster)];
}

void fill_draws(const draw_plan *plan, int first, matrix weights) {
    for (int i = 0; i < weights.rows; i++)
        for (int cluster = 0; cluster < weights.columns; cluster++)
            CELL(weights, i, cluster) = weight_of(plan, first + i, cluster);
}
