#include "frame/time/cohorts.h"

#include "base/atomics.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "frame/kinds/kinds.h"

#include <inttypes.h>
#include <math.h>
#include <stdatomic.h>
#include <string.h>

/* Of one cohort's rows, as places among the times. */
typedef struct {
    _Atomic int32_t first, last;
    int32_t end; /* its rows from here on are dropped */
} time_range;

enum { WORD_BITS = 64 };

/* What is known of the units of a panel. Each has `words` of the table: its cohort's place plus 1, and then a
 * bit for each time at which it has a row. */
typedef struct {
    const node *units; /* NULL unless they must have all times */
    int64_t words;
    _Atomic uint64_t *table;
    _Atomic uint64_t *needed;    /* laid out as for a unit: the times that the other rules leave */
    _Atomic int64_t count, rows; /* of the units that those rules leave */
    _Atomic int32_t faulty_unit; /* the least code of one with two cohorts, or two rows in a period */
} panel_units;

typedef struct {
    frame *data;
    const cohort_request *asked;
    staggered_design *made;
    row_range rows;
    time_range *ranges; /* by cohort */
    panel_units panel;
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
    if (staggered->rounded_periods)
        return staggered->rounded_periods[cohort * staggered->times.count + time];
    return difference(staggered->times.levels[time].number,
                      staggered->are_relative ? 0 : staggered->cohorts.levels[cohort].number);
}

static bool is_treated(const comparing *work, int32_t cohort, int32_t time) {
    return time_since_treatment(work->made, cohort, time) + work->asked->written->staggered.anticipation >= 0;
}

