/* The functions that make dummies:
 *
 *   dummies  = "factor(" expression ")"
 *            | "relevel(" variable "," ["ref" "="] text ")"
 *            | "i(" variable {"," argument} ")"
 *            | ("sunab(" | "callaway(" | "imputation(") expression "," expression {"," argument} ")"
 *   variable = expression | "factor(" expression ")"
 *   argument = [keyword "="] (variable | "i." name | values | bins | "TRUE" | "FALSE")
 *   bins     = values | "list(" [name "="] values {"," [name "="] values} ")" | the text "bin::WIDTH"
 *
 * As in R, an argument without a keyword takes the first place that is still free. This file only records
 * what was asked. Which columns follow depends on the rows, and is decided in frame/regressors. */
#include "base/numbers.h"
#include "base/option.h"
#include "base/text/number.h"
#include "formula/grammar.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool is_true(const token *at) {
    return is_bare_name(at, "TRUE") || is_bare_name(at, "T");
}

bool parse_truth(parser *in) {
    if (!is_true(in->next) && !is_bare_name(in->next, "FALSE") && !is_bare_name(in->next, "F"))
        fail_expecting(in, "TRUE or FALSE");
    return is_true(in->next++);
}

/* The place among `names` of the argument that comes next: its keyword's or, as in R, the first that is not
 * `given` yet. */
static int begin_argument(parser *in, const char *const *names, int count, unsigned *given,
                          const char *usage) {
    const int offset = in->next->offset;
    const bool is_named = in->next->kind == TOKEN_NAME && is_symbol(in->next + 1, "=");
    int place = 0;
    while (place < count && (is_named ? !accept_keyword(in, names[place]) : (*given >> place & 1)))
        place++;
    if (place == count || *given >> place & 1)
        fail_at(in, offset, "%s, each at most once", usage);
    *given |= 1U << place;
    return place;
}

/* ---- factor() and relevel() ---- */

/* g or factor(g), as an argument. */
static term_part *parse_variable(parser *in, part_kind kind) {
    const bool is_wrapped = accept_factor(in);
    term_part *part = parse_part(in, kind);
    if (is_wrapped)
        expect_symbol(in, ")");
    return part;
}

static term_part *parse_relevel(parser *in) {
    term_part *factor = parse_variable(in, PART_FACTOR);
    expect_symbol(in, ",");
    accept_keyword(in, "ref");
    if (in->next->kind != TOKEN_TEXT)
        fail_expecting(in, "the level in quotes (to R, a number is a position)");
    factor->base = parse_literal(in);
    return factor;
}

/* ---- i() ---- */

static void parse_bin_width(parser *in, level_choice *choice) {
    const token *text = in->next++;
    char *end = NULL;
    const long width = strncmp(text->text, "bin::", 5) == 0 ? strtol(text->text + 5, &end, 10) : 0;
    if (width < 1 || width > INT32_MAX || *end)
        fail_at(in, text->offset, "bin takes list(name=values, ...) or \"bin::WIDTH\"");
    choice->bin_width = (int)width;
}

static void parse_bins(parser *in, level_choice *choice) {
    if (in->next->kind == TOKEN_TEXT) {
        parse_bin_width(in, choice);
        return;
    }
    const bool is_list = accept_call(in, "list");
    level_bin *bins = kept_memory(in, (size_t)(find_at_top(in->next, "") - in->next) + 1, sizeof *bins);
    choice->bins = bins;
    do {
        level_bin *bin = &bins[choice->bin_count++];
        if (is_list && in->next->kind != TOKEN_END && is_symbol(in->next + 1, "=")) {
            bin->label = KEPT_TEXT(in, "%s", in->next->text);
            in->next += 2;
        }
        bin->values = parse_values(in);
    } while (is_list && accept_symbol(in, ","));
    if (is_list)
        expect_symbol(in, ")");
}

/* A number, a text, TRUE, a range or c(), as opposed to a variable. */
static bool is_at_values(const parser *in) {
    const token *value = in->next + is_symbol(in->next, "-");
    const bool is_literal = value->kind == TOKEN_NUMBER || value->kind == TOKEN_TEXT ||
                            is_bare_name(value, "TRUE") || is_bare_name(value, "FALSE") ||
                            is_bare_name(value, "Inf");
    return is_call(value, "c") || (is_literal && find_at_top(value, ",:") == value + 1);
}

