/* The engines of a session. Each is opened at most once, and only if it is wanted. */
#ifndef FEREG_SESSION_DEVICES_H
#define FEREG_SESSION_DEVICES_H

#include "device/engine.h"

#include <pthread.h>

typedef struct {
    int64_t rows;
    int64_t columns; /* distinct ones, over all the models */
    int64_t models;
    bool iterates; /* there are several effects */
    bool in_float; /* the iterations are in single precision */
} workload;

/* Starts as zero but for the first field, and must not move. */
typedef struct {
    const run_context *context;

    /* While the GPU is required: the options whose stop flag is raised should it fail to start, and that flag
     * as it was. */
    run_options *stopped_without_gpu;
    const volatile sig_atomic_t *callers_stop;

    engine *cpu, *gpu;
    enum { GPU_UNTOUCHED, GPU_STARTING, GPU_SETTLED } gpu_state;
    pthread_t starter;
    size_t bytes_to_reserve;
    fereg_error gpu_error;
    bool gpu_absence_noted;
} devices;

/* Starts the GPU on a thread of its own if it is required, or if it would finish `work` first. */
void devices_expect(devices *engines, workload work);

/* Between these two, a GPU that fails to start stops what runs under `options`, so that a long file is not
 * read in vain. The second waits for the GPU, and fails with the reason if it did not start. */
void devices_require_gpu(devices *engines, run_options *options);
fereg_status devices_await_required(devices *engines, fereg_error *error);

/* Resolves `*device` if it is FEREG_DEVICE_AUTO, and waits until that engine is open. */
fereg_status devices_choose(devices *engines, workload work, fereg_device *device, engine **chosen,
                            fereg_error *error);

/* In a child of fork(), where CUDA can be neither used nor closed. */
void devices_abandon_gpu(devices *engines);

void devices_close(devices *engines);

#endif
