/* Newton's method for a likelihood is iteratively reweighted least squares (McCullagh and Nelder, Generalized
 * Linear Models, 1989, section 2.5). With the linear predictor eta, and each row's score s and information w,
 * a step regresses the working outcome
 *
 *     z = eta - offset + s / w
 *
 * on the regressors and effects under the weights w, and takes the offset plus the fitted values as the next
 * eta. So the effects themselves are never needed. Their span does not depend on the weights, so each
 * regression starts from the last one's demeaned columns, as in Correia, Guimarães and Zylkin (2020), Fast
 * Poisson estimation with high-dimensional fixed effects, Stata Journal 20.
 *
 * A step's *move* is its root mean square under w. The square of the move is about the decrease in the
 * deviance, and about the size of the next move, so that is as accurate as the next regression needs to be.
 *
 * Where the likelihood has no maximum, the eta of separated rows keeps moving outward while their weight
 * vanishes. Such rows are said to *run away*. */
#include "methods/glm/reweighting.h"

#include "base/error.h"
#include "methods/glm/separation.h"

#include <float.h>
#include <math.h>

enum {
    USUAL_ITERATIONS = 10,
    MAX_ITERATIONS = 200,
    MAX_HALVINGS = 40,
    MAX_STALLS = 50,
    RUNAWAY_ITERATIONS = 3
};

/* The covariance has the weights from before the last move. In a sample this small, one light row can carry a
 * coefficient's variance, so a move that was not quite nil is followed by another. */
enum { FEW_ROWS = 10000 };

static const double LOOSEST_TOLERANCE = 1e-3;

/* No row's information is let fall below this share of what it is in a model with only a constant. */
static const double LEAST_INFORMATION = 1e-30;

/* Rows that move outward count as running away once their squared moves, weighted and summed, are under this
 * share of a usual row's information. In float, rounding stops them sooner. An outlier moves outward too,
 * until its share is about the regressor's usual size over its own, so it takes a smaller share to blame a
 * regressor. */
static const double RUNAWAY_SHARE = 1e-5, RUNAWAY_SHARE_OF_TERM = 1e-8, RUNAWAY_SHARE_IN_SINGLE = 1e-2;

typedef struct {
    const estimate_request *asked;
    likelihood_fit *fit;
    fereg_error *error;
    engine *on;
    scope *owner; /* of the flags of the rows that run away */
    doubles offset, working, change, weight, direction;
    double usual_information;

    solve_options solving; /* of the next regression */
    double moves[MOVE_SUMS], weighed[WEIGHED_SUMS];
    double *coefficients, *coefficient_moves; /* of the iteration before */
    int stalls, runaways;                     /* iterations in a row */
} newton;

/* Scales Poisson's means to each effect's sums in turn, at far less cost than the regressions it saves. */
static void scale_to_sums(const newton *work, doubles means) {
    const prepared_problem *prepared = work->asked->prepared;
    const int effects = work->asked->problem->effect_count;
    const observed_rows seen = work->fit->seen;
    RUN(work->on, fill_doubles, seen.rows, means, work->fit->mean);
    for (int turn = 0; turn < effects; turn++) {
        const device_factor levels =
            prepared_levels(prepared, (prepared_major_effect(prepared) + turn) % effects);
        scope scratch = {work->on};
        const doubles factors = sum_by_level(&scratch, levels, seen.outcome, seen.weight, seen.rows);
        RUN(work->on, divide_sums, levels.range, factors,
            sum_by_level(&scratch, levels, means, seen.weight, seen.rows));
        RUN(work->on, gather_doubles, seen.rows, factors, means, means, levels.of_row);
        release_scope(&scratch);
    }
}

/* Newton's steps take the observed information, raised where it is tiny beside the score. The covariance
 * takes the expected information, or Stata's the observed one, raised no more than rounding demands. */
static void move_and_weigh(newton *work, double multiple, bool is_for_covariance) {
    const observed_rows seen = work->fit->seen;
    const bool is_expected =
        is_for_covariance && !work->asked->options->conventions.uses_observed_information;
    SUM_OVER_ROWS(work->on, weigh_rows, seen.rows, work->weighed, seen, work->fit->log_outcome,
                  work->fit->eta, work->direction, multiple, work->offset, work->working,
                  LEAST_INFORMATION * work->usual_information, is_for_covariance ? 1e14 : 1e6, is_expected,
                  work->weight, work->change);
}

