/* A sweep's work on one tile, written for the type `real`. sweep.c includes this file once for float and
 * once for double, and OVER_REAL names each copy.
 *
 * The tile is taken in *cache blocks*: as many whole groups as the first-level cache can hold. A group
 * that is longer than a cache block is summed first, in a pass of its own. With up to four columns, a
 * group that has only one level of the next largest effect, such as a worker who never moves, skips that
 * intercept, of which the projection would leave nothing. */

#define quad OVER_REAL(quad)
#define tile_state OVER_REAL(tile_state)

/* ---- The loops over a cache block ----
 *
 * A row's columns lie in `quads` vectors of four. A group's rows are visited twice: once to gather and sum
 * them, and once to project and scatter them. */

typedef real quad __attribute__((vector_size(QUAD * sizeof(real)), aligned(sizeof(real))));

typedef struct {
    const sweep_job *job;
    struct {
        const int32_t *level;
        const double *multiplier;
        const quad *gathered;
        quad *scattered;
    } minor[MAX_TERMS];   /* the first is the largest */
    bool skips_stayers;   /* the first is an intercept, as is the first major term */
    int32_t group;        /* of the cache block's first row */
    int64_t prefetch_end; /* rows before this fetch ahead */
    wide_quad squares[MAX_QUADS];
    _Alignas(64) quad z[CACHE_BLOCK_QUADS];
} tile_state;

#define times(multiplier, row, value)                                                                        \
    (form.multipliers == ANY_MULTIPLIERS && (multiplier) ? (real)(multiplier)[row] * (value) : (value))
#define times_root(value) (form.multipliers == ONE_FOR_ALL ? root * (value) : (value))

ALWAYS_INLINE void OVER_REAL(prefetch)(const tile_state *tile, loop_form form, int32_t level) {
    const int64_t first = (int64_t)level * form.quads;
    for (int q = 0; q < form.quads; q += (int)larger(form.quads - 1, 1)) { /* the first and the last */
        READ_SOON(tile->minor[0].gathered + first + q);
        READ_SOON(tile->minor[0].scattered + first + q);
    }
}

/* Most groups with few levels have them at their ends. A stayer's is not wanted if it will be skipped. */
ALWAYS_INLINE void OVER_REAL(prefetch_ends)(const tile_state *tile, loop_form form, int32_t group,
                                            bool skips) {
    const sweep_matrix *matrix = tile->job->matrix;
    const int32_t *bounds = matrix->group_start.at + smaller(group, matrix->groups - 1);
    const int32_t first = tile->minor[0].level[bounds[0]], last = tile->minor[0].level[bounds[1] - 1];
    const bool is_wanted = !skips || first != last;
    OVER_REAL(prefetch)(tile, form, is_wanted * first);
    OVER_REAL(prefetch)(tile, form, is_wanted * last);
}

/* z = D gathered, or z -= D gathered in a restart. Gives the sum of z times the first major term. */
ALWAYS_INLINE void OVER_REAL(gather)(const tile_state *tile, loop_form form, int64_t begin, int64_t end,
                                     quad *restrict z, quad *restrict sums) {
    const double *major = tile->job->matrix->major[0].multiplier.at;
    const bool gathers = !form.restarts || tile->job->pass->gathered.at;
    for (int q = 0; q < form.quads; q++)
        sums[q] = (quad){0};
    for (int64_t row = begin; row < end; row++, z += form.quads) {
        const real root = form.multipliers == ONE_FOR_ALL ? (real)major[row] : 1;
        quad fitted[MAX_QUADS] = {0};
        for (int i = form.skipped; gathers && i < form.minors; i++) {
            const quad *entry = tile->minor[i].gathered + (int64_t)tile->minor[i].level[row] * form.quads;
            for (int q = 0; q < form.quads; q++) {
                const quad part = times(tile->minor[i].multiplier, row, entry[q]);
                fitted[q] = i > form.skipped ? fitted[q] + part : part;
            }
        }
        for (int q = 0; q < form.quads; q++) {
            z[q] = form.restarts ? z[q] - times_root(fitted[q]) : times_root(fitted[q]);
            sums[q] += times(major, row, times_root(z[q]));
        }
    }
}

