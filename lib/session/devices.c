#include "session/devices.h"

#include "base/error.h"

#include <math.h>

/* ---- Which device would finish first ---- */

/* In seconds. A cell is one row of one column, on one core. The benchmark's `devices` table shows where the
 * two cross. */
static const double GPU_START = 0.2; /* beyond what reading the file hides */
static const double GPU_PER_MODEL = 1e-3;
static const double CPU_PER_ITERATED_CELL = 60e-9;
static const double CPU_PER_DIRECT_CELL = 30e-9;
static const double CPU_PER_FURTHER_ROW = 25e-9; /* of each further model, which finds its columns demeaned */

/* A card's work on a cell, as counted in the kernels: loading, restarts and sums, which are always in double,
 * and ten iterations of ten multiply-adds. */
static const double FLOPS_PER_CELL = 100, ITERATION_FLOPS_PER_CELL = 200, BYTES_PER_CELL = 100;

/* Arithmetic or memory bounds it, whichever is slower. */
static double seconds_on_card(workload work, const gpu_rates *card) {
    const double iterating =
        ITERATION_FLOPS_PER_CELL / (work.in_float ? card->single_flops : card->double_flops);
    const double arithmetic = FLOPS_PER_CELL / card->double_flops + (work.iterates ? iterating : 0);
    const double cells = (double)work.rows * (double)(work.columns + work.models - 1);
    return cells * fmax(arithmetic, BYTES_PER_CELL / card->bytes_per_second);
}

/* Whether the GPU would finish before `threads` cores do. `card` is NULL until it is known, and is then taken
 * to be as fast as any. */
static bool gpu_finishes_first(workload work, int threads, bool gpu_is_started, const gpu_rates *card) {
    const double per_cell = work.iterates ? CPU_PER_ITERATED_CELL : CPU_PER_DIRECT_CELL;
    const double per_row = per_cell * (double)work.columns + CPU_PER_FURTHER_ROW * (double)(work.models - 1);
    const double cpu = per_row * (double)work.rows / threads;
    const double gpu = (gpu_is_started ? 0 : GPU_START) + GPU_PER_MODEL * (double)work.models +
                       (card ? seconds_on_card(work, card) : 0);
    return work.models > 0 && gpu < cpu;
}

/* ---- Opening them ---- */

enum { RESERVED_PER_CELL = 16, RESERVED_PER_ROW = 32 }; /* bytes */

static void *open_gpu(void *argument) {
    static const volatile sig_atomic_t raised_flag = 1;
    devices *engines = argument;
    pool_lend_core(engines->context->pool, true);
    if (engine_open_gpu(engines->context, &engines->gpu, &engines->gpu_error) == FEREG_OK) {
        if (engines->bytes_to_reserve > 0)
            engine_reserve(engines->gpu, engines->bytes_to_reserve);
    } else if (engines->stopped_without_gpu) {
        __atomic_store_n(&engines->stopped_without_gpu->stop, &raised_flag, __ATOMIC_RELAXED);
    }
    pool_lend_core(engines->context->pool, false);
    return NULL;
}

static void start_gpu(devices *engines, workload work) {
    if (engines->gpu_state != GPU_UNTOUCHED)
        return;
    if (work.rows > 0)
        engines->bytes_to_reserve =
            (size_t)(work.rows * (RESERVED_PER_CELL * work.columns + RESERVED_PER_ROW));
    engines->gpu_state = GPU_STARTING;
    if (pthread_create(&engines->starter, NULL, open_gpu, engines) != 0) {
        open_gpu(engines);
        engines->gpu_state = GPU_SETTLED;
    }
}

static void await_gpu(devices *engines) {
    if (engines->gpu_state != GPU_STARTING)
        return;
    pthread_join(engines->starter, NULL);
    engines->gpu_state = GPU_SETTLED;
}

static bool gpu_pays(const devices *engines, workload work) {
    const bool is_open = engines->gpu_state == GPU_SETTLED && engines->gpu;
    return gpu_finishes_first(work, pool_threads(engines->context->pool), engines->gpu_state != GPU_UNTOUCHED,
                              is_open ? engine_rates(engines->gpu) : NULL);
}

void devices_expect(devices *engines, workload work) {
    if (engines->stopped_without_gpu || gpu_pays(engines, work))
        start_gpu(engines, work);
}

static fereg_status check_gpu(const devices *engines, fereg_error *error) {
    if (!engines->gpu)
        *error = engines->gpu_error;
    return engines->gpu ? FEREG_OK : error->status;
}

void devices_require_gpu(devices *engines, run_options *options) {
    await_gpu(engines);
    engines->stopped_without_gpu = options;
    engines->callers_stop = options->stop;
}

fereg_status devices_await_required(devices *engines, fereg_error *error) {
    await_gpu(engines);
    engines->stopped_without_gpu->stop = engines->callers_stop;
    engines->stopped_without_gpu = NULL;
    return check_gpu(engines, error);
}

static fereg_device choose_automatically(devices *engines, workload work) {
    if (!gpu_pays(engines, work))
        return FEREG_DEVICE_CPU;
    start_gpu(engines, work);
    await_gpu(engines);
    if (engines->gpu) /* whose rates are known by now */
        return gpu_pays(engines, work) ? FEREG_DEVICE_GPU : FEREG_DEVICE_CPU;
    if (!engines->gpu_absence_noted)
        report_note(engines->context, gpu_is_present() ? FEREG_NOTE : FEREG_DETAIL, "using the CPU: %s",
                    engines->gpu_error.message);
    engines->gpu_absence_noted = true;
    return FEREG_DEVICE_CPU;
}

fereg_status devices_choose(devices *engines, workload work, fereg_device *device, engine **chosen,
                            fereg_error *error) {
    if (*device == FEREG_DEVICE_AUTO)
        *device = choose_automatically(engines, work);
    fereg_status status = FEREG_OK;
    if (*device == FEREG_DEVICE_GPU)
        status = check_gpu(engines, error);
    else if (!engines->cpu)
        status = engine_open_cpu(engines->context, &engines->cpu, error);
    *chosen = *device == FEREG_DEVICE_GPU ? engines->gpu : engines->cpu;
    return status;
}

void devices_abandon_gpu(devices *engines) {
    if (engines->gpu_state == GPU_UNTOUCHED)
        return;
    engines->gpu_state = GPU_SETTLED;
    engines->gpu = NULL;
    describe_error(&engines->gpu_error, FEREG_GPU_FAILURE,
                   "no usable GPU: CUDA does not survive fork(); start the child process afresh");
}

void devices_close(devices *engines) {
    await_gpu(engines);
    engine_close(engines->gpu);
    engine_close(engines->cpu);
}
