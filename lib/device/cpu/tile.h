/* A sweep's work on one tile, written over `real`. sweep.c includes it once for float and once for double,
 * with OVER_REAL naming each copy. A row's columns lie in `quads` vectors of four. */

typedef real OVER_REAL(quad) __attribute__((vector_size(QUAD * sizeof(real)), aligned(sizeof(real))));
#define quad OVER_REAL(quad)

/* z = D gathered, or z += -D gathered in a restart. */
ALWAYS_INLINE void OVER_REAL(gather)(const sweep_job *job, int64_t begin, int64_t end, quad *restrict z,
                                     int quads) {
    const bool subtracts = job->pass->is_restart;
    for (int i = 0; job->pass->gathered.at && i < job->matrix->minor_count; i++) {
        const minor_term term = job->matrix->minor[i];
        const quad *table = (const quad *)job->pass->gathered.at + (int64_t)term.first * quads;
        const bool adds = subtracts || i > 0;
        for (int64_t row = begin; row < end; row++) {
            const quad *entry = table + (int64_t)term.level.at[row] * quads;
            const real factor = (real)(at_or_one(term.multiplier, row) * (subtracts ? -1 : 1));
            quad *out = z + (row - begin) * quads;
            for (int q = 0; q < quads; q++)
                out[q] = adds ? out[q] + factor * entry[q] : factor * entry[q];
        }
    }
}

/* What M is applied to. */
ALWAYS_INLINE void OVER_REAL(form)(const sweep_job *job, int64_t begin, int64_t end, quad *restrict z,
                                   int quads) {
    const column_block *block = &job->pass->block;
    if (job->pass->is_restart) {
        memset(z, 0, (size_t)((end - begin) * quads) * sizeof *z);
        for (int j = 0; j < block->count; j++) {
            const reals column = block->columns[j];
            for (int64_t row = begin; row < end; row++)
                ((real *)z)[(row - begin) * quads * QUAD + j] = (real)real_at(column, row);
        }
    }
    OVER_REAL(gather)(job, begin, end, z, quads);
}

ALWAYS_INLINE void OVER_REAL(sum_group)(doubles multiplier, int64_t begin, int64_t end, const quad *z,
                                        int quads, quad *restrict sums) {
    for (int q = 0; q < quads; q++)
        sums[q] = (quad){0};
    for (int64_t row = begin; row < end; row++, z += quads)
        for (int q = 0; q < quads; q++)
            sums[q] += multiplier.at ? (real)multiplier.at[row] * z[q] : z[q];
}

ALWAYS_INLINE void OVER_REAL(sum_straddling)(const sweep_job *job, int64_t tile, quad *z, int quads) {
    for (int side = 0; side < 2; side++) {
        const straddling_rows rows = find_straddling(job->matrix, job->pass->shape.tile_rows, tile, side);
        if (rows.begin >= rows.end)
            continue;
        OVER_REAL(form)(job, rows.begin, rows.end, z, quads);
        for (int term = 0; term < job->matrix->major_count; term++) {
            double *total = job->pass->straddle.at + straddle_index(job->matrix, job->pass, rows.home, term);
            quad sums[MAX_QUADS];
            OVER_REAL(sum_group)(job->matrix->major[term].multiplier, rows.begin, rows.end, z, quads, sums);
            for (int j = 0; j < job->pass->block.count; j++)
                atomic_add_double(&total[j], sums[j / QUAD][j % QUAD]);
        }
    }
}

ALWAYS_INLINE void OVER_REAL(project)(const sweep_job *job, int index, int64_t begin, int64_t end,
                                      quad *restrict z, int quads) {
    const sweep_matrix *matrix = job->matrix;
    const major_term term = matrix->major[index];
    int32_t group = matrix->group.at[begin];
    for (int64_t row = begin; row < end; group++) {
        const int32_t start = matrix->group_start.at[group], stop = matrix->group_start.at[group + 1];
        quad means[MAX_QUADS];
        if (start >= begin && stop <= end) {
            OVER_REAL(sum_group)(term.multiplier, start, stop, z, quads, means);
        } else {
            const double *sums = job->pass->straddle.at +
                                 straddle_index(matrix, job->pass, start / job->pass->shape.tile_rows, index);
            for (int q = 0; q < quads; q++, sums += QUAD)
                means[q] = (quad){(real)sums[0], (real)sums[1], (real)sums[2], (real)sums[3]};
        }
        for (int q = 0; q < quads; q++)
            means[q] *= (real)term.inverse_norm.at[group];
        for (const int64_t last = smaller(stop, end); row < last; row++, z += quads)
            for (int q = 0; q < quads; q++)
                z[q] -= term.multiplier.at ? (real)term.multiplier.at[row] * means[q] : means[q];
    }
}