static void widen_ranges(void *state, int64_t begin, int64_t end, int thread) {
    const comparing *work = state;
    const level_list cohorts = work->made->cohorts, times = work->made->times;
    const row_range rows = work->rows;
    (void)thread;
    for (int64_t i = begin; i < end; i++) {
        time_range *range = &work->ranges[place_in_row(&cohorts, row_at(rows, i))];
        const int32_t time = place_in_row(&times, row_at(rows, i));
        keep_least(&range->first, time);
        keep_greatest(&range->last, time);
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
    const double lead =
        cohorts[control].number - cohorts[cohort].number - work->asked->written->staggered.anticipation;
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

/* ---- Units ---- */

static bool same_variable(const bound_term *factor, int index, const term_part *written, bound_part part) {
    return factor->parts[index].levels == part.levels ||
           strcmp(factor->written->parts[index]->name, written->name) == 0;
}

static bool names_cohort_or_time(const cohort_request *asked, const bound_term *factor) {
    bool is_found = factor->written->count == 1 && same_variable(factor, 0, asked->written, asked->part);
    for (int part = 0; part < factor->written->count; part++)
        is_found |= same_variable(factor, part, asked->written->second, *asked->part.second);
    return is_found;
}

typedef struct {
    row_range rows;
    const int32_t *inner, *outer;
    _Atomic int32_t *seen; /* for each inner code, its outer one plus 1 */
    atomic_bool is_crossed;
} nesting;

static void find_crossing(void *state, int64_t begin, int64_t end, int thread) {
    nesting *search = state;
    (void)thread;
    for (int64_t i = begin; i < end && !search->is_crossed; i++) {
        const int64_t row = row_at(search->rows, i);
        _Atomic int32_t *seen = &search->seen[search->inner[row]];
        const int32_t outer = search->outer[row] + 1;
        if (*seen != outer && atomic_exchange(seen, outer) != 0)
            search->is_crossed = true;
    }
}

/* Whether each level of `inner` has all its rows in one level of `outer`. */
static fereg_status find_nesting(const comparing *work, const node *inner, const node *outer,
                                 bool *is_nested) {
    const size_t bytes = (size_t)inner->range * sizeof(int32_t);
    nesting search = {work->rows, inner->codes, outer->codes, .seen = rows_alloc_zeros(bytes)};
    if (!search.seen)
        return FAIL_NO_MEMORY(work->error);
    parallel_for(work->data->context->pool, work->rows.count, ROW_GRAIN, find_crossing, &search);
    rows_free((void *)search.seen, bytes);
    *is_nested = !search.is_crossed;
    return FEREG_OK;
}

/* A column may group by the time under another name, as one of regions and years does, or follow from the
 * cohort or the time. But with one row for each cohort and time, the cohorts are the units. */
static fereg_status holds_cohort_or_time(const comparing *work, const bound_term *factor, bool *is_found) {
    const level_list *cohorts = &work->made->cohorts, *times = &work->made->times;
    bool follows_cohort = work->rows.count > (int64_t)cohorts->count * times->count, follows_time = true;
    for (int part = 0; part < factor->written->count && !*is_found; part++) {
        node *levels = factor->parts[part].levels;
        TRY(resolve_node(work->data, levels, work->error));
        TRY(find_nesting(work, levels, times->source, is_found));
        if (follows_cohort)
            TRY(find_nesting(work, cohorts->source, levels, &follows_cohort));
        if (follows_time)
            TRY(find_nesting(work, times->source, levels, &follows_time));
    }
    *is_found |= follows_cohort || follows_time;
    return FEREG_OK;
}

/* imputation() takes any effects, and without --cluster its errors depend on which of them is the unit. */
static fereg_status find_unit(const comparing *work) {
    const cohort_request *asked = work->asked;
    const bool goes_by_values =
        asked->written->staggered.estimator == IMPUTATION_OF_OUTCOMES && asked->bound->clusters.count == 0;
    work->made->unit = -1;
    for (int i = 0; i < asked->bound->parsed->terms->effect_count && work->made->unit < 0; i++) {
        const bound_term *factor = &asked->bound->effects[i].factor;
        bool is_passed_over = names_cohort_or_time(asked, factor);
        if (goes_by_values && !is_passed_over)
            TRY(holds_cohort_or_time(work, factor, &is_passed_over));
        work->made->unit = is_passed_over ? -1 : i;
    }
    return FEREG_OK;
}

static fereg_status find_unit_codes(comparing *work) {
    const bound_term *factor = &work->asked->bound->effects[work->made->unit].factor;
    node *units = factor->parts[0].levels;
    for (int i = 1; units && i < factor->written->count; i++)
        units = paired_levels(work->data, units, factor->parts[i].levels, NULL);
    work->panel.units = units;
    return units ? resolve_node(work->data, units, work->error) : FAIL_NO_MEMORY(work->error);
}

static size_t bytes_of_units(const panel_units *panel) {
    return (size_t)(panel->units->range * panel->words) * sizeof *panel->table;
}

/* Neighbouring rows of a unit whose times rise within one word are entered in the table together. */
typedef struct {
    int32_t unit, cohort, word;
    uint64_t times;
} run_of_rows;

/* Gives whether the unit is new. */
static bool enter_run(panel_units *panel, run_of_rows run) {
    _Atomic uint64_t *known = panel->table + run.unit * panel->words;
    const uint64_t earlier = atomic_exchange(known, (uint64_t)run.cohort + 1);
    if ((earlier != 0 && earlier != (uint64_t)run.cohort + 1) ||
        atomic_fetch_or(&known[run.word], run.times) & run.times)
        keep_least(&panel->faulty_unit, run.unit);
    return earlier == 0;
}

static void enter_rows(void *state, int64_t begin, int64_t end, int thread) {
    comparing *work = state;
    const level_list cohorts = work->made->cohorts, times = work->made->times;
    const row_range rows = work->rows;
    const int32_t *units = work->panel.units->codes;
    int64_t unit_count = 0, row_count = 0;
    run_of_rows run = {0};
    (void)thread;
    for (int64_t i = begin; i < end; i++) {
        const int64_t row = row_at(rows, i);
        const int32_t time = place_in_row(&times, row);
        const run_of_rows next = {units[row], place_in_row(&cohorts, row), 1 + time / WORD_BITS,
                                  UINT64_C(1) << time % WORD_BITS};
        if (i > begin && (next.unit != run.unit || next.cohort != run.cohort || next.word != run.word ||
                          next.times <= run.times)) {
            unit_count += enter_run(&work->panel, run) && work->ranges[run.cohort].end > 0;
            run.times = 0;
        }
        run = (run_of_rows){next.unit, next.cohort, next.word, run.times | next.times};
        if (time >= work->ranges[next.cohort].end)
            continue;
        row_count++;
        if (~work->panel.needed[next.word] & next.times)
            work->panel.needed[next.word] |= next.times;
    }
    work->panel.count += unit_count + (enter_run(&work->panel, run) && work->ranges[run.cohort].end > 0);
    work->panel.rows += row_count;
}

static fereg_status fail_for_rows(const comparing *work, int64_t first, int64_t second) {
    const staggered_design *made = work->made;
    const named_level *cohorts = made->cohorts.levels;
    const int32_t cohort = place_in_row(&made->cohorts, first), other = place_in_row(&made->cohorts, second);
    const char *unit = work->asked->bound->parsed->terms->effects[made->unit].factor_name;
    if (cohort != other)
        return FAIL(
            work->error, FEREG_BAD_DATA,
            "%s: %s %s has two cohorts of %s, %s and %s; callaway() needs in all of a unit's rows the "
            "%s of its first treatment",
            table_place(work->data->rows, second).text, unit, row_label(work->panel.units, second).text,
            made->cohorts.name, cohorts[cohort].label, cohorts[other].label, made->times.name);
    return FAIL(
        work->error, FEREG_BAD_DATA,
        "%s: %s %s has two rows in %s %s, so the data are no panel; for repeated cross-sections, give "
        "callaway() the effects %s + %s",
        table_place(work->data->rows, second).text, unit, row_label(work->panel.units, second).text,
        made->times.name, made->times.levels[place_in_row(&made->times, second)].label, made->cohorts.name,
        made->times.name);
}

/* Finds the two rows of the faulty unit that contradict each other. */
static fereg_status fail_for_unit(const comparing *work) {
    const staggered_design *made = work->made;
    bool *has_time = region_alloc(work->memory, (size_t)made->times.count, sizeof *has_time);
    for (int64_t i = 0, first = -1; has_time && i < work->rows.count; i++) {
        const int64_t row = row_at(work->rows, i);
        if (work->panel.units->codes[row] != work->panel.faulty_unit)
            continue;
        first = first < 0 ? row : first;
        if (has_time[place_in_row(&made->times, row)] ||
            place_in_row(&made->cohorts, row) != place_in_row(&made->cohorts, first))
            return fail_for_rows(work, first, row);
        has_time[place_in_row(&made->times, row)] = true;
    }
    return FAIL_NO_MEMORY(work->error);
}

static fereg_status list_units(comparing *work) {
    panel_units *panel = &work->panel;
    TRY(find_unit_codes(work));
    panel->words = 1 + divide_up(work->made->times.count, WORD_BITS);
    panel->faulty_unit = INT32_MAX;
    panel->table = rows_alloc_zeros(bytes_of_units(panel));
    panel->needed = region_alloc(work->memory, (size_t)panel->words, sizeof *panel->needed);
    if (!panel->table || !panel->needed)
        return FAIL_NO_MEMORY(work->error);
    parallel_for(work->data->context->pool, work->rows.count, ROW_GRAIN, enter_rows, work);
    return panel->faulty_unit < INT32_MAX ? fail_for_unit(work) : FEREG_OK;
}

static bool is_balanced(const panel_units *panel) {
    int64_t times = 0;
    for (int64_t word = 1; word < panel->words; word++)
        times += __builtin_popcountll(panel->needed[word]);
    return panel->rows == panel->count * times;
}

static bool has_all_times(const panel_units *panel, int64_t row) {
    for (int64_t word = 1; word < panel->words; word++)
        if (panel->needed[word] & ~panel->table[panel->units->codes[row] * panel->words + word])
            return false;
    return true;
}

/* Whoever has repeated cross-sections, or wants to keep all rows, has a way out. */
static fereg_status note_incomplete_units(const comparing *work, int64_t rows_left) {
    const staggered_design *made = work->made;
    const char *unit = work->asked->bound->parsed->terms->effects[made->unit].factor_name;
    if (rows_left == 0)
        return FAIL(
            work->error, FEREG_BAD_DATA,
            "no rows are left: no %s has a row in every %s; with the effects %s + %s, callaway() takes "
            "the rows as repeated cross-sections",
            unit, made->times.name, made->cohorts.name, made->times.name);
    return NOTE(work, FEREG_NOTE,
                "each %s that lacks a row in some %s is dropped; with the effects %s + %s and --cluster %s, "
                "callaway() keeps them",
                unit, made->times.name, made->cohorts.name, made->times.name, unit);
}

/* ---- Dropping rows ---- */

static bool has_comparison(const void *state, int64_t row) {
    const comparing *work = state;
    return place_in_row(&work->made->times, row) <
               work->ranges[place_in_row(&work->made->cohorts, row)].end &&
           has_all_times(&work->panel, row);
}

static fereg_status drop_rows(const comparing *work, row_list **rows) {
    bool drops = !is_balanced(&work->panel);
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
    if (!is_balanced(&work->panel))
        TRY(note_incomplete_units(work, selected.list->count));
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
    TRY(find_unit(&work));
    const bool is_panel = made->unit >= 0 && asked->written->staggered.estimator == CALLAWAY_SANT_ANNA;
    fereg_status status = is_panel ? list_units(&work) : FEREG_OK;
    if (status == FEREG_OK)
        status = drop_rows(&work, rows);
    if (work.panel.table)
        rows_free((void *)work.panel.table, bytes_of_units(&work.panel));
    made->rows = all_of(*rows);
    return status;
}

static void fill_pairs(const void *state, int64_t first, int64_t count, int32_t *restrict out) {
    const staggered_design staggered = *(const staggered_design *)state;
    for (int64_t i = 0; i < count; i++) {
        const int64_t row = row_at(staggered.rows, first + i);
        out[i] =
            pair_of(&staggered, place_in_row(&staggered.cohorts, row), place_in_row(&staggered.times, row));
    }
}

code_source pairs_of_rows(const staggered_design *staggered) {
    return (code_source){fill_pairs, staggered, staggered->cohorts.count * staggered->times.count};
}
