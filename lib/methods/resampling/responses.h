/* How a coefficient and its cluster scores respond to the weights of the bootstrap's draws.
 *
 * The coefficient is a multiple of a'y, for a unit vector a among the demeaned regressors, called its
 * influence. The residual under any null value is e + d a, so each draw is needed for two parts only, e and
 * a. For a part u and weights v, the estimate moves by the sum of v_g a_g'u_g, where u_g is u within cluster
 * g and 0 elsewhere. Cluster g's score is a_g' M (the sum of v_h u_h), where M removes the effects and the
 * regressors. */
#ifndef FEREG_METHODS_RESAMPLING_RESPONSES_H
#define FEREG_METHODS_RESAMPLING_RESPONSES_H

#include "methods/resampling/clusters.h"
#include "methods/resampling/draws.h"

typedef enum {
    BY_MATRIX,   /* the scores are v times a G x G matrix */
    BY_LOW_RANK, /* that matrix is a diagonal less one of low rank, and is never formed */
    BY_SOLVING   /* it is neither small nor of that form, and each draw is demeaned */
} response_method;

/* The matrices are on the host, and empty with BY_LOW_RANK. */
typedef struct {
    within_column *column;
    matrix on_influence; /* a row of a_g'u_g */
    matrix on_constant;  /* the same for the intercept's column; empty if there is none */
    matrix sums;         /* row g is U_g; see responses.c */
    matrix scores;       /* with BY_MATRIX: row h is the scores of u_h */
} response_part;

/* It must not move. */
typedef struct {
    const fitted_model *fit;
    const draw_plan *plan;
    int count, done; /* of the coefficients, for the reports of progress */

    response_method method;
    bool needs_solves; /* some effects are neither nested nor among the blocks' small ones */
    cluster_blocks blocks;
    matrix inverse; /* their S^-, on the host */

    scope memory; /* this and the rest are of one coefficient */
    low_rank_draws on_device;
    response_part parts[PARTS];
    matrix solved_influence; /* column g is C A_g */
} responses;

/* The prepared problem's kept residual must be the model's. Each of these calls is undone by the one after
 * it, which must follow after a failure too. */
fereg_status open_responses(responses *made, const fitted_model *fit, const draw_plan *plan,
                            int coefficients);
void close_responses(responses *known);

/* For the coefficient that is the unit row `direction` over the coordinates. Gives the clustered error of a'y
 * in the sample, without any factor. */
fereg_status find_responses(responses *made, matrix direction, double *sample_error);
void drop_responses(responses *known);

/* Fills a zeroed row of DRAW_SUMS for each draw. One whose weights are all equal may be left zero. */
fereg_status sum_draws(const responses *known, matrix sums);

#endif
