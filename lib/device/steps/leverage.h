/* Steps that find each row's leverage; see solve/leverage.c for the maths and the names. */
#ifndef FEREG_DEVICE_STEPS_LEVERAGE_H
#define FEREG_DEVICE_STEPS_LEVERAGE_H

#include "device/steps/step.h"
#include "device/sweep.h"

/* Adds the products of two minor terms to D'D, which has `size` columns. */
typedef struct {
    minor_term left, right;
    accumulator products;
    int64_t size;
} add_term_products_step;

STEP(add_term_products) {
    accumulate(s->products,
               (s->left.first + s->left.level.at[i]) * s->size + s->right.first + s->right.level.at[i],
               at_or_one(s->left.multiplier, i) * at_or_one(s->right.multiplier, i), worker);
}

/* The cells of a minor term, by rising group and then level, and their products with one major term. */
typedef struct {
    ints group, level; /* per cell */
    ints start;        /* per group, and then the number of cells */
    int32_t first;     /* the term's place in a level vector */
    doubles on_major;
} term_cells;

/* Takes what one major term explains from the upper triangle of D'D. An item is a cell of `left`. */
typedef struct {
    term_cells left, right;
    doubles inverse_norm;
    accumulator products;
    int64_t size;
} subtract_cell_products_step;

STEP(subtract_cell_products) {
    const int32_t group = s->left.group.at[i], end = s->right.start.at[group + 1];
    const int64_t place = (s->left.first + s->left.level.at[i]) * s->size + s->right.first;
    const double coefficient = s->left.on_major.at[i] * s->inverse_norm.at[group];
    for (int64_t cell = s->left.first == s->right.first ? i : s->right.start.at[group]; cell < end; cell++)
        accumulate(s->products, place + s->right.level.at[cell], -coefficient * s->right.on_major.at[cell],
                   worker);
}

/* Adds to each cell of `left` the part of its entry of S^- c that comes from the cells of `right`. */
typedef struct {
    term_cells left, right;
    doubles inverse_norm, inverse, solved;
    int64_t size;
} solve_cells_step;

STEP(solve_cells) {
    const int32_t group = s->left.group.at[i], end = s->right.start.at[group + 1];
    const double *row = s->inverse.at + (s->left.first + s->left.level.at[i]) * s->size + s->right.first;
    double sum = 0;
    for (int32_t cell = s->right.start.at[group]; cell < end; cell++)
        sum += row[s->right.level.at[cell]] * s->right.on_major.at[cell];
    s->solved.at[i] += sum * s->inverse_norm.at[group];
}

/* leverage += factor * a * b * table[row, column]. Absent codes are all 0, and other absent arrays all 1. */
typedef struct {
    doubles leverage;
    double factor;
    doubles a, b, table;
    ints column, row;
    int64_t stride;
} add_leverage_step;

STEP(add_leverage) {
    const int64_t place = (s->row.at ? s->row.at[i] * s->stride : 0) + (s->column.at ? s->column.at[i] : 0);
    s->leverage.at[i] += s->factor * at_or_one(s->a, i) * at_or_one(s->b, i) * at_or_one(s->table, place);
}

/* A row that is closer than this to a leverage of 1 is fitted exactly. */
#define LEAST_COMPLEMENT 1e-9

/* Divides each residual by 1 - h, or by its root, and makes it 0 where h is 1. */
typedef struct {
    doubles residual, of_effects, of_regressors; /* the second may be absent */
    bool takes_root;
    double error;        /* of the regressors' part, as a share of it */
    doubles root_copies; /* a row stands for mean_copies times the square of this; absent for one */
    double mean_copies;
} inflate_residuals_step;

STEP(inflate_residuals) {
    const double copies =
        s->root_copies.at ? s->mean_copies * s->root_copies.at[i] * s->root_copies.at[i] : 1;
    const double part = s->of_regressors.at[i] / copies;
    const double complement = 1 - part - (s->of_effects.at ? s->of_effects.at[i] / copies : 0);
    if (complement < LEAST_COMPLEMENT + s->error * part)
        s->residual.at[i] = 0;
    else
        s->residual.at[i] /= s->takes_root ? sqrt(complement) : complement;
}

#define FOR_EACH_LEVERAGE_STEP(X)                                                                            \
    X(add_term_products, 2)                                                                                  \
    X(subtract_cell_products, 32)                                                                            \
    X(solve_cells, 32)                                                                                       \
    X(add_leverage, 1)                                                                                       \
    X(inflate_residuals, 2)

#endif