ALWAYS_INLINE void OVER_REAL(store_restart)(const sweep_pass *pass, int64_t begin, int64_t end, const real *z,
                                            int quads) {
    const int64_t stride = (int64_t)quads * QUAD;
    for (int j = 0; j < pass->block.count; j++) {
        const reals column = pass->block.columns[j];
        for (int64_t row = begin; row < end; row++)
            set_real(column, row, z[(row - begin) * stride + j]);
    }
}

ALWAYS_INLINE void OVER_REAL(scatter)(const sweep_job *job, int64_t begin, int64_t end,
                                      const quad *restrict z, int quads, int64_t copy) {
    for (int i = 0; i < job->matrix->minor_count; i++) {
        const minor_term term = job->matrix->minor[i];
        quad *table = (quad *)job->pass->scattered.at + (copy * job->matrix->entries + term.first) * quads;
        const quad *in = z;
        for (int64_t row = begin; row < end;) { /* a run of one level is summed in registers */
            const int32_t level = term.level.at[row];
            quad *entry = table + (int64_t)level * quads, sums[MAX_QUADS] = {0};
            do {
                for (int q = 0; q < quads; q++, in++)
                    sums[q] += term.multiplier.at ? (real)term.multiplier.at[row] * *in : *in;
            } while (++row < end && term.level.at[row] == level);
            for (int q = 0; q < quads; q++)
                entry[q] += sums[q];
        }
    }
}

ALWAYS_INLINE void OVER_REAL(add_squares)(const quad *z, int64_t rows, int quads, double *squares) {
    wide_quad sums[MAX_QUADS] = {0};
    for (int64_t row = 0; row < rows; row++, z += quads) {
        for (int q = 0; q < quads; q++) {
            const wide_quad wide = __builtin_convertvector(z[q], wide_quad);
            sums[q] += wide * wide;
        }
    }
    for (int j = 0; j < quads * QUAD; j++)
        squares[j] += sums[j / QUAD][j % QUAD];
}

ALWAYS_INLINE void OVER_REAL(sweep_tile)(const sweep_job *job, int64_t tile, int64_t copy, int quads) {
    _Alignas(64) quad z[TILE_QUADS];
    if (job->sums_straddling) {
        OVER_REAL(sum_straddling)(job, tile, z, quads);
        return;
    }
    const int64_t begin = tile * job->pass->shape.tile_rows;
    const int64_t end = smaller(begin + job->pass->shape.tile_rows, job->matrix->rows);
    OVER_REAL(form)(job, begin, end, z, quads);
    for (int term = 0; term < job->matrix->major_count; term++)
        OVER_REAL(project)(job, term, begin, end, z, quads);
    if (job->pass->is_restart)
        OVER_REAL(store_restart)(job->pass, begin, end, (const real *)z, quads);
    OVER_REAL(add_squares)(z, end - begin, quads, job->squares + copy * BLOCK_COLUMNS);
    OVER_REAL(scatter)(job, begin, end, z, quads, copy);
}

/* A constant number of quads lets the compiler keep a row in registers. */
VECTORISED static void OVER_REAL(sweep_share)(void *state, int64_t begin, int64_t end, int thread) {
    const sweep_job *job = state;
    const int quads = job->pass->shape.stride / QUAD;
    const int64_t copy = begin / job->share;
    (void)thread;
    for (int64_t tile = begin; tile < end; tile++) {
        if (quads == 1)
            OVER_REAL(sweep_tile)(job, tile, copy, 1);
        else if (quads == 2)
            OVER_REAL(sweep_tile)(job, tile, copy, 2);
        else if (quads == 3)
            OVER_REAL(sweep_tile)(job, tile, copy, 3);
        else
            OVER_REAL(sweep_tile)(job, tile, copy, MAX_QUADS);
    }
}

#undef quad
#undef real
#undef OVER_REAL
