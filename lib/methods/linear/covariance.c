/* The regressors have an orthonormal basis Q, and the outcome's coordinates on it are Q'y. Each reported
 * coefficient is a linear function of those, so one covariance serves all. The bread of its sandwich is the
 * identity, which leaves the sum of q_i e_i e_j q_j' over the pairs of rows whose errors may be correlated:
 *
 * - each row with itself (White, 1980, Econometrica 48);
 * - the rows of a cluster, with several ways combined by inclusion and exclusion (Cameron, Gelbach and
 *   Miller, 2011, Journal of Business and Economic Statistics 29);
 * - rows that are near in time, with Bartlett's weights, within a unit (Newey and West, 1987, Econometrica
 *   55) or across all units (Driscoll and Kraay, 1998, Review of Economics and Statistics 80);
 * - rows that are near in space, in covariances/conley.c.
 *
 * Under iid errors it is the residuals' variance times the identity. That is the yardstick for all the
 * others: a variance that is a tiny share of it is zero in exact arithmetic, as when a regressor lies in one
 * cluster, over which the normal equations make its scores add up to zero. */
#include "methods/linear/covariance.h"

#include "base/numbers.h"
#include "base/settings.h"
#include "solve/device_matrix.h"
#include "solve/on_device.h"

#include <float.h>
#include <math.h>

fereg_status check_cluster_count(const estimation *work, const char *name, int64_t count) {
    if (count >= 2)
        return FEREG_OK;
    return FAIL(work->error, FEREG_BAD_DATA,
                "%s has only one cluster in the rows used; clustered errors need two or more", name);
}

static fereg_status count_clusters(const estimation *work, covariance_rule *rule) {
    const estimate_request *request = work->request;
    for (int way = 0; way < request->rows->dependence.cluster_count; way++) {
        int64_t count = prepared_facts(request->prepared)->clusters[way];
        TRY(check_cluster_count(work, request->rows->cluster_names[way], count));
        if (way == 0 || count < rule->groups)
            rule->groups = count;
    }
    return FEREG_OK;
}

/* reghdfe's default is the rule of Newey and West (1994, Review of Economic Studies 61), and the other is
 * fixest's. */
static int choose_lag(const model_options *options, int64_t periods) {
    if (!options->conventions.periods_are_clusters)
        return options->has_lag ? options->lag : (int)sqrt(sqrt((double)periods));
    return (int)smaller(options->has_lag ? options->lag : (int)(4 * pow((double)periods / 100, 2.0 / 9)),
                        periods - 1);
}

static fereg_status count_periods(const estimation *work, covariance_rule *rule) {
    rule->groups = prepared_facts(work->request->prepared)->periods;
    rule->lag = choose_lag(work->request->options, rule->groups);
    if (rule->groups < 2)
        return FAIL(
            work->error, FEREG_BAD_DATA,
            "the rows used have only one period; errors that are correlated over time need two or more");
    return FEREG_OK;
}

fereg_status choose_covariance(const estimation *work, int64_t absorbed, covariance_rule *rule) {
    *rule = (covariance_rule){.type = work->request->options->vcov,
                              .dof = work->request->options->dof,
                              .count = conventions_of(work)->count,
                              .is_linear = is_linear(work),
                              .ways = work->request->rows->dependence.cluster_count,
                              .observations = work->observations,
                              .absorbed = absorbed};
    if (is_over_time(rule->type))
        return count_periods(work, rule);
    return count_clusters(work, rule);
}

/* The meat holds fourth powers, which leave the range of a double long before the cross-products do. */
static fereg_status check_meat(const estimation *work, const projection *fit, matrix diagonal) {
    double variance = fit->rss / (double)work->observations;
    for (int i = 0; i < fit->columns.count; i++) {
        int column = fit->columns.at[i];
        bool underflows =
            variance > 0 && CELL(work->products, column, column) * variance < DBL_MIN / DBL_EPSILON;
        if (underflows || !isfinite(CELL(diagonal, i, 0)))
            return FAIL(
                work->error, FEREG_BAD_DATA,
                "the products of %s and the residual are too %s for a covariance; rescale the variables",
                name_of(work, column), underflows ? "small" : "large");
    }
    return FEREG_OK;
}

