/* Runs a unit test on each back end. */
#ifndef FEREG_TESTS_ENGINES_H
#define FEREG_TESTS_ENGINES_H

#include "check.h"
#include "device/backend.h"

#include <stdlib.h>

/* A GPU that does not open is a failure under FEREG_REAL_GPU, and is otherwise left out aloud. */
static inline void on_each_engine(void (*test)(engine *on)) {
    const run_context context = {.pool = pool_new(2), .options = &(run_options){.threads = 2}};
    engine *on = NULL;
    fereg_error error;
    if (CHECK(engine_open_cpu(&context, &on, &error) == FEREG_OK)) {
        test(on);
        engine_close(on);
    }
    if (engine_open_gpu(&context, &on, &error) == FEREG_OK) {
        test(on);
        engine_close(on);
    } else {
        printf("not run on a GPU: %s\n", error.message);
        CHECK(!getenv("FEREG_REAL_GPU"));
    }
    pool_free(context.pool);
}

#endif
