#include "device/arena.h"

#include <assert.h>
#include <stdlib.h>

enum { ALIGNMENT = 256 };
static const double CAPACITY_SECONDS = 0.1;

/* The blocks of a slab are neighbours in the list, in the order of their addresses. */
typedef struct memory_block {
    struct memory_block *next;
    char *at;
    size_t bytes;
    const scope *owner; /* NULL if free */
    bool begins_slab;
    memory_kind kind;
} memory_block;

static bool ends_slab(const memory_block *block) {
    return !block->next || block->next->begins_slab;
}

static void release_free_slabs(engine *self, bool overflow_only) {
    for (memory_block **link = &self->blocks, *block; (block = *link);) {
        if (block->owner || !block->begins_slab || !ends_slab(block) ||
            (overflow_only && block->kind == OWN_MEMORY)) {
            link = &block->next;
            continue;
        }
        self->calls.release(self, block->at, block->bytes, block->kind);
        self->held -= block->kind == OWN_MEMORY ? block->bytes : 0;
        *link = block->next;
        free(block);
    }
}

void arena_trim(engine *self) {
    release_free_slabs(self, false);
}

static memory_block *add_slab(engine *self, size_t bytes, memory_kind kind) {
    if (kind == OWN_MEMORY && self->limit > 0 && self->held + bytes > self->limit)
        return NULL;
    memory_block *slab = malloc(sizeof *slab);
    char *at = slab ? self->calls.acquire(self, bytes, kind) : NULL;
    if (!at) {
        free(slab);
        return NULL;
    }
    *slab = (memory_block){.next = self->blocks, .at = at, .bytes = bytes, .begins_slab = true, .kind = kind};
    self->held += kind == OWN_MEMORY ? bytes : 0;
    return self->blocks = slab;
}

static memory_block *tightest_fit(const engine *self, size_t bytes) {
    memory_block *best = NULL;
    for (memory_block *block = self->blocks; block; block = block->next)
        if (!block->owner && block->bytes >= bytes && (!best || block->bytes < best->bytes))
            best = block;
    return best;
}

static memory_block *find_block(engine *self, size_t bytes) {
    memory_block *block = tightest_fit(self, bytes);
    if (!block && self->calls.device == FEREG_DEVICE_CPU)
        arena_trim(self); /* the host's memory is shared with the table and with other programs */
    if (!block && bytes < self->calls.smallest_slab && self->limit == 0)
        block = add_slab(self, self->calls.smallest_slab, OWN_MEMORY);
    if (!block)
        block = add_slab(self, bytes, OWN_MEMORY);
    if (block)
        return block;
    arena_trim(self);
    return add_slab(self, bytes, OWN_MEMORY);
}

/* Without memory for the record of the rest, the array takes the whole block. */
static void split_block(memory_block *block, size_t bytes) {
    memory_block *rest = block->bytes > bytes ? malloc(sizeof *rest) : NULL;
    if (!rest)
        return;
    *rest = (memory_block){.next = block->next, .at = block->at + bytes, .bytes = block->bytes - bytes};
    block->next = rest;
    block->bytes = bytes;
}

static void fail_for_memory(engine *self, size_t bytes) {
    const bool on_gpu = self->calls.device == FEREG_DEVICE_GPU;
    engine_fail(self, on_gpu ? FEREG_NO_GPU_MEMORY : FEREG_NO_MEMORY,
                "out of %smemory: the solver holds %.3g MB and needs %.3g MB more%s", on_gpu ? "GPU " : "",
                1e-6 * (double)self->used, 1e-6 * (double)bytes,
                on_gpu ? "; try --precision single or --device cpu" : "");
}

static size_t padded_bytes(const engine *self, int64_t count, size_t size) {
    assert(count >= 0 && size > 0);
    const int64_t bytes = divide_up(larger(count, 1), THREAD_TILE) * THREAD_TILE * (int64_t)size;
    return (size_t)(self->calls.smallest_slab > 0 ? divide_up(bytes, ALIGNMENT) * ALIGNMENT : bytes);
}

