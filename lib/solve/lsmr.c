/* The LSMR loop for a block of columns. Its scalars live on the back end; the host only looks at them to
 * learn whether to go on. */
#include "solve/dummies/dummies.h"

#include <assert.h>

enum {
    LEVEL_VECTORS = 7,         /* p, z, h, hbar and x, and about two for the preconditioner */
    FLOAT_SUM_ITERATIONS = 32, /* in one leg, before arithmetic moves to double */
    UNWATCHED_ITERATIONS = 4,  /* between looks, where an iteration is shorter than a look */
    WATCHED_VALUES = 4 << 20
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
                           (int64_t)(FALL_HISTORY + 256) * count;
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
    solver->gradient.shape = pass->shape;

    solver->scalars.states = vectors->states;
    solver->scalars.products = new_tally(memory, count, walks_over(matrix->entries) * count);
    solver->scalars.squares = pass->squares;
    solver->scalars.falls = new_doubles(memory, (int64_t)FALL_HISTORY * count);
}

static int longest_leg(const block_solver *solver) {
    int longest = 0;
    for (int j = 0; j < solver->pass.block.count; j++)
        longest = (int)larger(longest, solver->seen[j].leg_iterations);
    return longest;
}

/* On an ill-connected panel h is nearly constant within groups, and the projection cancels most of its
 * digits. */
static bool sums_outgrow_float(const block_solver *solver) {
    return solver->vectors.h.is_float &&
           (solver->prepared->needed > BY_DIAGONAL || longest_leg(solver) >= FLOAT_SUM_ITERATIONS);
}

/* Just before a restart, which writes the vectors anew, but for the columns that pad h and p. */
static void move_to_double(block_solver *solver) {
    const int64_t length = (int64_t)solver->prepared->matrix.entries * solver->pass.shape.float_stride;
    advance_vectors_step *vectors = &solver->vectors;
    engine_zero(solver->prepared->on, vectors->h.at, (size_t)length * sizeof(float));
    engine_zero(solver->prepared->on, vectors->p.at, (size_t)length * sizeof(float));
    vectors->p.is_float = vectors->z.is_float = vectors->h.is_float = vectors->hbar.is_float = false;
}

static void sweep(block_solver *solver, bool is_restart, reals gathered) {
    solver->pass.is_restart = is_restart;
    solver->pass.gathered = gathered;
    solver->pass.scattered.is_float = gathered.is_float;
    if (is_restart && solver->columns[0]->dummy.term) /* which has kept no earlier correction */
        restart_dummies(solver->prepared, solver->columns, solver->pass.block.count, solver->vectors.x,
                        &solver->pass);
    else
        engine_sweep(solver->prepared->on, &solver->prepared->matrix, &solver->pass);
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
static int look(block_solver *solver) {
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

/* Tells whether the method has changed, which calls for a restart. */
static bool adopt(block_solver *solver, preconditioning wanted) {
    prepared_problem *prepared = solver->prepared;
    if (wanted == BY_DIAGONAL)
        return false;
    if (!prepared->inverse)
        prepared->inverse = preconditioner_new(prepared->on, describe_system(prepared));
    const preconditioning before = solver->method;
    prepared->needed = wanted;
    solver->method = preconditioner_raise(prepared->inverse, wanted);
    preconditioner_set_block(prepared->inverse, solver->pass.block.count, solver->pass.shape.stride);
    return solver->method != before;
}

/* Iterates until every column's leg is over, or a change of method calls for a restart. Only
 * iterations of all columns are timed. */
static void run_leg(block_solver *solver, int running) {
    prepared_problem *prepared = solver->prepared;
    const int count = solver->pass.block.count;
    const bool watches =
        prepared->on->calls.device == FEREG_DEVICE_CPU || prepared->facts.rows * count >= WATCHED_VALUES;
    while (running > 0) {
        const double start = seconds_now();
        const int done_before = solver->seen[0].leg_iterations;
        const bool all_run = running == count;
        for (int done = 0; done < (watches ? 1 : UNWATCHED_ITERATIONS); done++)
            advance(solver, false, solver->vectors.h);
        running = look(solver);
        if (all_run) {
            solver->timed_seconds += seconds_now() - start;
            solver->timed_iterations += solver->seen[0].leg_iterations - done_before;
        }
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
    for (int running; (running = look(solver)) > 0;) {
        run_leg(solver, running);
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
        download_double(prepared->on, solver.pass.squares,
                        0); /* waits, so that the time counts as demeaning */
    } else {
        find_diagonal(prepared);
        allocate_vectors(&solver, options->precision != FEREG_DOUBLE);
        iterate(&solver);
    }
    release_scope(&solver.memory);
    return solver.timed_seconds / (double)larger(solver.timed_iterations, 1);
}
