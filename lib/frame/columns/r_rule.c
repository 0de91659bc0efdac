/* The contrasts of R's model.matrix, as fixest calls it. */
#include "frame/columns/term_group.h"

static bool reads_text(const frame *data, const node *value) {
    if (!value || value->kind == NODE_LOOKUP)
        return value != NULL;
    if (value->op == OP_COLUMN)
        return data->rows->columns[value->column].is_text;
    return reads_text(data, value->left) || (value->op >= OP_ADD && reads_text(data, value->right));
}

static bool has_indicator(const term *product) {
    for (int i = 0; i < product->count; i++)
        if (product->parts[i]->kind == PART_INDICATORS)
            return true;
    return false;
}

/* fixest hands the terms to R's model.matrix, to which TRUE and FALSE are levels, only if one without i()
 * mentions a factor, text or a logical column. */
static bool has_logical_factors(term_group group) {
    for (const coded_term *coded = group.terms; coded < group.terms + group.count; coded++) {
        const term *product = written(coded);
        for (int i = 0; i < product->count && !has_indicator(product); i++)
            if (is_coded_factor(coded, i) || reads_text(group.data, coded->bound->parts[i].numbers))
                return true;
    }
    return false;
}

static bool has_variable(const term *product, const term_part *part) {
    for (int i = 0; i < product->count; i++)
        if (same_variable(product->parts[i], part))
            return true;
    return false;
}

static bool has_variables(const term *product, const term *wanted) {
    for (int i = 0; i < wanted->count; i++)
        if (!has_variable(product, wanted->parts[i]))
            return false;
    return true;
}

/* The terms of poly(x, 2):g are one to R. */
static bool same_variables(const term *a, const term *b) {
    return a->count == b->count && has_variables(a, b);
}

/* The margin counts as spanned if it is empty, or lies within any earlier term. fixest rewrites a lone i() to
 * give it a reference, which makes it another variable than that in a product. */
static bool is_spanned_in_r(term_group group, const coded_term *coded, int part) {
    const term margin = margin_of(written(coded), part);
    for (const coded_term *other = group.terms; margin.count > 0 && other < group.terms + group.count;
         other++)
        if (precedes(other, coded) && !other->is_lone_indicator && has_variables(written(other), &margin) &&
            !same_variables(written(other), written(coded)))
            return true;
    return margin.count == 0;
}

/* Without an intercept, the first term that has a factor keeps all levels. */
static void restore_first_base(term_group group) {
    const coded_term *first = NULL;
    for (const coded_term *coded = group.terms; coded < group.terms + group.count; coded++)
        for (int i = 0; i < written(coded)->count; i++)
            if (is_coded_factor(coded, i) && (!first || precedes(coded, first)))
                first = coded;
    for (coded_term *coded = group.terms; first && coded < group.terms + group.count; coded++)
        for (int i = 0; i < written(coded)->count; i++)
            if (is_coded_factor(coded, i) && same_variables(written(coded), written(first)))
                coded->codings[i] = ALL_LEVELS;
}

/* An effect stands for the intercept only where there is an i(): otherwise 0 + g | firm keeps all levels. */
void code_as_r(term_group group, bool has_intercept, bool has_constant) {
    const bool logicals_are_factors = has_logical_factors(group);
    for (coded_term *coded = group.terms; coded < group.terms + group.count; coded++) {
        has_intercept |= has_constant && has_indicator(written(coded));
        for (int i = 0; i < written(coded)->count; i++) {
            const term_part *part = written(coded)->parts[i];
            if (logicals_are_factors && part->kind == PART_VALUE &&
                (part->value->is_logical || is_logical_column(group.data, coded->bound->parts[i])))
                coded->codings[i] = ALL_LEVELS;
            if (is_coded_factor(coded, i) && is_spanned_in_r(group, coded, i))
                coded->codings[i] = WITHOUT_BASE;
        }
    }
    if (!has_intercept)
        restore_first_base(group);
}
