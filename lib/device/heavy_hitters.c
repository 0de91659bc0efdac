/* Finds the *heavy hitters*: the levels that hold about 1% of the rows or more, such as a very large firm.
 * On a GPU, the atomic additions to such a level would queue, so the sweep sums them in shared memory.
 * They are found by counting a random sample of the rows. To miss one costs only time. */
#include "device/uploads.h"

#include <string.h>

enum {
    SAMPLES = 2048,
    HEAVY_SAMPLES = SAMPLES / 128, /* a level with fewer does not hold a sweep up */
    FEWEST_ROWS = 8 * SAMPLES
};

/* At random, as panels are periodic. */
static void fill_sampled_rows(const void *matrix, int64_t first, int64_t count, int32_t *out) {
    const uint64_t rows = (uint64_t)((const sweep_matrix *)matrix)->rows;
    for (int64_t i = 0; i < count; i++)
        out[i] = (int32_t)(mix_bits((uint64_t)(first + i)) % rows);
}

/* Each slot goes to the commonest of the entries that want it. `counts` has the samples of those so far. */
static void take_commonest(const int32_t *levels, int32_t first, int *counts, int32_t *entry) {
    struct {
        int32_t level, count;
    } seen[2 * SAMPLES] = {0};
    for (int i = 0; i < SAMPLES; i++) {
        size_t at = mix_bits((uint64_t)levels[i]) % COUNT_OF(seen);
        while (seen[at].count > 0 && seen[at].level != levels[i])
            at = (at + 1) % COUNT_OF(seen);
        seen[at].level = levels[i];
        const int slot = (first + levels[i]) % HEAVY_SLOTS;
        if (++seen[at].count >= HEAVY_SAMPLES && seen[at].count > counts[slot]) {
            counts[slot] = seen[at].count;
            entry[slot] = first + levels[i];
        }
    }
}

static bool has_heavy_hitter(const heavy_hitters *heavy, const minor_term *term) {
    for (int slot = 0; slot < HEAVY_SLOTS; slot++)
        if (heavy->entry[slot] >= term->first && heavy->entry[slot] - term->first < term->count)
            return true;
    return false;
}

void find_heavy_hitters(engine *self, sweep_matrix *matrix) {
    heavy_hitters *heavy = &matrix->heavy;
    heavy->terms = 0;
    if (self->calls.device == FEREG_DEVICE_CPU || matrix->rows < FEWEST_ROWS)
        return;
    memset(heavy->entry, -1, sizeof heavy->entry);
    scope scratch = {self};
    const ints rows =
        upload_codes(&scratch, &(code_source){.fill = fill_sampled_rows, .state = matrix}, SAMPLES);
    const ints sampled = new_ints(&scratch, SAMPLES);
    int counts[HEAVY_SLOTS] = {0};
    for (const minor_term *term = matrix->minor; term < matrix->minor + matrix->minor_count; term++) {
        if (term->count <= SAMPLES / HEAVY_SAMPLES) /* these have all their sums in shared memory */
            continue;
        int32_t levels[SAMPLES];
        RUN(self, gather_ints, SAMPLES, .values = term->level, .order = rows, .out = sampled);
        engine_download(self, levels, sampled.at, sizeof levels);
        take_commonest(levels, term->first, counts, heavy->entry);
    }
    for (int i = 0; i < matrix->minor_count; i++)
        heavy->terms |= (uint32_t)has_heavy_hitter(heavy, &matrix->minor[i]) << i;
    release_scope(&scratch);
}