fereg_status meat_of_columns(const estimation *work, int lag, within_column *const *columns, matrix meat) {
    return work->sum_meat
               ? work->sum_meat(work, columns, meat)
               : prepared_meat(work->request->prepared, columns, meat.rows, lag, meat.cells, work->error);
}

static fereg_status sum_meat(estimation *work, int lag, const projection *fit, matrix *meat) {
    prepared_problem *prepared = work->request->prepared;
    const int count = fit->columns.count + fit->adds_constant;
    *meat = zero_matrix(work->scratch, count, count);
    within_column **columns = algebra_alloc(work->scratch, count, sizeof(within_column *)), *ones = NULL;
    TRY(check_memory(work));
    if (fit->adds_constant)
        TRY(prepared_load(prepared, NULL, work->request->solving.precision, &ones, work->error));
    for (int i = 0; i < count; i++)
        columns[i] = i < fit->columns.count ? work->request->columns[fit->columns.at[i]].values : ones;
    const fereg_status status = meat_of_columns(work, lag, columns, *meat);
    prepared_drop(prepared, ones);
    TRY(status);
    return check_meat(work, fit, (matrix){meat->cells, count, 1, meat->stride + 1});
}

/* With fewer clusters than columns, the scores are cheaper to turn into coordinates than the meat is. */
static fereg_status multiply_scores(estimation *work, const projection *fit, matrix *covariance) {
    prepared_problem *prepared = work->request->prepared;
    const device_factor clusters = prepared_clusters(prepared, 0);
    const int count = fit->columns.count;
    within_column **columns = values_of(work, fit->columns);
    const matrix squares = zero_matrix(work->scratch, count, 1);
    TRY(check_memory(work));
    scope arrays = {prepared_engine(prepared)};
    const doubles found =
        prepared_scores(&arrays, prepared, columns, count, prepared_residual(prepared), clusters);
    const matrix scores =
        download_matrix(work->scratch, arrays.on, as_device_matrix(found, count, clusters.range));
    release_scope(&arrays);
    for (int i = 0; i < scores.rows; i++)
        CELL(squares, i, 0) = sum_of_squares(row_of(scores, i));
    const matrix coordinates = product(work->scratch, fit->vectors, scores);
    *covariance = symmetric_product(work->scratch, coordinates, coordinates);
    TRY(engine_check(arrays.on, work->error));
    return check_meat(work, fit, squares);
}

fereg_status coordinate_covariance(estimation *work, const covariance_rule *rule, const projection *fit,
                                   matrix *covariance) {
    double factor = small_sample_factor(rule, fit->regressors);
    const matrix vectors = fit->adds_constant ? with_constant(work, fit->vectors) : fit->vectors;
    if (rule->type == FEREG_VCOV_IID || vectors.rows == 0) {
        double dispersion = is_linear(work) ? fit->rss / (double)work->observations : 1;
        *covariance = scaled_identity(work->scratch, vectors.rows, factor * dispersion);
        return check_memory(work);
    }
    if (rule->ways == 1 && rule->groups < fit->columns.count && !work->sum_meat && !fit->adds_constant) {
        TRY(multiply_scores(work, fit, covariance));
    } else {
        matrix meat;
        TRY(sum_meat(work, rule->lag, fit, &meat));
        *covariance = sandwich(work->scratch, vectors, meat);
    }
    scale_matrix(*covariance, factor);
    return check_memory(work);
}

/* A family's dispersion is Pearson's here, since Poisson's outcome may be in any unit. Where the working
 * residuals are all but zero, that would be rounding itself, and so it has a floor. */
double rounding_variance(const estimation *work, const covariance_rule *rule, double rss) {
    if (rule->type == FEREG_VCOV_IID)
        return 0;
    if (!is_linear(work))
        rss = fmax(rss, ZERO_VARIANCE_SHARE * prepared_facts(work->request->prepared)->weight_sum);
    return ZERO_VARIANCE_SHARE * rss / (double)work->observations;
}
