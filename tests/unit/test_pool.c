/* The pool's promises. The tasks use plain memory, so that ThreadSanitizer sees any order that is missing. */
#include "base/numbers.h"
#include "base/pool.h"
#include "check.h"

#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

enum { MOST_ITEMS = 1000, MOST_THREADS = 8, LOOPS = 300 };

typedef struct {
    int threads;
    int64_t count, grain;
    int visits[MOST_ITEMS];
    int64_t last_begin[MOST_THREADS];
    atomic_int broken_promises;
} loop;

static void visit(void *state, int64_t begin, int64_t end, int thread) {
    loop *run = state;
    if (thread >= run->threads || begin % run->grain != 0 || end != smaller(begin + run->grain, run->count) ||
        begin <= run->last_begin[thread]) {
        run->broken_promises++;
        return;
    }
    run->last_begin[thread] = begin;
    for (int64_t i = begin; i < end; i++)
        run->visits[i]++;
}

static void pause_briefly(void) {
    nanosleep(&(struct timespec){.tv_nsec = 2000000}, NULL);
}

/* Loops follow each other at once, or after a pause in which the workers fall asleep. Gives NULL if all
 * hold. */
static void *run_loops(void *pool) {
    for (uint64_t turn = 0; turn < LOOPS; turn++) {
        loop run = {.threads = pool_threads(pool),
                    .count = (int64_t)(mix_bits(turn) % MOST_ITEMS),
                    .grain = 1 << turn % 11};
        for (int thread = 0; thread < MOST_THREADS; thread++)
            run.last_begin[thread] = -1;
        parallel_begin(pool, run.count, run.grain, visit, &run);
        if (turn % 30 == 1)
            pause_briefly();
        parallel_finish(pool);
        for (int i = 0; i < MOST_ITEMS; i++)
            if (run.visits[i] != (i < run.count) || run.broken_promises > 0)
                return pool;
        if (turn % 50 == 0)
            pause_briefly();
    }
    return NULL;
}

/* Ends only if every range has a thread of its own, as the readers of a file need. */
static void meet(void *arrived, int64_t begin, int64_t end, int thread) {
    (void)begin, (void)end, (void)thread;
    for (++*(atomic_int *)arrived; *(atomic_int *)arrived < MOST_THREADS;)
        pause_briefly();
}

static void check_pools_side_by_side(void) {
    thread_pool *first = pool_new(3), *second = pool_new(1);
    pthread_t other;
    void *failed = NULL;
    if (CHECK(pthread_create(&other, NULL, run_loops, first) == 0)) {
        CHECK(!run_loops(second));
        CHECK(pthread_join(other, &failed) == 0 && !failed);
    }
    CHECK(!run_loops(first)); /* from another thread than started its workers */
    pool_free(first);
    pool_free(second);
}

int main(void) {
    thread_pool *pool = pool_new(MOST_THREADS);
    CHECK(!run_loops(pool));
    atomic_int arrived = 0;
    parallel_for(pool, MOST_THREADS, 1, meet, &arrived);
    CHECK(arrived == MOST_THREADS);
    pool_free(pool);

    check_pools_side_by_side();
    pool = pool_new(0); /* freed without ever having started */
    CHECK(pool_threads(pool) >= 1);
    pool_free(pool);
    return finish_checks();
}
