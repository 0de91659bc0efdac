/* Fits the outcome on the effects and the regressors, with a weight of 0 on the treated rows.
 *
 * The fitted value of a treated row is identified if the row's dummies, slopes and regressors are a
 * combination of those of untreated rows. That holds if and only if every combination of the design's columns
 * is predicted there without error. A *probe* is such a combination with random coefficients, and is fitted
 * as the outcome is. In a row that is not identified its residual is of the order of 1, and is under 1e-5 by
 * chance about once in 1e5 times, so two probes are used. */
#include "methods/staggered/imputation_fit.h"

#include "methods/demeaning.h"
#include "methods/linear/collinearity.h"

#include <inttypes.h>
#include <math.h>

enum { PROBES = 2 };

static const double IDENTIFIED_RESIDUAL = 1e-5;

/* A regressor may be collinear only to within its rounding. That then shows in the probes' residuals on the
 * untreated rows too, and a treated row must exceed those this many times. */
static const double PROBE_MARGIN = 30;

/* A regressor's standard deviation counts as at least this share of its mean, or its rounding would swell. */
static const double LEAST_VARIATION = 1e-8;

/* A prediction's error is of the first order in the solver's, so this fit is always in double. */
static solve_options options_of_fit(const model_fit *fit) {
    const solve_options *asked = &fit->request.solving;
    return (solve_options){FEREG_DOUBLE, fmin(asked->tolerance, MIXED_TOLERANCE), asked->max_iterations};
}

fereg_status demean_untreated(const untreated_fit *fitted, const model_column *columns, int count,
                              const solve_options *options) {
    model_fit *fit = fitted->work->fit;
    TRY(engine_check(fitted->work->arrays.on, &fit->error));
    stopwatch_lap(fit->watch, &fit->watch->seconds.estimate);
    TRY(demean_columns(fitted->effects.fork, columns, count, options, &fit->result.solver, &fit->error));
    stopwatch_lap(fit->watch, &fit->watch->seconds.demean);
    return FEREG_OK;
}

static fereg_status find_products(const untreated_fit *fitted, const model_column *columns, int count,
                                  matrix *products) {
    model_fit *fit = fitted->work->fit;
    *products = zero_matrix(&fit->scratch, count, count);
    TRY(check_memory(&fit->work));
    return multiply_columns(fitted->effects.fork, columns, count, products->cells, &fit->error);
}

static doubles regressor_at(const untreated_fit *fitted, int index) {
    return doubles_from(fitted->regressors, index * fitted->stride);
}

static void add_to(const staggered_fit *work, doubles out, double factor, doubles values, double shift) {
    if (factor != 0)
        RUN(work->arrays.on, add_shifted, work->rows, out, values, factor, shift);
}

/* ---- The fork ---- */

static void scale_weights(untreated_fit *made) {
    staggered_fit *work = made->work;
    made->weight_unit = prepared_facts(work->prepared)->weight_sum / (double)work->rows;
    if (!work->weights.at)
        return;
    made->weights = zero_doubles(&work->arrays, work->rows);
    add_to(work, made->weights, 1 / made->weight_unit, work->weights, 0);
}

static fereg_status open_fork(untreated_fit *made) {
    staggered_fit *work = made->work;
    double *is_treated = algebra_alloc(&work->fit->scratch, work->pairs.range, sizeof *is_treated);
    TRY(check_memory(&work->fit->work));
    for (int32_t pair = 0; pair < work->pairs.range; pair++)
        is_treated[pair] = is_treated_pair(work->design, pair);
    made->is_treated = upload_array(&work->arrays, is_treated, work->pairs.range);
    const doubles masked = new_doubles(&work->arrays, work->rows);
    RUN(work->arrays.on, mask_treated, work->rows, work->pairs.of_row, made->is_treated, made->weights,
        masked);
    TRY(prepared_fork(work->prepared, masked, &made->effects.fork, &work->fit->error));
    release_array(&work->arrays, masked.at);
    made->effects = extend_effects(&work->arrays, made->effects.fork);
    return FEREG_OK;
}

/* ---- The regressors, of which those that are collinear go by the rules of any other model ---- */

/* An estimation needs an outcome that varies. The true one may be constant until treatment, and has no
 * bearing on collinearity, so random numbers take its place. */
static fereg_status load_columns(const untreated_fit *fitted, model_column *columns) {
    staggered_fit *work = fitted->work;
    model_fit *fit = work->fit;
    prepared_problem *fork = fitted->effects.fork;
    memcpy(columns, fit->columns, (size_t)fit->request.column_count * sizeof *columns);
    const doubles drawn = new_doubles(&work->arrays, work->rows);
    RUN(work->arrays.on, draw_coefficients, work->rows, .out = drawn);
    TRY(prepared_store(fork, drawn, FEREG_DOUBLE, &columns->values, &fit->error));
    release_array(&work->arrays, drawn.at);
    for (int j = 1; j < fit->request.column_count; j++)
        TRY(prepared_load(fork, columns[j].source, FEREG_DOUBLE, &columns[j].values, &fit->error));
    return FEREG_OK;
}

