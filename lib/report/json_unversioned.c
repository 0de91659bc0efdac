/* JSON without a schema has all of a result's numbers, but not all that tables and figures show. Most of the
 * rest follows from it: a term's parts from its name, and the level of the intervals from their width. The
 * filter and the reference level of a dummy are lost. */
#include "report/json_unversioned.h"

#include "report/scratch.h"
#include "stats/distributions.h"

#include <math.h>

/* The first of the marks that stands outside brackets, or else the end of the text. */
static const char *find_outside(const char *text, const char *marks) {
    for (int depth = 0; *text && (depth > 0 || !strchr(marks, *text)); text++)
        depth += (*text == '(' || *text == '[') - (*text == ')' || *text == ']');
    return text;
}

/* ---- Terms ---- */

/* A colon before a digit, as in the level 10:30, begins no further part. */
static const char *end_of_level(const char *level) {
    const char *end = strchrnul(level, ':');
    while (*end && end[1] >= '0' && end[1] <= '9')
        end = strchrnul(end + 1, ':');
    return end;
}

/* "year::1981:capital" has the parts {"year", "1981"} and {"capital"}. */
static fereg_term_parts split_term(scratch *memory, const char *name) {
    fereg_term_part *parts = NEW_ARRAY(memory, strlen(name) + 1, fereg_term_part);
    for (size_t count = 0;; count++) {
        const char *end = find_outside(name, ":");
        parts[count].name = copy_span(memory, span_between(name, end));
        if (*end && end[1] == ':') {
            name = end + 2;
            end = end_of_level(name);
            parts[count].level = copy_span(memory, span_between(name, end));
        }
        if (!*end)
            return (fereg_term_parts){count + 1, parts};
        name = end + 1;
    }
}

/* The dummies of a family differ in the last part that has a level. The degrees of poly() are no dummies. */
static void find_family(scratch *memory, fereg_coefficient *term) {
    const fereg_term_part *varying = NULL, *end = term->parts + term->part_count;
    for (const fereg_term_part *part = term->parts; part < end; part++)
        varying = part->level && strncmp(part->name, "poly(", strlen("poly(")) != 0 ? part : varying;
    if (!varying)
        return;
    term->level = varying->level;
    term->family = "";
    for (const fereg_term_part *part = term->parts; part < end; part++) {
        const bool has_level = part->level && part != varying;
        term->family = NEW_TEXT(memory, "%s%s%s%s%s", term->family, part > term->parts ? ":" : "", part->name,
                                has_level ? "::" : "", has_level ? part->level : "");
    }
}

static void split_terms(scratch *memory, fereg_result *result) {
    for (size_t i = 0; i < result->coefficient_count; i++) {
        fereg_coefficient *term = (fereg_coefficient *)&result->coefficients[i];
        if (strcmp(term->term, "(Intercept)") == 0)
            continue;
        const fereg_term_parts split = split_term(memory, term->term);
        term->part_count = split.part_count;
        term->parts = split.parts;
        find_family(memory, term);
    }
    fereg_term_parts *omitted = NEW_ARRAY(memory, result->omitted_count, fereg_term_parts);
    for (size_t i = 0; i < result->omitted_count; i++)
        omitted[i] = split_term(memory, result->omitted[i]);
    result->omitted_parts = omitted;
    result->outcome_parts = split_term(memory, result->outcome);
}

/* ---- Effects ---- */

/* "state[a,b]" absorbs "state", "state[[a]]" and "state[[b]]", and "state[[a,b]]" only the last two. Gives
 * the place after those. */
static const char **list_absorbed(scratch *memory, const char *effect, const char **terms) {
    const char *bracket = find_outside(effect, "["),
               *factor = copy_span(memory, span_between(effect, bracket));
    const bool has_intercept = !*bracket || bracket[1] != '[';
    if (has_intercept)
        *terms++ = factor;
    for (const char *mark = bracket + !has_intercept; *mark == '[' || *mark == ',';) {
        const char *slope = mark + 1;
        mark = find_outside(slope, ",]");
        *terms++ = NEW_TEXT(memory, "%s[[%.*s]]", factor, (int)(mark - slope), slope);
    }
    return terms;
}

static void list_effects(scratch *memory, fereg_result *result) {
    size_t most = 0;
    for (size_t i = 0; i < result->fixed_effect_count; i++)
        most += strlen(result->fixed_effects[i].name) + 1;
    const char **terms = NEW_ARRAY(memory, most, const char *), **end = terms;
    for (size_t i = 0; i < result->fixed_effect_count; i++)
        end = list_absorbed(memory, result->fixed_effects[i].name, end);
    result->absorbed_terms = terms;
    result->absorbed_term_count = (size_t)(end - terms);
}

/* ---- Numbers ---- */

/* From the coefficient whose interval loses the fewest digits to its estimate, in per cent to four
 * decimals. */
static double level_of_intervals(const fereg_result *result) {
    const fereg_coefficient *best = NULL;
    for (size_t i = 0; i < result->coefficient_count; i++) {
        const fereg_coefficient *term = &result->coefficients[i];
        if (term->std_error > 0 && (!best || fabs(term->statistic) < fabs(best->statistic)))
            best = term;
    }
    if (!best)
        return 95;
    const double critical_value = (best->conf_high - best->conf_low) / (2 * best->std_error),
                 df = result->df_residual > 0 ? (double)result->df_residual : INFINITY;
    return round(1e6 * (1 - t_p_value(critical_value, df))) / 1e4;
}

/* A bootstrap that has a p-value has an interval too, so an end of it that is null is open. */
static void open_intervals(const fereg_result *result) {
    for (size_t i = 0; i < result->bootstrap_count; i++) {
        fereg_bootstrap *drawn = (fereg_bootstrap *)&result->bootstrap[i];
        if (isnan(drawn->p_value))
            continue;
        drawn->conf_low = fmax(drawn->conf_low, -INFINITY);
        drawn->conf_high = fmin(drawn->conf_high, INFINITY);
    }
}

static void place_line(const fereg_binscatter *scatter) {
    for (size_t i = 0; i < scatter->bin_count; i++)
        ((fereg_bin *)scatter->bins)[i].line = scatter->intercept + scatter->slope * scatter->bins[i].x;
}

static bool try_to_complete(scratch *memory, fereg_result *result) {
    if (setjmp(*memory->on_failure) != 0)
        return false;
    split_terms(memory, result);
    list_effects(memory, result);
    result->level = level_of_intervals(result);
    open_intervals(result);
    if (result->binscatter)
        place_line(result->binscatter);
    if (result->dropped.filtered > 0)
        result->filter = "not recorded"; /* or a table would say that the sample has all rows */
    return true;
}

bool complete_unversioned(fereg_result *result, region **memory) {
    jmp_buf on_failure;
    scratch held = {*memory, &on_failure};
    const bool is_complete = result->error || try_to_complete(&held, result);
    *memory = held.blocks;
    return is_complete;
}
