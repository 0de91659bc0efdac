#include "report/shown.h"

#include "base/text/number_text.h"
#include "report/result.h"

#include <fnmatch.h>
#include <math.h>

/* A result's names in one row: coefficients, omitted terms, combinations. */
static size_t term_count(const fereg_result *result) {
    return result->coefficient_count + result->omitted_count + result->combination_count;
}

static shown_term omitted_term(const fereg_result *result, size_t index) {
    shown_term term = {without_estimate(result->omitted[index]), .is_omitted = true};
    term.value.part_count = result->omitted_parts[index].part_count;
    term.value.parts = result->omitted_parts[index].parts;
    return term;
}

static shown_term term_at(const fereg_result *result, size_t index) {
    if (index < result->coefficient_count)
        return (shown_term){.value = result->coefficients[index]};
    index -= result->coefficient_count;
    if (index < result->omitted_count)
        return omitted_term(result, index);
    return (shown_term){result->combinations[index - result->omitted_count], .is_combination = true};
}

/* A name with brackets is no glob for itself. */
static bool matches(const char *pattern, shown_term term) {
    return names_term(pattern, &term.value) || fnmatch(pattern, term.value.term, 0) == 0;
}

/* -1 if there is none. */
static int first_match(text_list patterns, shown_term term) {
    for (size_t i = 0; i < patterns.count; i++)
        if (matches(patterns.texts[i], term))
            return (int)i;
    return -1;
}

/* ---- Ratios ---- */

/* A first stage explains a regressor, on whose scale the outcome's ratios mean nothing. */
const char *ratio_name(const styled_result *model) {
    const fereg_result *result = model->result;
    if (!model->style->exponentiate || result->role == FEREG_FIRST_STAGE)
        return NULL;
    return result->family == FEREG_LOGIT     ? "Odds ratio"
           : result->family == FEREG_POISSON ? "Incidence-rate ratio"
                                             : "Exponentiated coefficient";
}

/* A user's combination is already the function that they want, and may be exp(x) itself. */
static bool is_shown_as_ratio(const styled_result *model, const shown_term *term) {
    return ratio_name(model) && (!term->is_combination || strcmp(term->value.term, "ATT") == 0);
}

const char *with_scale(const styled_result *model, const shown_term *term, const char *name) {
    return ratio_name(model) && !term->is_ratio ? NEW_TEXT(model->memory, "%s (not exponentiated)", name)
                                                : name;
}

/* The error is that of the delta method. The test remains that of b = 0, and the ends of the interval are the
 * ratios of its ends, as in Stata. */
static void exponentiate(fereg_coefficient *value) {
    value->estimate = exp(value->estimate);
    value->std_error *= value->estimate;
    value->conf_low = exp(value->conf_low);
    value->conf_high = exp(value->conf_high);
}

/* ---- Copies with labels ---- */

/* A combination that is named like a coefficient does not share its bootstrap. */
static const fereg_bootstrap *copy_bootstrap(const styled_result *model, const shown_term *term) {
    const fereg_result *result = model->result;
    const char *name = term->value.term;
    for (size_t i = 0; i < result->bootstrap_count; i++) {
        if (strcmp(result->bootstrap[i].term, name) != 0 ||
            (term->is_combination && find_coefficient(result, name)))
            continue;
        fereg_bootstrap *copy = NEW_ARRAY(model->memory, 1, fereg_bootstrap);
        *copy = result->bootstrap[i];
        copy->term = name;
        copy->conf_low = term->is_ratio ? exp(copy->conf_low) : copy->conf_low;
        copy->conf_high = term->is_ratio ? exp(copy->conf_high) : copy->conf_high;
        return copy;
    }
    return NULL;
}

static const fereg_interval *copy_band(const styled_result *model, const shown_term *term) {
    const fereg_interval *band = term->value.band;
    if (!band)
        return NULL;
    fereg_interval *copy = NEW_ARRAY(model->memory, 1, fereg_interval);
    *copy = term->is_ratio ? (fereg_interval){exp(band->low), exp(band->high)} : *band;
    return copy;
}

static fereg_permutation permutation_of(const fereg_result *result, const shown_term *term) {
    for (size_t i = 0; i < result->permutation_count && !term->is_combination; i++)
        if (strcmp(result->permutation[i].term, term->value.term) == 0)
            return (fereg_permutation){NULL, result->permutation[i].p_value, result->permutation[i].draws};
    return (fereg_permutation){0};
}

static const fereg_adjusted *copy_adjusted(scratch *memory, const fereg_adjusted *adjusted) {
    if (!adjusted)
        return NULL;
    fereg_adjusted *copy = NEW_ARRAY(memory, 1, fereg_adjusted);
    *copy = *adjusted;
    if (adjusted->stepdown)
        copy->stepdown = memcpy(NEW_ARRAY(memory, 1, double), adjusted->stepdown, sizeof(double));
    return copy;
}