/* i.h and factor(h) make dummies whatever h holds. */
static term_part *parse_second(parser *in) {
    const token *first = in->next;
    if (first->kind == TOKEN_NAME && strncmp(first->text, "i.", 2) == 0) {
        const expression *column = column_named(in, in->next++->text + 2, first->offset);
        return column_part(in, PART_FACTOR, column);
    }
    return parse_variable(in, is_factor_call(first) ? PART_FACTOR : PART_VALUE);
}

static void parse_references(parser *in, term_part *factor) {
    factor->omits_first = is_true(in->next);
    if (factor->omits_first)
        in->next++;
    else
        factor->choice.references = parse_values(in);
}

static term_part *parse_indicators(parser *in) {
    enum { VAR, REF, KEEP, BIN, REF2, KEEP2, BIN2 };
    static const char *const NAMES[] = {"var", "ref", "keep", "bin", "ref2", "keep2", "bin2"};
    term_part *factor = parse_variable(in, PART_INDICATORS), *second = NULL;
    level_choice of_second = {0};
    unsigned given = 0;
    while (accept_symbol(in, ",")) {
        given |= is_at_values(in) ? 1U << VAR : 0; /* i(g, 3) is i(g, ref=3) */
        const int place =
            begin_argument(in, NAMES, (int)COUNT_OF(NAMES), &given,
                           "i() takes a column, then a variable, ref, keep, bin, ref2, keep2 and bin2");
        level_choice *choice = place >= REF2 ? &of_second : &factor->choice;
        if (place == VAR)
            second = parse_second(in);
        else if (place == REF)
            parse_references(in, factor);
        else if (place == BIN || place == BIN2)
            parse_bins(in, choice);
        else
            *(place == REF2 ? &choice->references : &choice->kept) = parse_values(in);
    }
    if (second)
        second->choice = of_second;
    else if (given >> REF2)
        fail_at(in, in->next->offset, "ref2, keep2 and bin2 need a second factor, as in i(g, i.h)");
    factor->second = second;
    return factor;
}

/* ---- sunab() ---- */

static bool is_whole(const expression *value) {
    return value->op == OP_NUMBER && value->number == floor(value->number);
}

/* A bin stands for a time, so its values and its name must be times. */
static void parse_time_bins(parser *in, level_choice *choice) {
    const int offset = in->next->offset;
    if (has_bins(choice))
        fail_at(in, offset, "bin serves both the cohorts and the times, so it excludes bin.c and bin.p");
    parse_bins(in, choice);
    for (const level_bin *bin = choice->bins; bin && bin < choice->bins + choice->bin_count; bin++) {
        double name = 0;
        bool are_whole =
            !bin->label || (parse_number(span_of(bin->label), '.', &name) && name == floor(name));
        for (int i = 0; i < bin->values.count; i++)
            are_whole &= is_whole(bin->values.values[i]);
        if (!are_whole)
            fail_at(in, offset, "the bins of sunab() take whole numbers, as their values and as their names");
    }
}

static term_part *parse_cohort_and_time(parser *in, const char *time_keyword) {
    accept_keyword(in, "cohort");
    term_part *cohort = parse_part(in, PART_COHORTS);
    expect_symbol(in, ",");
    accept_keyword(in, time_keyword);
    cohort->second = parse_part(in, PART_FACTOR);
    return cohort;
}

/* The time's references are periods since treatment. */
static term_part *parse_cohorts(parser *in) {
    enum { COHORTS, PERIODS, BINS, COHORT_BINS, TIME_BINS, AVERAGE_EFFECT, UNAVERAGED };
    static const char *const NAMES[] = {"ref.c", "ref.p", "bin", "bin.c", "bin.p", "att", "no_agg"};
    term_part *cohort = parse_cohort_and_time(in, "period"), *time = (term_part *)cohort->second;
    for (unsigned given = 0; accept_symbol(in, ",");) {
        const int place = begin_argument(
            in, NAMES, (int)COUNT_OF(NAMES), &given,
            "sunab() takes a cohort and a time, then ref.c, ref.p, bin, bin.c, bin.p, att and no_agg");
        const token *value = in->next;
        if (place == UNAVERAGED)
            cohort->is_unaveraged = parse_truth(in);
        else if (place == AVERAGE_EFFECT)
            parse_truth(in); /* it is always reported */
        else if (place == COHORTS || place == PERIODS)
            (place == COHORTS ? cohort : time)->choice.references = parse_values(in);
        else
            parse_time_bins(in, &(place == COHORT_BINS ? cohort : time)->choice);
        if (place == BINS) {
            in->next = value;
            parse_time_bins(in, &cohort->choice);
            cohort->shares_bins = true;
        }
    }
    for (int i = 0; i < time->choice.references.count; i++)
        if (time->choice.references.values[i]->op != OP_NUMBER)
            fail_at(in, time->choice.references.values[i]->spot.offset,
                    "ref.p takes periods since treatment");
    return cohort;
}

