/* Removes the fixed effects from columns by LSMR (Fong and Saunders, "LSMR: an iterative algorithm for
 * sparse least-squares problems", SIAM Journal on Scientific Computing 33(5), 2011).
 *
 * M projects out the effect with the most parameters exactly, and D holds the other effects
 * (device/sweep.h). With A = M D, a column y is demeaned by solving
 *
 *     minimise |M y - A x|    over x
 *
 * and keeping the residual. The preconditioner is at first the diagonal of A'A. An iteration is one sweep
 * over the rows, which up to 16 columns share. The scalars stay on the back end, in double, and the host
 * reads them only to learn whether to go on. device/steps/recurrence.h has their equations and the rule
 * for stopping.
 *
 * Restarts. The gradient is kept by a recurrence, which can drift from the truth. A *restart* takes x out
 * of the column, forms the true residual and gradient in double, and begins LSMR again from there. The
 * iterations between two restarts are a *restart cycle*.
 *
 * Single precision. Past the accuracy that its arithmetic can reach, LSMR feeds rounding into the null
 * space of A and diverges. So in float each restart cycle is asked for only three digits, as in iterative
 * refinement. On an ill-connected panel the projection cancels most digits of the gathered sums, so there
 * the iterations move to double.
 *
 * Hard panels. A stronger preconditioner (precondition/) is built only once the last has proved slow:
 *
 *     multigrid      if the residual decreases still shrink slowly at iteration 6
 *     elimination    if, 16 iterations later, the pace points to over 85 in all
 *
 * If after that the pace of a long restart cycle points to over 10,000 iterations, and to more than
 * --max-iter allows, the model is singular as far as double can tell, and the column is given up.
 *
 * From the third iteration on, a panel that looks slow also has its equal groups merged, so that iterations
 * sweep fewer rows (precondition/merged_groups.c). */
#include "solve/dummies/dummies.h"

#include <assert.h>
#include <float.h>

/* ---- When to stop, turn to a stronger preconditioner, or give up ---- */

enum {
    DIAGONAL_ITERATIONS = 6,     /* in a restart cycle, before multigrid is considered */
    MULTIGRID_ITERATIONS = 16,   /* likewise, before elimination is */
    TOLERABLE_ITERATIONS = 85,   /* in all, with multigrid */
    ELIMINATION_ITERATIONS = 30, /* what elimination costs at the least */
    LEAST_HORIZON = 10000        /* no column is called hopeless for want of a higher --max-iter */
};

/* Residual decreases that shrink less than this in two iterations mark an ill-connected panel. */
static const double SLOW_CONVERGENCE = 0.3;

/* At this rate over a dozen iterations are to come, and to merge equal groups costs about two. */
static const double WORTH_MERGING = 0.1;

/* `tried` is the last method that was built, or was found not to suit. A Cholesky factor magnifies the
 * rounding that lies in the null space, so its restart cycles are short. */
static stopping_rule rule_for(const solve_options *options, bool in_float, preconditioning method,
                              preconditioning tried) {
    const bool is_factored = method == BY_ELIMINATION;
    return (stopping_rule){
        .tolerance = options->tolerance,
        .storage_error = options->precision == FEREG_SINGLE ? FLT_EPSILON / 4 : SOLVER_ROUNDING,
        .gradient_floor = SOLVER_ROUNDING,
        .noise = is_factored ? 1e-7 : 0,
        .cycle_gain = in_float ? 1e-3 : 1e-11,
        .collapse = in_float ? 1e-4 : (is_factored ? 1e-6 : 1e-12),
        .stall = in_float ? 1e-4 : (is_factored ? 0.3 : 1e-8),
        .null_pivot = in_float ? 1e-5 : 1e-8,
        .max_iterations = options->max_iterations,
        .horizon = tried == BY_ELIMINATION ? fmax(options->max_iterations, LEAST_HORIZON) : INFINITY};
}

static double relative_error(const lsmr_state *state) {
    return state->reference > 0 ? fmin(state->error / state->reference, 1) : 0;
}

