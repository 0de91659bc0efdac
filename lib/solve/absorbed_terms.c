/* The effects' intercepts and slopes as a matrix. Slopes are made orthonormal within each level, which is
 * what lets a trend in years near 2000 converge in float. */
#include "solve/state.h"

enum { MAX_KEY_LEVELS = 4096 };

static void add_intercept(workspace *space, absorbed_effect *effect, bool needs_norms) {
    absorbed_term *term = &effect->terms[effect->term_count++];
    term->multiplier = space->root_weight;
    if (!needs_norms)
        return;
    term->inverse_norm =
        sum_by_level(&space->memory, effect->levels, term->multiplier, term->multiplier, space->facts.rows);
    RUN(space->on, invert, effect->levels.range, term->inverse_norm);
}

/* Gram-Schmidt against terms [0, end), twice, as once leaves the rounding of a large mean behind. */
static void remove_terms(workspace *space, const absorbed_effect *effect, const absorbed_term *slope,
                         int end) {
    const int64_t rows = space->facts.rows, levels = effect->levels.range;
    scope scratch = {space->on};
    for (int turn = 0; turn < 2 * end; turn++) {
        const int index = turn < end ? turn : turn - end;
        const absorbed_term *earlier = &effect->terms[index];
        const doubles part =
            sum_by_level(&scratch, effect->levels, slope->multiplier, earlier->multiplier, rows);
        RUN(space->on, take_coefficients, levels, part, earlier->inverse_norm,
            doubles_from(slope->on_earlier, index * levels));
        RUN(space->on, subtract_term, rows, effect->levels.of_row, part, earlier->multiplier,
            slope->multiplier);
        release_scope(&scratch);
    }
}

/* Sets the slope's scales from what is left of it, and counts the levels in which something is. */
static int32_t judge_levels(workspace *space, coding levels, const absorbed_term *slope,
                            doubles raw_squares) {
    scope scratch = {space->on};
    const doubles left =
        sum_by_level(&scratch, levels, slope->multiplier, slope->multiplier, space->facts.rows);
    const ints varies = new_ints(&scratch, (int64_t)levels.range + 1);
    RUN(space->on, judge_slope, levels.range, raw_squares, left, slope->scale, slope->inverse_norm, varies);
    const int32_t count = running_total(space->on, varies, levels.range);
    release_scope(&scratch);
    return count;
}

/* A variable that is constant within the levels of `key` is copied once for each level, and not each row. */
static doubles spread_weighted(workspace *space, const number_source *variable, coding key) {
    scope scratch = {space->on};
    const ints found = zero_ints(&scratch, key.range);
    RUN(space->on, find_examples, space->facts.rows, key.of_row, space->order, found);
    int32_t examples[MAX_KEY_LEVELS];
    double values[MAX_KEY_LEVELS];
    engine_download(space->on, examples, found.at, (size_t)key.range * sizeof *examples);
    for (int32_t level = 0; level < key.range && !engine_failed(space->on); level++)
        variable->fill(variable->state, examples[level] - 1, 1, &values[level]);
    const doubles by_level = upload_array(&scratch, values, key.range);
    const doubles weighted = new_doubles(&space->memory, space->facts.rows);
    RUN(space->on, gather_doubles, space->facts.rows, by_level, space->root_weight, weighted, key.of_row);
    release_scope(&scratch);
    return weighted;
}

static doubles load_slope(workspace *space, const effect_source *shape, int slope) {
    const int key = shape->slope_keys[slope];
    if (key >= 0 && space->effects[key].levels.range <= MAX_KEY_LEVELS)
        return spread_weighted(space, &shape->slopes[slope], space->effects[key].levels);
    return upload_weighted(&space->memory, space, &shape->slopes[slope]);
}

static void add_slope(workspace *space, int index, doubles variable) {
    absorbed_effect *effect = &space->effects[index];
    const int64_t rows = space->facts.rows, levels = effect->levels.range;
    const int intercepts = space->given->effects[index].has_intercept, earlier = effect->term_count;
    absorbed_term *slope = &effect->terms[effect->term_count++];
    slope->multiplier = variable;
    slope->inverse_norm = new_doubles(&space->memory, levels);
    slope->scale = new_doubles(&space->memory, levels);
    slope->on_earlier = zero_doubles(&space->memory, earlier * levels);

    scope scratch = {space->on};
    const doubles raw = sum_by_level(&scratch, effect->levels, slope->multiplier, slope->multiplier, rows);
    const doubles total = sum_by_level(&scratch, (coding){.range = 1}, raw, (doubles){0}, levels);
    if (!isfinite(download_double(space->on, total, 0)))
        engine_fail(space->on, FEREG_BAD_DATA,
                    "the sum of squares of a slope's variable overflows; rescale it");
    remove_terms(space, effect, slope, intercepts);
    space->facts.effects[index].slope_levels += judge_levels(space, effect->levels, slope, raw);
    if (earlier > intercepts) {
        remove_terms(space, effect, slope, earlier);
        judge_levels(space, effect->levels, slope, raw);
    }
    RUN(space->on, scale_by_level, rows, effect->levels.of_row, slope->scale, slope->multiplier);
    release_scope(&scratch);
}

