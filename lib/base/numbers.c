#include "base/numbers.h"

#include <stdlib.h>

static int compare_numbers(const void *first, const void *second) {
    const double a = *(const double *)first, b = *(const double *)second;
    return (a > b) - (a < b);
}

void sort_numbers(double *numbers, int64_t count) {
    qsort(numbers, (size_t)count, sizeof *numbers, compare_numbers);
}

int32_t counts_to_places(int32_t *counts, int64_t shares, int64_t keys) {
    int32_t total = 0;
    for (int64_t key = 0; key < keys; key++) {
        for (int64_t share = 0; share < shares; share++) {
            int32_t *count = &counts[share * keys + key];
            total += *count;
            *count = total - *count;
        }
    }
    return total;
}
