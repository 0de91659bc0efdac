#include "io/typed/catalog.h"

#include "base/error.h"
#include "base/text/number_text.h"
#include "io/bounds.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct {
    const char *name;
    size_t first, count; /* among all labels */
    bool assumes_encoding;
} label_set;

fereg_status catalog_open(catalog *list, file_schema *schema, int64_t column_count, const char *file,
                          fereg_error *error) {
    if (column_count < 1 || column_count > MAX_COLUMNS)
        return FAIL(error, FEREG_BAD_DATA, "%s has %" PRId64 " columns; fereg reads from 1 to %d", file,
                    column_count, MAX_COLUMNS);
    list->schema = schema;
    list->decoder.encoding = schema->encoding;
    list->set_names = region_alloc(&list->memory, (size_t)column_count, sizeof *list->set_names);
    schema->columns = calloc((size_t)column_count, sizeof *schema->columns);
    if (!schema->columns || !list->set_names)
        return FAIL_NO_MEMORY(error);
    schema->column_count = (int)column_count;
    return FEREG_OK;
}

void catalog_free(catalog *list) {
    region_free(list->memory);
    buffer_free(&list->sets);
    buffer_free(&list->labels);
    buffer_free(&list->clean);
    text_decoder_close(&list->decoder);
}

/* Lives until the next call. NULL when memory runs out. */
static const char *cleaned(catalog *list, span text) {
    const text_outcome outcome =
        decode_text(&list->decoder, text.length > 0 ? text : span_of(""), &list->clean);
    list->has_assumed = outcome != TEXT_WAS_UTF8 && !list->decoder.encoding;
    return outcome == TEXT_NO_MEMORY ? NULL : list->clean.bytes;
}

static const char *kept_as_stored(catalog *list, span text) {
    return region_printf(&list->memory, "%.*s", (int)text.length, text.length > 0 ? text.at : "");
}

static const char *kept(catalog *list, span text) {
    const char *clean = cleaned(list, text);
    return clean ? region_printf(&list->memory, "%s", clean) : NULL;
}

bool catalog_describe(catalog *list, int index, column_facts facts) {
    column_schema *column = &list->schema->columns[index];
    const char *name = cleaned(list, facts.name);
    *column = (column_schema){.name = name ? strdup(name) : NULL,
                              .encoding = list->schema->encoding,
                              .assumes_encoding = list->has_assumed,
                              .decimal_mark = '.',
                              .likely = facts.is_text ? LIKELY_TEXT : LIKELY_NUMERIC,
                              .time = facts.is_text ? (time_scale){0} : facts.time,
                              .is_float = facts.is_float};
    column->type = kept(list, facts.type);
    column->label = kept(list, facts.label);
    list->set_names[index] = kept_as_stored(list, facts.is_text ? span_of("") : facts.label_set);
    return column->name && column->type && column->label && list->set_names[index];
}

/* ---- Value labels ---- */

static label_set *last_set(const catalog *list) {
    return list->sets.size > 0 ? (label_set *)(list->sets.bytes + list->sets.size) - 1 : NULL;
}

bool catalog_add_label(catalog *list, span set, double value, span text) {
    if (text.length == 0 || set.length == 0)
        return true;
    if (!last_set(list) || !spans_equal(span_of(last_set(list)->name), set)) {
        const label_set fresh = {.name = kept_as_stored(list, set),
                                 .first = list->labels.size / sizeof(value_label)};
        if (!fresh.name || !buffer_append(&list->sets, &fresh, sizeof fresh))
            return false;
    }
    const value_label label = {.value = value, .text = kept_as_stored(list, text)};
    last_set(list)->count++;
    return label.text && buffer_append(&list->labels, &label, sizeof label);
}

/* This comes last, since ReadStat gives an SPSS file's value labels before its encoding. */
static bool decode_labels(catalog *list, label_set *set, value_label *labels) {
    for (value_label *label = labels; label < labels + set->count; label++) {
        if (!(label->text = label->given_text = kept(list, span_of(label->text))))
            return false;
        set->assumes_encoding |= list->has_assumed;
    }
    return true;
}

static int compare_values(const void *a, const void *b) {
    const double first = ((const value_label *)a)->value, second = ((const value_label *)b)->value;
    return (first > second) - (first < second);
}

static int compare_texts(const void *a, const void *b) {
    return strcmp(((const value_label *)a)->given_text, ((const value_label *)b)->given_text);
}

static int compare_names(const void *a, const void *b) {
    return strcmp(((const label_set *)a)->name, ((const label_set *)b)->name);
}

/* Values that share a label would give their dummies one name, so they become "other (8)" and "other (9)". */
static bool put_in_order(catalog *list, value_label *labels, size_t count) {
    qsort(labels, count, sizeof *labels, compare_texts);
    for (value_label *label = labels; label < labels + count; label++) {
        if ((label > labels && compare_texts(label, label - 1) == 0) ||
            (label + 1 < labels + count && compare_texts(label, label + 1) == 0)) {
            char value[NUMBER_TEXT_SIZE];
            write_double(value, label->value);
            if (!(label->text = region_printf(&list->memory, "%s (%s)", label->given_text, value)))
                return false;
        }
    }
    qsort(labels, count, sizeof *labels, compare_values);
    return true;
}

bool catalog_attach_labels(catalog *list) {
    label_set *sets = (label_set *)list->sets.bytes;
    value_label *labels = (value_label *)list->labels.bytes;
    const size_t count = list->sets.size / sizeof *sets;
    if (count == 0)
        return true;
    for (size_t i = 0; i < count; i++)
        if (!decode_labels(list, &sets[i], labels + sets[i].first) ||
            !put_in_order(list, labels + sets[i].first, sets[i].count))
            return false;
    qsort(sets, count, sizeof *sets, compare_names);
    for (int i = 0; i < list->schema->column_count; i++) {
        const label_set *set =
            bsearch(&(label_set){.name = list->set_names[i]}, sets, count, sizeof *sets, compare_names);
        if (set) {
            list->schema->columns[i].labels = (value_labels){labels + set->first, set->count};
            list->schema->columns[i].assumes_encoding |= set->assumes_encoding;
        }
    }
    return true;
}
