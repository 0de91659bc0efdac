/* Stores columns on the back end, and fetches them again. A column x is stored as
 *
 *     (x - its mean) * scale * the root of the weight
 *
 * in the order of the sorted rows. The weighted problem is then an unweighted one. The column is centred
 * and scaled in double before it is rounded to its stored type, so that a large mean or an odd unit costs
 * a float no digits.
 *
 * That would send a float column to a GPU in twice the bytes that it keeps. So where an effect will take out
 * any constant, the host subtracts a typical value in place of the mean, and rounds the column itself. */
#include "device/narrowing.h"
#include "solve/dummies/dummies.h"

#include <assert.h>
#include <stdlib.h>

/* Loading needs two doubles per row; later come the residual and the solver's vectors for one column. */
static size_t working_bytes(const prepared_problem *prepared) {
    return 2 * (size_t)prepared->given->rows * sizeof(double) + bytes_to_solve(prepared, 1);
}

int64_t prepared_room_for_columns(const prepared_problem *prepared) {
    const int64_t room = (int64_t)arena_room(prepared->on) - (int64_t)working_bytes(prepared);
    return larger(room, 0) / (prepared->given->rows * (int64_t)sizeof(double));
}

within_column *new_column_without_rows(prepared_problem *prepared, bool is_float) {
    assert(prepared->facts.rows > 0);
    within_column *column = host_array(prepared->on, 1, sizeof *column);
    if (!column)
        return NULL;
    *column = (within_column){.next = prepared->columns,
                              .memory = {prepared->on},
                              .values.is_float = is_float,
                              .scale = 1,
                              .facts.converged = true};
    return prepared->columns = column;
}

void allocate_rows(prepared_problem *prepared, within_column *column) {
    column->values = new_overflowing_reals(&column->memory, prepared->facts.rows, column->values.is_float,
                                           working_bytes(prepared));
}

within_column *new_column(prepared_problem *prepared, bool is_float) {
    within_column *column = new_column_without_rows(prepared, is_float);
    if (column)
        allocate_rows(prepared, column);
    return column;
}

within_column *new_zero_column(prepared_problem *prepared, bool is_float) {
    within_column *column = new_column(prepared, is_float);
    if (column)
        engine_zero(prepared->on, column->values.at,
                    (size_t)prepared->facts.rows * (is_float ? sizeof(float) : sizeof(double)));
    return column;
}

/* The stored values times `factor`, which is 1 unless they must be formed. */
static reals rows_of(scope *owner, const prepared_problem *prepared, const within_column *column,
                     double factor) {
    if (!column->dummy.term)
        return column->values;
    return as_reals(
        combine_dummies(owner, prepared, (within_column *[]){(within_column *)column}, &factor, 1));
}

void prepared_drop(prepared_problem *prepared, within_column *column) {
    if (!column)
        return;
    within_column **link = &prepared->columns;
    for (; *link != column; link = &(*link)->next)
        assert(*link);
    *link = column->next;
    prepared->residual = column == prepared->residual ? NULL : prepared->residual;
    leave_term(column);
    release_scope(&column->memory);
    free(column);
}

#define THE_MEAN NAN /* as a shift */

/* Stores raw[order] less `shift`, by way of `ordered`, which is `raw` where there is no order. Nothing here
 * waits for the back end, so one column is copied while the next is filled. */
static void store_in_order(prepared_problem *prepared, within_column *column, doubles raw, ints order,
                           doubles ordered, double shift) {
    engine *on = prepared->on;
    const int64_t rows = prepared->facts.rows;
    const doubles root = prepared->weights.root;
    column->moments = new_doubles(&column->memory, MOMENTS);
    scope scratch = {on};
    const accumulator distances = new_accumulator(&scratch, 2, walks_over(rows)),
                      squares = new_accumulator(&scratch, 2, walks_over(rows));
    RUN(on, sum_distances, walks_over(rows), raw, ordered, root, order, distances, rows);
    RUN(on, choose_scale, 1, ordered, fold_accumulator(on, distances, 2), column->moments, rows, shift);
    RUN(on, store_column, walks_over(rows), ordered, root, column->moments, column->values, squares, rows);
    RUN(on, gather_doubles, 2, .raw = fold_accumulator(on, squares, 2),
        .out = doubles_from(column->moments, MOMENT_CENTRED_SQUARES));
    release_scope(&scratch);
}

void store_values(prepared_problem *prepared, within_column *column, doubles values, bool centres) {
    store_in_order(prepared, column, values, (ints){0}, values, centres ? THE_MEAN : 0);
}

static fereg_status store_new(prepared_problem *prepared, doubles values, fereg_precision precision,
                              bool centres, within_column **stored, fereg_error *error) {
    *stored = new_column(prepared, precision == FEREG_SINGLE);
    if (*stored) {
        store_values(prepared, *stored, values, centres);
        measure_column(prepared, *stored);
    }
    return engine_check(prepared->on, error);
}

fereg_status prepared_store(prepared_problem *prepared, doubles values, fereg_precision precision,
                            within_column **stored, fereg_error *error) {
    return store_new(prepared, values, precision, prepared->given->has_constant, stored, error);
}

fereg_status prepared_store_uncentred(prepared_problem *prepared, doubles values, fereg_precision precision,
                                      within_column **stored, fereg_error *error) {
    return store_new(prepared, values, precision, false, stored, error);
}

/* Weights would round the floats a second time. They, or many dropped rows, could also leave the rows that
 * count far from a typical value. */
static bool host_may_round(const prepared_problem *prepared, const within_column *column) {
    const problem *given = prepared->given;
    return column->values.is_float && prepared->on->calls.device == FEREG_DEVICE_GPU &&
           absorbs_constant(given) && !prepared->weights.root.at &&
           10 * prepared->facts.rows >= 9 * given->rows;
}

