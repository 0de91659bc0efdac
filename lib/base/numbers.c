#include "base/numbers.h"

#include <stdlib.h>

static int compare_numbers(const void *first, const void *second) {
    const double a = *(const double *)first, b = *(const double *)second;
    return (a > b) - (a < b);
}

void sort_numbers(double *numbers, int64_t count) {
    qsort(numbers, (size_t)count, sizeof *numbers, compare_numbers);
}
