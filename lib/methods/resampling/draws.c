#include "methods/resampling/draws.h"

#include "device/steps/resampling.h"

enum { DEFAULT_DRAWS = 9999, DEFAULT_SEED = 1 };

uint64_t key_of_draws(const model_options *options) {
    return mix_bits((uint64_t)option_number(options, "seed", DEFAULT_SEED));
}

draw_plan plan_draws(const model_options *options, int clusters) {
    draw_plan plan = {.count = option_number(options, "draws", DEFAULT_DRAWS),
                      .weights =
                          (bootstrap_weights)option_number(options, "bootstrap-weights", RADEMACHER_WEIGHTS),
                      .key = key_of_draws(options)};
    plan.is_exhaustive = plan.weights == RADEMACHER_WEIGHTS && clusters < 31 && 1 << clusters <= plan.count;
    if (plan.is_exhaustive)
        plan.count = 1 << clusters;
    return plan;
}

static double weight_of(const draw_plan *plan, int draw, int cluster) {
    /* Signs, and Webb's six points: the roots of 1/2, 1 and 3/2. */
    static const double POINTS[] = {
        1, -1, 0.7071067811865476, -0.7071067811865476, 1.224744871391589, -1.224744871391589};
    if (plan->is_exhaustive)
        return POINTS[draw >> cluster & 1];
    uint64_t bits = random_bits(plan->key, (uint64_t)draw << 32 | ((uint64_t)cluster + 1));
    return POINTS[(bits >> 32) * (plan->weights == WEBB_WEIGHTS ? 6 : 2) >> 32];
}

void fill_draws(const draw_plan *plan, int first, matrix weights) {
    for (int i = 0; i < weights.rows; i++)
        for (int cluster = 0; cluster < weights.columns; cluster++)
            CELL(weights, i, cluster) = weight_of(plan, first + i, cluster);
}
