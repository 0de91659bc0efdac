/* The engines of one run. Each is opened at most once, and only if it is wanted. */
#ifndef FEREG_RUN_DEVICES_H
#define FEREG_RUN_DEVICES_H

#include "device/engine.h"
#include "run/device_rule.h"

#include <pthread.h>

/* Starts as zero but for the first two fields, and must not move. */
typedef struct {
    const run_context *context;
    /* If set, the GPU is required: should it fail to start, these options' stop flag is raised. */
    run_options *stopped_without_gpu;

    engine *cpu, *gpu;
    enum { GPU_UNTOUCHED, GPU_STARTING, GPU_SETTLED } gpu_state;
    pthread_t starter;
    size_t bytes_to_reserve;
    fereg_error gpu_error;
    bool gpu_absence_noted;
} devices;

/* Starts the GPU on a thread of its own if it is required, or if it would finish `work` first. */
void devices_expect(devices *engines, workload work);

/* Waits for a required GPU, and fails with the reason if it did not start. */
fereg_status devices_check(devices *engines, fereg_error *error);

/* Resolves `*device` if it is FEREG_DEVICE_AUTO, and waits until that engine is open. */
fereg_status devices_choose(devices *engines, workload work, fereg_device *device, engine **chosen,
                            fereg_error *error);

void devices_close(devices *engines);

#endif