static void own_and_label(const styled_result *model, shown_term *term, const char *event_factor) {
    fereg_coefficient *value = &term->value;
    const char **texts[] = {&value->term, &value->family, &value->level, &value->reference, NULL};
    for (const char ***text = texts; *text; text++)
        **text = copy_text(model->memory, **text);
    term->is_intercept = strcmp(value->term, "(Intercept)") == 0;
    term->label = term_label(model, value);
    term->label = strcmp(term->label, "(Intercept)") == 0 ? "Constant" : term->label;
    term->family_label = family_label(model, value);
    term->event_time = event_time_label(model, value, event_factor);
    term->is_ratio = is_shown_as_ratio(model, term);
    if (term->is_ratio)
        exponentiate(value);
    value->band = copy_band(model, term);
    value->adjusted = copy_adjusted(model->memory, value->adjusted);
    term->bootstrap = copy_bootstrap(model, term);
    term->permutation = permutation_of(model->result, term);
    term->is_product_of_dummies = value->part_count > 1 && value->parts[0].level && value->parts[1].level;
    value->part_count = 0;
    value->parts = NULL;
}

/* Terms that share a label each get their name as well, unless that label is their name. */
static void tell_apart(shown_terms shown, scratch *memory) {
    bool *is_shared = NEW_ARRAY(memory, shown.count + 1, bool);
    for (size_t i = 0; i < shown.count; i++)
        for (size_t j = 0; j < i; j++)
            if (strcmp(shown.terms[i].label, shown.terms[j].label) == 0 &&
                strcmp(shown.terms[i].value.term, shown.terms[j].value.term) != 0)
                is_shared[i] = is_shared[j] = true;
    for (size_t i = 0; i < shown.count; i++)
        if (is_shared[i] && strcmp(shown.terms[i].label, shown.terms[i].value.term) != 0)
            shown.terms[i].label =
                NEW_TEXT(memory, "%s (%s)", shown.terms[i].label, shown.terms[i].value.term);
}

static bool comes_before(const shown_term *a, const shown_term *b) {
    return !a->is_combination && !b->is_combination && a->rank < b->rank;
}

shown_terms choose_terms(const styled_result *model) {
    const output_style *style = model->style;
    const char *event_factor = find_event_factor(model->result);
    shown_terms shown = {NEW_ARRAY(model->memory, term_count(model->result) + 1, shown_term), 0};
    for (size_t i = 0; i < term_count(model->result); i++) {
        shown_term term = term_at(model->result, i);
        term.rank = style->shown.count > 0 ? first_match(style->shown, term) : 0;
        if ((term.rank < 0 && !term.is_combination) || first_match(style->hidden, term) >= 0)
            continue;
        own_and_label(model, &term, event_factor);
        size_t place = shown.count++;
        for (; place > 0 && comes_before(&term, &shown.terms[place - 1]); place--)
            shown.terms[place] = shown.terms[place - 1];
        shown.terms[place] = term;
    }
    if (has_labels(style))
        tell_apart(shown, model->memory);
    return shown;
}

/* ---- Margins ---- */

static shown_term shown_margin(const styled_result *model, const fereg_margin *margin) {
    scratch *memory = model->memory;
    const fereg_coefficient *effect = &margin->effect;
    shown_term term = {{copy_text(memory, effect->term), effect->estimate, effect->std_error,
                        effect->statistic, effect->p_value, effect->conf_low, effect->conf_high,
                        .parts = NULL},
                       .at = margin->at};
    term.label = term.family_label = NEW_TEXT(memory, "Marginal effect of %s", term_label(model, effect));
    if (!margin->at_column)
        return term;
    char number[NUMBER_TEXT_SIZE];
    write_double(number, margin->at);
    const char *value = margin->at_level ? margin->at_level : number;
    term.at_label = name_label(model, margin->at_column);
    term.value.term = NEW_TEXT(memory, "%s at %s = %s", effect->term, margin->at_column, value);
    term.label = NEW_TEXT(memory, "%s at %s = %s", term.label, term.at_label, value);
    return term;
}

shown_terms list_margins(const styled_result *model) {
    const size_t count = model->result->margin_count;
    const shown_terms shown = {NEW_ARRAY(model->memory, count + 1, shown_term), count};
    for (size_t i = 0; i < count; i++)
        shown.terms[i] = shown_margin(model, &model->result->margins[i]);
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
            (*link)->has_match = matches(patterns.texts[i], term_at(result, term));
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
    scratch_clear(&record->memory);
    return NULL;
}