static void pad_last_strip(const workspace *space, void *array, size_t size) {
    const int64_t rows = space->facts.rows, padding = divide_up(rows, STRIP) * STRIP - rows;
    if (array && padding > 0)
        engine_zero(space->on, (char *)array + (size_t)rows * size, (size_t)padding * size);
}

static void add_to_matrix(workspace *space, int index) {
    sweep_matrix *matrix = &space->matrix;
    const absorbed_effect *effect = &space->effects[index];
    pad_last_strip(space, effect->levels.of_row.at, sizeof(int32_t));
    for (absorbed_term *term = effect->terms; term < effect->terms + effect->term_count; term++) {
        pad_last_strip(space, term->multiplier.at, sizeof(double));
        if (index == space->major) {
            matrix->major[matrix->major_count++] = (major_term){term->multiplier, term->inverse_norm};
        } else if (matrix->entries > INT32_MAX - effect->levels.range) {
            engine_fail(space->on, FEREG_BAD_DATA, "the fixed effects have 2^31 parameters or more");
        } else {
            term->first = matrix->entries;
            matrix->minor[matrix->minor_count++] =
                (minor_term){effect->levels.of_row, term->multiplier, term->first, effect->levels.range};
            matrix->entries += effect->levels.range;
        }
    }
}

static void describe_groups(workspace *space) {
    sweep_matrix *matrix = &space->matrix;
    const coding groups = space->effects[space->major].levels;
    matrix->rows = space->facts.rows;
    matrix->group = groups.of_row;
    matrix->groups = groups.range;
    matrix->group_start = new_ints(&space->memory, (int64_t)groups.range + 1);
    RUN(space->on, find_starts, (int64_t)groups.range + 1, groups.of_row, matrix->group_start, matrix->rows);
    if (!space->on->calls.wants_strips)
        return;
    const int64_t strips = divide_up(matrix->rows, STRIP);
    matrix->strips = new_records(&space->memory, strips, sizeof(strip_groups));
    RUN(space->on, describe_strips, strips, groups.of_row, matrix->group_start, matrix->strips, matrix->rows);
}

static void find_diagonal(workspace *space) {
    const sweep_matrix *matrix = &space->matrix;
    scope scratch = {space->on};
    space->inverse_diagonal = new_doubles(&space->memory, matrix->entries);
    sum_diagonal_step step = {
        .rows = matrix->rows, .group = matrix->group, .major_count = matrix->major_count};
    for (int i = 0; i < matrix->major_count; i++)
        step.major[i] = matrix->major[i];
    for (int i = 0; i < matrix->minor_count; i++) {
        step.term = matrix->minor[i];
        step.diagonal = new_tally(&scratch, step.term.count, matrix->rows);
        engine_run(space->on, STEP_sum_diagonal, &step, matrix->rows, 1);
        RUN(space->on, gather_doubles, step.term.count,
            .raw = fold_tally(space->on, step.diagonal, step.term.count),
            .out = doubles_from(space->inverse_diagonal, step.term.first));
        release_scope(&scratch);
    }
    RUN(space->on, invert, matrix->entries, space->inverse_diagonal);
}

void build_matrix(workspace *space) {
    absorbed_term *unused = space->terms;
    for (int i = 0; i < space->given->effect_count; i++) {
        const effect_source *shape = &space->given->effects[i];
        space->effects[i].terms = unused;
        if (shape->has_intercept)
            add_intercept(space, &space->effects[i], i == space->major || shape->slope_count > 0);
        for (int slope = 0; slope < shape->slope_count; slope++)
            add_slope(space, i, load_slope(space, shape, slope));
        unused += space->effects[i].term_count;
        add_to_matrix(space, i);
    }
    describe_groups(space);
    find_diagonal(space);
}
