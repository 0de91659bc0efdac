/* Sorts a model's terms by their role. Those with an effect in them are gathered by their factor:
 * fe(a) + fe(a)&t is a[t]. */
#include "formula/grammar.h"

#include <string.h>

static effect_term *effect_for(model_terms *terms, const term *factor) {
    for (int i = 0; i < terms->effect_count; i++)
        if (same_product(&terms->effects[i].factor, -1, factor))
            return &terms->effects[i];
    terms->effects[terms->effect_count].factor = *factor;
    return &terms->effects[terms->effect_count++];
}

static void name_effect(parser *in, effect_term *effect) {
    effect->name = effect->factor_name = product_name(in, &effect->factor, "^");
    effect->slope_names = kept_memory(in, (size_t)effect->slopes.count, sizeof(char *));
    const char *slopes = NULL;
    for (int i = 0; i < effect->slopes.count; i++) {
        const char *slope = product_name(in, &effect->slopes.terms[i], ":");
        effect->slope_names[i] = KEPT_TEXT(in, "%s[[%s]]", effect->factor_name, slope);
        slopes = slopes ? KEPT_TEXT(in, "%s,%s", slopes, slope) : slope;
    }
    if (slopes)
        effect->name =
            KEPT_TEXT(in, effect->has_intercept ? "%s[%s]" : "%s[[%s]]", effect->factor_name, slopes);
}

static void collect_effects(parser *in, term_list absorbed, model_terms *terms) {
    if (absorbed.count > MAX_EFFECT_TERMS)
        fail_at(in, absorbed.terms[MAX_EFFECT_TERMS].parts[0]->value->spot.offset,
                "there are more than %d fixed effects and slopes, which is the limit", MAX_EFFECT_TERMS);
    terms->effects = kept_memory(in, (size_t)absorbed.count, sizeof *terms->effects);
    for (int i = 0; i < absorbed.count; i++) {
        term factor = {0}, slope = {0};
        for (int j = 0; j < absorbed.terms[i].count; j++) {
            const term_part *part = absorbed.terms[i].parts[j];
            if (part->kind != PART_EFFECT && part->kind != PART_VALUE)
                fail_at(in, part->value->spot.offset,
                        "a slope cannot be dummies; combine the effects: a^b or fe(a)&fe(b)");
            term *side = part->kind == PART_EFFECT ? &factor : &slope;
            side->parts[side->count++] = part;
        }
        effect_term *effect = effect_for(terms, &factor);
        effect->has_intercept |= slope.count == 0;
        if (slope.count > 0)
            add_term(in, &effect->slopes, &slope);
    }
    for (int i = 0; i < terms->effect_count; i++) {
        terms->effects[i].slopes = kept_terms(in, terms->effects[i].slopes);
        name_effect(in, &terms->effects[i]);
    }
}

static void check_roles(parser *in, const model_terms *terms) {
    const term_list outcome = single_term(in, &terms->outcome);
    for (int i = 0; i < terms->endogenous.count; i++) {
        const term *endogenous = &terms->endogenous.terms[i];
        const term_list *others[] = {&terms->exogenous, &terms->instruments, &outcome};
        for (int role = 0; role < 3; role++)
            for (int j = 0; j < others[role]->count; j++)
                if (same_product(endogenous, -1, &others[role]->terms[j]))
                    fail_at(in, endogenous->parts[0]->value->spot.offset,
                            "%.60s is endogenous, so it cannot also be %s", product_name(in, endogenous, ":"),
                            (const char *[]){"an ordinary regressor", "an instrument", "the outcome"}[role]);
    }
}

static void check_cohorts(parser *in, const model_terms *terms) {
    const term_list *roles[] = {&terms->exogenous, &terms->endogenous, &terms->instruments};
    int seen = 0;
    for (int role = 0; role < 3; role++)
        for (int index = 0; index < roles[role]->count; index++) {
            const term *each = &roles[role]->terms[index];
            for (int i = 0; i < each->count; i++)
                if (each->parts[i]->kind == PART_COHORTS && (seen++ > 0 || role > 0 || each->count > 1))
                    fail_at(in, each->parts[i]->value->spot.offset,
                            "a model takes one sunab(), by itself among the ordinary regressors");
        }
}

/* Whether the term, its dummies or one of its other parts would be printed under the name of `column`. */
static bool has_name_of(const term *product, const term_part *column) {
    const char *rest = column->name;
    for (int i = 0; i < product->count; i++) {
        const term_part *part = product->parts[i];
        if (strcmp(part->key, column->key) == 0)
            return false;
        if (strcmp(part->name, column->name) == 0)
            return true;
        const size_t length = strlen(part->name);
        const bool goes_on = rest && strncmp(rest, part->name, length) == 0;
        if (goes_on && (rest[length] ? strncmp(rest + length, "::", 2) == 0 : i == product->count - 1))
            return true;
        rest = goes_on && rest[length] == ':' ? rest + length + 1 : NULL;
    }
    return false;
}

/* A column such as `log(a)` or `a:b` keeps its backticks where another term has its name. */
static void tell_names_apart(const model_terms *terms) {
    const term_list *roles[] = {&terms->exogenous, &terms->endogenous, &terms->instruments};
    for (int role = 0; role < 3; role++)
        for (const term *each = roles[role]->terms; each < roles[role]->terms + roles[role]->count; each++)
            for (int i = 0; i < each->count; i++) {
                term_part *part = (term_part *)each->parts[i];
                if (part->kind != PART_VALUE || !strchr(part->key, '`') || is_of_polynomial(part))
                    continue;
                bool is_taken = terms->has_intercept && strcmp(part->name, "(Intercept)") == 0;
                for (int other = 0; other < 3; other++)
                    for (int j = 0; j < roles[other]->count; j++)
                        is_taken |= has_name_of(&roles[other]->terms[j], part);
                part->name = is_taken ? part->key : part->name;
            }
}

void finish_terms(parser *in, term_list all, model_terms *terms) {
    term_list absorbed = {0}, exogenous = {0};
    for (int i = 0; i < all.count; i++)
        if (all.terms[i].count > 0)
            add_term(in, has_effect(&all.terms[i]) ? &absorbed : &exogenous, &all.terms[i]);
    terms->exogenous = kept_terms(in, exogenous);
    collect_effects(in, absorbed, terms);
    check_roles(in, terms);
    check_cohorts(in, terms);
    tell_names_apart(terms);
    terms->spelling = in->spelling;
}
