/* The dummies that one part of a term gives: its levels in use, less the references. */
#include "base/error.h"
#include "base/numbers.h"
#include "frame/regressors/expansion.h"

#include <inttypes.h>
#include <math.h>
#include <stdatomic.h>

fereg_status fail_for_columns(const expansion *work, const char *name) {
    return FAIL(work->error, FEREG_BAD_DATA,
                "%s takes the model past %d columns, which is the limit; absorb a factor with many "
                "levels as a fixed effect",
                name, MAX_MODEL_COLUMNS);
}

/* ---- Which pairs occur ---- */

typedef struct {
    const axis *of;
    row_set among;
    uint8_t marks;
} pair_search;

/* A pair keeps the marks that it got first. */
static void mark_pairs(void *state, int64_t begin, int64_t end, int thread) {
    const pair_search search = *(const pair_search *)state;
    _Atomic uint8_t *occurs = (_Atomic uint8_t *)search.of->occurs;
    (void)thread;
    for (int64_t i = begin; i < end; i++) {
        if (search.among.kept && !search.among.kept[i])
            continue;
        const int32_t pair = pair_in_row(search.of, row_at(search.among.rows, i));
        if (pair >= 0 && !occurs[pair])
            occurs[pair] = search.marks;
    }
}

static void mark_rows(const expansion *work, const axis *of, row_set among, uint8_t marks) {
    parallel_for(work->data->context->pool, among.rows.count, ROW_GRAIN, mark_pairs,
                 &(pair_search){of, among, marks});
}

fereg_status find_pairs(expansion *work, axis *of) {
    if ((int64_t)of->first.count * of->second.count > MAX_PAIRS)
        return fail_for_columns(work, of->first.name);
    of->pair_count = of->first.count * of->second.count;
    of->occurs = EXPANSION_ARRAY(work, of->pair_count, uint8_t);
    of->dummy_of_pair = EXPANSION_ARRAY(work, of->pair_count, int32_t);
    of->dummies = EXPANSION_ARRAY(work, smaller(of->pair_count, MAX_MODEL_COLUMNS), axis_dummy);
    if (!of->occurs || !of->dummy_of_pair || !of->dummies)
        return FAIL_NO_MEMORY(work->error);
    for (int32_t pair = 0; pair < of->pair_count; pair++)
        of->dummy_of_pair[pair] = -1;
    mark_rows(work, of, work->used, IS_LISTED | IS_USED);
    return FEREG_OK;
}

fereg_status begin_axis(expansion *work, const term_part *part, node *first, node *second, axis *made) {
    static int32_t only_place = 0;
    static named_level only_level = {.label = ""};
    *made = (axis){.second = {.count = 1, .levels = &only_level, .place_of_code = &only_place}, .base = -1};
    TRY(list_levels(work, first, part, &made->first));
    if (second)
        TRY(list_levels(work, second, part->second, &made->second));
    TRY(find_pairs(work, made));
    if (work->listed.rows.count != work->used.rows.count || work->listed.kept != work->used.kept)
        mark_rows(work, made, work->listed, IS_LISTED);
    return FEREG_OK;
}

fereg_status add_dummy(expansion *work, axis *to, int32_t pair, axis_dummy **added) {
    if (to->count == MAX_MODEL_COLUMNS)
        return fail_for_columns(work, to->first.name);
    to->dummy_of_pair[pair] = to->count;
    *added = &to->dummies[to->count++];
    (*added)->key = EXPANSION_TEXT(work, "%d=%" PRIx64 ",%d=%" PRIx64, to->first.source->id,
                                   to->first.levels[pair / to->second.count].key,
                                   to->second.source ? to->second.source->id : -1,
                                   to->second.levels[pair % to->second.count].key);
    return (*added)->key ? FEREG_OK : FAIL_NO_MEMORY(work->error);
}

/* ---- ref= and keep= ---- */

typedef enum { INCLUDED, NOT_KEPT, REFERENCE } level_role;

