#include "session/device_rule.h"

#include <math.h>

/* In seconds. A cell is one row of one column, on one core. The benchmark's `devices` table shows where the
 * two cross. */
static const double GPU_START = 0.2; /* beyond what reading the file hides */
static const double GPU_PER_MODEL = 1e-3;
static const double CPU_PER_ITERATED_CELL = 60e-9;
static const double CPU_PER_DIRECT_CELL = 30e-9;
static const double CPU_PER_FURTHER_ROW = 25e-9; /* of each further model, which finds its columns demeaned */

/* A card's work on a cell, as counted in the kernels: loading, restarts and sums, which are always in double,
 * and ten iterations of ten multiply-adds. */
static const double FLOPS_PER_CELL = 100, ITERATION_FLOPS_PER_CELL = 200, BYTES_PER_CELL = 100;

/* Arithmetic or memory bounds it, whichever is slower. */
static double seconds_on_card(workload work, const gpu_rates *card) {
    const double iterating =
        ITERATION_FLOPS_PER_CELL / (work.in_float ? card->single_flops : card->double_flops);
    const double arithmetic = FLOPS_PER_CELL / card->double_flops + (work.iterates ? iterating : 0);
    const double cells = (double)work.rows * (double)(work.columns + work.models - 1);
    return cells * fmax(arithmetic, BYTES_PER_CELL / card->bytes_per_second);
}

bool gpu_finishes_first(workload work, int threads, bool gpu_is_started, const gpu_rates *card) {
    const double per_cell = work.iterates ? CPU_PER_ITERATED_CELL : CPU_PER_DIRECT_CELL;
    const double per_row = per_cell * (double)work.columns + CPU_PER_FURTHER_ROW * (double)(work.models - 1);
    const double cpu = per_row * (double)work.rows / threads;
    const double gpu = (gpu_is_started ? 0 : GPU_START) + GPU_PER_MODEL * (double)work.models +
                       (card ? seconds_on_card(work, card) : 0);
    return work.models > 0 && gpu < cpu;
}
