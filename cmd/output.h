/* Output files that appear whole or not at all: each is written under another name and then renamed. Pipes
 * and devices are written directly. */
#ifndef FEREG_CMD_OUTPUT_H
#define FEREG_CMD_OUTPUT_H

#include "fereg.h"

#include <stdio.h>

typedef struct {
    const char *name; /* for messages */
    FILE *stream;
    struct unfinished_file *unfinished; /* NULL if it is written directly */
} output;

/* `path` is NULL or "-" for standard output. */
fereg_status output_open(output *file, const char *path, fereg_error *error);
fereg_status output_flush(output *file, fereg_error *error);

/* A fereg_sink for an output's stream. */
bool output_write(const char *bytes, size_t size, void *stream);

/* Passes on the status of a call that wrote through that sink. If the sink failed, the message gains the
 * name. */
fereg_status output_explain(const output *file, fereg_status status, fereg_error *error);

/* One of these two ends an output that was opened. The first puts the file in its place if all was
 * `written`. */
fereg_status output_end(output *file, fereg_status written, fereg_error *error);
void output_discard(output *file);

/* Fails with errno's reason. */
fereg_status fail_to_write(const char *name, fereg_error *error);

/* The path that a file has or would have, without links. False, with errno set, if its folder is not there.
 * `resolved` holds PATH_MAX bytes. */
bool resolve_output_path(const char *path, char *resolved);

/* Safe in a signal handler. */
void remove_unfinished_outputs(void);

#endif
