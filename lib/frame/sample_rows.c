/* Chooses a model's rows: those that pass its filter, have every value that it uses, and have a weight. */
#include "base/error.h"
#include "base/numbers.h"
#include "base/settings.h"
#include "frame/kinds/kinds.h"
#include "frame/sample.h"

#include <inttypes.h>
#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>

/* ---- Units that are lost ----
 *
 * An expression may take all of a unit's rows out of the sample. In an event study, year - first_treated does
 * that to the never treated, who were meant as the controls, so it gets a note. */

enum { UNSEEN, LACKS_VALUE, HAS_VALUE };
enum { KEPT_AT_ONCE = 4096 };

typedef struct {
    const node *units, *value, *filter;
    row_range rows;
    code_source kept;        /* the units of the rows that are kept */
    _Atomic uint8_t *states; /* by code */
} unit_search;

static void mark_kept(void *state, int64_t begin, int64_t end, int thread) {
    const unit_search *search = state;
    int32_t codes[KEPT_AT_ONCE];
    (void)thread;
    search->kept.fill(search->kept.state, begin, end - begin, codes);
    for (int64_t i = 0; i < end - begin; i++)
        if (search->states[codes[i]] == UNSEEN)
            atomic_store_explicit(&search->states[codes[i]], HAS_VALUE, memory_order_relaxed);
}

/* Evaluates only the rows of units that are still in doubt. */
static void mark_lost(void *state, int64_t begin, int64_t end, int thread) {
    const unit_search *search = state;
    const int32_t *codes = search->units->codes;
    int32_t rows[BATCH_ROWS];
    double values[BATCH_ROWS], passes[BATCH_ROWS];
    (void)thread;
    while (begin < end) {
        int count = 0;
        for (; begin < end && count < BATCH_ROWS; begin++) {
            const int32_t row = (int32_t)row_at(search->rows, begin);
            if (codes[row] >= 0 && search->states[codes[row]] < HAS_VALUE)
                rows[count++] = row;
        }
        read_numbers(search->value, (row_range){rows, 0, count}, values);
        if (search->filter)
            read_numbers(search->filter, (row_range){rows, 0, count}, passes);
        for (int i = 0; i < count; i++)
            if (!search->filter || islessgreater(passes[i], 0))
                search->states[codes[rows[i]]] |= isfinite(values[i]) ? HAS_VALUE : LACKS_VALUE;
    }
}

/* -1 when memory runs out. */
static int64_t count_lost(const frame *data, const row_criteria *criteria, const row_list *kept,
                          const node *units, const node *value) {
    unit_search search = {units,
                          value,
                          criteria->filter,
                          criteria->candidates,
                          codes_of_view(&(row_view){units, .list = kept}),
                          calloc((size_t)units->range, 1)};
    if (!search.states)
        return -1;
    parallel_for(data->context->pool, kept->count, KEPT_AT_ONCE, mark_kept, &search);
    parallel_for(data->context->pool, search.rows.count, ROW_GRAIN, mark_lost, &search);
    int64_t lost = 0;
    for (int32_t code = 0; code < units->range; code++)
        lost += search.states[code] == LACKS_VALUE;
    free((void *)search.states);
    return lost;
}

static bool reads_other_rows(const node *value) {
    return value && (value->kind->origin == FROM_OTHER_ROWS || reads_other_rows(value->left) ||
                     reads_other_rows(value->right));
}

/* That a lag costs the first period, or a column its empty cells, surprises nobody. */
static bool may_surprise(const node *value) {
    return value->name && value->left && !reads_other_rows(value);
}

static fereg_status note_lost_units(frame *data, const row_criteria *criteria, selected_rows selected,
                                    const node *const *units, int unit_count, note_list *notes,
                                    region **memory, fereg_error *error) {
    for (int i = 0; selected.missing > 0 && i < criteria->required_count; i++) {
        const node *value = criteria->required[i];
        int64_t lost = 0;
        for (int j = 0; lost == 0 && j < unit_count && may_surprise(value); j++) {
            lost = count_lost(data, criteria, selected.list, units[j], value);
            if (lost < 0 ||
                (lost > 0 && !append_note(notes, memory, FEREG_NOTE,
                                          "%.200s is missing or infinite in every row of %" PRId64
                                          " level%s of %.200s, which the fit therefore leaves out",
                                          value->name, lost, lost == 1 ? "" : "s", units[j]->name)))
                return FAIL_NO_MEMORY(error);
        }
    }
    return FEREG_OK;
}

