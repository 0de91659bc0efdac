#include "frame/time/moments.h"

#include "base/error.h"

#include <math.h>
#include <stdlib.h>

enum { FIRST_CODED_YEAR = 1800, LAST_CODED_YEAR = 2199 };

fereg_status list_moments(frame *data, const node *levels, row_range rows, region **memory, moment_list *made,
                          fereg_error *error) {
    *made = (moment_list){data->header->file, levels, .scale = type_of(levels).time};
    int32_t *codes = NULL;
    fereg_status status = sorted_used_codes(data, levels, rows, NULL, &codes, &made->count, error);
    if (status == FEREG_OK && !(made->at = region_alloc(memory, (size_t)made->count, sizeof *made->at)))
        status = FAIL_NO_MEMORY(error);
    for (int32_t i = 0; status == FEREG_OK && i < made->count; i++)
        made->at[i] = (moment){codes[i], .number = code_number(levels, codes[i])};
    free(codes);
    return status;
}

excerpt moment_label(const moment_list *list, int32_t index) {
    label_buffer room;
    return excerpt_of(span_of(code_label(list->levels, list->at[index].code, &room)));
}

fereg_status fail_at_moment(const moment_list *list, int32_t index, const char *fault, fereg_error *error) {
    return FAIL(error, FEREG_BAD_DATA, "%s, %s%s: '%s' %s", list->file,
                is_stored(list->levels) ? "column " : "", list->levels->name, moment_label(list, index).text,
                fault);
}

int days_in_month(date day) {
    const date first = {day.year, day.month, .day = 1},
               next = {day.year + day.month / 12, day.month % 12 + 1, .day = 1};
    return (int)(day_number(next) - day_number(first));
}

bool date_of_number(time_scale scale, double number, date *day) {
    return scale.unit == NOT_A_TIME ? date_of_digits(number, day) : date_of_time(scale, number, day);
}

bool date_of_label(const moment_list *list, int32_t index, bool day_first, date *day) {
    label_buffer room;
    return parse_date(span_of(code_label(list->levels, list->at[index].code, &room)), day_first, day);
}

int32_t read_as_numbers(const moment_list *list) {
    int32_t i = 0;
    for (; i < list->count && !isnan(list->at[i].number); i++)
        list->at[i].place = list->at[i].number;
    return i;
}

int32_t read_stored_dates(const moment_list *list) {
    int32_t i = 0;
    while (i < list->count && date_of_number(list->scale, list->at[i].number, &list->at[i].day))
        i++;
    return i;
}

int32_t read_written_dates(const moment_list *list, bool day_first) {
    int32_t i = 0;
    for (; i < list->count && date_of_label(list, i, day_first, &list->at[i].day); i++)
        list->at[i].place = date_place(list->at[i].day);
    return i;
}

bool read_date_digits(const moment_list *list) {
    bool are_dates = list->scale.unit == NOT_A_TIME && read_stored_dates(list) == list->count;
    for (const moment *one = list->at; are_dates && one < list->at + list->count; one++)
        are_dates = one->day.months == list->at->day.months && one->day.year >= FIRST_CODED_YEAR &&
                    one->day.year <= LAST_CODED_YEAR && one->day.day <= days_in_month(one->day);
    return are_dates;
}

static int by_place(const void *first, const void *second) {
    const moment *a = first, *b = second;
    return a->place != b->place ? (a->place > b->place) - (a->place < b->place) : a->code - b->code;
}

void sort_moments(const moment_list *list) {
    qsort(list->at, (size_t)list->count, sizeof *list->at, by_place);
}
