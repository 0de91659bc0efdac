/* A sweep's work on one tile, written over `real`. sweep.c includes it once for float and once for double,
 * with OVER_REAL naming each copy. A row's columns lie in `quads` vectors of four.
 *
 * The tile is taken in stretches of whole groups. A group's rows are visited twice: to gather and sum them,
 * and to project and scatter them. A group that no stretch can hold is summed first. */

#define quad OVER_REAL(quad)
#define tile_state OVER_REAL(tile_state)

typedef real quad __attribute__((vector_size(QUAD * sizeof(real)), aligned(sizeof(real))));

typedef struct {
    const sweep_job *job;
    struct {
        const int32_t *level;
        const double *multiplier;
        const quad *gathered;
        quad *scattered;
    } minor[MAX_TERMS];   /* the first is the largest */
    int64_t prefetch_end; /* rows before this fetch ahead */
    wide_quad squares[MAX_QUADS];
    _Alignas(64) quad z[STRETCH_QUADS];
} tile_state;

#define times(multiplier, row, value)                                                                        \
    (form.weighted && (multiplier) ? (real)(multiplier)[row] * (value) : (value))

ALWAYS_INLINE void OVER_REAL(prefetch)(const tile_state *tile, loop_form form, int64_t begin, int64_t end,
                                       int spacing) {
    for (int64_t row = begin + ROWS_AHEAD; row < end + ROWS_AHEAD; row += spacing) {
        const int64_t first = (int64_t)tile->minor[0].level[row] * form.quads;
        for (int q = 0; q < form.quads; q += (int)larger(form.quads - 1, 1)) { /* the first and the last */
            __builtin_prefetch(tile->minor[0].gathered + first + q);
            __builtin_prefetch(tile->minor[0].scattered + first + q, 1);
        }
    }
}

