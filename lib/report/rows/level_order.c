#include "report/rows/level_order.h"

#include "base/numbers.h"

#include <stdlib.h>

enum { FIRST_RUN_LENGTH = 4096 };

/* A merge sort, whose sorted runs in `from` double in length with each pass. */
typedef struct {
    const sample *rows;
    int effect;
    const int32_t *first_row;
    int32_t *from, *to;
    int64_t run_length;
} level_sort;

static int compare_levels(const void *a, const void *b, void *state) {
    const level_sort *sort = state;
    return sample_compare_levels(sort->rows, sort->effect, sort->first_row[*(const int32_t *)a],
                                 sort->first_row[*(const int32_t *)b]);
}

static void sort_run(void *state, int64_t begin, int64_t end, int thread) {
    const level_sort *sort = state;
    (void)thread;
    for (int64_t level = begin; level < end; level++)
        sort->from[level] = (int32_t)level;
    qsort_r(sort->from + begin, (size_t)(end - begin), sizeof *sort->from, compare_levels, state);
}

static void merge_two_runs(void *state, int64_t begin, int64_t end, int thread) {
    const level_sort *sort = state;
    const int32_t *from = sort->from;
    const int64_t middle = smaller(begin + sort->run_length, end);
    const bool in_order = middle == end || compare_levels(&from[middle - 1], &from[middle], state) <= 0;
    (void)thread;
    for (int64_t out = begin, left = begin, right = middle; out < end; out++) {
        const bool takes_left = left < middle && (in_order || right == end ||
                                                  compare_levels(&from[left], &from[right], state) <= 0);
        sort->to[out] = from[takes_left ? left++ : right++];
    }
}

int32_t *sorted_levels(const struct fereg_fit *fit, int effect) {
    const int64_t count = fit->effects[effect].levels;
    level_sort sort = {.rows = fit->rows,
                       .effect = effect,
                       .first_row = fit->effects[effect].first_row,
                       .from = calloc((size_t)count, sizeof(int32_t)),
                       .to = calloc((size_t)count, sizeof(int32_t))};
    if (!sort.from || !sort.to) {
        free(sort.from);
        free(sort.to);
        return NULL;
    }
    parallel_for(fit->context->pool, count, FIRST_RUN_LENGTH, sort_run, &sort);
    for (sort.run_length = FIRST_RUN_LENGTH; sort.run_length < count; sort.run_length *= 2) {
        parallel_for(fit->context->pool, count, 2 * sort.run_length, merge_two_runs, &sort);
        int32_t *merged = sort.to;
        sort.to = sort.from;
        sort.from = merged;
    }
    free(sort.to);
    return sort.from;
}
