/* Loads the module that holds Arrow's library, and words its failures. */
#ifndef FEREG_IO_ARROW_LIBRARY_H
#define FEREG_IO_ARROW_LIBRARY_H

#include "fereg.h"
#include "io/arrow/module.h"

/* For messages. */
typedef struct {
    const char *name;
    const char *kind; /* "Parquet file" */
} arrow_origin;

/* The module stays loaded, as Arrow keeps threads of its own. */
fereg_status load_arrow(arrow_origin origin, const arrow_module **module, fereg_error *error);

fereg_status fail_in_arrow(arrow_origin origin, int number, const char *text, fereg_error *error);

/* At the end of the stream, the batch holds nothing. */
fereg_status next_batch(struct ArrowArrayStream *stream, arrow_origin origin, struct ArrowArray *batch,
                        fereg_error *error);

#endif
