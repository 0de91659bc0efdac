/* Uploads of a sample's columns, and the columns that stay on a GPU from one fit to the next.
 *
 * Models whose samples differ share no prepared problem, so each would send its effects, clusters and
 * regressors over the bus, which takes four times as long as its fit. Instead, once more of a column's rows
 * have been asked for than the table has, the whole column is sent and kept. A later sample then sends only
 * which rows it has, and they are gathered on the card. The solver gets the same values either way.
 *
 * The lags of a sorted panel without holes are gathered likewise, from the column that they shift, so that
 * even one model sends it only once. */
#ifndef FEREG_DEVICE_UPLOADS_H
#define FEREG_DEVICE_UPLOADS_H

#include "device/calls.h"

ints upload_codes(scope *owner, const code_source *source, int64_t count);
void upload_numbers(engine *self, doubles target, const number_source *source, int64_t count);

/* An upload that steps will only read, and only below `count`: the CPU then uses a table's column in place.
 * Otherwise it goes to `room` or, if that is absent, to a new array. */
doubles borrow_numbers(scope *owner, const number_source *source, int64_t count, doubles room);

/* Starts as zero, and must not move. */
typedef struct resident_columns {
    scope memory;
    size_t bytes;
    int count;
    struct column_use *uses; /* of each node's numbers and codes, by its id */
    int64_t use_count;

    /* Of the fit at hand. */
    int64_t fit;
    const struct row_list *sample;
    ints rows; /* the sample's, once they are needed, unless it has all */
    bool may_grow;
} resident_columns;

/* Serves the GPU's uploads of this sample's columns, until the next call. All samples are of one frame.
 * Further columns are kept only if `may_grow`, or for their lags. */
void resident_begin_fit(resident_columns *kept, engine *gpu, const struct row_list *sample, bool may_grow);

/* Frees everything, and serves no more uploads. */
void resident_clear(resident_columns *kept);

/* Whether an upload of the source would need no copy from the host. */
bool is_resident(engine *self, const number_source *source);

#endif
