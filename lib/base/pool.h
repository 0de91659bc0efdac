/* A pool of threads. They start at the first loop that has work for them, so small jobs start none. */
#ifndef FEREG_BASE_POOL_H
#define FEREG_BASE_POOL_H

#include <stdbool.h>
#include <stdint.h>

typedef struct thread_pool thread_pool;

/* `threads` counts the caller; 0 means one per usable core (base/machine.h). NULL when memory runs out. */
thread_pool *pool_new(int threads);
void pool_free(thread_pool *pool);
int pool_threads(const thread_pool *pool);

/* For a child of fork(), which has none of its parent's threads. The next loop starts new ones. */
void pool_forget_threads(thread_pool *pool);

/* While a thread outside the pool is busy, as one is while CUDA starts, the pool's last thread lends it its
 * core. Loops go on as usual. But where threads wait for each other, the last should rest meanwhile, since
 * all would stall whenever the scheduler set one of them aside. Both calls are safe on any thread. */
void pool_lend_core(thread_pool *pool, bool is_lent);
bool pool_has_lent(const thread_pool *pool, int thread);

/* `thread` is below pool_threads(); 0 is the caller. */
typedef void (*range_task)(void *state, int64_t begin, int64_t end, int thread);

/* Covers [0, count) with ranges that start at multiples of `grain` and are at most that long, handed out in
 * rising order, and returns when all are done. One loop at a time: a task must not start another. */
void parallel_for(thread_pool *pool, int64_t count, int64_t grain, range_task task, void *state);

/* The same in two halves, between which the caller is free for other work. */
void parallel_begin(thread_pool *pool, int64_t count, int64_t grain, range_task task, void *state);
void parallel_finish(thread_pool *pool);

#endif
