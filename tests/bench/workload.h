/* The benchmark's panels. A row depends only on the seed and its number, so any thread can make any row. */
#ifndef FEREG_BENCH_WORKLOAD_H
#define FEREG_BENCH_WORKLOAD_H

#include <stdbool.h>
#include <stdint.h>

enum { MAX_REGRESSORS = 200, MAX_OUTCOMES = 10 };

typedef enum { EASY, WIDE, CHAIN, AKM } workload_kind;

typedef struct {
    workload_kind kind;
    int64_t rows;
    uint64_t seed;
    int64_t firms; /* levels of id2; 0 for the workload's own number */
    int outcomes, regressors;
    bool skewed;   /* the first firm takes a tenth of the rows */
    bool shuffled; /* the same rows in another order */
} workload;

typedef struct {
    int64_t id1, id2, year;
    double y[MAX_OUTCOMES], x[MAX_REGRESSORS];
    double z; /* an instrument for x[0] */
} panel_row;

static inline bool has_years(const workload *panel) {
    return panel->kind != EASY;
}

void make_row(const workload *panel, int64_t position, panel_row *row);

#endif
