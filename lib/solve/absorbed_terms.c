/* Turns the effects' intercepts and slopes into the matrix of a sweep (device/sweep.h).
 *
 * Each is a *term*, with a multiplier in every row. An intercept's is the root of the weight, r. For a
 * slope on s it would be r s, but a variable such as a year near 2000 makes that nearly collinear with the
 * intercept, and LSMR would not converge in float. So within each level, Gram-Schmidt makes a slope
 * orthogonal to the effect's earlier terms m_t, and of norm 1:
 *
 *     m = (r s - the sum over t of  m_t (m_t' r s) / (m_t' m_t)) * scale
 *
 * The terms span what they did, and the major effect's can be projected out one by one. Where only
 * rounding is left of a slope, the variable does not vary in that level, and its scale there is 0. The
 * coefficients on the earlier terms are kept, to report the effects in the user's own terms. See Giraud,
 * Langou and Rozloznik, "The loss of orthogonality in the Gram-Schmidt orthogonalization process",
 * Computers and Mathematics with Applications 50, 2005, for why two rounds are enough. */
#include "solve/state.h"

#include <assert.h>
#include <string.h>

enum { MAX_KEY_LEVELS = 4096 };

/* Where a companion stands for what little is left of a term, the diagonal must not magnify that again. */
static const double LEAST_DIAGONAL_SHARE = 0.01;

static void add_intercept(prepared_problem *prepared, absorbed_effect *effect, bool needs_norms) {
    absorbed_term *term = &effect->terms[effect->term_count++];
    term->multiplier = prepared->weights.root;
    if (!needs_norms)
        return;
    term->inverse_norm = sum_by_level(&prepared->weighted_memory, effect->levels, term->multiplier,
                                      term->multiplier, prepared->facts.rows);
    RUN(prepared->on, invert, effect->levels.range, term->inverse_norm);
}

/* Gram-Schmidt against terms [0, end). */
static void remove_terms(prepared_problem *prepared, const absorbed_effect *effect,
                         const absorbed_term *slope, int end) {
    const int64_t rows = prepared->facts.rows, levels = effect->levels.range;
    scope scratch = {prepared->on};
    for (int index = 0; index < end; index++) {
        const absorbed_term *earlier = &effect->terms[index];
        const doubles part =
            sum_by_level(&scratch, effect->levels, slope->multiplier, earlier->multiplier, rows);
        RUN(prepared->on, take_coefficients, levels, part, earlier->inverse_norm,
            doubles_from(slope->on_earlier, index * levels));
        RUN(prepared->on, subtract_term, rows, effect->levels.of_row, part, earlier->multiplier,
            slope->multiplier);
        release_scope(&scratch);
    }
}

/* Sets the slope's scales from what is left of it, and counts the levels in which something is. */
static int32_t judge_levels(prepared_problem *prepared, device_factor levels, const absorbed_term *slope,
                            doubles raw_squares) {
    scope scratch = {prepared->on};
    const doubles left =
        sum_by_level(&scratch, levels, slope->multiplier, slope->multiplier, prepared->facts.rows);
    const ints varies = new_ints(&scratch, (int64_t)levels.range + 1);
    RUN(prepared->on, judge_slope, levels.range, raw_squares, left, slope->scale, slope->inverse_norm,
        varies);
    const int32_t count = running_total(prepared->on, varies, levels.range);
    release_scope(&scratch);
    return count;
}

/* A variable that is constant within the levels of `key` is copied once for each level, and not each row. */
static doubles variable_from_levels(scope *owner, const prepared_problem *prepared,
                                    const number_source *variable, device_factor key) {
    scope scratch = {prepared->on};
    const ints found = zero_ints(&scratch, key.range);
    RUN(prepared->on, find_examples, prepared->facts.rows, key.of_row, prepared->structure.order, found);
    int32_t examples[MAX_KEY_LEVELS];
    double values[MAX_KEY_LEVELS];
    engine_download(prepared->on, examples, found.at, (size_t)key.range * sizeof *examples);
    for (int32_t level = 0; level < key.range && !engine_failed(prepared->on); level++)
        variable->fill(variable->state, examples[level] - 1, 1, &values[level]);
    const doubles by_level = upload_array(&scratch, values, key.range);
    const doubles by_row = new_doubles(owner, prepared->facts.rows);
    RUN(prepared->on, gather_doubles, prepared->facts.rows, .raw = by_level, .out = by_row,
        .order = key.of_row);
    release_scope(&scratch);
    return by_row;
}

doubles load_variable(scope *owner, const prepared_problem *prepared, const effect_source *shape, int slope) {
    const int key = shape->slope_keys[slope];
    if (key >= 0 && prepared->structure.levels[key].range <= MAX_KEY_LEVELS)
        return variable_from_levels(owner, prepared, &shape->slopes[slope], prepared->structure.levels[key]);
    return prepared_upload(owner, prepared, &shape->slopes[slope]);
}

