/* An opened back end, CPU or GPU, with its memory. It serves one thread at a time. */
#ifndef FEREG_DEVICE_ENGINE_H
#define FEREG_DEVICE_ENGINE_H

#include "base/context.h"

typedef struct engine engine;

/* `context` must outlive the engine. Starting CUDA takes a large part of a second, so engine_open_gpu uses
 * neither the pool nor the callbacks and may run on a thread of its own. */
fereg_status engine_open_cpu(const run_context *context, engine **opened, fereg_error *error);
fereg_status engine_open_gpu(const run_context *context, engine **opened, fereg_error *error);

/* After engine_open_gpu has failed: whether the machine has a GPU all the same, so that the reason, such as a
 * driver that is too old, is worth telling. */
bool gpu_is_present(void);

/* A card's peak rates, from its attributes. One that the driver does not report is infinite. */
typedef struct {
    double double_flops, single_flops; /* operations a second; a multiply-add counts as two */
    double bytes_per_second;           /* of its own memory */
} gpu_rates;

const gpu_rates *engine_rates(const engine *gpu);

/* A hint that about this much memory will be wanted; it may follow engine_open_gpu on that thread. */
void engine_reserve(engine *self, size_t bytes);

/* Every prepared problem on it must be freed first. NULL is allowed. */
void engine_close(engine *self);

#endif
