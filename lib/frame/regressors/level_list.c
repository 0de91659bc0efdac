/* A variable's levels in the listed rows: sorted, and merged as bin= asks. */
#include "base/error.h"
#include "base/numbers.h"
#include "base/text/number.h"
#include "frame/regressors/expansion.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The level that a file spells 7.0 is called 7. */
static bool is_whole_with_zeros(const char *text, double *number) {
    const char *mark = strpbrk(text, ".,");
    return mark && !mark[1 + strspn(mark + 1, "0")] && parse_number(span_of(text), *mark, number);
}

int32_t find_level(const expansion *work, const level_list *list, const expression *wanted) {
    double number = wanted->number;
    const bool is_number = wanted->op == OP_NUMBER || is_whole_with_zeros(wanted->text, &number);
    const double stored = list->source && type_of(list->source).is_float ? (float)number : number;
    int32_t spelled = -1, valued = -1;
    for (int32_t place = list->count - 1; place >= 0; place--) {
        if (strcmp(list->levels[place].label, wanted->text) == 0)
            spelled = place;
        if (is_number && !(isfinite(number) && fabs(number) >= 0x1p53) &&
            list->levels[place].number == stored)
            valued = place;
    }
    return spelled < 0 || (valued >= 0 && work->terms->spelling == SPELLING_STATA) ? valued : spelled;
}

/* ---- Bins ---- */

/* A level on its way into a bin. */
typedef struct {
    named_level becomes;
    int32_t place;
    int32_t bin_place; /* that of the bin's first value, or its own */
} member;

static fereg_status fill_bin(expansion *work, const level_list *list, const level_bin *bin, member *members,
                             bool *is_binned) {
    member first = {.bin_place = -1};
    for (int i = 0; i < bin->values.count; i++) {
        const int32_t place = find_level(work, list, bin->values.values[i]);
        if (place < 0 || (is_binned[place] && members[place].bin_place == first.bin_place))
            continue;
        if (is_binned[place])
            return FAIL(work->error, FEREG_BAD_DATA, "the level %s of %s is in two bins",
                        list->levels[place].label, list->name);
        if (first.bin_place < 0) {
            first = members[place];
            first.becomes.label = bin->label ? bin->label : first.becomes.label;
            if (bin->label && !parse_number(span_of(bin->label), '.', &first.becomes.number))
                first.becomes.number = NAN;
        }
        members[place] = (member){first.becomes, place, first.bin_place};
        is_binned[place] = true;
    }
    return first.bin_place >= 0
               ? FEREG_OK
               : FAIL(work->error, FEREG_BAD_DATA, "no row has %s in the bin that begins with %s", list->name,
                      bin->values.values[0]->text);
}

static fereg_status fill_even_bins(expansion *work, const level_list *list, int width, member *members) {
    for (int32_t place = 0; place < list->count; place++) {
        const double number = list->levels[place].number;
        if (isnan(number))
            return FAIL(work->error, FEREG_BAD_DATA, "bins of width %d need numbers, but %s has the level %s",
                        width, list->name, list->levels[place].label);
        if (place > 0 && floor(number / width) == floor(list->levels[place - 1].number / width))
            members[place] = (member){members[place - 1].becomes, place, members[place - 1].bin_place};
    }
    return FEREG_OK;
}

static int by_place(const void *a, const void *b) {
    return ((const member *)a)->bin_place - ((const member *)b)->bin_place;
}

static int by_label(const void *a, const void *b) {
    const int order = strcmp(((const member *)a)->becomes.label, ((const member *)b)->becomes.label);
    return order != 0 ? order : by_place(a, b);
}

static int by_number(const void *a, const void *b) {
    const double first = ((const member *)a)->becomes.number, second = ((const member *)b)->becomes.number;
    return first != second ? (first > second) - (first < second) : by_label(a, b);
}

/* As in fixest, numbers and texts are sorted again; where numbers get a text as their name, each bin stands
 * in the place of its first value. Levels that now have one name are one. */
