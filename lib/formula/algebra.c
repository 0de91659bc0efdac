/* Sums of products, in which a term counts once however often it is written. */
#include "base/numbers.h"
#include "formula/grammar.h"

#include <string.h>

void set_key(term_part *part, const char *key) {
    part->key = part->variable = key;
    for (part->hash = 0; *key; key++)
        part->hash = mix_bits(part->hash + (unsigned char)*key);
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
