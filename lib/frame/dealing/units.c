/* Lists the units among which a column's values are dealt. They are whole clusters if the column is constant
 * in each, and otherwise rows. */
#include "base/error.h"
#include "base/numbers.h"
#include "frame/dealing/dealing.h"
#include "frame/kinds/kinds.h"
#include "frame/sample.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    unit_list *units;
    frame *data;
    node *strata, *clusters; /* NULL if there are none */
    int32_t *value_of_code, *stratum_of_code;
    int32_t *first_row; /* of each unit, in the file's order */
    fereg_error *error;
} listing;

static int32_t *new_list(const listing *work, int64_t count) {
    return region_alloc(&work->units->memory, (size_t)count, sizeof(int32_t));
}

/* All -1. */
static int32_t *new_map(const listing *work, int32_t range) {
    int32_t *map = new_list(work, range);
    return map ? memset(map, -1, (size_t)range * sizeof *map) : NULL;
}

static node *node_of(const code_source *source) {
    return source ? (node *)view_behind_codes(source)->value : NULL;
}

static fereg_status find_clusters(listing *work) {
    const sample *rows = work->units->rows;
    if (rows->dependence.cluster_count == 0)
        return FEREG_OK;
    const factor_source *way = rows->dependence.clusters;
    work->clusters = node_of(way->parts);
    for (int i = 1; i < way->part_count && work->clusters; i++)
        work->clusters = paired_levels(work->data, work->clusters, node_of(&way->parts[i]), NULL);
    return work->clusters ? resolve_node(work->data, work->clusters, work->error)
                          : FAIL_NO_MEMORY(work->error);
}

static fereg_status select_members(const listing *work) {
    node *const needed[] = {work->units->column, work->strata, work->clusters};
    const node *required[COUNT_OF(needed)];
    row_criteria criteria = work->units->rows->state->passing;
    criteria.required = required;
    for (size_t i = 0; i < COUNT_OF(needed); i++)
        if (needed[i] && has_gaps(work->data, needed[i]))
            required[criteria.required_count++] = needed[i];
    selected_rows selected;
    TRY(select_rows(work->data, &criteria, &selected, work->error));
    work->units->members = selected.list;
    return FEREG_OK;
}

/* Two spellings of a number, such as 1 and 1.0, are one value. */
static fereg_status number_values(listing *work) {
    unit_list *units = work->units;
    int32_t *sorted = NULL, count = 0;
    if (!(work->value_of_code = new_list(work, units->column->range)))
        return FAIL_NO_MEMORY(work->error);
    const fereg_status status = sorted_used_codes(work->data, units->column, all_of(units->members), NULL,
                                                  &sorted, &count, work->error);
    for (int32_t i = 0; status == FEREG_OK && i < count; i++) {
        units->value_count +=
            i == 0 || code_number(units->column, sorted[i]) != code_number(units->column, sorted[i - 1]);
        work->value_of_code[sorted[i]] = units->value_count - 1;
    }
    free(sorted);
    return status;
}

static int32_t value_in_row(const listing *work, int64_t row) {
    return work->value_of_code[work->units->column->codes[row]];
}

/* Numbers the clusters as they first occur. False if the column varies in one. */
static bool take_clusters(listing *work, int32_t *unit_of_code) {
    unit_list *units = work->units;
    const row_range members = all_of(units->members);
    for (int64_t i = 0; i < members.count; i++) {
        const int64_t row = row_at(members, i);
        int32_t *unit = &unit_of_code[work->clusters->codes[row]];
        if (*unit < 0) {
            *unit = units->count++;
            work->first_row[*unit] = (int32_t)row;
        }
        if (value_in_row(work, row) != value_in_row(work, work->first_row[*unit]))
            return false;
        units->of_member[i] = *unit;
    }
    return true;
}

static void take_rows(listing *work) {
    unit_list *units = work->units;
    units->count = (int32_t)units->members->count;
    for (int32_t i = 0; i < units->count; i++) {
        work->first_row[i] = (int32_t)row_at(all_of(units->members), i);
        units->of_member[i] = i;
    }
}

static fereg_status check_strata(const listing *work) {
    const unit_list *units = work->units;
    const int32_t *codes = work->strata->codes;
    for (int64_t i = 0; i < units->members->count; i++) {
        const int64_t row = row_at(all_of(units->members), i), first = work->first_row[units->of_member[i]];
        if (codes[row] != codes[first])
            return FAIL(work->error, FEREG_BAD_DATA,
                        "%s: --permute deals %s to whole clusters, but %s %s lies in two strata of %s, %s "
                        "and %s",
                        table_place(work->data->rows, row).text, units->column->name,
                        units->rows->cluster_names[0], row_label(work->clusters, row).text,
                        work->strata->name, row_label(work->strata, first).text,
                        row_label(work->strata, row).text);
    }
    return FEREG_OK;
}

