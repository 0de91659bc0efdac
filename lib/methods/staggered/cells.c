#include "methods/staggered/cells.h"

#include <math.h>

enum { MAX_CELLS = 1000000 }; /* the manual states it */

typedef struct {
    staggered_fit *work;
    cell_layout *made;
    int64_t *starts;         /* the first sorted row of each pair, and then the count of rows */
    int32_t *first_controls; /* for each time, in a cell of which it is the later one */
    bool is_fixed;           /* x and w are the same at all times of a panel */
    bool *is_estimated;      /* for each pair */
    double reference;        /* the time since treatment of the cohorts' reference that is nearest to it */
} laying_out;

fereg_status fail_for_cell(const staggered_fit *work, const cell *failed, const char *cause) {
    const level_list *cohorts = &work->design->cohorts, *times = &work->design->times;
    if (!cause)
        return FAIL_NO_MEMORY(&work->fit->error);
    return FAIL(&work->fit->error, FEREG_BAD_DATA,
                "callaway() cannot compare the cohort %s of %s in %s %s against %s: %s",
                cohorts->levels[failed->cohort].label, cohorts->name, times->name,
                times->levels[failed->time].label, times->levels[failed->base].label, cause);
}

/* ---- The rows ---- */

static fereg_status check_clusters(const staggered_fit *work) {
    const sample *rows = work->fit->request.rows;
    const int unit = work->design->unit;
    if (unit < 0 || rows->dependence.cluster_count == 0 ||
        prepared_facts(work->prepared)->effects[unit].nested)
        return FEREG_OK;
    return FAIL(
        &work->fit->error, FEREG_BAD_DATA,
        "some %s is in two clusters of %s; in a panel, callaway() needs clusters that hold whole units",
        rows->effect_names[unit], rows->cluster_names[0]);
}

static void count_members(const laying_out *state) {
    const staggered_fit *work = state->work;
    cell_layout *made = state->made;
    const int32_t cohorts = work->design->cohorts.count;
    for (int32_t pair = 0; pair < work->pairs.range; pair++)
        state->starts[pair + 1] = state->starts[pair] + (int64_t)work->pair_rows[pair];
    made->members = made->is_panel ? prepared_levels(work->prepared, work->design->unit).range : work->rows;
    for (int32_t pair = 0; pair < work->pairs.range && state->starts[pair] < made->members; pair++)
        made->cohort_weights[pair % cohorts] += work->pair_weights[pair];
}

/* Releases `values`. */
static void move_in_order(staggered_fit *work, doubles values, ints order, double mean, doubles out) {
    RUN(work->arrays.on, gather_centred, work->rows, values, order, mean, out);
    release_array(&work->arrays, values.at);
}

static void sort_rows(staggered_fit *work, cell_layout *made) {
    scope *arrays = &work->arrays;
    const regressors *listed = work->fit->request.listed;
    const int unit = work->design->unit;
    const bool sorts_units = made->is_panel && prepared_major_effect(work->prepared) != unit;
    const ints order =
        order_by_pair(arrays, work->pairs,
                      sorts_units ? prepared_levels(work->prepared, unit) : (device_factor){0}, work->rows);
    made->pairs = gathered(arrays, work->pairs.of_row, order, made->members);
    release_array(arrays, work->pairs.of_row.at);
    if (work->clusters.of_row.at && (!made->is_panel || work->clusters.range < made->members))
        made->clusters = gathered(arrays, work->clusters.of_row, order, made->members);

    sorted_rows *data = &made->data;
    *data = (sorted_rows){new_doubles(arrays, work->rows), .rows = work->rows, .width = listed->count};
    move_in_order(work, work->outcome, order, work->fit->result.outcome_mean, data->outcome);
    data->covariates = new_doubles(arrays, (data->width - 1) * work->rows);
    for (int j = 1; j < data->width; j++) {
        const doubles values = prepared_upload(arrays, work->prepared, listed->columns[j].source);
        move_in_order(work, values, order, moments_of(work, values).mean,
                      doubles_from(data->covariates, (j - 1) * work->rows));
    }
    if (work->weights.at)
        move_in_order(work, work->weights, order, 0, data->weights = new_doubles(arrays, work->rows));
    release_array(arrays, order.at);
}

static bool is_fixed_in_time(staggered_fit *work, const cell_layout *made) {
    const sorted_rows *data = &made->data;
    const ints found = zero_ints(&work->arrays, 1);
    for (int j = data->weights.at ? 0 : 1; j < data->width; j++)
        RUN(work->arrays.on, find_change, data->rows - made->members,
            j == 0 ? data->weights : doubles_from(data->covariates, (j - 1) * data->rows), made->members,
            found);
    return download_int(work->arrays.on, found, 0) == 0;
}

/* ---- The cells ---- */

static bool is_untouched(const staggered_fit *work, int32_t cohort, int32_t time) {
    return time_since_treatment(work->design, cohort, time) + work->asked->anticipation < 0;
}

static void find_first_controls(const laying_out *state) {
    const staggered_fit *work = state->work;
    const staggered_design *design = work->design;
    int32_t cohort = 0;
    for (int32_t time = 0; time < design->times.count; time++) {
        while (cohort < design->cohorts.count && !design->is_control[cohort] &&
               !(work->asked->takes_not_yet_treated && is_untouched(work, cohort, time)))
            cohort++;
        state->first_controls[time] = cohort;
    }
}

static bool has_rows(const staggered_fit *work, int32_t cohort, int32_t time) {
    return work->pair_rows[pair_of(work->design, cohort, time)] > 0;
}

