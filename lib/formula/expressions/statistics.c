/* The calls of group statistics, such as quantile(x, 0.9, by=a^b), and of cut(). This file only records what
 * was asked; frame/kinds computes it. */
#include "base/numbers.h"
#include "formula/expressions/tree.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Gives each argument its place among `names`: its keyword's or, for the first `unnamed` places, as in R the
 * first that is still free. Those places must all be filled. False if the arguments do not fit. */
static bool place_arguments(const argument *arguments, int count, const char *const *names, int unnamed,
                            const argument **placed) {
    for (int i = 0; i < count; i++) {
        int place = 0;
        while (arguments[i].keyword && names[place] && strcmp(names[place], arguments[i].keyword->text) != 0)
            place++;
        if (arguments[i].keyword && (!names[place] || placed[place]))
            return false;
        if (arguments[i].keyword)
            placed[place] = &arguments[i];
    }
    for (int i = 0, place = 0; i < count; i++) {
        while (place < unnamed && placed[place])
            place++;
        if (!arguments[i].keyword && place == unnamed)
            return false;
        if (!arguments[i].keyword)
            placed[place] = &arguments[i];
    }
    while (unnamed > 0 && placed[unnamed - 1])
        unnamed--;
    return unnamed == 0;
}

static bool truth_of(parser *in, const argument *flag, bool usual) {
    if (!flag)
        return usual;
    const char *text = flag->value->text ? flag->value->text : "";
    const bool is_true = strcmp(text, "TRUE") == 0 || strcmp(text, "T") == 0;
    if (!is_true && strcmp(text, "FALSE") != 0 && strcmp(text, "F") != 0)
        fail_at(in, flag->value->spot.offset, "%s is TRUE or FALSE", flag->keyword->text);
    return is_true;
}

/* ---- Statistics ---- */

static const struct statistic_row {
    const char *name;
    statistic_request asked;
    const char *parameter, *meaning; /* its keyword, if it has one, and what it may be */
    double least, most;
} STATISTICS[] = {
    {"mean", .asked = {.kind = STATISTIC_MEAN}},
    {"sum", .asked = {.kind = STATISTIC_SUM}},
    {"min", .asked = {.kind = STATISTIC_MINIMUM}},
    {"max", .asked = {.kind = STATISTIC_MAXIMUM}},
    {"sd", .asked = {.kind = STATISTIC_SD}},
    {"count", .asked = {.kind = STATISTIC_COUNT}},
    {"median", .asked = {STATISTIC_QUANTILE, 0.5}},
    {"quantile", {.kind = STATISTIC_QUANTILE}, "probs", "a probability from 0 to 1", 0, 1},
    {"winsor", {.kind = STATISTIC_WINSOR}, "p", "the share to clip at each end, from 0 to 0.5", 0, 0.5},
    {"ntile", {.kind = STATISTIC_NTILE}, "n", "a whole number of bins from 1 to 1000", 1, MAX_TILES}};

/* Of arithmetic on numbers, such as 1/3; NaN for anything else. */
static double constant_value(const expression *value) {
    if (value->op < OP_MISSING)
        return value->op == OP_NUMBER ? value->number : NAN;
    double number = constant_value(value->left);
    if (value->right)
        apply_binary(value->op, 1, &number, &(const double){constant_value(value->right)});
    else
        apply_unary(value->op, 1, &number);
    return value->is_constant ? number : NAN;
}

/* In by=a^b, the sign combines two identifiers. Whoever writes a+b or a*b means the same, but would get a
 * group for each sum or product. */
static const expression *as_groups(parser *in, const expression *value) {
    if ((value->op == OP_ADD || value->op == OP_MULTIPLY) && value->left->op == OP_COLUMN &&
        value->right->op == OP_COLUMN)
        fail_at(in, value->spot.offset,
                "write by=a^b for the groups that two columns form; for a group of each sum or product, "
                "--define that first");
    if (value->op != OP_POWER || value->right->is_constant)
        return value;
    return new_operation(in, OP_PAIR, value->spot.offset, as_groups(in, value->left),
                         as_groups(in, value->right));
}

