/* Products of matrices. Small ones go to GSL's own BLAS, which needs no memory. Large ones go to OpenBLAS
 * tile by tile, on the run's threads: the build that is linked starts none of its own. */
#include "stats/matrix.h"

#include "base/numbers.h"

#include <assert.h>
#include <gsl/gsl_cblas.h>
#include <sys/mman.h>

/* OpenBLAS by its Fortran name, as its C name is taken by GSL's. Its matrices lie column by column. */
void dgemm_(const char *transposes_a, const char *transposes_b, const int *m, const int *n, const int *k,
            const double *alpha, const double *a, const int *a_stride, const double *b, const int *b_stride,
            const double *beta, double *c, const int *c_stride);

enum { TILE = 256, LARGE_PRODUCT = 1 << 18, OPENBLAS_BUFFER = 129 << 20 };

typedef struct {
    matrix left, right, sum;
    bool is_symmetric; /* then the tiles above the diagonal are skipped */
    bool uses_openblas;
} product_job;

static void multiply(bool uses_openblas, matrix left, matrix right, matrix sum) {
    const int strides[] = {(int)left.stride, (int)right.stride, (int)sum.stride};
    const double one = 1;
    if (uses_openblas)
        dgemm_("N", "N", &sum.columns, &sum.rows, &left.columns, &one, right.cells, &strides[1], left.cells,
               &strides[0], &one, sum.cells, &strides[2]);
    else
        cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, sum.rows, sum.columns, left.columns, 1,
                    left.cells, strides[0], right.cells, strides[1], 1, sum.cells, strides[2]);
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
    if (first < end)
        multiply(job->uses_openblas, block_of(job->left, top, first, rows, end - first),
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

/* OpenBLAS maps a buffer for each thread that is in it, and under a tight ulimit tries for ever. */
static bool has_room_for_buffers(int64_t threads) {
    size_t bytes = (size_t)threads * OPENBLAS_BUFFER;
    void *room =
        mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return room != MAP_FAILED && munmap(room, bytes) == 0;
}

static void run_product(const algebra *memory, product_job job) {
    if (!job.left.cells || !job.right.cells || !job.sum.cells)
        return;
    assert(job.left.columns == job.right.rows && job.sum.rows == job.left.rows &&
           job.sum.columns == job.right.columns);
    int64_t tiles = divide_up(job.sum.rows, TILE) * divide_up(job.sum.columns, TILE);
    bool is_large = (double)job.sum.rows * job.sum.columns * job.left.columns >= LARGE_PRODUCT;
    int64_t threads = is_large && memory->pool ? smaller(tiles, pool_threads(memory->pool)) : 1;
    job.uses_openblas = is_large && has_room_for_buffers(larger(threads, memory->busy_threads));
    if (threads > 1)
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
