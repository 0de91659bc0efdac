/* Columns: stored centred, scaled and weighted, and fetched back. */
#include "solve/dummies/dummies.h"

#include <assert.h>
#include <stdlib.h>

/* Loading needs two doubles per row; later come the residual and the solver's vectors for one column. */
static size_t working_bytes(const workspace *space) {
    return 2 * (size_t)space->given->rows * sizeof(double) + bytes_to_solve(space, 1);
}

int64_t workspace_room_for_columns(const workspace *space) {
    const int64_t room = (int64_t)arena_room(space->on) - (int64_t)working_bytes(space);
    return larger(room, 0) / (space->given->rows * (int64_t)sizeof(double));
}

within_column *new_column_without_rows(workspace *space, bool is_float) {
    assert(space->facts.rows > 0);
    within_column *column = host_array(space->on, 1, sizeof *column);
    if (!column)
        return NULL;
    *column = (within_column){.next = space->columns,
                              .memory = {space->on},
                              .values.is_float = is_float,
                              .scale = 1,
                              .facts.converged = true};
    return space->columns = column;
}

void allocate_rows(workspace *space, within_column *column) {
    column->values = new_overflowing_reals(&column->memory, space->facts.rows, column->values.is_float,
                                           working_bytes(space));
}

within_column *new_column(workspace *space, bool is_float) {
    within_column *column = new_column_without_rows(space, is_float);
    if (column)
        allocate_rows(space, column);
    return column;
}

/* The stored values times `factor`, which is 1 unless they must be formed. */
static reals rows_of(scope *owner, const workspace *space, const within_column *column, double factor) {
    if (!column->dummy.term)
        return column->values;
    return as_reals(combine_dummies(owner, space, (within_column *[]){(within_column *)column}, &factor, 1));
}

void workspace_drop(workspace *space, within_column *column) {
    if (!column)
        return;
    within_column **link = &space->columns;
    for (; *link != column; link = &(*link)->next)
        assert(*link);
    *link = column->next;
    space->residual = column == space->residual ? NULL : space->residual;
    leave_term(column);
    release_scope(&column->memory);
    free(column);
}

/* Stores raw[order], by way of `ordered`, which is `raw` where there is no order. Nothing here waits for the
 * back end, so one column is copied while the next is filled. */
static void store_in_order(workspace *space, within_column *column, doubles raw, ints order, doubles ordered,
                           bool centres) {
    engine *on = space->on;
    const int64_t rows = space->facts.rows;
    const doubles root = space->weights.root;
    column->moments = new_doubles(&column->memory, MOMENTS);
    scope scratch = {on};
    const tally distances = new_tally(&scratch, 2, walks_over(rows)),
                squares = new_tally(&scratch, 2, walks_over(rows));
    RUN(on, sum_distances, walks_over(rows), raw, ordered, root, order, distances, rows);
    RUN(on, choose_scale, 1, ordered, fold_tally(on, distances, 2), column->moments, rows, centres);
    RUN(on, store_column, walks_over(rows), ordered, root, column->moments, column->values, squares, rows);
    RUN(on, gather_doubles, 2, .raw = fold_tally(on, squares, 2),
        .out = doubles_from(column->moments, MOMENT_CENTRED_SQUARES));
    release_scope(&scratch);
}

void store_values(workspace *space, within_column *column, doubles values, bool centres) {
    store_in_order(space, column, values, (ints){0}, values, centres);
}

fereg_status workspace_store(workspace *space, doubles values, fereg_precision precision,
                             within_column **stored, fereg_error *error) {
    *stored = new_column(space, precision == FEREG_SINGLE);
    if (*stored) {
        store_values(space, *stored, values, space->given->has_constant);
        measure_column(space, *stored);
    }
    return engine_check(space->on, error);
}

