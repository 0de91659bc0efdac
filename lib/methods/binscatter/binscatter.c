/* A binned scatter plot, with the controls inside the regression as in Cattaneo, Crump, Farrell and Feng
 * (2024), "On Binscatter". Dummies for the quantile bins of x take the place of every term that is a function
 * of x alone, since no such term can be held fixed while x moves.
 *
 * With b the bins' coefficients, the first being 0, and s their shares of the weight, bin k is drawn at the
 * outcome's mean plus b[k] - s'b: its fitted value with all else at its mean. The interval is that of the
 * difference. The line is the same with, for b[k], the mean in bin k of the model's own terms in x. */
#include "base/estimates.h"
#include "base/numbers.h"
#include "frame/node.h"
#include "methods/binscatter/quantiles.h"
#include "methods/method.h"

#include <math.h>

enum { DEFAULT_BINS = 20 };

typedef struct {
    const estimate_request *request; /* of the model itself */
    const uint8_t *kept;
    region **memory;
    fereg_error *error;

    regressor x;       /* what is binned: a column of the model, or a value within its terms */
    bool *is_replaced; /* for each of the model's columns */
    int place;         /* of the first of those, and so of the bins' dummies */

    int count;
    quantile_bin *bins;
    code_source codes;  /* of the bins */
    regressors columns; /* with the dummies */
    fereg_bin *points;
} binned_term;

/* ---- The terms in x ---- */

static bool is_same_but_for_spaces(const char *name, const char *typed) {
    for (; *typed; typed++) {
        if (*name == *typed)
            name++;
        else if (*typed != ' ' && *typed != '`')
            return false;
    }
    return !*name;
}

/* It does not go into a lag, which is a variable of its own. */
static const node *find_value(const node *within, const char *typed) {
    if (!within || !within->is_resolved)
        return NULL;
    if (!is_factor(within) && within->name && is_same_but_for_spaces(within->name, typed))
        return within;
    if (within->kind->origin != FROM_SAME_ROW)
        return NULL;
    const node *found = find_value(within->left, typed);
    return found ? found : find_value(within->right, typed);
}

/* An exogenous regressor, or else a value within one, as x is in poly(x, 2). */
static fereg_status find_x(binned_term *work) {
    const regressors *all = work->request->listed;
    const char *typed = option_text(work->request->options, "binscatter");
    const regressor *first = all->columns + 1 + all->has_intercept, *end = all->columns + 1 + all->exogenous;
    for (const regressor *column = first; column < end; column++) {
        if (is_same_but_for_spaces(column->name, typed)) {
            work->x = *column;
            return FEREG_OK;
        }
    }
    for (const regressor *column = first; column < end; column++)
        for (const node *const *input = column->inputs; *input; input++)
            if (find_value(*input, typed))
                return regressor_of_node(work->request->rows, find_value(*input, typed), work->memory,
                                         &work->x, work->error);
    return FAIL(work->error, FEREG_BAD_DATA, "--binscatter: %s is not among the model's exogenous regressors",
                typed);
}

static fereg_status fail_to_hold_fixed(const binned_term *work, const char *other) {
    return FAIL(
        work->error, FEREG_BAD_DATA,
        "--binscatter: %s moves with %s, so it cannot be held fixed, nor can bins replace it; leave it "
        "out, or draw each group with --by",
        other, work->x.name);
}

/* If x reads one column, as log(price) does, the terms in that column go. If it reads several, as a ratio
 * does, the terms in x itself go, and those columns remain free to be controls. */
static fereg_status choose_replaced(binned_term *work) {
    const regressors *all = work->request->listed;
    const node *only = only_variable(work->x.inputs), *variable = only ? only : work->x.inputs[0];
    work->is_replaced = region_alloc(work->memory, (size_t)all->count, sizeof(bool));
    if (!work->is_replaced)
        return FAIL_NO_MEMORY(work->error);
    for (int j = all->exogenous + all->endogenous; j > 0; j--) {
        const variable_use use = use_of_variable(all->columns[j].inputs, variable);
        if (use == READS_BOTH || (use == READS_VARIABLE && j > all->exogenous))
            return fail_to_hold_fixed(work, all->columns[j].name);
        work->is_replaced[j] = use == READS_VARIABLE;
        work->place = work->is_replaced[j] ? j : work->place;
    }
    const char *slope = slope_that_reads(work->request->rows, variable);
    return slope ? fail_to_hold_fixed(work, slope) : FEREG_OK;
}

/* ---- The bins ---- */

