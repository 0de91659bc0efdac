/* What the resampling methods hand to --adjust, for its step-down. */
#ifndef FEREG_METHODS_TESTING_ADJUSTMENT_H
#define FEREG_METHODS_TESTING_ADJUSTMENT_H

#include "methods/method.h"
#include "methods/resampling/draws.h"

/* One coefficient's |t| in each draw. */
typedef struct {
    const char *term;
    double bound;        /* a draw counts against the sample if its |t| is above this; NaN without a t */
    const double *drawn; /* infinite where a draw has no t */
    int count;
    bool is_exhaustive;
    uint64_t source;       /* equal in two models just if they share their draws, as far as the next allows */
    const draw_plan *plan; /* of the bootstrap, with its clusters' values; NULL for --permute */
} drawn_term;

/* Whether --adjust is asked for, and takes the coefficient of this name into its family. */
bool is_adjusted(const model_fit *fit, const char *term);

/* Keeps a copy if the term is adjusted. A lack of memory shows at the next check_memory. */
void keep_draws(model_fit *fit, drawn_term draws);

#endif