/* Gives the slope's variable, and makes room for its multiplier. The two are one array, unless weights
 * come again and again. */
static doubles load_slope(prepared_problem *prepared, const effect_source *shape, int slope,
                          absorbed_term *term) {
    if (!prepared->is_reweighted)
        return term->multiplier = load_variable(&prepared->weighted_memory, prepared, shape, slope);
    doubles *kept = &prepared->slope_variables[term - prepared->terms];
    if (!kept->at)
        *kept = load_variable(&prepared->memory, prepared, shape, slope);
    term->multiplier = new_doubles(&prepared->weighted_memory, prepared->facts.rows);
    return *kept;
}

/* The mean goes before the weight comes, so that a variable such as a date loses no digits. */
static void weigh_slope(prepared_problem *prepared, const absorbed_effect *effect, bool centres,
                        doubles variable) {
    const absorbed_term *slope = &effect->terms[effect->term_count - 1];
    const int64_t rows = prepared->facts.rows;
    scope scratch = {prepared->on};
    doubles means = {0};
    if (centres) {
        means = weighted_sum_by_level(&scratch, effect->levels, variable, (doubles){0},
                                      prepared->weights.root, rows);
        RUN(prepared->on, take_coefficients, effect->levels.range, means, effect->terms[0].inverse_norm,
            slope->on_earlier);
    }
    if (centres || prepared->weights.root.at || variable.at != slope->multiplier.at)
        RUN(prepared->on, centre_and_weigh, rows, effect->levels.of_row, means, variable,
            prepared->weights.root, slope->multiplier);
    release_scope(&scratch);
}

/* Gram-Schmidt runs twice, as once leaves the rounding of a large mean behind. */
static void add_slope(prepared_problem *prepared, int index, int number) {
    const effect_source *shape = &prepared->given->effects[index];
    absorbed_effect *effect = &prepared->effects[index];
    const int64_t rows = prepared->facts.rows, levels = effect->levels.range;
    const int intercepts = shape->has_intercept, earlier = effect->term_count;
    absorbed_term *slope = &effect->terms[effect->term_count++];
    const doubles variable = load_slope(prepared, shape, number, slope);
    slope->inverse_norm = new_doubles(&prepared->weighted_memory, levels);
    slope->scale = new_doubles(&prepared->weighted_memory, levels);
    slope->on_earlier = zero_doubles(&prepared->weighted_memory, earlier * levels);

    scope scratch = {prepared->on};
    const doubles raw =
        weighted_sum_by_level(&scratch, effect->levels, variable, variable, prepared->weights.root, rows);
    if (!isfinite(sum_of_products(prepared->on, raw, (doubles){0}, levels)))
        engine_fail(prepared->on, FEREG_BAD_DATA,
                    "the sum of squares of a slope's variable overflows; rescale it");
    add_companions(prepared, index, number, variable, raw);
    weigh_slope(prepared, effect, shape->has_intercept, variable);
    remove_terms(prepared, effect, slope, intercepts);
    prepared->facts.effects[index].slope_levels += judge_levels(prepared, effect->levels, slope, raw);
    if (earlier > intercepts) {
        remove_terms(prepared, effect, slope, earlier);
        remove_terms(prepared, effect, slope, earlier);
        judge_levels(prepared, effect->levels, slope, raw);
    }
    RUN(prepared->on, gather_doubles, rows, slope->scale, slope->multiplier, slope->multiplier,
        effect->levels.of_row);
    release_scope(&scratch);
}

void pad_last_thread_tile(const prepared_problem *prepared, void *array, size_t size) {
    const int64_t rows = prepared->facts.rows, padding = divide_up(rows, THREAD_TILE) * THREAD_TILE - rows;
    if (array && padding > 0)
        engine_zero(prepared->on, (char *)array + (size_t)rows * size, (size_t)padding * size);
}

static void add_to_matrix(prepared_problem *prepared, const absorbed_effect *effect, bool is_major) {
    sweep_matrix *matrix = &prepared->matrix;
    pad_last_thread_tile(prepared, effect->levels.of_row.at, sizeof(int32_t));
    for (absorbed_term *term = effect->terms; term < effect->terms + effect->term_count; term++) {
        pad_last_thread_tile(prepared, term->multiplier.at, sizeof(double));
        if (is_major) {
            matrix->major[matrix->major_count++] = (major_term){term->multiplier, term->inverse_norm};
        } else if (matrix->entries > INT32_MAX - effect->levels.range) {
            engine_fail(prepared->on, FEREG_BAD_DATA, "the fixed effects have 2^31 parameters or more");
        } else {
            term->first = matrix->entries;
            matrix->minor[matrix->minor_count++] =
                (minor_term){effect->levels.of_row, term->multiplier, term->first, effect->levels.range};
            matrix->entries += effect->levels.range;
        }
    }
}

