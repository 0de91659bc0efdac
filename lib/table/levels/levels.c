/* What a column's codes stand for: labels, their order, and periods of time. */
#include "base/error.h"
#include "base/number_text.h"
#include "base/numbers.h"
#include "table/collector.h"
#include "text/dates.h"
#include "text/number.h"

#include <math.h>
#include <stdlib.h>

_Static_assert(sizeof(label_buffer) >= NUMBER_TEXT_SIZE, "a label buffer holds any number");

static span level_text(const table_column *column, int32_t code, label_buffer *room) {
    const column_builder *levels = column->levels;
    if (levels->entry_of_code)
        return dictionary_text(levels->labels, levels->entry_of_code[code]);
    return span_between(room->text, write_integer(room->text, code + levels->first_id));
}

double level_number(const table_column *column, int32_t code) {
    label_buffer room;
    double value = 0;
    if (!column->levels->entry_of_code)
        return code + column->levels->first_id;
    return parse_number(level_text(column, code, &room), column->levels->outline->decimal_mark, &value)
               ? value
               : NAN;
}

static int compare_with_label(const void *value, const void *label) {
    const double wanted = *(const double *)value, known = ((const value_label *)label)->value;
    return wanted == known ? 0 : wanted < known ? -1 : 1;
}

const char *level_label(const table_column *column, int32_t code, label_buffer *room) {
    const value_labels known = column->levels->outline->labels;
    const value_label *found = known.count == 0 ? NULL
                                                : bsearch(&(double){level_number(column, code)}, known.labels,
                                                          known.count, sizeof *found, compare_with_label);
    return found ? found->text : level_text(column, code, room).at;
}

/* ---- Order ---- */

typedef struct {
    double place;
    int32_t code;
} placed_level;

typedef enum { AS_NUMBERS, AS_DAY_FIRST, AS_MONTH_FIRST, AS_TEXT } level_reading;

static double place_of(const table_column *column, int32_t code, level_reading reading) {
    label_buffer room;
    date parsed;
    if (reading == AS_NUMBERS)
        return level_number(column, code);
    if (reading == AS_TEXT)
        return 0;
    return parse_date(level_text(column, code, &room), reading == AS_DAY_FIRST, &parsed)
               ? (double)day_number(parsed)
               : NAN;
}

/* Gives how many levels, from the first on, can be read that way. */
static int32_t place_levels(const table_column *column, const int32_t *codes, int32_t count,
                            level_reading reading, placed_level *placed) {
    int32_t i = 0;
    for (; i < count; i++) {
        placed[i] = (placed_level){place_of(column, codes[i], reading), codes[i]};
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

fereg_status sort_levels(const table_column *column, int32_t *codes, int32_t count, fereg_error *error) {
    placed_level *placed = malloc((size_t)larger(count, 1) * sizeof *placed);
    if (!placed)
        return FAIL_NO_MEMORY(error);
    for (level_reading reading = AS_NUMBERS; place_levels(column, codes, count, reading, placed) < count;)
        reading++;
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

/* ---- Periods ---- */

typedef struct {
    const table_column *column;
    const int32_t *codes;
    int32_t count;
    placed_level *placed;
} time_levels;

/* Monthly dates fall on one day of the month, or on its first or last working day. */
static void count_in_months_if_monthly(const time_levels *times, bool day_first) {
    int earliest = 31, latest = 1;
    label_buffer room;
    date parsed;
    for (int32_t i = 0; i < times->count; i++) {
        parse_date(level_text(times->column, times->codes[i], &room), day_first, &parsed);
        earliest = (int)smaller(earliest, parsed.day);
        latest = (int)larger(latest, parsed.day);
        for (int32_t j = 0; times->count <= 1000 && j < i; j++) {
            const double days = fabs(times->placed[i].place - times->placed[j].place);
            if (days > 0 && days < 21)
                return;
        }
    }
    for (int32_t i = 0; (earliest == latest || latest <= 4 || earliest >= 26) && i < times->count; i++) {
        parse_date(level_text(times->column, times->codes[i], &room), day_first, &parsed);
        times->placed[i].place = 12 * parsed.year + parsed.month;
    }
}

/* Turns places into periods from 0, and gives their greatest common step; 0 if they are not whole numbers, or
 * too far apart. */
static int64_t count_steps(const time_levels *times) {
    double first = INFINITY;
    for (int32_t i = 0; i < times->count; i++) {
        const double place = times->placed[i].place;
        if (place != floor(place) || fabs(place) > 0x1p53)
            return 0;
        first = fmin(first, place);
    }
    int64_t step = 0;
    for (int32_t i = 0; i < times->count; i++) {
        for (int64_t other = (int64_t)(times->placed[i].place -= first), rest; other > 0; other = rest) {
            rest = step % other;
            step = other;
        }
    }
    step = larger(step, 1);
    for (int32_t i = 0; i < times->count; i++)
        if ((times->placed[i].place /= (double)step) >= INT32_MAX / 2)
            return 0;
    return step;
}

static fereg_status read_times(const time_levels *times, const char *file, int32_t *periods,
                               int64_t *number_step, fereg_error *error) {
    const char *name = times->column->name;
    int32_t readable = 0;
    bool is_read = false;
    for (level_reading reading = AS_NUMBERS; reading < AS_TEXT; reading++) {
        const int32_t placed =
            place_levels(times->column, times->codes, times->count, reading, times->placed);
        readable = (int32_t)larger(readable, placed);
        if (placed < times->count)
            continue;
        if (reading != AS_NUMBERS)
            count_in_months_if_monthly(times, reading == AS_DAY_FIRST);
        const int64_t step = count_steps(times);
        if (step == 0)
            return FAIL(
                error, FEREG_BAD_DATA,
                "%s, column %s: the time of --panel must be whole numbers or dates, under 10^9 periods apart",
                file, name);
        for (int32_t i = 0; i < times->count; i++) {
            if (is_read && periods[times->codes[i]] != times->placed[i].place)
                return FAIL(error, FEREG_BAD_DATA,
                            "%s, column %s: the dates could have the day or the month first; write them as "
                            "2020-03-31",
                            file, name);
            periods[times->codes[i]] = (int32_t)times->placed[i].place;
        }
        is_read = true;
        *number_step = reading == AS_NUMBERS ? step : 1;
        if (reading == AS_NUMBERS)
            break;
    }
    label_buffer room;
    return is_read ? FEREG_OK
                   : FAIL(error, FEREG_BAD_DATA,
                          "%s, column %s: '%s' is no whole number or date, so no time for --panel", file,
                          name, excerpt_of(level_text(times->column, times->codes[readable], &room)).text);
}

fereg_status level_periods(const table *data, const table_column *column, const int32_t *codes, int32_t count,
                           int32_t *periods, int64_t *number_step, fereg_error *error) {
    const time_levels times = {column, codes, count, malloc((size_t)larger(count, 1) * sizeof(placed_level))};
    const fereg_status status = times.placed
                                    ? read_times(&times, data->header->file, periods, number_step, error)
                                    : FAIL_NO_MEMORY(error);
    free(times.placed);
    return status;
}
