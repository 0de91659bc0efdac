/* What a draw of the wild bootstrap does to one coefficient and its cluster scores.
 *
 * The coefficient is a multiple of a'y, for a unit vector a among the demeaned regressors. The residual under
 * any null value is e + d a, so each draw is needed for two parts only, e and a. For a part u and weights v,
 * the estimate moves by the sum of v_g a_g'u_g, where u_g is u within cluster g and 0 elsewhere. Cluster g's
 * score is a_g' M (the sum of v_h u_h), where M removes the effects and the regressors' basis Q. */
#ifndef FEREG_METHODS_RESAMPLING_RESPONSES_H
#define FEREG_METHODS_RESAMPLING_RESPONSES_H

#include "methods/resampling/clusters.h"

enum { RESIDUAL_PART, INFLUENCE_PART, PARTS };

typedef enum {
    BY_MATRIX,   /* the scores are v times a G x G matrix, which takes a solve for each cluster to make */
    BY_DIAGONAL, /* effects that are nested leave a_g as it is, so that matrix is diagonal but for Q */
    BY_SOLVING   /* the clusters are too many for the matrix, and each draw is demeaned */
} response_method;

typedef struct {
    within_column *column;
    matrix on_influence; /* a row of a_g'u_g */
    matrix on_constant;  /* the same for the intercept's column; empty if there is none */
    matrix on_basis;     /* row g is Q'u_g */
    matrix scores;       /* with BY_MATRIX: row h is the scores of u_h */
} response_part;

typedef struct {
    const fitted_model *fit;
    response_method method;
    int count, done; /* of the coefficients, which share the method */

    response_part parts[PARTS];
    matrix influence_on_basis; /* the transpose of that part's */
} responses;

response_method choose_method(const fitted_model *fit, int draws);
double bytes_of_responses(const responses *planned);

/* Reports that this share of one coefficient's work is done. Making a matrix counts as the first half. */
fereg_status report_share(const responses *known, double share);

/* Sets the parts, for the unit row `direction` over the coordinates. The prepared problem's kept residual
 * must be the model's. The caller drops the influence's column, also after a failure. */
fereg_status find_responses(responses *made, matrix direction);

/* Fills a zeroed row of scores for each row of weights. Unless the method is BY_SOLVING, it cannot fail but
 * through `memory`, and may run on any thread. */
fereg_status find_scores(const responses *known, algebra *memory, int part, matrix weights, matrix scores);

#endif
