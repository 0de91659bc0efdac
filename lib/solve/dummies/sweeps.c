/* Passes over the rows for dummies that keep none. */
#include "solve/dummies/dummies.h"

#include <assert.h>
#include <stdlib.h>

enum { MOST_TILES = 256, ROWS_PER_SUM = 16 }; /* of a sweep for products, on the CPU */

void leave_term(within_column *column) {
    dummy_term *term = column->dummy.term;
    if (!term)
        return;
    column->dummy.term = NULL;
    column->solution = (doubles){0};
    if (--term->users > 0)
        return;
    release_scope(&term->weighted_memory);
    release_scope(&term->memory);
    free(term);
}

/* Of the steps that take COLUMNS_TOGETHER. */
static int step_width(const engine *on, int count) {
    return on->calls.device == FEREG_DEVICE_CPU ? 1 : count;
}

static doubles spell_block(scope *owner, within_column *const *block, int count, int stride, double sign,
                           doubles pending) {
    const dummy_term *term = block[0]->dummy.term;
    const int64_t entries = term->matrix.entries;
    spell_dummies_step step = {term->solutions, pending, zero_doubles(owner, entries * stride),
                               stride,          sign,    {0}};
    for (int j = 0; j < count; j++)
        step.codes[j] = block[j]->dummy.code;
    engine_run(owner->on, STEP_spell_dummies, &step, entries, count);
    return step.vectors;
}

/* A tile on the CPU adds up each level's rows one by one, so short tiles round less. */
sweep_shape shape_for_products(const engine *on, const dummy_term *term, int count) {
    const sweep_matrix *matrix = &term->matrix;
    sweep_shape shape = on->calls.shape_sweep(on, matrix, count);
    if (on->calls.device == FEREG_DEVICE_CPU) {
        shape.copies =
            (int)larger(shape.copies, smaller(matrix->rows / matrix->entries / ROWS_PER_SUM, MOST_TILES));
        shape.tile_rows = (int)divide_up(matrix->rows, shape.copies);
    }
    return shape;
}

/* A restart if the columns have rows, and else an iteration. */
static sweep_pass shaped_pass(scope *owner, const sweep_matrix *matrix, sweep_shape shape,
                              column_block columns) {
    return (sweep_pass){.is_restart = columns.columns[0].at != NULL,
                        .block = columns,
                        .shape = shape,
                        .scattered = as_reals(zero_doubles(owner, scattered_length(matrix, shape))),
                        .squares = zero_doubles(owner, columns.count),
                        .straddle = new_doubles(owner, straddle_length(matrix, shape))};
}

static sweep_pass new_pass(scope *owner, const dummy_term *term, column_block columns) {
    return shaped_pass(owner, &term->matrix,
                       owner->on->calls.shape_sweep(owner->on, &term->matrix, columns.count), columns);
}

/* Gives E'z. */
static doubles sweep_term(engine *on, const dummy_term *term, const sweep_pass *pass) {
    const int64_t length = (int64_t)term->matrix.entries * pass->shape.stride;
    engine_sweep(on, &term->matrix, pass);
    return fold_accumulator(
        on,
        (accumulator){.sums = {pass->scattered.at}, .stride = length, .copies = copies_to_sum(pass->shape)},
        length);
}

void restart_dummies(prepared_problem *prepared, within_column *const *block, int count, doubles pending,
                     const sweep_pass *pass) {
    const dummy_term *term = block[0]->dummy.term;
    scope scratch = {prepared->on};
    sweep_pass own = new_pass(&scratch, term, (column_block){.count = count});
    assert(!pass || pass->shape.stride == own.shape.stride);
    own.gathered = as_reals(spell_block(&scratch, block, count, own.shape.stride, 1, pending));
    own.squares = pass ? pass->squares : own.squares;
    const doubles images = sweep_term(prepared->on, term, &own);
    if (pass)
        engine_copy(prepared->on, pass->scattered.at, images.at,
                    (size_t)(term->solutions.entries * own.shape.stride) * sizeof(double));
    double squares[BLOCK_COLUMNS];
    engine_download(prepared->on, squares, own.squares.at, (size_t)count * sizeof *squares);
    for (int j = 0; j < count; j++)
        block[j]->dummy.squares_left = squares[j];
    release_scope(&scratch);
}

void remove_major(const dummy_term *term, doubles column) {
    scope scratch = {term->memory.on};
    const sweep_pass pass = new_pass(&scratch, term, (column_block){1, {as_reals(column)}});
    engine_sweep(scratch.on, &term->matrix, &pass);
    release_scope(&scratch);
}

