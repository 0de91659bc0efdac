#include "methods/effort.h"

#include "solve/on_device.h"

/* Only the order of magnitude matters: rows of one column in a pass, a thread's arithmetic, and the waits for
 * the back end in one solve. */
#define GPU_ROWS_PER_SECOND 2e10
#define THREAD_ROWS_PER_SECOND 5e7
#define THREAD_OPERATIONS_PER_SECOND 1e10
#define SECONDS_PER_SOLVE 4e-3

enum { PASSES_BESIDE_ITERATIONS = 6, SECONDS_PER_HOUR = 3600 };

double hours_for(const prepared_problem *prepared, int iterations, effort needed) {
    const engine *on = prepared_engine(prepared);
    double threads = pool_threads(on->context->pool);
    double rate =
        on->calls.device == FEREG_DEVICE_GPU ? GPU_ROWS_PER_SECOND : THREAD_ROWS_PER_SECOND * threads;
    double passes = needed.passes + needed.solved_columns * (iterations + PASSES_BESIDE_ITERATIONS);
    double seconds = passes * (double)prepared_facts(prepared)->rows / rate +
                     needed.solves * SECONDS_PER_SOLVE +
                     needed.operations / (THREAD_OPERATIONS_PER_SECOND * threads);
    return seconds / SECONDS_PER_HOUR;
}
