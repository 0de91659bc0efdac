#include "session/shared_rows.h"

#include "base/error.h"

#include <stdlib.h>

fereg_status shared_split_new(frame *data, const bound_model *bound, shared_split **made,
                              fereg_error *error) {
    split *levels;
    TRY(split_new(data, bound, &levels, error));
    *made = malloc(sizeof **made);
    if (!*made) {
        split_free(levels);
        return FAIL_NO_MEMORY(error);
    }
    **made = (shared_split){.levels = levels, .made_for = bound, .holders = 1};
    return FEREG_OK;
}

shared_split *shared_split_hold(shared_split *shared) {
    if (shared)
        shared->holders++;
    return shared;
}

void shared_split_release(shared_split *shared) {
    if (!shared || --shared->holders > 0)
        return;
    split_free(shared->levels);
    free(shared);
}

fereg_status shared_sample_new(frame *data, const bound_model *bound, shared_split *origin, int64_t level,
                               shared_sample **made, fereg_error *error) {
    sample *rows;
    TRY(sample_new(data, bound, origin ? origin->levels : NULL, level, &rows, error));
    *made = malloc(sizeof **made);
    if (!*made) {
        sample_free(rows);
        return FAIL_NO_MEMORY(error);
    }
    **made = (shared_sample){.rows = rows, .origin = shared_split_hold(origin), .holders = 1};
    return FEREG_OK;
}

shared_sample *shared_sample_hold(shared_sample *shared) {
    if (shared)
        shared->holders++;
    return shared;
}

void shared_sample_release(shared_sample *shared) {
    if (!shared || --shared->holders > 0)
        return;
    sample_free(shared->rows);
    shared_split_release(shared->origin);
    free(shared);
}