static fereg_status find_units(listing *work) {
    unit_list *units = work->units;
    int32_t *unit_of_code = new_map(work, work->clusters ? work->clusters->range : 0);
    work->first_row = new_list(work, units->members->count);
    units->of_member = new_list(work, units->members->count);
    if (!unit_of_code || !work->first_row || !units->of_member)
        return FAIL_NO_MEMORY(work->error);
    units->are_clusters = work->clusters && take_clusters(work, unit_of_code);
    if (!units->are_clusters)
        take_rows(work);
    return units->are_clusters && work->strata ? check_strata(work) : FEREG_OK;
}

/* Numbers the strata as it meets them. */
static int32_t stratum_in_row(const listing *work, int64_t row) {
    int32_t *stratum = &work->stratum_of_code[work->strata ? work->strata->codes[row] : 0];
    return *stratum < 0 ? (*stratum = work->units->stratum_count++) : *stratum;
}

/* A stable counting sort of `order`, which starts as 0, 1, ... if it is NULL. `start` has range + 2 zeros,
 * and gets the first place of each key. NULL when memory runs out. */
static int32_t *sorted_by(const listing *work, const int32_t *order, const int32_t *keys, int32_t range,
                          int32_t *start) {
    const int32_t count = work->units->count;
    int32_t *sorted = start ? new_list(work, count) : NULL;
    if (!sorted)
        return NULL;
    for (int32_t i = 0; i < count; i++)
        start[keys[i] + 2]++;
    for (int32_t key = 0; key < range; key++)
        start[key + 2] += start[key + 1];
    for (int32_t i = 0; i < count; i++) {
        const int32_t unit = order ? order[i] : i;
        sorted[start[keys[unit] + 1]++] = unit;
    }
    return sorted;
}

static fereg_status sort_units(listing *work) {
    unit_list *units = work->units;
    int32_t *value = new_list(work, units->count), *stratum = new_list(work, units->count);
    units->value = new_list(work, units->count);
    units->stratum = new_list(work, units->count);
    units->row_with_value = new_list(work, units->value_count);
    work->stratum_of_code = new_map(work, work->strata ? work->strata->range : 1);
    if (!value || !stratum || !units->value || !units->stratum || !units->row_with_value ||
        !work->stratum_of_code)
        return FAIL_NO_MEMORY(work->error);
    for (int32_t i = 0; i < units->count; i++) {
        value[i] = value_in_row(work, work->first_row[i]);
        stratum[i] = stratum_in_row(work, work->first_row[i]);
        units->row_with_value[value[i]] = work->first_row[i];
    }
    const int32_t *by_value =
        sorted_by(work, NULL, value, units->value_count, new_list(work, units->value_count + 2LL));
    units->stratum_start = new_list(work, units->stratum_count + 2LL);
    const int32_t *order = sorted_by(work, by_value, stratum, units->stratum_count, units->stratum_start);
    if (!by_value || !order)
        return FAIL_NO_MEMORY(work->error);
    int32_t *place = work->first_row; /* which has served */
    for (int32_t i = 0; i < units->count; i++) {
        units->value[i] = value[order[i]];
        units->stratum[i] = stratum[order[i]];
        place[order[i]] = i;
    }
    for (int64_t i = 0; i < units->members->count; i++)
        units->of_member[i] = place[units->of_member[i]];
    return FEREG_OK;
}

/* Both lists of rows rise. */
static fereg_status find_sample_units(const listing *work) {
    unit_list *units = work->units;
    const row_range used = all_of(units->rows->list), members = all_of(units->members);
    units->of_row = used.count == members.count ? units->of_member : new_list(work, used.count);
    if (!units->of_row)
        return FAIL_NO_MEMORY(work->error);
    for (int64_t i = 0, member = 0; used.count < members.count && i < used.count; member++)
        if (row_at(members, member) == row_at(used, i))
            units->of_row[i++] = units->of_member[member];
    return FEREG_OK;
}

fereg_status list_units(const sample *rows, const run_context *context, const code_source *column,
                        const code_source *strata, unit_list *units, fereg_error *error) {
    const table *whole = rows->state->data->rows;
    *units = (unit_list){rows, frame_new(whole->header, context), .column = node_of(column)};
    if (!units->data)
        return FAIL_NO_MEMORY(error);
    frame_attach(units->data, whole);
    listing work = {units, units->data, node_of(strata), .error = error};
    TRY(find_clusters(&work));
    TRY(select_members(&work));
    TRY(number_values(&work));
    TRY(find_units(&work));
    TRY(sort_units(&work));
    return find_sample_units(&work);
}

void free_units(unit_list *units) {
    row_list_release(units->members);
    frame_free(units->data);
    region_free(units->memory);
}