/* The information of all rows under a constant alone. */
static double total_information(const newton *work) {
    return work->usual_information * work->fit->weight_sum;
}

static double deviance_slack(const newton *work) {
    return work->asked->solving.tolerance * (work->fit->deviance + total_information(work));
}

static double size_of_move(const newton *work) {
    return sqrt(work->moves[MOVE_SQUARES] / total_information(work));
}

/* Halves the step until the deviance is finite and, but for the regression's error, has not risen. */
static fereg_status take_step(newton *work, bool *is_whole) {
    likelihood_fit *fit = work->fit;
    const double bound = fit->deviance + deviance_slack(work);
    for (int halvings = 0; halvings <= MAX_HALVINGS; halvings++) {
        move_and_weigh(work, halvings == 0 ? 1 : -ldexp(1, -halvings), false);
        const double deviance = work->weighed[WEIGHED_DEVIANCE];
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
        const double variance =
            prepared_column_facts(last->columns[j].values)->centred_ss / total_information(work);
        const double move = fabs(last->coefficients[j] - work->coefficients[j]);
        if (move > 0.7 * work->coefficient_moves[j] && move * sqrt(variance) > 1e-6)
            work->fit->runaway_term = last->columns[j].name;
        work->coefficients[j] = last->coefficients[j];
        work->coefficient_moves[j] = move;
    }
}

/* The iterations end when the move is within the solver's error, or when only runaway rows still move. Rows
 * of little weight hardly show in the move, so those that still change are counted as well. */
static bool has_ended(newton *work, double move, bool is_accurate) {
    likelihood_fit *fit = work->fit;
    const double *moves = work->moves, information = total_information(work);
    const double noise =
        work->asked->solving.tolerance * fmax(1, sqrt(fit->last.outcome_squares / information));
    const double share = work->solving.precision == FEREG_SINGLE                  ? RUNAWAY_SHARE_IN_SINGLE
                         : fit->runaway_term && fit->seen.family != FEREG_POISSON ? RUNAWAY_SHARE_OF_TERM
                                                                                  : RUNAWAY_SHARE;
    const bool is_converged = is_accurate && move < 10 * noise;
    const bool runs_away = is_accurate && moves[MOVE_RUNAWAY_ROWS] > 0 && moves[MOVE_UNSETTLED_ROWS] == 0 &&
                           moves[MOVE_RUNAWAY_SQUARES] < share * information / (double)fit->seen.rows;
    work->stalls = is_converged ? work->stalls + 1 : 0;
    work->runaways = runs_away ? work->runaways + 1 : 0;
    if (work->runaways == RUNAWAY_ITERATIONS) {
        fit->runaway_rows = (int64_t)moves[MOVE_RUNAWAY_ROWS];
        return true;
    }
    fit->unsettled_rows = is_converged ? (int64_t)(moves[MOVE_UNSETTLED_ROWS] + moves[MOVE_RUNAWAY_ROWS]) : 0;
    if (work->stalls == 1 && fit->seen.rows < FEW_ROWS && move > noise / 100)
        return false;
    return is_converged && (fit->unsettled_rows == 0 || work->stalls == MAX_STALLS);
}

/* Before the first regression eta is no point of the model, so any finite deviance improves on it. */
static fereg_status start_regressions(newton *work) {
    likelihood_fit *fit = work->fit;
    move_and_weigh(work, 0, false);
    fit->deviance = INFINITY;
    work->solving = work->asked->solving;
    work->solving.tolerance = fmax(work->solving.tolerance, LOOSEST_TOLERANCE);
    TRY(weighted_fit_open(&fit->last, work->asked, work->weight, work->change, work->solving.precision,
                          work->error));
    work->coefficients = algebra_alloc(&fit->last.memory, fit->last.count, sizeof(double));
    work->coefficient_moves = algebra_alloc(&fit->last.memory, fit->last.count, sizeof(double));
    return fit->last.memory.failed ? FAIL_NO_MEMORY(work->error) : FEREG_OK;
}

/* A row's eta takes on the rounding of its s / w, which moves the deviance by s times that. */
static bool swamps_float(const newton *work) {
    return work->solving.precision == FEREG_SINGLE &&
           FLT_EPSILON / 2 * work->weighed[WEIGHED_SQUARES] > deviance_slack(work);
}

