/* A short text file that an option names, read whole. */
#ifndef FEREG_CMD_SMALL_FILE_H
#define FEREG_CMD_SMALL_FILE_H

#include "base/region.h"
#include "fereg.h"

/* Both are in the caller's memory. The text has no byte-order mark, and ends with a new line. */
typedef struct {
    const char *name; /* for messages */
    const char *text;
} small_file;

/* `path` is "-" for standard input. `kind`, such as "a batch file", is for the message about the limit. */
fereg_status read_small_file(const char *path, int most_mib, const char *kind, region **memory,
                             small_file *file, fereg_error *error);

#endif
