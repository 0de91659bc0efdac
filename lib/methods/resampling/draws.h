/* The bootstrap's weights. Each is a function of the seed, the draw and the cluster alone, so neither the
 * device nor the threads can change it. */
#ifndef FEREG_METHODS_RESAMPLING_DRAWS_H
#define FEREG_METHODS_RESAMPLING_DRAWS_H

#include "base/option.h"
#include "device/steps/bootstrap.h"
#include "stats/matrix.h"

typedef enum { RADEMACHER_WEIGHTS, WEBB_WEIGHTS } bootstrap_weights;

enum { MOST_ENUMERATED = 30 }; /* clusters */

typedef struct {
    int count, asked;
    bool is_exhaustive; /* draw d has the signs that the bits of d give */
    bootstrap_weights weights;
    weight_generator generator;
    int clusters;
    /* What names each cluster in all models of the file; NULL if its number in this model does. */
    const uint64_t *values;
} draw_plan;

/* From the seed. */
uint64_t key_of_draws(const model_options *options);

draw_plan plan_draws(const model_options *options, int clusters);

/* The same options for other clusters. */
draw_plan plan_again(const draw_plan *plan, const uint64_t *values, int clusters);

/* `count` if the value is not among them. */
int place_of_value(const uint64_t *values, int count, uint64_t value);

/* The draw of `part`, an exhaustive plan for some of the clusters of `whole`, that gives them the same signs
 * as this draw of `whole` does. */
int pattern_in_draw(const draw_plan *whole, int draw, const draw_plan *part);

/* A row for each draw from `first` on, and a column for each cluster. */
void fill_draws(const draw_plan *plan, int first, matrix weights);

#endif
