/* Splits and samples with several holders. Each is freed when its last holder releases it; a new one has one
 * holder. The _hold and _release functions accept NULL. */
#ifndef FEREG_SESSION_SHARED_ROWS_H
#define FEREG_SESSION_SHARED_ROWS_H

#include "frame/frame.h"

typedef struct {
    split *levels;
    const bound_model *made_for;
    int holders;
} shared_split;

fereg_status shared_split_new(frame *data, const bound_model *bound, shared_split **made, fereg_error *error);
shared_split *shared_split_hold(shared_split *shared);
void shared_split_release(shared_split *shared);

typedef struct {
    sample *rows;
    shared_split *origin; /* NULL without `by` */
    int holders;
} shared_sample;

fereg_status shared_sample_new(frame *data, const bound_model *bound, shared_split *origin, int64_t level,
                               shared_sample **made, fereg_error *error);
shared_sample *shared_sample_hold(shared_sample *shared);
void shared_sample_release(shared_sample *shared);

#endif
