/* LSMR's scalar recurrence for one column, and the rules for stopping it. solve/lsmr.c has the loop around
 * it.
 *
 * The loop minimises |r - A x|, where A stands for the preconditioned matrix. LSMR as published (Fong and
 * Saunders, 2011) keeps a vector u as long as the columns. To reduce A to upper bidiagonal form instead
 * (Paige and Saunders, "LSQR", ACM TOMS 8(1), 1982, "Bidiag 2") gives the same iterates, and LSMR's rho
 * and theta directly. From theta_1 v_1 = A'r, h_1 = v_1 and zeta_bar_1 = theta_1, iteration k is
 *
 *     rho_k = |A h_k|                                            the sweep
 *     theta_k+1 v_k+1 = A'A h_k / rho_k - rho_k v_k              with |v_k+1| = 1
 *     theta_bar_k = s_bar_k-1 rho_k
 *     rho_bar_k = hypot(c_bar_k-1 rho_k, theta_k+1)              the rotation
 *     c_bar_k = c_bar_k-1 rho_k / rho_bar_k,  s_bar_k = theta_k+1 / rho_bar_k
 *     hbar_k = h_k - theta_bar_k rho_k / (rho_k-1 rho_bar_k-1) hbar_k-1
 *     x_k = x_k-1 + c_bar_k zeta_bar_k / (rho_k rho_bar_k) hbar_k
 *     h_k+1 = v_k+1 - theta_k+1 / rho_k h_k
 *     zeta_bar_k+1 = -s_bar_k zeta_bar_k                         its size is the gradient |A'(r - A x_k)|
 *     phi_k = theta_k phi_k-1 / rho_k,  phi_0 = 1                the residual decrease
 *
 * The left vector is A h / rho, which the sweep forms in passing. So an iteration reads only the rows'
 * levels, and nothing else of the rows' length is stored.
 *
 * Stopping. LSMR's usual test, on the gradient, can understate the error by orders of magnitude. But
 * LSQR's squared residual would decrease by phi_k^2 in iteration k, so the squared error of a column is
 * the sum of the *residual decreases* that are still to come. Once they shrink, the recent ones estimate
 * that sum. A column claims to have converged when the norm of the last quarter of its decreases is under
 * the tolerance, and under half that of the quarter before. The true gradient, formed in double at the
 * next restart, must then confirm the claim.
 *
 * A restart cycle asks no more of its arithmetic than that can give. Past that point, rounding feeds the
 * null space and LSMR diverges. */
#ifndef FEREG_DEVICE_STEPS_RECURRENCE_H
#define FEREG_DEVICE_STEPS_RECURRENCE_H

#include "device/steps/step.h"

enum { DECREASE_HISTORY = 4096, MAX_RESTARTS = 40, LONG_CYCLE = 128 };

/* A stalled gradient over the iteration's residual decrease is the singular value being pursued. Below this
 * it is rounding: slopes that are collinear in the data are no longer exactly so once they have been
 * centred. */
#define NULL_SINGULAR_VALUE 1e-8

/* The gradient is at most |A| times the error, and preconditioning brings |A| near 1. */
#define GRADIENT_MARGIN 10

/* Rounding differs by this much from one restart to the next. */
#define NOISE_VARIATION 4

/* An iteration shrinks the gradient by the sine of its rotation. */
#define STALLED_COSINE 0.01

typedef struct {
    double tolerance;
    double storage_error;  /* of a stored column, as a share of its loaded norm */
    double gradient_floor; /* a gradient is rounding at this share of the loaded norm, */
    double noise;          /* or if it stalls below this share of the residual */
    double cycle_gain;     /* a restart cycle ends when its error is this share of its correction, */
    double collapse;       /* or its gradient this share of the first, as in an exact solve, */
    double stall;          /* or this share, and no longer falling, */
    double null_pivot;     /* or when a direction is so short that it lies in the null space */
    int max_iterations;
    double horizon; /* a column that would take more iterations than this is given up */
} stopping_rule;

typedef enum { UNSTARTED, RUNNING, CYCLE_OVER, CLAIMED, CONVERGED, GAVE_UP } lsmr_phase;

