/* Columns: stored centred, scaled and weighted, demeaned in blocks that fit, and fetched back. */
#include "base/error.h"
#include "solve/state.h"

#include <stdlib.h>

/* Loading needs two doubles per row; later come the residual and the solver's vectors for one column. */
static size_t working_bytes(const workspace *space) {
    return 2 * (size_t)space->given->rows * sizeof(double) + bytes_to_solve(space, 1);
}

int64_t workspace_room_for_columns(const workspace *space) {
    const int64_t room = (int64_t)arena_room(space->on) - (int64_t)working_bytes(space);
    return larger(room, 0) / (space->given->rows * (int64_t)sizeof(double));
}

doubles upload_weighted(scope *owner, const workspace *space, const number_source *source) {
    const doubles raw = new_doubles(owner, space->given->rows),
                  weighted = new_doubles(owner, space->facts.rows);
    upload_numbers(space->on, raw, source, space->given->rows);
    RUN(space->on, gather_doubles, space->facts.rows, raw, space->root_weight, weighted, space->order);
    release_array(owner, raw.at);
    return weighted;
}

/* Nothing here waits for the back end, so one column is copied while the next is filled. */
static void store_values(workspace *space, const number_source *source, within_column *column) {
    engine *on = space->on;
    const int64_t rows = space->facts.rows;
    scope scratch = {on};
    const doubles ordered =
        column->values.is_float ? new_doubles(&scratch, rows) : (doubles){column->values.at};
    const doubles raw = space->order.at ? new_doubles(&scratch, space->given->rows) : ordered;
    if (source)
        upload_numbers(on, raw, source, space->given->rows);
    else
        RUN(on, fill_doubles, space->given->rows, raw, 1);

    const tally distances = new_tally(&scratch, 2, walks_over(rows)),
                squares = new_tally(&scratch, 2, walks_over(rows));
    RUN(on, sum_distances, walks_over(rows), raw, ordered, space->root_weight, space->order, distances, rows);
    RUN(on, choose_scale, 1, ordered, fold_tally(on, distances, 2), column->moments, rows,
        source && space->given->has_constant);
    RUN(on, store_column, walks_over(rows), ordered, space->root_weight, column->moments, column->values,
        squares, rows);
    RUN(on, gather_doubles, 2, .raw = fold_tally(on, squares, 2),
        .out = doubles_from(column->moments, MOMENT_CENTRED_SQUARES));
    release_scope(&scratch);
}

fereg_status workspace_load(workspace *space, const number_source *source, fereg_precision precision,
                            within_column **loaded, fereg_error *error) {
    within_column *column = *loaded = calloc(1, sizeof *column);
    if (!column)
        return FAIL_NO_MEMORY(error);
    column->next = space->columns;
    space->columns = column;
    column->memory.on = space->on;
    column->moments = new_doubles(&column->memory, MOMENTS);
    column->values = new_overflowing_reals(&column->memory, space->facts.rows, precision == FEREG_SINGLE,
                                           working_bytes(space));
    store_values(space, source, column);
    return engine_check(space->on, error);
}

void workspace_drop(workspace *space, within_column *column) {
    within_column **link = &space->columns;
    while (*link != column)
        link = &(*link)->next;
    *link = column->next;
    release_scope(&column->memory);
    free(column);
}

const column_facts *workspace_column_facts(const within_column *column) {
    return &column->facts;
}

static void learn_moments(const workspace *space, within_column *column) {
    double moments[MOMENTS];
    engine_download(space->on, moments, column->moments.at, sizeof moments);
    column->scale = moments[MOMENT_SCALE];
    column->shift = moments[MOMENT_SHIFT];
    column->loaded_norm = sqrt(moments[MOMENT_STORED_SQUARES]);
    column->facts = (column_facts){.mean = moments[MOMENT_MEAN],
                                   .centred_ss = moments[MOMENT_CENTRED_SQUARES] / column->scale *
                                                 (space->mean_weight / column->scale),
                                   .converged = true};
}

/* As wide as memory allows, and even, so that the last block is not a sliver. */
static int block_width(workspace *space, int count) {
    int width = (int)smaller(count, BLOCK_COLUMNS);
    const size_t wanted = bytes_to_solve(space, width);
    const size_t room = wanted <= space->on->held - space->on->used ? wanted : arena_room(space->on);
    while (width > 1 && bytes_to_solve(space, width) > room)
        width--;
    return (int)divide_up(count, divide_up(count, width));
}

fereg_status workspace_demean(workspace *space, within_column *const *columns, int count,
                              const solve_options *options, double *iteration_seconds, fereg_error *error) {
    *iteration_seconds = 0;
    for (int j = 0; j < count; j++)
        learn_moments(space, columns[j]);
    for (int first = 0, width; space->given->effect_count > 0 && first < count; first += width) {
        width = block_width(space, count - first);
        *iteration_seconds += solve_block(space, columns + first, width, options, (doubles){0});
    }
    return engine_check(space->on, error);
}

fereg_status workspace_fetch(workspace *space, const within_column *column, double *values,
                             fereg_error *error) {
    scope scratch = {space->on};
    const doubles out = new_doubles(&scratch, space->given->rows);
    if (space->facts.singletons > 0)
        RUN(space->on, fill_doubles, space->given->rows, out, NAN);
    RUN(space->on, restore_column, space->facts.rows, column ? column->values : as_reals(space->residual),
        space->root_weight, out, space->order, column ? 1 / column->scale : 1);
    engine_download(space->on, values, out.at, (size_t)space->given->rows * sizeof *values);
    release_scope(&scratch);
    return engine_check(space->on, error);
}