/* Takes `means` times the first major term out of z, and adds up D'z and the squares. A run of one level
 * of the largest term is summed in registers, as each addition to memory would wait for the last. */
ALWAYS_INLINE void OVER_REAL(scatter)(const tile_state *tile, loop_form form, int64_t begin, int64_t end,
                                      quad *restrict z, const quad *restrict means,
                                      wide_quad *restrict total) {
    const double *major = tile->job->matrix->major[0].multiplier.at;
    quad squares[MAX_QUADS] = {0}, run[MAX_QUADS] = {0};
    for (int64_t row = begin; row < end; row++, z += form.quads) {
        const real root = form.multipliers == ONE_FOR_ALL ? (real)major[row] : 1;
        quad left[MAX_QUADS];
        for (int q = 0; q < form.quads; q++) {
            left[q] = z[q] - times(major, row, times_root(means[q]));
            if (form.restarts)
                z[q] = left[q];
            squares[q] += left[q] * left[q];
            left[q] = times_root(left[q]);
        }
        if (form.minors == 0)
            continue;
        const int32_t *level = tile->minor[0].level + row;
        for (int q = 0; q < form.quads; q++)
            run[q] += times(tile->minor[0].multiplier, row, left[q]);
        if (!form.skipped && (row + 1 == end || level[1] != level[0])) {
            for (int q = 0; q < form.quads; q++) {
                tile->minor[0].scattered[(int64_t)level[0] * form.quads + q] += run[q];
                run[q] = (quad){0};
            }
        }
        for (int i = 1; i < form.minors; i++) {
            quad *entry = tile->minor[i].scattered + (int64_t)tile->minor[i].level[row] * form.quads;
            for (int q = 0; q < form.quads; q++)
                entry[q] += times(tile->minor[i].multiplier, row, left[q]);
        }
    }
    for (int q = 0; q < form.quads; q++)
        total[q] += __builtin_convertvector(squares[q], wide_quad);
}

ALWAYS_INLINE void OVER_REAL(sum_term)(const double *multiplier, loop_form form, int64_t begin, int64_t end,
                                       const quad *z, quad *restrict sums) {
    for (int q = 0; q < form.quads; q++)
        sums[q] = (quad){0};
    for (int64_t row = begin; row < end; row++, z += form.quads)
        for (int q = 0; q < form.quads; q++)
            sums[q] += times(multiplier, row, z[q]);
}

/* Turns a term's sums over some rows of a group into its coefficients. `known`, if given, has the whole
 * group's. */
ALWAYS_INLINE void OVER_REAL(take_means)(const sweep_matrix *matrix, loop_form form, int32_t group, int term,
                                         const group_totals *known, quad *sums) {
    for (int q = 0; q < form.quads; q++) {
        if (known)
            sums[q] = __builtin_convertvector(((const wide_quad *)known->of_term[term])[q], quad);
        sums[q] *= (real)matrix->major[term].inverse_norm.at[group];
    }
}

/* The major terms are orthogonal, so the first can be summed before the others go and be taken out after. */
ALWAYS_INLINE void OVER_REAL(sweep_group)(const tile_state *tile, loop_form form, int32_t group,
                                          int64_t begin, int64_t end, const group_totals *known, quad *z,
                                          wide_quad *squares) {
    const sweep_matrix *matrix = tile->job->matrix;
    quad means[MAX_QUADS];
    OVER_REAL(gather)(tile, form, begin, end, z, means);
    OVER_REAL(take_means)(matrix, form, group, 0, known, means);
    for (int term = 1; form.multipliers == ANY_MULTIPLIERS && term < matrix->major_count; term++) {
        const double *multiplier = matrix->major[term].multiplier.at;
        quad slopes[MAX_QUADS];
        OVER_REAL(sum_term)(multiplier, form, begin, end, z, slopes);
        OVER_REAL(take_means)(matrix, form, group, term, known, slopes);
        for (int64_t row = begin; row < end; row++)
            for (int q = 0; q < form.quads; q++)
                z[(row - begin) * form.quads + q] -= times(multiplier, row, slopes[q]);
    }
    OVER_REAL(scatter)(tile, form, begin, end, z, means, squares);
}

