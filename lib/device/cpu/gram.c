/* Cross-products on the CPU. Rows are taken in chunks that stay in cache, and columns in pairs of pairs,
 * which halves the loads per product. */
#include "device/cpu/cpu.h"

#include <stdlib.h>
#include <string.h>

enum { CHUNK_ROWS = 256, LANES = 4, PRODUCTS = BLOCK_COLUMNS * BLOCK_COLUMNS };

typedef double lanes __attribute__((vector_size(LANES * sizeof(double))));

typedef struct {
    lanes columns[BLOCK_COLUMNS][CHUNK_ROWS / LANES];
} chunk;

typedef struct {
    const gram_pass *pass;
    int64_t share;
    double *sums; /* PRODUCTS for each share */
} gram_job;

/* Pads the rows, and an odd number of columns, with zeros. */
ALWAYS_INLINE void load_chunk(const column_block *block, doubles factor, int64_t first, int64_t count,
                              chunk *loaded) {
    for (int j = 0; j < block->count; j++) {
        double *out = (double *)loaded->columns[j];
        for (int64_t i = 0; i < count; i++)
            out[i] = real_at(block->columns[j], first + i);
        for (int64_t i = 0; factor.at && i < count; i++)
            out[i] *= factor.at[first + i];
        memset(out + count, 0, (size_t)(CHUNK_ROWS - count) * sizeof *out);
    }
    if (block->count % 2)
        memset(loaded->columns[block->count], 0, sizeof loaded->columns[0]);
}

ALWAYS_INLINE void multiply_pairs(const chunk *left, const chunk *right, int a, int b, double *sums) {
    lanes products[2][2] = {0};
    for (int i = 0; i < CHUNK_ROWS / LANES; i++)
        for (int p = 0; p < 2; p++)
            for (int q = 0; q < 2; q++)
                products[p][q] += left->columns[a + p][i] * right->columns[b + q][i];
    for (int p = 0; p < 2; p++)
        for (int q = 0; q < 2; q++)
            sums[(a + p) * BLOCK_COLUMNS + b + q] +=
                (products[p][q][0] + products[p][q][1]) + (products[p][q][2] + products[p][q][3]);
}

/* Sums of sums keep the rounding from growing with the rows. */
VECTORISED static void sum_rows(const gram_pass *pass, int64_t begin, int64_t end, double *total) {
    chunk left, right;
    double sums[PRODUCTS] = {0};
    for (int64_t first = begin; first < end; first += CHUNK_ROWS) {
        load_chunk(&pass->left, pass->factor, first, smaller(CHUNK_ROWS, end - first), &left);
        if (!pass->is_symmetric)
            load_chunk(&pass->right, pass->factor, first, smaller(CHUNK_ROWS, end - first), &right);
        for (int a = 0; a < pass->left.count; a += 2)
            for (int b = pass->is_symmetric ? a : 0; b < pass->right.count; b += 2)
                multiply_pairs(&left, pass->is_symmetric ? &left : &right, a, b, sums);
    }
    for (int i = 0; i < PRODUCTS; i++)
        total[i] += sums[i];
}

static void sum_share(void *state, int64_t begin, int64_t end, int thread) {
    const gram_job *job = state;
    (void)thread;
    for (int64_t first = begin; first < end; first += CPU_GRAIN)
        sum_rows(job->pass, first, smaller(first + CPU_GRAIN, end),
                 job->sums + begin / job->share * PRODUCTS);
}

void cpu_gram(engine *self, const gram_pass *pass) {
    const int64_t shares = cpu_ranges(self, pass->rows / 4);
    gram_job job = {pass, divide_up(pass->rows, shares), host_array(self, shares * PRODUCTS, sizeof(double))};
    if (!job.sums)
        return;
    cpu_loop(self, pass->rows, job.share, sum_share, &job);
    for (int64_t share = 0; share < shares; share++)
        for (int64_t a = 0; a < pass->left.count; a++)
            for (int b = 0; b < pass->right.count; b++)
                pass->products.at[a * pass->stride + b] += job.sums[share * PRODUCTS + a * BLOCK_COLUMNS + b];
    free(job.sums);
}