/* ---- callaway() and imputation(), which stand where sunab() does but make no dummies ---- */

/* The place among `words`, which end with NULL, of the text that comes next. */
static unsigned parse_word(parser *in, const char *const *words, const char *usage) {
    unsigned place = 0;
    while (words[place] && strcmp(words[place], in->next->text) != 0)
        place++;
    if (in->next->kind != TOKEN_TEXT || !words[place])
        fail_at(in, in->next->offset, "%s", usage);
    in->next++;
    return place;
}

static int parse_periods(parser *in, const char *argument) {
    const int offset = in->next->offset;
    const expression *given = in->next->kind == TOKEN_NUMBER ? parse_literal(in) : NULL;
    if (!given || !is_whole(given) || given->number > MAX_LAG)
        fail_at(in, offset, "%s takes a whole number of periods, from 0 to %d", argument, MAX_LAG);
    return (int)given->number;
}

static void parse_averages(parser *in, staggered_choices *chosen) {
    chosen->by =
        (unsigned)BY_COHORT + parse_word(in, WORDS("cohort", "time"), "by takes \"cohort\" or \"time\"");
}

static void parse_callaway_argument(parser *in, unsigned *given, staggered_choices *chosen) {
    enum { CONTROL, METHOD, BASE, ANTICIPATION };
    static const char *const NAMES[] = {"control", "method", "base", "anticipation", "by"};
    const int place = begin_argument(
        in, NAMES, (int)COUNT_OF(NAMES), given,
        "callaway() takes a cohort and a time, then control, method, base, anticipation and by");
    if (place == CONTROL)
        chosen->takes_not_yet_treated =
            parse_word(in, WORDS("never", "notyet"), "control takes \"never\" or \"notyet\"");
    else if (place == METHOD)
        chosen->method = parse_word(in, WORDS("dr", "reg", "ipw"), "method takes \"dr\", \"reg\" or \"ipw\"");
    else if (place == BASE)
        chosen->has_varying_base =
            parse_word(in, WORDS("universal", "varying"), "base takes \"universal\" or \"varying\"");
    else if (place == ANTICIPATION)
        chosen->anticipation = parse_periods(in, NAMES[place]);
    else
        parse_averages(in, chosen);
}

static void parse_imputation_argument(parser *in, unsigned *given, staggered_choices *chosen) {
    static const char *const NAMES[] = {"leads", "by"};
    if (begin_argument(in, NAMES, (int)COUNT_OF(NAMES), given,
                       "imputation() takes a cohort and a time, then leads and by") == 0)
        chosen->leads = parse_periods(in, "leads");
    else
        parse_averages(in, chosen);
}

static term_part *parse_staggered(parser *in, cohort_estimator estimator) {
    term_part *cohort = parse_cohort_and_time(in, "time");
    cohort->staggered.estimator = estimator;
    for (unsigned given = 0; accept_symbol(in, ",");)
        (estimator == CALLAWAY_SANT_ANNA ? parse_callaway_argument
                                         : parse_imputation_argument)(in, &given, &cohort->staggered);
    return cohort;
}

const term_part *parse_dummies(parser *in) {
    const token *call = in->next;
    term_part *part = accept_factor(in)               ? parse_part(in, PART_FACTOR)
                      : accept_call(in, "relevel")    ? parse_relevel(in)
                      : accept_call(in, "i")          ? parse_indicators(in)
                      : accept_call(in, "sunab")      ? parse_cohorts(in)
                      : accept_call(in, "callaway")   ? parse_staggered(in, CALLAWAY_SANT_ANNA)
                      : accept_call(in, "imputation") ? parse_staggered(in, IMPUTATION_OF_OUTCOMES)
                                                      : NULL;
    if (!part)
        return NULL;
    set_key(part, key_between(in, part->staggered.estimator == SUN_ABRAHAM ? call + 2 : call, in->next));
    expect_symbol(in, ")");
    return part;
}
