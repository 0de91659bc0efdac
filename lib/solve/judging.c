/* When LSMR should stop, turn to a stronger preconditioner, or give up. */
#include "solve/state.h"

#include <float.h>

enum {
    DIAGONAL_ITERATIONS = 6,     /* in a leg, before multigrid is considered */
    MULTIGRID_ITERATIONS = 16,   /* likewise, before elimination is */
    TOLERABLE_ITERATIONS = 85,   /* in all, with multigrid */
    ELIMINATION_ITERATIONS = 30, /* what elimination costs at the least */
    LEAST_HORIZON = 10000        /* no column is called hopeless for want of a higher --max-iter */
};

/* Falls that shrink less than this in two iterations mark an ill-connected panel. */
static const double SLOW_CONVERGENCE = 0.3;

/* A factor magnifies the rounding that lies in the null space, so its legs are short. */
stopping_rule rule_for(const solve_options *options, bool in_float, preconditioning method,
                       preconditioning tried) {
    const bool is_factored = method == BY_ELIMINATION;
    return (stopping_rule){
        .tolerance = options->tolerance,
        .storage_error = options->precision == FEREG_SINGLE ? FLT_EPSILON / 4 : SOLVER_ROUNDING,
        .gradient_floor = SOLVER_ROUNDING,
        .noise = is_factored ? 1e-7 : 0,
        .leg_gain = in_float ? 1e-3 : 1e-11,
        .collapse = in_float ? 1e-4 : (is_factored ? 1e-6 : 1e-12),
        .stall = in_float ? 1e-4 : (is_factored ? 0.3 : 1e-8),
        .null_pivot = in_float ? 1e-5 : 1e-8,
        .max_iterations = options->max_iterations,
        .horizon = tried == BY_ELIMINATION ? fmax(options->max_iterations, LEAST_HORIZON) : INFINITY};
}

bool needs_more_than(preconditioning tried, const lsmr_state *state, double tolerance) {
    if (tried == BY_DIAGONAL)
        return state->leg_iterations >= DIAGONAL_ITERATIONS && state->slowness > SLOW_CONVERGENCE;
    if (tried != BY_MULTIGRID || state->leg_iterations < MULTIGRID_ITERATIONS)
        return false;
    const double digits_left = log10(relative_error(state) / tolerance);
    return digits_left >
           state->pace * (double)larger(TOLERABLE_ITERATIONS - state->iterations, ELIMINATION_ITERATIONS);
}

const char *advice_on_convergence(const column_facts *facts, const solve_options *options) {
    if (facts->iterations >= options->max_iterations)
        return "raise --max-iter or --tol";
    if (options->precision != FEREG_DOUBLE && !facts->multigrid)
        return "use --precision double";
    return "more iterations would not help, as the fixed effects are too nearly collinear or the weights too "
           "unequal: leave out an effect or a slope, or raise --tol";
}
