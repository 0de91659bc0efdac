/* Small jobs side by side. One of them cannot keep several threads busy, so each gets a lane: a fitter with
 * one thread and engines of its own. There are two *waves* of lanes, so that one is fitted while the results
 * of the other are delivered. */
#ifndef FEREG_SESSION_LANES_H
#define FEREG_SESSION_LANES_H

#include "session/fit/attempts.h"

typedef struct lanes lanes;

/* NULL when memory runs out. */
lanes *lanes_new(const fitter *whole);

/* The jobs that were fitted on the lanes must be freed first. NULL is allowed. */
void lanes_free(lanes *all);

typedef struct {
    int count;
    job *last;
    job_fits *fits;
} wave;

/* Starts some of the small jobs that stand in a row from `first` on; none if that is NULL. Until lanes_wait,
 * the frame must not change. */
wave lanes_start(lanes *all, job *first);
void lanes_wait(lanes *all);

/* Frees a wave's fits and its jobs' arrays, as must be done before the next wave but one starts. */
void lanes_clear(lanes *all, wave done);

#endif
