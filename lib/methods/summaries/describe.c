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

#include "formula/terms.h"
#include "frame/groups.h"
#include "methods/method.h"

#include <math.h>

/* Weights such as 0.1 make exactly half only up to rounding. */
static double median_of(const grouped_values *gathered) {
    static const double HALVES[] = {0.5, 0.5 + 2 * SHARE_ROUNDING};
    double middle[2];
    quantiles_by_weight(gathered, HALVES, 2, middle);
    return middle[0] / 2 + middle[1] / 2;
}

static fereg_summary summary_of(const problem *rows, const grouped_values *gathered) {
    const value_moments of = moments_of_all(gathered);
    const int64_t count = rows->weights_are_counts ? llroundl(of.weight) : rows->rows;
    return (fereg_summary){.count = count,
                           .mean = (double)of.mean,
                           .sd =
                               count > 1 ? (double)sqrtl(of.squares / of.weight * count / (count - 1)) : NAN,
                           .minimum = of.minimum,
                           .median = median_of(gathered),
                           .maximum = of.maximum};
}

static fereg_status describe(model_fit *fit) {
    const problem *rows = fit->request.problem;
    const grouping_request asked = {rows->rows, fit->columns->source, .weights = rows->weights};
    grouped_values gathered;
    fereg_summary *summary = gather_groups(fit->request.pool, asked, &gathered)
                                 ? region_alloc(&fit->memory, 1, sizeof *summary)
                                 : NULL;
    if (summary)
        *summary = summary_of(rows, &gathered);
    free_groups(&gathered);
    if (!summary)
        return FAIL_NO_MEMORY(&fit->error);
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
