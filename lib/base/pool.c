#include "base/pool.h"

#include "base/machine.h"
#include "base/numbers.h"
#include "fereg.h"

#include <assert.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

/* The solver's loops come microseconds apart, and waking a sleeper takes longer than that. */
enum { POLLS_BEFORE_SLEEP = 400 };

typedef struct {
    thread_pool *pool;
    pthread_t handle;
    int index;
} worker;

struct thread_pool {
    int threads, started;
    worker *workers;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    atomic_bool closing, lends_core;
    atomic_uint epoch; /* odd while a loop is open to workers */
    atomic_int inside; /* workers that may be reading the fields below */
    range_task task;
    void *state;
    int64_t count, grain;
    _Atomic int64_t next;
};

int fereg_default_threads(void) {
    return machine_cores("");
}

static void take_ranges(thread_pool *pool, int thread) {
    for (int64_t begin; (begin = atomic_fetch_add(&pool->next, pool->grain)) < pool->count;)
        pool->task(pool->state, begin, smaller(begin + pool->grain, pool->count), thread);
}

static unsigned await_change(thread_pool *pool, unsigned seen) {
    for (int poll = 0; poll < POLLS_BEFORE_SLEEP && pool->epoch == seen && !pool->closing; poll++)
        sched_yield();
    if (pool->epoch == seen) {
        pthread_mutex_lock(&pool->lock);
        while (pool->epoch == seen && !pool->closing)
            pthread_cond_wait(&pool->wake, &pool->lock);
        pthread_mutex_unlock(&pool->lock);
    }
    return pool->epoch;
}

static void *serve(void *argument) {
    const worker *self = argument;
    thread_pool *pool = self->pool;
    for (unsigned seen = 0; !pool->closing;) {
        seen = await_change(pool, seen);
        if (seen % 2 == 0)
            continue;
        pool->inside++;
        if (pool->epoch == seen)
            take_ranges(pool, self->index);
        pool->inside--;
    }
    return NULL;
}

/* A thread that cannot start leaves its share to the others. */
static void start_workers(thread_pool *pool, int64_t wanted) {
    while (pool->started < wanted) {
        worker *next = &pool->workers[pool->started];
        *next = (worker){.pool = pool, .index = pool->started + 1};
        if (pthread_create(&next->handle, NULL, serve, next) != 0)
            return;
        pool->started++;
    }
}

static void wake_workers(thread_pool *pool) {
    pthread_mutex_lock(&pool->lock);
    pthread_cond_broadcast(&pool->wake);
    pthread_mutex_unlock(&pool->lock);
}

void parallel_begin(thread_pool *pool, int64_t count, int64_t grain, range_task task, void *state) {
    assert(count <= 0 || grain > 0);
    assert(pool->epoch % 2 == 0 && "a task must not start a loop");
    pool->task = task;
    pool->state = state;
    pool->count = count;
    pool->grain = grain;
    pool->next = 0;
    if (count <= grain || pool->threads == 1)
        return;
    pool->epoch++;
    wake_workers(pool);
    start_workers(pool, smaller(pool->threads, divide_up(count, grain)) - 1);
}

void parallel_finish(thread_pool *pool) {
    take_ranges(pool, 0);
    if (pool->epoch % 2 == 0)
        return;
    pool->epoch++;
    while (pool->inside > 0)
        sched_yield();
}

void parallel_for(thread_pool *pool, int64_t count, int64_t grain, range_task task, void *state) {
    parallel_begin(pool, count, grain, task, state);
    parallel_finish(pool);
}

thread_pool *pool_new(int threads) {
    threads = threads > 0 ? threads : fereg_default_threads();
    thread_pool *pool = calloc(1, sizeof *pool);
    worker *workers = calloc((size_t)threads, sizeof *workers);
    if (!pool || !workers) {
        free(pool);
        free(workers);
        return NULL;
    }
    pool->threads = threads;
    pool->workers = workers;
    pool_forget_threads(pool);
    return pool;
}

void pool_forget_threads(thread_pool *pool) {
    pool->started = 0;
    pool->inside = 0;
    pool->lends_core = false;
    /* The old lock and condition may still count the parent's threads as their holders or waiters. */
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->wake, NULL);
}

void pool_free(thread_pool *pool) {
    if (!pool)
        return;
    pool->closing = true;
    wake_workers(pool);
    for (int i = 0; i < pool->started; i++)
        pthread_join(pool->workers[i].handle, NULL);
    pthread_mutex_destroy(&pool->lock);
    pthread_cond_destroy(&pool->wake);
    free(pool->workers);
    free(pool);
}

int pool_threads(const thread_pool *pool) {
    return pool->threads;
}

void pool_lend_core(thread_pool *pool, bool is_lent) {
    pool->lends_core = is_lent;
}

bool pool_has_lent(const thread_pool *pool, int thread) {
    return thread > 0 && thread == pool->threads - 1 && pool->lends_core;
}
