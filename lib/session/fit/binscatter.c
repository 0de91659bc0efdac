/* With b the bins' coefficients, the first being 0, and s their shares of the weight, bin k is drawn at the
 * outcome's mean plus b[k] - s'b: its fitted value with all else at its mean. The interval is that of the
 * difference. */
#include "session/fit/binscatter.h"

#include "base/error.h"
#include "session/fit/derived.h"
#include "session/fit/fit.h"
#include "session/fit/prepare.h"
#include "session/fit/quantiles.h"
#include "session/terms.h"

#include <math.h>

enum { DEFAULT_BINS = 20 };

typedef struct {
    const number_source *values;
    const quantile_bin *bin;
    number_source source;
} bin_dummy;

typedef struct {
    const job *head;
    region **memory;
    fereg_error *error;
    int place; /* of the term among the model's columns */
    int count;
    quantile_bin *bins;
    regressors columns;
} binning;

static void fill_dummy(const void *state, int64_t first, int64_t count, double *out) {
    const bin_dummy *dummy = state;
    dummy->values->fill(dummy->values->state, first, count, out);
    for (int64_t i = 0; i < count; i++)
        out[i] = out[i] > dummy->bin->above && out[i] <= dummy->bin->at_most;
}

static bool is_same_but_for_spaces(const char *name, const char *typed) {
    for (; *typed; typed++) {
        if (*name == *typed)
            name++;
        else if (*typed != ' ' && *typed != '`')
            return false;
    }
    return !*name;
}

static fereg_status find_term(binning *work) {
    const regressors *columns = work->head->columns;
    const char *term = work->head->parsed->options.binscatter;
    if (work->head->parsed->options.family != FEREG_GAUSSIAN)
        return FAIL(work->error, FEREG_BAD_DATA, "--binscatter is for linear models, not for this --family");
    if (!work->head->sample->rows->problem.has_constant)
        return FAIL(work->error, FEREG_BAD_DATA, "--binscatter needs an intercept or a fixed effect");
    for (work->place = 1 + columns->has_intercept; work->place <= columns->exogenous; work->place++)
        if (is_same_but_for_spaces(columns->columns[work->place].name, term))
            return FEREG_OK;
    return FAIL(work->error, FEREG_BAD_DATA, "--binscatter: %s is not among the model's exogenous regressors",
                term);
}

static fereg_status cut_term(binning *work) {
    const job *head = work->head;
    const regressor *term = &head->columns->columns[work->place];
    work->count = head->parsed->options.bins ? head->parsed->options.bins : DEFAULT_BINS;
    work->bins = region_alloc(work->memory, (size_t)work->count, sizeof *work->bins);
    if (!work->bins)
        return FAIL_NO_MEMORY(work->error);
    TRY(find_singletons(head, work->error));
    TRY(cut_into_bins(&head->sample->rows->problem, term->source, head->solver->kept, work->bins,
                      &work->count, work->error));
    return work->count > 1
               ? FEREG_OK
               : FAIL(work->error, FEREG_BAD_DATA,
                      "--binscatter: nearly all rows have one value of %s; try more --bins", term->name);
}

static fereg_status replace_term(binning *work) {
    const regressors *whole = work->head->columns;
    const regressor *term = &whole->columns[work->place];
    const int added = work->count - 2;
    regressor *columns = region_alloc(work->memory, (size_t)whole->count + (size_t)added, sizeof *columns);
    bin_dummy *dummies = region_alloc(work->memory, (size_t)work->count, sizeof *dummies);
    if (!columns || !dummies)
        return FAIL_NO_MEMORY(work->error);
    for (int j = 0; j < whole->count; j++)
        columns[j < work->place ? j : j + added] = whole->columns[j];
    for (int k = 1; k < work->count; k++) {
        const quantile_bin *bin = &work->bins[k];
        regressor *column = &columns[work->place + k - 1];
        dummies[k] = (bin_dummy){term->source, bin, {.fill = fill_dummy, .state = &dummies[k]}};
        *column =
            (regressor){.name = region_printf(work->memory, "bin %d of %s", k + 1, term->name),
                        .key = region_printf(work->memory, "%a<%s<=%a", bin->above, term->key, bin->at_most),
                        .source = &dummies[k].source};
        if (!column->name || !column->key)
            return FAIL_NO_MEMORY(work->error);
    }
    work->columns = *whole;
    work->columns.columns = columns;
    work->columns.count += added;
    work->columns.exogenous += added;
    return FEREG_OK;
}

