/* Puts the cohorts and the times of a staggered design on one scale, whichever way each is written. */
#ifndef FEREG_FRAME_TIME_COHORT_LEVELS_H
#define FEREG_FRAME_TIME_COHORT_LEVELS_H

#include "frame/binding.h"
#include "frame/level_list.h"
#include "frame/selection.h"

typedef struct {
    const bound_model *bound;
    const term_part *written; /* the cohort, with the time as its second */
    bound_part part;
    const row_criteria *passing; /* of the rows that pass the filter, complete or not */
} cohort_request;

typedef struct {
    /* Both are in order, and a level's number is its period. Some levels may have lost their rows. */
    level_list cohorts, times;
    /* As in fixest's sunab(), times on both sides of 0, with 0, are periods since treatment already, unless
     * their column is also an effect. */
    bool are_relative;
    /* The times since treatment, by cohort and then by time; NULL unless the file holds fractions in single
     * precision. */
    double *rounded_periods;
    bool *is_control;      /* by cohort */
    int64_t no_comparison; /* the rows that were dropped */
    row_range rows;        /* those that are left */
    int unit;              /* the first effect that is not the cohort and does not group by the time, or -1 */
} staggered_design;

/* Sets the lists of cohorts and of times, binned as the model asks, and `are_relative`. The controls are at
 * first the cohorts that the model names. A number that marks the never treated gets an infinite period. */
fereg_status list_cohorts_and_times(frame *data, const cohort_request *asked, row_range rows,
                                    staggered_design *made, note_list *notes, region **memory,
                                    fereg_error *error);

#endif
