/* From the covariance V of the coordinates to what is reported. A function of the coefficients whose gradient
 * on the coordinates is a has the variance a V a', by the delta method. Restrictions with values r and
 * gradients A have Wald's statistic r'(A V A')^-1 r, which over their number is taken as F. No statistic is
 * given where the variance that it would divide by is only rounding. */
#include "methods/linear/inference.h"

#include "methods/linear/collinearity.h"
#include "solve/on_device.h"
#include "stats/distributions.h"
#include "stats/eigen.h"
#include "stats/systems.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#define DEFAULT_LEVEL 95

/* The variance under which that of a function is rounding, from its gradient on the coordinates. */
static double rounding_along(const fitted_model *fit, matrix direction) {
    return fit->rounding * sum_of_squares(direction);
}

/* After a correction for bias the scores do not add up to zero, so a variance that would be zero is the
 * square of the correction instead. The residual of least squares shows that, and its covariance then
 * stays. */
static fereg_status seek_hidden_rounding(fitted_model *fit, const projection *on_scores, bool *has_found) {
    estimation *work = fit->work;
    algebra *memory = work->scratch;
    basis span = fit->solved.regressors;
    span.coordinates =
        product(memory, span.recipe, transposed(memory, picked_columns(memory, work->products, span.kept)));
    const matrix orthogonal = residual_weights(memory, &span, fit->solved.residual);
    double rss;
    TRY(form_residual(work, combine_columns(work, memory, orthogonal), &rss));
    TRY(coordinate_covariance(work, &fit->rule, on_scores, &fit->covariance));
    const matrix variances = sandwich(memory, fit->listed.map, fit->covariance);
    for (int i = 0; i < variances.rows; i++)
        *has_found |= fabs(CELL(variances, i, i)) < rounding_along(fit, row_of(fit->listed.map, i));
    return form_residual(work, combine_columns(work, memory, fit->solved.residual), &rss);
}

fereg_status sum_sandwich(fitted_model *fit) {
    const regression *solved = &fit->solved;
    if (conventions_of(fit->work)->reports_constant && fit->work->request->problem->has_constant &&
        fit->listed.intercept < 0)
        TRY(append_constant(fit->work, solved, &fit->listed));
    const projection on_scores = {fit->rss, solved->regressors.kept.count, solved->instruments.kept,
                                  solved->scores, fit->listed.ends_with_constant};
    bool has_found = false;
    if (fit->work->request->coefficients && fit->listed.count > 0 && fit->rule.type != FEREG_VCOV_IID &&
        fit->rule.type != FEREG_VCOV_ROBUST)
        TRY(seek_hidden_rounding(fit, &on_scores, &has_found));
    return has_found ? FEREG_OK : coordinate_covariance(fit->work, &fit->rule, &on_scores, &fit->covariance);
}

covariance_rule small_sample_rule(const fitted_model *fit) {
    covariance_rule rule = fit->rule;
    rule.dof = fit->work->request->options->dof;
    return rule;
}

static double level_of(const estimation *work) {
    return work->request->options->level > 0 ? work->request->options->level : DEFAULT_LEVEL;
}

double significance_of(const estimation *work) {
    return (100 - level_of(work)) / 100;
}

static void infer_from_variance(const fitted_model *fit, double variance, fereg_coefficient *of) {
    of->std_error = variance < 0 ? 0 : sqrt(variance);
    of->statistic = isfinite(of->estimate / of->std_error) ? of->estimate / of->std_error : NAN;
    of->p_value = t_p_value(of->statistic, fit->df);
    of->conf_low = of->estimate - fit->critical_value * of->std_error;
    of->conf_high = of->estimate + fit->critical_value * of->std_error;
}

/* ---- Variances that are only rounding ---- */

static const char *cause_of_rounding(const fitted_model *fit) {
    if (fit->rule.type == FEREG_VCOV_CONLEY)
        return "the rows that bear on it are all within the cutoff of each other; lower the cutoff";
    if (fit->rule.ways > 1)
        return "it rests on one cluster, or the ways of clustering leave it no positive variance";
    if (fit->rule.ways == 1)
        return "it rests on one cluster, or is fitted within each cluster apart";
    return fit->rule.groups > 0 ? "it rests on one period, or on rows that are fitted exactly"
                                : "it rests on rows that are fitted exactly, such as a group of one row";
}

