/* Reads levels as dates, and carries dates through the expressions that only choose among them, such as
 * min(ifelse(treated, day, Inf), by=id). A date passes through those as a number, and its scale goes
 * beside it. */
#include "base/error.h"
#include "frame/kinds/kinds.h"

#include <math.h>
#include <stdlib.h>

/* ---- Levels as dates ---- */

/* False if it is no date. */
static bool read_moment(const node *levels, time_scale scale, int32_t code, bool day_first,
                        time_point *point) {
    label_buffer room;
    date parsed;
    if (scale.unit != NOT_A_TIME)
        *point = moment_of_time(scale, code_number(levels, code));
    else if (parse_date(span_of(code_label(levels, code, &room)), day_first, &parsed))
        *point = moment_of_date(parsed);
    else
        return false;
    return true;
}

date_verdict read_moments(const node *levels, time_point *moments) {
    const time_scale scale = type_of(levels).time;
    int32_t code = 0;
    while (code < levels->range && read_moment(levels, scale, code, true, &moments[code]))
        code++;
    const bool is_day_first = code == levels->range;
    if (scale.unit != NOT_A_TIME)
        return DATES;
    bool differs = false;
    for (code = 0; code < levels->range; code++) {
        time_point month_first;
        if (!read_moment(levels, scale, code, false, &month_first))
            return is_day_first ? DATES : NOT_DATES;
        if (!is_day_first)
            moments[code] = month_first;
        differs |= moments[code].clock != month_first.clock;
    }
    return differs ? AMBIGUOUS_DATES : DATES;
}

fereg_status fail_as_ambiguous(const node *levels, fereg_error *error) {
    return FAIL(error, FEREG_BAD_DATA,
                "the dates of %s, or those that it is compared with, could have the day or the month first; "
                "write them as 2020-03-31",
                levels->name);
}

/* ---- A column's numbers or, if it is text, its dates counted from 1970 ---- */

typedef struct {
    node base; /* its inputs are the column's numbers and its levels */
    time_scale scale;
    const double *of_code; /* NULL if it has numbers */
} dated_column;

/* In days, unless some level has a time of day. */
static time_unit count_moments(const time_point *moments, int32_t count, double *numbers) {
    const double day = 1e6 * DAY_SECONDS;
    bool are_days = true;
    for (int32_t code = 0; code < count; code++)
        are_days &= fmod(moments[code].clock, day) == 0;
    for (int32_t code = 0; code < count; code++)
        numbers[code] = moments[code].clock / (are_days ? day : 1e3);
    return are_days ? IN_DAYS : IN_MILLISECONDS;
}

static fereg_status read_dates(frame *data, node *self, fereg_error *error) {
    dated_column *column = (dated_column *)self;
    const node *levels = self->right;
    if (!type_of(self->left).number_fault || !type_of(levels).is_text)
        return resolve_node(data, self->left, error);
    TRY(resolve_node(data, self->right, error));
    double *numbers = region_alloc(&data->memory, (size_t)levels->range, sizeof *numbers);
    time_point *moments = numbers ? calloc((size_t)levels->range + 1, sizeof *moments) : NULL;
    if (!moments)
        return FAIL_NO_MEMORY(error);
    const date_verdict verdict = read_moments(levels, moments);
    if (verdict == DATES) {
        column->scale.unit = count_moments(moments, levels->range, numbers);
        column->of_code = numbers;
    }
    free(moments);
    if (verdict == AMBIGUOUS_DATES)
        return fail_as_ambiguous(levels, error);
    return verdict == DATES ? FEREG_OK : resolve_node(data, self->left, error);
}

static value_type dated_type(const node *self) {
    const dated_column *column = (const dated_column *)self;
    return column->of_code ? (value_type){.time = column->scale, .counts_written_dates = true}
                           : type_of(self->left);
}

static void read_counts(const node *self, row_range rows, double *out) {
    const double *of_code = ((const dated_column *)self)->of_code;
    if (of_code)
        read_by_code(self->right, of_code, rows, out);
    else
        read_input(self, rows, out);
}

static bool differentiate(const node *self, direction_of_change along, row_range rows, double *out) {
    return read_slopes(self->left, along, rows, out);
}

node *numbers_or_dates(frame *data, node *numbers, node *levels) {
    static const node_kind KIND = {sizeof(dated_column),        .resolves_inputs = true,
                                   .type = dated_type,          .resolve = read_dates,
                                   .read_numbers = read_counts, .read_slopes = differentiate};
    const dated_column wanted = {.base = {&KIND, numbers, levels, .name = numbers->name}};
    return intern_node(data, &wanted.base);
}

bool is_numbers_or_dates(const node *value) {
    return value->kind->resolve == read_dates;
}

/* ---- Numbers on the scale of others ---- */

static value_type borrowed_type(const node *self) {
    const value_type lent = type_of(self->right);
    return (value_type){.time = lent.time, .counts_written_dates = lent.counts_written_dates};
}

node *on_time_scale_of(frame *data, node *value, node *times) {
    static const node_kind KIND = {sizeof(node), .type = borrowed_type, .read_numbers = read_input,
                                   .read_slopes = differentiate};
    return intern_node(data, &(node){&KIND, value, .right = times});
}