typedef struct {
    lsmr_phase phase;
    bool has_right_hand_side; /* then the residual grows as the solution does */
    int iterations, cycle_iterations, restarts, longest_cycle;
    double loaded_norm, first_residual, first_gradient, corrected_squares;
    double error;     /* estimated, absolute */
    double reference; /* the norm that the error is relative to */
    double slowness;  /* what the decreases shrink by in two iterations, from the third on */
    double noise;     /* a gradient at which a restart cycle has stalled, or 0 */
    double milestone; /* the gradient when the restart cycle was half as long, or so */
    double pace;      /* digits gained in an iteration, lately */

    double zeta_bar, rho, rho_bar, c_bar, s_bar;
    double theta_phi; /* the next iteration's rho * phi */
    /* For the vectors: v = z * v_scale; hbar = h - hbar_factor * hbar; x += x_factor * hbar;
     * h = v - h_factor * h. */
    double v_scale, hbar_factor, x_factor, h_factor;
} lsmr_state;

/* The residual decreases are known to `cycle_gain` at worst, and the residual must not be overstated. One
 * that is all rounding has no relative error to speak of. */
STEP_FUNCTION double reference_norm(const lsmr_state *state, const stopping_rule *rule) {
    const double left = state->has_right_hand_side
                            ? fmax(state->first_residual * state->first_residual, state->corrected_squares)
                            : state->first_residual * state->first_residual -
                                  (1 + rule->cycle_gain) * state->corrected_squares;
    return fmax(sqrt(fmax(left, 0.0)), rule->storage_error / rule->tolerance * state->loaded_norm);
}

/* The norm of `count` residual decreases, the last of them at iteration `end`. */
STEP_FUNCTION double norm_of_decreases(const double *decreases, int end, int count) {
    double sum = 0;
    for (int at = end > count ? end - count : 0; at < end; at++)
        sum += decreases[at % DECREASE_HISTORY];
    return sqrt(sum);
}

STEP_FUNCTION bool is_rounding(const lsmr_state *state, const stopping_rule *rule, double gradient) {
    return gradient <= fmax(rule->gradient_floor * state->loaded_norm, NOISE_VARIATION * state->noise);
}

/* A restart divides the gradient by the residual's norm, which keeps it in the range of float. */
STEP_FUNCTION double restart_divisor(double residual) {
    return residual > 0 ? residual : 1;
}

/* beta is the norm of the residual, and alpha that of the divided gradient. */
STEP_FUNCTION void begin_cycle(lsmr_state *state, const stopping_rule *rule, double alpha, double beta) {
    const double gradient = alpha * restart_divisor(beta);
    state->v_scale = state->hbar_factor = state->x_factor = state->h_factor = 0;
    if (state->phase == CONVERGED || state->phase == GAVE_UP)
        return;
    state->first_residual = beta;
    state->loaded_norm = fmax(state->loaded_norm, beta); /* a column may have changed since */
    state->corrected_squares = 0;
    state->reference = reference_norm(state, rule);
    const bool is_exact = is_rounding(state, rule, gradient);
    const double beneath_noise = state->noise > 0 ? GRADIENT_MARGIN * gradient : gradient;
    state->error = is_exact ? beneath_noise : fmax(state->error, gradient / GRADIENT_MARGIN);
    if (is_exact ||
        (state->phase == CLAIMED && gradient <= GRADIENT_MARGIN * rule->tolerance * state->reference)) {
        state->phase = CONVERGED;
        return;
    }
    if (state->iterations >= rule->max_iterations || state->restarts++ == MAX_RESTARTS ||
        !isfinite(gradient)) {
        state->phase = GAVE_UP;
        return;
    }
    state->phase = RUNNING;
    state->cycle_iterations = 0;
    state->first_gradient = state->zeta_bar = state->theta_phi = gradient;
    state->rho = state->rho_bar = state->c_bar = 1;
    state->s_bar = state->slowness = 0;
    state->v_scale = 1 / alpha;
}