SPECIALISED void OVER_REAL(sweep_groups)(tile_state *tile, loop_form form, int64_t begin, int64_t end,
                                         const group_totals *known) {
    const sweep_matrix *matrix = tile->job->matrix;
    wide_quad squares[MAX_QUADS] = {0};
    const bool prefetches = end <= tile->prefetch_end;
    const bool is_creeping = prefetches && creeps(tile->minor[0].level + begin);
    const bool skips = !form.restarts && form.quads == 1 && tile->skips_stayers && !known;
    int32_t group = tile->group;
    for (int64_t start = begin, stop; start < end; start = stop, group++) {
        stop = smaller(matrix->group_start.at[group + 1], end);
        quad *z = tile->z + (start - begin) * form.quads;
        if (prefetches && is_creeping)
            OVER_REAL(prefetch_ends)(tile, form, group + GROUPS_AHEAD, skips);
        for (int64_t row = start; prefetches && !is_creeping && row < stop; row++)
            OVER_REAL(prefetch)(tile, form, tile->minor[0].level[row + ROWS_AHEAD]);
        if (skips && stays(tile->minor[0].level, start, stop)) {
            const loop_form without = {form.quads, form.minors, form.multipliers, false, 1};
            if (form.minors > 1)
                OVER_REAL(sweep_group)(tile, without, group, start, stop, NULL, z, squares);
            continue;
        }
        OVER_REAL(sweep_group)(tile, form, group, start, stop, known, z, squares);
    }
    for (int q = 0; q < form.quads; q++)
        tile->squares[q] += squares[q];
}

/* Constants let the compiler keep a row, and the terms' addresses, in registers. The fewer the columns, the
 * more that matters. */
ALWAYS_INLINE void OVER_REAL(sweep_in_form)(tile_state *tile, int quads, loop_form form, int64_t begin,
                                            int64_t end, const group_totals *known) {
#define IN_FORM(...) OVER_REAL(sweep_groups)(tile, (loop_form){quads, __VA_ARGS__, 0}, begin, end, known)
    const bool restarts = _Generic((real)0, double : form.restarts, default : false); /* none is in float */
    const bool is_plain = form.multipliers == NO_MULTIPLIERS;
    const bool is_weighted = form.multipliers == ONE_FOR_ALL && quads == 1;
    if (restarts && quads == 1 && form.minors == 1 && is_plain)
        IN_FORM(1, NO_MULTIPLIERS, true);
    else if (restarts && form.minors == 2 && is_plain)
        IN_FORM(2, NO_MULTIPLIERS, true);
    else if (restarts && form.minors == 2 && is_weighted)
        IN_FORM(2, ONE_FOR_ALL, true);
    else if (restarts)
        IN_FORM(form.minors, ANY_MULTIPLIERS, true);
    else if (form.minors == 1 && is_plain)
        IN_FORM(1, NO_MULTIPLIERS, false);
    else if (form.minors == 2 && is_plain)
        IN_FORM(2, NO_MULTIPLIERS, false);
    else if (form.minors == 2 && is_weighted)
        IN_FORM(2, ONE_FOR_ALL, false);
    else if (form.minors == 1 && quads == 1)
        IN_FORM(1, ANY_MULTIPLIERS, false);
    else if (form.minors == 2 && quads == 1)
        IN_FORM(2, ANY_MULTIPLIERS, false);
    else
        IN_FORM(form.minors, ANY_MULTIPLIERS, false);
#undef IN_FORM
}

/* In one function for all widths, the compiler gives up on placing registers loop by loop. */
#define CACHE_BLOCK_OF(quads)                                                                                \
    VECTORISED static void OVER_REAL(cache_block_of_##quads)(                                                \
        tile_state * tile, loop_form form, int64_t begin, int64_t end, const group_totals *known) {          \
        OVER_REAL(sweep_in_form)(tile, quads, form, begin, end, known);                                      \
    }
