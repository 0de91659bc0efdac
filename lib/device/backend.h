/* What a back end provides: memory, copies, a sort, a running sum, cross-products and the sweep. Every
 * other loop is a step (steps/step.h). All of lib/solve is written once, in terms of this table, so the
 * CPU and the GPU share their algorithms and their tests and cannot drift apart. Rows go to the back end
 * once, and only small matrices come back.
 *
 * Calls may return before their work is done, but they take effect in order. A back end reports a failure
 * with engine_fail, after which it gets no calls but those that free memory. */
#ifndef FEREG_DEVICE_BACKEND_H
#define FEREG_DEVICE_BACKEND_H

#include "device/engine.h"
#include "device/sweep.h"

/* Writes `count` elements from `first` on. Called from many threads at once. */
typedef struct upload_source {
    void (*fill)(const struct upload_source *self, int64_t first, int64_t count, void *out);
    const void *state;
    size_t element_size;
} upload_source;

typedef struct {
    ints keys, values, spare_keys, spare_values;
} sort_buffers;

/* products[a * stride + b] += the sum over rows of left[a] * right[b] * factor^2. */
typedef struct {
    int64_t rows;
    column_block left, right;
    bool is_symmetric; /* then only b >= a need be formed */
    doubles factor;    /* may be absent */
    doubles products;
    int stride;
} gram_pass;

typedef enum { OWN_MEMORY, HOST_OVERFLOW } memory_kind;

typedef struct {
    fereg_device device;
    bool wants_thread_tiles;
    int threads_at_once;  /* that take an item of a step each; 0 where threads take ranges */
    size_t smallest_slab; /* 0 gives each array an allocation of its own, for memory checkers */

    /* NULL if there is no room. A back end in host memory has no overflow. */
    void *(*acquire)(engine *self, size_t bytes, memory_kind kind);
    void (*release)(engine *self, void *memory, size_t bytes, memory_kind kind);
    size_t (*available)(engine *self);

    void (*upload)(engine *self, void *target, int64_t count, const upload_source *source);
    void (*copy)(engine *self, void *target, const void *source, size_t bytes);   /* between its own arrays */
    void (*download)(engine *self, void *host, const void *source, size_t bytes); /* waits */
    void (*zero)(engine *self, void *target, size_t bytes);

    /* Runs a step of device/steps/all.h for every i below `count` and j below `width`. */
    void (*run)(engine *self, int step, const void *arguments, int64_t count, int width);
    /* Sets the copies of an accumulator of `size` sums that gets about `additions`. */
    void (*shape_accumulator)(const engine *self, int64_t size, int64_t additions, accumulator *shaped);
    /* Stable, by the keys' low bits. May swap the arrays with their spares. */
    void (*sort_pairs)(engine *self, sort_buffers *buffers, int64_t count, int bits);
    void (*exclusive_sum)(engine *self, ints values, int64_t count);

    /* device/sweep.h describes these two. */
    sweep_shape (*shape_sweep)(const engine *self, const sweep_matrix *matrix, int columns);
    void (*sweep)(engine *self, const sweep_matrix *matrix, const sweep_pass *pass);

    void (*gram)(engine *self, const gram_pass *pass);
    void (*close)(engine *self);
} backend;

/* A back end's own state begins with this. */
struct engine {
    backend calls;
    const run_context *context;
    gpu_rates rates;     /* zero for the CPU */
    fereg_error failure; /* the first since the last engine_check */

    struct resident_columns *resident; /* see uploads.h; may be NULL */

    struct memory_block *blocks;
    size_t limit;      /* on `held`; 0 for none */
    size_t held, used; /* bytes of own memory in slabs, and in arrays */
    size_t peak_used;
    size_t capacity;       /* `held` and what was available besides, when last asked */
    double capacity_until; /* the time up to which that is believed */
};

/* Keeps the first failure. */
void engine_fail(engine *self, fereg_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

static inline bool engine_failed(const engine *self) {
    return self->failure.status != FEREG_OK;
}

/* False once the engine has failed, which a request to stop makes it do. */
bool can_go_on(engine *self);

/* Reports and clears the engine's failure. */
fereg_status engine_check(engine *self, fereg_error *error);

/* Zeroed host memory, or NULL with the engine failed. */
void *host_array(engine *self, int64_t count, size_t size);

void engine_zero(engine *self, void *target, size_t bytes);
void engine_copy(engine *self, void *target, const void *source, size_t bytes);

#endif
