/* Leaving out cluster g is a downdate of the fit, whose effect is (I - H_gg)^-1 e_g by the identity of
 * Sherman, Morrison and Woodbury (MacKinnon, Nielsen and Webb, 2023, Journal of Applied Econometrics 38). The
 * blocks H_gg have eigenvalues from 0 to 1, and their traces add up to the rank of H. So with many clusters
 * nearly all are tiny, and the series
 *
 *     (I - H_gg)^-1 e_g = e_g + H_gg e_g + H_gg^2 e_g + ...
 *
 * needs two or three terms. A term of all clusters' series takes a few passes over the rows.
 *
 * The series cannot show that a refit is singular, since e_g has no part along an eigenvector whose value is
 * 1. But a random *probe* has a part of about 1 along every direction. A cluster's series is complete when
 * the same power of H_gg has shrunk its probe to nothing. */
#include "solve/cluster_blocks.h"

#include "solve/device_matrix.h"
#include "solve/state.h"

/* Of the norm of a cluster's probe. It is also about the chance that a singular refit goes unnoticed. */
#define PROBE_TOLERANCE 1e-11

/* ---- The effects' roles ---- */

static bool lies_within(const prepared_problem *prepared, int inner, int outer) {
    return is_nested(prepared->on, prepared->structure.levels[inner], prepared->structure.levels[outer],
                     prepared->facts.rows);
}

static bool groups_another(const prepared_problem *prepared, int effect, uint32_t others) {
    const effect_source *shapes = prepared->given->effects;
    for (int i = 0; shapes[effect].slope_count == 0 && i < prepared->given->effect_count; i++)
        if (i != effect && others >> i & 1 && shapes[i].has_intercept && lies_within(prepared, i, effect))
            return true;
    return false;
}

static bool are_nested(const prepared_problem *prepared, uint32_t effects) {
    for (int i = 0; i < prepared->given->effect_count; i++)
        if (effects >> i & 1 && !prepared->facts.effects[i].nested)
            return false;
    return true;
}

effect_roles prepared_effect_roles(const prepared_problem *prepared) {
    const int count = prepared->given->effect_count, major = prepared->structure.major;
    uint32_t needed = ~0U;
    for (int i = 0; i < count && !are_nested(prepared, needed); i++)
        if (i != major && groups_another(prepared, i, needed))
            needed &= ~(1U << i);
    effect_roles roles = {.exact = {major}};
    if (are_nested(prepared, needed))
        return roles;
    roles.exact_count = prepared->facts.effects[major].nested;
    for (int i = 0; i < count; i++) {
        const bool nested = prepared->facts.effects[i].nested;
        if (!(needed >> i & 1) || (nested && i == major))
            continue;
        if (nested && roles.exact_count == 1 && lies_within(prepared, major, i)) {
            roles.exact[roles.exact_count++] = i;
            continue;
        }
        roles.small |= 1U << i;
        roles.size += parameter_count(&prepared->effects[i]);
        roles.holds_nested |= nested;
    }
    roles.size = prepared->companion_count > 0 ? INT32_MAX : roles.size;
    return roles;
}

/* ---- Opening ---- */

static void remove_effect(engine *on, const exact_effect *effect, doubles values, int64_t rows) {
    scope scratch = {on};
    for (const major_term *term = effect->terms; term < effect->terms + effect->count; term++) {
        const doubles parts = sum_by_level(&scratch, effect->groups, values, term->multiplier, rows);
        RUN(on, gather_doubles, effect->groups.range, parts, term->inverse_norm, .out = parts);
        RUN(on, subtract_term, rows, effect->groups.of_row, parts, term->multiplier, values);
        release_scope(&scratch);
    }
}

static void remove_exact_effects(const cluster_blocks *blocks, doubles values) {
    for (int i = 0; i < blocks->exact_count; i++)
        remove_effect(blocks->memory.on, &blocks->exact[i], values, blocks->small.rows);
}

/* Gram-Schmidt against the major effect keeps each term within its own levels, since they hold whole
 * groups. */
static void add_exact_effect(cluster_blocks *blocks, const absorbed_effect *effect) {
    scope *memory = &blocks->memory;
    const int64_t rows = blocks->small.rows;
    exact_effect *made = &blocks->exact[blocks->exact_count++];
    made->groups = effect->levels;
    for (const absorbed_term *term = effect->terms; term < effect->terms + effect->term_count; term++) {
        const doubles left = copy_doubles(memory, term->multiplier, rows);
        const doubles before = sum_by_level(memory, effect->levels, left, left, rows);
        remove_exact_effects(blocks, left);
        const doubles norms = sum_by_level(memory, effect->levels, left, left, rows);
        RUN(memory->on, invert_what_is_left, effect->levels.range, norms, before);
        made->terms[made->count++] = (major_term){left, norms};
    }
}

