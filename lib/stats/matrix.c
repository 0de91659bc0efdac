#include "stats/matrix.h"

#include "base/memory.h"
#include "base/numbers.h"

#include <math.h>

enum {
    LARGE_MATRIX = 1 << 16, /* cells that are worth sharing among threads */
    BAND = 32               /* rows that are read across, and whose lines then stay in the cache */
};

struct algebra_block {
    struct algebra_block *older;
    size_t bytes;
    max_align_t contents[];
};

static void *allocate_bytes(algebra *memory, size_t size) {
    size_t bytes = sizeof(struct algebra_block) + size;
    struct algebra_block *block = memory->failed ? NULL : rows_alloc_zeros(bytes);
    if (!block) {
        memory->failed = true;
        return NULL;
    }
    block->older = memory->newest;
    block->bytes = bytes;
    memory->newest = block;
    return block->contents;
}

void *algebra_alloc(algebra *memory, int count, size_t size) {
    return allocate_bytes(memory, (size_t)count * size);
}

void algebra_release(algebra *memory, const struct algebra_block *mark) {
    while (memory->newest != mark) {
        struct algebra_block *block = memory->newest;
        memory->newest = block->older;
        rows_free(block, block->bytes);
    }
}

void share_rows(thread_pool *pool, int rows, int columns, range_task task, void *state) {
    if (pool && (int64_t)rows * columns > LARGE_MATRIX)
        parallel_for(pool, rows, BAND, task, state);
    else
        task(state, 0, rows, 0);
}

static void prepare_pages(void *state, int64_t begin, int64_t end, int thread) {
    struct algebra_block *block = state;
    (void)thread;
    for (int64_t page = begin; page < end; page++)
        rows_prepare_page(block, block->bytes, (size_t)page * HUGE_PAGE);
}

/* The system takes longer to supply a large matrix's pages than most loops take to fill them. */
matrix zero_matrix(algebra *memory, int rows, int columns) {
    double *cells = algebra_alloc(memory, rows, (size_t)columns * sizeof(double));
    if (!cells)
        return (matrix){0};
    if (memory->pool && memory->newest->bytes > HUGE_PAGE)
        parallel_for(memory->pool, divide_up((int64_t)memory->newest->bytes, HUGE_PAGE), 1, prepare_pages,
                     memory->newest);
    return (matrix){cells, rows, columns, columns};
}

matrix scaled_identity(algebra *memory, int size, double diagonal) {
    matrix result = zero_matrix(memory, size, size);
    for (int i = 0; i < result.rows; i++)
        CELL(result, i, i) = diagonal;
    return result;
}

matrix copy_of(algebra *memory, matrix source) {
    matrix result = zero_matrix(memory, source.rows, source.columns);
    add_multiple(result, 1, source);
    return result;
}

typedef struct {
    matrix target, source;
    double factor;
    bool is_lower; /* only the cells below the diagonal are written */
} transposition;

static void transpose_rows(void *state, int64_t begin, int64_t end, int thread) {
    const transposition job = *(const transposition *)state;
    (void)thread;
    for (int64_t top = begin; top < end; top += BAND) {
        const int64_t bottom = smaller(top + BAND, end);
        for (int64_t j = 0; j < (job.is_lower ? bottom : job.target.columns); j++)
            for (int64_t i = job.is_lower ? larger(top, j + 1) : top; i < bottom; i++)
                CELL(job.target, i, j) = job.factor * CELL(job.source, j, i);
    }
}

void transpose_into(thread_pool *pool, matrix target, double factor, matrix source) {
    share_rows(pool, target.rows, target.columns, transpose_rows,
               &(transposition){target, source, factor, false});
}

matrix transposed(algebra *memory, matrix source) {
    const matrix result = zero_matrix(memory, source.columns, source.rows);
    transpose_into(memory->pool, result, 1, source);
    return result;
}

void mirror_upper(thread_pool *pool, matrix square) {
    share_rows(pool, square.rows, square.columns, transpose_rows, &(transposition){square, square, 1, true});
}

matrix block_of(matrix whole, int row, int column, int rows, int columns) {
    return whole.cells ? (matrix){&CELL(whole, row, column), rows, columns, whole.stride} : (matrix){0};
}

matrix rows_from(matrix whole, int row) {
    return block_of(whole, row, 0, whole.rows - row, whole.columns);
}

matrix row_of(matrix whole, int row) {
    return block_of(whole, row, 0, 1, whole.columns);
}

matrix column_of(matrix whole, int column) {
    return block_of(whole, 0, column, whole.rows, 1);
}

void add_multiple(matrix target, double factor, matrix source) {
    for (int i = 0; target.cells && i < source.rows; i++)
        for (int j = 0; j < source.columns; j++)
            CELL(target, i, j) += factor * CELL(source, i, j);
}

void scale_matrix(matrix target, double factor) {
    for (int i = 0; i < target.rows; i++)
        for (int j = 0; j < target.columns; j++)
            CELL(target, i, j) *= factor;
}

bool is_finite_matrix(matrix source) {
    for (int i = 0; i < source.rows; i++)
        for (int j = 0; j < source.columns; j++)
            if (!isfinite(CELL(source, i, j)))
                return false;
    return true;
}

double sum_of_squares(matrix source) {
    double sum = 0;
    for (int i = 0; i < source.rows; i++)
        for (int j = 0; j < source.columns; j++)
            sum += CELL(source, i, j) * CELL(source, i, j);
    return sum;
}

double trace_of(matrix square) {
    double sum = 0;
    for (int i = 0; i < square.rows; i++)
        sum += CELL(square, i, i);
    return sum;
}

double largest_on_diagonal(matrix square) {
    double largest = 0;
    for (int i = 0; i < square.rows; i++)
        largest = fmax(largest, CELL(square, i, i));
    return largest;
}
