#include "frame/time/cohorts.h"

#include "base/error.h"
#include "base/numbers.h"

#include <inttypes.h>
#include <math.h>
#include <stdatomic.h>

/* Of one cohort's rows, as places among the times. */
typedef struct {
    _Atomic int32_t first, last;
    int32_t end; /* its rows from here on are dropped */
} time_range;

typedef struct {
    frame *data;
    const cohort_request *asked;
    staggered_design *made;
    row_range rows;
    time_range *ranges; /* by cohort */
    note_list *notes;
    region **memory;
    fereg_error *error;
} comparing;

#define NOTE(work, ...)                                                                                      \
    (append_note((work)->notes, (work)->memory, __VA_ARGS__) ? FEREG_OK : FAIL_NO_MEMORY((work)->error))

/* Rounding makes 2001.3 - 2000.1 the same period as 2003.3 - 2002.1. */
static double difference(double time, double start) {
    return time - start == floor(time - start) ? time - start : round((time - start) * 1e9) / 1e9;
}

double time_since_treatment(const staggered_design *staggered, int32_t cohort, int32_t time) {
    return difference(staggered->times.levels[time].number,
                      staggered->are_relative ? 0 : staggered->cohorts.levels[cohort].number);
}

static bool is_treated(const comparing *work, int32_t cohort, int32_t time) {
    return time_since_treatment(work->made, cohort, time) + work->asked->anticipation >= 0;
}

static void widen_ranges(void *state, int64_t begin, int64_t end, int thread) {
    const comparing *work = state;
    const level_list cohorts = work->made->cohorts, times = work->made->times;
    const row_range rows = work->rows;
    (void)thread;
    for (int64_t i = begin; i < end; i++) {
        time_range *range = &work->ranges[place_in_row(&cohorts, row_at(rows, i))];
        const int32_t time = place_in_row(&times, row_at(rows, i));
        for (int32_t seen = range->first;
             time < seen && !atomic_compare_exchange_weak(&range->first, &seen, time);)
            continue;
        for (int32_t seen = range->last;
             time > seen && !atomic_compare_exchange_weak(&range->last, &seen, time);)
            continue;
    }
}

static fereg_status find_ranges(comparing *work) {
    const staggered_design *made = work->made;
    work->ranges = region_alloc(work->memory, (size_t)made->cohorts.count, sizeof *work->ranges);
    if (!work->ranges)
        return FAIL_NO_MEMORY(work->error);
    for (int32_t cohort = 0; cohort < made->cohorts.count; cohort++)
        work->ranges[cohort].first = work->ranges[cohort].end = made->times.count;
    parallel_for(work->data->context->pool, work->rows.count, ROW_GRAIN, widen_ranges, work);
    return FEREG_OK;
}

/* ---- The rules ---- */

/* Gives whether there are any. Times since treatment have no common end, so each cohort's own is taken. */
static bool mark_never_treated(const comparing *work) {
    staggered_design *made = work->made;
    bool is_found = false;
    for (int32_t cohort = 0; cohort < made->cohorts.count; cohort++) {
        const int32_t last = made->are_relative ? work->ranges[cohort].last : made->times.count - 1;
        if (!is_treated(work, cohort, last))
            is_found = made->is_control[cohort] = true;
    }
    return is_found;
}

static fereg_status drop_always_treated(const comparing *work) {
    const level_list *cohorts = &work->made->cohorts;
    int32_t count = 0, last = 0;
    for (int32_t cohort = 0; cohort < cohorts->count; cohort++) {
        if (is_treated(work, cohort, work->ranges[cohort].first)) {
            work->ranges[last = cohort].end = 0;
            count++;
        }
    }
    if (count > 1)
        return NOTE(work, FEREG_NOTE,
                    "%d cohorts of %s, the last being %s, are treated in all their rows, and are dropped",
                    count, cohorts->name, cohorts->levels[last].label);
    return count == 0
               ? FEREG_OK
               : NOTE(work, FEREG_NOTE, "the cohort %s of %s is treated in all its rows, and is dropped",
                      cohorts->levels[last].label, cohorts->name);
}

/* Rows without a cohort are often the never treated. Without other controls they decide the estimates. */
static fereg_status check_missing_cohorts(const comparing *work, bool has_controls) {
    const node *cohorts = work->asked->part.levels;
    if (!has_gaps(work->data, work->asked->part.levels))
        return FEREG_OK;
    row_criteria criteria = *work->asked->passing;
    criteria.required = &cohorts;
    criteria.required_count = 1;
    selected_rows selected;
    TRY(select_rows(work->data, &criteria, &selected, work->error));
    row_list_release(selected.list);
    if (selected.missing == 0)
        return FEREG_OK;
    const char *name = work->made->cohorts.name, *plural = selected.missing == 1 ? "" : "s";
    if (has_controls)
        return NOTE(work, FEREG_WARNING,
                    "dropped %" PRId64
                    " row%s with %s missing; if those units are never treated, write the cohort as "
                    "ifelse(is.na(%s), Inf, %s)",
                    selected.missing, plural, name, name, name);
    return FAIL(
        work->error, FEREG_BAD_DATA,
        "no cohort is never treated, but %s is missing in %" PRId64 " row%s; if those units are never "
        "treated, write the cohort as ifelse(is.na(%s), Inf, %s), and otherwise give --if '!is.na(%s)'",
        name, selected.missing, plural, name, name, name);
}