/* Rows that have long run away make the weights differ by more than the solver can follow. */
static fereg_status solve_weighted(newton *work, const solve_options *options) {
    const fereg_status status =
        weighted_fit_solve(&work->fit->last, options, false, work->direction, work->error);
    if (status != FEREG_NOT_CONVERGED || work->fit->iterations < USUAL_ITERATIONS ||
        work->moves[MOVE_RUNAWAY_ROWS] == 0)
        return status;
    return FAIL(work->error, status,
                "the fit did not converge: the model seems to separate %.0f or more rows, whose outcome it "
                "predicts ever better; use fewer effects or slopes",
                work->moves[MOVE_RUNAWAY_ROWS]);
}

static fereg_status iterate(newton *work, bool *is_done) {
    likelihood_fit *fit = work->fit;
    const double finest = work->asked->solving.tolerance;
    fit->iterations++;
    TRY(solve_weighted(work, &work->solving));
    *is_done = fit->last.lost != NULL;
    if (*is_done)
        return FEREG_OK;
    SUM_OVER_ROWS(work->on, find_direction, fit->seen.rows, work->moves, fit->seen, fit->eta, work->offset,
                  work->working, work->change, work->weight, work->direction, fmax(1e-3, 1e4 * finest));
    bool is_whole = false;
    TRY(take_step(work, &is_whole));
    watch_coefficients(work);

    const double move = size_of_move(work);
    *is_done = has_ended(work, move, is_whole && work->solving.tolerance == finest && fit->iterations > 1);
    /* Runaway rows are lost on a loose solve, as their weights shrink. */
    const double wanted = move < 1e-3 || !is_whole ? finest : fmin(LOOSEST_TOLERANCE, move * move / 10);
    work->solving.tolerance = fit->last.is_ill_conditioned ? finest : fmax(finest, wanted);
    if (*is_done)
        return FEREG_OK;
    if (swamps_float(work))
        return FAIL(work->error, FEREG_BAD_DATA,
                    "some outcomes are too far from their fitted means for float; use --precision mixed");
    return weighted_fit_update(&fit->last, work->weight, work->change, work->error);
}

/* One more regression, unless the last had the covariance's weights already. A row that the model finds all
 * but impossible swells the outcome's norm, to which the tolerance is relative. */
static fereg_status weigh_for_covariance(newton *work) {
    likelihood_fit *fit = work->fit;
    if (fit->last.lost || (fit->seen.family != FEREG_PROBIT && work->weighed[WEIGHED_RAISED_ROWS] == 0))
        return FEREG_OK;
    const double squares_before = work->weighed[WEIGHED_SQUARES];
    move_and_weigh(work, 0, true);
    solve_options options = work->asked->solving;
    if (options.precision != FEREG_SINGLE)
        options.tolerance =
            fmax(fmin(options.tolerance, 1e-12),
                 options.tolerance * fmin(1, sqrt(squares_before / work->weighed[WEIGHED_SQUARES])));
    TRY(weighted_fit_update(&fit->last, work->weight, work->change, work->error));
    return solve_weighted(work, &options);
}

static fereg_status converge(newton *work) {
    likelihood_fit *fit = work->fit;
    const int last_allowed = fit->iterations + MAX_ITERATIONS;
    work->stalls = work->runaways = 0;
    for (bool is_done = false; !is_done;) {
        if (fit->iterations == last_allowed)
            return FAIL(
                work->error, FEREG_NOT_CONVERGED,
                "the fit did not converge: after %d iterations the linear predictor still moves by %.2g",
                fit->iterations, size_of_move(work));
        TRY(iterate(work, &is_done));
    }
    return FEREG_OK;
}

/* The corrected coefficients are not the best, so the first step to them may raise the deviance. */
static fereg_status refit_effects(newton *work, coefficient_correction *correct) {
    likelihood_fit *fit = work->fit;
    move_and_weigh(work, 0, true);
    TRY(correct(fit, work->weight, work->error));
    if (fit->last.lost)
        return FEREG_OK;
    move_and_weigh(work, 0, false);
    TRY(weighted_fit_update(&fit->last, work->weight, work->change, work->error));
    fit->deviance = INFINITY;
    work->solving.tolerance =
        fmax(work->solving.tolerance, fit->last.is_ill_conditioned ? 0 : LOOSEST_TOLERANCE);
    const int64_t runaway_rows = fit->runaway_rows; /* those that `runs_away` flags */
    TRY(converge(work));
    fit->runaway_rows = runaway_rows;
    fit->runaway_term = NULL;
    return FEREG_OK;
}

