/* The bytes of a file or pipe: unpacked if they are gzip, zstd, bzip2 or xz, and as UTF-8 if they are UTF-16.
 *
 * A plain file can be read at any offset, by all threads at once. Anything else is a stream, which one thread
 * at a time unpacks straight into its chunk while the others parse the chunks before. Only xz is unpacked on
 * several threads, by liblzma itself. */
#ifndef FEREG_IO_BYTES_SOURCE_H
#define FEREG_IO_BYTES_SOURCE_H

#include "base/context.h"
#include "base/text/buffer.h"

typedef struct source source;

/* `path` is "-" for standard input. On failure *opened is NULL. */
fereg_status source_open(const char *path, const run_context *context, source **opened, fereg_error *error);
void source_close(source *input);

/* For messages. */
const char *source_name(const source *input);

/* The first `size` bytes, or all if there are fewer, without consuming them. They have a buffer's padding and
 * stay valid until the next call. Only before source_read. */
fereg_status source_peek(source *input, size_t size, span *head, fereg_error *error);

/* Whether any offset can be read, by many threads at once. */
bool source_is_seekable(const source *input);

/* Appends up to `size` bytes from `offset` on; fewer only at the end. Unless the source is seekable, calls
 * come one at a time, and none begins before the end of the last. */
fereg_status source_read(source *input, int64_t offset, size_t size, buffer *target, fereg_error *error);

/* Exact for a seekable source or one that has ended, an estimate for a packed file, otherwise -1. */
int64_t source_size(const source *input);

/* Makes a read that waits on a pipe fail with FEREG_STOPPED. Safe on any thread. */
void source_abandon(source *input);

/* Makes the source seekable, if need be by keeping all its bytes in memory. Only before source_read. */
fereg_status source_hold(source *input, fereg_error *error);

/* Of a seekable source, which owns it. The bytes are its last source_size(). */
int source_descriptor(const source *input);

/* Lets the source be read from its start again, even if it was abandoned. Not for a pipe that is not held. */
fereg_status source_rewind(source *input, fereg_error *error);

#endif
