/* What fereg_save needs of a fitted model, and the three outputs that it makes. */
#ifndef FEREG_REPORT_ROWS_SAVE_H
#define FEREG_REPORT_ROWS_SAVE_H

#include "frame/design.h"
#include "methods/glm/glm.h"

/* It borrows all but `effects`. */
struct fereg_fit {
    const run_context *context;
    const table_header *header;
    const sample *rows;
    const regressors *listed;
    const model_column *columns; /* in the order of `listed` */
    const estimate *estimates;
    const family_fit *family;   /* NULL for a linear model */
    prepared_problem *prepared; /* that holds the columns */
    int max_iterations;

    effect_estimates *effects; /* NULL until an output needs them */
    bool is_spoilt;            /* by a failure while saving */
};

static inline int absorbed_term_count(const effect_source *effect) {
    return effect->has_intercept + effect->slope_count;
}

/* Of a linear model: the outcome less the offset and Xb, which leaves the effects and the residual. */
number_source unexplained_outcome(const struct fereg_fit *fit);

void forget_saved_effects(struct fereg_fit *fit);

#endif
