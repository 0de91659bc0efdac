/* Makes and frees prepared problems, and gives them weights.
 *
 * A prepared problem's structure, which is the order of its rows and their levels, is made once. Its
 * weights can be set again from an array on the back end, and the slopes, the diagonal and the
 * preconditioner then follow them. A weight of 0 masks a row. A *fork* has other weights and columns on
 * the same structure. What the effects span does not depend on the weights, so a column that was demeaned
 * under the last weights is a warm start for the next.
 *
 * prepared.h has the calls for a plain fit, and on_device.h those for methods that solve many times. */
#include "base/error.h"
#include "solve/state.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

/* ---- Weights ---- */

/* Stored with a mean of 1, so that float holds the columns whatever the weights' unit. */
static row_weights take_weights(scope *owner, const prepared_problem *prepared, doubles weights, ints order) {
    const int64_t rows = prepared->facts.rows;
    if (!weights.at || rows == 0)
        return (row_weights){.sum = (double)rows, .mean = 1};
    row_weights taken = {.root = new_doubles(owner, rows)};
    const doubles ordered = order.at ? taken.root : weights;
    if (order.at)
        RUN(prepared->on, gather_doubles, rows, .raw = weights, .out = ordered, .order = order);
    taken.sum = sum_of_products(prepared->on, ordered, (doubles){0}, rows);
    taken.mean = taken.sum / (double)rows;
    if (!isfinite(taken.mean))
        engine_fail(prepared->on, FEREG_BAD_DATA, "the sum of the weights overflows; rescale them");
    if (taken.mean == 0)
        engine_fail(prepared->on, FEREG_BAD_DATA, "no row has any weight");
    RUN(prepared->on, take_roots, rows, ordered, taken.root, taken.mean);
    return taken;
}

static void apply_weights(prepared_problem *prepared, row_weights weights) {
    prepared->weights = weights;
    prepared->facts.weight_sum = weights.sum;
    if (prepared->facts.rows > 0 && prepared->given->effect_count > 0 && !engine_failed(prepared->on))
        build_matrix(prepared);
}

static void forget_weights(prepared_problem *prepared) {
    preconditioner_free(prepared->inverse);
    prepared->inverse = NULL;
    prepared->leverage = (doubles){0};
    release_scope(&prepared->weighted_memory);
}

fereg_status prepared_set_weights(prepared_problem *prepared, doubles weights, fereg_error *error) {
    assert(prepared->facts.rows > 0);
    scope scratch = {prepared->on};
    const row_weights next =
        weights.at ? take_weights(&scratch, prepared, weights, (ints){0}) : prepared->given_weights;
    prepared_drop(prepared, prepared->residual);
    for (within_column *column = prepared->columns; column; column = column->next) {
        measure_column(prepared, column);
        if (!column->dummy.term)
            RUN(prepared->on, reweigh_column, prepared->facts.rows, column->values, column->values,
                prepared->weights.root, next.root);
    }
    forget_weights(prepared);
    if (weights.at)
        adopt_array(&prepared->weighted_memory, next.root.at);
    prepared->is_reweighted = true;
    apply_weights(prepared, next);
    return engine_check(prepared->on, error);
}

static doubles restored(scope *owner, const prepared_problem *prepared, row_weights stored) {
    const doubles weights = stored.root.at ? new_doubles(owner, prepared->facts.rows) : stored.root;
    if (weights.at)
        RUN(prepared->on, restore_weights, prepared->facts.rows, stored.root, weights, stored.mean);
    return weights;
}

doubles prepared_given_weights(scope *owner, const prepared_problem *prepared) {
    return restored(owner, prepared, prepared->given_weights);
}

doubles prepared_weights(scope *owner, const prepared_problem *prepared) {
    return restored(owner, prepared, prepared->weights);
}

/* ---- Making and freeing ---- */

static prepared_problem *allocate_like(const prepared_problem *model) {
    prepared_problem *prepared = host_array(model->on, 1, sizeof *prepared);
    if (prepared) {
        *prepared = *model;
        prepared->memory.on = prepared->weighted_memory.on = prepared->dependence_memory.on = model->on;
        prepared->inverse = NULL;
        prepared->columns = prepared->residual = NULL;
    }
    return prepared;
}

static fereg_status free_on_failure(prepared_problem **made, fereg_status status) {
    if (status != FEREG_OK) {
        prepared_free(*made);
        *made = NULL;
    }
    return status;
}