/* A restart subtracts what it gathers, here from zero. */
void form_dummies(prepared_problem *prepared, within_column *const *block, column_block out) {
    const dummy_term *term = block[0]->dummy.term;
    scope scratch = {prepared->on};
    for (int j = 0; j < out.count; j++)
        engine_zero(prepared->on, out.columns[j].at, (size_t)prepared->facts.rows * sizeof(double));
    sweep_pass pass = new_pass(&scratch, term, out);
    pass.gathered = as_reals(spell_block(&scratch, block, out.count, pass.shape.stride, -1, (doubles){0}));
    engine_sweep(prepared->on, &term->matrix, &pass);
    release_scope(&scratch);
}

static void add_combination(engine *on, const dummy_term *term, within_column *const *columns,
                            const double *weights, int count, doubles sum) {
    double *by_code = host_array(on, term->codes.range, sizeof *by_code);
    if (!by_code)
        return;
    mix_dummies_step step = {.solutions = term->solutions, .begin = term->codes.range};
    for (int j = 0; j < count; j++) {
        if (columns[j]->dummy.term != term)
            continue;
        by_code[columns[j]->dummy.code] += weights[j];
        step.begin = (int32_t)smaller(step.begin, columns[j]->dummy.code);
        step.end = (int32_t)larger(step.end, columns[j]->dummy.code + 1);
    }
    scope scratch = {on};
    sweep_pass pass = new_pass(&scratch, term, (column_block){1, {as_reals(sum)}});
    step.stride = pass.shape.stride;
    step.weights = upload_array(&scratch, by_code, term->codes.range);
    step.vectors = zero_doubles(&scratch, (int64_t)term->matrix.entries * step.stride);
    engine_run(on, STEP_mix_dummies, &step, term->matrix.entries, 1);
    pass.gathered = as_reals(step.vectors);
    engine_sweep(on, &term->matrix, &pass);
    release_scope(&scratch);
    free(by_code);
}

doubles combine_dummies(scope *owner, const prepared_problem *prepared, within_column *const *columns,
                        const double *weights, int count) {
    doubles sum = {0};
    for (int j = 0; j < count; j++) {
        if (!begins_term(columns, j))
            continue;
        sum = sum.at ? sum : zero_doubles(owner, prepared->facts.rows);
        add_combination(prepared->on, columns[j]->dummy.term, columns, weights, count, sum);
    }
    return sum;
}

void multiply_by_term(prepared_problem *prepared, const dummy_term *term, within_column *const *block,
                      column_block formed, doubles products, int size) {
    scope scratch = {prepared->on};
    sweep_pass pass =
        shaped_pass(&scratch, &term->matrix, shape_for_products(prepared->on, term, formed.count), formed);
    if (block)
        pass.gathered =
            as_reals(spell_block(&scratch, block, formed.count, pass.shape.stride, 1, (doubles){0}));
    const doubles images = sweep_term(prepared->on, term, &pass);
    const int64_t runs = larger(divide_up(term->solutions.entries, RUN_ENTRIES), 1);
    RUN_2D(prepared->on, multiply_dummies, dummy_count(term) * runs, step_width(prepared->on, formed.count),
           term->solutions, images, products, runs, size, pass.shape.stride, formed.count);
    release_scope(&scratch);
}

/* A sweep would have to write the block and the scores read it, which takes three times as long. */
void score_dummies(scope *scratch, doubles *means, within_column *const *block,
                   const sum_scores_step *wanted) {
    engine *on = scratch->on;
    const sweep_matrix *matrix = &block[0]->dummy.term->matrix;
    const int count = wanted->block.count, width = step_width(on, count);
    const int64_t runs = divide_up(matrix->rows, RUN_ROWS);
    const int64_t length = (int64_t)matrix->groups * matrix->major_count * BLOCK_COLUMNS;
    *means = means->at ? *means : new_doubles(scratch, length);
    engine_zero(on, means->at, (size_t)length * sizeof(double));
    const dummy_rows rows = {*matrix, spell_block(scratch, block, count, BLOCK_COLUMNS, 1, (doubles){0}),
                             *means};
    for (int term = 0; term < matrix->major_count; term++)
        RUN_2D(on, find_dummy_means, runs, width, rows, term);
    RUN_2D(on, score_dummies, runs, width, rows, wanted->residual, wanted->cluster, wanted->scores,
           wanted->stride, wanted->first_column, count);
    release_array(scratch, rows.vectors.at);
}
