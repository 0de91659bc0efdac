/* What a column's codes stand for: labels, numbers, and their order. */
#include "io/levels/levels.h"

#include "base/error.h"
#include "base/numbers.h"
#include "base/text/dates.h"
#include "base/text/number.h"
#include "base/text/number_text.h"
#include "io/collector.h"

#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

_Static_assert(sizeof(label_buffer) >= TIME_TEXT_SIZE, "a label buffer holds any number or time");

static span level_text(const table_column *column, int32_t code, label_buffer *room) {
    const column_builder *levels = column->levels;
    assert(code >= 0 && code < column->code_range);
    if (levels->entry_of_code)
        return dictionary_text(levels->labels, levels->entry_of_code[code]);
    return span_between(room->text, write_integer(room->text, code + levels->first_id));
}

double level_number(const table_column *column, int32_t code) {
    label_buffer room;
    double value = 0;
    if (!column->levels->entry_of_code)
        return code + column->levels->first_id;
    return parse_number(level_text(column, code, &room), column->levels->schema->decimal_mark, &value) ? value
                                                                                                       : NAN;
}

static int compare_with_label(const void *value, const void *label) {
    const double wanted = *(const double *)value, known = ((const value_label *)label)->value;
    return wanted == known ? 0 : wanted < known ? -1 : 1;
}

static const value_label *find_value_label(const table_column *column, int32_t code) {
    const value_labels known = column->levels->schema->labels;
    return known.count == 0 ? NULL
                            : bsearch(&(double){level_number(column, code)}, known.labels, known.count,
                                      sizeof *known.labels, compare_with_label);
}

/* 7.0 is called 7, as pandas writes whole numbers so wherever one is missing. */
static const char *without_zero_fraction(span text, char mark, label_buffer *room) {
    const size_t whole = strspn(text.at, "-0123456789");
    const bool is_mark =
        text.at[whole] != '\0' &&
        (mark == UNKNOWN_MARK ? strchr(".,", text.at[whole]) != NULL : text.at[whole] == mark);
    const char *digits = text.at + (text.at[0] == '-');
    if (!is_mark || whole + 1 + strspn(text.at + whole + 1, "0") < text.length ||
        whole >= sizeof room->text || !is_digit(digits[0]) || (digits[0] == '0' && is_digit(digits[1])))
        return text.at;
    snprintf(room->text, sizeof room->text, "%.*s", (int)whole, text.at);
    return digits[0] == '0' ? "0" : room->text;
}

const char *level_given_label(const table_column *column, int32_t code, label_buffer *room) {
    const value_label *found = find_value_label(column, code);
    const time_scale time = column->levels->schema->time;
    if (found || time.unit == NOT_A_TIME)
        return found ? found->given_text : level_text(column, code, room).at;
    write_time(room->text, time, level_number(column, code));
    return room->text;
}

const char *level_label(const table_column *column, int32_t code, label_buffer *room) {
    const column_builder *levels = column->levels;
    const value_label *found = find_value_label(column, code);
    if (found)
        return found->text;
    return levels->has_only_numbers && levels->schema->time.unit == NOT_A_TIME
               ? without_zero_fraction(level_text(column, code, room), levels->schema->decimal_mark, room)
               : level_given_label(column, code, room);
}

time_scale time_scale_of(const table_column *column) {
    return column->levels->schema->time;
}

/* ---- Order ---- */

typedef struct {
    double place;
    int32_t code;
} placed_level;

typedef enum { AS_NUMBERS, AS_DAY_FIRST, AS_MONTH_FIRST, AS_TEXT } sort_key;

static double place_of(const table_column *column, int32_t code, sort_key key) {
    label_buffer room;
    date parsed;
    if (key == AS_NUMBERS)
        return level_number(column, code);
    if (key == AS_TEXT)
        return 0;
    return parse_date(level_text(column, code, &room), key == AS_DAY_FIRST, &parsed) ? date_place(parsed)
                                                                                     : NAN;
}

