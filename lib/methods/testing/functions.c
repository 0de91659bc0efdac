#include "methods/testing/functions.h"

#include <fnmatch.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

/* ---- Names ---- */

/* -1 if there is none. The intercept may be typed without its brackets. */
static int place_of(const coefficient_names *names, const char *name) {
    const coefficient_list *listed = &names->fit->listed;
    const char *printed = term_called(names->result, name);
    for (int i = 0; printed && i < listed->count; i++)
        if (strcmp(listed->table[i].term, printed) == 0)
            return i;
    return strcmp(name, "Intercept") == 0 ? listed->intercept : -1;
}

static fereg_status fail_to_find(const coefficient_names *names, const char *name, const char *complaint) {
    const coefficient_list *listed = &names->fit->listed;
    fereg_error *error = names->fit->work->error;
    if (term_called(names->result, name))
        return FAIL(error, FEREG_BAD_DATA, "%s: %.200s was omitted, so it has no coefficient", names->option,
                    name);
    if (listed->count == 0)
        return FAIL(error, FEREG_BAD_DATA, "%s: the model has no coefficients", names->option);
    int example = listed->count - 1;
    for (int i = example; i >= 0; i--)
        if (strstr(listed->table[i].term, name))
            example = i;
    return FAIL(error, FEREG_BAD_DATA,
                "%s: no coefficient %s '%.200s'; the model's have names such as `%.200s`", names->option,
                complaint, name, listed->table[example].term);
}

/* The first colon that is not one of the two before a level, or else the end. */
static const char *end_of_part(const char *pattern) {
    while (*pattern && (*pattern != ':' || pattern[1] == ':'))
        pattern += *pattern == ':' ? 2 : 1;
    return pattern;
}

/* Whether the parts of the pattern match those of the term that are not yet `taken`, a bit for each, in some
 * order. */
static bool matches_parts(const char *pattern, const fereg_coefficient *of, unsigned taken) {
    enum { MOST_BYTES = 512 };
    const char *end = end_of_part(pattern);
    char glob[MOST_BYTES], name[MOST_BYTES];
    if (snprintf(glob, sizeof glob, "%.*s", (int)(end - pattern), pattern) >= MOST_BYTES)
        return false;
    for (size_t i = 0; i < of->part_count; i++) {
        const char *level = of->parts[i].level;
        const unsigned with_it = taken | 1U << i;
        if (with_it != taken &&
            snprintf(name, sizeof name, "%s%s%s", of->parts[i].name, level ? "::" : "", level ? level : "") <
                MOST_BYTES &&
            fnmatch(glob, name, 0) == 0 &&
            (*end ? matches_parts(end + 1, of, with_it) : with_it + 1 == 1U << of->part_count))
            return true;
    }
    return false;
}

column_list find_matches(const coefficient_names *names, const char *pattern) {
    const coefficient_list *listed = &names->fit->listed;
    column_list matches = {.at = algebra_alloc(names->fit->work->scratch, listed->count, sizeof(int))};
    int exact = place_of(names, pattern);
    for (int i = 0; matches.at && i < listed->count; i++)
        if (exact >= 0 ? i == exact
                       : fnmatch(pattern, listed->table[i].term, 0) == 0 ||
                             matches_parts(pattern, &listed->table[i], 0))
            matches.at[matches.count++] = i;
    return matches;
}

fereg_status match_coefficients(const coefficient_names *names, const char *pattern, column_list *matches) {
    *matches = find_matches(names, pattern);
    TRY(check_memory(names->fit->work));
    return matches->count > 0 ? FEREG_OK : fail_to_find(names, pattern, "matches");
}

/* ---- Expressions ---- */

static fereg_status evaluate_tree(const coefficient_names *names, const expression *function, double *value,
                                  matrix gradient);

static fereg_status evaluate_name(const coefficient_names *names, const expression *name, double *value,
                                  matrix gradient) {
    const coefficient_list *listed = &names->fit->listed;
    coefficient_use use = (coefficient_use)name->number;
    int place = place_of(names, name->text);
    column_list used = {&place, 1};
    if (use != ONE_COEFFICIENT)
        TRY(match_coefficients(names, name->text, &used));
    else if (place < 0)
        return fail_to_find(names, name->text, "is called");
    double share = use == MEAN_OF_MATCHES ? 1.0 / used.count : 1;
    *value = 0;
    for (int i = 0; i < used.count; i++) {
        *value += share * listed->table[used.at[i]].estimate;
        CELL(gradient, 0, used.at[i]) += share;
    }
    return FEREG_OK;
}

