/* Products of matrices. A large one is cut into tiles for the run's threads, and each tile is blocked for
 * the cache and the registers as in Goto and van de Geijn, "Anatomy of high-performance matrix
 * multiplication", ACM TOMS 34(3), 2008: a narrow panel of the right factor is copied to contiguous
 * memory, and a patch of the sum stays in registers while it runs down that panel. Blocks of zeros in either
 * factor are skipped, so a product with a triangular or a diagonal matrix costs only what it must.
 *
 * GSL's BLAS is seven times slower on a large product. A tuned BLAS would be little faster than these loops,
 * and does not suit a library that must start at once and report a lack of memory: OpenBLAS starts threads as
 * it loads or else is not safe on several, and never returns if it cannot map its buffer. */
#include "stats/matrix.h"

#include "base/numbers.h"

#include <assert.h>
#include <string.h>

/* A tile of the sum is square, and takes its factors DEPTH columns and rows at a time. */
enum { TILE = 128, DEPTH = 256, LARGE_PRODUCT = 1 << 18 };

/* A patch of the sum takes twelve of AVX's sixteen registers, and a panel fits the first-level cache. */
enum { QUAD = 4, PATCH_ROWS = 6, PATCH_QUADS = 2, PANEL_COLUMNS = PATCH_QUADS * QUAD };

typedef double quad __attribute__((vector_size(QUAD * sizeof(double))));

/* A triangle includes the whole tiles on the diagonal. */
typedef enum { ALL_TILES, LOWER_TILES, UPPER_TILES } tile_set;

typedef struct {
    matrix left, right, sum;
    bool transposes_right;
    tile_set wanted; /* of the sum */
    bool is_large;
} product_job;

static bool includes_tile(tile_set tiles, int top, int column) {
    return tiles == ALL_TILES || (tiles == LOWER_TILES ? column <= top : column >= top);
}

static matrix part_of(matrix whole, int top, int column, int most_rows, int most_columns) {
    return block_of(whole, top, column, (int)smaller(most_rows, whole.rows - top),
                    (int)smaller(most_columns, whole.columns - column));
}

/* Bits are tested, without the sign, because a loop of comparisons is not vectorised. */
static bool are_zeros(const void *cells, int count) {
    uint64_t any = 0, bits;
    for (int j = 0; j < count; j++) {
        memcpy(&bits, (const double *)cells + j, sizeof bits);
        any |= bits;
    }
    return any << 1 == 0;
}

static bool is_zero(matrix block) {
    for (int i = 0; i < block.rows; i++)
        if (!are_zeros(&CELL(block, i, 0), block.columns))
            return false;
    return true;
}

/* sum += left right. A patch that overhangs the last row repeats it, and the repeats are not stored. */
CLONED_FOR("fma") static void add_panel_product(matrix left, quad (*right)[PATCH_QUADS], matrix sum) {
    for (int top = 0; top < sum.rows; top += PATCH_ROWS) {
        const double *rows[PATCH_ROWS];
        for (int i = 0; i < PATCH_ROWS; i++)
            rows[i] = &CELL(left, smaller(top + i, sum.rows - 1), 0);
        quad patch[PATCH_ROWS][PATCH_QUADS] = {0};
        for (int k = 0; k < left.columns; k++)
            for (int i = 0; i < PATCH_ROWS; i++)
                for (int q = 0; q < PATCH_QUADS; q++)
                    patch[i][q] += rows[i][k] * right[k][q];
        for (int i = 0; i < smaller(PATCH_ROWS, sum.rows - top); i++)
            for (int j = 0; j < sum.columns; j++)
                CELL(sum, top + i, j) += patch[i][j / QUAD][j % QUAD];
    }
}

/* `right` has DEPTH rows at most, and the panel begins at `column`. Both are meant after any transposing. */
static void pack_panel(matrix right, bool transposes, int column, int width, quad (*panel)[PATCH_QUADS]) {
    const int depth = transposes ? right.columns : right.rows;
    const ptrdiff_t down = transposes ? 1 : right.stride, across = transposes ? right.stride : 1;
    for (int k = 0; k < depth; k++) {
        const double *cells = right.cells + k * down + column * across;
        if (across == 1 && width == PANEL_COLUMNS) {
            memcpy(panel[k], cells, sizeof panel[k]);
            __builtin_prefetch(cells + (ptrdiff_t)2 * PANEL_COLUMNS, 0, 2);
            continue;
        }
        for (int j = 0; j < PANEL_COLUMNS; j++)
            panel[k][j / QUAD][j % QUAD] = j < width ? cells[j * across] : 0;
    }
}

