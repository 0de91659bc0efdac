/* Describes a model's effects, weights and clusters, in its rows, to the solver. */
#include "frame/sample.h"

#include "base/error.h"
#include "base/settings.h"
#include "frame/kinds/kinds.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

/* After the first failure, the functions here do nothing, and give NULL. */
typedef struct {
    sample *rows;
    const bound_model *bound;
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

static const row_view *view(sampling *work, const node *value) {
    return checked(work, view_of(work->rows->list, value));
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

/* In `firm[year] + year`, the second effect is the slope's key: the slope is read once for each of its
 * levels, and not for each row. */
static int key_of_slope(const bound_model *bound, const node *slope) {
    for (int i = 0; i < bound->parsed->terms->effect_count; i++) {
        const bound_term *factor = &bound->effects[i].factor;
        const node *levels = factor->written->count == 1 ? factor->parts[0].levels : NULL;
        if (levels && is_stored(levels) && !type_of(levels).codes_round_numbers &&
            !(use_of_variable((const node *[]){slope, NULL}, levels) & READS_OTHERS))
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
    work->rows->cluster_names = bound->parsed->terms->cluster_names;
    if (is_over_time(bound->parsed->options.vcov)) {
        work->rows->dependence.time = factor_of(work, &(bound_part){.levels = bound->panel->right}, 1).parts;
        work->rows->dependence.closes_gaps =
            periods_of(bound->panel->right)->rule.kind == TIME_STEP_CONSECUTIVE;
    }
    if (bound->parsed->options.vcov == FEREG_VCOV_NEWEY_WEST)
        work->rows->dependence.unit = factor_of(work, &(bound_part){.levels = bound->panel->left}, 1).parts;
}

static void describe_method_columns(sampling *work) {
    const int count = work->bound->parsed->terms->method_column_count;
    sample_state *state = work->rows->state;
    state->method_numbers = number_sources(work, work->bound->method_columns, count);
    state->method_codes = allocate(work, count, sizeof *state->method_codes);
    for (int i = 0; work->status == FEREG_OK && i < count; i++)
        state->method_codes[i] = codes_of_view(view_behind_numbers(&state->method_numbers[i]));
}

static fereg_status describe(sampling *work) {
    const bound_model *bound = work->bound;
    work->rows->problem =
        (problem){.rows = work->rows->list->count,
                  .weights = bound->weights ? number_sources(work, &bound->weights, 1) : NULL,
                  .weights_are_counts = bound->parsed->options.weight_type == FREQUENCY_WEIGHTS,
                  .keep_singletons =
                      bound->parsed->options.keep_singletons || staggered_choices_of(bound->parsed->terms),
                  .offset = bound->offset ? number_sources(work, &bound->offset, 1) : NULL};
    work->rows->weights_name = bound->weights ? bound->parsed->terms->weights->text : NULL;
    describe_effects(work);
    describe_method_columns(work);
    describe_dependence(work);
    return work->status;
}

fereg_status sample_new(frame *data, const bound_model *bound, const split *levels, int64_t level,
                        sample **made, fereg_error *error) {
    assert(data->rows && !levels == !bound->by);
    sample *rows = calloc(1, sizeof *rows + sizeof(sample_state));
    if (!rows)
        return FAIL_NO_MEMORY(error);
    rows->state = (sample_state *)(rows + 1);
    *rows->state = (sample_state){.data = data, .bound = bound, .levels = levels, .level = level};
    rows->column_count = bound->column_count;
    rows->columns = bound->columns;
    rows->notes = bound->parsed->notes; /* a model with patterns may have more than before it was bound */
    fereg_status status = choose_rows(data, levels, level, rows, error);
    if (status == FEREG_OK)
        status = describe(&(sampling){rows, bound, .error = error});
    if (status == FEREG_OK)
        *made = rows;
    else
        sample_free(rows);
    return status;
}

void sample_free(sample *rows) {
    if (!rows)
        return;
    row_list_release(rows->list);
    region_free(rows->state->memory);
    free(rows);
}

/* -1 if the option names no such column. */
static int place_of_method_column(const sample *rows, const char *option, int index, bool as_levels) {
    const model_terms *terms = rows->state->bound->parsed->terms;
    for (int i = 0; i < terms->method_column_count; i++)
        if (terms->method_columns[i].as_levels == as_levels &&
            strcmp(terms->method_columns[i].option, option) == 0 && index-- == 0)
            return i;
    return -1;
}

const number_source *sample_numbers(const sample *rows, const char *option, int index) {
    const int place = place_of_method_column(rows, option, index, false);
    return place < 0 ? NULL : &rows->state->method_numbers[place];
}

const code_source *sample_codes(const sample *rows, const char *option, int index) {
    const int place = place_of_method_column(rows, option, index, true);
    return place < 0 ? NULL : &rows->state->method_codes[place];
}

const char *slope_that_reads(const sample *rows, const node *variable) {
    const bound_model *bound = rows->state->bound;
    for (int i = 0; i < bound->parsed->terms->effect_count; i++) {
        const effect_term *effect = &bound->parsed->terms->effects[i];
        for (int j = 0; j < effect->slopes.count; j++)
            if (use_of_variable((const node *[]){bound->effects[i].slopes[j], NULL}, variable) &
                READS_VARIABLE)
                return effect->slope_names[j];
    }
    return NULL;
}

bool sample_has_dummies(const sample *rows) {
    return rows->state->has_dummies;
}

static bool same_effect(const effect_source *a, const effect_source *b) {
    bool same = a->has_intercept == b->has_intercept && a->slope_count == b->slope_count &&
                same_factor(&a->factor, &b->factor);
    for (int i = 0; same && i < a->slope_count; i++)
        same = same_numbers(&a->slopes[i], &b->slopes[i]);
    return same;
}

bool same_problem(const sample *a, const sample *b) {
    const problem *first = &a->problem, *second = &b->problem;
    bool same = a->list == b->list && a->state->bound->weights == b->state->bound->weights &&
                first->weights_are_counts == second->weights_are_counts &&
                first->has_constant == second->has_constant &&
                first->keep_singletons == second->keep_singletons &&
                first->effect_count == second->effect_count;
    for (int i = 0; same && i < first->effect_count; i++)
        same = same_effect(&first->effects[i], &second->effects[i]);
    return same;
}

/* ---- The labels and the order of an effect's levels, for saving them ---- */

static const bound_term *factor_of_effect(const sample *rows, int effect) {
    assert(effect >= 0 && effect < rows->problem.effect_count);
    return &rows->state->bound->effects[effect].factor;
}

static int32_t code_in_row(const sample *rows, const node *levels, int32_t row) {
    return levels->codes[row_at(all_of(rows->list), row)];
}

size_t sample_level_label(const sample *rows, int effect, int32_t row, char *label, size_t capacity) {
    const bound_term *factor = factor_of_effect(rows, effect);
    size_t length = 0;
    for (int i = 0; i < factor->written->count; i++) {
        const node *levels = factor->parts[i].levels;
        const size_t used = length < capacity ? length : capacity;
        label_buffer room;
        length += (size_t)snprintf(label + used, capacity - used, "%s%s", i > 0 ? "^" : "",
                                   code_label(levels, code_in_row(rows, levels, row), &room));
    }
    return length;
}

fereg_status sample_rank_levels(const sample *rows, int effect, fereg_error *error) {
    const bound_term *factor = factor_of_effect(rows, effect);
    all_of(rows->list); /* for code_in_row, which may be on any thread */
    for (int i = 0; i < factor->written->count; i++)
        TRY(rank_codes(factor->parts[i].levels, error));
    return FEREG_OK;
}

int sample_compare_levels(const sample *rows, int effect, int32_t a, int32_t b) {
    const bound_term *factor = factor_of_effect(rows, effect);
    int order = 0;
    for (int i = 0; order == 0 && i < factor->written->count; i++) {
        const node *levels = factor->parts[i].levels;
        order = levels->ranks[code_in_row(rows, levels, a)] - levels->ranks[code_in_row(rows, levels, b)];
    }
    return order;
}
