/* With the score s and the information w of each row, Newton's step regresses the working outcome
 * eta - offset + s / w on the model under the weights w, and takes the fitted values as the next eta -
 * offset.
 *
 * The *move* is the step's root mean square under w. Its square is about the fall in the deviance, and about
 * the next move. So that is as accurate as the next regression needs to be. */
#include "estimate/glm/reweighting.h"

#include "base/error.h"

#include <math.h>

enum { MAX_ITERATIONS = 200, MAX_HALVINGS = 40, MAX_STALLS = 50, RUNAWAY_ITERATIONS = 3 };

static const double LOOSEST_TOLERANCE = 1e-3;

/* Against the information of a row under a constant alone. */
static const double LEAST_INFORMATION = 1e-30, RUNAWAY_INFORMATION = 1e-5;

typedef struct {
    const family_model *asked;
    likelihood_fit *fit;
    fereg_error *error;
    engine *on;
    doubles offset, working, change, weight, direction;
    double usual_information;

    solve_options solving; /* of the next regression */
    double moves[MOVE_SUMS];
    double *coefficients, *coefficient_moves; /* of the iteration before */
    int stalls, runaways;                     /* iterations in a row */
} newton;

static void start_predictor(const newton *work) {
    const workspace *space = work->asked->request.space;
    const observed_rows seen = work->fit->seen;
    scope scratch = {work->on};
    coding levels = {0};
    doubles sums = {0}, rows = {0};
    if (seen.family == FEREG_POISSON && work->asked->request.problem->effect_count > 0) {
        levels = workspace_levels(space, workspace_major_effect(space));
        sums = sum_by_level(&scratch, levels, seen.outcome, (doubles){0}, seen.rows);
        rows = sum_by_level(&scratch, levels, (doubles){0}, (doubles){0}, seen.rows);
    }
    RUN(work->on, start_predictor, seen.rows, seen, levels.of_row, sums, rows, work->fit->mean,
        work->fit->eta);
    release_scope(&scratch);
}

/* Gives the deviance after the move. */
static double move_and_weigh(const newton *work, double multiple, bool is_expected) {
    const observed_rows seen = work->fit->seen;
    double deviance[1];
    SUM_OVER_ROWS(work->on, weigh_rows, seen.rows, deviance, seen, work->fit->eta, work->direction, multiple,
                  work->offset, work->working, LEAST_INFORMATION * work->usual_information, is_expected,
                  work->weight, work->change);
    return deviance[0];
}

/* Halves the step until the deviance is finite and, but for the regression's error, has not risen. */
static fereg_status take_step(newton *work, bool *is_whole) {
    likelihood_fit *fit = work->fit;
    const double bound = fit->deviance + work->asked->request.solving.tolerance *
                                             (fit->deviance + work->usual_information * fit->weight_sum);
    for (int halvings = 0; halvings <= MAX_HALVINGS; halvings++) {
        const double deviance = move_and_weigh(work, halvings == 0 ? 1 : -ldexp(1, -halvings), false);
        *is_whole = halvings == 0;
        if (isfinite(deviance) && deviance <= bound) {
            fit->deviance = deviance;
            return engine_check(work->on, work->error);
        }
    }
    return FAIL(
        work->error, FEREG_NOT_CONVERGED,
        "the fit did not converge: no step lowers the deviance in iteration %d; look for extreme values "
        "in the regressors and the offset",
        fit->iterations);
}

/* A coefficient that has a limit approaches it by ever shorter moves. */
static void watch_coefficients(newton *work) {
    const weighted_fit *last = &work->fit->last;
    work->fit->runaway_term = NULL;
    for (int j = 1; j < last->count; j++) {
        const double variance = workspace_column_facts(last->columns[j].values)->centred_ss /
                                (work->usual_information * work->fit->weight_sum);
        const double move = fabs(last->coefficients[j] - work->coefficients[j]);
        if (move > 0.7 * work->coefficient_moves[j] && move * sqrt(variance) > 1e-6)
            work->fit->runaway_term = last->columns[j].name;
        work->coefficients[j] = last->coefficients[j];
        work->coefficient_moves[j] = move;
    }
}

