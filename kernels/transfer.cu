/* Copies between host and device. Each thread of the pool fills one pinned buffer while its other one is on
 * the bus, so the bus bounds the speed. */
#include "gpu.cuh"

extern "C" {
#include "base/memory.h"
}

#include <stdlib.h>
#include <sys/mman.h>

/* Smaller copies leave the bus idle for much of the time. With one buffer of twice the size, the card would
 * read it from the thread's own cache, which is a quarter slower. */
constexpr int64_t BUFFER_BYTES = HUGE_PAGE / 2, BUFFERS_PER_THREAD = 2;

/* In elements. A piece takes longer to fill than to hand to the driver, and its copy is aligned. */
constexpr int64_t LEAST_PIECE = 1 << 15, PIECE_MULTIPLE = 1 << 10;

struct thread_buffers {
    cudaEvent_t sent[BUFFERS_PER_THREAD];
    int64_t turn;
    cudaError_t result;
};

struct staging_area {
    int threads;
    char *memory;
    bool is_pinned;
    thread_buffers *buffers;
};

namespace {

struct upload_job {
    const gpu_engine *gpu;
    char *target;
    const upload_source *source;
};

size_t bytes_of(const staging_area *area) {
    return static_cast<size_t>(area->threads * BUFFERS_PER_THREAD * BUFFER_BYTES);
}

void upload_range(void *state, int64_t begin, int64_t end, int thread) {
    const auto *job = static_cast<const upload_job *>(state);
    thread_buffers *own = &job->gpu->staging->buffers[thread];
    own->turn = (own->turn + 1) % BUFFERS_PER_THREAD;
    char *pinned = job->gpu->staging->memory + (thread * BUFFERS_PER_THREAD + own->turn) * BUFFER_BYTES;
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

/* Huge pages are pinned in half the time that cudaHostAlloc takes. A child of fork() does not get them, since
 * a copy on write could leave the card reading the old page. */
cudaError_t open_staging(gpu_engine *self) {
    staging_area *area = self->staging = static_cast<staging_area *>(calloc(1, sizeof(staging_area)));
    if (!area)
        return cudaErrorMemoryAllocation;
    area->threads = pool_threads(self->context->pool);
    area->buffers =
        static_cast<thread_buffers *>(calloc(static_cast<size_t>(area->threads), sizeof(thread_buffers)));
    area->memory = static_cast<char *>(rows_alloc(bytes_of(area)));
    if (!area->buffers || !area->memory || madvise(area->memory, bytes_of(area), MADV_DONTFORK) != 0)
        return cudaErrorMemoryAllocation;
    cudaError_t result = cudaHostRegister(area->memory, bytes_of(area), cudaHostRegisterDefault);
    area->is_pinned = result == cudaSuccess;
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
    for (int thread = 0; area->buffers && thread < area->threads; thread++)
        for (cudaEvent_t event : area->buffers[thread].sent)
            if (event)
                cudaEventDestroy(event);
    if (area->is_pinned)
        cudaHostUnregister(area->memory);
    rows_free(area->memory, bytes_of(area));
    free(area->buffers);
    free(area);
}

/* Every thread gets equally many pieces, since filling them may take longer than the bus does. */
void gpu_upload(engine *self, void *target, int64_t count, const upload_source *source) {
    const staging_area *area = as_gpu(self)->staging;
    const auto size = static_cast<int64_t>(source->element_size);
    const int64_t pieces = divide_up(count, area->threads * (BUFFER_BYTES / size)) * area->threads;
    const int64_t length = larger(divide_up(count, pieces * PIECE_MULTIPLE) * PIECE_MULTIPLE, LEAST_PIECE);
    upload_job job = {as_gpu(self), static_cast<char *>(target), source};
    parallel_for(self->context->pool, count, length, upload_range, &job);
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