static void merge_members(level_list *list, member *members, int32_t *new_place) {
    bool were_numbers = true, are_numbers = true;
    for (int32_t i = 0; i < list->count; i++) {
        were_numbers &= !isnan(list->levels[i].number);
        are_numbers &= !isnan(members[i].becomes.number);
        members[i].becomes.key = list->levels[i].key;
    }
    const int32_t count = list->count;
    qsort(members, (size_t)count, sizeof *members,
          !were_numbers ? by_label
          : are_numbers ? by_number
                        : by_place);
    list->count = 0;
    for (const member *next = members; next < members + count; next++) {
        if (next > members && strcmp(next->becomes.label, next[-1].becomes.label) == 0)
            list->levels[list->count - 1].key += next->becomes.key;
        else
            list->levels[list->count++] = next->becomes;
        new_place[next->place] = list->count - 1;
    }
}

static fereg_status bin_levels(expansion *work, const level_choice *choice, level_list *list) {
    member *members = EXPANSION_ARRAY(work, list->count, member);
    bool *is_binned = EXPANSION_ARRAY(work, list->count, bool);
    int32_t *new_place = EXPANSION_ARRAY(work, list->count, int32_t);
    if (!members || !is_binned || !new_place)
        return FAIL_NO_MEMORY(work->error);
    for (int32_t place = 0; place < list->count; place++)
        members[place] = (member){list->levels[place], place, place};
    for (int i = 0; i < choice->bin_count; i++)
        TRY(fill_bin(work, list, &choice->bins[i], members, is_binned));
    if (choice->bin_width > 0)
        TRY(fill_even_bins(work, list, choice->bin_width, members));
    merge_members(list, members, new_place);
    for (int32_t code = 0; code < list->source->range; code++)
        list->place_of_code[code] = new_place[list->place_of_code[code]];
    return FEREG_OK;
}

/* ---- Levels ---- */

static fereg_status describe_codes(expansion *work, const int32_t *codes, level_list *list) {
    list->levels = EXPANSION_ARRAY(work, list->count, named_level);
    list->place_of_code = EXPANSION_ARRAY(work, list->source->range, int32_t);
    list->has_code = EXPANSION_ARRAY(work, list->source->range, bool);
    if (!list->levels || !list->place_of_code || !list->has_code)
        return FAIL_NO_MEMORY(work->error);
    for (int32_t place = 0; place < list->count; place++) {
        label_buffer room;
        const int32_t code = codes[place];
        list->place_of_code[code] = place;
        list->has_code[code] = true;
        list->levels[place] = (named_level){EXPANSION_TEXT(work, "%s", code_label(list->source, code, &room)),
                                            code_number(list->source, code), mix_bits((uint64_t)code + 1)};
        if (!list->levels[place].label)
            return FAIL_NO_MEMORY(work->error);
    }
    return FEREG_OK;
}

/* As Stata does, since x#z without c. would otherwise give a dummy for each value. */
static fereg_status refuse_fractions(expansion *work, const level_list *list) {
    for (const named_level *one = list->levels; one < list->levels + list->count; one++)
        if (one->number > floor(one->number))
            return FAIL(
                work->error, FEREG_BAD_DATA,
                "%s has the value %s, but Stata's factors are whole numbers; c.%s takes it as a number",
                list->name, one->label, list->name);
    return FEREG_OK;
}

fereg_status list_levels(expansion *work, node *source, const term_part *part, level_list *list) {
    TRY(resolve_node(work->data, source, work->error));
    *list = (level_list){.name = part->name, .source = source};
    int32_t *codes = NULL;
    fereg_status status = sorted_used_codes(work->data, source, work->listed.rows, work->listed.kept, &codes,
                                            &list->count, work->error);
    if (status == FEREG_OK)
        status = describe_codes(work, codes, list);
    free(codes);
    TRY(status);
    if (work->terms->spelling == SPELLING_STATA)
        TRY(refuse_fractions(work, list));
    return has_bins(&part->choice) && list->count > 0 ? bin_levels(work, &part->choice, list) : FEREG_OK;
}