static bool needs_more_than(preconditioning tried, const lsmr_state *state, double tolerance) {
    if (tried == BY_DIAGONAL)
        return state->cycle_iterations >= DIAGONAL_ITERATIONS && state->slowness > SLOW_CONVERGENCE;
    if (tried != BY_MULTIGRID || state->cycle_iterations < MULTIGRID_ITERATIONS)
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

/* ---- The loop, for a block of columns ---- */

enum {
    LEVEL_VECTORS = 7,         /* p, z, h, hbar and x, and about two for the preconditioner */
    FLOAT_SUM_ITERATIONS = 32, /* in one restart cycle, before arithmetic moves to double */
    ITERATIONS_PER_CHECK = 3,  /* where an iteration takes less time than to read the states */
    VALUES_WORTH_A_CHECK = 8 << 20
};

typedef struct {
    prepared_problem *prepared;
    within_column *const *columns;
    const solve_options *options;
    scope memory;
    sweep_pass pass;
    collect_gradient_step gradient;
    advance_scalars_step scalars;
    advance_vectors_step vectors;
    preconditioning method;
    lsmr_state seen[BLOCK_COLUMNS];
    double timed_seconds;
    int timed_iterations;
} block_solver;

size_t bytes_to_solve(const prepared_problem *prepared, int count) {
    const sweep_matrix *matrix = &prepared->matrix;
    if (matrix->minor_count == 0)
        return 0;
    const sweep_shape shape = prepared->on->calls.shape_sweep(prepared->on, matrix, count);
    const int64_t length = (int64_t)matrix->entries * shape.stride * LEVEL_VECTORS +
                           scattered_length(matrix, shape) + straddle_length(matrix, shape) +
                           (int64_t)(DECREASE_HISTORY + 256) * count;
    return (size_t)length * sizeof(double);
}

static void allocate_vectors(block_solver *solver, bool in_float) {
    scope *memory = &solver->memory;
    const sweep_matrix *matrix = &solver->prepared->matrix;
    sweep_pass *pass = &solver->pass;
    const int count = pass->block.count;
    const int64_t length = (int64_t)matrix->entries * pass->shape.stride;
    pass->scattered = as_reals(zero_doubles(memory, scattered_length(matrix, pass->shape)));

    advance_vectors_step *vectors = &solver->vectors;
    reals *each[] = {&vectors->p, &vectors->z, &vectors->h, &vectors->hbar};
    for (size_t i = 0; i < COUNT_OF(each); i++)
        *each[i] = (reals){zero_doubles(memory, length).at, in_float};
    vectors->x = zero_doubles(memory, length);
    vectors->shape = pass->shape;
    vectors->states = new_records(memory, count, sizeof(lsmr_state));
    engine_zero(memory->on, vectors->states.at, (size_t)count * sizeof(lsmr_state));

    solver->gradient.squares = pass->squares;
    solver->gradient.inverse_diagonal = solver->prepared->inverse_diagonal;
    solver->gradient.entries = matrix->entries;

    solver->scalars.states = vectors->states;
    solver->scalars.products = new_accumulator(memory, count, walks_over(matrix->entries) * count);
    solver->scalars.squares = pass->squares;
    solver->scalars.decreases = new_doubles(memory, (int64_t)DECREASE_HISTORY * count);
}

static int longest_cycle(const block_solver *solver) {
    int longest = 0;
    for (int j = 0; j < solver->pass.block.count; j++)
        longest = (int)larger(longest, solver->seen[j].cycle_iterations);
    return longest;
}

/* On an ill-connected panel h is nearly constant within groups, and the projection cancels most of its
 * digits. */
static bool sums_outgrow_float(const block_solver *solver) {
    return solver->vectors.h.is_float &&
           (solver->prepared->needed > BY_DIAGONAL || longest_cycle(solver) >= FLOAT_SUM_ITERATIONS);
}

/* Just before a restart, which writes the vectors anew, but for the columns that pad h and p. */
static void move_to_double(block_solver *solver) {
    const int64_t length = (int64_t)solver->prepared->matrix.entries * solver->pass.shape.float_stride;
    advance_vectors_step *vectors = &solver->vectors;
    engine_zero(solver->prepared->on, vectors->h.at, (size_t)length * sizeof(float));
    engine_zero(solver->prepared->on, vectors->p.at, (size_t)length * sizeof(float));
    vectors->p.is_float = vectors->z.is_float = vectors->h.is_float = vectors->hbar.is_float = false;
}

/* A restart needs every row. An iteration needs only A'A, which fewer may give, though with more rounding
 * than float can spare. */
static const sweep_matrix *matrix_for(const block_solver *solver, bool is_restart) {
    const prepared_problem *prepared = solver->prepared;
    const bool merges = !is_restart && prepared->inverse && !solver->vectors.h.is_float;
    return merges ? preconditioner_matrix(prepared->inverse) : &prepared->matrix;
}

static void sweep(block_solver *solver, bool is_restart, reals gathered) {
    prepared_problem *prepared = solver->prepared;
    const sweep_matrix *matrix = matrix_for(solver, is_restart);
    sweep_pass *pass = &solver->pass;
    pass->shape = prepared->on->calls.shape_sweep(prepared->on, matrix, pass->block.count);
    pass->is_restart = is_restart;
    pass->gathered = gathered;
    pass->scattered.is_float = gathered.is_float;
    if (is_restart && solver->columns[0]->dummy.term) /* which has kept no earlier correction */
        restart_dummies(prepared, solver->columns, pass->block.count, solver->vectors.x, pass);
    else
        engine_sweep(prepared->on, matrix, pass);
}

/* One pass over the rows, and all that follows from it. */
static void advance(block_solver *solver, bool is_restart, reals gathered) {
    const prepared_problem *prepared = solver->prepared;
    const advance_vectors_step *vectors = &solver->vectors;
    sweep_pass *pass = &solver->pass;
    const int64_t entries = prepared->matrix.entries;
    const int count = pass->block.count;
    if (is_restart && sums_outgrow_float(solver))
        move_to_double(solver);
    solver->scalars.rule = rule_for(solver->options, vectors->h.is_float, solver->method, prepared->needed);
    solver->gradient.is_restart = solver->scalars.is_restart = solver->vectors.is_restart = is_restart;

    sweep(solver, is_restart, gathered);
    solver->gradient.shape = pass->shape;
    solver->gradient.scattered = pass->scattered;
    solver->gradient.p = vectors->p;
    solver->gradient.z = vectors->z;
    engine_run(prepared->on, STEP_collect_gradient, &solver->gradient, entries, count);
    if (solver->method > BY_DIAGONAL) /* and so in double */
        preconditioner_apply(prepared->inverse, (doubles){vectors->p.at}, (doubles){vectors->z.at});
    RUN_2D(prepared->on, multiply_vectors, walks_over(entries), count, vectors->p, vectors->z,
           solver->scalars.products, entries, pass->shape);
    engine_run(prepared->on, STEP_advance_scalars, &solver->scalars, count, 1);
    engine_run(prepared->on, STEP_advance_vectors, vectors, entries, count);
}

/* Projecting a large correction leaves rounding along the major effect, which a factor magnifies most of all.
 * A second pass removes it. */
static void restart(block_solver *solver) {
    const prepared_problem *prepared = solver->prepared;
    sweep_pass *pass = &solver->pass;
    reals correction = as_reals(solver->vectors.x);
    if (solver->method == BY_ELIMINATION) {
        sweep(solver, true, correction);
        engine_zero(prepared->on, pass->scattered.at,
                    (size_t)scattered_length(&prepared->matrix, pass->shape) * sizeof(double));
        engine_zero(prepared->on, pass->squares.at, (size_t)pass->block.count * sizeof(double));
        correction = (reals){0};
    }
    advance(solver, true, correction);
}

/* Gives the number of columns that are still running; none once the engine has failed. */
static int read_states(block_solver *solver) {
    engine *on = solver->prepared->on;
    engine_download(on, solver->seen, solver->scalars.states.at,
                    (size_t)solver->pass.block.count * sizeof(lsmr_state));
    fereg_progress progress = {.phase = "demean", .fraction = NAN};
    int running = 0;
    for (const lsmr_state *state = solver->seen; state < solver->seen + solver->pass.block.count; state++) {
        running += state->phase == RUNNING;
        progress.iteration = (int)larger(progress.iteration, state->iterations);
        progress.error_estimate = fmax(progress.error_estimate, relative_error(state));
    }
    fereg_error seen_by_the_engine_too;
    report_progress(on->context, progress, &seen_by_the_engine_too);
    return running;
}

static bool is_slow(const block_solver *solver) {
    for (const lsmr_state *state = solver->seen; state < solver->seen + solver->pass.block.count; state++)
        if (state->phase == RUNNING &&
            needs_more_than(solver->prepared->needed, state, solver->options->tolerance))
            return true;
    return false;
}

static void merge_equal_groups(prepared_problem *prepared) {
    if (!prepared->inverse)
        prepared->inverse = preconditioner_new(prepared->on, describe_system(prepared));
}

static bool will_take_long(const block_solver *solver) {
    for (const lsmr_state *state = solver->seen; state < solver->seen + solver->pass.block.count; state++)
        if (state->phase == RUNNING && state->slowness > WORTH_MERGING)
            return !solver->vectors.h.is_float;
    return false;
}

/* Tells whether the method has changed, which calls for a restart. */
static bool adopt(block_solver *solver, preconditioning wanted) {
    prepared_problem *prepared = solver->prepared;
    if (wanted == BY_DIAGONAL)
        return false;
    merge_equal_groups(prepared);
    const preconditioning before = solver->method;
    prepared->needed = wanted;
    solver->method = preconditioner_raise(prepared->inverse, wanted);
    preconditioner_set_block(prepared->inverse, solver->pass.block.count, solver->pass.shape.stride);
    return solver->method != before;
}

/* Iterates until every column's restart cycle is over, or a change of method calls for a restart. Only
 * iterations of all columns are timed. */
static void run_restart_cycle(block_solver *solver, int running) {
    prepared_problem *prepared = solver->prepared;
    const int count = solver->pass.block.count;
    while (running > 0) {
        const bool checks_each = prepared->on->calls.device == FEREG_DEVICE_CPU ||
                                 matrix_for(solver, false)->rows * count >= VALUES_WORTH_A_CHECK;
        const double start = seconds_now();
        const int done_before = solver->seen[0].cycle_iterations;
        const bool all_run = running == count;
        for (int done = 0; done < (checks_each ? 1 : ITERATIONS_PER_CHECK); done++)
            advance(solver, false, solver->vectors.h);
        running = read_states(solver);
        if (all_run) {
            solver->timed_seconds += seconds_now() - start;
            solver->timed_iterations += solver->seen[0].cycle_iterations - done_before;
        }
        if (will_take_long(solver))
            merge_equal_groups(prepared);
        if (is_slow(solver) && adopt(solver, prepared->needed + 1))
            return;
        if (sums_outgrow_float(solver))
            return;
    }
}

static void iterate(block_solver *solver) {
    within_column *const *columns = solver->columns;
    adopt(solver, solver->prepared->needed);
    advance(solver, true, (reals){0});
    for (int running; (running = read_states(solver)) > 0;) {
        run_restart_cycle(solver, running);
        restart(solver);
    }
    for (int j = 0; j < solver->pass.block.count; j++) {
        column_facts *facts = &columns[j]->facts;
        facts->iterations = solver->seen[j].iterations;
        facts->converged = solver->seen[j].phase == CONVERGED || !isfinite(facts->centred_ss);
        facts->error_estimate = relative_error(&solver->seen[j]);
        columns[j]->reference = solver->seen[j].reference;
        facts->multigrid = solver->method > BY_DIAGONAL;
    }
    preconditioner_set_block(solver->prepared->inverse, 0, 0);
}

double solve_block(prepared_problem *prepared, within_column *const *columns, int count,
                   const solve_options *options) {
    assert(count >= 1 && count <= BLOCK_COLUMNS && options->max_iterations > 0);
    if (engine_failed(prepared->on))
        return 0;
    block_solver solver = {
        .prepared = prepared,
        .columns = columns,
        .options = options,
        .memory = {prepared->on},
        .pass = {.block = block_of_columns(columns, count),
                 .shape = prepared->on->calls.shape_sweep(prepared->on, &prepared->matrix, count)},
    };
    solver.pass.squares = zero_doubles(&solver.memory, count);
    solver.pass.straddle = new_doubles(&solver.memory, straddle_length(&prepared->matrix, solver.pass.shape));
    for (int j = 0; j < count; j++) {
        solver.scalars.loaded_norms[j] = columns[j]->loaded_norm;
        solver.scalars.has_right_hand_side[j] = columns[j]->right_hand_side.at != NULL;
        solver.gradient.right_hand_sides[j] = columns[j]->right_hand_side;
        solver.vectors.solutions[j] = columns[j]->solution;
    }
    if (prepared->matrix.minor_count == 0) {
        sweep(&solver, true, (reals){0});
        /* This waits for the back end, so that the time counts as demeaning. */
        download_double(prepared->on, solver.pass.squares, 0);
    } else {
        find_diagonal(prepared);
        allocate_vectors(&solver, options->precision != FEREG_DOUBLE);
        iterate(&solver);
    }
    release_scope(&solver.memory);
    return solver.timed_seconds / (double)larger(solver.timed_iterations, 1);
}

/* ---- All columns: first the dummies that keep no rows, and then the others ---- */

fereg_status prepared_demean(prepared_problem *prepared, within_column *const *columns, int count,
                             const solve_options *options, double *iteration_seconds, fereg_error *error) {
    assert(options->precision != FEREG_BOTH && options->tolerance > 0);
    *iteration_seconds = demean_dummies(prepared, columns, count, options);
    int left = 0;
    for (int j = 0; j < count; j++) {
        assert(columns[j]->values.is_float == (options->precision == FEREG_SINGLE));
        measure_column(prepared, columns[j]);
        left += !columns[j]->dummy.term;
    }
    for (int width; prepared->given->effect_count > 0 && left > 0; left -= width) {
        within_column *block[BLOCK_COLUMNS];
        width = block_width(prepared, left);
        for (int taken = 0; taken < width; columns++)
            if (!(*columns)->dummy.term)
                block[taken++] = *columns;
        *iteration_seconds += solve_block(prepared, block, width, options);
    }
    return engine_check(prepared->on, error);
}
