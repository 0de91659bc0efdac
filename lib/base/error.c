#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

void describe_error(fereg_error *error, fereg_status status, const char *format, ...) {
    fereg_error described = {.status = status}; /* the arguments may point into *error */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(described.message, sizeof described.message, format, arguments);
    va_end(arguments);
    for (char *at = described.message; *at; at++)
        if ((unsigned char)*at < ' ' || *at == '\x7f')
            *at = ' ';
    *error = described;
}
