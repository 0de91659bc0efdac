#include "shown.h"

#include "../scratch.h"

#include <fnmatch.h>
#include <math.h>

/* A result's names in one row: coefficients, omitted terms, combinations. */
static size_t term_count(const fereg_result *result) {
    return result->coefficient_count + result->omitted_count + result->combination_count;
}

static shown_term term_at(const fereg_result *result, size_t index) {
    if (index < result->coefficient_count)
        return (shown_term){.value = result->coefficients[index]};
    index -= result->coefficient_count;
    if (index < result->omitted_count)
        return (shown_term){{result->omitted[index], NAN, NAN, NAN, NAN, NAN, NAN, NULL, NULL, NULL, 0, NULL},
                            .is_omitted = true};
    return (shown_term){result->combinations[index - result->omitted_count], .is_combination = true};
}

/* A name with brackets is no glob for itself. */
static bool matches(const char *pattern, const char *name) {
    return strcmp(pattern, name) == 0 || fnmatch(pattern, name, 0) == 0;
}

/* -1 if there is none. */
static int first_match(text_list patterns, const char *name) {
    for (size_t i = 0; i < patterns.count; i++)
        if (matches(patterns.texts[i], name))
            return (int)i;
    return -1;
}

static void own_and_label(const styled_result *model, shown_term *term) {
    fereg_coefficient *value = &term->value;
    const char **texts[] = {&value->term, &value->family, &value->level, &value->reference, NULL};
    for (const char ***text = texts; *text; text++)
        **text = **text ? NEW_TEXT(model->memory, "%s", **text) : NULL;
    term->is_intercept = strcmp(value->term, "(Intercept)") == 0;
    term->label = term_label(model, value->term, value->level);
    term->label = strcmp(term->label, "(Intercept)") == 0 ? "Constant" : term->label;
    term->family_label = value->family ? term_label(model, value->family, NULL) : NULL;
    for (size_t i = 0; i < model->result->bootstrap_count && !term->is_combination; i++) {
        if (strcmp(model->result->bootstrap[i].term, value->term) != 0)
            continue;
        fereg_bootstrap *copy = NEW_ARRAY(model->memory, 1, fereg_bootstrap);
        *copy = model->result->bootstrap[i];
        copy->term = value->term;
        term->bootstrap = copy;
    }
}

/* Terms that share a label each get their name as well. */
static void tell_apart(shown_terms shown, region **memory) {
    bool *is_shared = NEW_ARRAY(memory, shown.count + 1, bool);
    for (size_t i = 0; i < shown.count; i++)
        for (size_t j = 0; j < i; j++)
            if (strcmp(shown.terms[i].label, shown.terms[j].label) == 0 &&
                strcmp(shown.terms[i].value.term, shown.terms[j].value.term) != 0)
                is_shared[i] = is_shared[j] = true;
    for (size_t i = 0; i < shown.count; i++)
        if (is_shared[i])
            shown.terms[i].label =
                NEW_TEXT(memory, "%s (%s)", shown.terms[i].label, shown.terms[i].value.term);
}

static bool comes_before(const shown_term *a, const shown_term *b) {
    return !a->is_combination && !b->is_combination && a->rank < b->rank;
}

shown_terms choose_terms(const styled_result *model) {
    const output_style *style = model->style;
    shown_terms shown = {NEW_ARRAY(model->memory, term_count(model->result) + 1, shown_term), 0};
    for (size_t i = 0; i < term_count(model->result); i++) {
        shown_term term = term_at(model->result, i);
        term.rank = style->shown.count > 0 ? first_match(style->shown, term.value.term) : 0;
        if ((term.rank < 0 && !term.is_combination) || first_match(style->hidden, term.value.term) >= 0)
            continue;
        own_and_label(model, &term);
        size_t place = shown.count++;
        for (; place > 0 && comes_before(&term, &shown.terms[place - 1]); place--)
            shown.terms[place] = shown.terms[place - 1];
        shown.terms[place] = term;
    }
    if (has_labels(style))
        tell_apart(shown, model->memory);
    return shown;
}

/* ---- Patterns without a match ---- */

typedef struct pattern_use {
    struct pattern_use *next;
    const char *option, *pattern;
    bool has_match;
} pattern_use;

static void record_list(pattern_record *record, const char *option, text_list patterns,
                        const fereg_result *result) {
    for (size_t i = 0; i < patterns.count; i++) {
        pattern_use **link = &record->first;
        while (*link && strcmp((*link)->pattern, patterns.texts[i]) != 0)
            link = &(*link)->next;
        if (!*link) {
            *link = NEW_ARRAY(&record->memory, 1, pattern_use);
            **link = (pattern_use){.option = option,
                                   .pattern = NEW_TEXT(&record->memory, "%s", patterns.texts[i])};
        }
        for (size_t term = 0; term < term_count(result) && !(*link)->has_match; term++)
            (*link)->has_match = matches(patterns.texts[i], term_at(result, term).value.term);
    }
}

void record_patterns(pattern_record *record, const styled_result *model) {
    record_list(record, "show", model->style->shown, model->result);
    record_list(record, "hide", model->style->hidden, model->result);
}

const char *take_unmatched(pattern_record *record) {
    while (record->first) {
        const pattern_use *use = record->first;
        record->first = use->next;
        if (!use->has_match)
            return NEW_TEXT(&record->memory, "--%s '%.60s' matches no coefficient", use->option,
                            use->pattern);
    }
    region_free(record->memory);
    record->memory = NULL;
    return NULL;
}
