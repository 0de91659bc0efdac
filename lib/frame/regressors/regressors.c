/* A model's terms as columns: one for a product of numbers, and one for each combination of dummies. */
#include "base/error.h"
#include "base/numbers.h"
#include "frame/kinds/kinds.h"
#include "frame/regressors/expansion.h"

#include <stdlib.h>
#include <string.h>

/* A term's parts, sorted. It is also the state of the code source that its dummies share. */
typedef struct {
    int axis_count;
    axis axes[MAX_TERM_PARTS];
    int slowness[MAX_TERM_PARTS];
    node *numbers; /* the product of the other parts, or NULL */
    const char *numbers_name;
    size_t number_count;
    fereg_term_part number_parts[MAX_TERM_PARTS];

    int32_t combinations, strides[MAX_TERM_PARTS]; /* a combination is the sum of dummy times stride */
    int32_t *code_of_combination;
    row_set used;
    code_source codes;
} split_term;

static const char *joined(expansion *work, const char *first, const char *second) {
    return first && second ? EXPANSION_TEXT(work, "%s:%s", first, second) : first ? first : second;
}

static int32_t dummy_along(const split_term *parts, int index, int32_t combination) {
    return combination / parts->strides[index] % parts->axes[index].count;
}

/* ---- Sources ---- */

/* A singleton may have a level that was not listed, and then counts as the first; its values are not used. */
static void fill_dummy_codes(const void *state, int64_t first, int64_t count, int32_t *restrict out) {
    const split_term *parts = state;
    memset(out, 0, (size_t)count * sizeof *out);
    for (int j = 0; j < parts->axis_count; j++) {
        const axis *along = &parts->axes[j];
        for (int64_t i = 0; i < count; i++) {
            const int32_t dummy =
                along->dummy_of_pair[pair_in_row(along, row_at(parts->used.rows, first + i))];
            out[i] = (dummy | out[i]) < 0 ? -1 : out[i] + dummy * parts->strides[j];
        }
    }
    for (int64_t i = 0; i < count; i++)
        out[i] = out[i] < 0 ? parts->codes.range - 1 : parts->code_of_combination[out[i]];
}

/* Appends the places of a factor's levels to pairs, which become -1 where the list lacks the level. */
static void add_places(const level_list *list, const node *factor, row_range rows, int32_t *pairs) {
    int32_t codes[BATCH_ROWS];
    read_codes(factor, rows, codes);
    for (int64_t i = 0; i < rows.count; i++)
        pairs[i] = (pairs[i] | codes[i]) < 0 || !list->has_code[codes[i]]
                       ? -1
                       : pairs[i] * list->count + list->place_of_code[codes[i]];
}

void recode_dummies(const code_source *dummies, const node *const *factors, row_range rows, int32_t *out) {
    const split_term *parts = dummies->state;
    bool is_unknown[BATCH_ROWS] = {false};
    memset(out, 0, (size_t)rows.count * sizeof *out);
    for (int j = 0; j < parts->axis_count; j++) {
        const axis *along = &parts->axes[j];
        int32_t pairs[BATCH_ROWS] = {0};
        add_places(&along->first, *factors++, rows, pairs);
        if (along->second.source)
            add_places(&along->second, *factors++, rows, pairs);
        for (int64_t i = 0; i < rows.count; i++) {
            is_unknown[i] |= pairs[i] < 0 || !(along->occurs[pairs[i]] & IS_USED);
            const int32_t dummy = is_unknown[i] ? -1 : along->dummy_of_pair[pairs[i]];
            out[i] = (dummy | out[i]) < 0 ? -1 : out[i] + dummy * parts->strides[j];
        }
    }
    for (int64_t i = 0; i < rows.count; i++)
        out[i] = is_unknown[i] ? dummies->range
                 : out[i] < 0  ? dummies->range - 1
                               : parts->code_of_combination[out[i]];
}

static void fill_dummy(const void *state, int64_t first, int64_t count, double *out) {
    const dummy_source *dummy = state;
    const number_source *multiplier = dummy->multiplier;
    if (multiplier)
        multiplier->fill(multiplier->state, first, count, out);
    for (int64_t done = 0; done < count; done += BATCH_ROWS) {
        int32_t codes[BATCH_ROWS];
        const int64_t batch = smaller(BATCH_ROWS, count - done);
        dummy->codes->fill(dummy->codes->state, first + done, batch, codes);
        for (int64_t i = 0; i < batch; i++)
            out[done + i] = codes[i] != dummy->code ? 0 : multiplier ? out[done + i] : 1;
    }
}