static void invert_small_effects(cluster_blocks *blocks) {
    scope scratch = {blocks->memory.on};
    exact_cells cells[MOST_EXACT_EFFECTS];
    for (int i = 0; i < blocks->exact_count; i++)
        sum_cells(&scratch, &blocks->small, &blocks->exact[i], &cells[i]);
    blocks->inverse =
        invert_minor_products(&blocks->memory, &blocks->small, blocks->exact, cells, blocks->exact_count);
    release_scope(&scratch);
}

fereg_status open_cluster_blocks(cluster_blocks *blocks, prepared_problem *prepared, effect_roles roles,
                                 regressor_basis regressors, fereg_error *error) {
    *blocks = (cluster_blocks){{prepared->on},
                               prepared,
                               prepared_clusters(prepared, 0),
                               regressors,
                               .small.rows = prepared->facts.rows};
    blocks->recipe = upload_array(&blocks->memory, regressors.recipe,
                                  (int64_t)(regressors.count - 1) * regressors.stride + regressors.count);
    if (roles.exact_count > 0)
        blocks->exact[blocks->exact_count++] = major_effect(&prepared->matrix);
    if (roles.exact_count > 1)
        add_exact_effect(blocks, &prepared->effects[roles.exact[1]]);
    for (int i = 0; i < prepared->given->effect_count; i++) {
        const absorbed_effect *effect = &prepared->effects[i];
        for (int t = 0; roles.small >> i & 1 && t < effect->term_count; t++)
            add_minor_term(&blocks->small, (minor_term){effect->levels.of_row, effect->terms[t].multiplier,
                                                        .count = effect->levels.range});
    }
    if (roles.small)
        invert_small_effects(blocks);
    blocks->cells = find_cells(&blocks->memory, &blocks->small, blocks->clusters);
    return engine_check(prepared->on, error);
}

/* ---- Sums within clusters ---- */

static int64_t coordinate_count(const cluster_blocks *blocks) {
    return (int64_t)blocks->regressors.count * blocks->clusters.range;
}

/* Adds Q_g' u_g to each cluster's entries of `sums`. */
static void add_on_regressors(const cluster_blocks *blocks, const within_column *column, doubles sums) {
    const regressor_basis *basis = &blocks->regressors;
    scope scratch = {blocks->memory.on};
    const doubles scores =
        prepared_scores(&scratch, blocks->prepared, basis->columns, basis->count, column, blocks->clusters);
    RUN_2D(scratch.on, combine_rows, blocks->clusters.range, basis->count, blocks->recipe, basis->stride, 1,
           scores, basis->count, sums, blocks->clusters.range);
    release_scope(&scratch);
}

/* The entries of D_g' u_g for one term. */
static doubles sum_in_cells(scope *owner, const cluster_blocks *blocks, int term, doubles values) {
    return sum_by_level(owner, blocks->cells.of[term].of_row, values, blocks->small.terms[term].multiplier,
                        blocks->small.rows);
}

int64_t count_cluster_sums(const cluster_blocks *blocks) {
    int64_t entries = coordinate_count(blocks);
    for (int k = 0; k < blocks->small.count; k++)
        entries += blocks->cells.of[k].of_row.range;
    return entries;
}

/* A stored row has the root of its weight over the mean weight. */
sparse_sums sum_within_clusters(scope *owner, const cluster_blocks *blocks, const within_column *column) {
    const int32_t clusters = blocks->clusters.range, entries = (int32_t)count_cluster_sums(blocks);
    const sparse_sums made = {clusters,
                              blocks->regressors.count + (int32_t)blocks->small.size,
                              entries,
                              zero_ints(owner, (int64_t)clusters + 1),
                              new_ints(owner, entries),
                              new_ints(owner, entries),
                              new_doubles(owner, entries)};
    scope scratch = {owner->on};
    list_cluster_sums_step step = {made, blocks->regressors.count, blocks->small.count,
                                   sqrt(blocks->prepared->weights.mean) / column->scale,
                                   .on_regressors = zero_doubles(&scratch, coordinate_count(blocks))};
    add_on_regressors(blocks, column, step.on_regressors);
    for (int k = 0; k < step.terms; k++) {
        step.on_cells[k] = sum_in_cells(&scratch, blocks, k, (doubles){column->values.at});
        step.cells[k] = blocks->cells.of[k].cells;
    }
    engine_run(owner->on, STEP_list_cluster_sums, &step, clusters, 1);
    release_scope(&scratch);
    return made;
}

/* ---- The series ---- */

/* Replaces each u_g by M D_g S^- D_g' u_g. */
static void project_on_small_effects(const cluster_blocks *blocks, doubles values) {
    const minor_columns *small = &blocks->small;
    scope scratch = {blocks->memory.on};
    doubles sums[MAX_TERMS];
    for (int k = 0; k < small->count; k++)
        sums[k] = sum_in_cells(&scratch, blocks, k, values);
    engine_zero(scratch.on, values.at, (size_t)small->rows * sizeof(double));
    for (int k = 0; k < small->count; k++) {
        const grouped_term *own = &blocks->cells.of[k];
        const doubles solved = zero_doubles(&scratch, own->of_row.range);
        for (int l = 0; l < small->count; l++)
            RUN(scratch.on, solve_cells, own->of_row.range, own->cells, blocks->cells.of[l].cells, sums[l],
                .inverse = blocks->inverse, solved, small->size);
        RUN(scratch.on, add_looked_up, small->rows, values, 1, small->terms[k].multiplier, .table = solved,
            .column = own->of_row.of_row);
    }
    release_scope(&scratch);
    remove_exact_effects(blocks, values);
}