/* z = D gathered, or z -= D gathered in a restart. Gives the sum of z times the first major term. */
ALWAYS_INLINE void OVER_REAL(gather)(const tile_state *tile, loop_form form, int64_t begin, int64_t end,
                                     quad *restrict z, quad *restrict sums) {
    const double *major = tile->job->matrix->major[0].multiplier.at;
    const bool gathers = !form.restarts || tile->job->pass->gathered.at;
    for (int q = 0; q < form.quads; q++)
        sums[q] = (quad){0};
    for (int64_t row = begin; row < end; row++, z += form.quads) {
        quad fitted[MAX_QUADS] = {0};
        for (int i = 0; gathers && i < form.minors; i++) {
            const quad *entry = tile->minor[i].gathered + (int64_t)tile->minor[i].level[row] * form.quads;
            for (int q = 0; q < form.quads; q++) {
                const quad part = times(tile->minor[i].multiplier, row, entry[q]);
                fitted[q] = i > 0 ? fitted[q] + part : part;
            }
        }
        for (int q = 0; q < form.quads; q++) {
            z[q] = form.restarts ? z[q] - fitted[q] : fitted[q];
            sums[q] += times(major, row, z[q]);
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
        quad left[MAX_QUADS];
        for (int q = 0; q < form.quads; q++) {
            left[q] = z[q] - times(major, row, means[q]);
            if (form.restarts)
                z[q] = left[q];
            squares[q] += left[q] * left[q];
        }
        if (form.minors == 0)
            continue;
        const int32_t *level = tile->minor[0].level + row;
        for (int q = 0; q < form.quads; q++)
            run[q] += times(tile->minor[0].multiplier, row, left[q]);
        if (row + 1 == end || level[1] != level[0]) {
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
ALWAYS_INLINE void OVER_REAL(sweep_groups)(tile_state *tile, loop_form form, int64_t begin, int64_t end,
                                           const group_totals *known) {
    const sweep_matrix *matrix = tile->job->matrix;
    wide_quad squares[MAX_QUADS] = {0};
    const int spacing = end <= tile->prefetch_end ? prefetch_spacing(tile->minor[0].level + begin) : 0;
    int32_t group = matrix->group.at[begin];
    for (int64_t start = begin, stop; start < end; start = stop, group++) {
        stop = smaller(matrix->group_start.at[group + 1], end);
        quad *z = tile->z + (start - begin) * form.quads, means[MAX_QUADS];
        if (spacing > 0)
            OVER_REAL(prefetch)(tile, form, start, stop, spacing);
        OVER_REAL(gather)(tile, form, start, stop, z, means);
        OVER_REAL(take_means)(matrix, form, group, 0, known, means);
        for (int term = 1; form.weighted && term < matrix->major_count; term++) {
            const double *multiplier = matrix->major[term].multiplier.at;
            quad slopes[MAX_QUADS];
            OVER_REAL(sum_term)(multiplier, form, start, stop, z, slopes);
            OVER_REAL(take_means)(matrix, form, group, term, known, slopes);
            for (int64_t row = start; row < stop; row++)
                for (int q = 0; q < form.quads; q++)
                    z[(row - start) * form.quads + q] -= times(multiplier, row, slopes[q]);
        }
        OVER_REAL(scatter)(tile, form, start, stop, z, means, squares);
    }
    for (int q = 0; q < form.quads; q++)
        tile->squares[q] += squares[q];
}

/* Constants let the compiler keep a row, and the terms' addresses, in registers. The fewer the columns, the
 * more that matters. */
ALWAYS_INLINE void OVER_REAL(sweep_in_form)(tile_state *tile, int quads, loop_form form, int64_t begin,
                                            int64_t end, const group_totals *known) {
#define IN_FORM(...) OVER_REAL(sweep_groups)(tile, (loop_form){quads, __VA_ARGS__}, begin, end, known)
    const bool restarts = sizeof(real) == sizeof(double) && form.restarts;
    if (restarts && quads == 1 && form.minors == 1 && !form.weighted)
        IN_FORM(1, false, true);
    else if (restarts && form.minors == 2 && !form.weighted)
        IN_FORM(2, false, true);
    else if (restarts)
        IN_FORM(form.minors, true, true);
    else if (form.minors == 1 && !form.weighted)
        IN_FORM(1, false, false);
    else if (form.minors == 2 && !form.weighted)
        IN_FORM(2, false, false);
    else if (form.minors == 1 && quads == 1)
        IN_FORM(1, true, false);
    else if (form.minors == 2 && quads == 1)
        IN_FORM(2, true, false);
    else
        IN_FORM(form.minors, true, false);
#undef IN_FORM
}

VECTORISED static void OVER_REAL(sweep_stretch)(tile_state *tile, loop_form form, int64_t begin, int64_t end,
                                                const group_totals *known) {
    if (form.quads == 1)
        OVER_REAL(sweep_in_form)(tile, 1, form, begin, end, known);
    else if (form.quads == 2)
        OVER_REAL(sweep_in_form)(tile, 2, form, begin, end, known);
    else if (form.quads == 3)
        OVER_REAL(sweep_in_form)(tile, 3, form, begin, end, known);
    else
        OVER_REAL(sweep_in_form)(tile, MAX_QUADS, form, begin, end, known);
}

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
        (tile, (loop_form){1, form.minors, true, form.restarts}, start, stop, tile->z, sums);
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

static void OVER_REAL(take_tile)(void *state, int64_t number, int64_t end, int thread) {
    const sweep_job *job = state;
    const sweep_matrix *matrix = job->matrix;
    const loop_form form = {job->pass->shape.stride / QUAD, matrix->minor_count, has_multipliers(matrix),
                            job->pass->is_restart};
    const int largest = largest_minor(matrix);
    (void)end, (void)thread;
    tile_state tile;
    tile.job = job;
    memset(tile.squares, 0, sizeof tile.squares);
    for (int i = 0; i < form.minors; i++) {
        const minor_term *term = &matrix->minor[(largest + i) % form.minors];
        quad *scattered =
            (quad *)job->pass->scattered.at + (number * matrix->entries + term->first) * form.quads;
        const quad *gathered = job->pass->gathered.at;
        tile.minor[i].level = term->level.at;
        tile.minor[i].multiplier = term->multiplier.at;
        tile.minor[i].gathered = gathered ? gathered + (int64_t)term->first * form.quads : scattered;
        tile.minor[i].scattered = scattered;
    }
    const bool is_cached =
        form.minors == 0 || matrix->minor[largest].count <= CACHED_BYTES / (form.quads * (int)sizeof(quad));
    tile.prefetch_end = is_cached ? 0 : matrix->rows - ROWS_AHEAD;
    if (job->sums_straddling)
        OVER_REAL(sum_straddling)(&tile, form, number);
    else
        OVER_REAL(sweep_tile)(&tile, form, number);
}

#undef times
#undef tile_state
#undef quad
#undef real
#undef OVER_REAL