/* ---- The rows ---- */

/* After the first failure, nothing more is resolved or required. */
typedef struct {
    frame *data;
    sample *rows;
    const bound_model *bound;
    row_criteria criteria;
    fereg_status status;
    fereg_error *error;
} choosing;

static bool resolve(choosing *work, node *value) {
    if (work->status == FEREG_OK)
        work->status = resolve_node(work->data, value, work->error);
    return work->status == FEREG_OK;
}

/* Adds a value that some row lacks to those that every row must have, which are kept by rising id. */
static void require(choosing *work, node *value) {
    if (!value || !resolve(work, value) || !has_gaps(work->data, value))
        return;
    const node **required = work->criteria.required;
    int place = 0;
    while (place < work->criteria.required_count && required[place]->id < value->id)
        place++;
    if (place < work->criteria.required_count && required[place] == value)
        return;
    for (int later = work->criteria.required_count++; later > place; later--)
        required[later] = required[later - 1];
    required[place] = value;
}

/* Gives whether any part makes dummies. */
static bool require_terms(choosing *work, const bound_term *terms, int count) {
    bool has_dummies = false;
    for (const bound_term *product = terms; product < terms + count; product++) {
        for (int i = 0; i < product->written->count; i++) {
            for (const bound_part *part = &product->parts[i]; part; part = part->second) {
                require(work, part_node(*part));
                has_dummies |= makes_dummies(*part);
            }
        }
    }
    return has_dummies;
}

static void require_all(choosing *work) {
    const bound_model *bound = work->bound;
    const model_terms *terms = bound->parsed->terms;
    require(work, bound->outcome);
    for (int role = 0; role < REGRESSOR_ROLES; role++)
        work->rows->state->has_dummies |=
            require_terms(work, bound->regressors[role].terms, bound->regressors[role].count);
    for (int i = 0; i < terms->effect_count; i++) {
        require_terms(work, &bound->effects[i].factor, 1);
        for (int slope = 0; slope < terms->effects[i].slopes.count; slope++)
            require(work, bound->effects[i].slopes[slope]);
    }
    require_terms(work, bound->clusters.terms, bound->clusters.count);
    require(work, bound->offset);
    require(work, bound->weights);
    for (int i = 0; i < terms->method_column_count; i++)
        require(work, bound->method_columns[i]);
    resolve(work, bound->filter);
    if (is_over_time(bound->parsed->options.vcov) && resolve(work, bound->panel)) {
        require(work, bound->panel->left);
        require(work, bound->panel->right->left);
    }
}

/* Weights that the reader found to be positive need no check, unless they must be whole. */
static void require_weights(choosing *work) {
    const node *weights = work->bound->weights;
    const bool are_counts = work->bound->parsed->options.weight_type == FREQUENCY_WEIGHTS;
    if (work->status == FEREG_OK && weights && (are_counts || !is_positive_column(weights))) {
        work->criteria.weights = weights;
        work->criteria.weights_are_counts = are_counts;
    }
}

/* Why the model's lags or errors lose neighbours through the length of a period, and the cure; or NULL. */
static const char *lost_neighbours(const bound_model *bound) {
    const char *loss = panel_loss(bound->lag_panel, true);
    return loss ? loss : panel_loss(bound->panel, bound->parsed->options.vcov == FEREG_VCOV_NEWEY_WEST);
}

/* Names a value that is missing in every row, if there is one. */
static fereg_status fail_for_no_rows(const choosing *work, selected_rows selected) {
    const char *culprit = NULL, *loss = lost_neighbours(work->bound);
    for (int i = 0; !culprit && selected.missing > 0 && i < work->criteria.required_count; i++) {
        row_criteria alone = work->criteria;
        selected_rows left;
        alone.weights = NULL;
        alone.required += i;
        alone.required_count = 1;
        TRY(select_rows(work->data, &alone, &left, work->error));
        culprit = left.list->count == 0 ? alone.required[0]->name : NULL;
        row_list_release(left.list);
    }
    if (culprit)
        return FAIL(work->error, FEREG_BAD_DATA, "no rows are left: %s is missing in all %" PRId64 "%s%s",
                    culprit, selected.missing, loss ? "; " : "", loss ? loss : "");
    return FAIL(work->error, FEREG_BAD_DATA,
                "no rows are left: %" PRId64 " are filtered out, %" PRId64
                " have a missing value and %" PRId64 " a weight of zero%s%s",
                selected.filtered, selected.missing, selected.zero_weight, loss ? "; " : "",
                loss ? loss : "");
}

