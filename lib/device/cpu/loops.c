/* Loops on the pool, and each step as such a loop.
 *
 * A loop's items are cut into one *share* for each thread. A thread works through its own share range by
 * range, and then helps with those of the others. So it finds in its own cache what it wrote in the loop
 * before, no two threads wait for the same fresh page to be cleared, and a slow core holds up no loop. */
#include "device/cpu/cpu.h"

#include <stdatomic.h>

enum { MOST_SHARES = 64 };

typedef struct {
    range_task task;
    void *state;
    int64_t count, grain, ranges;
    int shares;
    struct {
        _Alignas(CACHE_LINE) _Atomic int64_t taken;
    } of_share[MOST_SHARES];
} shared_loop;

static void take_shares(void *state, int64_t item, int64_t next_item, int thread) {
    shared_loop *loop = state;
    (void)item, (void)next_item;
    for (int turn = 0; turn < loop->shares; turn++) {
        const int share = (thread + turn) % loop->shares;
        const int64_t first = loop->ranges * share / loop->shares,
                      end = loop->ranges * (share + 1) / loop->shares;
        _Atomic int64_t *taken = &loop->of_share[share].taken;
        for (int64_t range; first + *taken < end && (range = first + (*taken)++) < end;)
            loop->task(loop->state, range * loop->grain, smaller((range + 1) * loop->grain, loop->count),
                       thread);
    }
}

void cpu_loop(const engine *self, int64_t count, int64_t grain, range_task task, void *state) {
    if (count <= 0)
        return;
    shared_loop loop; /* of which only the shares in use are cleared */
    loop.task = task;
    loop.state = state;
    loop.count = count;
    loop.grain = grain;
    loop.ranges = divide_up(count, grain);
    const int64_t threads = smaller(cpu_threads(self), loop.ranges);
    loop.shares = (int)smaller(threads, MOST_SHARES);
    for (int share = 0; share < loop.shares; share++)
        atomic_init(&loop.of_share[share].taken, 0);
    parallel_for(self->context->pool, threads, 1, take_shares, &loop);
}

/* ---- Steps ---- */

typedef struct {
    const void *arguments;
    int width;
} step_job;

/* A local copy of the arguments shows the compiler that no store changes them. */
#define STEP_TASK(name, cost)                                                                                \
    static void name##_task(void *state, int64_t begin, int64_t end, int thread) {                           \
        const step_job *job = state;                                                                         \
        const name##_step arguments = *(const name##_step *)job->arguments;                                  \
        name##_loop(&arguments, begin, end, job->width, thread);                                             \
    }
FOR_EACH_STEP(STEP_TASK)

#define STEP_ENTRY(name, cost) {name##_task, cost},

void cpu_run(engine *self, int step, const void *arguments, int64_t count, int width) {
    static const struct {
        range_task task;
        int64_t cost;
    } STEPS[] = {FOR_EACH_STEP(STEP_ENTRY)};
    const int64_t worthwhile = divide_up(CPU_GRAIN, STEPS[step].cost * width);
    const int64_t balanced = count / (RANGES_PER_THREAD * (int64_t)cpu_threads(self));
    cpu_loop(self, count, larger(worthwhile, balanced), STEPS[step].task, &(step_job){arguments, width});
}
