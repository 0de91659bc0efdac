/* The coordinates g of y - b e on the k excluded instruments are linear in b, and their covariance V is
 * quadratic, so three regressions give the test at every b. It accepts b where g'V^-1 g <= k c, that is where
 * k c V - g g' has no negative eigenvalue. So the set's ends are among the 2k roots of that determinant. */
#include "methods/testing/anderson_rubin.h"

#include "stats/decompose.h"
#include "stats/distributions.h"

#include <math.h>

typedef struct {
    const fitted_model *fit;
    double base;            /* the b at which the residual is orthogonal to the first stage's */
    auxiliary_fit at_base;  /* of y - base e */
    auxiliary_fit per_unit; /* of e */
    matrix cross;           /* V(base + t) = V(base) - t cross + t^2 V(e) */
    double critical_value;
} test_family;

static fereg_status regress_difference(const first_stages *stages, double b, auxiliary_fit *made) {
    matrix target = outcome_weights(stages->fit->work);
    add_multiple(target, -b, stages->endogenous);
    return fit_on_instruments(stages, target, made);
}

/* The cross term comes by difference, from a sum of two residuals of equal length. */
static fereg_status regress_family(const first_stages *stages, test_family *family) {
    const estimation *work = stages->fit->work;
    algebra *memory = work->scratch;
    const basis *instruments = &stages->fit->solved.instruments;
    matrix left = transposed(memory, residual_weights(memory, instruments, stages->endogenous));
    matrix with_outcome = product(memory, left, column_of(work->products, work->outcome));
    TRY(check_memory(work));
    double squares = fmax(stages->last.rss, COLLINEAR_SHARE * sum_of_squares(stages->last.values));
    family->base = CELL(with_outcome, 0, 0) / squares;
    TRY(regress_difference(stages, family->base, &family->at_base));

    double distance = family->at_base.rss > 0 ? sqrt(family->at_base.rss / squares) : 1;
    auxiliary_fit aside;
    TRY(regress_difference(stages, family->base - distance, &aside));
    family->cross = aside.covariance;
    add_multiple(family->cross, -1, family->at_base.covariance);
    add_multiple(family->cross, -distance * distance, family->per_unit.covariance);
    scale_matrix(family->cross, 1 / distance);
    return FEREG_OK;
}

static auxiliary_fit regression_at(const test_family *family, double b) {
    algebra *memory = family->fit->work->scratch;
    double t = b - family->base;
    auxiliary_fit at = {copy_of(memory, family->at_base.values), copy_of(memory, family->at_base.covariance),
                        family->at_base.rss + t * t * family->per_unit.rss};
    add_multiple(at.values, -t, family->per_unit.values);
    add_multiple(at.covariance, -t, family->cross);
    add_multiple(at.covariance, t * t, family->per_unit.covariance);
    return at;
}

static double f_at(const test_family *family, double b) {
    algebra *memory = family->fit->work->scratch;
    const struct algebra_block *mark = memory->newest;
    double f = auxiliary_f(family->fit, regression_at(family, b));
    algebra_release(memory, mark);
    return f;
}

/* k c V - g g'. */
static matrix margin_of(const test_family *family, auxiliary_fit at) {
    algebra *memory = family->fit->work->scratch;
    matrix margin = product(memory, at.values, transposed(memory, at.values));
    scale_matrix(margin, -1);
    add_multiple(margin, at.values.rows * family->critical_value, at.covariance);
    return margin;
}

/* The roots s of the determinant at b = centre + s unit. */
static matrix find_ends(const test_family *family, double centre, double unit) {
    matrix constant = margin_of(family, regression_at(family, centre));
    matrix quadratic = margin_of(family, family->per_unit);
    matrix linear = margin_of(family, regression_at(family, centre + unit));
    scale_matrix(quadratic, unit * unit);
    add_multiple(linear, -1, constant);
    add_multiple(linear, -1, quadratic);
    return singular_points(family->fit->work->scratch, constant, linear, quadratic);
}

static double point_between(double low, double high) {
    if (isinf(low))
        return isinf(high) ? 0 : high - 1 - fabs(high);
    return isinf(high) ? low + 1 + fabs(low) : (low + high) / 2;
}

/* Around the estimate and in about its standard errors, the polynomial's three matrices are of one size. */
static fereg_status find_set(const test_family *family, double centre, fereg_iv_tests *tests) {
    estimation *work = family->fit->work;
    double unit =
        sqrt(fabs(trace_of(regression_at(family, centre).covariance)) /
             (sum_of_squares(family->per_unit.values) + fabs(trace_of(family->per_unit.covariance))));
    matrix ends = find_ends(family, centre, unit);
    fereg_interval *set = algebra_alloc(work->lasting, ends.rows + 1, sizeof *set);
    TRY(check_memory(work));
    if (!ends.cells)
        return FEREG_OK;
    size_t count = 0;
    bool was_accepted = false;
    for (int i = 0; i <= ends.rows; i++) {
        double low = i > 0 ? CELL(ends, i - 1, 0) : -INFINITY,
               high = i < ends.rows ? CELL(ends, i, 0) : INFINITY;
        bool is_accepted = f_at(family, centre + unit * point_between(low, high)) <= family->critical_value;
        if (is_accepted && !was_accepted)
            set[count++].low = centre + unit * low;
        if (is_accepted)
            set[count - 1].high = centre + unit * high;
        was_accepted = is_accepted;
    }
    tests->anderson_rubin_set = set;
    tests->anderson_rubin_count = count;
    return FEREG_OK;
}

fereg_status anderson_rubin(const first_stages *stages, fereg_iv_tests *tests) {
    const fitted_model *fit = stages->fit;
    if (isnan(stages->last.rss))
        return FEREG_OK;
    double count = stages->excluded_recipe.rows;
    double df = residual_df(fit->work, &fit->rule, fit->solved.instruments.kept.count);
    test_family family = {.fit = fit,
                          .per_unit = stages->last,
                          .critical_value = f_critical_value(significance_of(fit->work), count, df)};
    TRY(regress_family(stages, &family));
    tests->anderson_rubin_f = f_at(&family, 0);
    tests->anderson_rubin_p_value = f_p_value(tests->anderson_rubin_f, count, df);
    if (isnan(tests->anderson_rubin_f))
        return FEREG_OK;
    column_list kept = fit->solved.regressors.kept;
    return find_set(&family, -CELL(fit->solved.residual, kept.at[kept.count - 1], 0), tests);
}