/* -1 if there is none. */
static int32_t last_treated_cohort(const comparing *work) {
    int32_t cohort = work->made->cohorts.count - 1;
    while (cohort >= 0 && (work->made->is_control[cohort] || work->ranges[cohort].end == 0))
        cohort--;
    return cohort;
}

/* The first time at which a cohort's rows are within the treatment of `control`. */
static int32_t end_of_comparison(const comparing *work, int32_t cohort, int32_t control) {
    const named_level *cohorts = work->made->cohorts.levels;
    const double lead = cohorts[control].number - cohorts[cohort].number - work->asked->anticipation;
    int32_t end = work->ranges[cohort].end;
    while (end > 0 && difference(time_since_treatment(work->made, cohort, end - 1), lead) >= 0)
        end--;
    return end;
}

static fereg_status make_last_cohort_control(const comparing *work) {
    const level_list *cohorts = &work->made->cohorts;
    const int32_t last = last_treated_cohort(work);
    if (last < 0)
        return FEREG_OK;
    if (!isfinite(cohorts->levels[last].number))
        return FAIL(
            work->error, FEREG_BAD_DATA,
            "no cohort of %s is never treated, and its values do not tell which is the last; name the "
            "controls in ref.c",
            cohorts->name);
    work->made->is_control[last] = true;
    for (int32_t cohort = 0; cohort <= last; cohort++)
        work->ranges[cohort].end = end_of_comparison(work, cohort, last);
    return NOTE(work, FEREG_NOTE,
                "no cohort of %s is never treated, so the last, %s, is the control, and all rows from its "
                "treatment on are dropped",
                cohorts->name, cohorts->levels[last].label);
}

static fereg_status check_treated_rows(const comparing *work) {
    const staggered_design *made = work->made;
    for (int32_t cohort = 0; cohort < made->cohorts.count; cohort++) {
        const time_range *range = &work->ranges[cohort];
        if (!made->is_control[cohort] && range->end > 0 &&
            is_treated(work, cohort, (int32_t)smaller(range->last, range->end - 1)))
            return FEREG_OK;
    }
    return FAIL(
        work->error, FEREG_BAD_DATA,
        "there is no cohort that is seen before and after its treatment while another is untreated: %s must "
        "hold the %s in which a unit is first treated, or Inf if it never is",
        made->cohorts.name, made->times.name);
}

/* ---- Dropping rows ---- */

static bool has_comparison(const void *state, int64_t row) {
    const comparing *work = state;
    return place_in_row(&work->made->times, row) < work->ranges[place_in_row(&work->made->cohorts, row)].end;
}

static fereg_status drop_rows(const comparing *work, row_list **rows) {
    bool drops = false;
    for (int32_t cohort = 0; cohort < work->made->cohorts.count; cohort++)
        drops |= work->ranges[cohort].last >= work->ranges[cohort].end;
    if (!drops)
        return FEREG_OK;
    selected_rows selected;
    TRY(select_rows(work->data, &(row_criteria){work->rows, .keeps = has_comparison, .keeps_state = work},
                    &selected, work->error));
    row_list_release(*rows);
    *rows = selected.list;
    work->made->no_comparison = selected.filtered;
    return NOTE(work, FEREG_NOTE, "dropped %" PRId64 " row%s without a comparison", selected.filtered,
                selected.filtered == 1 ? "" : "s");
}

fereg_status compare_cohorts(frame *data, const cohort_request *asked, row_list **rows,
                             staggered_design *made, note_list *notes, region **memory, fereg_error *error) {
    comparing work = {data, asked, made, all_of(*rows), .notes = notes, .memory = memory, .error = error};
    *made = (staggered_design){0};
    TRY(list_cohorts_and_times(data, asked, work.rows, made, notes, memory, error));
    TRY(find_ranges(&work));
    const bool has_controls = mark_never_treated(&work) || asked->written->choice.references.count > 0;
    TRY(check_missing_cohorts(&work, has_controls));
    TRY(drop_always_treated(&work));
    if (!has_controls)
        TRY(make_last_cohort_control(&work));
    TRY(check_treated_rows(&work));
    return drop_rows(&work, rows);
}