/* Gives how many levels, from the first on, can be read that way. */
static int32_t place_levels(const table_column *column, const int32_t *codes, int32_t count, sort_key key,
                            placed_level *placed) {
    int32_t i = 0;
    for (; i < count; i++) {
        placed[i] = (placed_level){place_of(column, codes[i], key), codes[i]};
        if (isnan(placed[i].place))
            break;
    }
    return i;
}

static int compare_placed(const void *first, const void *second, void *column) {
    const placed_level *a = first, *b = second;
    label_buffer rooms[2];
    if (a->place != b->place)
        return a->place < b->place ? -1 : 1;
    return strcmp(level_text(column, a->code, &rooms[0]).at, level_text(column, b->code, &rooms[1]).at);
}

static listed_label listed_level(const table_column *column, int32_t code) {
    const column_builder *levels = column->levels;
    return (listed_label){dictionary_text(levels->labels, levels->entry_of_code[code]).at, code, NOT_LISTED};
}

static bool sort_listed(const table_column *column, listed_label *labels, int32_t count) {
    const column_schema *schema = column->levels->schema;
    return level_order_sort(schema->order, schema->encoding, labels, (size_t)count);
}

static fereg_status sort_as_listed(const table_column *column, int32_t *codes, int32_t count,
                                   fereg_error *error) {
    listed_label *labels = malloc((size_t)larger(count, 1) * sizeof *labels);
    for (int32_t i = 0; labels && i < count; i++)
        labels[i] = listed_level(column, codes[i]);
    const bool fits = labels && sort_listed(column, labels, count);
    for (int32_t i = 0; fits && i < count; i++)
        codes[i] = labels[i].code;
    free(labels);
    return fits ? FEREG_OK : FAIL_NO_MEMORY(error);
}

bool is_ordered_factor(const table_column *column) {
    return column->levels->schema->is_ordered && column->levels->entry_of_code;
}

/* The label joins the levels as one more, since the file may list it although no row has it. */
fereg_status compare_with_level(const table_column *column, const char *label, int32_t *signs,
                                fereg_error *error) {
    listed_label *labels = malloc(((size_t)column->code_range + 1) * sizeof *labels);
    int32_t count = 0;
    for (int32_t code = 0; labels && code < column->code_range; code++) {
        signs[code] = 0;
        labels[count] = listed_level(column, code);
        count += strcmp(labels[count].text, label) != 0;
    }
    if (labels)
        labels[count++] = (listed_label){label, -1, NOT_LISTED};
    const bool fits = labels && sort_listed(column, labels, count);
    bool is_listed = false;
    for (int32_t i = 0; fits && i < count; i++) {
        if (labels[i].code < 0)
            is_listed = labels[i].place != NOT_LISTED;
        else
            signs[labels[i].code] = is_listed ? 1 : -1;
    }
    free(labels);
    if (!fits)
        return FAIL_NO_MEMORY(error);
    return is_listed ? FEREG_OK
                     : FAIL(error, FEREG_BAD_DATA,
                            "%s is an ordered factor, and \"%s\" is none of its levels", column->name, label);
}

fereg_status sort_levels(const table_column *column, int32_t *codes, int32_t count, fereg_error *error) {
    if (column->levels->schema->order && column->levels->entry_of_code)
        return sort_as_listed(column, codes, count, error);
    placed_level *placed = malloc((size_t)larger(count, 1) * sizeof *placed);
    if (!placed)
        return FAIL_NO_MEMORY(error);
    for (sort_key key = AS_NUMBERS; place_levels(column, codes, count, key, placed) < count;)
        key++;
    bool is_sorted = true;
    for (int32_t i = 1; is_sorted && i < count; i++)
        is_sorted = placed[i - 1].place < placed[i].place;
    if (!is_sorted)
        qsort_r(placed, (size_t)count, sizeof *placed, compare_placed, (void *)column);
    for (int32_t i = 0; i < count; i++)
        codes[i] = placed[i].code;
    free(placed);
    return FEREG_OK;
}
