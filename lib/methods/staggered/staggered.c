#include "methods/staggered/staggered.h"

#include "base/text/number_text.h"
#include "frame/sample.h"
#include "solve/device_matrix.h"

#include <math.h>
#include <stdlib.h>

enum { MAX_AVERAGES = 5000 }; /* the manual states it */

/* An error that is zero in exact arithmetic comes out far below 1e-12 of the outcome's standard deviation. */
#define ROUNDING_SHARE 1e-24

bool asks_for_estimator(const model *parsed, cohort_estimator estimator) {
    return parsed->terms->cohorts && parsed->terms->cohorts->staggered.estimator == estimator;
}

fereg_status check_staggered(const model *parsed, const char *name, fereg_error *error) {
    const model_options *options = &parsed->options;
    if (options->cluster ? parsed->terms->clusters.count == 1 : options->is_vcov_implied)
        return FEREG_OK;
    return FAIL(error, FEREG_BAD_USAGE,
                "%s sums its influence functions by unit or by one-way --cluster, and takes %s", name,
                options->cluster ? "no second way" : "no other --vcov");
}

/* ---- The sample ---- */

weighted_moments moments_of(const staggered_fit *work, doubles values) {
    const double total = prepared_facts(work->prepared)->weight_sum;
    double sums[2];
    SUM_OVER_ROWS(work->arrays.on, sum_about_first, work->rows, sums, values, work->weights, work->rows);
    const double shift = sums[0] / total;
    return (weighted_moments){download_double(work->arrays.on, values, 0) + shift,
                              fabs(sums[1] / total - shift * shift)};
}

/* NULL when memory runs out. */
static const double *sum_by_pair(const staggered_fit *work, doubles values) {
    scope scratch = {work->arrays.on};
    double *sums = algebra_alloc(&work->fit->scratch, work->pairs.range, sizeof *sums);
    if (sums)
        engine_download(scratch.on, sums,
                        sum_by_level(&scratch, work->pairs, values, (doubles){0}, work->rows).at,
                        (size_t)work->pairs.range * sizeof *sums);
    release_scope(&scratch);
    return sums;
}

static fereg_status load_rows(staggered_fit *work) {
    const estimate_request *request = &work->fit->request;
    const code_source pairs = pairs_of_rows(work->design);
    work->pairs = prepared_upload_codes(&work->arrays, work->prepared, &pairs);
    work->outcome = prepared_upload(&work->arrays, work->prepared, request->listed->columns->source);
    work->weights = prepared_given_weights(&work->arrays, work->prepared);
    work->pair_rows = sum_by_pair(work, (doubles){0});
    work->pair_weights = work->weights.at ? sum_by_pair(work, work->weights) : work->pair_rows;
    const weighted_moments outcome = moments_of(work, work->outcome);
    work->fit->result.outcome_mean = outcome.mean;
    work->rounding = ROUNDING_SHARE * outcome.variance;
    TRY(engine_check(work->arrays.on, &work->fit->error));
    if (outcome.variance == 0 || !isfinite(outcome.variance))
        return FAIL(&work->fit->error, FEREG_BAD_DATA, "the outcome %s %s", work->fit->result.outcome,
                    outcome.variance == 0 ? "is constant in the rows used"
                                          : "has squares that overflow; rescale it");
    return check_memory(&work->fit->work);
}

static fereg_status choose_clusters(staggered_fit *work) {
    model_fit *fit = work->fit;
    const sample *rows = fit->request.rows;
    const int unit = work->design->unit, ways = rows->dependence.cluster_count > 0 || unit >= 0;
    fit->model.rule = (covariance_rule){ways > 0 ? FEREG_VCOV_CLUSTER : FEREG_VCOV_ROBUST, DOF_NONE,
                                        .is_linear = true, .ways = ways, .observations = fit->result.n_obs};
    if (ways == 0)
        return FEREG_OK;
    const bool is_given = rows->dependence.cluster_count > 0;
    work->clusters = is_given ? prepared_clusters(work->prepared, 0) : prepared_levels(work->prepared, unit);
    fereg_cluster *named = algebra_alloc(&fit->lasting, 1, sizeof *named);
    TRY(check_memory(&fit->work));
    *named =
        (fereg_cluster){is_given ? rows->cluster_names[0] : fit->parsed->terms->effects[unit].factor_name,
                        work->clusters.range};
    fit->result.clusters = named;
    fit->result.cluster_count = 1;
    fit->model.rule.groups = named->count;
    return check_cluster_count(&fit->work, named->name, named->count);
}

static fereg_status describe_sample(const staggered_fit *work) {
    model_fit *fit = work->fit;
    const problem *given = fit->request.problem;
    const sample_facts *facts = prepared_facts(work->prepared);
    fereg_result *result = &fit->result;
    TRY(count_observations(&fit->work));
    result->n_obs = fit->work.observations;
    fereg_fixed_effect *effects = algebra_alloc(&fit->lasting, given->effect_count, sizeof *effects);
    for (int i = 0; effects && i < given->effect_count; i++)
        effects[i] = (fereg_fixed_effect){fit->request.rows->effect_names[i], facts->effects[i].levels,
                                          .nested = facts->effects[i].nested};
    result->fixed_effects = effects;
    result->fixed_effect_count = (size_t)given->effect_count;
    result->rss = result->rmse = result->r2 = result->r2_adjusted = result->r2_within = NAN;
    result->solver.converged = true;
    return check_memory(&fit->work);
}