void find_diagonal(prepared_problem *prepared) {
    const sweep_matrix *matrix = &prepared->matrix;
    if (prepared->inverse_diagonal.at)
        return;
    scope scratch = {prepared->on};
    const doubles inverse = new_doubles(&prepared->weighted_memory, matrix->entries);
    sum_diagonal_step step = {.rows = matrix->rows,
                              .group = matrix->group,
                              .major_count = matrix->major_count,
                              .least_share = prepared->companion_count > 0 ? LEAST_DIAGONAL_SHARE : 0};
    for (int i = 0; i < matrix->major_count; i++)
        step.major[i] = matrix->major[i];
    for (int i = 0; i < matrix->minor_count; i++) {
        step.term = matrix->minor[i];
        /* A slope's norm in a level is 1, and its multiplier at the level's mean is rounding. */
        const bool is_slope = step.term.multiplier.at != prepared->weights.root.at &&
                              i < matrix->minor_count - prepared->companion_count;
        step.noise = is_slope ? SLOPE_NOISE_SHARE : 0;
        step.diagonal = new_accumulator(&scratch, step.term.count, matrix->rows);
        engine_run(prepared->on, STEP_sum_diagonal, &step, matrix->rows, 1);
        RUN(prepared->on, gather_doubles, step.term.count,
            .raw = fold_accumulator(prepared->on, step.diagonal, step.term.count),
            .out = doubles_from(inverse, step.term.first));
        release_scope(&scratch);
    }
    RUN(prepared->on, invert, matrix->entries, inverse);
    prepared->inverse_diagonal = engine_failed(prepared->on) ? (doubles){0} : inverse;
}

void build_matrix(prepared_problem *prepared) {
    const sample_structure *structure = &prepared->structure;
    const device_factor groups = structure->levels[structure->major];
    prepared->matrix = (sweep_matrix){.rows = prepared->facts.rows,
                                      .group = groups.of_row,
                                      .group_start = structure->group_start,
                                      .groups = groups.range,
                                      .thread_tiles = structure->thread_tiles,
                                      .heavy = prepared->matrix.heavy};
    memset(prepared->terms, 0, sizeof prepared->terms);
    prepared->companion_count = 0;
    absorbed_term *unused = prepared->terms;
    for (int i = 0; i < prepared->given->effect_count; i++) {
        const effect_source *shape = &prepared->given->effects[i];
        assert(unused + absorbed_term_count(shape) <= prepared->terms + MAX_ABSORBED_TERMS);
        prepared->effects[i] = (absorbed_effect){.levels = structure->levels[i], .terms = unused};
        prepared->facts.effects[i].slope_levels = 0;
        if (shape->has_intercept)
            add_intercept(prepared, &prepared->effects[i], i == structure->major || shape->slope_count > 0);
        for (int slope = 0; slope < shape->slope_count; slope++)
            add_slope(prepared, i, slope);
        unused += prepared->effects[i].term_count;
        add_to_matrix(prepared, &prepared->effects[i], i == structure->major);
    }
    if (!prepared->is_reweighted)
        find_heavy_hitters(prepared->on, &prepared->matrix);
    for (slope_companion *each = prepared->companions;
         each < prepared->companions + prepared->companion_count; each++)
        add_to_matrix(prepared, &(absorbed_effect){each->levels, 1, &each->term}, false);
    prepared->inverse_diagonal = (doubles){0};
}

bool has_slope_on(const effect_source *shape, const number_source *variable) {
    bool found = false;
    for (int slope = 0; slope < shape->slope_count; slope++)
        found |= same_numbers(&shape->slopes[slope], variable);
    return found;
}

normal_system describe_system(const prepared_problem *prepared) {
    normal_system system = {&prepared->matrix, prepared->weights.root, prepared->inverse_diagonal,
                            .slope_count = 0};
    const effect_source *major = &prepared->given->effects[prepared->structure.major];
    const minor_term *intercept = prepared->matrix.minor;
    for (int i = 0; i < prepared->given->effect_count; i++) {
        const effect_source *shape = &prepared->given->effects[i];
        const absorbed_term *terms = prepared->effects[i].terms;
        if (shape == major)
            continue;
        for (int term = 1; shape->has_intercept && term <= shape->slope_count; term++)
            if (intercept->count > FEW_UNKNOWNS && has_slope_on(major, &shape->slopes[term - 1]))
                system.slopes[system.slope_count++] = (shared_slope){
                    intercept, term, terms[term].on_earlier, terms[term].scale, terms[0].inverse_norm};
        intercept += prepared->effects[i].term_count;
    }
    return system;
}
