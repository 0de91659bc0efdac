/* The algebra of terms, which all three spellings share (Wilkinson and Rogers, 1973).
 *
 * A part is one variable, such as log(x), factor(g) or the effect firm. A term is a product of parts, in
 * which their order does not matter, and the term without parts is the intercept. A list is a sum of terms,
 * in which each counts once however often it is written. Multiplying two lists multiplies every pair of their
 * terms.
 *
 * A front end builds one list for all of a model. finish_terms then takes out the terms that hold an effect
 * and gathers them by their factor, so that fe(a) + fe(a)&t becomes a[t]. */
#include "base/numbers.h"
#include "formula/grammar.h"

#include <string.h>

/* ---- Parts ---- */

void set_key(term_part *part, const char *key) {
    part->key = part->variable = key;
    part->hash = mix_bytes(0, span_of(key));
}

term_part *new_part(parser *in, part_kind kind, const char *name, const expression *value) {
    term_part *part = kept_memory(in, 1, sizeof *part);
    *part = (term_part){.kind = kind, .name = name, .value = value};
    set_key(part, name);
    return part;
}

term_part *column_part(parser *in, part_kind kind, const expression *column) {
    term_part *part = new_part(in, kind, column->text, column);
    if (needs_backticks(column->text))
        set_key(part, KEPT_TEXT(in, "`%s`", column->text));
    return part;
}

term_part *typed_part(parser *in, part_kind kind, const token *first, const expression *value) {
    term_part *part = new_part(in, kind, name_between(in, first, in->next), value);
    set_key(part, key_between(in, first, in->next));
    return part;
}

term_part *parse_part(parser *in, part_kind kind) {
    const token *first = in->next;
    return typed_part(in, kind, first, parse_expression(in));
}

/* ---- Sums of products ---- */

static int occurrences(const term *product, int skipped, const term_part *part) {
    int count = 0;
    for (int i = 0; i < product->count; i++)
        count += i != skipped && product->parts[i]->kind == part->kind &&
                 strcmp(product->parts[i]->key, part->key) == 0;
    return count;
}

bool same_product(const term *whole, int skipped, const term *other) {
    bool same = whole->count - (skipped >= 0) == other->count;
    for (int i = 0; same && i < other->count; i++)
        same = occurrences(whole, skipped, other->parts[i]) == occurrences(other, -1, other->parts[i]);
    return same;
}

static uint64_t hash_of(const term *product) {
    uint64_t hash = 0;
    for (int i = 0; i < product->count; i++)
        hash += product->parts[i]->hash;
    return hash;
}

static term *find_term(const term_list *list, const term *wanted) {
    const uint64_t hash = hash_of(wanted);
    for (int i = 0; i < list->count; i++)
        if (hash_of(&list->terms[i]) == hash && same_product(&list->terms[i], -1, wanted))
            return &list->terms[i];
    return NULL;
}

static void fail_for_terms(parser *in) {
    fail_at(in, in->next->offset, "there are more than %d terms, which is the limit", MAX_FORMULA_TERMS);
}

void add_term(parser *in, term_list *list, const term *added) {
    if (find_term(list, added))
        return;
    if (list->count == MAX_FORMULA_TERMS)
        fail_for_terms(in);
    if (list->count == list->capacity) {
        term *grown = scratch_memory(in, 2 * (size_t)list->count + 1, sizeof *grown);
        for (int i = 0; i < list->count; i++)
            grown[i] = list->terms[i];
        *list = (term_list){list->count, 2 * list->count + 1, grown};
    }
    list->terms[list->count++] = *added;
}

term_list single_term(parser *in, const term_part *part) {
    term_list list = {0};
    add_term(in, &list, &(term){.count = part != NULL, .parts = {part}});
    return list;
}

void add_terms(parser *in, term_list *list, term_list added) {
    if (list->count == 0) {
        *list = (term_list){added.count, added.count, added.terms}; /* shared until it grows */
        return;
    }
    for (int i = 0; i < added.count; i++)
        add_term(in, list, &added.terms[i]);
}

bool remove_term(term_list *list, const term *removed) {
    term *found = find_term(list, removed);
    if (found)
        memmove(found, found + 1, (size_t)(list->terms + --list->count - found) * sizeof *found);
    return found != NULL;
}