static void add_to_probes(const staggered_fit *work, const doubles *probes, int column, doubles values) {
    const weighted_moments found = values.at ? moments_of(work, values) : (weighted_moments){1, 0};
    const bool centres = values.at && work->fit->request.problem->has_constant;
    const double size = hypot(sqrt(found.variance), (centres ? LEAST_VARIATION : 1) * found.mean);
    for (int i = 0; size > 0 && i < PROBES; i++)
        add_to(work, probes[i], random_coefficient(PROBES + (uint64_t)i, column) / size, values,
               centres ? found.mean : 0);
}

/* Forms the kept columns in all rows, as `search` has replaced them. They are predicted exactly wherever the
 * effects are, so the probes need only the others. */
static fereg_status form_regressors(untreated_fit *made, const estimation *search, column_list kept,
                                    const doubles *probes) {
    staggered_fit *work = made->work;
    algebra *memory = search->scratch;
    const int count = search->request->column_count;
    const matrix mix =
        weights_of_given(search, memory, picked_columns(memory, scaled_identity(memory, count, 1), kept));
    TRY(check_memory(search));
    made->regressor_count = kept.count;
    made->regressors = zero_doubles(&work->arrays, kept.count * made->stride);
    for (int j = 1, next = 0; j < count; j++) {
        const number_source *source = work->fit->columns[j].source;
        const doubles values = source ? prepared_upload(&work->arrays, work->prepared, source) : (doubles){0};
        for (int i = 0; i < kept.count; i++)
            add_to(work, regressor_at(made, i), CELL(mix, j, i), values, shift_of(search, j));
        if (next < kept.count && kept.at[next] == j) {
            next++;
        } else {
            add_to_probes(work, probes, j, values);
            ADD_NOTE(&work->fit->work, FEREG_NOTE, "omitted %.200s, which is collinear in the untreated rows",
                     name_of(search, j));
        }
        release_array(&work->arrays, values.at);
    }
    return FEREG_OK;
}

static fereg_status search_regressors(untreated_fit *made, estimation *search, const doubles *probes) {
    basis found;
    TRY(begin_estimation(search));
    TRY(find_independent(search, exogenous_and(search, COLUMN_ENDOGENOUS), &found));
    return form_regressors(made, search, found.kept, probes);
}

static void drop_columns(const untreated_fit *fitted, const model_column *columns, int count) {
    for (int j = 0; j < count; j++)
        prepared_drop(fitted->effects.fork, columns[j].values);
}

static fereg_status choose_regressors(untreated_fit *made, const doubles *probes) {
    model_fit *fit = made->work->fit;
    estimate_request request = fit->request;
    model_column *columns = algebra_alloc(&fit->scratch, request.column_count, sizeof *columns);
    matrix products;
    request.prepared = made->effects.fork;
    request.columns = columns;
    request.solving = options_of_fit(fit);
    TRY(check_memory(&fit->work));
    TRY(load_columns(made, columns));
    TRY(demean_untreated(made, columns + 1, request.column_count - 1, &request.solving));
    TRY(find_products(made, columns, request.column_count, &products));
    request.products = products.cells;
    estimation search = {&request, &fit->error, &fit->scratch, &fit->lasting, .texts = &fit->memory};
    const fereg_status status = search_regressors(made, &search, probes);
    end_estimation(&search);
    drop_columns(made, columns, request.column_count);
    return status;
}

/* ---- The outcome and the probes ---- */

/* Takes the effects out of the regressors and then of `targets`, and gives the products of them all. */
static fereg_status remove_effects(const untreated_fit *fitted, const doubles *targets, matrix *products) {
    model_fit *fit = fitted->work->fit;
    const int first = fitted->regressor_count, count = first + 1 + PROBES;
    const solve_options options = options_of_fit(fit);
    model_column *columns = algebra_alloc(&fit->scratch, count, sizeof *columns);
    TRY(check_memory(&fit->work));
    for (int j = 0; j < count; j++)
        columns[j] = (model_column){
            pose_values(&fitted->effects, j < first ? regressor_at(fitted, j) : targets[j - first]),
            .name = j == first ? fit->result.outcome : "the design of the untreated rows"};
    TRY(demean_untreated(fitted, columns, count, &options));
    TRY(find_products(fitted, columns, count, products));
    for (int j = 0; j < count; j++)
        subtract_fitted(&fitted->effects, columns[j].values,
                        j < first ? regressor_at(fitted, j) : targets[j - first]);
    drop_columns(fitted, columns, count);
    return FEREG_OK;
}

