/* A model's terms as columns: one for a product of numbers, one per combination of levels for dummies. */
#include "base/error.h"
#include "design/sample.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_MODEL_COLUMNS = 5000 }; /* the manual states it */

typedef struct {
    design *data;
    const sample *rows;
    const uint8_t *kept;
    regressors *made;
    regressor *columns; /* from malloc, until all are known */
    int capacity;
    bool spans_constant;
    fereg_error *error;
} expansion;

/* The levels that one part makes dummies of. */
typedef struct {
    node *levels;
    const char *name, *reference;
    int32_t *codes, count;
} dummy_set;

typedef struct {
    int set_count;
    dummy_set sets[MAX_TERM_PARTS];
    node *numbers; /* the product of the other parts, or NULL */
    const char *numbers_name;
} split_term;

static fereg_status add_column(expansion *work, regressor column, node *value) {
    regressors *made = work->made;
    if (made->count == MAX_MODEL_COLUMNS)
        return FAIL(work->error, FEREG_BAD_DATA,
                    "%s takes the model past %d columns, which is the limit; absorb a factor with many "
                    "levels as a fixed effect",
                    column.family ? column.family : column.name, MAX_MODEL_COLUMNS);
    if (made->count == work->capacity) {
        work->capacity = 2 * work->capacity + 8;
        regressor *grown = realloc(work->columns, (size_t)work->capacity * sizeof *grown);
        if (!grown)
            return FAIL_NO_MEMORY(work->error);
        work->columns = grown;
    }
    row_view *view = region_alloc(&made->memory, 1, sizeof *view);
    number_source *source = region_alloc(&made->memory, 1, sizeof *source);
    column.key = region_printf(&made->memory, "%d", value ? value->id : -1);
    if (!view || !source || !column.key)
        return FAIL_NO_MEMORY(work->error);
    TRY(resolve_node(work->data, value, work->error));
    *view = (row_view){.value = value, .list = work->rows->input_row};
    *source = numbers_of_view(view);
    column.source = value ? source : NULL;
    work->columns[made->count++] = column;
    return FEREG_OK;
}

/* Both take NULL as nothing yet, and give NULL when memory runs out. */
static node *times(expansion *work, node *product, node *factor) {
    return product && factor
               ? intern_node(work->data, (node){.op = OP_MULTIPLY, .left = product, .right = factor})
               : factor;
}

static const char *joined(expansion *work, const char *first, const char *second) {
    return second ? region_printf(&work->made->memory, "%s%s%s", first ? first : "", first ? ":" : "", second)
                  : NULL;
}

/* ---- Which levels ---- */

static fereg_status leave_out(expansion *work, dummy_set *set, int32_t place) {
    label_buffer room;
    if (!set->reference &&
        !(set->reference = joined(work, NULL, code_label(set->levels, set->codes[place], &room))))
        return FAIL_NO_MEMORY(work->error);
    memmove(set->codes + place, set->codes + place + 1, (size_t)(--set->count - place) * sizeof *set->codes);
    return FEREG_OK;
}

/* The level that is spelled so, or else the one that is that number. -1 if there is none. */
static int32_t find_reference(const dummy_set *set, const expression *wanted) {
    int32_t found = -1;
    for (int32_t place = 0; place < set->count; place++) {
        label_buffer room;
        if (strcmp(code_label(set->levels, set->codes[place], &room), wanted->text) == 0)
            return place;
        if (found < 0 && wanted->op == OP_NUMBER &&
            code_number(set->levels, set->codes[place]) == wanted->number)
            found = place;
    }
    return found;
}

/* R's rule: the first level goes if the model has the term without this part, and so spans all levels
 * together. */
static bool is_spanned(expansion *work, const bound_terms *role, const term *product, int part) {
    if (product->count == 1) {
        const bool was_spanned = work->spans_constant;
        work->spans_constant = true;
        return was_spanned;
    }
    const bound_terms *lists[] = {role, &work->rows->state->bound->regressors[EXOGENOUS]};
    for (int list = 0; list < 2; list++)
        for (int i = 0; i < lists[list]->count; i++)
            if (same_product(product, part, lists[list]->terms[i].written))
                return true;
    return false;
}