/* The weight of the j-th dummy, which is that of bin j + 1, in bin k's difference from the mean. */
static double contrast(const binning *work, int k, int j) {
    return (j + 1 == k) - work->bins[j + 1].share;
}

static fereg_bin place_bin(const binning *work, const fereg_result *fitted, size_t first, int k) {
    const fereg_coefficient *dummies = &fitted->coefficients[first];
    double y = fitted->outcome_mean, variance = 0;
    for (int i = 0; i < work->count - 1; i++) {
        const double *covariances = fitted->vcov + (first + (size_t)i) * fitted->coefficient_count + first;
        y += contrast(work, k, i) * dummies[i].estimate;
        for (int j = 0; j < work->count - 1; j++)
            variance += contrast(work, k, i) * covariances[j] * contrast(work, k, j);
    }
    const double critical_value = (dummies->conf_high - dummies->estimate) / dummies->std_error;
    const double margin = critical_value * sqrt(fmax(variance, 0));
    return (fereg_bin){.x = work->bins[k].mean, y, y - margin, y + margin};
}

static fereg_status place_bins(const binning *work, const fereg_result *fitted, binned_term **made) {
    const regressor *dummies = &work->columns.columns[work->place];
    for (int j = 0; j < work->count - 1; j++)
        if (!find_coefficient(fitted, dummies[j].name))
            return FAIL(work->error, FEREG_BAD_DATA,
                        "--binscatter: %s is collinear with the model's other terms and effects",
                        dummies[j].name);
    const size_t first = (size_t)(find_coefficient(fitted, dummies->name) - fitted->coefficients);
    fereg_bin *bins = region_alloc(work->memory, (size_t)work->count, sizeof *bins);
    *made = region_alloc(work->memory, 1, sizeof **made);
    if (!bins || !*made)
        return FAIL_NO_MEMORY(work->error);
    double mean = 0;
    for (int k = 0; k < work->count; k++) {
        bins[k] = place_bin(work, fitted, first, k);
        mean += work->bins[k].share * work->bins[k].mean;
    }
    const char *term = work->head->columns->columns[work->place].name;
    **made = (binned_term){{.term = term, .bin_count = (size_t)work->count, .bins = bins}, mean};
    return FEREG_OK;
}

fereg_status fit_bins(fitter *work, const job *head, region **memory, binned_term **made,
                      fereg_error *error) {
    binning binned = {head, memory, error, .place = 0};
    TRY(find_term(&binned));
    TRY(cut_term(&binned));
    TRY(replace_term(&binned));

    const fereg_precision precision = head->parsed->options.precision;
    job with_bins = *head;
    with_bins.derived = bare_model(head->parsed);
    with_bins.parsed = &with_bins.derived;
    with_bins.columns = &binned.columns;
    fit fitted = {0};
    fereg_status status =
        fit_job(work, &with_bins, precision == FEREG_BOTH ? FEREG_DOUBLE : precision, &fitted);
    if (status == FEREG_OK)
        status = place_bins(&binned, &fitted.result, made);
    else
        *error = fitted.error;
    fit_clear(&fitted);
    return status;
}

void add_line_to_bins(binned_term *bins, fereg_result *result) {
    fereg_binscatter *plot = &bins->plot;
    const fereg_coefficient *term = find_coefficient(result, plot->term);
    plot->slope = term ? term->estimate : NAN;
    plot->intercept = result->outcome_mean - plot->slope * bins->mean;
    result->binscatter = plot;
}
