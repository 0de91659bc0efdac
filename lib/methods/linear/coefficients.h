/* The coefficients that a model reports, as linear functions of the outcome's coordinates on the regressors'
 * basis: in the request's order, for the columns before centring, and with sunab()'s dummies averaged. */
#ifndef FEREG_METHODS_LINEAR_COEFFICIENTS_H
#define FEREG_METHODS_LINEAR_COEFFICIENTS_H

#include "methods/linear/regression.h"

typedef struct {
    int count;
    fereg_coefficient *table; /* lasting; at first with names and estimates alone */
    int intercept;            /* its place in the table, or -1 */
    bool ends_with_constant;  /* the last coefficient and coordinate come from append_constant */

    matrix to_columns; /* from the coordinates to the coefficients of the kept columns */
    matrix averaging;  /* from those to the reported ones; empty without sunab() */
    matrix treated;    /* a row: the share of each reported coefficient in the ATT; empty if there is none */

    matrix map;        /* from the coordinates to the reported coefficients */
    bool *lacks_error; /* for each reported coefficient: the covariance does not hold for it */
} coefficient_list;

/* Sets the list, and the result's omitted columns. Writes one coefficient per column of the request
 * to `by_column`, which starts at zero. */
fereg_status list_coefficients(estimation *work, const regression *solved, double *by_column,
                               coefficient_list *listed, fereg_result *result);

/* Adds what Stata calls _cons to a model whose effects absorb the intercept: the mean of the outcome less
 * that of the regressors' part. The constant vector gives it one more coordinate. */
fereg_status append_constant(estimation *work, const regression *solved, coefficient_list *listed);

/* From a row for each kept column to one for each reported coefficient. */
matrix averaged(algebra *memory, const coefficient_list *listed, matrix by_kept_column);

#endif