static void warn_of_rounding(const fitted_model *fit, const char *first, int count) {
    char others[sizeof " and 2147483647 more have"] = " has";
    if (count > 1)
        snprintf(others, sizeof others, " and %d more have", count - 1);
    ADD_NOTE(fit->work, FEREG_WARNING,
             "%.200s%s no standard error: the variance is zero but for rounding, as when %s", first, others,
             cause_of_rounding(fit));
}

static void note_missing_test(const fitted_model *fit, fereg_severity severity, const char *name, int count,
                              const char *tested) {
    estimation *work = fit->work;
    if (fit->is_perfect)
        ADD_NOTE(work, severity, "%s has no statistic: the fit is perfect", name);
    else if (fit->rule.groups > 0 && count >= fit->rule.groups)
        ADD_NOTE(work, severity, "%s has no statistic: %d %s are too many for %" PRId64 " %s", name, count,
                 tested, fit->rule.groups, fit->rule.ways > 0 ? "clusters" : "periods");
    else
        ADD_NOTE(work, severity, "%s has no statistic: some combination of the %s has no %s", name, tested,
                 fit->rule.type == FEREG_VCOV_JACKKNIFE ? "jackknife error" : "variance beyond rounding");
}

void explain_missing_test(const fitted_model *fit, const char *name, int count, const char *tested) {
    if (name)
        note_missing_test(fit, FEREG_WARNING, name, count, tested);
    else
        fit->work->lasting->failed = true;
}

/* ---- Variances that the basis is too coarse for ---- */

matrix reported_covariance(const fitted_model *fit) {
    if (fit->is_perfect)
        scale_matrix(fit->covariance, 0);
    return sandwich(fit->work->lasting, fit->listed.map, fit->covariance);
}

/* One that is only rounding needs no digits. It is enough that errors of a millionth of this leave it so. */
static double variance_to_resolve(double variance, double rounding) {
    return fabs(variance) < rounding ? 1e6 * rounding : fabs(variance);
}

/* For each coordinate, the least variance that it bears on, over the square of its weight there. Its own
 * counts for the F test. */
static matrix least_variances(const fitted_model *fit, matrix reported) {
    const matrix map = fit->listed.map, least = zero_matrix(fit->work->scratch, map.columns, 1);
    const bool has_f = !has_too_few_groups(&fit->rule, reported.rows - (fit->listed.intercept >= 0));
    for (int j = 0; j < least.rows; j++)
        CELL(least, j, 0) =
            has_f ? variance_to_resolve(CELL(fit->covariance, j, j), fit->rounding) : INFINITY;
    for (int i = 0; i < reported.rows; i++) {
        const double variance =
            variance_to_resolve(CELL(reported, i, i), rounding_along(fit, row_of(map, i)));
        for (int j = 0; !fit->listed.lacks_error[i] && j < least.rows; j++)
            if (variance < CELL(least, j, 0) * CELL(map, i, j) * CELL(map, i, j))
                CELL(least, j, 0) = variance / CELL(map, i, j) / CELL(map, i, j);
    }
    return least;
}

/* The scores are those of the instruments, and each excluded one bears on all endogenous regressors. */
bool needs_finer_basis(const fitted_model *fit, matrix reported) {
    estimation *work = fit->work;
    if (fit->rounding == 0 || check_memory(work) != FEREG_OK)
        return false;
    const basis *span = &fit->solved.instruments;
    const int exogenous = fit->solved.exogenous_count;
    const matrix least = least_variances(fit, reported);
    double *shares = algebra_alloc(work->scratch, work->request->column_count, sizeof *shares);
    const double largest = fmax(largest_on_diagonal(fit->covariance), fit->rounding / ZERO_VARIANCE_SHARE);
    double of_endogenous = INFINITY;
    for (int j = exogenous; shares && j < fit->solved.regressors.kept.count; j++)
        of_endogenous = fmin(of_endogenous, CELL(least, j, 0));
    for (int j = 0; shares && j < span->kept.count; j++) {
        const double share = (j < exogenous ? CELL(least, j, 0) : of_endogenous) / largest;
        if (needs_replacing(work, span, j, share)) {
            shares[span->kept.at[j]] = share;
            work->variance_shares = shares;
        }
    }
    return work->variance_shares;
}

/* ---- Functions of the coefficients ---- */

static bool has_errors(const coefficient_list *listed, matrix gradients) {
    for (int j = 0; j < gradients.columns; j++)
        if (listed->lacks_error[j] && sum_of_squares(block_of(gradients, 0, j, gradients.rows, 1)) > 0)
            return false;
    return true;
}

