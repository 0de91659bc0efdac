/* A sweep's work on one tile, written over `real`. sweep.c includes it once for float and once for double,
 * with OVER_REAL naming each copy. The tile is taken in stretches of whole groups; a group that no stretch
 * can hold is summed first. */

#define quad OVER_REAL(quad)
#define tile_state OVER_REAL(tile_state)
#include "device/cpu/stretch.h"

VECTORISED static void OVER_REAL(sum_long_group)(tile_state *tile, loop_form form, int64_t begin, int64_t end,
                                                 group_totals *totals) {
    const sweep_matrix *matrix = tile->job->matrix;
    memset(totals, 0, (size_t)matrix->major_count * sizeof totals->of_term[0]);
    for (int64_t start = begin, stop; start < end; start = stop) {
        stop = smaller(start + STRETCH_QUADS / form.quads, end);
        quad sums[MAX_QUADS];
        if (form.restarts)
            load_columns(tile->job->pass, start, stop, (double *)tile->z);
        if (form.quads == 1)
            OVER_REAL(gather)
        (tile, (loop_form){1, form.minors, ANY_MULTIPLIERS, form.restarts, 0}, start, stop, tile->z, sums);
        else OVER_REAL(gather)(tile, form, start, stop, tile->z, sums);
        for (int term = 0; term < matrix->major_count; term++) {
            if (term > 0)
                OVER_REAL(sum_term)(matrix->major[term].multiplier.at, form, start, stop, tile->z, sums);
            for (int j = 0; j < form.quads * QUAD; j++)
                totals->of_term[term][j] += sums[j / QUAD][j % QUAD];
        }
    }
}

static void OVER_REAL(sum_straddling)(tile_state *tile, loop_form form, int64_t number) {
    const sweep_job *job = tile->job;
    for (int side = 0; side < 2; side++) {
        const straddling_rows rows = find_straddling(job->matrix, job->pass->shape.tile_rows, number, side);
        group_totals totals;
        OVER_REAL(sum_long_group)(tile, form, rows.begin, rows.end, &totals);
        for (int term = 0; rows.begin < rows.end && term < job->matrix->major_count; term++)
            for (int j = 0; j < job->pass->block.count; j++)
                atomic_add_double(straddling_sums(job, rows.home, term) + j, totals.of_term[term][j]);
    }
}

static void OVER_REAL(sweep_tile)(tile_state *tile, loop_form form, int64_t number) {
    const sweep_matrix *matrix = tile->job->matrix;
    const sweep_pass *pass = tile->job->pass;
    const int64_t tile_rows = pass->shape.tile_rows, held = STRETCH_QUADS / form.quads;
    const int64_t begin = number * tile_rows, end = smaller(begin + tile_rows, matrix->rows);
    group_totals totals;
    for (int64_t row = begin, stop; row < end; row = stop) {
        const int32_t *bounds = matrix->group_start.at + matrix->group.at[row];
        const bool straddles = bounds[0] < begin || bounds[1] > end, is_long = bounds[1] - bounds[0] > held;
        for (int term = 0; straddles && term < matrix->major_count; term++)
            memcpy(totals.of_term[term], straddling_sums(tile->job, bounds[0] / tile_rows, term),
                   (size_t)form.quads * sizeof(wide_quad));
        if (!straddles && is_long && row == bounds[0])
            OVER_REAL(sum_long_group)(tile, form, bounds[0], bounds[1], &totals);
        stop = smaller(smaller(row + held, end), form.restarts ? larger(row + RESTART_ROWS, bounds[1]) : end);
        stop = straddles || is_long ? smaller(stop, bounds[1]) : end_of_groups(matrix, stop);
        if (form.restarts) /* and so in double */
            load_columns(pass, row, stop, (double *)tile->z);
        OVER_REAL(sweep_stretch)(tile, form, row, stop, straddles || is_long ? &totals : NULL);
        if (form.restarts)
            store_columns(pass, row, stop, (const double *)tile->z);
    }
    memcpy(tile->job->squares + number * BLOCK_COLUMNS, tile->squares, sizeof tile->squares);
}

static void OVER_REAL(open_tile)(tile_state *tile, const sweep_job *job, loop_form form, int64_t number) {
    const sweep_matrix *matrix = job->matrix;
    const int largest = largest_minor(matrix);
    tile->job = job;
    memset(tile->squares, 0, sizeof tile->squares);
    for (int i = 0; i < form.minors; i++) {
        const minor_term *term = &matrix->minor[(largest + i) % form.minors];
        quad *scattered =
            (quad *)job->pass->scattered.at + (number * matrix->entries + term->first) * form.quads;
        const quad *gathered = job->pass->gathered.at;
        tile->minor[i].level = term->level.at;
        tile->minor[i].multiplier = term->multiplier.at;
        tile->minor[i].gathered = gathered ? gathered + (int64_t)term->first * form.quads : scattered;
        tile->minor[i].scattered = scattered;
    }
    tile->skips_stayers =
        form.minors > 0 && matrix->minor[largest].multiplier.at == matrix->major[0].multiplier.at;
    const bool is_cached =
        form.minors == 0 || matrix->minor[largest].count <= CACHED_BYTES / (form.quads * (int)sizeof(quad));
    tile->prefetch_end = is_cached ? 0 : matrix->rows - ROWS_AHEAD;
}

static void OVER_REAL(take_tile)(void *state, int64_t number, int64_t end, int thread) {
    const sweep_job *job = state;
    const loop_form form = {job->pass->shape.stride / QUAD, job->matrix->minor_count,
                            multipliers_of(job->matrix), job->pass->is_restart, 0};
    (void)end, (void)thread;
    tile_state tile;
    OVER_REAL(open_tile)(&tile, job, form, number);
    if (job->sums_straddling)
        OVER_REAL(sum_straddling)(&tile, form, number);
    else
        OVER_REAL(sweep_tile)(&tile, form, number);
}

/* Moves entries of every copy into the first. Sorted rows often leave a tile few of the levels, so zeros are
 * not written again. */
VECTORISED static void OVER_REAL(fold_entries)(void *state, int64_t begin, int64_t end, int thread) {
    const sweep_job *job = state;
    const int64_t stride = job->pass->shape.stride, length = (end - begin) * stride;
    real *restrict first = (real *)job->pass->scattered.at + begin * stride;
    (void)thread;
    for (int64_t copy = 1; copy < job->pass->shape.copies; copy++) {
        real *restrict part = first + copy * job->matrix->entries * stride;
        int64_t used = 0;
        for (int64_t i = 0; i < length; i++) {
            first[i] += part[i];
            used += part[i] != 0;
        }
        if (used > 0)
            memset(part, 0, (size_t)length * sizeof *part);
    }
}

#undef tile_state
#undef quad
#undef real
#undef OVER_REAL
