/* Each step as a loop on the pool. */
#include "device/cpu/cpu.h"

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
    const int64_t balanced = count / (8 * (int64_t)cpu_threads(self));
    parallel_for(self->context->pool, count, larger(worthwhile, balanced), STEPS[step].task,
                 &(step_job){arguments, width});
}