term_list multiply_terms(parser *in, term_list left, term_list right) {
    if ((int64_t)left.count * right.count > MAX_FORMULA_TERMS)
        fail_for_terms(in);
    term_list products = {0};
    for (int i = 0; i < left.count * right.count; i++) {
        term product = left.terms[i / right.count];
        const term *other = &right.terms[i % right.count];
        product.is_nested = false;
        for (int j = 0; j < other->count; j++) {
            const bool is_squared = in->spelling != SPELLING_R && other->parts[j]->kind == PART_VALUE;
            if (!is_squared && occurrences(&product, -1, other->parts[j]) > 0)
                continue;
            if (product.count == MAX_TERM_PARTS)
                fail_at(in, in->next->offset, "a product has more than %d parts, which is the limit",
                        MAX_TERM_PARTS);
            product.parts[product.count++] = other->parts[j];
        }
        add_term(in, &products, &product);
    }
    return products;
}

term_list kept_terms(parser *in, term_list list) {
    term *terms = kept_memory(in, (size_t)list.count, sizeof *terms);
    for (int i = 0; i < list.count; i++)
        terms[i] = list.terms[i];
    return (term_list){list.count, list.count, terms};
}

bool has_effect(const term *product) {
    for (int i = 0; i < product->count; i++)
        if (product->parts[i]->kind == PART_EFFECT)
            return true;
    return false;
}

const char *product_name(parser *in, const term *product, const char *joint) {
    const char *name = product->parts[0]->name;
    for (int i = 1; i < product->count; i++)
        name = KEPT_TEXT(in, "%s%s%s", name, joint, product->parts[i]->name);
    return name;
}

/* ---- Effects ---- */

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

/* ---- The model as a whole ---- */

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

/* The exogenous regressors, then the endogenous ones and the instruments. NULL past the last. */
static const term *regressor_at(const model_terms *terms, int index) {
    const term_list *roles[] = {&terms->exogenous, &terms->endogenous, &terms->instruments};
    for (size_t role = 0; role < COUNT_OF(roles); index -= roles[role++]->count)
        if (index < roles[role]->count)
            return &roles[role]->terms[index];
    return NULL;
}

static void find_cohorts(parser *in, model_terms *terms) {
    const term *each;
    for (int index = 0; (each = regressor_at(terms, index)); index++)
        for (int i = 0; i < each->count; i++) {
            if (each->parts[i]->kind != PART_COHORTS)
                continue;
            if (terms->cohorts || index >= terms->exogenous.count || each->count > 1)
                fail_at(in, each->parts[i]->value->spot.offset,
                        "a model takes one sunab(), callaway() or imputation(), by itself among the "
                        "ordinary regressors");
            terms->cohorts = each->parts[i];
        }
}

/* Whether the term, its dummies or one of its parts would be printed under the name of `column`, although
 * they are something else. `rest` is what remains of that name while the term's parts spell it out. */
static bool takes_name_of(const term *product, const term_part *column) {
    const char *rest = column->name;
    for (int i = 0; i < product->count; i++) {
        const term_part *part = product->parts[i];
        if (strcmp(part->name, column->name) == 0 && strcmp(part->key, column->key) != 0)
            return true;
        const size_t length = strlen(part->name);
        rest = rest && strncmp(rest, part->name, length) == 0 ? rest + length : NULL;
        if (rest && (*rest ? strncmp(rest, "::", 2) == 0 : i > 0 && i == product->count - 1))
            return true;
        rest = rest && *rest == ':' ? rest + 1 : NULL;
    }
    return false;
}

static bool is_name_taken(const model_terms *terms, const term_part *column) {
    for (int i = 0; regressor_at(terms, i); i++)
        if (takes_name_of(regressor_at(terms, i), column))
            return true;
    return terms->has_intercept && strcmp(column->name, "(Intercept)") == 0;
}

/* A column such as `log(a)` or `a:b` keeps its backticks where another term has its name. */
static void tell_names_apart(const model_terms *terms) {
    const term *each;
    for (int index = 0; (each = regressor_at(terms, index)); index++)
        for (int i = 0; i < each->count; i++) {
            term_part *part = (term_part *)each->parts[i];
            if (part->kind == PART_VALUE && strchr(part->key, '`') && !is_of_polynomial(part) &&
                is_name_taken(terms, part))
                part->name = part->key;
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
    find_cohorts(in, terms);
    tell_names_apart(terms);
    terms->spelling = in->spelling;
}
