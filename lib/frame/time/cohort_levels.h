/* Puts the cohorts and the times of a staggered design on one scale, whichever way each is written. */
#ifndef FEREG_FRAME_TIME_COHORT_LEVELS_H
#define FEREG_FRAME_TIME_COHORT_LEVELS_H

#include "frame/time/cohorts.h"

/* Sets the lists of cohorts and of times, binned as the model asks, and `are_relative`. The controls are at
 * first the cohorts that the model names. A number that marks the never treated gets an infinite period. */
fereg_status list_cohorts_and_times(frame *data, const cohort_request *asked, row_range rows,
                                    staggered_design *made, note_list *notes, region **memory,
                                    fereg_error *error);

#endif