/* A variable's levels, with what the arguments make of each. */
typedef struct {
    const level_list *list;
    bool *is_used;
    level_role *roles;
} level_roles;

/* Gives the levels that `values` names a role. A text must be a level, and so must one of the numbers. */
static fereg_status assign_role(expansion *work, const level_roles *of, value_list values, level_role role) {
    const expression *absent = NULL;
    bool is_found = false;
    for (int i = values.count - 1; i >= 0; i--) {
        const expression *value = values.values[i];
        const int32_t place = find_level(work, of->list, value);
        if (place < 0 && value->op == OP_TEXT) {
            absent = value;
            is_found = false;
            break;
        }
        if (place >= 0)
            of->roles[place] = role;
        if (place >= 0 && of->is_used[place])
            is_found = true;
        else
            absent = value;
    }
    const char *what = role == REFERENCE ? "reference" : "kept";
    if (absent && !is_found)
        return FAIL(work->error, FEREG_BAD_DATA, "the %s level %s of %s is in none of the rows used", what,
                    absent->text, of->list->name);
    return absent && role == REFERENCE
               ? WARN(work, "the reference level %s of %s is in none of the rows used", absent->text,
                      of->list->name)
               : FEREG_OK;
}

static fereg_status assign_roles(expansion *work, const axis *chosen, bool is_second,
                                 const level_choice *choice, level_roles *made) {
    const level_list *list = is_second ? &chosen->second : &chosen->first;
    *made = (level_roles){list, EXPANSION_ARRAY(work, list->count, bool),
                          EXPANSION_ARRAY(work, list->count, level_role)};
    if (!made->is_used || !made->roles)
        return FAIL_NO_MEMORY(work->error);
    for (int32_t pair = 0; pair < chosen->pair_count; pair++)
        if (chosen->occurs[pair] & IS_USED)
            made->is_used[is_second ? pair % chosen->second.count : pair / chosen->second.count] = true;
    for (int32_t place = 0; choice->kept.count > 0 && place < list->count; place++)
        made->roles[place] = NOT_KEPT;
    TRY(assign_role(work, made, choice->kept, INCLUDED));
    return assign_role(work, made, choice->references, REFERENCE);
}

/* The one for a figure to show: that nearest to the levels with dummies, so -1 rather than -1000. */
static const char *nearest_reference(const level_roles *of) {
    const named_level *levels = of->list->levels, *nearest = NULL;
    double low = INFINITY, high = -INFINITY, least = INFINITY;
    for (int32_t place = 0; place < of->list->count; place++) {
        if (of->roles[place] == INCLUDED && isfinite(levels[place].number)) {
            low = fmin(low, levels[place].number);
            high = fmax(high, levels[place].number);
        }
    }
    for (int32_t place = 0; place < of->list->count; place++) {
        const double distance = fmax(0, fmax(low - levels[place].number, levels[place].number - high));
        if (of->roles[place] == REFERENCE && of->is_used[place] && (!nearest || distance < least)) {
            nearest = &levels[place];
            least = distance;
        }
    }
    return nearest ? nearest->label : NULL;
}

/* ---- The base ---- */

/* Frequency weights count as rows. Of levels that tie, it is the first. */
static fereg_status find_most_frequent(expansion *work, const axis *of, int32_t *base) {
    const problem *given = &work->rows->problem;
    double *counts = EXPANSION_ARRAY(work, of->pair_count, double), weights[BATCH_ROWS];
    if (!counts)
        return FAIL_NO_MEMORY(work->error);
    for (int64_t i = 0; i < given->rows; i++) {
        if (given->weights_are_counts && i % BATCH_ROWS == 0)
            given->weights->fill(given->weights->state, i, smaller(BATCH_ROWS, given->rows - i), weights);
        if (!work->used.kept || work->used.kept[i])
            counts[pair_in_row(of, row_at(work->used.rows, i))] +=
                given->weights_are_counts ? weights[i % BATCH_ROWS] : 1;
    }
    for (int32_t pair = *base = 0; pair < of->pair_count; pair++)
        *base = counts[pair] > counts[*base] ? pair : *base;
    return FEREG_OK;
}