static fereg_status choose_dummies(expansion *work, const bound_terms *role, const term *product, int index,
                                   dummy_set *set) {
    const term_part *part = product->parts[index];
    TRY(sorted_used_codes(work->data, set->levels, all_of(work->rows->state->list), work->kept, &set->codes,
                          &set->count, work->error));
    for (int i = 0; i < part->reference_count; i++) {
        const int32_t place = find_reference(set, part->references[i]);
        if (place < 0)
            return FAIL(work->error, FEREG_BAD_DATA,
                        "the reference level %s of %s is in none of the rows used", part->references[i]->text,
                        part->name);
        TRY(leave_out(work, set, place));
    }
    const bool drops_first = part->kind == PART_INDICATORS
                                 ? part->reference_count == 0
                                 : part->kind != PART_ALL_LEVELS && is_spanned(work, role, product, index);
    /* A lone level stays, to be reported as collinear. */
    return drops_first && set->count > 1 ? leave_out(work, set, 0) : FEREG_OK;
}

static fereg_status split_parts(expansion *work, const bound_terms *role, const bound_term *product,
                                split_term *parts) {
    for (int i = 0; i < product->written->count; i++) {
        const char *name = product->written->parts[i]->name;
        if (makes_dummies(work->data, product->parts[i])) {
            dummy_set *set = &parts->sets[parts->set_count++];
            *set = (dummy_set){.levels = product->parts[i].levels, .name = name};
            TRY(choose_dummies(work, role, product->written, i, set));
            continue;
        }
        parts->numbers = times(work, parts->numbers, product->parts[i].numbers);
        parts->numbers_name = joined(work, parts->numbers_name, name);
        if (!parts->numbers || !parts->numbers_name)
            return FAIL_NO_MEMORY(work->error);
    }
    return FEREG_OK;
}

/* ---- Columns ---- */

/* `so_far` and `value` hold the dummies of the sets before `depth`. The last set makes the family's levels.
 */
static fereg_status add_combinations(expansion *work, const split_term *parts, int depth, regressor so_far,
                                     node *value) {
    if (depth == parts->set_count) {
        if (parts->numbers) {
            value = times(work, value, parts->numbers);
            so_far.name = joined(work, so_far.name, parts->numbers_name);
            so_far.family = so_far.family ? joined(work, so_far.family, parts->numbers_name) : NULL;
        }
        return value && so_far.name ? add_column(work, so_far, value) : FAIL_NO_MEMORY(work->error);
    }
    const dummy_set *set = &parts->sets[depth];
    regressor column = {.family = joined(work, so_far.name, set->name), .reference = set->reference};
    for (const int32_t *code = set->codes; code < set->codes + set->count; code++) {
        label_buffer room;
        node *dummy =
            times(work, value,
                  intern_node(work->data, (node){NODE_IS_LEVEL, .number = *code, .left = set->levels}));
        column.level = joined(work, NULL, code_label(set->levels, *code, &room));
        if (!dummy || !column.family || !column.level ||
            !(column.name = region_printf(&work->made->memory, "%s::%s", column.family, column.level)))
            return FAIL_NO_MEMORY(work->error);
        TRY(add_combinations(work, parts, depth + 1, column, dummy));
    }
    return FEREG_OK;
}

static fereg_status add_term_columns(expansion *work, const bound_terms *role, const bound_term *product) {
    split_term parts = {0};
    fereg_status status = split_parts(work, role, product, &parts);
    if (status == FEREG_OK)
        status = add_combinations(work, &parts, 0, (regressor){0}, NULL);
    for (int i = 0; i < parts.set_count; i++)
        free(parts.sets[i].codes);
    return status;
}

static fereg_status add_all_columns(expansion *work) {
    const bound_model *bound = work->rows->state->bound;
    const model_terms *terms = bound->parsed->terms;
    regressors *made = work->made;
    made->has_intercept = terms->has_intercept;
    for (int i = 0; i < terms->effect_count; i++)
        made->has_intercept &= !terms->effects[i].has_intercept;
    TRY(add_column(work, (regressor){.name = terms->outcome.name}, bound->outcome));
    if (made->has_intercept)
        TRY(add_column(work, (regressor){.name = "(Intercept)"}, NULL));
    int *counts[REGRESSOR_ROLES] = {&made->exogenous, &made->endogenous, &made->instruments};
    for (int role = 0, before = 1; role < REGRESSOR_ROLES; role++, before = made->count) {
        for (int i = 0; i < bound->regressors[role].count; i++)
            TRY(add_term_columns(work, &bound->regressors[role], &bound->regressors[role].terms[i]));
        *counts[role] = made->count - before;
    }
    return FEREG_OK;
}

fereg_status regressors_new(design *data, const sample *rows, const uint8_t *kept, regressors **made,
                            fereg_error *error) {
    expansion work = {data,
                      rows,
                      kept,
                      calloc(1, sizeof(regressors)),
                      .spans_constant = rows->problem.has_constant,
                      .error = error};
    if (!work.made)
        return FAIL_NO_MEMORY(error);
    const fereg_status status = add_all_columns(&work);
    work.made->columns = work.columns;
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