/* LSMR's rotation. Gives LSQR's phi, whose square is this iteration's decrease of the squared residual. */
STEP_FUNCTION double rotate(lsmr_state *state, double theta, double rho) {
    const double theta_bar = state->s_bar * rho, rho_bar = hypot(state->c_bar * rho, theta);
    state->c_bar *= rho / rho_bar;
    state->s_bar = theta / rho_bar;
    state->hbar_factor = theta_bar * rho / (state->rho * state->rho_bar);
    state->x_factor = state->c_bar * state->zeta_bar / (rho * rho_bar);
    state->h_factor = theta / rho;
    state->zeta_bar *= -state->s_bar;
    state->rho = rho;
    state->rho_bar = rho_bar;
    const double phi = state->theta_phi / rho;
    state->theta_phi = theta * phi;
    return phi;
}

/* Each time a long restart cycle has doubled, asks how long it would take at the pace of its second half. */
STEP_FUNCTION bool is_hopeless(lsmr_state *state, const stopping_rule *rule) {
    const int done = state->cycle_iterations;
    if ((done & (done - 1)) != 0)
        return false;
    const double gradient = fabs(state->zeta_bar), gained = log(state->milestone / gradient);
    state->milestone = gradient;
    return done >= LONG_CYCLE &&
           gained * rule->horizon < log(state->error / (rule->tolerance * state->reference)) * done / 2;
}

/* The recent decreases estimate the error once they shrink. An earlier restart cycle has shown how slowly
 * they may do so, and so how many must be looked at. */
STEP_FUNCTION lsmr_phase judge_iteration(lsmr_state *state, const stopping_rule *rule,
                                         const double *decreases) {
    const int done = state->cycle_iterations;
    const int window = (int)smaller(1 + larger(done, state->longest_cycle) / 4, DECREASE_HISTORY / 2);
    const double recent = norm_of_decreases(decreases, done, window), gradient = fabs(state->zeta_bar);
    const double target = rule->tolerance * state->reference;
    const double before = norm_of_decreases(decreases, done - window, window);
    state->error = recent;
    state->pace = done >= 2 * window ? log10(before / recent) / window : INFINITY;
    const bool has_stalled = fabs(state->c_bar) < STALLED_COSINE;
    const bool merits_restart =
        gradient <= rule->stall * state->first_gradient && GRADIENT_MARGIN * gradient > target;
    if (has_stalled && !merits_restart && gradient <= rule->noise * state->reference)
        state->noise = gradient;
    if (is_rounding(state, rule, gradient) ||
        (has_stalled && gradient <= NULL_SINGULAR_VALUE * norm_of_decreases(decreases, done, 1))) {
        state->error = gradient;
        return CLAIMED;
    }
    const bool is_small = recent <= fmax(target, rule->cycle_gain * sqrt(state->corrected_squares));
    if ((is_small && done >= 2 * window && 2 * recent <= before) ||
        gradient <= (has_stalled ? rule->stall : rule->collapse) * state->first_gradient)
        return recent <= target ? CLAIMED : CYCLE_OVER;
    if (is_hopeless(state, rule))
        return GAVE_UP;
    return state->iterations < rule->max_iterations && isfinite(recent) ? RUNNING : CYCLE_OVER;
}

STEP_FUNCTION void advance_cycle(lsmr_state *state, const stopping_rule *rule, double theta, double rho,
                                 double *decreases) {
    state->v_scale = state->hbar_factor = state->x_factor = state->h_factor = 0;
    if (state->phase != RUNNING)
        return;
    state->iterations++;
    if (rho <= rule->null_pivot) {
        state->error = fabs(state->zeta_bar);
        state->phase = CLAIMED;
        return;
    }
    const double phi = rotate(state, theta, rho);
    decreases[state->cycle_iterations++ % DECREASE_HISTORY] = phi * phi;
    state->corrected_squares += phi * phi;
    state->reference = reference_norm(state, rule);
    if (state->cycle_iterations == 3)
        state->slowness = decreases[2] / decreases[1];
    if (state->cycle_iterations >= 4)
        state->slowness = norm_of_decreases(decreases, state->cycle_iterations, 2) /
                          norm_of_decreases(decreases, state->cycle_iterations - 2, 2);
    state->phase = judge_iteration(state, rule, decreases);
    if (state->phase == RUNNING)
        state->v_scale = 1 / theta;
    else
        state->longest_cycle = (int)larger(state->longest_cycle, state->cycle_iterations);
}

#endif
