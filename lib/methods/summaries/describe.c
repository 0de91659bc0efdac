/* --describe: summary statistics. Each column is the outcome of a model of its own with no regressors, so
 * that it has its own missing values, and --if, --weights and --by work as they do in any model.
 *
 * With weights w, and n the number of rows, or with frequency weights their sum:
 *
 *   mean = sum(w x) / sum(w)        variance = n / (n - 1) * sum(w (x - mean)^2) / sum(w)
 *
 * The median is the least value up to which the rows hold half of the weight, or if they hold exactly half,
 * the mean of that value and the next. These are the definitions of Stata's summarize. */
#include "methods/summaries/describe.h"

#include "base/numbers.h"
#include "formula/terms.h"
#include "methods/binscatter/quantiles.h"
#include "methods/predictions.h"

#include <math.h>

/* Sums over the rows, around a value near the median, which keeps the digits that a large mean would cost. */
typedef struct {
    double centre, minimum, maximum, next_below, next_above;
    long double weight, weight_below, weight_above, sum, squares;
} moments;

static void add_value(moments *sums, double value, double weight) {
    const long double distance = (long double)value - sums->centre;
    sums->weight += weight;
    sums->sum += weight * distance;
    sums->squares += weight * distance * distance;
    sums->minimum = fmin(sums->minimum, value);
    sums->maximum = fmax(sums->maximum, value);
    if (value < sums->centre) {
        sums->weight_below += weight;
        sums->next_below = fmax(sums->next_below, value);
    } else if (value > sums->centre) {
        sums->weight_above += weight;
        sums->next_above = fmin(sums->next_above, value);
    }
}

static moments sum_around(const problem *rows, const number_source *column, double centre) {
    moments sums = {centre, INFINITY, -INFINITY, -INFINITY, INFINITY, .weight = 0};
    for (int64_t first = 0; first < rows->rows; first += BLOCK_ROWS) {
        const int64_t count = smaller(BLOCK_ROWS, rows->rows - first);
        double values[BLOCK_ROWS], weights[BLOCK_ROWS];
        column->fill(column->state, first, count, values);
        if (rows->weights)
            rows->weights->fill(rows->weights->state, first, count, weights);
        for (int64_t i = 0; i < count; i++)
            add_value(&sums, values[i], rows->weights ? weights[i] : 1);
    }
    return sums;
}

/* Weights such as 0.1 make exactly half only up to rounding, which may have put the centre on either side. */
static double median_of(const moments *sums) {
    const long double half = sums->weight / 2, rounding = 1e-14 * sums->weight;
    const double other = fabsl(sums->weight_below - half) <= rounding   ? sums->next_below
                         : fabsl(sums->weight_above - half) <= rounding ? sums->next_above
                                                                        : sums->centre;
    return sums->centre / 2 + other / 2;
}

static fereg_summary summary_of(const moments *sums, int64_t count) {
    const long double shift = sums->sum / sums->weight,
                      variance = sums->squares / sums->weight - shift * shift;
    return (fereg_summary){
        .count = count,
        .mean = (double)(sums->centre + shift),
        .sd = count > 1 ? (double)sqrtl(fmaxl(variance, 0) * (long double)count / (long double)(count - 1))
                        : NAN,
        .minimum = sums->minimum,
        .median = median_of(sums),
        .maximum = sums->maximum};
}

static fereg_status describe(model_fit *fit) {
    const problem *rows = fit->request.problem;
    const number_source *column = fit->columns->source;
    fereg_summary *summary = region_alloc(&fit->memory, 1, sizeof *summary);
    if (!summary)
        return FAIL_NO_MEMORY(&fit->error);
    quantile_bin halves[2];
    int count = 2;
    TRY(cut_into_bins(rows, column, NULL, halves, &count, &fit->error));
    const moments sums = sum_around(rows, column, halves[0].at_most);
    *summary = summary_of(&sums, rows->weights_are_counts ? llroundl(sums.weight) : rows->rows);
    fit->is_complete = true;
    fit->result.summary = summary;
    fit->result.n_obs = summary->count;
    fit->result.outcome_mean = summary->mean;
    return FEREG_OK;
}

void describe_no_values(const regressor *column, fereg_result *result) {
    static const fereg_summary NONE = {0, NAN, NAN, NAN, NAN, NAN};
    result->outcome = column->name;
    result->outcome_parts = column->parts;
    result->summary = &NONE;
    result->outcome_mean = NAN;
}

/* ---- The model that stands for it ---- */

fereg_status formula_to_describe(const model_options *options, const char **formula, region **memory,
                                 fereg_error *error) {
    const char *columns = option_text(options, "describe");
    if (!columns)
        return FEREG_OK;
    if (**formula)
        return FAIL(error, FEREG_BAD_USAGE,
                    "--describe takes no formula; give it a command, or a line of the batch, of its own");
    *formula = region_printf(memory, "c(%s) ~ 1", columns);
    return *formula ? FEREG_OK : FAIL_NO_MEMORY(error);
}

/* A batch's choice of errors or of a device is meant for its models, and must not cost a column its rows. */
static bool set_aside_estimation(model_options *options, region **memory) {
    (void)memory;
    if (!has_option(options, "describe"))
        return true;
    options->family = FEREG_GAUSSIAN;
    options->vcov = FEREG_VCOV_DEFAULT;
    options->cluster = NULL;
    options->device = FEREG_DEVICE_CPU;
    options->precision = FEREG_DOUBLE;
    return true;
}

static fereg_status check_columns(const model *parsed, fereg_error *error) {
    const model_terms *terms = parsed->terms;
    if (terms->exogenous.count > 0 || terms->endogenous.count > 0 || terms->effect_count > 0)
        return FAIL(error, FEREG_BAD_USAGE, "--describe takes columns or expressions, with commas between");
    return FEREG_OK;
}

static const option_row OPTIONS[] = {
    {"describe", "COLUMNS", "no model: count, mean, sd, minimum, median and maximum", set_text, BY_NAME},
    {0}};

const method DESCRIPTION = {ESTIMATOR_STAGE,        "--describe",   OPTIONS, .imply = set_aside_estimation,
                            .check = check_columns, .run = describe};
