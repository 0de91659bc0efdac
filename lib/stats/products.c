/* Products of matrices. A large one is cut into tiles for the run's threads, and each tile is blocked for
 * the cache and the registers as in Goto and van de Geijn, "Anatomy of high-performance matrix
 * multiplication", ACM TOMS 34(3), 2008: a narrow panel of the right factor is copied to contiguous
 * memory, and a patch of the sum stays in registers while it runs down that panel.
 *
 * GSL's BLAS takes the small products, but is seven times slower on a large one. A tuned BLAS would be
 * little faster than these loops, and does not suit a library that must start at once and report a lack of
 * memory: OpenBLAS starts threads as it loads or else is not safe on several, and never returns if it
 * cannot map its buffer. */
#include "stats/matrix.h"

#include "base/numbers.h"

#include <assert.h>
#include <gsl/gsl_cblas.h>

enum { TILE = 256, LARGE_PRODUCT = 1 << 18 };

/* A patch of the sum takes twelve of AVX's sixteen registers, and a panel fits the first-level cache. */
enum { QUAD = 4, PATCH_ROWS = 6, PATCH_QUADS = 2, PANEL_COLUMNS = PATCH_QUADS * QUAD, PANEL_ROWS = 256 };

typedef double quad __attribute__((vector_size(QUAD * sizeof(double))));

typedef struct {
    quad rows[PANEL_ROWS][PATCH_QUADS];
} panel;

typedef struct {
    matrix left, right, sum;
    bool is_symmetric; /* then the tiles above the diagonal are skipped */
    bool is_large;
} product_job;

/* sum += left right. A patch that overhangs the last row repeats it, and the repeats are not stored. */
CLONED_FOR("fma") static void add_panel_product(matrix left, const panel *right, matrix sum) {
    for (int top = 0; top < sum.rows; top += PATCH_ROWS) {
        const double *rows[PATCH_ROWS];
        for (int i = 0; i < PATCH_ROWS; i++)
            rows[i] = &CELL(left, smaller(top + i, sum.rows - 1), 0);
        quad patch[PATCH_ROWS][PATCH_QUADS] = {0};
        for (int k = 0; k < left.columns; k++)
            for (int i = 0; i < PATCH_ROWS; i++)
                for (int q = 0; q < PATCH_QUADS; q++)
                    patch[i][q] += rows[i][k] * right->rows[k][q];
        for (int i = 0; i < smaller(PATCH_ROWS, sum.rows - top); i++)
            for (int j = 0; j < sum.columns; j++)
                CELL(sum, top + i, j) += patch[i][j / QUAD][j % QUAD];
    }
}

static void add_large_product(matrix left, matrix right, matrix sum) {
    panel packed;
    for (int top = 0; top < right.rows; top += PANEL_ROWS) {
        const int depth = (int)smaller(PANEL_ROWS, right.rows - top);
        for (int column = 0; column < right.columns; column += PANEL_COLUMNS) {
            const int width = (int)smaller(PANEL_COLUMNS, right.columns - column);
            for (int k = 0; k < depth; k++)
                for (int j = 0; j < PANEL_COLUMNS; j++)
                    packed.rows[k][j / QUAD][j % QUAD] = j < width ? CELL(right, top + k, column + j) : 0;
            add_panel_product(block_of(left, 0, top, left.rows, depth), &packed,
                              block_of(sum, 0, column, sum.rows, width));
        }
    }
}

static void add_small_product(matrix left, matrix right, matrix sum) {
    cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, sum.rows, sum.columns, left.columns, 1, left.cells,
                (int)left.stride, right.cells, (int)right.stride, 1, sum.cells, (int)sum.stride);
}

/* Leaves out the columns of zeros at both ends of the tile's rows of `left`. */
static void add_tile(const product_job *job, int top, int column) {
    int rows = (int)smaller(TILE, job->sum.rows - top), width = (int)smaller(TILE, job->sum.columns - column);
    int first = job->left.columns, end = 0;
    for (int row = top; row < top + rows; row++) {
        for (int j = 0; j < first; j++)
            first = CELL(job->left, row, j) != 0 ? j : first;
        for (int j = job->left.columns; j > end; j--)
            end = CELL(job->left, row, j - 1) != 0 ? j : end;
    }
    void (*const add)(matrix, matrix, matrix) = job->is_large ? add_large_product : add_small_product;
    if (first < end)
        add(block_of(job->left, top, first, rows, end - first),
            block_of(job->right, first, column, end - first, width),
            block_of(job->sum, top, column, rows, width));
}

static void add_tiles(void *state, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const product_job *job = state;
    int64_t tiles_down = divide_up(job->sum.rows, TILE);
    for (int64_t tile = begin; tile < end; tile++)
        if (!job->is_symmetric || tile % tiles_down >= tile / tiles_down)
            add_tile(job, (int)(tile % tiles_down) * TILE, (int)(tile / tiles_down) * TILE);
}

static void run_product(const algebra *memory, product_job job) {
    if (!job.left.cells || !job.right.cells || !job.sum.cells)
        return;
    assert(job.left.columns == job.right.rows && job.sum.rows == job.left.rows &&
           job.sum.columns == job.right.columns);
    int64_t tiles = divide_up(job.sum.rows, TILE) * divide_up(job.sum.columns, TILE);
    job.is_large = (double)job.sum.rows * job.sum.columns * job.left.columns >= LARGE_PRODUCT;
    if (job.is_large && memory->pool && tiles > 1)
        parallel_for(memory->pool, tiles, 1, add_tiles, &job);
    else
        add_tiles(&job, 0, tiles, 0);
}

void add_product(const algebra *memory, matrix left, matrix right, matrix sum) {
    run_product(memory, (product_job){.left = left, .right = right, .sum = sum});
}

matrix product(algebra *memory, matrix left, matrix right) {
    matrix result = zero_matrix(memory, left.rows, right.columns);
    add_product(memory, left, right, result);
    return result;
}

matrix sandwich(algebra *memory, matrix outer, matrix middle) {
    matrix result = zero_matrix(memory, outer.rows, outer.rows);
    const struct algebra_block *mark = memory->newest;
    matrix half = product(memory, middle, transposed(memory, outer));
    if (memory->failed)
        return (matrix){0};
    run_product(memory, (product_job){.left = outer, .right = half, .sum = result, .is_symmetric = true});
    algebra_release(memory, mark);
    for (int i = 0; i < result.rows; i++)
        for (int j = 0; j < i; j++)
            CELL(result, j, i) = CELL(result, i, j);
    return result;
}
