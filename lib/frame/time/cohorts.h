/* The cohorts of a staggered design, and the rows in which they can be compared. A cohort is the time at
 * which its units are first treated, and need not be among the times. The rules, which apply to a model's
 * complete rows before any singletons go, are these:
 *
 *   - The time since treatment is the time less the cohort: in their own units if they are plain numbers, and
 *     in periods (periods.h) if they are dates or calendar codes. Cohorts of one period are one cohort.
 *   - A cohort is never treated if it comes after the last time, or is 0 or less while all times are
 *     positive. The never treated are the controls, with any cohorts that the model names as such.
 *   - A cohort that is treated in all its rows has nothing to be compared with, and is dropped.
 *   - If there are no controls, the last cohort serves as one, and all rows from its treatment on are
 *     dropped. But if rows were left out for want of a cohort, they were probably meant as the controls,
 *     and the model fails.
 *   - In the panel of callaway(), a unit that lacks one of the remaining times is dropped. One with two
 *     cohorts, or with two rows in a period, fails the model.
 *
 * With anticipation, each rule takes treatment to begin that many periods earlier. */
#ifndef FEREG_FRAME_TIME_COHORTS_H
#define FEREG_FRAME_TIME_COHORTS_H

#include "frame/time/cohort_levels.h"

/* Replaces `*rows` if some are dropped, and notes why. What it makes lives in `memory`. Fails with
 * FEREG_BAD_DATA if a cohort or a time cannot be read, or if no treated cohort is left. */
fereg_status compare_cohorts(frame *data, const cohort_request *asked, row_list **rows,
                             staggered_design *made, note_list *notes, region **memory, fereg_error *error);

/* Of a cohort and a time, by their places. */
double time_since_treatment(const staggered_design *staggered, int32_t cohort, int32_t time);

/* A cohort and a time are numbered as a pair, with the cohort varying fastest. */
static inline int32_t pair_of(const staggered_design *staggered, int32_t cohort, int32_t time) {
    return time * staggered->cohorts.count + cohort;
}

/* The pair of each row that is left. */
code_source pairs_of_rows(const staggered_design *staggered);

#endif
