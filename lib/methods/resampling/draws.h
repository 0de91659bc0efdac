/* The bootstrap's weights. Each is a function of the seed, the draw and the cluster alone, so neither the
 * device nor the threads can change it. */
#ifndef FEREG_METHODS_RESAMPLING_DRAWS_H
#define FEREG_METHODS_RESAMPLING_DRAWS_H

#include "base/option.h"
#include "stats/matrix.h"

typedef enum { RADEMACHER_WEIGHTS, WEBB_WEIGHTS } bootstrap_weights;

typedef struct {
    int count;
    bool is_exhaustive; /* draw d has the signs that the bits of d give */
    bootstrap_weights weights;
    uint64_t key;
} draw_plan;

/* From the seed. */
uint64_t key_of_draws(const model_options *options);

draw_plan plan_draws(const model_options *options, int clusters);

/* A row for each draw from `first` on, and a column for each cluster. */
void fill_draws(const draw_plan *plan, int first, matrix weights);

#endif
