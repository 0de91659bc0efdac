/* An orthonormal basis for some columns, found from their cross-products by Cholesky's method. It takes the
 * columns in a given order and skips each that adds nothing to the earlier ones. Scaling a column scales
 * every step exactly, so units never matter. */
#ifndef FEREG_STATS_BASIS_H
#define FEREG_STATS_BASIS_H

#include "stats/matrix.h"

/* Positions in a cross-product matrix. */
typedef struct {
    int *at;
    int count;
} column_list;

/* 0, 1, and so on. Like the next, it is empty if the algebra fails. */
column_list all_columns(algebra *memory, int count);
matrix picked_columns(algebra *memory, matrix source, column_list picked);

/* The relative error allowed for in a sum of products. */
#define SUM_ROUNDING 2e-15

/* A sum of squares counts as real when it exceeds the estimate of its noise this many times. */
#define NOISE_MARGIN 16

/* When a column adds nothing. Both are sums of squares, one per column of the cross-products. */
typedef struct {
    const double *least; /* what the earlier columns must leave of it */
    const double *noise; /* of its errors, which regression on the earlier columns amplifies; may be NULL */
} rank_rule;

typedef struct {
    column_list kept;
    matrix recipe;      /* lower triangular: row i makes basis vector i from the kept columns */
    matrix coordinates; /* row i: the products of basis vector i with every column, kept or not */
} basis;

/* Empty if the algebra fails. */
basis find_basis(algebra *memory, matrix products, column_list candidates, rank_rule rule);

/* How many columns keep more than `least` of themselves, for a third of the work of a basis. It does not see
 * how rounding is amplified, so `least` must be far above that. */
int count_large_pivots(algebra *memory, matrix products, const double *least);

/* The basis of all columns in order, each of which must keep more than `least`. */
basis find_full_basis(algebra *memory, matrix products, double least);

/* The first `count` vectors, which share the whole's cells. */
basis leading_basis(const basis *whole, int count);

/* The inverse of the kept columns' cross-products. */
matrix inverse_products(algebra *memory, basis span);

/* The weights that leave of combinations of the columns what a basis does not explain. Each column of
 * `target` is one combination. */
matrix residual_weights(algebra *memory, const basis *span, matrix target);

#endif
