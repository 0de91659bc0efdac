/* Stands in for kernels/ in a build without nvcc. */
#include "base/error.h"
#include "device/engine.h"

static fereg_status fail_not_built(fereg_error *error) {
    return FAIL(error, FEREG_GPU_FAILURE, "no usable GPU: this fereg was built without CUDA");
}

fereg_status engine_open_gpu(const run_context *context, engine **opened, fereg_error *error) {
    (void)context;
    *opened = NULL;
    return fail_not_built(error);
}

bool gpu_is_present(void) {
    return false;
}

const char *fereg_gpu_build(void) {
    return NULL;
}

fereg_status fereg_list_gpus(fereg_gpu *gpus, size_t capacity, size_t *count, fereg_error *error) {
    (void)gpus;
    (void)capacity;
    *count = 0;
    return fail_not_built(error);
}
