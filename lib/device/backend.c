#include "device/backend.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void engine_fail(engine *self, fereg_status status, const char *format, ...) {
    if (engine_failed(self))
        return;
    self->failure = (fereg_error){.status = status};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(self->failure.message, sizeof self->failure.message, format, arguments);
    va_end(arguments);
}

const gpu_rates *engine_rates(const engine *gpu) {
    return &gpu->rates;
}

bool can_go_on(engine *self) {
    if (stop_requested(self->context))
        engine_fail(self, FEREG_STOPPED, "interrupted");
    return !engine_failed(self);
}

fereg_status engine_check(engine *self, fereg_error *error) {
    if (can_go_on(self))
        return FEREG_OK;
    *error = self->failure;
    self->failure.status = FEREG_OK;
    return error->status;
}

void *host_array(engine *self, int64_t count, size_t size) {
    void *made = engine_failed(self) ? NULL : calloc((size_t)larger(count, 1), size);
    if (!made)
        engine_fail(self, FEREG_NO_MEMORY, "out of memory");
    return made;
}

void engine_zero(engine *self, void *target, size_t bytes) {
    if (bytes > 0 && can_go_on(self))
        self->calls.zero(self, target, bytes);
}

void engine_copy(engine *self, void *target, const void *source, size_t bytes) {
    if (bytes > 0 && can_go_on(self))
        self->calls.copy(self, target, source, bytes);
}
