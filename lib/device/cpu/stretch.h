/* The inner loops of tile.h, over a stretch of rows that the first-level cache holds. A row's columns lie in
 * `quads` vectors of four. A group's rows are visited twice: to gather and sum them, and to project and
 * scatter them. */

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
    int64_t prefetch_end; /* rows before this fetch ahead */
    wide_quad squares[MAX_QUADS];
    _Alignas(64) quad z[STRETCH_QUADS];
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
    int32_t group = matrix->group.at[begin];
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
#define STRETCH_OF(quads)                                                                                    \
    VECTORISED static void OVER_REAL(stretch_of_##quads)(tile_state * tile, loop_form form, int64_t begin,   \
                                                         int64_t end, const group_totals *known) {           \
        OVER_REAL(sweep_in_form)(tile, quads, form, begin, end, known);                                      \
    }
STRETCH_OF(1)
STRETCH_OF(2)
STRETCH_OF(3)
STRETCH_OF(4)
#undef STRETCH_OF

static void OVER_REAL(sweep_stretch)(tile_state *tile, loop_form form, int64_t begin, int64_t end,
                                     const group_totals *known) {
    (form.quads == 1   ? OVER_REAL(stretch_of_1)
     : form.quads == 2 ? OVER_REAL(stretch_of_2)
     : form.quads == 3 ? OVER_REAL(stretch_of_3)
                       : OVER_REAL(stretch_of_4))(tile, form, begin, end, known);
}

#undef times
#undef times_root
