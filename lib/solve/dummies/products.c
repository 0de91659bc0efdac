/* The products of dummies with any columns, a block of those at a time. */
#include "solve/dummies/dummies.h"

#include "solve/device_matrix.h"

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

/* A term's products with all columns, on the host, and their way into the total. */
typedef struct {
    const product_job *job;
    const dummy_term *term;
    matrix found; /* a row for each code */
    int *places;  /* of each column in those rows; -1 for one of a larger term */
    double sign, *total;
} term_products;

/* The term's own dummies come first, by code, if their products are direct. Gives the number of places. */
static int place_columns(term_products *own, bool is_direct) {
    int taken = is_direct ? dummy_count(own->term) : 0;
    for (int j = 0; own->places && j < own->job->count; j++) {
        const within_column *column = own->job->columns[j];
        own->places[j] = is_direct && column->dummy.term == own->term ? column->dummy.code
                         : size_of(column) <= own->term->codes.range  ? taken++
                                                                      : -1;
    }
    return taken;
}

static void find_products(algebra *memory, product_job *job, term_products *own) {
    engine *on = job->prepared->on;
    const dummy_term *term = own->term;
    const bool is_direct = has_direct_products(term, job->middle);
    const int size = place_columns(own, is_direct);
    scope scratch = {on};
    const device_matrix products = zero_device_matrix(&scratch, dummy_count(term), size);
    if (is_direct)
        add_device_matrix(on, products, direct_products(&scratch, term, job->middle));
    for (int first = 0, width; own->places && first < job->count && !engine_failed(on); first += width) {
        within_column *const *block = job->columns + first;
        const bool is_own = block[0]->dummy.term == term, is_swept = is_own && !job->middle->apply;
        width = alike_columns(block, job->count - first, is_swept ? BLOCK_COLUMNS : job->width);
        if (own->places[first] >= 0 && !(is_own && is_direct))
            multiply_by_term(job->prepared, term, is_swept ? block : NULL,
                             is_swept ? (column_block){.count = width} : form_block(job, block, width),
                             doubles_from(products.cells, own->places[first]), size);
    }
    own->found = download_matrix(memory, on, products);
    release_scope(&scratch);
}

/* A pair from terms of one size is taken from the earlier column's. */
static void add_rows(void *state, int64_t begin, int64_t end, int thread) {
    const term_products *own = state;
    within_column *const *columns = own->job->columns;
    const int64_t count = own->job->count;
    (void)thread;
    for (int64_t a = begin; a < end; a++) {
        const dummy_column left = columns[a]->dummy;
        double *total = own->total + a * count;
        for (int64_t b = a; left.term == own->term && b < count; b++)
            total[b] += own->places[b] < 0 ? 0 : own->sign * CELL(own->found, left.code, own->places[b]);
        for (int64_t b = a; size_of(columns[a]) < own->term->codes.range && b < count; b++)
            if (columns[b]->dummy.term == own->term)
                total[b] += own->sign * CELL(own->found, columns[b]->dummy.code, own->places[a]);
    }
}

static void add_term(product_job *job, const dummy_term *term, double sign, double *total) {
    engine *on = job->prepared->on;
    algebra memory = {.pool = on->context->pool};
    term_products own = {job, term, .places = algebra_alloc(&memory, job->count, sizeof(int)), sign, total};
    find_products(&memory, job, &own);
    if (!memory.failed)
        share_rows(memory.pool, job->count, job->count, add_rows, &own);
    end_algebra(on, &memory);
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
