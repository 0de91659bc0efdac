/* What the rules of the three spellings share. Each finds every factor at ALL_LEVELS, and asks in its own way
 * whether the model already spans the term's margin: the term without that factor. */
#ifndef FEREG_FRAME_COLUMNS_TERM_GROUP_H
#define FEREG_FRAME_COLUMNS_TERM_GROUP_H

#include "frame/columns/expansion.h"

#include <string.h>

/* The terms of one role. */
typedef struct {
    const frame *data;
    coded_term *terms;
    int count;
} term_group;

/* `has_intercept` is as written; `has_constant` also counts an effect. */
void code_as_r(term_group group, bool has_intercept, bool has_constant);

/* `all` begins with the terms of the earlier roles, and goes on with the group's. */
void code_as_julia(const coded_term *all, term_group group, bool has_constant);

void code_as_stata(term_group exogenous, term_group group);

static inline const term *written(const coded_term *coded) {
    return coded->bound->written;
}

static inline term margin_of(const term *whole, int skipped) {
    term margin = {0};
    for (int i = 0; i < whole->count; i++)
        if (i != skipped)
            margin.parts[margin.count++] = whole->parts[i];
    return margin;
}

/* The column that a part is, or is a lag of; NULL if it is computed. */
static inline const table_column *column_of(const frame *data, bound_part part) {
    const node *value = part.numbers;
    while (value && value->op == OP_LAG)
        value = value->left;
    return value && value->op == OP_COLUMN ? &data->rows->columns[value->column] : NULL;
}

static inline bool is_logical_column(const frame *data, bound_part part) {
    const table_column *column = column_of(data, part);
    return column && column->is_logical;
}

/* Whether the part is a factor that the three rules apply to; i() and sunab() have their own. */
static inline bool is_coded_factor(const coded_term *coded, int part) {
    const part_kind kind = written(coded)->parts[part]->kind;
    return coded->codings[part] != AS_NUMBER && kind != PART_INDICATORS && kind != PART_COHORTS;
}

static inline bool same_variable(const term_part *a, const term_part *b) {
    return a->kind == b->kind && strcmp(a->variable, b->variable) == 0;
}

/* R and Julia sort terms by their number of parts, and otherwise keep the order. */
static inline bool precedes(const coded_term *a, const coded_term *b) {
    return written(a)->count != written(b)->count ? written(a)->count < written(b)->count : a < b;
}

#endif
