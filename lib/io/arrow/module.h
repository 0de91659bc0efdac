/* The only code that links Arrow's C++ library. It is built as fereg-arrow/module.so, and loaded only for a
 * file that needs it, as the library is large, slow to load, and may be absent; mk/arrow.mk says where it
 * comes from. The module gives Parquet, Feather and IPC streams alike as Arrow's C interface, which is also
 * how a caller's data frame comes, so one decoder (arrays.c) serves them all. Descriptors stay the
 * caller's. */
#ifndef FEREG_IO_ARROW_MODULE_H
#define FEREG_IO_ARROW_MODULE_H

#include "io/arrow/abi.h"

#include <stdbool.h>

/* Why a call gave false. */
typedef struct {
    int number; /* an errno */
    char text[400];
} arrow_fault;

typedef struct parquet_file parquet_file;

typedef struct {
    bool (*open_parquet)(int descriptor, parquet_file **file, struct ArrowSchema *schema, arrow_fault *fault);
    void (*close_parquet)(parquet_file *file); /* NULL is allowed */
    int (*group_count)(const parquet_file *file);
    int64_t (*group_rows)(const parquet_file *file, int group);

    /* One field, which is not nested, of one row group. Many threads may each read their own at once. */
    bool (*stream_column)(parquet_file *file, int group, int field, struct ArrowArrayStream *stream,
                          arrow_fault *fault);

    /* Those fields, rising, of a Feather file or an IPC stream; all if there are none. */
    bool (*stream_batches)(int descriptor, const int *fields, int field_count, int threads,
                           struct ArrowArrayStream *stream, arrow_fault *fault);
} arrow_module;

/* The module's only symbol. Its number changes with this file. */
#define ARROW_MODULE_SYMBOL fereg_arrow_module_1

#endif