/* Adds Q_g times each cluster's coordinates. A dummy has no rows, and a float needs converting. */
static void add_from_regressors(const cluster_blocks *blocks, doubles coordinates, doubles values) {
    const prepared_problem *prepared = blocks->prepared;
    const regressor_basis *basis = &blocks->regressors;
    const int64_t clusters = blocks->clusters.range, rows = prepared->facts.rows;
    scope scratch = {prepared->on};
    const doubles coefficients = zero_doubles(&scratch, coordinate_count(blocks)),
                  regressor = new_doubles(&scratch, rows);
    RUN_2D(scratch.on, combine_rows, clusters, basis->count, blocks->recipe, 1, basis->stride, coordinates,
           basis->count, coefficients, clusters);
    for (int j = 0; j < basis->count; j++) {
        prepared_read(prepared, basis->columns[j], regressor);
        RUN(scratch.on, add_looked_up, rows, values, 1, regressor, prepared->weights.root,
            doubles_from(coefficients, j * clusters), .column = blocks->clusters.of_row);
    }
    release_scope(&scratch);
}

/* Replaces each u_g by H_gg u_g. */
static void multiply_by_blocks(const cluster_blocks *blocks, const within_column *column) {
    scope scratch = {blocks->memory.on};
    const doubles values = {column->values.at},
                  coordinates = zero_doubles(&scratch, coordinate_count(blocks));
    add_on_regressors(blocks, column, coordinates);
    project_on_small_effects(blocks, values);
    add_from_regressors(blocks, coordinates, values);
    release_scope(&scratch);
}

/* Lists the clusters in which something is left of the probe. `is_complete` gets 0 for them, and else 1. */
static ints find_incomplete(scope *owner, const cluster_blocks *blocks, doubles probe, doubles is_complete,
                            int32_t *count) {
    const int64_t clusters = blocks->clusters.range;
    const ints flags = new_ints(owner, clusters + 1);
    RUN(owner->on, judge_probe, clusters,
        sum_by_level(owner, blocks->clusters, probe, probe, blocks->small.rows),
        PROBE_TOLERANCE * PROBE_TOLERANCE, flags, is_complete);
    return flagged_rows(owner, flags, clusters, count);
}

/* The series stops once it has cost as much as it would to refit the clusters that are left, so the whole
 * never takes much over twice as long as it must. A refit costs one term and more for many regressors. */
static ints sum_series(scope *owner, const cluster_blocks *blocks, within_column *term, within_column *probe,
                       doubles changes, doubles is_complete, int32_t *left_count) {
    const int64_t terms_per_refit = 1 + blocks->regressors.count / BLOCK_COLUMNS;
    const doubles probe_values = {probe->values.at};
    RUN(owner->on, draw_probe, blocks->small.rows, probe_values);
    engine_copy(owner->on, term->values.at, prepared_residual(blocks->prepared)->values.at,
                (size_t)blocks->small.rows * sizeof(double));
    for (int64_t terms = 1;; terms++) {
        add_on_regressors(blocks, term, changes);
        multiply_by_blocks(blocks, probe);
        scope scratch = {owner->on};
        const ints left = find_incomplete(&scratch, blocks, probe_values, is_complete, left_count);
        const bool stops = *left_count * terms_per_refit < terms;
        if (stops)
            adopt_array(owner, left.at);
        release_scope(&scratch);
        if (stops)
            return left;
        multiply_by_blocks(blocks, term);
    }
}

ints sum_changes_without_clusters(scope *owner, const cluster_blocks *blocks, double *products,
                                  int32_t *left_count) {
    prepared_problem *prepared = blocks->prepared;
    const int64_t clusters = blocks->clusters.range;
    scope scratch = {owner->on};
    const doubles changes = zero_doubles(&scratch, coordinate_count(blocks)),
                  is_complete = new_doubles(&scratch, clusters);
    within_column *term = new_column(prepared, false), *probe = new_column(prepared, false);
    *left_count = 0;
    const ints left =
        term && probe ? sum_series(owner, blocks, term, probe, changes, is_complete, left_count) : (ints){0};
    prepared_drop(prepared, term);
    prepared_drop(prepared, probe);
    const int count = blocks->regressors.count;
    const device_matrix by_cluster = as_device_matrix(changes, count, (int32_t)clusters);
    algebra memory = {.pool = owner->on->context->pool};
    add_multiple((matrix){products, count, count, count}, 1,
                 row_products(&memory, owner->on, by_cluster, by_cluster, is_complete));
    end_algebra(owner->on, &memory);
    release_scope(&scratch);
    return left;
}