/* Rows of little weight hardly show in the move, so they are counted as well. */
static bool has_ended(newton *work, double move, bool is_accurate) {
    likelihood_fit *fit = work->fit;
    const double *moves = work->moves, information = work->usual_information * fit->weight_sum;
    const double noise =
        work->asked->request.solving.tolerance * fmax(1, sqrt(fit->last.outcome_squares / information));
    const bool is_still = is_accurate && move < 10 * noise;
    const bool runs_away =
        is_accurate && moves[MOVE_RUNAWAY_ROWS] > 0 && moves[MOVE_RESTLESS_ROWS] == 0 &&
        moves[MOVE_RUNAWAY_SQUARES] < RUNAWAY_INFORMATION * information / (double)fit->seen.rows;
    work->stalls = is_still ? work->stalls + 1 : 0;
    work->runaways = runs_away ? work->runaways + 1 : 0;
    if (work->runaways == RUNAWAY_ITERATIONS) {
        fit->runaway_rows = (int64_t)moves[MOVE_RUNAWAY_ROWS];
        return true;
    }
    fit->unsettled_rows = is_still ? (int64_t)(moves[MOVE_RESTLESS_ROWS] + moves[MOVE_RUNAWAY_ROWS]) : 0;
    return is_still && (fit->unsettled_rows == 0 || work->stalls == MAX_STALLS);
}

static fereg_status iterate(newton *work, bool *is_done) {
    likelihood_fit *fit = work->fit;
    const double finest = work->asked->request.solving.tolerance;
    fit->iterations++;
    TRY(weighted_fit_solve(&fit->last, &work->solving, false, work->direction, work->error));
    *is_done = fit->last.lost != NULL;
    if (*is_done)
        return FEREG_OK;
    SUM_OVER_ROWS(work->on, find_direction, fit->seen.rows, work->moves, fit->seen, fit->eta, work->offset,
                  work->working, work->change, work->weight, work->direction, fmax(1e-3, 1e4 * finest));
    bool is_whole = false;
    TRY(take_step(work, &is_whole));
    watch_coefficients(work);

    const double move = sqrt(work->moves[MOVE_SQUARES] / (work->usual_information * fit->weight_sum));
    *is_done = has_ended(work, move, is_whole && work->solving.tolerance == finest && fit->iterations > 1);
    /* Runaway rows are lost on a loose solve, as their weights fall. */
    const double wanted = move < 1e-3 || !is_whole ? finest : fmin(LOOSEST_TOLERANCE, move * move / 10);
    work->solving.tolerance = fmax(finest, wanted);
    return *is_done ? FEREG_OK : weighted_fit_update(&fit->last, work->weight, work->change, work->error);
}

/* Probit's covariance takes the expected information, so one more regression is made under that. */
static fereg_status use_expected_information(newton *work) {
    move_and_weigh(work, 0, true);
    TRY(weighted_fit_update(&work->fit->last, work->weight, work->change, work->error));
    return weighted_fit_solve(&work->fit->last, &work->asked->request.solving, false, work->direction,
                              work->error);
}

/* The first regression is at full accuracy, as it settles which regressors are collinear. The start is no
 * point of the model, so any finite deviance improves on it. */
static fereg_status run_newton(newton *work) {
    likelihood_fit *fit = work->fit;
    start_predictor(work);
    move_and_weigh(work, 0, false);
    fit->deviance = INFINITY;
    TRY(weighted_fit_open(&fit->last, work->asked, work->weight, work->change, work->solving.precision,
                          work->error));
    work->coefficients = algebra_alloc(&fit->last.memory, fit->last.count, sizeof(double));
    work->coefficient_moves = algebra_alloc(&fit->last.memory, fit->last.count, sizeof(double));
    if (fit->last.memory.failed)
        return FAIL_NO_MEMORY(work->error);
    for (bool is_done = false; !is_done;) {
        if (fit->iterations == MAX_ITERATIONS)
            return FAIL(
                work->error, FEREG_NOT_CONVERGED,
                "the fit did not converge: after %d iterations the linear predictor still moves by %.2g",
                fit->iterations,
                sqrt(work->moves[MOVE_SQUARES] / (work->usual_information * fit->weight_sum)));
        TRY(iterate(work, &is_done));
    }
    return fit->seen.family == FEREG_PROBIT && !fit->last.lost ? use_expected_information(work) : FEREG_OK;
}

fereg_status maximise_likelihood(const family_model *asked, likelihood_fit *fit, fereg_error *error) {
    const workspace *space = asked->request.space;
    const number_source *offset = asked->request.problem->offset;
    const int64_t rows = fit->seen.rows;
    scope scratch = {workspace_engine(space)};
    newton work = {asked, fit, error, scratch.on, .solving = asked->request.solving};
    work.offset = offset ? workspace_upload(&scratch, space, offset) : (doubles){0};
    work.working = zero_doubles(&scratch, rows);
    work.direction = zero_doubles(&scratch, rows);
    work.change = new_doubles(&scratch, rows);
    work.weight = new_doubles(&scratch, rows);
    work.usual_information = fit->seen.family == FEREG_POISSON ? fit->mean : fit->mean * (1 - fit->mean);
    const fereg_status status = run_newton(&work);
    release_scope(&scratch);
    return status;
}