/* Gives the mean square that is left of each target in the untreated rows. */
static fereg_status remove_regressors(untreated_fit *made, const doubles *targets, matrix products,
                                      double *variances) {
    model_fit *fit = made->work->fit;
    algebra *memory = &fit->scratch;
    const int count = made->regressor_count;
    const basis found = find_full_basis(memory, block_of(products, 0, 0, count, count), 0);
    TRY(check_memory(&fit->work));
    if (found.kept.count < count)
        return FAIL(&fit->error, FEREG_BAD_DATA,
                    "the regressors are too nearly collinear in the untreated rows; leave one out");
    const matrix mixed = block_of(products, 0, count, count, 1 + PROBES);
    made->inverse_products = inverse_products(memory, found);
    const matrix slopes = product(memory, made->inverse_products, mixed);
    TRY(check_memory(&fit->work));
    for (int i = 0; i <= PROBES; i++) {
        double squares = CELL(products, count + i, count + i);
        for (int j = 0; j < count; j++) {
            add_to(made->work, targets[i], -CELL(slopes, j, i), regressor_at(made, j), 0);
            squares -= CELL(slopes, j, i) * CELL(mixed, j, i);
        }
        variances[i] = fmax(squares, 0) / prepared_facts(made->effects.fork)->weight_sum;
    }
    return FEREG_OK;
}

/* ---- Rows that are not identified ---- */

static int32_t count_levels_left(const untreated_fit *fitted, device_factor levels) {
    scope scratch = {fitted->work->arrays.on};
    const ints flags = zero_ints(&scratch, (int64_t)levels.range + 1);
    RUN(scratch.on, flag_weighted_levels, fitted->work->rows, levels.of_row, fitted->weights, flags);
    const int32_t count = running_total(scratch.on, flags, levels.range);
    release_scope(&scratch);
    return count;
}

static void describe_rows_left(const untreated_fit *fitted, doubles is_kept, int64_t dropped) {
    staggered_fit *work = fitted->work;
    model_fit *fit = work->fit;
    fereg_result *result = &fit->result;
    engine *on = work->arrays.on;
    const doubles outcome = prepared_upload(&work->arrays, work->prepared, fit->columns->source);
    result->outcome_mean = sum_of_products(on, fitted->weights, outcome, work->rows) /
                           sum_of_products(on, fitted->weights, (doubles){0}, work->rows);
    release_array(&work->arrays, outcome.at);
    result->dropped.no_comparison += dropped;
    result->n_obs = fit->work.observations = fit->model.rule.observations =
        fit->request.problem->weights_are_counts
            ? llround(sum_of_products(on, is_kept, work->weights, work->rows))
            : work->rows - dropped;
    for (int i = 0; i < fit->request.problem->effect_count; i++)
        ((fereg_fixed_effect *)result->fixed_effects)[i].levels =
            count_levels_left(fitted, prepared_levels(work->prepared, i));
    if (work->clusters.of_row.at)
        ((fereg_cluster *)result->clusters)->count = fit->model.rule.groups =
            count_levels_left(fitted, work->clusters);
    ADD_NOTE(&fit->work, FEREG_NOTE,
             "dropped %" PRId64 " treated row%s whose untreated outcome the untreated rows do not identify",
             dropped, dropped == 1 ? "" : "s");
}

static void drop_unidentified(untreated_fit *made, const doubles *probes, double probe_variance) {
    staggered_fit *work = made->work;
    const doubles is_kept = probes[0];
    RUN(work->arrays.on, keep_identified, work->rows, work->pairs.of_row, made->is_treated, is_kept,
        probes[1], fmax(IDENTIFIED_RESIDUAL, PROBE_MARGIN * sqrt(probe_variance)));
    const int64_t dropped =
        work->rows - llround(sum_of_products(work->arrays.on, is_kept, (doubles){0}, work->rows));
    if (dropped > 0) {
        const doubles weights = made->weights.at ? made->weights : new_doubles(&work->arrays, work->rows);
        RUN(work->arrays.on, gather_doubles, work->rows, is_kept, made->weights, .out = weights);
        made->weights = weights;
        describe_rows_left(made, is_kept, dropped);
    }
    for (int i = 0; i < PROBES; i++)
        release_array(&work->arrays, probes[i].at);
}

fereg_status fit_untreated(staggered_fit *work, untreated_fit *made) {
    model_fit *fit = work->fit;
    *made = (untreated_fit){work, .stride = divide_up(work->rows, THREAD_TILE) * THREAD_TILE,
                            .residuals = work->outcome};
    scale_weights(made);
    TRY(open_fork(made));
    const doubles targets[1 + PROBES] = {made->residuals, draw_effects(&work->arrays, work->prepared, 0),
                                         draw_effects(&work->arrays, work->prepared, 1)};
    if (fit->request.column_count > 1)
        TRY(choose_regressors(made, targets + 1));
    if (fit->request.problem->has_constant)
        add_to(work, made->residuals, -fit->result.outcome_mean, (doubles){0}, 0);
    matrix products;
    double variances[1 + PROBES];
    TRY(remove_effects(made, targets, &products));
    TRY(remove_regressors(made, targets, products, variances));
    made->variance = variances[0];
    drop_unidentified(made, targets + 1, fmax(variances[1], variances[2]));
    return engine_check(work->arrays.on, &fit->error);
}