static bool are_alike(const laying_out *state, const cell *a, const cell *b) {
    return state->made->is_panel && a->cohort == b->cohort && a->first_control == b->first_control &&
           (state->is_fixed || smaller(a->time, a->base) == smaller(b->time, b->base));
}

static fereg_status add_cell(const laying_out *state, int32_t cohort, int32_t time, int32_t base) {
    cell_layout *made = state->made;
    const staggered_design *design = state->work->design;
    if (made->count == MAX_CELLS)
        return FAIL(&state->work->fit->error, FEREG_BAD_DATA,
                    "%s and %s make more than %d comparisons, which is the limit; take longer periods",
                    design->cohorts.name, design->times.name, MAX_CELLS);
    cell *added = &made->cells[made->count];
    *added = (cell){cohort, time, base, state->first_controls[larger(time, base)], made->count};
    if (made->count++ > 0 && are_alike(state, added - 1, added))
        added->first_alike = added[-1].first_alike;
    state->is_estimated[pair_of(design, cohort, time)] = true;
    return FEREG_OK;
}

/* The rules for cohorts leave each one that has rows a reference. With `by`, only treated cells are
 * needed. */
static fereg_status add_cells_of_cohort(laying_out *state, int32_t cohort) {
    const staggered_fit *work = state->work;
    const bool is_varying = work->asked->has_varying_base;
    int32_t reference = work->design->times.count - 1;
    while (reference >= 0 && !(has_rows(work, cohort, reference) && is_untouched(work, cohort, reference)))
        reference--;
    if (reference >= 0 && !is_varying)
        state->reference = fmax(state->reference, time_since_treatment(work->design, cohort, reference));
    for (int32_t time = 0, previous = -1; time < work->design->times.count; time++) {
        if (!has_rows(work, cohort, time))
            continue;
        const bool is_treated = time_since_treatment(work->design, cohort, time) >= 0;
        const int32_t base = is_treated || !is_varying ? reference : previous;
        if (base >= 0 && base != time && (is_treated || work->asked->by == BY_PERIOD))
            TRY(add_cell(state, cohort, time, base));
        previous = time;
    }
    return FEREG_OK;
}

/* ---- Their members ---- */

static int64_t first_row(const laying_out *state, int32_t cohort, int32_t time) {
    return state->starts[pair_of(state->work->design, cohort, time)];
}

/* Adds to a group the cohorts from `first` to before `end`, and gives whether they have any members. */
static bool add_range(const laying_out *state, int32_t group, int32_t first, int32_t end) {
    cell_layout *made = state->made;
    const cell *of = &made->cells[group / made->groups_per_cell];
    const int32_t time = group % made->groups_per_cell < 2 ? of->time : of->base;
    const int64_t row = first_row(state, first, time), count = first_row(state, end, time) - row;
    if (count <= 0)
        return false;
    member_range *added = &made->ranges[made->range_count++];
    *added = (member_range){row, count, row, -1, row, .group = group, .is_treated = group % 2};
    if (made->is_panel) {
        added->first_member = row % made->members;
        added->at_base = first_row(state, first, of->base);
        added->at_covariates = state->is_fixed ? added->first_member : smaller(row, added->at_base);
    }
    return true;
}

static fereg_status list_ranges(const laying_out *state) {
    const staggered_fit *work = state->work;
    cell_layout *made = state->made;
    const int32_t groups = made->count * made->groups_per_cell;
    made->ranges = algebra_alloc(&work->fit->scratch, groups / 2 * 3, sizeof *made->ranges);
    TRY(check_memory(&work->fit->work));
    for (int32_t group = 0; group < groups; group += 2) {
        const cell *of = &made->cells[group / made->groups_per_cell];
        const bool has_earlier = add_range(state, group, of->first_control, of->cohort);
        if (!add_range(state, group, (int32_t)larger(of->first_control, of->cohort + 1),
                       work->design->cohorts.count) &&
            !has_earlier)
            return fail_for_cell(
                work, of,
                made->is_panel
                    ? "no control has rows at all times; leave out the times that the controls lack with --if"
                    : "the controls have no rows at one of those times; leave it out with --if");
        add_range(state, group + 1, of->cohort, of->cohort + 1);
    }
    return FEREG_OK;
}

fereg_status lay_out_cells(staggered_fit *work, cell_layout *made) {
    const staggered_design *design = work->design;
    algebra *memory = &work->fit->scratch;
    const int32_t pairs = work->pairs.range;
    TRY(check_clusters(work));
    *made = (cell_layout){design->unit >= 0,
                          .cohort_weights = algebra_alloc(memory, design->cohorts.count, sizeof(double)),
                          .cells = algebra_alloc(memory, (int)smaller(pairs, MAX_CELLS), sizeof(cell)),
                          .groups_per_cell = design->unit >= 0 ? 2 : 4};
    laying_out state = {work,
                        made,
                        algebra_alloc(memory, pairs + 1, sizeof(int64_t)),
                        algebra_alloc(memory, design->times.count, sizeof(int32_t)),
                        .is_estimated = algebra_alloc(memory, pairs, sizeof(bool)),
                        .reference = NAN};
    TRY(check_memory(&work->fit->work));
    count_members(&state);
    sort_rows(work, made);
    state.is_fixed = made->is_panel && is_fixed_in_time(work, made);
    find_first_controls(&state);
    for (int32_t cohort = 0; cohort < design->cohorts.count; cohort++)
        if (!design->is_control[cohort])
            TRY(add_cells_of_cohort(&state, cohort));
    TRY(list_averages(work, state.is_estimated, state.reference, &made->averages));
    return list_ranges(&state);
}