void infer_from_variances(const fitted_model *fit, double variance, double unit_variance,
                          fereg_coefficient *function) {
    if (variance < fit->rounding * unit_variance) {
        warn_of_rounding(fit, function->term, 1);
        variance = NAN;
    }
    infer_from_variance(fit, variance, function);
}

void infer_function(const fitted_model *fit, matrix gradient, fereg_coefficient *function) {
    algebra *memory = fit->work->scratch;
    const coefficient_list *listed = &fit->listed;
    matrix direction = product(memory, gradient, averaged(memory, listed, listed->to_columns));
    double variance = trace_of(sandwich(memory, product(memory, gradient, listed->map), fit->covariance));
    infer_from_variances(fit, has_errors(listed, gradient) ? variance : NAN, sum_of_squares(direction),
                         function);
}

bool test_restrictions(const fitted_model *fit, matrix gradients, matrix values, fereg_test *test) {
    algebra *memory = fit->work->scratch;
    matrix sizes = zero_matrix(memory, values.rows, 1);
    for (int i = 0; i < sizes.rows; i++) {
        CELL(sizes, i, 0) = fabs(CELL(values, i, 0));
        for (int j = 0; j < gradients.columns; j++)
            CELL(sizes, i, 0) += fabs(CELL(gradients, i, j) * fit->listed.table[j].estimate);
    }
    linear_system tested = {product(memory, gradients, fit->listed.map), values};
    if (!make_orthonormal(memory, &tested, sizes))
        return false;
    test->df = tested.values.rows;
    test->f_statistic = has_errors(&fit->listed, gradients)
                            ? wald_f(memory, &fit->rule, tested.values,
                                     sandwich(memory, tested.directions, fit->covariance), fit->rounding)
                            : NAN;
    test->p_value = f_p_value(test->f_statistic, test->df, fit->df);
    return true;
}

/* ---- The table ---- */

/* A family's columns were measured under its working weights, so the regressor is read again. */
static double variance_under_given_weights(const estimation *work, const number_source *source) {
    const prepared_problem *prepared = work->request->prepared;
    const int64_t rows = prepared_facts(prepared)->rows;
    scope arrays = {prepared_engine(prepared)};
    const doubles values = prepared_upload(&arrays, prepared, source);
    const doubles weights = prepared_given_weights(&arrays, prepared);
    const double total = weights.at ? sum_of_products(arrays.on, weights, (doubles){0}, rows) : (double)rows;
    const double mean = sum_of_products(arrays.on, values, weights, rows) / total;
    RUN(arrays.on, subtract_term, rows, zero_ints(&arrays, rows), upload_array(&arrays, &mean, 1),
        .values = values);
    RUN(arrays.on, gather_doubles, rows, .raw = values, .factor = values, .out = values);
    const double squares = sum_of_products(arrays.on, values, weights, rows);
    release_scope(&arrays);
    return squares / total;
}

/* Weighted, over the rows used, and before the effects are removed. A constant regressor has none, and is
 * measured by its size, which leaves the intercept as it is. */
static double standard_deviation(const estimation *work, int column) {
    const model_column *given = &work->given->columns[column];
    const column_facts *facts = prepared_column_facts(given->values);
    if (given->role == COLUMN_INTERCEPT)
        return 1;
    if (is_constant(work, column))
        return fabs(facts->mean);
    return sqrt(is_linear(work) ? facts->centred_ss / prepared_facts(work->request->prepared)->weight_sum
                                : variance_under_given_weights(work, given->source));
}

/* The map from the coordinates to the coefficients of the regressors over their standard deviations. */
static matrix to_standardised(const fitted_model *fit, matrix scales) {
    const column_list kept = fit->solved.regressors.kept;
    matrix map = copy_of(fit->work->scratch, fit->listed.to_columns);
    if (scales.cells && fit->listed.ends_with_constant)
        CELL(scales, kept.count, 0) = 1;
    for (int i = 0; scales.cells && map.cells && i < kept.count; i++) {
        int row = 0; /* the map's rows are in the request's order */
        for (int j = 0; j < kept.count; j++)
            row += kept.at[j] < kept.at[i];
        CELL(scales, row, 0) =
            fit->work->request->options->dof == DOF_FIXEST ? 1 : standard_deviation(fit->work, kept.at[i]);
        scale_matrix(row_of(map, row), CELL(scales, row, 0));
    }
    return map;
}

/* The constant beside effects often makes a covariance indefinite by itself, as its scores add up to zero in
 * any cluster that is an effect. So the other coefficients are clipped without it, as in reghdfe. */
