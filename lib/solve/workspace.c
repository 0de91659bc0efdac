/* A workspace's life: made from a problem or from another workspace, and given weights. */
#include "base/error.h"
#include "solve/state.h"

#include <assert.h>
#include <stdlib.h>

/* ---- Weights ---- */

/* Stored with a mean of 1, so that float holds the columns whatever the weights' unit. */
static row_weights take_weights(scope *owner, const workspace *space, doubles weights, ints order) {
    const int64_t rows = space->facts.rows;
    if (!weights.at || rows == 0)
        return (row_weights){.sum = (double)rows, .mean = 1};
    row_weights taken = {.root = new_doubles(owner, rows)};
    RUN(space->on, gather_doubles, rows, .raw = weights, .out = taken.root, .order = order);
    taken.sum = sum_of_products(space->on, taken.root, (doubles){0}, rows);
    taken.mean = taken.sum / (double)rows;
    if (!isfinite(taken.mean))
        engine_fail(space->on, FEREG_BAD_DATA, "the sum of the weights overflows; rescale them");
    if (taken.mean == 0)
        engine_fail(space->on, FEREG_BAD_DATA, "no row has any weight");
    RUN(space->on, take_roots, rows, taken.root, taken.mean);
    return taken;
}

static void apply_weights(workspace *space, row_weights weights) {
    space->weights = weights;
    space->facts.weight_sum = weights.sum;
    if (space->facts.rows > 0 && space->given->effect_count > 0 && !engine_failed(space->on))
        build_matrix(space);
}

static void forget_weights(workspace *space) {
    preconditioner_free(space->inverse);
    space->inverse = NULL;
    release_scope(&space->weighted_memory);
}

fereg_status workspace_set_weights(workspace *space, doubles weights, fereg_error *error) {
    assert(space->facts.rows > 0);
    scope scratch = {space->on};
    const row_weights next =
        weights.at ? take_weights(&scratch, space, weights, (ints){0}) : space->given_weights;
    workspace_drop(space, space->residual);
    for (within_column *column = space->columns; column; column = column->next) {
        measure_column(space, column);
        if (!column->dummy.term)
            RUN(space->on, reweigh_column, space->facts.rows, column->values, column->values,
                space->weights.root, next.root);
    }
    forget_weights(space);
    if (weights.at)
        adopt_array(&space->weighted_memory, next.root.at);
    space->is_reweighted = true;
    apply_weights(space, next);
    return engine_check(space->on, error);
}

doubles workspace_given_weights(scope *owner, const workspace *space) {
    const row_weights given = space->given_weights;
    const doubles weights = given.root.at ? new_doubles(owner, space->facts.rows) : given.root;
    if (weights.at)
        RUN(space->on, restore_weights, space->facts.rows, given.root, weights, given.mean);
    return weights;
}

/* ---- Making and freeing ---- */

static workspace *allocate_like(const workspace *model) {
    workspace *space = host_array(model->on, 1, sizeof *space);
    if (space) {
        *space = *model;
        space->memory.on = space->weighted_memory.on = space->dependence_memory.on = model->on;
        space->inverse = NULL;
        space->columns = space->residual = NULL;
    }
    return space;
}

static fereg_status free_on_failure(workspace **made, fereg_status status) {
    if (status != FEREG_OK) {
        workspace_free(*made);
        *made = NULL;
    }
    return status;
}

static workspace *prepare(engine *on, const problem *given, ints dropped) {
    workspace *space = allocate_like(&(workspace){.on = on, .given = given});
    if (!space)
        return NULL;
    scope scratch = {on};
    const doubles weights = given->weights ? new_doubles(&scratch, given->rows) : (doubles){0};
    if (given->weights)
        upload_numbers(on, weights, given->weights, given->rows);
    build_structure(space, weights, dropped);
    space->given_weights = take_weights(&space->memory, space, weights, space->structure.order);
    release_scope(&scratch);
    apply_weights(space, space->given_weights);
    return space;
}

fereg_status workspace_new(engine *on, const problem *given, workspace **made, fereg_error *error) {
    assert(given->rows > 0 && given->rows <= INT32_MAX && given->effect_count <= MAX_ABSORBED_TERMS);
    *made = prepare(on, given, (ints){0});
    return free_on_failure(made, engine_check(on, error));
}

fereg_status workspace_subset(workspace *space, ints excluded, workspace **made, fereg_error *error) {
    const int64_t rows = space->facts.rows, all_rows = space->given->rows;
    scope scratch = {space->on};
    const ints dropped = zero_ints(&scratch, all_rows + 1), flags = new_ints(&scratch, rows + 1);
    RUN(space->on, invert_flags, all_rows, dropped);
    RUN(space->on, flag_excluded, rows, excluded, space->structure.order, flags, dropped);
    const int64_t count = space->facts.excluded + running_total(space->on, flags, rows);
    workspace *subset = *made = prepare(space->on, space->given, dropped);
    release_scope(&scratch);
    if (!subset)
        return engine_check(space->on, error);
    subset->facts.excluded = count;
    subset->facts.singletons -= count;
    return free_on_failure(made, subset->facts.rows > 0
                                     ? workspace_set_dependence(subset, &space->dependent, error)
                                     : engine_check(space->on, error));
}

fereg_status workspace_fork(workspace *space, doubles weights, workspace **made, fereg_error *error) {
    *made = allocate_like(space);
    return free_on_failure(made, *made ? workspace_set_weights(*made, weights, error)
                                       : engine_check(space->on, error));
}

void workspace_free(workspace *space) {
    if (!space)
        return;
    while (space->columns)
        workspace_drop(space, space->columns);
    forget_weights(space);
    release_scope(&space->dependence_memory);
    release_scope(&space->memory);
    free(space);
}

const sample_facts *workspace_facts(const workspace *space) {
    return &space->facts;
}

engine *workspace_engine(const workspace *space) {
    return space->on;
}

size_t workspace_take_peak_bytes(workspace *space) {
    const size_t peak = space->on->peak_used;
    space->on->peak_used = space->on->used;
    return peak;
}