fereg_status make_dummy(regressor *column, dummy_source dummy, region **memory, fereg_error *error) {
    dummy_source *state = region_alloc(memory, 1, sizeof *state);
    number_source *source = region_alloc(memory, 1, sizeof *source);
    if (!state || !source)
        return FAIL_NO_MEMORY(error);
    *state = column->dummy = dummy;
    *source = (number_source){fill_dummy, state};
    column->source = source;
    return FEREG_OK;
}

/* NULL when memory runs out. */
static const number_source *new_source(const sample *rows, const node *value, region **memory) {
    row_view *view = region_alloc(memory, 1, sizeof *view);
    number_source *made = region_alloc(memory, 1, sizeof *made);
    if (!view || !made)
        return NULL;
    *view = (row_view){.value = value, .list = rows->list};
    *made = numbers_of_view(view);
    return made;
}

/* NULL stands for 1. */
static fereg_status source_of(expansion *work, node *value, const number_source **source) {
    TRY(resolve_node(work->data, value, work->error));
    *source = value ? new_source(work->rows, value, &work->made->memory) : NULL;
    return *source || !value ? FEREG_OK : FAIL_NO_MEMORY(work->error);
}

fereg_status regressor_of_node(const sample *rows, const node *value, region **memory, regressor *made,
                               fereg_error *error) {
    const node **inputs = region_alloc(memory, 2, sizeof(node *));
    *made = (regressor){value->name, .key = region_printf(memory, "%d", value->id),
                        .source = new_source(rows, value, memory), .inputs = inputs};
    if (!inputs || !made->key || !made->source)
        return FAIL_NO_MEMORY(error);
    *inputs = value;
    return FEREG_OK;
}

/* ---- Columns ---- */

static fereg_status add_column(expansion *work, regressor column) {
    regressors *made = work->made;
    if (!column.name || !column.key)
        return FAIL_NO_MEMORY(work->error);
    if (made->count == MAX_MODEL_COLUMNS)
        return fail_for_columns(work, column.family ? column.family : column.name);
    if ((made->count & (made->count - 1)) == 0) { /* the room doubles at each power of two */
        regressor *grown = realloc((void *)made->columns, (2 * (size_t)made->count + 1) * sizeof *grown);
        if (!grown)
            return FAIL_NO_MEMORY(work->error);
        made->columns = grown;
    }
    ((regressor *)made->columns)[made->count++] = column;
    return FEREG_OK;
}

/* Sets what a column is made of. As in its name, the dummies come before the numbers. */
static fereg_status list_parts(expansion *work, const split_term *parts, int32_t combination,
                               regressor *column) {
    fereg_term_part *listed =
        EXPANSION_ARRAY(work, 2 * (size_t)parts->axis_count + parts->number_count, fereg_term_part);
    const node **inputs = EXPANSION_ARRAY(work, 2 * parts->axis_count + 2, const node *);
    if (!listed || !inputs)
        return FAIL_NO_MEMORY(work->error);
    column->inputs = inputs;
    if (parts->numbers)
        *inputs++ = parts->numbers;
    size_t count = 0;
    for (int i = 0; i < parts->axis_count; i++) {
        const axis *along = &parts->axes[i];
        const axis_dummy *dummy = &along->dummies[dummy_along(parts, i, combination)];
        listed[count++] = dummy->parts[0];
        if (dummy->parts[1].name)
            listed[count++] = dummy->parts[1];
        *inputs++ = along->first.source;
        if (along->second.source)
            *inputs++ = along->second.source;
    }
    memcpy(listed + count, parts->number_parts, parts->number_count * sizeof *listed);
    column->parts = (fereg_term_parts){count + parts->number_count, listed};
    return FEREG_OK;
}

static const node *only_numeric_variable(const node *const *inputs) {
    const node *variable = only_variable(inputs);
    return variable && !is_factor(variable) ? variable : NULL;
}

static fereg_status add_numbers(expansion *work, const split_term *parts) {
    regressor column = {.name = parts->numbers_name,
                        .key = EXPANSION_TEXT(work, "%d", parts->numbers ? parts->numbers->id : -1)};
    TRY(list_parts(work, parts, 0, &column));
    TRY(source_of(work, parts->numbers, &column.source));
    column.variable = only_numeric_variable(column.inputs);
    return add_column(work, column);
}

