/* The two ways into Arrow's formats that begin with no source. Each is its format's `open`. */
#ifndef FEREG_IO_ARROW_FORMATS_H
#define FEREG_IO_ARROW_FORMATS_H

#include "io/arrow/abi.h"
#include "io/format.h"

/* PARQUET_FORMAT. `path` must outlive the state. */
fereg_status open_parquet_folder(const char *path, file_schema *schema, void **state, fereg_error *error);

/* ARROW_FORMAT. Moves the stream into the state, if there is one. */
fereg_status open_arrow_stream(struct ArrowArrayStream *stream, const char *name, file_schema *schema,
                               void **state, fereg_error *error);

/* Has such a stream's batches kept, so that they can be read again. */
void keep_arrow_batches(void *state);

#endif