/* The units are the levels of any effect that is one column. */
static fereg_status note_losses(choosing *work, selected_rows selected) {
    const node *units[MAX_EFFECT_TERMS];
    int count = 0;
    for (int i = 0; i < work->bound->parsed->terms->effect_count; i++)
        if (work->bound->effects[i].factor.written->count == 1)
            units[count++] = work->bound->effects[i].factor.parts[0].levels;
    const char *loss = lost_neighbours(work->bound);
    if (loss && !append_note(&work->rows->notes, &work->rows->state->memory, FEREG_WARNING, "%s", loss))
        return FAIL_NO_MEMORY(work->error);
    return note_lost_units(work->data, &work->criteria, selected, units, count, &work->rows->notes,
                           &work->rows->state->memory, work->error);
}

/* A column without values can still be described, by its count of 0. */
static bool lacks_rows(const choosing *work, selected_rows selected) {
    return selected.list->count == 0 &&
           !(selected.missing > 0 && has_option(&work->bound->parsed->options, "describe"));
}

/* The list's own views tell find_shift which lags have a value in each of its rows. */
static fereg_status view_lags(const choosing *work, row_list *list) {
    for (int i = 0; i < work->criteria.required_count; i++)
        if (is_lag(work->criteria.required[i]) && !view_of(list, work->criteria.required[i]))
            return FAIL_NO_MEMORY(work->error);
    return FEREG_OK;
}

static fereg_status select_complete_rows(choosing *work) {
    work->criteria.required = malloc((size_t)work->data->node_count * sizeof(node *));
    work->criteria.required_count = 0;
    if (!work->criteria.required)
        return FAIL_NO_MEMORY(work->error);
    require_all(work);
    require_weights(work);
    selected_rows selected = {0};
    if (work->status == FEREG_OK)
        work->status = select_rows(work->data, &work->criteria, &selected, work->error);
    sample *rows = work->rows;
    rows->list = selected.list;
    if (work->status == FEREG_OK)
        work->status =
            lacks_rows(work, selected) ? fail_for_no_rows(work, selected) : note_losses(work, selected);
    if (work->status == FEREG_OK)
        work->status = view_lags(work, selected.list);
    free(work->criteria.required);
    TRY(work->status);
    rows->filtered = selected.filtered;
    rows->missing = selected.missing;
    rows->infinite = selected.infinite;
    rows->zero_weight = selected.zero_weight;
    return FEREG_OK;
}

/* A model has at most one term with cohorts, which stands alone among the exogenous regressors. */
static fereg_status keep_comparable_rows(const choosing *work) {
    const bound_terms terms = work->bound->regressors[EXOGENOUS];
    sample *rows = work->rows;
    sample_state *state = rows->state;
    for (const bound_term *each = terms.terms; each < terms.terms + terms.count; each++) {
        const cohort_request asked = {work->bound, each->written->parts[0], each->parts[0], &state->passing};
        if (asked.written->kind == PART_COHORTS)
            TRY(compare_cohorts(work->data, &asked, &rows->list, &state->staggered, &rows->notes,
                                &state->memory, work->error));
    }
    rows->no_comparison = state->staggered.no_comparison;
    return FEREG_OK;
}

fereg_status choose_rows(frame *data, const split *levels, int64_t level, sample *rows, fereg_error *error) {
    const bound_model *bound = rows->state->bound;
    row_criteria *passing = &rows->state->passing;
    *passing = (row_criteria){.candidates.count = data->rows->rows, .filter = bound->filter};
    if (levels)
        choose_level(levels, level, passing);
    choosing work = {data, rows, bound, *passing, .error = error};
    TRY(select_complete_rows(&work));
    TRY(keep_comparable_rows(&work));
    rows->input_rows = data->rows->rows;
    return FEREG_OK;
}