/* The last axis makes the family's levels. */
static fereg_status name_combination(expansion *work, const split_term *parts, int32_t combination,
                                     regressor *column) {
    const axis *last = &parts->axes[parts->axis_count - 1];
    const axis_dummy *varying = &last->dummies[dummy_along(parts, parts->axis_count - 1, combination)];
    *column = (regressor){varying->name,   varying->family, varying->level,
                          last->reference, varying->key,    .cohort = varying->cohort};
    for (int i = parts->axis_count - 2; i >= 0; i--) {
        const axis_dummy *earlier = &parts->axes[i].dummies[dummy_along(parts, i, combination)];
        if (!(column->name = joined(work, earlier->name, column->name)) ||
            !(column->family = joined(work, earlier->name, column->family)) ||
            !(column->key = joined(work, earlier->key, column->key)))
            return FAIL_NO_MEMORY(work->error);
    }
    if (parts->numbers) {
        column->name = joined(work, column->name, parts->numbers_name);
        column->key = EXPANSION_TEXT(work, "%s*%d", column->key, parts->numbers->id);
        if (!(column->family = joined(work, column->family, parts->numbers_name)))
            return FAIL_NO_MEMORY(work->error);
    }
    if (!column->family)
        column->level = column->reference = NULL;
    return FEREG_OK;
}

static fereg_status add_combination(expansion *work, const split_term *parts, int32_t combination,
                                    const number_source *multiplier) {
    regressor column;
    TRY(name_combination(work, parts, combination, &column));
    TRY(list_parts(work, parts, combination, &column));
    const dummy_source dummy = {&parts->codes, parts->code_of_combination[combination], multiplier};
    TRY(make_dummy(&column, dummy, &work->made->memory, work->error));
    return add_column(work, column);
}

/* A bit for each axis. */
static unsigned axes_at_base(const split_term *parts, int32_t combination) {
    unsigned at_base = 0;
    for (int i = 0; i < parts->axis_count; i++)
        at_base |= (unsigned)(parts->axes[i].base == dummy_along(parts, i, combination)) << i;
    return at_base;
}

static fereg_status number_combinations(expansion *work, const coded_term *coded, split_term *parts) {
    parts->combinations = 1;
    for (const axis *along = parts->axes; along < parts->axes + parts->axis_count; along++)
        if ((parts->combinations *= along->count) > MAX_MODEL_COLUMNS)
            return fail_for_columns(work, along->first.name);
    for (int i = 0; parts->combinations > 0 && i < parts->axis_count; i++) {
        parts->strides[i] = 1;
        for (int j = 0; j < parts->axis_count; j++)
            parts->strides[i] *= parts->slowness[j] < parts->slowness[i] ? parts->axes[j].count : 1;
    }
    int32_t *codes = parts->code_of_combination = EXPANSION_ARRAY(work, parts->combinations, int32_t);
    if (!codes)
        return FAIL_NO_MEMORY(work->error);
    int32_t count = 0;
    for (int32_t i = 0; i < parts->combinations; i++)
        codes[i] = coded->omits_bases[axes_at_base(parts, i)] ? -1 : count++;
    for (int32_t i = 0; i < parts->combinations; i++)
        codes[i] = codes[i] < 0 ? count : codes[i];
    parts->codes = (code_source){fill_dummy_codes, parts, count + 1};
    return FEREG_OK;
}

static fereg_status add_dummies(expansion *work, const coded_term *coded, const split_term *found) {
    split_term *parts = EXPANSION_ARRAY(work, 1, split_term);
    if (!parts)
        return FAIL_NO_MEMORY(work->error);
    *parts = *found;
    const number_source *multiplier = NULL;
    TRY(source_of(work, parts->numbers, &multiplier));
    TRY(number_combinations(work, coded, parts));
    for (int32_t i = 0; i < parts->combinations; i++)
        if (parts->code_of_combination[i] < parts->codes.range - 1)
            TRY(add_combination(work, parts, i, multiplier));
    return FEREG_OK;
}

/* ---- Terms ---- */

static fereg_status multiply_by(expansion *work, split_term *parts, node *numbers, const term_part *part) {
    parts->number_parts[parts->number_count++] =
        part->split_name.name ? part->split_name : (fereg_term_part){part->name, NULL};
    parts->numbers =
        parts->numbers ? operation_node(work->data, OP_MULTIPLY, parts->numbers, numbers) : numbers;
    parts->numbers_name = joined(work, parts->numbers_name, part->name);
    return parts->numbers && parts->numbers_name ? FEREG_OK : FAIL_NO_MEMORY(work->error);
}

