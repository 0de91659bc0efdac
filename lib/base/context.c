#include "base/context.h"

#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <time.h>

bool stop_requested(const run_context *context) {
    return context->options->stop && *context->options->stop;
}

fereg_status report_progress(const run_context *context, fereg_progress progress, fereg_error *error) {
    if (context->options->on_progress)
        context->options->on_progress(&progress, context->options->user);
    return stop_requested(context) ? FAIL(error, FEREG_STOPPED, "interrupted") : FEREG_OK;
}

void report_note(const run_context *context, fereg_severity severity, const char *format, ...) {
    if (!context->options->on_note)
        return;
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    context->options->on_note(&(fereg_note){severity, text}, context->options->user);
}

double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}
