/* LSMR's steps on level vectors: entry i, column j. With a preconditioner P, the loop keeps p = P v beside v,
 * and so needs only z = inverse(P) p. */
#ifndef FEREG_DEVICE_STEPS_LSMR_H
#define FEREG_DEVICE_STEPS_LSMR_H

#include "device/steps/recurrence.h"
#include "device/sweep.h"

STEP_FUNCTION int64_t place_in(reals vector, sweep_shape shape, int64_t entry, int column) {
    return entry * stride_of(shape, vector.is_float) + column;
}

/* p = A'A h / rho - rho p, where rho is the norm of A h, and z by the diagonal. Leaves `scattered` zero. */
typedef struct {
    reals scattered, p, z;
    doubles squares, inverse_diagonal;
    int64_t entries;
    sweep_shape shape;
    bool is_restart;
    doubles right_hand_sides[BLOCK_COLUMNS]; /* added to the gradient at a restart, or absent */
} collect_gradient_step;

STEP_OVER_RANGE(collect_gradient) {
    const int copies = copies_to_sum(s->shape);
    const double rho = s->is_restart ? restart_divisor(sqrt(s->squares.at[j])) : sqrt(s->squares.at[j]);
    const double inverse = rho > 0 ? 1 / rho : 0;
    for (int64_t i = begin; i < end; i++) {
        const int64_t at = place_in(s->p, s->shape, i, j);
        double sum = 0;
        for (int copy = 0; copy < copies; copy++)
            sum += real_at(s->scattered, place_in(s->scattered, s->shape, copy * s->entries + i, j));
        for (int copy = 0; copy < copies; copy++)
            set_real(s->scattered, place_in(s->scattered, s->shape, copy * s->entries + i, j), 0);
        if (s->is_restart && s->right_hand_sides[j].at)
            sum += s->right_hand_sides[j].at[i];
        const double p = rho > 0 ? sum * inverse - (s->is_restart ? 0 : rho * real_at(s->p, at)) : 0;
        set_real(s->p, at, p);
        set_real(s->z, at, p * s->inverse_diagonal.at[i]);
    }
}

typedef struct {
    reals p, z;
    accumulator products;
    int64_t entries;
    sweep_shape shape;
} multiply_vectors_step;

STEP(multiply_vectors) {
    double sum = 0;
    WALK_BATCHES(first, i, s->entries) {
        for (int k = 0; k < WALK_BATCH; k++) {
            const int64_t at = place_in(s->p, s->shape, row_in_batch(first, k, s->entries), j);
            sum += real_at(s->p, at) * real_at(s->z, at) * is_in_batch(first, k, s->entries);
        }
    }
    accumulate(s->products, j, sum, worker);
}

/* One item per column. Leaves both sums zero. */
typedef struct {
    records states;
    stopping_rule rule;
    accumulator products;
    doubles squares, decreases;
    double loaded_norms[BLOCK_COLUMNS];
    bool has_right_hand_side[BLOCK_COLUMNS];
    bool is_restart;
} advance_scalars_step;

STEP(advance_scalars) {
    lsmr_state state = ((const lsmr_state *)s->states.at)[i];
    double product = 0;
    for (int copy = 0; copy < s->products.copies; copy++)
        product += s->products.sums.at[copy * s->products.stride + i];
    for (int copy = 0; copy < s->products.copies; copy++)
        s->products.sums.at[copy * s->products.stride + i] = 0;
    const double theta = sqrt(fabs(product)), rho = sqrt(s->squares.at[i]);
    s->squares.at[i] = 0;
    state.loaded_norm = fmax(state.loaded_norm, s->loaded_norms[i]);
    state.has_right_hand_side = s->has_right_hand_side[i];
    if (s->is_restart)
        begin_cycle(&state, &s->rule, theta, rho);
    else
        advance_cycle(&state, &s->rule, theta, rho, s->decreases.at + i * DECREASE_HISTORY);
    ((lsmr_state *)s->states.at)[i] = state;
}

/* A restart has taken x out of the column, so x moves to its solution, if that is wanted, and starts
 * again. */
typedef struct {
    records states;
    reals p, z, h, hbar; /* of the arithmetic's type */
    doubles x, solutions[BLOCK_COLUMNS];
    sweep_shape shape;
    bool is_restart;
} advance_vectors_step;

STEP(advance_vectors) {
    const lsmr_state *state = (const lsmr_state *)s->states.at + j;
    const int64_t at = place_in(s->h, s->shape, i, j);
    double *const x = &s->x.at[i * s->shape.stride + j];
    const double p = real_at(s->p, at), v = real_at(s->z, at) * state->v_scale, before = *x;
    const double h = s->is_restart ? 0 : real_at(s->h, at);
    const double hbar = s->is_restart ? 0 : h - state->hbar_factor * real_at(s->hbar, at);
    if (s->is_restart && s->solutions[j].at)
        s->solutions[j].at[i] += before;
    *x = s->is_restart ? 0 : before + state->x_factor * hbar;
    set_real(s->p, at, p * state->v_scale);
    set_real(s->hbar, at, hbar);
    set_real(s->h, at, v - state->h_factor * h);
}

#define FOR_EACH_LSMR_STEP(X)                                                                                \
    X(collect_gradient, 8)                                                                                   \
    X(multiply_vectors, 32)                                                                                  \
    X(advance_scalars, 1)                                                                                    \
    X(advance_vectors, 2)

#endif