/* Gives the values in the problem's order, in `room` unless that is absent, and sets the shift for them. */
static doubles bring_values(scope *owner, const prepared_problem *prepared, const within_column *column,
                            const number_source *source, doubles room, double *shift) {
    const int64_t rows = prepared->given->rows;
    *shift = source && prepared->given->has_constant ? THE_MEAN : 0;
    if (source && (!host_may_round(prepared, column) || is_resident(prepared->on, source)))
        return borrow_numbers(owner, source, rows, room);
    const doubles values = room.at ? room : new_doubles(owner, rows);
    const double typical = source ? typical_value(source, rows) : 0;
    if (!source)
        RUN(prepared->on, fill_doubles, rows, values, 1);
    else if (upload_as_floats(prepared->on, values, source, rows, typical))
        *shift = typical;
    else
        upload_numbers(prepared->on, values, source, rows);
    return values;
}

fereg_status prepared_load(prepared_problem *prepared, const number_source *source, fereg_precision precision,
                           within_column **loaded, fereg_error *error) {
    within_column *column = *loaded = new_column(prepared, precision == FEREG_SINGLE);
    if (!column)
        return engine_check(prepared->on, error);
    scope scratch = {prepared->on};
    const ints order = prepared->structure.order;
    const doubles ordered =
        column->values.is_float ? new_doubles(&scratch, prepared->facts.rows) : (doubles){column->values.at};
    double shift = 0;
    const doubles raw =
        bring_values(&scratch, prepared, column, source, order.at ? (doubles){0} : ordered, &shift);
    store_in_order(prepared, column, raw, order, order.at ? ordered : raw, shift);
    release_scope(&scratch);
    return engine_check(prepared->on, error);
}

fereg_status prepared_copy(prepared_problem *prepared, const prepared_problem *from, within_column *column,
                           within_column **copy, fereg_error *error) {
    assert(from->facts.rows == prepared->facts.rows &&
           from->structure.order.at == prepared->structure.order.at);
    measure_column(from, column);
    within_column *made = *copy = new_column(prepared, column->values.is_float);
    if (!made)
        return engine_check(prepared->on, error);
    const double factor = /* a dummy has not been scaled to suit float */
        column->dummy.term ? sqrt((double)prepared->facts.rows) / column->loaded_norm : 1;
    made->scale = column->scale * factor;
    made->loaded_norm = column->loaded_norm * factor;
    made->facts = column->facts;
    made->facts.product_error = 0;
    scope scratch = {prepared->on};
    RUN(prepared->on, reweigh_column, prepared->facts.rows, rows_of(&scratch, from, column, factor),
        made->values, from->weights.root, prepared->weights.root);
    release_scope(&scratch);
    return engine_check(prepared->on, error);
}

void prepared_add(prepared_problem *prepared, within_column *column, doubles change) {
    assert(!column->dummy.term);
    measure_column(prepared, column);
    RUN(prepared->on, add_to_column, prepared->facts.rows, column->values, change, prepared->weights.root,
        column->scale);
}

void prepared_read(const prepared_problem *prepared, within_column *column, doubles values) {
    measure_column(prepared, column);
    scope scratch = {prepared->on};
    RUN(prepared->on, restore_column, prepared->facts.rows, rows_of(&scratch, prepared, column, 1),
        prepared->weights.root, values, .unit = 1 / column->scale);
    release_scope(&scratch);
}

const column_facts *prepared_column_facts(const within_column *column) {
    return &column->facts;
}

void measure_column(const prepared_problem *prepared, within_column *column) {
    if (!column->moments.at)
        return;
    double moments[MOMENTS];
    engine_download(prepared->on, moments, column->moments.at, sizeof moments);
    release_array(&column->memory, column->moments.at);
    column->moments = (doubles){0};
    column->scale = moments[MOMENT_SCALE];
    column->loaded_norm = sqrt(moments[MOMENT_STORED_SQUARES]);
    column->facts = (column_facts){.mean = moments[MOMENT_MEAN],
                                   .centred_ss = moments[MOMENT_CENTRED_SQUARES] / column->scale *
                                                 (prepared->weights.mean / column->scale),
                                   .converged = true};
}

/* As wide as memory allows, and even, so that the last block is not a sliver. */
int block_width(prepared_problem *prepared, int count) {
    int width = (int)smaller(count, BLOCK_COLUMNS);
    const size_t wanted = bytes_to_solve(prepared, width);
    const size_t room = wanted <= prepared->on->held - prepared->on->used ? wanted : arena_room(prepared->on);
    while (width > 1 && bytes_to_solve(prepared, width) > room)
        width--;
    return (int)divide_up(count, divide_up(count, width));
}

fereg_status prepared_fetch(prepared_problem *prepared, const within_column *column, double *values,
                            fereg_error *error) {
    scope scratch = {prepared->on};
    const within_column *fetched = column ? column : prepared->residual;
    assert(fetched && !fetched->moments.at);
    const doubles out = new_doubles(&scratch, prepared->given->rows);
    if (prepared->facts.rows < prepared->given->rows)
        RUN(prepared->on, fill_doubles, prepared->given->rows, out, NAN);
    RUN(prepared->on, restore_column, prepared->facts.rows, rows_of(&scratch, prepared, fetched, 1),
        prepared->weights.root, out, prepared->structure.order, .unit = 1 / fetched->scale);
    engine_download(prepared->on, values, out.at, (size_t)prepared->given->rows * sizeof *values);
    release_scope(&scratch);
    return engine_check(prepared->on, error);
}