/* Only dummies need the rows' numbers, so the first term that has any asks for them. */
static fereg_status list_rows(expansion *work) {
    const sample *rows = work->rows;
    if (work->used.rows.count > 0)
        return FEREG_OK;
    work->used.rows = all_of(rows->list);
    work->listed = work->used;
    if (work->terms->spelling != SPELLING_R || rows->state->bound->parsed->options.connected != CONNECTED_ANY)
        return FEREG_OK;
    work->listed.kept = NULL;
    if (!rows->state->has_dummies || rows->missing + rows->zero_weight == 0)
        return FEREG_OK;
    TRY(select_rows(work->data, &rows->state->passing, &work->passing, work->error));
    work->listed.rows = all_of(work->passing.list);
    return FEREG_OK;
}

static fereg_status add_part(expansion *work, const coded_term *coded, int index, split_term *parts) {
    const term_part *part = coded->bound->written->parts[index];
    const bound_part bound = coded->bound->parts[index];
    const part_coding coding = coded->codings[index];
    if (coding == AS_NUMBER || (coding == WITHOUT_BASE && !bound.levels)) /* a comparison is its own dummy */
        return multiply_by(work, parts, bound.numbers, part);
    node *second = NULL;
    if (bound.second && pairs_factors(bound))
        second = bound.second->levels;
    else if (bound.second)
        TRY(multiply_by(work, parts, bound.second->numbers, part->second));
    node *levels = bound.levels ? bound.levels : whole_number_levels(work->data, bound.numbers, part->name);
    if (!levels)
        return FAIL_NO_MEMORY(work->error);
    if (!bound.levels && coded->bound->written->count > 1)
        TRY(WARN(work,
                 "as in fixest, %s is a factor in its product, with dummies for 0 too; as.numeric() around "
                 "it gives the plain product",
                 part->name));
    TRY(list_rows(work));
    parts->used = work->used;
    parts->slowness[parts->axis_count] = coded->slowness[index];
    axis *added = &parts->axes[parts->axis_count++];
    if (part->kind == PART_COHORTS)
        return choose_cohort_dummies(work, part, added);
    TRY(begin_axis(work, part, levels, second, added));
    term_part of_factors = *part; /* as in fixest, ref2 and keep2 mean nothing for a number */
    of_factors.second = second ? part->second : NULL;
    return choose_dummies(work, &of_factors, coding == WITHOUT_BASE, added);
}

static fereg_status add_term_columns(expansion *work, const coded_term *coded) {
    const term *product = coded->bound->written;
    split_term parts = {0};
    for (int i = 0; i < product->count; i++)
        TRY(add_part(work, coded, i, &parts));
    if (parts.axis_count > 0)
        return add_dummies(work, coded, &parts);
    if (product->is_nested)
        TRY(WARN(work, "as in R, a/b is a + a:b, so the model has the product %s; to divide, write I(a/b)",
                 parts.numbers_name));
    return add_numbers(work, &parts);
}

static fereg_status add_all_columns(expansion *work) {
    const bound_model *bound = work->rows->state->bound;
    regressors *made = work->made;
    made->has_intercept = work->terms->has_intercept;
    for (int i = 0; i < work->terms->effect_count; i++)
        made->has_intercept &= !work->terms->effects[i].has_intercept;
    split_term outcome = {0};
    TRY(multiply_by(work, &outcome, bound->outcome, &work->terms->outcome));
    TRY(add_numbers(work, &outcome));
    if (made->has_intercept)
        TRY(add_numbers(work, &(split_term){.numbers_name = "(Intercept)"}));
    const coded_term *next = code_terms(work);
    if (!next)
        return FAIL_NO_MEMORY(work->error);
    int *counts[REGRESSOR_ROLES] = {&made->exogenous, &made->endogenous, &made->instruments};
    for (int role = 0, before = 1; role < REGRESSOR_ROLES; role++, before = made->count) {
        for (int i = 0; i < bound->regressors[role].count; i++)
            TRY(add_term_columns(work, next++));
        *counts[role] = made->count - before;
    }
    return FEREG_OK;
}

fereg_status regressors_new(frame *data, const sample *rows, const uint8_t *kept, regressors **made,
                            fereg_error *error) {
    expansion work = {data,
                      rows,
                      rows->state->bound->parsed->terms,
                      .used.kept = kept,
                      .made = calloc(1, sizeof(regressors)),
                      .error = error};
    if (!work.made)
        return FAIL_NO_MEMORY(error);
    const fereg_status status = add_all_columns(&work);
    row_list_release(work.passing.list);
    if (status == FEREG_OK)
        *made = work.made;
    else
        regressors_free(work.made);
    return status;
}

void regressors_free(regressors *columns) {
    if (!columns)
        return;
    free((void *)columns->columns);
    region_free(columns->memory);
    free(columns);
}
