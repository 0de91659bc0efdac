/* Loads a term's dummies from its codes, demeans them, and gives rows to those that need them. */
#include "base/error.h"
#include "solve/cells.h"
#include "solve/dummies/dummies.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

/* A dummy's products carry the rounding of its values before demeaning. That is too much where the effects
 * leave less than this share of its squares. */
static const double LEAST_SHARE_LEFT = 1e-3;

/* By code, on the host. */
typedef struct {
    double *rows, *sums, *squares;
    direct_facts *direct; /* if the term has products */
} dummy_totals;

/* ---- The term under the prepared problem's weights ---- */

/* Without effects, M centres the columns if they are to be, as one group of all rows would. */
static sweep_matrix one_group(scope *owner, const prepared_problem *prepared) {
    const int64_t rows = prepared->facts.rows;
    const doubles root = prepared->weights.root;
    sweep_matrix matrix = {.rows = rows, .group = zero_ints(owner, rows), .groups = 1, .major_count = 1};
    describe_groups(owner, (device_factor){matrix.group, 1}, rows, &matrix.group_start, &matrix.thread_tiles);
    const doubles norm = prepared->given->has_constant
                             ? sum_by_level(owner, (device_factor){.range = 1}, root, root, rows)
                             : zero_doubles(owner, 1);
    RUN(prepared->on, invert, 1, norm);
    matrix.major[0] = (major_term){root, norm};
    pad_last_thread_tile(prepared, matrix.group.at, sizeof(int32_t));
    pad_last_thread_tile(prepared, root.at, sizeof(double));
    return matrix;
}

/* Solutions under earlier weights stay, for LSMR to start from. */
static void weigh_term(prepared_problem *prepared, dummy_term *term) {
    sweep_matrix *matrix = &term->matrix;
    release_scope(&term->weighted_memory);
    term->products = (device_matrix){0};
    *matrix =
        prepared->given->effect_count > 0 ? prepared->matrix : one_group(&term->weighted_memory, prepared);
    const int32_t entries = matrix->entries;
    if (!term->solutions.values.at || term->solutions.entries != entries) {
        release_array(&term->memory, term->solutions.values.at);
        term->solutions =
            (dummy_solutions){zero_doubles(&term->memory, (int64_t)entries * dummy_count(term)), entries};
    }
    doubles multiplier = term->multiplier.at ? term->multiplier : prepared->weights.root;
    if (term->multiplier.at && prepared->weights.root.at) {
        multiplier = new_doubles(&term->weighted_memory, matrix->rows);
        RUN(prepared->on, gather_doubles, matrix->rows, term->multiplier, prepared->weights.root,
            .out = multiplier);
    }
    pad_last_thread_tile(prepared, term->codes.of_row.at, sizeof(int32_t));
    pad_last_thread_tile(prepared, multiplier.at, sizeof(double));
    matrix->minor[matrix->minor_count++] =
        (minor_term){term->codes.of_row, multiplier, entries, term->codes.range};
    matrix->entries += term->codes.range;
    find_heavy_hitters(prepared->on, matrix);
}

/* A sweep adds up each level's rows one by one. In a balanced panel they are alike, and so is their rounding,
 * which therefore grows with their number. A direct solve also adds to a pair of dummies once for each
 * group. */
static double rounding_of_products(const prepared_problem *prepared, const dummy_term *term, double rows) {
    const int64_t entries = term->solutions.entries, dummies = dummy_count(term);
    double added = (rows + (entries > 0 ? (double)prepared->facts.rows / (double)entries : 0)) /
                   shape_for_products(prepared->on, term, 1).copies;
    if (term->products.cells.at)
        added += fmin(rows, term->matrix.groups) /
                 copies_of_block(prepared->on, dummies * dummies, prepared->facts.rows);
    return DBL_EPSILON * (4 + added / 64);
}

/* As measure_column, with a scale of 1. The mean and centred squares stay those of the first weights, except
 * that without effects the mean is what the sweeps subtract, and so must follow the weights. */
static void measure_dummy(const prepared_problem *prepared, within_column *column,
                          const dummy_totals *totals) {
    const dummy_term *term = column->dummy.term;
    const int32_t code = column->dummy.code;
    const double mean = totals->sums[code] / (double)prepared->facts.rows, squares = totals->squares[code];
    column_facts *facts = &column->facts;
    if (column->loaded_norm == 0 || prepared->given->effect_count == 0)
        facts->mean = mean;
    if (column->loaded_norm == 0)
        facts->centred_ss = (squares - mean * totals->sums[code]) * prepared->weights.mean;
    column->loaded_norm = sqrt(squares);
    column->solution = doubles_from(term->solutions.values, code * term->solutions.entries);
    double parts = squares;
    if (term->products.cells.at) {
        *facts = (column_facts){facts->mean, facts->centred_ss, .converged = true};
        column->dummy.squares_left = totals->direct[code].left;
        parts = totals->direct[code].parts;
    }
    facts->product_error =
        rounding_of_products(prepared, term, totals->rows[code]) * parts * prepared->weights.mean;
}

static double *sum_by_code(engine *on, const dummy_term *term, doubles a, doubles b) {
    scope scratch = {on};
    double *sums = host_array(on, term->codes.range, sizeof *sums);
    engine_download(on, sums, sum_by_level(&scratch, term->codes, a, b, term->matrix.rows).at,
                    (size_t)term->codes.range * sizeof *sums);
    release_scope(&scratch);
    return sums;
}