static matrix clipped(const fitted_model *fit, matrix covariance) {
    algebra *memory = fit->work->scratch;
    const matrix whole = positive_part(memory, covariance);
    const int others = covariance.rows - 1;
    if (fit->listed.ends_with_constant && others > 0) {
        scale_matrix(block_of(whole, 0, 0, others, others), 0);
        add_multiple(whole, 1, positive_part(memory, block_of(covariance, 0, 0, others, others)));
    }
    return whole;
}

static void note_clipping(const fitted_model *fit) {
    const char *kind = fit->rule.type == FEREG_VCOV_CONLEY ? "Conley" : "multi-way clustered";
    const int others = fit->covariance.rows - 1;
    if (fit->listed.ends_with_constant &&
        !is_indefinite(fit->work->scratch, block_of(fit->covariance, 0, 0, others, others), fit->rounding))
        ADD_NOTE(fit->work, FEREG_NOTE,
                 "the constant gave the %s covariance a negative eigenvalue, which was set to zero; no other "
                 "error has changed",
                 kind);
    else
        ADD_NOTE(fit->work, FEREG_WARNING,
                 "the %s covariance had negative eigenvalues, which were set to zero", kind);
}

/* Sets the negative eigenvalues to zero, as Cameron, Gelbach and Miller (2011) propose. Eigenvalues depend on
 * the regressors' units, so they are taken for standardised regressors. That undoes the coordinates: from
 * here on, the model's covariance is that of the coefficients, each scaled to the iid variance of one. */
static void clip_covariance(fitted_model *fit) {
    algebra *memory = fit->work->scratch;
    coefficient_list *listed = &fit->listed;
    matrix scales = zero_matrix(memory, listed->to_columns.rows, 1), map = to_standardised(fit, scales);
    matrix covariance = sandwich(memory, map, fit->covariance);
    if (memory->failed || !is_finite_matrix(covariance))
        return;
    note_clipping(fit);
    fit->covariance = clipped(fit, covariance);
    matrix units = zero_matrix(memory, covariance.rows, covariance.rows);
    for (int i = 0; i < units.rows; i++) {
        double unit = sqrt(sum_of_squares(row_of(map, i)));
        CELL(units, i, i) = unit / CELL(scales, i, 0);
        scale_matrix(row_of(fit->covariance, i), 1 / unit);
        scale_matrix(column_of(fit->covariance, i), 1 / unit);
    }
    listed->map = averaged(memory, listed, units);
}

/* Flags the coefficients whose variance, in this covariance, is only rounding. */
static void flag_rounding(const fitted_model *fit, matrix covariance, bool *is_rounding) {
    matrix directions = averaged(fit->work->scratch, &fit->listed, fit->listed.to_columns);
    for (int i = 0; covariance.cells && i < directions.rows; i++)
        is_rounding[i] |= !fit->listed.lacks_error[i] &&
                          fabs(CELL(covariance, i, i)) < rounding_along(fit, row_of(directions, i));
}

static void remove_undefined(const fitted_model *fit, const bool *is_rounding, matrix covariance) {
    const coefficient_list *listed = &fit->listed;
    int count = 0, first = 0;
    for (int i = 0; i < listed->count; i++) {
        if (is_rounding[i] && count++ == 0)
            first = i;
        for (int j = 0; (listed->lacks_error[i] || is_rounding[i]) && j < listed->count; j++)
            CELL(covariance, i, j) = CELL(covariance, j, i) = NAN;
    }
    if (count > 0)
        warn_of_rounding(fit, listed->table[first].term, count);
}

/* Clipping adds to every variance, so one that is only rounding must be known before it, as well as after. */
static fereg_status report_covariance(fitted_model *fit, bool clips, matrix *covariance) {
    estimation *work = fit->work;
    const coefficient_list *listed = &fit->listed;
    bool *is_rounding = algebra_alloc(work->scratch, listed->count, sizeof *is_rounding);
    if (clips) {
        flag_rounding(fit, *covariance, is_rounding);
        clip_covariance(fit);
        TRY(engine_check(prepared_engine(work->request->prepared), work->error));
        *covariance = reported_covariance(fit);
    }
    TRY(check_memory(work));
    for (int i = 0; i < listed->count; i++)
        if (!is_finite_matrix(block_of(*covariance, i, 0, 1, i + 1)))
            return FAIL(work->error, FEREG_BAD_DATA,
                        "the variance of the coefficient of %s overflows; rescale the variables",
                        listed->table[i].term);
    flag_rounding(fit, *covariance, is_rounding);
    remove_undefined(fit, is_rounding, *covariance);
    return FEREG_OK;
}

