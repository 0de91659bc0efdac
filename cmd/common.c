#include "common.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

void set_error(fereg_error *error, fereg_status status, const char *format, ...) {
    fereg_error described = {.status = status};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(described.message, sizeof described.message, format, arguments);
    va_end(arguments);
    *error = described;
}

void *or_exit(void *allocated) {
    if (allocated)
        return allocated;
    fputs("fereg: out of memory\n", stderr);
    quick_exit(EXIT_FAILURE);
}

char *new_text(const char *format, ...) {
    char *text;
    va_list arguments;
    va_start(arguments, format);
    const int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return or_exit(length < 0 ? NULL : text);
}

double clock_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}
