/* The benchmark's panels. A row depends only on the seed and its number, so any thread can make any row. */
#ifndef FEREG_BENCH_WORKLOAD_H
#define FEREG_BENCH_WORKLOAD_H

#include <stdbool.h>
#include <stdint.h>

enum { MAX_REGRESSORS = 200, MAX_OUTCOMES = 50, MAX_CELLS = 4 + MAX_OUTCOMES + MAX_REGRESSORS };
enum { CAREER_YEARS = 10 };

typedef enum {
    EASY,
    WIDE,
    CHAIN,
    AKM,
    GRAVITY,
    STAGGERED,
    COHORTS,
    THIRD,
    THREE,
    NEAR,
    SCHOOL,
    FOUR,
    FIRMWEIGHT
} workload_kind;

typedef struct {
    workload_kind kind;
    int64_t rows;
    uint64_t seed;
    bool shuffled; /* the same rows in another order */
    int outcomes;  /* not for gravity, cohorts or the hard panels */

    /* For easy, wide, chain and akm. */
    int64_t firms; /* levels of id2; 0 for the workload's own number */
    int regressors;
    bool skewed;     /* the first firm takes a tenth of the rows */
    bool counts;     /* the outcomes are Poisson */
    bool instrument; /* z, for x1 */
} workload;

typedef struct {
    const char *name;
    int suffix; /* follows the name, unless it is 0 */
    bool is_whole;
    double value; /* NaN leaves the cell empty */
} panel_cell;

typedef struct {
    int count;
    panel_cell cells[MAX_CELLS];
} panel_row;

static inline void add_whole(panel_row *row, const char *name, int64_t value) {
    row->cells[row->count++] = (panel_cell){name, 0, true, (double)value};
}

static inline void add_number(panel_row *row, const char *name, int suffix, double value) {
    row->cells[row->count++] = (panel_cell){name, suffix, false, value};
}

/* Each fills an empty row. */
void make_worker_row(const workload *panel, int64_t number, panel_row *row);
void make_hard_row(const workload *panel, int64_t number, panel_row *row);
void make_gravity_row(const workload *panel, int64_t number, panel_row *row);
void make_staggered_row(const workload *panel, int64_t number, panel_row *row);
void make_cohorts_row(const workload *panel, int64_t number, panel_row *row);

#endif