typedef struct {
    double by_left, by_right;
} derivatives;

/* Of value = left op right. What only jumps, such as a comparison or floor(), has none that is not zero. */
static derivatives differentiate(operation op, double left, double right, double value) {
    switch (op) {
    case OP_NEGATE:
        return (derivatives){-1, 0};
    case OP_AS_NUMBER:
        return (derivatives){1, 0};
    case OP_LOG:
        return (derivatives){1 / left, 0};
    case OP_LOG1P:
        return (derivatives){1 / (1 + left), 0};
    case OP_LOG2:
        return (derivatives){M_LOG2E / left, 0};
    case OP_LOG10:
        return (derivatives){M_LOG10E / left, 0};
    case OP_EXP:
        return (derivatives){value, 0};
    case OP_SQRT:
        return (derivatives){0.5 / value, 0};
    case OP_ABS:
        return (derivatives){left / value, 0};
    case OP_ASINH:
        return (derivatives){1 / hypot(1, left), 0};
    case OP_ADD:
        return (derivatives){1, 1};
    case OP_SUBTRACT:
        return (derivatives){1, -1};
    case OP_MULTIPLY:
        return (derivatives){right, left};
    case OP_DIVIDE:
        return (derivatives){1 / right, -value / right};
    case OP_POWER:
        return (derivatives){right * pow(left, right - 1), value * log(left)};
    case OP_REMAINDER:
        return (derivatives){1, (value - left) / right};
    case OP_WHEN:
        return (derivatives){0, left != 0};
    case OP_MIN:
    case OP_MAX:
    case OP_MIN_KNOWN:
    case OP_MAX_KNOWN:
    case OP_OTHERWISE:
        return (derivatives){value == left, value != left};
    default:
        return (derivatives){0, 0};
    }
}

/* A side that holds no coefficient adds nothing, even where its derivative is undefined, as in (-2)^2. */
static void add_by_chain_rule(matrix gradient, double derivative, matrix of_side) {
    if (derivative != 0 && sum_of_squares(of_side) != 0)
        add_multiple(gradient, derivative, of_side);
}

static fereg_status evaluate_operation(const coefficient_names *names, const expression *function,
                                       double *value, matrix gradient) {
    algebra *memory = names->fit->work->scratch;
    const struct algebra_block *mark = memory->newest;
    matrix sides = zero_matrix(memory, 2, gradient.columns);
    TRY(check_memory(names->fit->work));
    double left = 0, right = 0;
    TRY(evaluate_tree(names, function->left, &left, row_of(sides, 0)));
    *value = left;
    if (function->right) {
        TRY(evaluate_tree(names, function->right, &right, row_of(sides, 1)));
        apply_binary(function->op, 1, value, &right);
    } else {
        apply_unary(function->op, 1, value);
    }
    derivatives slopes = differentiate(function->op, left, right, *value);
    add_by_chain_rule(gradient, slopes.by_left, row_of(sides, 0));
    add_by_chain_rule(gradient, slopes.by_right, row_of(sides, 1));
    algebra_release(memory, mark);
    return FEREG_OK;
}

static fereg_status evaluate_tree(const coefficient_names *names, const expression *function, double *value,
                                  matrix gradient) {
    if (function->op == OP_COLUMN)
        return evaluate_name(names, function, value, gradient);
    if (function->op >= OP_MISSING)
        return evaluate_operation(names, function, value, gradient);
    *value = function->number;
    if (function->op == OP_NUMBER)
        return FEREG_OK;
    return FAIL(names->fit->work->error, FEREG_BAD_DATA,
                "%s: text, lags, scale() and %%in%% can only be part of a coefficient's name", names->option);
}

fereg_status evaluate_function(const coefficient_names *names, const char *text, double *value,
                               matrix gradient) {
    region *memory = NULL;
    const expression *function = NULL;
    fereg_status status =
        parse_function_of(names->result, names->option, text, &memory, &function, names->fit->work->error);
    if (status == FEREG_OK)
        status = evaluate_tree(names, function, value, gradient);
    region_free(memory);
    return status;
}
