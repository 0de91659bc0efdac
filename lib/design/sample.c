/* Chooses a model's rows, and describes its effects, weights and clusters to the solver. */
#include "design/sample.h"

#include "base/error.h"
#include "base/vcov.h"
#include "design/panel.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* After the first failure, the functions here do nothing, and give NULL. */
typedef struct {
    design *data;
    sample *rows;
    const bound_model *bound;
    row_criteria criteria;
    fereg_status status;
    fereg_error *error;
} sampling;

static const void *checked(sampling *work, const void *made) {
    if (!made && work->status == FEREG_OK)
        work->status = FAIL_NO_MEMORY(work->error);
    return work->status == FEREG_OK ? made : NULL;
}

static void *allocate(sampling *work, int count, size_t size) {
    return (void *)checked(work, region_alloc(&work->rows->state->memory, (size_t)count, size));
}

/* ---- Rows ---- */

static bool resolve(sampling *work, node *value) {
    if (work->status == FEREG_OK)
        work->status = resolve_node(work->data, value, work->error);
    return work->status == FEREG_OK;
}

static void require(sampling *work, node *value) {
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
static bool require_terms(sampling *work, const bound_term *terms, int count) {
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

static void require_all(sampling *work) {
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
    require(work, bound->coordinates[0]);
    require(work, bound->coordinates[1]);
    resolve(work, bound->filter);
    if (is_over_time(bound->parsed->options.vcov) && resolve(work, bound->panel)) {
        require(work, bound->panel->left);
        require(work, bound->panel->right->left);
    }
}

/* Names a value that is missing in every row, if there is one. */
static fereg_status fail_for_no_rows(const sampling *work, selected_rows selected) {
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
static fereg_status note_losses(sampling *work, selected_rows selected) {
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

static fereg_status choose_rows(sampling *work) {
    work->criteria.required = malloc((size_t)work->data->node_count * sizeof(node *));
    selected_rows selected = {0};
    if (checked(work, work->criteria.required))
        require_all(work);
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
    rows->input_rows = work->data->rows->rows;
    rows->input_row = selected.list->rows;
    return FEREG_OK;
}

/* ---- Sources ---- */

static const row_view *view(sampling *work, const node *value) {
    return checked(work, view_of(work->rows->state->list, value));
}

static const number_source *number_sources(sampling *work, node *const *values, int count) {
    number_source *sources = allocate(work, count, sizeof *sources);
    for (int i = 0; sources && i < count; i++)
        sources[i] = numbers_of_view(view(work, values[i]));
    return sources;
}

static factor_source factor_of(sampling *work, const bound_part *parts, int count) {
    code_source *sources = allocate(work, count, sizeof *sources);
    for (int i = 0; sources && i < count; i++) {
        const row_view *codes = view(work, parts[i].levels);
        sources[i] = codes ? codes_of_view(codes) : (code_source){0};
    }
    return (factor_source){count, sources};
}

static bool depends_only_on(const node *value, int column) {
    if (!value)
        return true;
    if (value->op == OP_COLUMN)
        return value->column == column;
    return value->kind == NODE_OPERATION && depends_only_on(value->left, column) &&
           depends_only_on(value->right, column);
}

/* In `firm[year] + year`, the second effect is the slope's key. */
static int key_of_slope(const bound_model *bound, const node *slope) {
    for (int i = 0; i < bound->parsed->terms->effect_count; i++) {
        const bound_term *factor = &bound->effects[i].factor;
        const node *levels = factor->written->count == 1 ? factor->parts[0].levels : NULL;
        if (levels && levels->op == OP_COLUMN && !levels->source->codes_round_numbers &&
            depends_only_on(slope, levels->column))
            return i;
    }
    return -1;
}

static void describe_effects(sampling *work) {
    const model_terms *terms = work->bound->parsed->terms;
    problem *described = &work->rows->problem;
    effect_source *effects = allocate(work, terms->effect_count, sizeof *effects);
    const char **names = allocate(work, terms->effect_count, sizeof *names);
    const char **term_names = allocate(work, MAX_EFFECT_TERMS, sizeof *term_names);
    described->effect_count = terms->effect_count;
    described->effects = effects;
    described->has_constant = terms->has_intercept;
    work->rows->effect_names = names;
    work->rows->effect_term_names = term_names;
    for (int i = 0; effects && names && term_names && i < terms->effect_count; i++) {
        const effect_term *written = &terms->effects[i];
        const bound_effect *bound = &work->bound->effects[i];
        int *keys = allocate(work, written->slopes.count, sizeof *keys);
        for (int slope = 0; keys && slope < written->slopes.count; slope++)
            keys[slope] = key_of_slope(work->bound, bound->slopes[slope]);
        effects[i] = (effect_source){factor_of(work, bound->factor.parts, written->factor.count),
                                     written->has_intercept, written->slopes.count,
                                     number_sources(work, bound->slopes, written->slopes.count), keys};
        names[i] = written->name;
        if (written->has_intercept)
            *term_names++ = written->factor_name;
        for (int slope = 0; slope < written->slopes.count; slope++)
            *term_names++ = written->slope_names[slope];
        described->has_constant |= written->has_intercept;
    }
}

static void describe_dependence(sampling *work) {
    const bound_model *bound = work->bound;
    factor_source *clusters = allocate(work, bound->clusters.count, sizeof *clusters);
    for (int i = 0; clusters && i < bound->clusters.count; i++)
        clusters[i] =
            factor_of(work, bound->clusters.terms[i].parts, bound->clusters.terms[i].written->count);
    work->rows->dependence = (dependence){.cluster_count = bound->clusters.count, .clusters = clusters};
    if (bound->coordinates[0])
        work->rows->dependence.coordinates = number_sources(work, bound->coordinates, 2);
    work->rows->cluster_names = bound->parsed->terms->cluster_names;
    if (is_over_time(bound->parsed->options.vcov)) {
        work->rows->dependence.time = factor_of(work, &(bound_part){.levels = bound->panel->right}, 1).parts;
        work->rows->dependence.closes_gaps =
            rule_of_periods(bound->panel->right).kind == TIME_STEP_CONSECUTIVE;
    }
    if (bound->parsed->options.vcov == FEREG_VCOV_NEWEY_WEST)
        work->rows->dependence.unit = factor_of(work, &(bound_part){.levels = bound->panel->left}, 1).parts;
}

static fereg_status describe(sampling *work) {
    const bound_model *bound = work->bound;
    TRY(choose_rows(work));
    work->rows->problem =
        (problem){.rows = work->rows->state->list->count,
                  .weights = bound->weights ? number_sources(work, &bound->weights, 1) : NULL,
                  .weights_are_counts = work->criteria.weights_are_counts,
                  .keep_singletons = bound->parsed->options.keep_singletons,
                  .offset = bound->offset ? number_sources(work, &bound->offset, 1) : NULL};
    work->rows->weights_name = bound->weights ? bound->parsed->terms->weights->text : NULL;
    describe_effects(work);
    describe_dependence(work);
    return work->status;
}

fereg_status sample_new(design *data, const bound_model *bound, const split *levels, int64_t level,
                        sample **made, fereg_error *error) {
    sample *rows = calloc(1, sizeof *rows + sizeof(sample_state));
    if (!rows)
        return FAIL_NO_MEMORY(error);
    rows->state = (sample_state *)(rows + 1);
    rows->state->bound = bound;
    sampling work = {data, rows, bound, .error = error};
    work.criteria =
        (row_criteria){.candidates.count = data->rows->rows,
                       .filter = bound->filter,
                       .weights = bound->weights,
                       .weights_are_counts = bound->parsed->options.weight_type == FEREG_FREQUENCY};
    if (levels)
        choose_level(levels, level, &work.criteria);
    rows->state->passing = (row_criteria){
        .candidates = work.criteria.candidates, .split = work.criteria.split, .filter = bound->filter};
    const fereg_status status = describe(&work);
    if (status == FEREG_OK)
        *made = rows;
    else
        sample_free(rows);
    return status;
}

void sample_free(sample *rows) {
    if (!rows)
        return;
    row_list_release(rows->state->list);
    region_free(rows->state->memory);
    free(rows);
}

bool sample_has_dummies(const sample *rows) {
    return rows->state->has_dummies;
}

static bool same_effect(const effect_source *a, const effect_source *b) {
    bool same = a->has_intercept == b->has_intercept && a->slope_count == b->slope_count &&
                same_factor(&a->factor, &b->factor);
    for (int i = 0; same && i < a->slope_count; i++)
        same = a->slopes[i].state == b->slopes[i].state;
    return same;
}

bool same_problem(const sample *a, const sample *b) {
    const problem *first = &a->problem, *second = &b->problem;
    bool same = a->state->list == b->state->list && a->state->bound->weights == b->state->bound->weights &&
                first->weights_are_counts == second->weights_are_counts &&
                first->has_constant == second->has_constant &&
                first->keep_singletons == second->keep_singletons &&
                first->effect_count == second->effect_count;
    for (int i = 0; same && i < first->effect_count; i++)
        same = same_effect(&first->effects[i], &second->effects[i]);
    return same;
}