CACHE_BLOCK_OF(1)
CACHE_BLOCK_OF(2)
CACHE_BLOCK_OF(3)
CACHE_BLOCK_OF(4)
#undef CACHE_BLOCK_OF

static void OVER_REAL(sweep_cache_block)(tile_state *tile, loop_form form, int64_t begin, int64_t end,
                                         const group_totals *known) {
    (form.quads == 1   ? OVER_REAL(cache_block_of_1)
     : form.quads == 2 ? OVER_REAL(cache_block_of_2)
     : form.quads == 3 ? OVER_REAL(cache_block_of_3)
                       : OVER_REAL(cache_block_of_4))(tile, form, begin, end, known);
}

#undef times
#undef times_root

/* ---- The tile ---- */

VECTORISED static void OVER_REAL(sum_long_group)(tile_state *tile, loop_form form, int64_t begin, int64_t end,
                                                 group_totals *totals) {
    const sweep_matrix *matrix = tile->job->matrix;
    memset(totals, 0, (size_t)matrix->major_count * sizeof totals->of_term[0]);
    for (int64_t start = begin, stop; start < end; start = stop) {
        stop = smaller(start + CACHE_BLOCK_QUADS / form.quads, end);
        quad sums[MAX_QUADS];
        if (form.restarts)
            load_columns(tile->job->pass, start, stop, (double *)tile->z);
        if (form.quads == 1) {
            const loop_form narrow = {1, form.minors, ANY_MULTIPLIERS, form.restarts, 0};
            OVER_REAL(gather)(tile, narrow, start, stop, tile->z, sums);
        } else {
            OVER_REAL(gather)(tile, form, start, stop, tile->z, sums);
        }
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
    const int64_t tile_rows = pass->shape.tile_rows, held = CACHE_BLOCK_QUADS / form.quads;
    const int64_t begin = number * tile_rows, end = smaller(begin + tile_rows, matrix->rows);
    group_totals totals;
    tile->group = matrix->group.at[begin];
    for (int64_t row = begin, stop; row < end; row = stop) {
        const int32_t *bounds = matrix->group_start.at + tile->group;
        const bool straddles = bounds[0] < begin || bounds[1] > end, is_long = bounds[1] - bounds[0] > held;
        for (int term = 0; straddles && term < matrix->major_count; term++)
            memcpy(totals.of_term[term], straddling_sums(tile->job, bounds[0] / tile_rows, term),
                   (size_t)form.quads * sizeof(wide_quad));
        if (!straddles && is_long && row == bounds[0])
            OVER_REAL(sum_long_group)(tile, form, bounds[0], bounds[1], &totals);
        stop = smaller(smaller(row + held, end), form.restarts ? larger(row + RESTART_ROWS, bounds[1]) : end);
        stop = straddles || is_long ? smaller(stop, bounds[1]) : stop;
        const int32_t next_group = group_of_later_row(matrix, tile->group, stop);
        stop = straddles || is_long ? stop : matrix->group_start.at[next_group];
        if (form.restarts) /* and so in double */
            load_columns(pass, row, stop, (double *)tile->z);
        OVER_REAL(sweep_cache_block)(tile, form, row, stop, straddles || is_long ? &totals : NULL);
        if (form.restarts)
            store_columns(pass, row, stop, (const double *)tile->z);
        tile->group = next_group;
    }
    memcpy(tile->job->squares + number * BLOCK_COLUMNS, tile->squares, sizeof tile->squares);
}

static void OVER_REAL(open_tile)(tile_state *tile, const sweep_job *job, loop_form form, int64_t copy) {
    const sweep_matrix *matrix = job->matrix;
    const int largest = largest_minor(matrix);
    tile->job = job;
    memset(tile->squares, 0, sizeof tile->squares);
    for (int i = 0; i < form.minors; i++) {
        const minor_term *term = &matrix->minor[(largest + i) % form.minors];
        quad *scattered =
            (quad *)job->pass->scattered.at + (copy * matrix->entries + term->first) * form.quads;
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
    (void)end;
    tile_state tile;
    OVER_REAL(open_tile)(&tile, job, form, job->has_copy_per_tile ? number : thread);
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
