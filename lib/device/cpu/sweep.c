/* The sweep on the CPU. Each share of the tiles scatters into a copy of its own, so nothing is atomic. */
#include "device/cpu/cpu.h"

#include <stdlib.h>
#include <string.h>

enum {
    QUAD = 4,
    MAX_QUADS = BLOCK_COLUMNS / QUAD,
    TILE_QUADS = 768 /* a tile fits the first-level cache */
};

typedef double wide_quad __attribute__((vector_size(QUAD * sizeof(double))));

typedef struct {
    const sweep_matrix *matrix;
    const sweep_pass *pass;
    bool sums_straddling; /* the pass before the sweep itself */
    int64_t share;        /* of tiles */
    double *squares;      /* BLOCK_COLUMNS for each share */
} sweep_job;

#define real float
#define OVER_REAL(name) name##_float
#include "device/cpu/tile.h"

#define real double
#define OVER_REAL(name) name##_double
#include "device/cpu/tile.h" /* NOLINT(readability-duplicate-include) */

/* Copies may take twice the memory of the columns, which leaves threads idle only where levels have very few
 * rows. */
sweep_shape cpu_shape_sweep(const engine *self, const sweep_matrix *matrix, int columns) {
    const int quads = (int)divide_up(columns, QUAD);
    const int64_t affordable = larger(2 * matrix->rows / larger(matrix->entries, 1), 1);
    return (sweep_shape){.stride = quads * QUAD,
                         .float_stride = quads * QUAD,
                         .tile_rows = TILE_QUADS / quads,
                         .copies = (int)smaller(cpu_shares(self, matrix->rows), affordable)};
}

void cpu_sweep(engine *self, const sweep_matrix *matrix, const sweep_pass *pass) {
    const int64_t tiles = divide_up(matrix->rows, pass->shape.tile_rows), copies = pass->shape.copies;
    sweep_job job = {.matrix = matrix,
                     .pass = pass,
                     .sums_straddling = true,
                     .share = divide_up(tiles, copies),
                     .squares = host_array(self, copies * BLOCK_COLUMNS, sizeof(double))};
    if (!job.squares)
        return;
    clear_straddling(self, matrix, pass);
    const range_task task = pass->gathered.is_float ? sweep_share_float : sweep_share_double;
    parallel_for(self->context->pool, tiles, job.share, task, &job);
    job.sums_straddling = false;
    parallel_for(self->context->pool, tiles, job.share, task, &job);
    for (int64_t copy = 0; copy < copies; copy++)
        for (int j = 0; j < pass->block.count; j++)
            pass->squares.at[j] += job.squares[copy * BLOCK_COLUMNS + j];
    free(job.squares);
}