/* Leaves out the rows of zeros at both ends of each panel. */
static void add_large_product(matrix left, matrix right, bool transposes, matrix sum) {
    if (is_zero(left) || is_zero(right))
        return;
    quad panel[DEPTH][PATCH_QUADS];
    for (int column = 0; column < sum.columns; column += PANEL_COLUMNS) {
        const int width = (int)smaller(PANEL_COLUMNS, sum.columns - column);
        pack_panel(right, transposes, column, width, panel);
        int first = 0, end = left.columns;
        while (first < end && are_zeros(panel[first], PANEL_COLUMNS))
            first++;
        while (first < end && are_zeros(panel[end - 1], PANEL_COLUMNS))
            end--;
        if (first < end)
            add_panel_product(block_of(left, 0, first, left.rows, end - first), panel + first,
                              block_of(sum, 0, column, sum.rows, width));
    }
}

/* A few rows, as elimination has, would not repay the copying of panels. */
CLONED_FOR("avx2") static void add_small_product(matrix left, matrix right, bool transposes, matrix sum) {
    for (int i = 0; i < sum.rows; i++) {
        for (int k = 0; k < left.columns; k++) {
            const double factor = CELL(left, i, k);
            for (int j = 0; transposes && j < sum.columns; j++)
                CELL(sum, i, j) += factor * CELL(right, j, k);
            for (int j = 0; !transposes && factor != 0 && j < sum.columns; j++)
                CELL(sum, i, j) += factor * CELL(right, k, j);
        }
    }
}

static void add_tile(const product_job *job, int top, int column) {
    const bool transposes = job->transposes_right;
    for (int k = 0; k < job->left.columns; k += DEPTH)
        (job->is_large ? add_large_product
                       : add_small_product)(part_of(job->left, top, k, TILE, DEPTH),
                                            transposes ? part_of(job->right, column, k, TILE, DEPTH)
                                                       : part_of(job->right, k, column, DEPTH, TILE),
                                            transposes, part_of(job->sum, top, column, TILE, TILE));
}

static void add_tiles(void *state, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const product_job *job = state;
    const int64_t tiles_down = divide_up(job->sum.rows, TILE);
    for (int64_t tile = begin; tile < end; tile++) {
        const int top = (int)(tile % tiles_down) * TILE, column = (int)(tile / tiles_down) * TILE;
        if (includes_tile(job->wanted, top, column))
            add_tile(job, top, column);
    }
}

static void run_product(const algebra *memory, product_job job) {
    if (!job.left.cells || !job.right.cells || !job.sum.cells)
        return;
    assert(job.left.columns == (job.transposes_right ? job.right.columns : job.right.rows) &&
           job.sum.columns == (job.transposes_right ? job.right.rows : job.right.columns) &&
           job.sum.rows == job.left.rows);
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

static bool lies_within(matrix source, tile_set tiles) {
    for (int top = 0; top < source.rows; top += TILE)
        for (int column = 0; column < source.columns; column += TILE)
            if (!includes_tile(tiles, top, column) && !is_zero(part_of(source, top, column, TILE, TILE)))
                return false;
    return true;
}

static void set_symmetric_product(const algebra *memory, matrix left, matrix right, matrix result) {
    run_product(memory, (product_job){left, right, result, .transposes_right = true, .wanted = UPPER_TILES});
    mirror_upper(memory->pool, result);
}

matrix symmetric_product(algebra *memory, matrix left, matrix right) {
    const matrix result = zero_matrix(memory, left.rows, right.rows);
    set_symmetric_product(memory, left, right, result);
    return result;
}

/* If `outer` is triangular, the result needs only the same triangle of outer middle. With n rows
 * the whole then takes n^3 / 2 multiplications, a third of what a full `outer` takes. */
matrix sandwich(algebra *memory, matrix outer, matrix middle) {
    const matrix result = zero_matrix(memory, outer.rows, outer.rows);
    const struct algebra_block *mark = memory->newest;
    const matrix half = zero_matrix(memory, outer.rows, middle.columns);
    if (memory->failed)
        return (matrix){0};
    const bool is_lower = lies_within(outer, LOWER_TILES);
    const tile_set needed = is_lower                          ? LOWER_TILES
                            : lies_within(outer, UPPER_TILES) ? UPPER_TILES
                                                              : ALL_TILES;
    run_product(memory, (product_job){outer, middle, half, .wanted = needed});
    set_symmetric_product(memory, is_lower ? outer : half, is_lower ? half : outer, result);
    algebra_release(memory, mark);
    return result;
}
