/* The regressors have an orthonormal basis Q, and the outcome's coordinates on it are Q'y. Each reported
 * coefficient is a linear function of those, so one covariance serves all. The bread of its sandwich is the
 * identity, which leaves the sum of q_i e_i e_j q_j' over the pairs of rows whose errors may be correlated:
 *
 * - each row with itself (White, 1980, Econometrica 48);
 * - the rows of a cluster, with several ways combined by inclusion and exclusion (Cameron, Gelbach and
 * Miller, 2011, Journal of Business and Economic Statistics 29);
 * - rows that are near in time, with Bartlett's weights, within a unit (Newey and West, 1987, Econometrica
 * 55) or across all units (Driscoll and Kraay, 1998, Review of Economics and Statistics 80);
 * - rows that are near in space, in conley.c.
 *
 * Under iid errors it is the residuals' variance times the identity. That is the yardstick for all the
 * others: a variance that is a tiny share of it is zero in exact arithmetic, as when a regressor lies in one
 * cluster, over which the normal equations make its scores add up to zero. */
#include "methods/linear/covariance.h"

#include "base/vcov.h"
#include "methods/linear/conley.h"

#include <float.h>
#include <math.h>

static fereg_status count_clusters(const estimation *work, covariance_rule *rule) {
    const estimate_request *request = work->request;
    for (int way = 0; way < request->cluster_count; way++) {
        int64_t count = prepared_facts(request->prepared)->clusters[way];
        if (count < 2)
            return FAIL(work->error, FEREG_BAD_DATA,
                        "%s has only one cluster in the rows used; clustered errors need two or more",
                        request->cluster_names[way]);
        if (way == 0 || count < rule->groups)
            rule->groups = count;
    }
    return FEREG_OK;
}

static fereg_status count_periods(const estimation *work, covariance_rule *rule) {
    const model_options *options = work->request->options;
    rule->groups = prepared_facts(work->request->prepared)->periods;
    rule->lag = options->has_lag ? options->lag : (int)sqrt(sqrt((double)rule->groups));
    if (rule->groups < 2)
        return FAIL(
            work->error, FEREG_BAD_DATA,
            "the rows used have only one period; errors that are correlated over time need two or more");
    return FEREG_OK;
}

fereg_status choose_covariance(const estimation *work, int64_t absorbed, covariance_rule *rule) {
    *rule = (covariance_rule){
        .type = work->request->options->vcov, .ways = work->request->cluster_count, .absorbed = absorbed};
    if (is_over_time(rule->type))
        return count_periods(work, rule);
    return count_clusters(work, rule);
}

double residual_df(const estimation *work, const covariance_rule *rule, int kept) {
    const dof_rule dof = work->request->options->dof;
    const int64_t spare = work->observations - rule->absorbed - kept;
    if (!is_linear(work) || dof == DOF_NONE)
        return INFINITY;
    if (rule->groups == 0)
        return (double)spare;
    return (double)(rule->ways > 0 && dof != DOF_FIXEST ? smaller(rule->groups - 1, spare)
                                                        : rule->groups - 1);
}

double small_sample_factor(const estimation *work, const covariance_rule *rule, int kept) {
    if (work->request->options->dof == DOF_NONE)
        return 1;
    /* ppmlhdfe charges for one parameter, however many there are. */
    bool charges_all = is_linear(work) || work->request->options->dof == DOF_FIXEST;
    double rows = (double)work->observations, groups = (double)rule->groups;
    double spare = rows - (charges_all ? (double)(rule->absorbed + kept) : 1);
    if (rule->groups > 0)
        return (rows - 1) / spare * groups / (groups - 1);
    return (rule->type == FEREG_VCOV_IID && !is_linear(work) ? rows - 1 : rows) / spare;
}

/* The meat holds fourth powers, which leave the range of a double long before the cross-products do. */
static fereg_status check_meat(const estimation *work, const projection *fit, matrix meat) {
    double variance = fit->rss / (double)work->observations;
    for (int i = 0; i < meat.rows; i++) {
        int column = fit->columns.at[i];
        bool underflows =
            variance > 0 && CELL(work->products, column, column) * variance < DBL_MIN / DBL_EPSILON;
        if (underflows || !isfinite(CELL(meat, i, i)))
            return FAIL(
                work->error, FEREG_BAD_DATA,
                "the products of %s and the residual are too %s for a covariance; rescale the variables",
                name_of(work, column), underflows ? "small" : "large");
    }
    return FEREG_OK;
}

static fereg_status sum_meat(estimation *work, int lag, const projection *fit, matrix *meat) {
    int count = fit->columns.count;
    *meat = zero_matrix(work->scratch, count, count);
    within_column **columns = values_of(work, fit->columns);
    TRY(check_memory(work));
    TRY(work->request->options->vcov == FEREG_VCOV_CONLEY
            ? sum_over_distance(work, columns, *meat)
            : prepared_meat(work->request->prepared, columns, count, lag, meat->cells, work->error));
    return check_meat(work, fit, *meat);
}

fereg_status coordinate_covariance(estimation *work, const covariance_rule *rule, const projection *fit,
                                   matrix *covariance) {
    double factor = small_sample_factor(work, rule, fit->regressors);
    if (rule->type == FEREG_VCOV_IID || fit->vectors.rows == 0) {
        double dispersion = is_linear(work) ? fit->rss / (double)work->observations : 1;
        *covariance = scaled_identity(work->scratch, fit->vectors.rows, factor * dispersion);
        return check_memory(work);
    }
    matrix meat;
    TRY(sum_meat(work, rule->lag, fit, &meat));
    *covariance = sandwich(work->scratch, fit->vectors, meat);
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

bool is_indefinite(algebra *memory, matrix covariance, double rounding) {
    double margin = fmax(ZERO_VARIANCE_SHARE * largest_on_diagonal(covariance), rounding) + DBL_MIN;
    matrix shifted = copy_of(memory, covariance);
    for (int i = 0; i < shifted.rows; i++)
        CELL(shifted, i, i) += margin;
    return find_full_basis(memory, shifted, 0).kept.count < shifted.rows;
}

/* The sums of scores over G clusters or periods add up to zero, so they span G - 1 dimensions. */
bool has_too_few_groups(const covariance_rule *rule, int restrictions) {
    return (rule->type == FEREG_VCOV_DRISCOLL_KRAAY || rule->ways == 1) && restrictions >= rule->groups;
}

double wald_f(algebra *memory, const covariance_rule *rule, matrix values, matrix covariance,
              double rounding) {
    if (values.rows == 0 || has_too_few_groups(rule, values.rows))
        return NAN;
    double least = fmax(ZERO_VARIANCE_SHARE * largest_on_diagonal(covariance), rounding);
    basis whitening = find_full_basis(memory, covariance, least);
    if (whitening.kept.count < values.rows)
        return NAN;
    double statistic = sum_of_squares(product(memory, whitening.recipe, values)) / values.rows;
    return isfinite(statistic) ? statistic : NAN;
}