fereg_status workspace_load(workspace *space, const number_source *source, fereg_precision precision,
                            within_column **loaded, fereg_error *error) {
    within_column *column = *loaded = new_column(space, precision == FEREG_SINGLE);
    if (!column)
        return engine_check(space->on, error);
    scope scratch = {space->on};
    const ints order = space->structure.order;
    const doubles ordered =
        column->values.is_float ? new_doubles(&scratch, space->facts.rows) : (doubles){column->values.at};
    doubles raw = order.at ? (doubles){0} : ordered;
    if (source) {
        raw = borrow_numbers(&scratch, source, space->given->rows, raw);
    } else {
        raw = order.at ? new_doubles(&scratch, space->given->rows) : raw;
        RUN(space->on, fill_doubles, space->given->rows, raw, 1);
    }
    store_in_order(space, column, raw, order, order.at ? ordered : raw, source && space->given->has_constant);
    release_scope(&scratch);
    return engine_check(space->on, error);
}

fereg_status workspace_copy(workspace *space, const workspace *from, within_column *column,
                            within_column **copy, fereg_error *error) {
    assert(from->facts.rows == space->facts.rows && from->structure.order.at == space->structure.order.at);
    measure_column(from, column);
    within_column *made = *copy = new_column(space, column->values.is_float);
    if (!made)
        return engine_check(space->on, error);
    const double factor = /* a dummy has not been scaled to suit float */
        column->dummy.term ? sqrt((double)space->facts.rows) / column->loaded_norm : 1;
    made->scale = column->scale * factor;
    made->loaded_norm = column->loaded_norm * factor;
    made->facts = column->facts;
    made->facts.product_error = 0;
    scope scratch = {space->on};
    RUN(space->on, reweigh_column, space->facts.rows, rows_of(&scratch, from, column, factor), made->values,
        from->weights.root, space->weights.root);
    release_scope(&scratch);
    return engine_check(space->on, error);
}

void workspace_add(workspace *space, within_column *column, doubles change) {
    assert(!column->dummy.term);
    measure_column(space, column);
    RUN(space->on, add_to_column, space->facts.rows, column->values, change, space->weights.root,
        column->scale);
}

void workspace_read(const workspace *space, within_column *column, doubles values) {
    measure_column(space, column);
    scope scratch = {space->on};
    RUN(space->on, restore_column, space->facts.rows, rows_of(&scratch, space, column, 1),
        space->weights.root, values, .unit = 1 / column->scale);
    release_scope(&scratch);
}

const column_facts *workspace_column_facts(const within_column *column) {
    return &column->facts;
}

void measure_column(const workspace *space, within_column *column) {
    if (!column->moments.at)
        return;
    double moments[MOMENTS];
    engine_download(space->on, moments, column->moments.at, sizeof moments);
    release_array(&column->memory, column->moments.at);
    column->moments = (doubles){0};
    column->scale = moments[MOMENT_SCALE];
    column->loaded_norm = sqrt(moments[MOMENT_STORED_SQUARES]);
    column->facts = (column_facts){.mean = moments[MOMENT_MEAN],
                                   .centred_ss = moments[MOMENT_CENTRED_SQUARES] / column->scale *
                                                 (space->weights.mean / column->scale),
                                   .converged = true};
}

/* As wide as memory allows, and even, so that the last block is not a sliver. */
int block_width(workspace *space, int count) {
    int width = (int)smaller(count, BLOCK_COLUMNS);
    const size_t wanted = bytes_to_solve(space, width);
    const size_t room = wanted <= space->on->held - space->on->used ? wanted : arena_room(space->on);
    while (width > 1 && bytes_to_solve(space, width) > room)
        width--;
    return (int)divide_up(count, divide_up(count, width));
}

fereg_status workspace_fetch(workspace *space, const within_column *column, double *values,
                             fereg_error *error) {
    scope scratch = {space->on};
    const within_column *fetched = column ? column : space->residual;
    assert(fetched && !fetched->moments.at);
    const doubles out = new_doubles(&scratch, space->given->rows);
    if (space->facts.rows < space->given->rows)
        RUN(space->on, fill_doubles, space->given->rows, out, NAN);
    RUN(space->on, restore_column, space->facts.rows, rows_of(&scratch, space, fetched, 1),
        space->weights.root, out, space->structure.order, .unit = 1 / fetched->scale);
    engine_download(space->on, values, out.at, (size_t)space->given->rows * sizeof *values);
    release_scope(&scratch);
    return engine_check(space->on, error);
}
