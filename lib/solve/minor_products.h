/* The normal matrix of the smaller effects as a dense matrix, from which leverages follow. See device/sweep.h
 * for the words. All rows here carry the roots of their weights.
 *
 * D has a column for each level of some minor terms. The terms of an *exact* effect, such as the major one,
 * are projected out of it group by group. If term t has the squared norm n_t in a group, and c_t holds the
 * coefficients of D's columns on it there, then what is left of D has the cross-products
 *
 *     S = D'D - the sum over all groups and terms of n_t c_t c_t'
 *
 * c_t is zero outside the group's *cells*, the levels that its rows have. So a group costs the square of its
 * number of cells. */
#ifndef FEREG_SOLVE_MINOR_PRODUCTS_H
#define FEREG_SOLVE_MINOR_PRODUCTS_H

#include "solve/cells.h"

/* The columns of D. */
typedef struct {
    int64_t rows, size;
    int count;
    minor_term terms[MAX_TERMS];
} minor_columns;

/* Appends a term, whatever its `first`. */
void add_minor_term(minor_columns *columns, minor_term term);

/* Each term's cells in the groups, with one for each level that a group has. */
grouped_terms find_cells(scope *owner, const minor_columns *columns, device_factor groups);

/* Its terms are orthogonal to each other, and to those of any other exact effect. */
typedef struct {
    device_factor groups;
    int count;
    major_term terms[MAX_TERMS];
} exact_effect;

exact_effect major_effect(const sweep_matrix *swept);

/* The cells of an exact effect with each minor term k, and in them the products n_t c_t of each term t. */
typedef struct {
    grouped_terms minor;
    doubles products[MAX_TERMS][MAX_TERMS];
} exact_cells;

void sum_cells(scope *owner, const minor_columns *columns, const exact_effect *effect, exact_cells *made);

enum { MOST_INVERTED = 5000 }; /* columns of D; the manual states it */

/* A generalised inverse of S, for `count` exact effects and their cells. */
doubles invert_minor_products(scope *owner, const minor_columns *columns, const exact_effect *effects,
                              const exact_cells *cells, int count);

#endif