static const expression *call_statistic(parser *in, const struct statistic_row *row, int offset,
                                        const argument *arguments, int count) {
    enum { VALUE, PARAMETER, BY, PASSES_OVER_MISSING, PLACES };
    const char *const names[] = {"x", row->parameter ? row->parameter : "", "by", "na.rm", NULL};
    const argument *given[PLACES] = {0};
    if (!place_arguments(arguments, count, names, row->parameter ? 2 : 1, given))
        fail_at(in, offset, "%s() takes a column%s%s, and perhaps by=GROUP%s", row->name,
                row->parameter ? ", then " : "", row->parameter ? row->meaning : "",
                is_extreme(row->asked) ? "; within a row, use pmin() or pmax()" : "");
    if (!truth_of(in, given[PASSES_OVER_MISSING], true))
        fail_at(in, offset, "%s() always passes over missing values", row->name);
    expression *made = new_operation(in, OP_STATISTIC, offset, given[VALUE]->value,
                                     given[BY] ? as_groups(in, given[BY]->value) : NULL);
    made->statistic = row->asked;
    if (!given[PARAMETER])
        return made;
    const double number = made->statistic.parameter = constant_value(given[PARAMETER]->value);
    if (!(number >= row->least && number <= row->most) ||
        (row->asked.kind == STATISTIC_NTILE && number != floor(number)))
        fail_at(in, given[PARAMETER]->value->spot.offset, "%s() takes %s", row->name, row->meaning);
    return made;
}

/* ---- cut() ---- */

static const double *sorted_breaks(parser *in, const argument *given) {
    const value_list listed = given->value->members;
    double *breaks = kept_memory(in, (size_t)listed.count, sizeof *breaks);
    bool are_distinct = listed.count > 1;
    for (int i = 0; i < listed.count; i++) {
        breaks[i] = listed.values[i]->number + 0.0; /* which makes 0 of -0 */
        are_distinct &= listed.values[i]->op == OP_NUMBER && !isnan(breaks[i]);
    }
    if (are_distinct)
        sort_numbers(breaks, listed.count);
    for (int i = 1; i < listed.count; i++)
        are_distinct &= breaks[i - 1] < breaks[i];
    if (!are_distinct)
        fail_at(
            in, given->value->spot.offset,
            "cut() takes two or more different breaks, as in c(0, 18, 65, Inf); for bins of equal counts, "
            "use ntile()");
    return breaks;
}

/* As in R, with three digits, or as many more as tell the breaks apart. */
static const char **name_breaks(parser *in, const interval_list *of) {
    const char **names = scratch_memory(in, (size_t)of->count + 1, sizeof *names);
    for (int i = 0, digits = 3; i <= of->count; i++) {
        const double at = of->breaks[i];
        names[i] = isinf(at) ? at > 0 ? "Inf" : "-Inf"
                             : checked_text(in, region_printf(&in->scratch, "%.*g", digits, at));
        if (i > 0 && strcmp(names[i - 1], names[i]) == 0) {
            digits++;
            i = -1;
        }
    }
    return names;
}

static const char **label_intervals(parser *in, const interval_list *of, const argument *given) {
    const char **labels = kept_memory(in, (size_t)of->count, sizeof *labels), **names = name_breaks(in, of);
    if (given && given->value->members.count != of->count)
        fail_at(in, given->value->spot.offset, "cut() takes one label for each of its %d intervals",
                of->count);
    for (int i = 0; i < of->count; i++) {
        labels[i] = given ? given->value->members.values[i]->text
                          : KEPT_TEXT(in, "%c%s,%s%c", closes_interval_below(of, i) ? '(' : '[', names[i],
                                      names[i + 1], closes_interval_below(of, i + 1) ? ']' : ')');
        for (int j = 0; given && j < i; j++)
            if (strcmp(labels[j], labels[i]) == 0)
                fail_at(in, given->value->members.values[i]->spot.offset, "the labels of cut() must differ");
    }
    return labels;
}

static const expression *call_cut(parser *in, int offset, const argument *arguments, int count) {
    enum { VALUE, BREAKS, LABELS, RIGHT, INCLUDE_LOWEST, PLACES };
    static const char *const NAMES[] = {"x", "breaks", "labels", "right", "include.lowest", NULL};
    const argument *given[PLACES] = {0};
    if (!place_arguments(arguments, count, NAMES, 2, given) || given[VALUE] != arguments)
        fail_at(in, offset,
                "cut() takes a column and c() of breaks, and perhaps labels=, right= and include.lowest=");
    interval_list *intervals = kept_memory(in, 1, sizeof *intervals);
    *intervals = (interval_list){given[BREAKS]->value->members.count - 1, sorted_breaks(in, given[BREAKS]),
                                 .holds_left_ends = !truth_of(in, given[RIGHT], true),
                                 .holds_outer_ends = truth_of(in, given[INCLUDE_LOWEST], false)};
    intervals->labels = label_intervals(in, intervals, given[LABELS]);
    expression *made = new_operation(in, OP_CUT, offset, given[VALUE]->value, NULL);
    made->intervals = intervals;
    return made;
}

const expression *call_on_column(parser *in, const token *name, const argument *arguments, int count) {
    for (const struct statistic_row *row = STATISTICS; row < STATISTICS + COUNT_OF(STATISTICS); row++)
        if (strcmp(row->name, name->text) == 0)
            return call_statistic(in, row, name->offset, arguments, count);
    return strcmp(name->text, "cut") == 0 ? call_cut(in, name->offset, arguments, count) : NULL;
}
