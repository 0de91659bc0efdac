/* A binned scatter plot, with the controls inside the regression as in Cattaneo, Crump, Farrell and Feng
 * (2024), "On Binscatter". Dummies for the quantile bins of x take the place of every term that is a function
 * of x alone, since no such term can be held fixed while x moves.
 *
 * With b the bins' coefficients, the first being 0, and s their shares of the weight, bin k is drawn at the
 * outcome's mean plus b[k] - s'b: its fitted value with all else at its mean. The interval is that of the
 * difference. The line is the same with, for b[k], the mean in bin k of the model's own terms in x. */
#include "base/estimates.h"
#include "base/numbers.h"
#include "frame/groups.h"
#include "frame/node.h"
#include "methods/method.h"
#include "solve/on_device.h"

#include <math.h>

enum { DEFAULT_BINS = 20, MOST_BINS = 1000 };

typedef struct {
    const estimate_request *request; /* of the model itself */
    region **memory;
    fereg_error *error;

    regressor x;       /* what is binned: a column of the model, or a value within its terms */
    bool *is_replaced; /* for each of the model's columns */
    int place;         /* of the first of those, and so of the bins' dummies */

    int count;
    double ends[MOST_BINS];                     /* the greatest value of each bin */
    double shares[MOST_BINS], means[MOST_BINS]; /* of the weight, and of x */
    double weight;                              /* of all bins */
    device_factor bin_of_row;                   /* until the line is drawn */

    code_source codes;  /* of the dummies */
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

static void fill_kept(const void *state, int64_t first, int64_t count, double *out) {
    const uint8_t *kept = state;
    for (int64_t i = 0; i < count; i++)
        out[i] = kept[first + i];
}

/* Bin k of n ends at the least value up to which the rows hold k / n of the weight. `kept` is NULL if all
 * rows count. */
static fereg_status find_ends(binned_term *work, const uint8_t *kept) {
    const problem *rows = work->request->problem;
    const grouping_request asked = {rows->rows, work->x.source,
                                    .filter = kept ? &(number_source){fill_kept, kept} : NULL,
                                    .weights = rows->weights};
    double shares[MOST_BINS];
    for (int k = 1; k < work->count; k++)
        shares[k - 1] = (double)k / work->count;
    grouped_values gathered;
    const bool fits = gather_groups(work->request->pool, asked, &gathered);
    if (fits)
        quantiles_by_weight(&gathered, shares, work->count - 1, work->ends);
    free_groups(&gathered);
    work->ends[work->count - 1] = INFINITY;
    return fits ? FEREG_OK : FAIL_NO_MEMORY(work->error);
}

static void merge_tied_ends(binned_term *work) {
    int distinct = 1;
    for (int k = 1; k < work->count; k++)
        if (work->ends[k] > work->ends[distinct - 1])
            work->ends[distinct++] = work->ends[k];
    work->count = distinct;
}

static void fill_bins(const void *state, int64_t first, int64_t count, int32_t *out) {
    const binned_term *work = state;
    for (int64_t done = 0; done < count; done += BATCH_ROWS) {
        const int64_t length = smaller(BATCH_ROWS, count - done);
        double values[BATCH_ROWS];
        work->x.source->fill(work->x.source->state, first + done, length, values);
        count_bounds_below(work->ends, work->count - 1, NULL, values, length, out + done);
    }
}

/* The weighted sum of a column in each bin. NULL stands for 1. */
static fereg_status sum_in_bins(const binned_term *work, const number_source *column, double *sums) {
    const prepared_problem *prepared = work->request->prepared;
    scope scratch = {prepared_engine(prepared)};
    const doubles values = column ? prepared_upload(&scratch, prepared, column) : (doubles){0},
                  found = sum_by_level(&scratch, work->bin_of_row, values,
                                       prepared_given_weights(&scratch, prepared),
                                       prepared_facts(prepared)->rows);
    engine_download(scratch.on, sums, found.at, (size_t)work->count * sizeof *sums);
    release_scope(&scratch);
    return engine_check(scratch.on, work->error);
}

static fereg_status average_in_bins(const binned_term *work, const number_source *column, double *means) {
    TRY(sum_in_bins(work, column, means));
    for (int k = 0; k < work->count; k++)
        means[k] /= work->weight * work->shares[k];
    return FEREG_OK;
}

/* The last bin goes if the one before it ends at the greatest value. */
static fereg_status weigh_bins(binned_term *work, scope *owner) {
    work->bin_of_row =
        prepared_upload_codes(owner, work->request->prepared, &(code_source){fill_bins, work, work->count});
    TRY(sum_in_bins(work, NULL, work->shares));
    work->count -= work->shares[work->count - 1] == 0;
    for (int k = 0; k < work->count; k++)
        work->weight += work->shares[k];
    for (int k = 0; k < work->count; k++)
        work->shares[k] /= work->weight;
    return FEREG_OK;
}

static fereg_status cut_x(binned_term *work, const demeaner *solver, scope *owner) {
    const uint8_t *kept = NULL;
    work->count = option_number(work->request->options, "bins", DEFAULT_BINS);
    TRY(solver->find_kept(solver, &kept, work->error));
    TRY(find_ends(work, kept));
    merge_tied_ends(work);
    TRY(weigh_bins(work, owner));
    TRY(average_in_bins(work, work->x.source, work->means));
    for (int k = 0; k < work->count; k++)
        if (!isfinite(work->means[k]))
            return FAIL(work->error, FEREG_BAD_DATA,
                        "--binscatter: %s is missing in some of the model's rows; leave them out with --if",
                        work->x.name);
    return work->count > 1
               ? FEREG_OK
               : FAIL(work->error, FEREG_BAD_DATA,
                      "--binscatter: nearly all rows have one value of %s; try more --bins", work->x.name);
}

/* ---- The fit with their dummies ---- */

/* The first bin has no dummy, and so takes the last code. */
static void fill_codes(const void *state, int64_t first, int64_t count, int32_t *out) {
    const int32_t last = ((const binned_term *)state)->count - 1;
    fill_bins(state, first, count, out);
    for (int64_t i = 0; i < count; i++)
        out[i] = out[i] == 0 ? last : out[i] - 1;
}

static fereg_status make_dummies(binned_term *work, regressor *columns) {
    const regressor *x = &work->x;
    work->codes = (code_source){fill_codes, work, work->count};
    for (int k = 1; k < work->count; k++) {
        regressor *column = &columns[k - 1];
        *column = (regressor){
            .name = region_printf(work->memory, "bin %d of %s", k + 1, x->name),
            .key = region_printf(work->memory, "%a<%s<=%a", work->ends[k - 1], x->key, work->ends[k]),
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
    return (j + 1 == k) - work->shares[j + 1];
}

static void place_bin(const binned_term *work, const fereg_result *fitted, size_t first, int k) {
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
    work->points[k].y = y;
    work->points[k].conf_low = y - margin;
    work->points[k].conf_high = y + margin;
}

static fereg_status place_bins(binned_term *work, const fereg_result *fitted) {
    const regressor *dummies = &work->columns.columns[work->place];
    for (int j = 0; j < work->count - 1; j++)
        if (!find_coefficient(fitted, dummies[j].name))
            return FAIL(work->error, FEREG_BAD_DATA,
                        "--binscatter: %s is collinear with the model's other terms and effects",
                        dummies[j].name);
    const size_t first = (size_t)(find_coefficient(fitted, dummies->name) - fitted->coefficients);
    for (int k = 0; k < work->count; k++)
        place_bin(work, fitted, first, k);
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
static fereg_status add_to_line(const binned_term *work, const regressor *column, double coefficient) {
    double means[MOST_BINS];
    if (column->source == work->x.source)
        memcpy(means, work->means, sizeof means);
    else
        TRY(average_in_bins(work, column->source, means));
    double overall = 0;
    for (int k = 0; k < work->count; k++)
        overall += work->shares[k] * means[k];
    for (int k = 0; k < work->count; k++) {
        fereg_bin *point = &work->points[k];
        point->line = (isnan(point->line) ? 0 : point->line) + coefficient * (means[k] - overall);
    }
    return FEREG_OK;
}

static fereg_status draw_line(binned_term *work, const fereg_result *result, fereg_binscatter *plot) {
    const regressors *all = work->request->listed;
    double slope = NAN;
    if (!(work->points = region_alloc(work->memory, (size_t)work->count, sizeof *work->points)))
        return FAIL_NO_MEMORY(work->error);
    for (int k = 0; k < work->count; k++)
        work->points[k] = (fereg_bin){work->means[k], .line = NAN};
    for (int j = 0, terms = 0; j < all->count; j++) {
        const regressor *column = &all->columns[j];
        const fereg_coefficient *fitted =
            work->is_replaced[j] ? find_coefficient(result, column->name) : NULL;
        if (!fitted)
            continue;
        TRY(add_to_line(work, column, fitted->estimate));
        slope = terms++ == 0 && column->source == work->x.source ? fitted->estimate : NAN;
    }
    for (int k = 0; k < work->count; k++)
        work->points[k].line += result->outcome_mean;
    *plot = (fereg_binscatter){work->x.name, (size_t)work->count, work->points,
                               work->points->line - slope * work->points->x, slope};
    return FEREG_OK;
}

/* ---- The method ---- */

static fereg_status cut_and_draw_line(binned_term *work, const model_fit *fit, fereg_binscatter *plot) {
    scope scratch = {prepared_engine(fit->request.prepared)};
    fereg_status status = cut_x(work, fit->solver, &scratch);
    if (status == FEREG_OK)
        status = draw_line(work, &fit->result, plot);
    release_scope(&scratch);
    return status;
}

static fereg_status draw_bins(model_fit *fit) {
    binned_term work = {&fit->request, .memory = &fit->memory, .error = &fit->error};
    fereg_binscatter *plot = region_alloc(work.memory, 1, sizeof *plot);
    if (!plot)
        return FAIL_NO_MEMORY(work.error);
    if (!fit->request.problem->has_constant)
        return FAIL(work.error, FEREG_BAD_DATA, "--binscatter needs an intercept or a fixed effect");
    TRY(find_x(&work));
    if (work.x.dummy.codes)
        return FAIL(work.error, FEREG_BAD_DATA,
                    "--binscatter: %s is one level's term; draw each level with --by", work.x.name);
    TRY(choose_replaced(&work));
    TRY(cut_and_draw_line(&work, fit, plot));
    TRY(replace_terms(&work));
    TRY(fit_with_dummies(&work, fit));
    fit->result.binscatter = plot;
    return FEREG_OK;
}

static const option_row OPTIONS[] = {
    {"binscatter", "TERM", "the outcome by quantile bins of TERM, for --plot", set_text, BY_NAME},
    {"bins", "N", "how many (20)", set_count, BY_NAME, .least = 2, .most = MOST_BINS},
    {0}};

const method BINSCATTER = {AFTER_STAGE, "--binscatter", OPTIONS, .needs = NEEDS_LINEAR_MODEL,
                           .run = draw_bins};