/* The basis is triangular, so all columns after the intercept vanish just when their coordinates do. */
static fereg_test test_coordinates(const fitted_model *fit) {
    int first = has_intercept(fit->work, &fit->solved), tested = fit->solved.regressors.kept.count - first;
    double f =
        wald_f(fit->work->scratch, &fit->rule, rows_from(outcome_coordinates(fit->work, &fit->solved), first),
               block_of(fit->covariance, first, first, tested, tested), fit->rounding);
    return (fereg_test){.f_statistic = f, .p_value = f_p_value(f, tested, fit->df)};
}

static fereg_test test_reported(const fitted_model *fit) {
    const coefficient_list *listed = &fit->listed;
    matrix gradients = scaled_identity(fit->work->scratch, listed->count, 1);
    matrix values = zero_matrix(fit->work->scratch, listed->count, 1);
    for (int i = 0; i < values.rows; i++) {
        CELL(gradients, i, i) = i != listed->intercept;
        CELL(values, i, 0) = CELL(gradients, i, i) * listed->table[i].estimate;
    }
    fereg_test test = {.f_statistic = NAN, .p_value = NAN};
    test_restrictions(fit, gradients, values, &test);
    return test;
}

/* ivreg2's test of all regressors has the small-sample factor even where its errors do not. */
static fereg_test with_small_sample_factor(const fitted_model *fit, double f, int tested) {
    const covariance_rule rule = small_sample_rule(fit);
    const int kept = fit->solved.regressors.kept.count;
    f *= small_sample_factor(&fit->rule, kept) / small_sample_factor(&rule, kept);
    return (fereg_test){.f_statistic = f, .p_value = f_p_value(f, tested, residual_df(&rule, kept))};
}

/* An event study's average effect is the first of the result's combinations. */
static void add_average_effect(const fitted_model *fit, fereg_result *result) {
    fereg_coefficient *average = algebra_alloc(fit->work->lasting, 1, sizeof *average);
    if (!average)
        return;
    average->term = "ATT";
    for (int j = 0; j < fit->listed.count; j++)
        average->estimate += CELL(fit->listed.treated, 0, j) * fit->listed.table[j].estimate;
    infer_function(fit, fit->listed.treated, average);
    result->combinations = average;
    result->combination_count = 1;
}

fereg_status infer_coefficients(fitted_model *fit, matrix covariance, fereg_result *result) {
    estimation *work = fit->work;
    coefficient_list *listed = &fit->listed;
    fit->is_all_rounding = fabs(largest_on_diagonal(fit->covariance)) < fit->rounding;
    bool clips = (fit->rule.ways > 1 || fit->rule.type == FEREG_VCOV_CONLEY) &&
                 is_indefinite(work->scratch, fit->covariance, fit->rounding);
    TRY(report_covariance(fit, clips, &covariance));
    fit->critical_value = t_critical_value(significance_of(work), fit->df);
    for (int i = 0; i < listed->count; i++)
        infer_from_variance(fit, CELL(covariance, i, i), &listed->table[i]);

    bool is_plain = !clips && !listed->averaging.cells && is_finite_matrix(covariance);
    int tested = listed->count - (listed->intercept >= 0);
    fereg_test all = {.f_statistic = NAN, .p_value = NAN};
    if (!has_too_few_groups(&fit->rule, tested))
        all = is_plain ? test_coordinates(fit) : test_reported(fit);
    if (conventions_of(work)->has_small_sample_f)
        all = with_small_sample_factor(fit, all.f_statistic, tested);
    if (tested > 0 && isnan(all.f_statistic) && is_finite_matrix(covariance) && !fit->is_perfect)
        note_missing_test(fit, FEREG_NOTE, "the F test of all regressors", tested, "coefficients");
    result->coefficients = listed->table;
    result->coefficient_count = (size_t)listed->count;
    result->vcov = covariance.cells;
    result->level = level_of(work);
    result->f_statistic = all.f_statistic;
    result->f_p_value = all.p_value;
    result->vcov_type = fit->rule.type;
    result->lag = fit->rule.lag;
    result->df_residual = isfinite(fit->df) ? (int64_t)fit->df : 0;
    if (listed->treated.cells)
        add_average_effect(fit, result);
    return check_memory(work);
}
