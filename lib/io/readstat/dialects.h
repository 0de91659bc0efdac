/* The formats that ReadStat decodes: how each begins, and which of its display formats mean dates. */
#ifndef FEREG_IO_READSTAT_DIALECTS_H
#define FEREG_IO_READSTAT_DIALECTS_H

#include "io/typed/times.h"

#include <readstat.h>

typedef struct {
    const char *name;
    bool (*recognises)(span head);
    readstat_error_t (*parse)(readstat_parser_t *parser, const char *path, void *user);
    time_scale (*time_scale_of)(span display_format);
} readstat_dialect;

/* NULL if the file is of none. */
const readstat_dialect *find_readstat_dialect(span head);

#endif
