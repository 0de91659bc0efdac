/* A column whose values are dealt out again, for randomisation inference.
 *
 *   units.c    the rows or clusters that get a value each
 *   dealt.c    a model's sample and regressors as they would be under another assignment
 *   tables.c   what a regressor would be in each row under each value, where nothing else changes */
#ifndef FEREG_FRAME_DEALING_DEALING_H
#define FEREG_FRAME_DEALING_DEALING_H

#include "frame/frame.h"
#include "frame/selection.h"

/* The units of the rows that pass the filter and have the column, a stratum and a cluster, whatever else they
 * lack. They are in the order of their strata, within those of their values, and then of the file. The values
 * are numbered in their own order and the strata in the file's, so nothing depends on the reader's codes. */
typedef struct {
    const sample *rows;
    frame *data;  /* its own, as small models are fitted on several threads, and may not change theirs */
    node *column; /* its levels */
    bool are_clusters;
    int32_t count, value_count, stratum_count;
    int32_t *value, *stratum; /* of each unit */
    int32_t *stratum_start;   /* the first unit of each, and then `count` */
    int32_t *row_with_value;  /* a row of the table, for each value */
    row_list *members;        /* the rows that take part */
    int32_t *of_member;
    int32_t *of_row; /* for the sample's rows, which are all members */
    region *memory;
} unit_list;

/* The sources are from sample_codes; `strata` may be NULL. The caller frees the list, even on failure. */
fereg_status list_units(const sample *rows, const run_context *context, const code_source *column,
                        const code_source *strata, unit_list *units, fereg_error *error);
void free_units(unit_list *units);

/* The node of the column's numbers, if it is computed and has any. */
node *numbers_behind(const node *column);

/* ---- Another assignment ---- */

/* A frame of its own, in which the model is bound again. So every expression, lag and statistic follows the
 * dealt column, as do the effects and the weights. The filter and the outcome stay those of the sample. */
typedef struct {
    run_context context;
    run_options options;
    table dealt_table;
    frame *data;
    sample *rows;
    regressors *listed; /* NULL until the caller makes them */
    region *memory;
} dealt_sample;

/* Gives each unit one of `values`. The result must not move. The caller frees it, also after a failure. */
fereg_status deal_sample(const unit_list *units, const int32_t *values, dealt_sample *made,
                         fereg_error *error);
void free_dealt_sample(dealt_sample *made);

/* ---- Regressors by value ---- */

bool reads_dealt_column(const unit_list *units, const regressor *column);

/* In row i, under value k, a regressor is of_value[k] * of_row[k * stride + i]. A NULL array is all 1. */
typedef struct {
    double *of_value, *of_row;
    int64_t stride; /* 0, or the number of rows */
} value_table;

/* Gives a table for each of the regressors that read the column, in their order, in the units' memory. It
 * gives NULL if an assignment may change more than those, if a row of theirs depends on the values of other
 * units, or if the tables would be too large. `kept` is as for regressors_new. */
fereg_status tabulate_by_value(unit_list *units, const regressors *listed, const uint8_t *kept,
                               value_table **tables, fereg_error *error);

#endif
