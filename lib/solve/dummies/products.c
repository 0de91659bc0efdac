/* The products of dummies with any columns, a block of those at a time. */
#include "solve/dummies/dummies.h"

#include <stdlib.h>

enum { ARRAYS_PER_COLUMN = 4 }; /* the column as formed, what the middle needs, and one to spare */

typedef struct {
    prepared_problem *prepared;
    within_column *const *columns;
    int count;
    const row_middle *middle;
    scope memory;
    int width;
    column_block room; /* as many as have been needed */
} product_job;

/* Of two terms, the one with fewer dummies is formed, and swept with the other. */
static int32_t size_of(const within_column *column) {
    return column->dummy.term ? column->dummy.term->codes.range : 0;
}

static column_block form_block(product_job *job, within_column *const *block, int count) {
    prepared_problem *prepared = job->prepared;
    while (job->room.count < count)
        job->room.columns[job->room.count++] = as_reals(new_doubles(&job->memory, prepared->facts.rows));
    column_block formed = job->room;
    formed.count = count;
    if (block[0]->dummy.term)
        form_dummies(prepared, block, formed);
    for (int j = 0; !block[0]->dummy.term && j < count; j++)
        RUN(prepared->on, restore_column, prepared->facts.rows, block[j]->values,
            .out = {formed.columns[j].at}, .unit = 1);
    if (job->middle->apply)
        job->middle->apply(job->middle->state, formed);
    return formed;
}

/* By code and column, on the host. */
static double *products_with_term(product_job *job, const dummy_term *term) {
    engine *on = job->prepared->on;
    const int64_t length = (int64_t)(term->codes.range - 1) * job->count;
    const doubles products = zero_doubles(&job->memory, length);
    const bool sums_by_code = stays_disjoint(job->prepared, term, job->middle);
    for (int first = 0, width; first < job->count && !engine_failed(on); first += width) {
        within_column *const *block = job->columns + first;
        const bool is_swept = block[0]->dummy.term == term && !job->middle->apply;
        width = alike_columns(block, job->count - first, is_swept ? BLOCK_COLUMNS : job->width);
        if (size_of(block[0]) <= term->codes.range && !(sums_by_code && block[0]->dummy.term == term))
            multiply_by_term(job->prepared, term, is_swept ? block : NULL,
                             is_swept ? (column_block){.count = width} : form_block(job, block, width),
                             doubles_from(products, first), job->count);
    }
    double *found = host_array(on, length, sizeof *found);
    engine_download(on, found, products.at, (size_t)length * sizeof *found);
    release_array(&job->memory, products.at);
    if (found && sums_by_code)
        find_disjoint_products(job->prepared, term, job->columns, job->count, job->middle, found);
    return found;
}

/* A pair from terms of one size is found in both orders. */
static void add_term(product_job *job, const dummy_term *term, double sign, double *total) {
    const int64_t count = job->count;
    double *found = products_with_term(job, term);
    for (int64_t a = 0; found && a < count; a++) {
        const dummy_column *left = &job->columns[a]->dummy;
        for (int64_t b = 0; left->term == term && b < count; b++) {
            const double share = a != b && size_of(job->columns[b]) == term->codes.range ? 0.5 : 1;
            total[smaller(a, b) * count + larger(a, b)] += sign * share * found[left->code * count + b];
        }
    }
    free(found);
}

void add_dummy_products(prepared_problem *prepared, within_column *const *columns, int count,
                        const row_middle *middle, double sign, double *total) {
    const int64_t affordable =
        (int64_t)(arena_room(prepared->on) / sizeof(double)) / (ARRAYS_PER_COLUMN * prepared->facts.rows);
    product_job job = {prepared, columns,        count,
                       middle,   {prepared->on}, .width = (int)larger(smaller(affordable, BLOCK_COLUMNS), 1)};
    for (int j = 0; j < count; j++)
        if (begins_term(columns, j))
            add_term(&job, columns[j]->dummy.term, sign, total);
    release_scope(&job.memory);
}
