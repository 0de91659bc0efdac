/* An engine for small fits. It writes its calls to a script, which runs only when an answer is wanted.
 * Whoever waits then and finds the GPU idle launches the scripts of all who wait. */
#include "script.cuh"

#include <algorithm>
#include <sched.h>
#include <stdlib.h>
#include <utility>

struct scripted_engine : gpu_engine {
    gpu_engine *lender; /* whose stream this shares */
    script_piece *text; /* pinned; a download's answer overwrites it */
    int pieces;

    scripted_engine *next_waiting;
    bool has_run;
    cudaError_t result;
};

namespace {

enum { SLAB_BYTES = 2 << 20, WORD_BYTES = sizeof(int32_t), PIECE_BYTES = sizeof(script_piece) };
enum { MOST_COPIED_BYTES = SCRIPT_PIECES / 2 * PIECE_BYTES }; /* to or from the host, in one line */

scripted_engine *as_scripted(engine *self) {
    return static_cast<scripted_engine *>(self);
}

/* An engine that has been told may write its next script at once, so its link is read before. */
void run_waiting(gpu_engine *lender) {
    scripted_engine *waiting = __atomic_exchange_n(&lender->waiting, nullptr, __ATOMIC_ACQUIRE);
    while (waiting) {
        script_list list = {};
        int count = 0;
        for (const auto *next = waiting; next && count < SCRIPTS_TO_A_LAUNCH; next = next->next_waiting)
            list.each[count++] = {{next->text}, next->pieces};
        cudaError_t result = use_device();
        if (result == cudaSuccess)
            result = try_launch(lender, script_kernel, count, {BLOCK_THREADS}, list);
        if (result == cudaSuccess)
            result = cudaStreamSynchronize(lender->stream);
        for (; count > 0; count--) {
            scripted_engine *told = std::exchange(waiting, waiting->next_waiting);
            told->result = result;
            __atomic_store_n(&told->has_run, true, __ATOMIC_RELEASE);
        }
    }
}

void run_script(scripted_engine *self) {
    gpu_engine *lender = self->lender;
    if (self->pieces == 0)
        return;
    self->has_run = false;
    self->next_waiting = nullptr;
    while (!__atomic_compare_exchange_n(&lender->waiting, &self->next_waiting, self, true, __ATOMIC_RELEASE,
                                        __ATOMIC_RELAXED))
        continue;
    while (!__atomic_load_n(&self->has_run, __ATOMIC_ACQUIRE)) {
        if (__atomic_test_and_set(&lender->runs_scripts, __ATOMIC_ACQUIRE)) {
            sched_yield();
            continue;
        }
        run_waiting(lender);
        __atomic_clear(&lender->runs_scripts, __ATOMIC_RELEASE);
    }
    self->pieces = 0;
    succeeded(self, self->result);
}

/* Gives the room for `extra` bytes after the arguments. */
template <typename Call>
void *add_line(engine *on, int call, step_extent extent, const Call &arguments, size_t extra = 0) {
    static_assert(std::is_trivially_copyable_v<Call> && !std::is_pointer_v<Call>, "as for a kernel");
    scripted_engine *self = as_scripted(on);
    const auto bytes = static_cast<int64_t>(sizeof(script_line) + sizeof(Call) + extra);
    const script_line line = {call, static_cast<int>(divide_up(bytes, PIECE_BYTES)), extent};
    if (self->pieces + line.pieces > SCRIPT_PIECES)
        run_script(self);
    char *at = reinterpret_cast<char *>(self->text + self->pieces);
    self->pieces += line.pieces;
    memcpy(at, &line, sizeof line);
    memcpy(at + sizeof line, &arguments, sizeof arguments);
    return at + sizeof line + sizeof arguments;
}

void *add_copy(engine *self, int call, void *target, const void *source, size_t bytes) {
    assert(bytes % WORD_BYTES == 0);
    const copy_call arguments = {{static_cast<int32_t *>(target)},
                                 {static_cast<int32_t *>(const_cast<void *>(source))}};
    return add_line(self, call, {static_cast<int64_t>(bytes / WORD_BYTES), 1}, arguments,
                    call == CALL_PASTE ? bytes : 0);
}

void copy(engine *self, void *target, const void *source, size_t bytes) {
    add_copy(self, CALL_COPY, target, source, bytes);
}

void zero(engine *self, void *target, size_t bytes) {
    copy(self, target, nullptr, bytes);
}

void upload(engine *self, void *target, int64_t count, const upload_source *source) {
    const auto size = static_cast<int64_t>(source->element_size);
    for (int64_t first = 0, part; first < count; first += part) {
        part = smaller(count - first, MOST_COPIED_BYTES / size);
        source->fill(source, first, part,
                     add_copy(self, CALL_PASTE, static_cast<char *>(target) + first * size, nullptr,
                              static_cast<size_t>(part * size)));
    }
}

void download(engine *on, void *host, const void *source, size_t bytes) {
    scripted_engine *self = as_scripted(on);
    for (size_t done = 0, part; done < bytes; done += part) {
        part = std::min<size_t>(bytes - done, MOST_COPIED_BYTES);
        copy(self, self->text, static_cast<const char *>(source) + done, part);
        run_script(self);
        memcpy(static_cast<char *>(host) + done, self->text, part);
    }
}

#define STEP_LINE(name, cost)                                                                                \
    case STEP_##name:                                                                                        \
        add_line(self, step, {count * width, width}, *static_cast<const name##_step *>(arguments));          \
        return;

void run(engine *self, int step, const void *arguments, int64_t count, int width) {
    switch (step) { FOR_EACH_STEP(STEP_LINE) }
}

void sort_pairs(engine *self, sort_buffers *pairs, int64_t count, int bits) {
    for (int bit = 0; bit < bits; bit++) {
        add_line(self, CALL_SPLIT, {count, 1}, split_call{*pairs, bit});
        *pairs = {pairs->spare_keys, pairs->spare_values, pairs->keys, pairs->values};
    }
}

void exclusive_sum(engine *self, ints values, int64_t count) {
    add_line(self, CALL_SUM, {count, 1}, values);
}

void sweep(engine *self, const sweep_matrix *matrix, const sweep_pass *pass) {
    add_line(self, CALL_SWEEP, {}, sweep_call{*matrix, *pass});
}

void gram(engine *self, const gram_pass *pass) {
    add_line(self, CALL_GRAM, {}, *pass);
}

/* The script may still use it. */
void release(engine *self, void *memory, size_t bytes, memory_kind kind) {
    run_script(as_scripted(self));
    as_scripted(self)->lender->calls.release(self, memory, bytes, kind);
}

void close_scripted(engine *self) {
    cudaFreeHost(as_scripted(self)->text);
    free(self);
}

/* Memory is had as the lender has it, and tallies and sweeps have the same shapes. */
backend scripted_calls(backend calls) {
    calls.wants_strips = false;
    calls.threads_at_once = BLOCK_THREADS;
    calls.smallest_slab = std::min<size_t>(calls.smallest_slab, SLAB_BYTES);
    calls.release = release;
    calls.upload = upload;
    calls.send = nullptr;
    calls.copy = copy;
    calls.download = download;
    calls.zero = zero;
    calls.run = run;
    calls.sort_pairs = sort_pairs;
    calls.exclusive_sum = exclusive_sum;
    calls.sweep = sweep;
    calls.gram = gram;
    calls.close = close_scripted;
    return calls;
}

} // namespace

fereg_status engine_open_scripted(engine *gpu, const run_context *context, engine **opened,
                                  fereg_error *error) {
    *opened = nullptr;
    auto *self = static_cast<scripted_engine *>(calloc(1, sizeof(scripted_engine)));
    if (!self)
        return FAIL_NO_MEMORY(error);
    self->lender = as_gpu(gpu);
    self->calls = scripted_calls(gpu->calls);
    self->context = context;
    self->stream = self->lender->stream;
    if (succeeded(self, use_device()))
        succeeded(self, cudaHostAlloc(reinterpret_cast<void **>(&self->text),
                                      size_t{SCRIPT_PIECES} * PIECE_BYTES, cudaHostAllocMapped));
    const fereg_status status = engine_check(self, error);
    if (status == FEREG_OK)
        *opened = self;
    else
        close_scripted(self);
    return status;
}
