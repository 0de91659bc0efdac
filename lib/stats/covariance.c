#include "stats/covariance.h"

#include "base/numbers.h"
#include "stats/basis.h"

#include <float.h>
#include <math.h>

double residual_df(const covariance_rule *rule, int kept) {
    const int64_t spare = rule->observations - rule->absorbed - kept;
    if (!rule->is_linear || rule->dof == DOF_NONE)
        return INFINITY;
    if (rule->groups == 0)
        return (double)spare;
    if (rule->count == COUNT_AS_REGHDFE)
        return (double)smaller(rule->groups - 1, spare + rule->charges_for_nesting);
    const bool is_capped = rule->count == COUNT_BY_DOF && rule->ways > 0 && rule->dof != DOF_FIXEST;
    return (double)(is_capped ? smaller(rule->groups - 1, spare) : rule->groups - 1);
}

double small_sample_factor(const covariance_rule *rule, int kept) {
    if (rule->dof == DOF_NONE || uses_leverage(rule->type))
        return 1;
    /* ppmlhdfe charges for one parameter, however many there are. */
    bool charges_all = rule->is_linear || rule->dof == DOF_FIXEST;
    double rows = (double)rule->observations, groups = (double)rule->groups;
    double spare = rows - (charges_all ? (double)(rule->absorbed + kept) : 1);
    if (rule->groups > 0)
        return (rows - 1) / spare * groups / (groups - 1);
    return (rule->type == FEREG_VCOV_IID && !rule->is_linear ? rows - 1 : rows) / spare;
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
