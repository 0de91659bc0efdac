/* Dummies as columns that keep no rows. A term of 16 dummies or more, such as an event study's, would
 * otherwise take a column of memory for each.
 *
 * The term's dummies F are one more minor term of the sweep, whose matrix becomes E = [D F]. A demeaned
 * dummy is z = M E v, where its level vector v holds minus its solution, and then 1 at its own code. So
 * only the solution is kept, and a sweep from v forms z in passing. And because
 *
 *     z'u = v' E'M u    for any column u,
 *
 * one sweep gives the products of a block of 16 columns with all of the term's dummies. They are exactly
 * the products of these z, however far LSMR has gone, so a collinearity among them survives the solver's
 * error.
 *
 * The scores of clusters are summed from rows that are never written. Where they would take the memory of
 * over 64 columns, or are by row, each block of columns is instead multiplied by the middle of the
 * sandwich and then swept.
 *
 * Where the minor terms have few levels, the sweeps for each block are saved as well: direct.c finds the
 * solutions, and the products and scores among the term's own dummies, from sums by group and level.
 *
 * These products carry the rounding of the dummy's values before demeaning, which the test for
 * collinearity allows for. A dummy of which the effects leave under a thousandth of the squares, or on
 * which rounding stops the solver, is given rows and demeaned as any other column. */
#ifndef FEREG_SOLVE_DUMMIES_DUMMIES_H
#define FEREG_SOLVE_DUMMIES_DUMMIES_H

#include "solve/state.h"

/* It lasts as long as any of its columns. */
struct dummy_term {
    scope memory;
    int users;
    device_factor codes;
    doubles multiplier;  /* as given; absent if all are 1 */
    double group_length; /* typical of the major effect; 0 until it is needed */

    scope weighted_memory; /* the rest is as of the last demeaning */
    sweep_matrix matrix;
    dummy_solutions solutions;
    device_matrix products; /* of its demeaned dummies, by code; absent unless it was solved directly */
};

/* The number of leading columns, at most `most`, that all have rows or are all dummies of one term. */
static inline int alike_columns(within_column *const *columns, int count, int most) {
    int alike = 1;
    while (alike < count && alike < most && columns[alike]->dummy.term == columns[0]->dummy.term)
        alike++;
    return alike;
}

/* Whether columns[j] is a dummy, and the first of its term. */
static inline bool begins_term(within_column *const *columns, int j) {
    const dummy_term *term = columns[j]->dummy.term;
    while (term && j-- > 0)
        if (columns[j]->dummy.term == term)
            return false;
    return term != NULL;
}

static inline int32_t dummy_count(const dummy_term *term) {
    return term->codes.range - 1;
}

/* That of the term's dummies times the root of the weight; absent if all are 1. */
static inline doubles weighted_multiplier(const dummy_term *term) {
    return term->matrix.minor[term->matrix.minor_count - 1].multiplier;
}

/* A symmetric matrix over the rows, which multiplies columns of doubles in place. It holds the products of
 * the residuals of the rows that share a cluster. */
typedef struct {
    void (*apply)(const void *state, column_block columns); /* NULL for the identity */
    const void *state;
    doubles residual;
    device_factor clusters; /* absent if each row is one */
    bool links_clusters;    /* it holds more, as errors that are correlated over time do */
} row_middle;

/* ---- sweeps.c. A block is up to BLOCK_COLUMNS dummies of one term. ---- */

/* Takes the column out of its term, if it has one. */
void leave_term(within_column *column);

sweep_shape shape_for_products(const engine *on, const dummy_term *term, int count);

/* Stands in for the sweep of LSMR's restart, with `pending` still to be added to the block's solutions.
 * Without a pass, it only measures the block. */
void restart_dummies(prepared_problem *prepared, within_column *const *block, int count, doubles pending,
                     const sweep_pass *pass);

/* Multiplies a column of doubles by M. */
void remove_major(const dummy_term *term, doubles column);

/* Writes the block's rows to columns of doubles. */
void form_dummies(prepared_problem *prepared, within_column *const *block, column_block out);

/* The rows of the sum of weights[j] * columns[j] over those that are dummies; absent if none is. */
doubles combine_dummies(scope *owner, const prepared_problem *prepared, within_column *const *columns,
                        const double *weights, int count);

/* products[code * size + j] += the product of the term's dummy with column j. The columns are `formed`,
 * which are doubles and are overwritten, or else a `block` of the same term. */
void multiply_by_term(prepared_problem *prepared, const dummy_term *term, within_column *const *block,
                      column_block formed, doubles products, int size);

/* Does for a block what the step sum_scores would. `means` is the caller's scratch, absent at first. */
void score_dummies(scope *scratch, doubles *means, within_column *const *block,
                   const sum_scores_step *wanted);

/* ---- direct.c ---- */

/* Sums of squares of a dummy. */
typedef struct {
    double left;  /* once demeaned */
    double parts; /* of the dummy and of each level's part in its fit, to which rounding is relative */
} direct_facts;

/* Sets the term's solutions and products, and the facts for each code, unless sweeps would be quicker or more
 * accurate. */
void solve_directly(dummy_term *term, direct_facts *facts);

/* Z' middle Z by code, for all of the term's dummies. It may be the term's own, so it must not be written. */
bool has_direct_products(const dummy_term *term, const row_middle *middle);
device_matrix direct_products(scope *owner, const dummy_term *term, const row_middle *middle);

/* Roughly what that costs, in scattered additions. */
double count_cell_pairs(const dummy_term *term, device_factor clusters);

/* Adds to each row of `scores` those of a dummy, from `first_code` on. It has a column for each cluster. */
bool has_direct_scores(const dummy_term *term, int64_t clusters);
void score_directly(const dummy_term *term, int32_t first_code, doubles residual, device_factor clusters,
                    device_matrix scores);

/* ---- products.c ---- */

/* Adds sign * a' middle b to the upper triangle of `total`, for each pair of columns that has a dummy. */
void add_dummy_products(prepared_problem *prepared, within_column *const *columns, int count,
                        const row_middle *middle, double sign, double *total);

/* ---- terms.c ---- */

/* Demeans the dummies among the columns. Those that need rows get them, and are still to be demeaned. */
double demean_dummies(prepared_problem *prepared, within_column *const *columns, int count,
                      const solve_options *options);

#endif
