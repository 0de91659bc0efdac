/* Chooses a model's rows: those that pass its filter, have every value that it uses, and have a weight. */
#include "base/error.h"
#include "base/vcov.h"
#include "frame/panel.h"
#include "frame/sample.h"

#include <inttypes.h>
#include <stdlib.h>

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
                require(work, part_node(work->data, *part));
                has_dummies |= makes_dummies(work->data, *part);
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

static fereg_status select_complete_rows(choosing *work) {
    work->criteria.required = malloc((size_t)work->data->node_count * sizeof(node *));
    work->criteria.required_count = 0;
    if (!work->criteria.required)
        return FAIL_NO_MEMORY(work->error);
    require_all(work);
    selected_rows selected = {0};
    if (work->status == FEREG_OK)
        work->status = select_rows(work->data, &work->criteria, &selected, work->error);
    sample *rows = work->rows;
    rows->state->list = selected.list;
    if (work->status == FEREG_OK)
        work->status =
            selected.list->count == 0 ? fail_for_no_rows(work, selected) : note_losses(work, selected);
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
        const cohort_request asked = {work->bound, each->written->parts[0], each->parts[0],
                                      .may_be_relative = true, .passing = &state->passing};
        if (asked.written->kind == PART_COHORTS)
            TRY(compare_cohorts(work->data, &asked, &state->list, &state->staggered, &rows->notes,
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
    work.criteria.weights = bound->weights;
    work.criteria.weights_are_counts = bound->parsed->options.weight_type == FREQUENCY_WEIGHTS;
    TRY(select_complete_rows(&work));
    TRY(keep_comparable_rows(&work));
    rows->input_rows = data->rows->rows;
    rows->input_row = rows->state->list->rows;
    return FEREG_OK;
}