static fereg_status run_estimator(staggered_fit *work, fereg_status (*estimate)(staggered_fit *work)) {
    model_fit *fit = work->fit;
    TRY(describe_sample(work));
    TRY(choose_clusters(work));
    TRY(load_rows(work));
    TRY(report_progress(fit->context, (fereg_progress){.phase = "estimate", .fraction = NAN}, &fit->error));
    return estimate(work);
}

/* Once the engine has failed its sums are zeros, so its own failure is the cause of any other. */
fereg_status fit_staggered(model_fit *fit, fereg_status (*estimate)(staggered_fit *work)) {
    prepared_problem *prepared = fit->request.prepared;
    staggered_fit work = {
        fit,      staggered_choices_of(fit->parsed->terms), &fit->request.rows->state->staggered,
        prepared, prepared_facts(prepared)->rows,           .arrays = {prepared_engine(prepared)}};
    stopwatch_lap(fit->watch, &fit->watch->seconds.prepare);
    const fereg_status status = run_estimator(&work, estimate);
    release_scope(&work.arrays);
    TRY(engine_check(work.arrays.on, &fit->error));
    return status;
}

/* ---- The averages ---- */

/* The pairs of one average have the same `by` and `value`. */
typedef struct {
    int32_t pair;
    int by;
    double value; /* the time since treatment, or the place of the cohort or of the time */
} averaged_pair;

static int by_average(const void *first, const void *second) {
    const averaged_pair *a = first, *b = second;
    return a->by != b->by ? a->by - b->by : (a->value > b->value) - (a->value < b->value);
}

static averaged_pair average_of(const staggered_fit *work, int32_t pair) {
    const int32_t cohort = pair % work->design->cohorts.count, time = pair / work->design->cohorts.count;
    const double period = time_since_treatment(work->design, cohort, time);
    const int by = period < 0 ? BY_PERIOD : (int)work->asked->by;
    return (averaged_pair){pair, by, by == BY_PERIOD ? period : by == BY_COHORT ? cohort : time};
}

static const char *period_text(const staggered_fit *work, double period) {
    char text[NUMBER_TEXT_SIZE];
    write_double(text, period);
    return region_printf(&work->fit->memory, "%s", text);
}

static fereg_status name_average(const staggered_fit *work, averaged_pair of, double reference,
                                 fereg_coefficient *named) {
    const level_list *list = of.by == BY_COHORT ? &work->design->cohorts : &work->design->times;
    const char *level =
        of.by == BY_PERIOD ? period_text(work, of.value) : list->levels[(int32_t)of.value].label;
    const bool has_reference = work->asked->by == BY_PERIOD && isfinite(reference);
    fereg_term_part *part = region_alloc(&work->fit->memory, 1, sizeof *part);
    if (!level || !part)
        return FAIL_NO_MEMORY(&work->fit->error);
    *part = (fereg_term_part){list->name, level};
    *named = (fereg_coefficient){region_printf(&work->fit->memory, "%s::%s", list->name, level),
                                 .family = list->name,
                                 .level = level,
                                 .reference = has_reference ? period_text(work, reference) : NULL,
                                 .part_count = 1,
                                 .parts = part};
    return named->term && (named->reference || !has_reference) ? FEREG_OK : FAIL_NO_MEMORY(&work->fit->error);
}

static fereg_status name_averages(const staggered_fit *work, const averaged_pair *sorted, int32_t count,
                                  double reference, average_list *listed) {
    for (int32_t i = 0; i < count; i++) {
        if (i == 0 || by_average(&sorted[i - 1], &sorted[i]) != 0) {
            if (listed->count == MAX_AVERAGES)
                return FAIL(
                    &work->fit->error, FEREG_BAD_DATA,
                    "%s and %s make more than %d coefficients, which is the limit; take longer periods",
                    work->design->cohorts.name, work->design->times.name, MAX_AVERAGES);
            TRY(name_average(work, sorted[i], reference, &listed->table[listed->count++]));
        }
        listed->of_pair[sorted[i].pair] = listed->count - 1;
    }
    return FEREG_OK;
}

