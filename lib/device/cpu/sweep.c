/* The sweep on the CPU; device/sweep.h has the maths. A tile is a thread's whole share of the rows. It
 * scatters into a copy of the sums that is its own, so no addition is atomic, and the copies are added up
 * as the sweep ends. The number of instructions bounds the speed while the level vectors fit a core's
 * cache. With many columns and levels, the wait for cache lines does. */
#include "device/cpu/cpu.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

enum {
    QUAD = 4,
    MAX_QUADS = BLOCK_COLUMNS / QUAD,
    CACHE_BLOCK_QUADS = 768,  /* the rows in hand fit the first-level cache */
    RESTART_ROWS = 64,        /* few, so that fetching the columns overlaps the arithmetic */
    FOLDED_VALUES = 2048,     /* of a copy at a time */
    CACHED_BYTES = 256 << 10, /* a larger table is prefetched, */
    ROWS_AHEAD = 24,          /* this far ahead, */
    GROUPS_AHEAD = 12         /* or this far where levels creep */
};

typedef double wide_quad __attribute__((vector_size(QUAD * sizeof(double)), aligned(sizeof(double))));

typedef struct {
    const sweep_matrix *matrix;
    const sweep_pass *pass;
    bool sums_straddling; /* the pass before the sweep itself */
    double *squares;      /* BLOCK_COLUMNS for each tile */
} sweep_job;

/* ONE_FOR_ALL: the terms are intercepts, with the root of the weight. */
typedef enum { NO_MULTIPLIERS, ONE_FOR_ALL, ANY_MULTIPLIERS } multiplier_form;

/* What the compiler makes a copy of the loops for, where it is a constant. */
typedef struct {
    int quads, minors;
    multiplier_form multipliers;
    bool restarts;
    int skipped; /* 1 if the largest minor term is left out */
} loop_form;

/* Of multiplier * z over a group, for each major term. */
typedef struct {
    double of_term[MAX_TERMS][BLOCK_COLUMNS];
} group_totals;

/* The last boundary between groups that is not after `limit`. */
static int64_t end_of_groups(const sweep_matrix *matrix, int64_t limit) {
    return limit < matrix->rows ? matrix->group_start.at[matrix->group.at[limit]] : matrix->rows;
}

static double *straddling_sums(const sweep_job *job, int64_t home, int term) {
    return job->pass->straddle.at + straddle_index(job->matrix, job->pass, home, term);
}

static int largest_minor(const sweep_matrix *matrix) {
    int largest = 0;
    for (int i = 1; i < matrix->minor_count; i++)
        largest = matrix->minor[i].count > matrix->minor[largest].count ? i : largest;
    return largest;
}

static multiplier_form multipliers_of(const sweep_matrix *matrix) {
    bool are_one = matrix->major_count == 1;
    for (int i = 0; i < matrix->minor_count; i++)
        are_one &= matrix->minor[i].multiplier.at == matrix->major[0].multiplier.at;
    return !has_multipliers(matrix) ? NO_MULTIPLIERS : are_one ? ONE_FOR_ALL : ANY_MULTIPLIERS;
}

/* Where levels repeat or count up, most rows need no line of their own. */
static bool creeps(const int32_t *level) {
    return (uint32_t)(level[1] - level[0]) <= 1 || (uint32_t)(level[2] - level[1]) <= 1;
}

/* M leaves nothing of an intercept in a group that has one level of it, such as a worker who never moves. */
ALWAYS_INLINE bool stays(const int32_t *level, int64_t begin, int64_t end) {
    if (level[begin] != level[end - 1])
        return false;
    int32_t differences = 0;
    for (int64_t row = begin + 1; row < end - 1; row++)
        differences |= level[row] ^ level[begin];
    return differences == 0;
}

/* A restart's columns to the rows of z, which are padded with zeros. */
static void load_columns(const sweep_pass *pass, int64_t begin, int64_t end, double *restrict z) {
    const int64_t stride = pass->shape.stride;
    memset(z, 0, (size_t)((end - begin) * stride) * sizeof *z);
    for (int j = 0; j < pass->block.count; j++) {
        const reals column = pass->block.columns[j];
#pragma GCC unroll 4
        for (int64_t row = begin; row < end; row++)
            z[(row - begin) * stride + j] = real_at(column, row);
    }
}

static void store_columns(const sweep_pass *pass, int64_t begin, int64_t end, const double *restrict z) {
    const int64_t stride = pass->shape.stride;
    for (int j = 0; j < pass->block.count; j++) {
        const reals column = pass->block.columns[j];
#pragma GCC unroll 4
        for (int64_t row = begin; row < end; row++)
            set_real(column, row, z[(row - begin) * stride + j]);
    }
}

#define real float
#define OVER_REAL(name) name##_float
#include "device/cpu/tile.h"

#define real double
#define OVER_REAL(name) name##_double
#include "device/cpu/tile.h" /* NOLINT(readability-duplicate-include) */

/* Copies may take twice the memory of the columns, which leaves threads idle only where levels have very few
 * rows. */
sweep_shape cpu_shape_sweep(const engine *self, const sweep_matrix *matrix, int columns) {
    const int stride = (int)divide_up(columns, QUAD) * QUAD;
    const int64_t affordable = larger(2 * matrix->rows / larger(matrix->entries, 1), 1);
    const int64_t copies = smaller(cpu_shares(self, matrix->rows), affordable);
    return (sweep_shape){.stride = stride,
                         .float_stride = stride,
                         .tile_rows = (int)divide_up(larger(matrix->rows, 1), copies),
                         .copies = (int)copies,
                         .is_folded = true};
}

void cpu_sweep(engine *self, const sweep_matrix *matrix, const sweep_pass *pass) {
    const int64_t tiles = divide_up(matrix->rows, pass->shape.tile_rows);
    assert(tiles <= pass->shape.copies);
    sweep_job job = {.matrix = matrix,
                     .pass = pass,
                     .sums_straddling = true,
                     .squares = host_array(self, tiles * BLOCK_COLUMNS, sizeof(double))};
    if (!job.squares)
        return;
    clear_straddling(self, matrix, pass);
    const range_task task = pass->gathered.is_float ? take_tile_float : take_tile_double;
    parallel_for(self->context->pool, tiles, 1, task, &job);
    job.sums_straddling = false;
    parallel_for(self->context->pool, tiles, 1, task, &job);
    if (pass->shape.copies > 1)
        parallel_for(self->context->pool, matrix->entries, FOLDED_VALUES / pass->shape.stride,
                     pass->gathered.is_float ? fold_entries_float : fold_entries_double, &job);
    for (int64_t tile = 0; tile < tiles; tile++)
        for (int j = 0; j < pass->block.count; j++)
            pass->squares.at[j] += job.squares[tile * BLOCK_COLUMNS + j];
    free(job.squares);
}
