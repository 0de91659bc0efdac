/* Comparisons that are prepared once: with texts, between two columns of text, and with a list of numbers. */
#include "base/error.h"
#include "base/numbers.h"
#include "base/text/dates.h"
#include "frame/nodes.h"

#include <math.h>
#include <stdlib.h>

typedef struct {
    const char *text;
    int32_t code; /* of the level that has this label, or -1 */
} coded_text;

static int compare_texts(const void *a, const void *b) {
    return strcmp(((const coded_text *)a)->text, ((const coded_text *)b)->text);
}

static coded_text *find_text(const coded_text *sorted, int32_t count, const char *text) {
    return bsearch(&(coded_text){text, 0}, sorted, (size_t)count, sizeof *sorted, compare_texts);
}

static bool make_answers(node *value) {
    if (!value->by_code)
        value->by_code = malloc((size_t)larger(value->left->range, 1) * sizeof *value->by_code);
    return value->by_code != NULL;
}

/* ---- With texts ---- */

/* Sorted, and each once. NULL when memory runs out. */
static coded_text *wanted_texts(design *data, value_list values, int32_t *count) {
    coded_text *texts = region_alloc(&data->memory, (size_t)values.count, sizeof *texts);
    int32_t listed = 0;
    for (int i = 0; texts && i < values.count; i++)
        if (!isnan(values.values[i]->number))
            texts[listed++] = (coded_text){values.values[i]->text, -1};
    if (texts)
        qsort(texts, (size_t)listed, sizeof *texts, compare_texts);
    *count = 0;
    for (int32_t i = 0; i < listed; i++)
        if (*count == 0 || compare_texts(&texts[*count - 1], &texts[i]) != 0)
            texts[(*count)++] = texts[i];
    return texts;
}

/* Whether the label's place in the alphabet is not its place on the line or in time. */
static bool has_other_order(const node *levels, int32_t code, const char *label) {
    date parsed;
    if (parse_date(span_of(label), true, &parsed))
        return strspn(label, "0123456789") != 4 || strlen(label) < 10;
    return !isnan(code_number(levels, code));
}

static fereg_status order_labels(node *lookup, const char *wanted, fereg_error *error) {
    const node *levels = lookup->left;
    for (int32_t code = 0; code < levels->range; code++) {
        label_buffer room;
        const char *label = code_label(levels, code, &room);
        if (has_other_order(levels, code, label))
            return FAIL(
                error, FEREG_BAD_DATA,
                "%s cannot be ordered against a text: write a number without quotes, and dates as 2020-03-31",
                levels->name);
        lookup->by_code[code] = order_satisfies(lookup->op, strcmp(label, wanted));
    }
    return FEREG_OK;
}

static void warn_of_absent(const design *data, const node *levels, const coded_text *texts, int32_t count) {
    const char *first = NULL;
    int32_t absent = 0;
    for (int32_t i = 0; i < count; i++)
        if (texts[i].code < 0 && absent++ == 0)
            first = texts[i].text;
    if (absent > 1)
        report_note(data->context, FEREG_WARNING, "no row has %s \"%s\", or %d more of the list",
                    levels->name, first, absent - 1);
    else if (first)
        report_note(data->context, FEREG_WARNING, "no row has %s \"%s\"%s", levels->name, first,
                    *first ? "" : "; an empty cell is found by missing()");
}

fereg_status answer_lookup(design *data, node *lookup, fereg_error *error) {
    int32_t count = 0;
    coded_text *texts = wanted_texts(data, lookup->values, &count);
    if (!texts || !make_answers(lookup))
        return FAIL_NO_MEMORY(error);
    if (lookup->op != OP_IN && !is_equality(lookup->op))
        return order_labels(lookup, texts->text, error);
    for (int32_t code = 0; code < lookup->left->range; code++) {
        label_buffer room;
        coded_text *found = find_text(texts, count, level_given_label(lookup->left->source, code, &room));
        found = found ? found : find_text(texts, count, code_label(lookup->left, code, &room));
        lookup->by_code[code] = (found != NULL) != (lookup->op == OP_UNEQUAL);
        if (found)
            found->code = code;
    }
    warn_of_absent(data, lookup->left, texts, count);
    return FEREG_OK;
}

/* ---- Between columns ---- */

static bool match_in(region **scratch, node *match) {
    const int32_t count = match->right->range;
    coded_text *labels = region_alloc(scratch, (size_t)count, sizeof *labels);
    label_buffer room;
    if (!labels || !make_answers(match))
        return false;
    for (int32_t code = 0; code < count; code++) {
        labels[code] =
            (coded_text){region_printf(scratch, "%s", code_label(match->right, code, &room)), code};
        if (!labels[code].text)
            return false;
    }
    qsort(labels, (size_t)count, sizeof *labels, compare_texts);
    for (int32_t code = 0; code < match->left->range; code++) {
        const coded_text *found = find_text(labels, count, code_label(match->left, code, &room));
        match->by_code[code] = found ? found->code : -1;
    }
    return true;
}

fereg_status match_labels(node *match, fereg_error *error) {
    region *scratch = NULL;
    const bool is_matched = match_in(&scratch, match);
    region_free(scratch);
    return is_matched ? FEREG_OK : FAIL_NO_MEMORY(error);
}

/* ---- With numbers ---- */

/* NaN comes last, and equals itself. */
static int compare_numbers(const void *first, const void *second) {
    const double a = *(const double *)first, b = *(const double *)second;
    return isunordered(a, b) ? (isnan(a) != 0) - (isnan(b) != 0) : (a > b) - (a < b);
}

fereg_status sort_members(design *data, node *membership, fereg_error *error) {
    const int count = membership->values.count;
    double *members = region_alloc(&data->memory, (size_t)count, sizeof *members);
    if (!members)
        return FAIL_NO_MEMORY(error);
    for (int i = 0; i < count; i++)
        members[i] = membership->values.values[i]->number;
    if (membership->right && membership->right->source->is_float)
        apply_unary(OP_AS_FLOAT, count, members);
    qsort(members, (size_t)count, sizeof *members, compare_numbers);
    membership->members = members;
    return FEREG_OK;
}

bool is_member(const node *membership, double value) {
    return bsearch(&value, membership->members, (size_t)membership->values.count, sizeof value,
                   compare_numbers) != NULL;
}