/* The first bin has no dummy, and so takes the last code. So does a singleton that lies in no bin. */
static int32_t code_of_value(const binned_term *work, double value) {
    int low = 0, high = work->count;
    while (low < high) {
        const int middle = (low + high) / 2;
        if (value > work->bins[middle].at_most)
            low = middle + 1;
        else
            high = middle;
    }
    return low == 0 ? work->count - 1 : low - 1;
}

static void fill_codes(const void *state, int64_t first, int64_t count, int32_t *out) {
    const binned_term *work = state;
    double values[BATCH_ROWS];
    for (int64_t i = 0; i < count; i++) {
        if (i % BATCH_ROWS == 0)
            work->x.source->fill(work->x.source->state, first + i, smaller(BATCH_ROWS, count - i), values);
        out[i] = code_of_value(work, values[i % BATCH_ROWS]);
    }
}

static fereg_status cut_x(binned_term *work) {
    work->count = option_number(work->request->options, "bins", DEFAULT_BINS);
    work->bins = region_alloc(work->memory, (size_t)work->count, sizeof *work->bins);
    if (!work->bins)
        return FAIL_NO_MEMORY(work->error);
    TRY(cut_into_bins(work->request->problem, work->x.source, work->kept, work->bins, &work->count,
                      work->error));
    if (work->count == 0)
        return FAIL(work->error, FEREG_BAD_DATA,
                    "--binscatter: %s is missing in some of the model's rows; leave them out with --if",
                    work->x.name);
    return work->count > 1
               ? FEREG_OK
               : FAIL(work->error, FEREG_BAD_DATA,
                      "--binscatter: nearly all rows have one value of %s; try more --bins", work->x.name);
}

static fereg_status make_dummies(binned_term *work, regressor *columns) {
    const regressor *x = &work->x;
    work->codes = (code_source){fill_codes, work, work->count};
    for (int k = 1; k < work->count; k++) {
        const quantile_bin *bin = &work->bins[k];
        regressor *column = &columns[k - 1];
        *column =
            (regressor){.name = region_printf(work->memory, "bin %d of %s", k + 1, x->name),
                        .key = region_printf(work->memory, "%a<%s<=%a", bin->above, x->key, bin->at_most),
                        .inputs = x->inputs};
        if (!column->name || !column->key)
            return FAIL_NO_MEMORY(work->error);
        TRY(make_dummy(column, (dummy_source){&work->codes, .code = k - 1}, work->memory, work->error));
    }
    return FEREG_OK;
}

static fereg_status replace_terms(binned_term *work) {
    const regressors *whole = work->request->listed;
    regressor *columns =
        region_alloc(work->memory, (size_t)whole->count + (size_t)work->count, sizeof *columns);
    if (!columns)
        return FAIL_NO_MEMORY(work->error);
    int count = 0;
    for (int j = 0; j < whole->count; j++) {
        count += j == work->place ? work->count - 1 : 0;
        if (!work->is_replaced[j])
            columns[count++] = whole->columns[j];
    }
    work->columns = *whole;
    work->columns.columns = columns;
    work->columns.count = count;
    work->columns.exogenous += count - whole->count;
    return make_dummies(work, columns + work->place);
}

/* The weight of the j-th dummy, which is that of bin j + 1, in bin k's difference from the mean. */
static double contrast(const binned_term *work, int k, int j) {
    return (j + 1 == k) - work->bins[j + 1].share;
}

static fereg_bin place_bin(const binned_term *work, const fereg_result *fitted, size_t first, int k) {
    const fereg_coefficient *dummies = &fitted->coefficients[first];
    double y = fitted->outcome_mean, variance = 0;
    for (int i = 0; i < work->count - 1; i++) {
        const double *covariances = fitted->vcov + (first + (size_t)i) * fitted->coefficient_count + first;
        y += contrast(work, k, i) * dummies[i].estimate;
        for (int j = 0; j < work->count - 1; j++)
            variance += contrast(work, k, i) * covariances[j] * contrast(work, k, j);
    }
    const double critical_value = (dummies->conf_high - dummies->estimate) / dummies->std_error;
    const double margin = critical_value * (variance < 0 ? 0 : sqrt(variance));
    return (fereg_bin){work->bins[k].mean, y, y - margin, y + margin, NAN};
}

