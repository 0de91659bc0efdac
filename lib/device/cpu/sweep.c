/* The sweep on the CPU; device/sweep.h has the maths. A thread takes several tiles (tile.h), and scatters
 * into a copy of the sums that is its own. So no addition is atomic, and the copies are added up as the
 * sweep ends. The number of instructions bounds the speed while the level vectors fit a core's cache. With
 * many columns and levels, the wait for cache lines does. */
#include "device/cpu/cpu.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

enum {
    QUAD = 4,
    MAX_QUADS = BLOCK_COLUMNS / QUAD,
    CACHE_BLOCK_QUADS = 768,  /* the rows in hand fit the first-level cache */
    RESTART_ROWS = 64,        /* few, so that fetching the columns overlaps the arithmetic */
    COLUMN_ROWS_AHEAD = 128,  /* the distance at which a restart prefetches its columns */
    FOLDED_VALUES = 2048,     /* of a copy at a time */
    CACHED_BYTES = 256 << 10, /* a longer level vector is prefetched */
    ROWS_AHEAD = 24,          /* the distance at which it is */
    GROUPS_AHEAD = 12         /* the same where levels repeat or count up */
};

typedef double wide_quad __attribute__((vector_size(QUAD * sizeof(double)), aligned(sizeof(double))));

typedef struct {
    const sweep_matrix *matrix;
    const sweep_pass *pass;
    bool sums_straddling;   /* the pass before the sweep itself */
    bool has_copy_per_tile; /* of the sums; otherwise each thread has one */
    double *squares;        /* BLOCK_COLUMNS for each tile */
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

/* The group of a row that is not far after the start of `group`, or the number of groups if it is past the
 * last. This spares reading the rows' groups. */
static int32_t group_of_later_row(const sweep_matrix *matrix, int32_t group, int64_t row) {
    while (group < matrix->groups && matrix->group_start.at[group + 1] <= row)
        group++;
    return group;
}

static double *straddling_sums(const sweep_job *job, int64_t home, int term) {
    return job->pass->straddle.at + straddle_index(job->matrix, job->pass, home, term);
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

/* ---- A restart's columns, to and from the rows of z, four columns by four rows at a time ---- */

typedef float narrow_quad __attribute__((vector_size(QUAD * sizeof(float)), aligned(sizeof(float))));

ALWAYS_INLINE void transpose(wide_quad *m) {
    const wide_quad a = (wide_quad){m[0][0], m[1][0], m[0][2], m[1][2]},
                    b = (wide_quad){m[0][1], m[1][1], m[0][3], m[1][3]},
                    c = (wide_quad){m[2][0], m[3][0], m[2][2], m[3][2]},
                    d = (wide_quad){m[2][1], m[3][1], m[2][3], m[3][3]};
    m[0] = (wide_quad){a[0], a[1], c[0], c[1]};
    m[1] = (wide_quad){b[0], b[1], d[0], d[1]};
    m[2] = (wide_quad){a[2], a[3], c[2], c[3]};
    m[3] = (wide_quad){b[2], b[3], d[2], d[3]};
}

/* The rows of z are padded with zeros. The processor foresees only a few streams, so each column asks for its
 * own lines. */
VECTORISED static void load_columns(const sweep_pass *pass, int64_t begin, int64_t end, double *restrict z) {
    const int64_t stride = pass->shape.stride, whole_end = end - (end - begin) % QUAD;
    const column_block *block = &pass->block;
    for (int first = 0; first < stride; first += QUAD) {
        for (int64_t row = begin; row < whole_end; row += QUAD) {
            wide_quad square[QUAD] = {0};
            for (int j = 0; j < QUAD; j++) {
                const reals column = block->columns[first + j];
                if (first + j >= block->count)
                    continue;
                if (column.is_float) {
                    square[j] = __builtin_convertvector(
                        *(const narrow_quad *)((const float *)column.at + row), wide_quad);
                } else {
                    square[j] = *(const wide_quad *)((const double *)column.at + row);
                    READ_SOON((const double *)column.at + row + COLUMN_ROWS_AHEAD);
                }
            }
            transpose(square);
            for (int r = 0; r < QUAD; r++)
                *(wide_quad *)(z + (row + r - begin) * stride + first) = square[r];
        }
    }
    for (int64_t row = whole_end; row < end; row++)
        for (int j = 0; j < stride; j++)
            z[(row - begin) * stride + j] = j < block->count ? real_at(block->columns[j], row) : 0;
}

VECTORISED static void store_columns(const sweep_pass *pass, int64_t begin, int64_t end,
                                     const double *restrict z) {
    const int64_t stride = pass->shape.stride, whole_end = end - (end - begin) % QUAD;
    const column_block block = pass->block;
    for (int first = 0; first < stride; first += QUAD) {
        for (int64_t row = begin; row < whole_end; row += QUAD) {
            wide_quad square[QUAD];
            for (int r = 0; r < QUAD; r++)
                square[r] = *(const wide_quad *)(z + (row + r - begin) * stride + first);
            transpose(square);
            for (int j = 0; j < QUAD; j++) {
                const reals column = block.columns[first + j];
                if (first + j >= block.count)
                    continue;
                if (column.is_float)
                    *(narrow_quad *)((float *)column.at + row) =
                        __builtin_convertvector(square[j], narrow_quad);
                else
                    *(wide_quad *)((double *)column.at + row) = square[j];
            }
        }
    }
    for (int64_t row = whole_end; row < end; row++)
        for (int j = 0; j < block.count; j++)
            set_real(block.columns[j], row, z[(row - begin) * stride + j]);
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
    const int64_t tiles = copies == cpu_threads(self) && copies > 1 ? cpu_ranges(self, matrix->rows) : copies;
    return (sweep_shape){.stride = stride,
                         .float_stride = stride,
                         .tile_rows = (int)divide_up(larger(matrix->rows, 1), tiles),
                         .copies = (int)copies,
                         .is_folded = true};
}

void cpu_sweep(engine *self, const sweep_matrix *matrix, const sweep_pass *pass) {
    const int64_t tiles = divide_up(matrix->rows, pass->shape.tile_rows);
    assert(smaller(tiles, cpu_threads(self)) <= pass->shape.copies);
    sweep_job job = {.matrix = matrix,
                     .pass = pass,
                     .sums_straddling = true,
                     .has_copy_per_tile = tiles <= pass->shape.copies,
                     .squares = host_array(self, tiles * BLOCK_COLUMNS, sizeof(double))};
    if (!job.squares)
        return;
    clear_straddling(self, matrix, pass);
    const range_task task = pass->gathered.is_float ? take_tile_float : take_tile_double;
    cpu_loop(self, tiles, 1, task, &job);
    job.sums_straddling = false;
    cpu_loop(self, tiles, 1, task, &job);
    if (pass->shape.copies > 1)
        cpu_loop(self, matrix->entries, FOLDED_VALUES / pass->shape.stride,
                 pass->gathered.is_float ? fold_entries_float : fold_entries_double, &job);
    for (int64_t tile = 0; tile < tiles; tile++)
        for (int j = 0; j < pass->block.count; j++)
            pass->squares.at[j] += job.squares[tile * BLOCK_COLUMNS + j];
    free(job.squares);
}
