/* Filling in a fereg_error, and passing a failure up. */
#ifndef FEREG_BASE_ERROR_H
#define FEREG_BASE_ERROR_H

#include "fereg.h"

/* Overwrites `error`. Control characters become spaces, so that quoted cells cannot break the line. */
void describe_error(fereg_error *error, fereg_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* A macro, so that static analysis sees which status comes back. */
#define FAIL(error, status, ...) (describe_error((error), (status), __VA_ARGS__), (fereg_status)(status))
#define FAIL_NO_MEMORY(error) FAIL((error), FEREG_NO_MEMORY, "out of memory")

#define TRY(call)                                                                                            \
    do {                                                                                                     \
        fereg_status tried_status = (call);                                                                  \
        if (tried_status != FEREG_OK)                                                                        \
            return tried_status;                                                                             \
    } while (0)

#endif