static fereg_status place_bins(binned_term *work, const fereg_result *fitted) {
    const regressor *dummies = &work->columns.columns[work->place];
    for (int j = 0; j < work->count - 1; j++)
        if (!find_coefficient(fitted, dummies[j].name))
            return FAIL(work->error, FEREG_BAD_DATA,
                        "--binscatter: %s is collinear with the model's other terms and effects",
                        dummies[j].name);
    const size_t first = (size_t)(find_coefficient(fitted, dummies->name) - fitted->coefficients);
    work->points = region_alloc(work->memory, (size_t)work->count, sizeof *work->points);
    if (!work->points)
        return FAIL_NO_MEMORY(work->error);
    for (int k = 0; k < work->count; k++)
        work->points[k] = place_bin(work, fitted, first, k);
    return FEREG_OK;
}

static void pass_on_warnings(const fereg_result *binned, estimation *work) {
    for (const fereg_note *note = binned->notes; note < binned->notes + binned->note_count; note++) {
        bool is_known = false;
        for (size_t i = 0; i < work->notes.count; i++)
            is_known |= strcmp(work->notes.notes[i].text, note->text) == 0;
        if (note->severity == FEREG_WARNING && !is_known)
            ADD_NOTE(work, FEREG_WARNING, "--binscatter: %s", note->text);
    }
}

static fereg_status fit_with_dummies(binned_term *work, model_fit *fit) {
    model_fit binned = derived_fit(fit, &work->columns);
    fereg_status status = fit_model(&binned);
    if (status == FEREG_OK) {
        pass_on_warnings(&binned.result, &fit->work);
        status = place_bins(work, &binned.result);
    } else {
        fit->error = binned.error;
    }
    clear_fit(&binned);
    return status;
}

/* ---- The model's own line ---- */

/* Adds a term's part to the line, as its distance in each bin from its overall mean. */
static void add_to_line(const binned_term *work, const regressor *column, double coefficient, double *means) {
    if (column->source == work->x.source)
        for (int k = 0; k < work->count; k++)
            means[k] = work->bins[k].mean;
    else
        average_in_bins(work->request->problem, work->x.source, work->kept, work->bins, work->count,
                        column->source, means);
    double overall = 0;
    for (int k = 0; k < work->count; k++)
        overall += work->bins[k].share * means[k];
    for (int k = 0; k < work->count; k++) {
        fereg_bin *point = &work->points[k];
        point->line = (isnan(point->line) ? 0 : point->line) + coefficient * (means[k] - overall);
    }
}

static fereg_status add_line(binned_term *work, fereg_result *result) {
    const regressors *all = work->request->listed;
    double *means = region_alloc(work->memory, (size_t)work->count, sizeof *means), slope = NAN;
    fereg_binscatter *plot = region_alloc(work->memory, 1, sizeof *plot);
    if (!means || !plot)
        return FAIL_NO_MEMORY(work->error);
    for (int j = 0, terms = 0; j < all->count; j++) {
        const regressor *column = &all->columns[j];
        const fereg_coefficient *fitted =
            work->is_replaced[j] ? find_coefficient(result, column->name) : NULL;
        if (!fitted)
            continue;
        add_to_line(work, column, fitted->estimate, means);
        slope = terms++ == 0 && column->source == work->x.source ? fitted->estimate : NAN;
    }
    for (int k = 0; k < work->count; k++)
        work->points[k].line += result->outcome_mean;
    *plot = (fereg_binscatter){work->x.name, (size_t)work->count, work->points,
                               work->points->line - slope * work->points->x, slope};
    result->binscatter = plot;
    return FEREG_OK;
}

/* ---- The method ---- */

static fereg_status draw_bins(model_fit *fit) {
    binned_term work = {&fit->request, .memory = &fit->memory, .error = &fit->error};
    if (!fit->request.problem->has_constant)
        return FAIL(work.error, FEREG_BAD_DATA, "--binscatter needs an intercept or a fixed effect");
    TRY(find_x(&work));
    if (work.x.dummy.codes)
        return FAIL(work.error, FEREG_BAD_DATA,
                    "--binscatter: %s is one level's term; draw each level with --by", work.x.name);
    TRY(choose_replaced(&work));
    TRY(fit->solver->find_kept(fit->solver, &work.kept, work.error));
    TRY(cut_x(&work));
    TRY(replace_terms(&work));
    TRY(fit_with_dummies(&work, fit));
    return add_line(&work, &fit->result);
}

static const option_row OPTIONS[] = {
    {"binscatter", "TERM", "the outcome by quantile bins of TERM, for --plot", set_text, BY_NAME},
    {"bins", "N", "how many (20)", set_count, BY_NAME, .least = 2, .most = 1000},
    {0}};

const method BINSCATTER = {AFTER_STAGE, "--binscatter", OPTIONS, .needs = NEEDS_LINEAR_MODEL,
                           .run = draw_bins};
