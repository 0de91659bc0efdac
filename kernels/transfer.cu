/* Copies between host and device. Each thread of the pool fills one pinned buffer while its other one is on
 * the bus, so the bus bounds the speed. */
#include "gpu.cuh"

#include <stdlib.h>

enum { BUFFER_BYTES = 1 << 20, BUFFERS_PER_THREAD = 2 };

struct thread_buffers {
    cudaEvent_t sent[BUFFERS_PER_THREAD];
    int turn;
    cudaError_t result;
};

struct staging_area {
    int threads;
    char *pinned;
    thread_buffers *buffers;
};

namespace {

struct upload_job {
    const gpu_engine *gpu;
    char *target;
    const upload_source *source;
};

void upload_range(void *state, int64_t begin, int64_t end, int thread) {
    const auto *job = static_cast<const upload_job *>(state);
    thread_buffers *own = &job->gpu->staging->buffers[thread];
    own->turn = (own->turn + 1) % BUFFERS_PER_THREAD;
    char *pinned =
        job->gpu->staging->pinned + int64_t{thread * BUFFERS_PER_THREAD + own->turn} * BUFFER_BYTES;
    const size_t size = job->source->element_size;
    if (own->result == cudaSuccess)
        own->result = use_device();
    if (own->result == cudaSuccess)
        own->result = cudaEventSynchronize(own->sent[own->turn]);
    if (own->result != cudaSuccess || stop_requested(job->gpu->context))
        return;
    job->source->fill(job->source, begin, end - begin, pinned);
    own->result =
        cudaMemcpyAsync(job->target + static_cast<size_t>(begin) * size, pinned,
                        static_cast<size_t>(end - begin) * size, cudaMemcpyHostToDevice, job->gpu->stream);
    if (own->result == cudaSuccess)
        own->result = cudaEventRecord(own->sent[own->turn], job->gpu->stream);
}

} // namespace

cudaError_t open_staging(gpu_engine *self) {
    const auto threads = static_cast<size_t>(pool_threads(self->context->pool));
    staging_area *area = self->staging = static_cast<staging_area *>(calloc(1, sizeof(staging_area)));
    if (area)
        area->buffers = static_cast<thread_buffers *>(calloc(threads, sizeof(thread_buffers)));
    if (!area || !area->buffers)
        return cudaErrorMemoryAllocation;
    area->threads = static_cast<int>(threads);
    cudaError_t result = cudaHostAlloc(reinterpret_cast<void **>(&area->pinned),
                                       threads * BUFFERS_PER_THREAD * BUFFER_BYTES, cudaHostAllocDefault);
    for (int thread = 0; thread < area->threads; thread++)
        for (cudaEvent_t &event : area->buffers[thread].sent)
            if (result == cudaSuccess)
                result = cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
    return result;
}

void close_staging(gpu_engine *self) {
    staging_area *area = self->staging;
    if (!area)
        return;
    cudaStreamSynchronize(self->stream);
    for (int thread = 0; thread < area->threads; thread++)
        for (cudaEvent_t event : area->buffers[thread].sent)
            if (event)
                cudaEventDestroy(event);
    cudaFreeHost(area->pinned);
    free(area->buffers);
    free(area);
}

void gpu_upload(engine *self, void *target, int64_t count, const upload_source *source) {
    upload_job job = {as_gpu(self), static_cast<char *>(target), source};
    parallel_for(self->context->pool, count, BUFFER_BYTES / static_cast<int64_t>(source->element_size),
                 upload_range, &job);
    const staging_area *area = as_gpu(self)->staging;
    for (int thread = 0; thread < area->threads; thread++)
        succeeded(self, area->buffers[thread].result);
}

void gpu_copy(engine *self, void *target, const void *source, size_t bytes) {
    succeeded(self, cudaMemcpyAsync(target, source, bytes, cudaMemcpyDefault, as_gpu(self)->stream));
}

void gpu_download(engine *self, void *host, const void *source, size_t bytes) {
    gpu_copy(self, host, source, bytes);
    succeeded(self, cudaStreamSynchronize(as_gpu(self)->stream));
}
