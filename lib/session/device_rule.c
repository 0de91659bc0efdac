#include "session/device_rule.h"

/* In seconds. A cell is one row of one column, on one core. The GPU's own cost per cell is taken as nil.
 * The benchmark's `devices` table shows where the two cross. */
static const double GPU_START = 0.2; /* beyond what reading the file hides */
static const double GPU_PER_MODEL = 1e-3;
static const double CPU_PER_ITERATED_CELL = 60e-9;
static const double CPU_PER_DIRECT_CELL = 30e-9;
static const double CPU_PER_FURTHER_ROW = 25e-9; /* of each further model, which finds its columns demeaned */

bool gpu_finishes_first(workload work, int threads, bool gpu_is_started) {
    const double per_cell = work.iterates ? CPU_PER_ITERATED_CELL : CPU_PER_DIRECT_CELL;
    const double per_row = per_cell * (double)work.columns + CPU_PER_FURTHER_ROW * (double)(work.models - 1);
    const double cpu = per_row * (double)work.rows / threads;
    const double gpu = (gpu_is_started ? 0 : GPU_START) + GPU_PER_MODEL * (double)work.models;
    return work.models > 0 && gpu < cpu;
}
