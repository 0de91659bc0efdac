/* Arrow's arrays, put into the columns. */
#ifndef FEREG_IO_ARROW_ARRAYS_H
#define FEREG_IO_ARROW_ARRAYS_H

#include "io/arrow/types.h"
#include "io/typed/values.h"

/* Fills `target`, which may be longer than a run, from a field of a batch, from its row `begin` on. */
fereg_status put_field(value_run target, const arrow_type *type, const struct ArrowArray *batch, int field,
                       int64_t begin, fereg_error *error);

/* The field as an array of doubles, one for each of the batch's rows. NULL unless it is stored just so. */
const double *doubles_of_field(const arrow_type *type, const struct ArrowArray *batch, int field);

#endif