/* The levels are those of `facts.rows` rows so far, which lie in the problem by `order`. */
static void prepare(prepared_problem *prepared, ints order, ints dropped) {
    const problem *given = prepared->given;
    sample_structure *structure = &prepared->structure;
    scope scratch = {prepared->on};
    structure->order = order;
    const doubles weights =
        given->weights ? prepared_upload(&scratch, prepared, given->weights) : (doubles){0};
    build_structure(prepared, weights, dropped);
    prepared->given_weights = take_weights(&prepared->memory, prepared, weights, structure->order);
    release_scope(&scratch);
    if (order.at)
        RUN(prepared->on, gather_ints, prepared->facts.rows, order, structure->order, structure->order);
    apply_weights(prepared, prepared->given_weights);
}

fereg_status prepared_new(engine *on, const problem *given, prepared_problem **made, fereg_error *error) {
    assert(given->rows > 0 && given->rows <= INT32_MAX && given->effect_count <= MAX_ABSORBED_TERMS);
    prepared_problem *whole = *made =
        allocate_like(&(prepared_problem){.on = on, .given = given, .facts.rows = given->rows});
    for (int i = 0; whole && i < given->effect_count; i++)
        whole->structure.levels[i] = upload_factor(&whole->memory, &given->effects[i].factor, given->rows);
    if (whole)
        prepare(whole, (ints){0}, (ints){0});
    return free_on_failure(made, engine_check(on, error));
}

static ints list_excluded(scope *owner, const prepared_problem *from, ints excluded) {
    const ints all = from->excluded.at ? gathered(owner, from->excluded, (ints){0}, from->given->rows)
                                       : zero_ints(owner, from->given->rows);
    if (from->structure.order.at)
        RUN(from->on, scatter_ints, from->facts.rows, from->structure.order, excluded, all);
    else
        RUN(from->on, gather_ints, from->facts.rows, .values = excluded, .out = all);
    return all;
}

ints prepared_excluded(const prepared_problem *prepared) {
    return prepared->excluded;
}

/* It starts from the levels of `prepared`, which are on the back end and sorted. As rows are dropped, it gets
 * arrays of its own. */
fereg_status prepared_subset(prepared_problem *prepared, ints excluded, prepared_problem **made,
                             fereg_error *error) {
    const int64_t rows = prepared->facts.rows;
    prepared_problem *subset = *made =
        allocate_like(&(prepared_problem){.on = prepared->on, .given = prepared->given, .facts.rows = rows});
    if (!subset)
        return engine_check(prepared->on, error);
    memcpy(subset->structure.levels, prepared->structure.levels, sizeof subset->structure.levels);
    scope scratch = {prepared->on};
    const ints dropped = new_ints(&scratch, rows + 1), flags = new_ints(&scratch, rows + 1);
    RUN(prepared->on, flag_excluded, rows, excluded, flags, dropped);
    const int64_t count = prepared->facts.excluded + running_total(prepared->on, flags, rows);
    release_array(&scratch, flags.at);
    prepare(subset, prepared->structure.order, dropped);
    release_scope(&scratch);
    subset->excluded = list_excluded(&subset->memory, prepared, excluded);
    subset->facts.excluded = count;
    subset->facts.singletons -= count;
    return free_on_failure(made, subset->facts.rows > 0
                                     ? prepared_set_dependence(subset, &prepared->dependent, error)
                                     : engine_check(prepared->on, error));
}

fereg_status prepared_fork(prepared_problem *prepared, doubles weights, prepared_problem **made,
                           fereg_error *error) {
    *made = allocate_like(prepared);
    if (*made && !prepared->origin)
        (*made)->origin = prepared;
    return free_on_failure(made, *made ? prepared_set_weights(*made, weights, error)
                                       : engine_check(prepared->on, error));
}

void prepared_free(prepared_problem *prepared) {
    if (!prepared)
        return;
    while (prepared->columns)
        prepared_drop(prepared, prepared->columns);
    forget_weights(prepared);
    release_scope(&prepared->dependence_memory);
    release_scope(&prepared->memory);
    free(prepared);
}

const sample_facts *prepared_facts(const prepared_problem *prepared) {
    return &prepared->facts;
}

engine *prepared_engine(const prepared_problem *prepared) {
    return prepared->on;
}

size_t prepared_take_peak_bytes(prepared_problem *prepared) {
    const size_t peak = prepared->on->peak_used;
    prepared->on->peak_used = prepared->on->used;
    return peak;
}