static void *allocate(scope *owner, int64_t count, size_t size) {
    engine *self = owner->on;
    if (engine_failed(self))
        return NULL;
    const size_t bytes = padded_bytes(self, count, size);
    memory_block *block = find_block(self, bytes);
    if (!block) {
        fail_for_memory(self, bytes);
        return NULL;
    }
    split_block(block, bytes);
    block->owner = owner;
    self->used += block->bytes;
    self->peak_used = self->used > self->peak_used ? self->used : self->peak_used;
    return block->at;
}

ints new_ints(scope *owner, int64_t count) {
    return (ints){allocate(owner, count, sizeof(int32_t))};
}

doubles new_doubles(scope *owner, int64_t count) {
    return (doubles){allocate(owner, count, sizeof(double))};
}

static reals new_reals(scope *owner, int64_t count, bool is_float) {
    return (reals){allocate(owner, count, is_float ? sizeof(float) : sizeof(double)), is_float};
}

records new_records(scope *owner, int64_t count, size_t size) {
    return (records){allocate(owner, count, size)};
}

ints zero_ints(scope *owner, int64_t count) {
    const ints made = new_ints(owner, count);
    engine_zero(owner->on, made.at, (size_t)count * sizeof *made.at);
    return made;
}

doubles zero_doubles(scope *owner, int64_t count) {
    const doubles made = new_doubles(owner, count);
    engine_zero(owner->on, made.at, (size_t)count * sizeof *made.at);
    return made;
}

/* Asking the system takes longer than a small fit does, so an answer serves for a while. It only guides
 * choices: each large allocation is checked anew. */
size_t arena_room(engine *self) {
    const double now = seconds_now();
    if (now >= self->capacity_until) {
        self->capacity = self->calls.available(self) + self->held;
        self->capacity_until = now + CAPACITY_SECONDS;
    }
    const size_t room = self->limit > 0 && self->limit < self->capacity ? self->limit : self->capacity;
    return room > self->used ? room - self->used : 0;
}

reals new_overflowing_reals(scope *owner, int64_t count, bool is_float, size_t spared) {
    engine *self = owner->on;
    const size_t bytes = padded_bytes(self, count, is_float ? sizeof(float) : sizeof(double));
    const bool overflows = self->calls.device == FEREG_DEVICE_GPU && !engine_failed(self) &&
                           self->held - self->used < bytes + spared && arena_room(self) < bytes + spared;
    memory_block *block = overflows ? add_slab(self, bytes, HOST_OVERFLOW) : NULL;
    if (!block)
        return new_reals(owner, count, is_float);
    block->owner = owner;
    return (reals){block->at, is_float};
}

static void release_matching(scope *owner, const void *at) {
    engine *self = owner->on;
    for (memory_block *block = self->blocks; block; block = block->next) {
        if (block->owner == owner && (!at || block->at == at)) {
            block->owner = NULL;
            self->used -= block->kind == OWN_MEMORY ? block->bytes : 0;
        }
    }
    for (memory_block *block = self->blocks; block; block = block->next) {
        while (!block->owner && !ends_slab(block) && !block->next->owner) {
            memory_block *joined = block->next;
            block->bytes += joined->bytes;
            block->next = joined->next;
            free(joined);
        }
    }
    release_free_slabs(self, self->calls.smallest_slab > 0);
}

void release_array(scope *owner, const void *at) {
    if (at)
        release_matching(owner, at);
}

void release_scope(scope *owner) {
    release_matching(owner, NULL);
}

void adopt_array(scope *new_owner, const void *at) {
    for (memory_block *block = new_owner->on->blocks; block; block = block->next)
        if (block->at == at)
            block->owner = new_owner;
}

/* A slab that takes most of the device would be too small or too cut up for what follows. */
void engine_reserve(engine *self, size_t bytes) {
    if (self->calls.smallest_slab > 0 && self->limit == 0 && bytes < self->calls.available(self) / 2)
        add_slab(self, padded_bytes(self, (int64_t)(bytes + self->calls.smallest_slab), 1), OWN_MEMORY);
}

void engine_close(engine *self) {
    if (!self)
        return;
    arena_trim(self);
    assert(!self->blocks && "every scope has been released");
    self->calls.close(self);
}