static void prepare_term(prepared_problem *prepared, dummy_term *term, within_column *const *columns,
                         int count) {
    weigh_term(prepared, term);
    const doubles multiplier = weighted_multiplier(term);
    const dummy_totals totals = {sum_by_code(prepared->on, term, (doubles){0}, (doubles){0}),
                                 sum_by_code(prepared->on, term, multiplier, prepared->weights.root),
                                 sum_by_code(prepared->on, term, multiplier, multiplier),
                                 host_array(prepared->on, term->codes.range, sizeof(direct_facts))};
    solve_directly(term, totals.direct);
    for (int j = 0; j < count && !engine_failed(prepared->on); j++)
        if (columns[j]->dummy.term == term)
            measure_dummy(prepared, columns[j], &totals);
    free(totals.rows);
    free(totals.sums);
    free(totals.squares);
    free(totals.direct);
}

/* ---- Loading ---- */

static void give_rows(prepared_problem *prepared, within_column *column) {
    const dummy_term *term = column->dummy.term;
    scope scratch = {prepared->on};
    allocate_rows(prepared, column);
    const doubles values =
        column->values.is_float ? new_doubles(&scratch, prepared->facts.rows) : (doubles){column->values.at};
    RUN(prepared->on, pick_group, prepared->facts.rows, term->codes.of_row, column->dummy.code,
        term->multiplier, values, 1);
    store_values(prepared, column, values, prepared->given->has_constant);
    release_scope(&scratch);
    leave_term(column);
}

static void load_term(prepared_problem *prepared, const column_source *sources, int count, bool is_float,
                      within_column **loaded) {
    const dummy_source *first = &sources->dummy;
    dummy_term *term = host_array(prepared->on, 1, sizeof *term);
    for (int j = 0; term && j < count && (loaded[j] = new_column_without_rows(prepared, is_float)); j++) {
        loaded[j]->dummy = (dummy_column){.term = term, .code = sources[j].dummy.code};
        term->users++;
    }
    if (!term || term->users == 0) {
        free(term);
        return;
    }
    term->memory.on = term->weighted_memory.on = prepared->on;
    term->codes = prepared_upload_codes(&term->memory, prepared, first->codes);
    if (first->multiplier)
        term->multiplier = prepared_upload(&term->memory, prepared, first->multiplier);
    for (int j = 0; count < FEWEST_SWEPT_DUMMIES && j < count && loaded[j]; j++)
        give_rows(prepared, loaded[j]);
}

fereg_status prepared_load_all(prepared_problem *prepared, const column_source *sources, int count,
                               fereg_precision precision, within_column **loaded, fereg_error *error) {
    memset(loaded, 0, (size_t)count * sizeof(within_column *));
    for (int first = 0, end; first < count; first = end) {
        const code_source *codes = sources[first].dummy.codes;
        for (end = first + 1; codes && end < count && sources[end].dummy.codes == codes;)
            end++;
        if (end - first == 1)
            TRY(prepared_load(prepared, sources[first].numbers, precision, &loaded[first], error));
        else
            load_term(prepared, sources + first, end - first, precision == FEREG_SINGLE, loaded + first);
    }
    return engine_check(prepared->on, error);
}

/* ---- Demeaning ---- */

/* A sweep must centre the column as storing would have, and have room for another term. */
static bool can_sweep(const prepared_problem *prepared, const dummy_term *term) {
    const problem *given = prepared->given;
    const bool centres = !given->has_constant || given->effect_count == 0 || absorbs_constant(given);
    return centres && prepared->matrix.minor_count < MAX_TERMS &&
           prepared->matrix.entries <= INT32_MAX - term->codes.range;
}

/* A column with rows keeps each restart's residual, and so may converge where rounding has stopped this
 * one. */
static bool needs_rows(const within_column *column, const solve_options *options) {
    if (!column->facts.converged)
        return column->facts.iterations < options->max_iterations;
    const double squares = column->loaded_norm * column->loaded_norm;
    return !(column->dummy.squares_left > fmax(LEAST_SHARE_LEFT * squares, DBL_MIN / DBL_EPSILON));
}

double demean_dummies(prepared_problem *prepared, within_column *const *columns, int count,
                      const solve_options *options) {
    for (int j = 0; j < count; j++) {
        if (columns[j]->dummy.term && !can_sweep(prepared, columns[j]->dummy.term))
            give_rows(prepared, columns[j]);
        else if (begins_term(columns, j))
            prepare_term(prepared, columns[j]->dummy.term, columns, count);
    }
    double iteration_seconds = 0;
    for (int first = 0, width; first < count && !engine_failed(prepared->on); first += width) {
        within_column *const *block = columns + first;
        width = alike_columns(block, count - first, count);
        if (!block[0]->dummy.term)
            continue;
        if (!block[0]->dummy.term->products.cells.at) {
            width = block_width(prepared, width);
            if (prepared->matrix.minor_count > 0)
                iteration_seconds += solve_block(prepared, block, width, options);
            else
                restart_dummies(prepared, block, width, (doubles){0}, NULL);
        }
        for (int j = 0; j < width; j++)
            if (needs_rows(block[j], options))
                give_rows(prepared, block[j]);
    }
    return iteration_seconds;
}
