/* LSMR's steps on level vectors: entry i, column j. With a preconditioner P, the loop keeps p = P v beside v,
 * and so needs only z = inverse(P) p. */
#ifndef FEREG_SOLVE_STEPS_LSMR_H
#define FEREG_SOLVE_STEPS_LSMR_H

#include "solve/steps/recurrence.h"
#include "solve/sweep.h"

/* p = A'A h / rho - rho p, where rho is the norm of A h, and z by the diagonal. Leaves `scattered` zero. */
typedef struct {
    reals scattered;
    doubles squares, inverse_diagonal, p, z;
    int64_t entries;
    sweep_shape shape;
    bool is_restart;
} collect_gradient_step;

STEP(collect_gradient) {
    const int64_t at = i * s->shape.stride + j, stride = stride_of(s->shape, s->scattered.is_float);
    double sum = 0;
    for (int copy = 0; copy < s->shape.copies; copy++)
        sum += real_at(s->scattered, (copy * s->entries + i) * stride + j);
    for (int copy = 0; copy < s->shape.copies; copy++)
        set_real(s->scattered, (copy * s->entries + i) * stride + j, 0);
    const double rho = sqrt(s->squares.at[j]);
    const double p = rho > 0 ? sum / rho - (s->is_restart ? 0 : rho * s->p.at[at]) : 0;
    s->p.at[at] = p;
    s->z.at[at] = p * s->inverse_diagonal.at[i];
}

typedef struct {
    doubles p, z;
    tally products;
    int64_t entries;
    int stride;
} multiply_vectors_step;

STEP(multiply_vectors) {
    double sum = 0;
    WALK_BATCHES(first, i, s->entries) {
        for (int k = 0; k < WALK_BATCH; k++) {
            const int64_t at = row_in_batch(first, k, s->entries) * s->stride + j;
            sum += s->p.at[at] * s->z.at[at] * is_in_batch(first, k, s->entries);
        }
    }
    tally_add(s->products, j, sum, worker);
}

/* One item per column. Leaves both sums zero. */
typedef struct {
    records states;
    stopping_rule rule;
    tally products;
    doubles squares, falls;
    double loaded_norms[BLOCK_COLUMNS];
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
    state.loaded_norm = s->loaded_norms[i];
    if (s->is_restart)
        begin_round(&state, &s->rule, theta, rho);
    else
        advance_round(&state, &s->rule, theta, rho, s->falls.at + i * FALL_HISTORY);
    ((lsmr_state *)s->states.at)[i] = state;
}

/* A restart has taken x out of the column, so x moves to `total`, if that is wanted, and starts again. */
typedef struct {
    records states;
    doubles p, z, hbar, x, total;
    reals h;
    sweep_shape shape;
    bool is_restart;
} advance_vectors_step;

STEP(advance_vectors) {
    const lsmr_state *state = (const lsmr_state *)s->states.at + j;
    const int64_t at = i * s->shape.stride + j, h_at = i * stride_of(s->shape, s->h.is_float) + j;
    const double v = s->z.at[at] * state->v_scale, h = s->is_restart ? 0 : real_at(s->h, h_at),
                 x = s->x.at[at];
    const double hbar = s->is_restart ? 0 : h - state->hbar_factor * s->hbar.at[at];
    if (s->is_restart && s->total.at)
        s->total.at[i] += x;
    s->p.at[at] *= state->v_scale;
    s->hbar.at[at] = hbar;
    s->x.at[at] = s->is_restart ? 0 : x + state->x_factor * hbar;
    set_real(s->h, h_at, v - state->h_factor * h);
}

#endif
