/* What all parts of the command use: failures, small allocations and the clock. */
#ifndef FEREG_CMD_COMMON_H
#define FEREG_CMD_COMMON_H

#include "fereg.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Overwrites `error`, into which the arguments may point. */
void set_error(fereg_error *error, fereg_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* A macro, so that static analysis sees which status comes back. */
#define FAIL(error, status, ...) (set_error((error), (status), __VA_ARGS__), (fereg_status)(status))

#define TRY(call)                                                                                            \
    do {                                                                                                     \
        fereg_status tried_status = (call);                                                                  \
        if (tried_status != FEREG_OK)                                                                        \
            return tried_status;                                                                             \
    } while (0)

/* Without memory for its own small needs the command cannot even report, so these end it by quick_exit. */
void *or_exit(void *allocated) __attribute__((returns_nonnull));
char *new_text(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

/* A monotonic clock. */
double clock_seconds(void);

#endif
