#include "session/devices.h"

#include "base/error.h"

enum { RESERVED_PER_CELL = 16, RESERVED_PER_ROW = 32 }; /* bytes */

static void *open_gpu(void *argument) {
    static const volatile sig_atomic_t raised_flag = 1;
    devices *engines = argument;
    if (engine_open_gpu(engines->context, &engines->gpu, &engines->gpu_error) == FEREG_OK) {
        if (engines->bytes_to_reserve > 0)
            engine_reserve(engines->gpu, engines->bytes_to_reserve);
    } else if (engines->stopped_without_gpu) {
        __atomic_store_n(&engines->stopped_without_gpu->stop, &raised_flag, __ATOMIC_RELAXED);
    }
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
