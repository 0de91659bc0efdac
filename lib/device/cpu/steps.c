/* Each step as a loop on the pool. */
#include "device/cpu/cpu.h"

typedef struct {
    const void *arguments;
    int width;
} step_job;

/* A local copy of the arguments shows the compiler that no store changes them. */
#define STEP_LOOP(name, cost)                                                                                \
    static void name##_range(void *state, int64_t begin, int64_t end, int thread) {                          \
        const step_job *job = state;                                                                         \
        const name##_step arguments = *(const name##_step *)job->arguments;                                  \
        const int width = job->width;                                                                        \
        for (int64_t i = begin; width == 1 && i < end; i++)                                                  \
            name##_item(&arguments, i, 0, thread);                                                           \
        for (int64_t i = begin; width > 1 && i < end; i++)                                                   \
            for (int j = 0; j < width; j++)                                                                  \
                name##_item(&arguments, i, j, thread);                                                       \
    }
FOR_EACH_STEP(STEP_LOOP)

#define STEP_ENTRY(name, cost) {name##_range, cost},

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
