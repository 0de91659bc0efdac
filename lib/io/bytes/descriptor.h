/* An open file or pipe, whose reads can be interrupted. */
#ifndef FEREG_IO_BYTES_DESCRIPTOR_H
#define FEREG_IO_BYTES_DESCRIPTOR_H

#include "base/context.h"
#include "base/text/buffer.h"

#include <stdatomic.h>

typedef struct {
    const run_context *context;
    char *name;
    int number;
    int64_t start, size; /* the size is -1 unless this is a regular file */
    atomic_bool is_abandoned;
} descriptor;

/* `path` is "-" for standard input. descriptor_close follows even if this fails. */
fereg_status descriptor_open(descriptor *file, const char *path, const run_context *context,
                             fereg_error *error);
void descriptor_close(descriptor *file);

/* Appends up to `size` bytes; fewer only at the end. A pipe ignores the offset. A regular file can be read by
 * many threads at once. */
fereg_status descriptor_read(const descriptor *file, int64_t offset, size_t size, buffer *target,
                             fereg_error *error);

/* FEREG_STOPPED once a stop is requested or the file is abandoned. */
fereg_status check_wanted(const descriptor *file, fereg_error *error);

/* Gives the reason in errno. */
fereg_status fail_to_read(const char *file, fereg_error *error);

#endif