fereg_status list_averages(const staggered_fit *work, const bool *is_estimated, double reference,
                           average_list *listed) {
    model_fit *fit = work->fit;
    const int32_t pairs = work->pairs.range;
    averaged_pair *sorted = algebra_alloc(&fit->scratch, pairs, sizeof *sorted);
    *listed = (average_list){
        0, algebra_alloc(&fit->lasting, (int)smaller(pairs, MAX_AVERAGES), sizeof *listed->table),
        algebra_alloc(&fit->scratch, pairs, sizeof *listed->of_pair)};
    TRY(check_memory(&fit->work));
    int32_t count = 0;
    for (int32_t pair = 0; pair < pairs; pair++) {
        listed->of_pair[pair] = -1;
        if (is_estimated[pair])
            sorted[count++] = average_of(work, pair);
    }
    qsort(sorted, (size_t)count, sizeof *sorted, by_average);
    if (count == 0 || sorted[count - 1].value < 0)
        return FAIL(&fit->error, FEREG_BAD_DATA,
                    "no treated rows are left: no cohort of %s has rows with a comparison in or after its %s",
                    work->design->cohorts.name, work->design->times.name);
    return name_averages(work, sorted, count, reference, listed);
}

/* Makes the first `count` averages the coefficients of a model whose coordinates are all of them. */
static void take_as_coefficients(algebra *memory, int count, fitted_model *fitted) {
    coefficient_list *listed = &fitted->listed;
    listed->count = count;
    listed->lacks_error = algebra_alloc(memory, count, sizeof *listed->lacks_error);
    listed->to_columns = scaled_identity(memory, fitted->covariance.rows, 1);
    listed->map = listed->averaging = block_of(listed->to_columns, 0, 0, count, fitted->covariance.rows);
}

/* The ATT is no fixed combination of the coefficients, since the cohorts' weights are estimates too. */
static fereg_status report_overall(model_fit *fit, double estimate) {
    fitted_model with_overall = fit->model;
    take_as_coefficients(&fit->scratch, with_overall.covariance.rows, &with_overall);
    fereg_coefficient *overall = algebra_alloc(&fit->lasting, 1, sizeof *overall);
    TRY(check_memory(&fit->work));
    *overall = (fereg_coefficient){"ATT", .estimate = estimate};
    infer_function(&with_overall, row_of(with_overall.listed.map, fit->model.listed.count), overall);
    fit->result.combinations = overall;
    fit->result.combination_count = 1;
    return check_memory(&fit->work);
}

fereg_status report_averages(const staggered_fit *work, const average_list *listed, matrix estimates,
                             matrix covariance) {
    model_fit *fit = work->fit;
    fitted_model *fitted = &fit->model;
    fitted->covariance = covariance;
    fitted->rounding = work->rounding;
    fitted->df = INFINITY;
    fitted->listed = (coefficient_list){.table = listed->table, .intercept = -1};
    take_as_coefficients(&fit->scratch, listed->count, fitted);
    TRY(check_memory(&fit->work));
    for (int i = 0; i < listed->count; i++)
        listed->table[i].estimate = CELL(estimates, i, 0);
    TRY(infer_coefficients(fitted, reported_covariance(fitted), &fit->result));
    return report_overall(fit, CELL(estimates, listed->count, 0));
}

/* ---- The covariance ---- */

static int64_t stride_of_clusters(const influence_sum *sum) {
    return divide_up(sum->clusters, THREAD_TILE) * THREAD_TILE;
}

influence_sum begin_influences(staggered_fit *work, int count, int64_t clusters) {
    influence_sum sum = {&work->arrays, count, clusters,
                         .products = zero_doubles(&work->arrays, (int64_t)count * count)};
    if (clusters > 0)
        sum.by_cluster = new_accumulator(sum.owner, stride_of_clusters(&sum) * count, work->rows);
    return sum;
}

/* Only those on and above the diagonal are sure to be formed. */
static void add_outer_products(const influence_sum *sum, const influence_batch *batch) {
    scope scratch = {sum->owner->on};
    const doubles factor = batch->frequencies.at ? new_doubles(&scratch, batch->count) : batch->frequencies;
    if (factor.at)
        RUN(scratch.on, take_inverse_roots, batch->count, batch->frequencies, factor);
    const device_matrix values = {batch->values, sum->count, (int32_t)batch->count, batch->stride, 1};
    add_row_products(scratch.on, sum->products, values, values, factor);
    release_scope(&scratch);
}

void add_influences(const influence_sum *sum, const influence_batch *batch) {
    if (sum->clusters == 0)
        add_outer_products(sum, batch);
    else
        RUN(sum->owner->on, add_to_clusters, batch->count, batch->values, batch->cluster, sum->by_cluster,
            batch->stride, stride_of_clusters(sum), sum->count);
}

fereg_status end_influences(const staggered_fit *work, const influence_sum *sum, matrix *covariance) {
    engine *on = sum->owner->on;
    const int64_t stride = stride_of_clusters(sum);
    if (sum->clusters > 0)
        add_outer_products(sum, &(influence_batch){sum->clusters,
                                                   fold_accumulator(on, sum->by_cluster, stride * sum->count),
                                                   .stride = stride});
    *covariance = zero_matrix(&work->fit->scratch, sum->count, sum->count);
    TRY(check_memory(&work->fit->work));
    engine_download(on, covariance->cells, sum->products.at,
                    (size_t)sum->count * (size_t)sum->count * sizeof(double));
    for (int a = 0; a < sum->count; a++)
        for (int b = 0; b < a; b++)
            CELL(*covariance, a, b) = CELL(*covariance, b, a);
    return engine_check(on, &work->fit->error);
}