/* In float, rounding stops the rows while they still carry weight, so they may only be slow. */
static fereg_status flag_runaways(newton *work) {
    likelihood_fit *fit = work->fit;
    if (work->solving.precision == FEREG_SINGLE)
        return FAIL(work->error, FEREG_BAD_DATA,
                    "float cannot tell whether some rows are separated; use --precision mixed");
    fit->runs_away = new_ints(work->owner, fit->seen.rows);
    RUN(work->on, flag_runaways, fit->seen.rows, fit->seen, fit->eta, work->direction, fit->runs_away);
    return engine_check(work->on, work->error);
}

static fereg_status run_newton(newton *work, coefficient_correction *correct) {
    likelihood_fit *fit = work->fit;
    if (fit->seen.family == FEREG_POISSON)
        scale_to_sums(work, fit->eta);
    RUN(work->on, start_predictor, fit->seen.rows, fit->seen, fit->eta);
    TRY(start_regressions(work));
    TRY(converge(work));
    if (fit->last.lost)
        return FEREG_OK;
    if (fit->runaway_rows > 0) {
        TRY(flag_runaways(work));
        if (fit->runaway_term || separation_of(work->asked->options) == SEPARATION_ALL)
            return FEREG_OK;
    }
    if (correct)
        TRY(refit_effects(work, correct));
    return weigh_for_covariance(work);
}

static newton begin_newton(const estimate_request *asked, likelihood_fit *fit, scope *scratch,
                           fereg_error *error) {
    const number_source *offset = asked->problem->offset;
    const int64_t rows = fit->seen.rows;
    newton work = {asked, fit, error, .on = scratch->on};
    work.offset = offset ? prepared_upload(scratch, asked->prepared, offset) : (doubles){0};
    work.working = zero_doubles(scratch, rows);
    work.direction = zero_doubles(scratch, rows);
    work.change = new_doubles(scratch, rows);
    work.weight = new_doubles(scratch, rows);
    work.usual_information = fit->seen.family == FEREG_POISSON ? fit->mean : fit->mean * (1 - fit->mean);
    return work;
}

fereg_status maximise_likelihood(const estimate_request *asked, likelihood_fit *fit,
                                 coefficient_correction *correct, scope *owner, fereg_error *error) {
    scope scratch = {owner->on};
    newton work = begin_newton(asked, fit, &scratch, error);
    work.owner = owner;
    const fereg_status status = run_newton(&work, correct);
    release_scope(&scratch);
    return status;
}

/* ---- A constant beside the offset ---- */

/* A regression on a constant is the weighted mean of the working outcome. */
static double mean_of_working_outcome(const newton *work) {
    const int64_t rows = work->fit->seen.rows;
    return sum_of_products(work->on, work->change, work->weight, rows) /
           sum_of_products(work->on, work->weight, (doubles){0}, rows);
}

/* It starts from the mean of the full model's working outcome. */
static fereg_status fit_constant(newton *work, doubles eta) {
    likelihood_fit *fit = work->fit;
    const int64_t rows = fit->seen.rows;
    move_and_weigh(work, 0, false);
    double step = mean_of_working_outcome(work);
    RUN(work->on, gather_doubles, rows, .raw = work->offset, .out = eta);
    fit->eta = eta;
    for (fit->deviance = INFINITY; fit->iterations < MAX_ITERATIONS; fit->iterations++) {
        bool is_whole = false;
        RUN(work->on, fill_doubles, rows, work->direction, step);
        TRY(take_step(work, &is_whole));
        const double constant =
            download_double(work->on, eta, 0) - download_double(work->on, work->offset, 0);
        step = mean_of_working_outcome(work) - constant;
        if (fabs(step) < DOUBLE_TOLERANCE)
            return FEREG_OK;
    }
    return FAIL(work->error, FEREG_NOT_CONVERGED,
                "the fit of a constant alone did not converge; look for extreme values in the offset");
}

fereg_status find_null_deviance(const estimate_request *asked, const likelihood_fit *fit, double *deviance,
                                fereg_error *error) {
    likelihood_fit alone = *fit;
    alone.iterations = 0;
    scope scratch = {prepared_engine(asked->prepared)};
    newton work = begin_newton(asked, &alone, &scratch, error);
    const fereg_status status = fit_constant(&work, new_doubles(&scratch, fit->seen.rows));
    *deviance = alone.deviance;
    release_scope(&scratch);
    return status;
}