/* The pair of the level that the part names, or else that its rule picks among those that are listed. */
static fereg_status find_base(expansion *work, const term_part *part, const axis *of, int32_t *base) {
    if (part->base) {
        *base = find_level(work, &of->first, part->base);
        return *base >= 0 && of->occurs[*base] & IS_USED
                   ? FEREG_OK
                   : FAIL(work->error, FEREG_BAD_DATA,
                          "the reference level %s of %s is in none of the rows used", part->base->text,
                          part->name);
    }
    if (part->base_rule == BASE_FREQUENT)
        return find_most_frequent(work, of, base);
    *base = of->pair_count;
    for (int32_t pair = 0; pair < of->pair_count; pair++)
        if (of->occurs[pair] && (*base == of->pair_count || part->base_rule == BASE_LAST))
            *base = pair;
    return FEREG_OK;
}

static fereg_status note_omitted_base(expansion *work, axis *of, int32_t base) {
    const char *label = of->first.levels[base / of->second.count].label;
    if (of->occurs[base] & IS_USED) {
        of->reference = of->second.source ? NULL : label;
        return FEREG_OK;
    }
    return WARN(
        work,
        "%s's first level, %s, is the reference, as in R, but is in none of the rows used, so the last "
        "may be dropped in its place; choose one with i(%s, ref=LEVEL)",
        of->first.name, label, of->first.name);
}

static fereg_status add_named_dummy(expansion *work, axis *to, int32_t pair) {
    axis_dummy *dummy = NULL;
    TRY(add_dummy(work, to, pair, &dummy));
    const char *first = to->first.levels[pair / to->second.count].label;
    dummy->level = to->second.source ? to->second.levels[pair % to->second.count].label : first;
    dummy->parts[0] = (fereg_term_part){to->first.name, first};
    dummy->parts[1] = (fereg_term_part){to->second.name, dummy->level};
    dummy->family = to->second.source
                        ? EXPANSION_TEXT(work, "%s::%s:%s", to->first.name, first, to->second.name)
                        : to->first.name;
    dummy->name = dummy->family ? EXPANSION_TEXT(work, "%s::%s", dummy->family, dummy->level) : NULL;
    return dummy->name ? FEREG_OK : FAIL_NO_MEMORY(work->error);
}

fereg_status choose_dummies(expansion *work, const term_part *part, bool omits_base, axis *chosen) {
    level_roles first, second;
    TRY(assign_roles(work, chosen, false, &part->choice, &first));
    TRY(assign_roles(work, chosen, true, part->second ? &part->second->choice : &(level_choice){0}, &second));
    chosen->reference = nearest_reference(chosen->second.source ? &second : &first);
    int32_t base = 0;
    TRY(find_base(work, part, chosen, &base));
    omits_base &=
        chosen->pair_count > 1 && base < chosen->pair_count; /* a lone level is reported as collinear */
    if (omits_base)
        TRY(note_omitted_base(work, chosen, base));
    const bool is_relevelled = part->base && work->terms->spelling != SPELLING_STATA;
    for (int32_t i = 0; i < chosen->pair_count; i++) {
        const int32_t pair = !is_relevelled || i > base ? i : i == 0 ? base : i - 1;
        if (chosen->occurs[pair] & IS_USED && !(omits_base && pair == base) &&
            first.roles[pair / chosen->second.count] == INCLUDED &&
            second.roles[pair % chosen->second.count] == INCLUDED)
            TRY(add_named_dummy(work, chosen, pair));
    }
    chosen->base = base < chosen->pair_count ? chosen->dummy_of_pair[base] : -1;
    return chosen->count > 0
               ? FEREG_OK
               : WARN(work, "%s gives no dummy: every level in the rows used is left out", part->name);
}
