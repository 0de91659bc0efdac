/* A *step* is the body of a loop whose items are independent. It is written once, in the C that C++ also
 * takes, and the CPU compiles it into a loop and CUDA into a kernel. Step `name` reads its arguments, a
 * name_step, from `s`, and does item (i, j) on behalf of `worker`. To add a step, define that struct and
 * the body with STEP, list the step at the end of its file, and call it with RUN (device/calls.h). */
#ifndef FEREG_DEVICE_STEPS_STEP_H
#define FEREG_DEVICE_STEPS_STEP_H

#include "base/numbers.h"
#include "device/spans.h"

#include <math.h>
#include <string.h>

#ifndef STEP_FUNCTION /* another back end has defined its own */
#include "device/cpu/platform.h"
#endif

#define STEP_ITEM(name)                                                                                      \
    STEP_FUNCTION void name##_item(const name##_step *s, int64_t i, __attribute__((unused)) int j,           \
                                   __attribute__((unused)) int worker)
#define STEP_LOOP(name)                                                                                      \
    STEP_FUNCTION void name##_loop(const name##_step *s, int64_t begin, int64_t end, int width, int worker)

/* A GPU's thread takes one item, and a CPU's a range of them. */
#define STEP(name)                                                                                           \
    STEP_ITEM(name);                                                                                         \
    STEP_LOOP(name) {                                                                                        \
        for (int64_t i = begin; width == 1 && i < end; i++)                                                  \
            name##_item(s, i, 0, worker);                                                                    \
        for (int64_t i = begin; width > 1 && i < end; i++)                                                   \
            for (int j = 0; j < width; j++)                                                                  \
                name##_item(s, i, j, worker);                                                                \
    }                                                                                                        \
    STEP_ITEM(name)

/* Where neighbouring items can share work, as the rows of one level do, the body takes the *range* of
 * items from `begin` to `end` of column j. On a GPU, a range is one item. On a CPU it is short enough that
 * the next column finds the same rows in cache. */
enum { LONGEST_RANGE = 256 };

#define STEP_RANGE(name)                                                                                     \
    STEP_FUNCTION void name##_range(const name##_step *s, int64_t begin, int64_t end,                        \
                                    __attribute__((unused)) int j, __attribute__((unused)) int worker)
#define STEP_OVER_RANGE(name)                                                                                \
    STEP_RANGE(name);                                                                                        \
    STEP_ITEM(name) {                                                                                        \
        name##_range(s, i, i + 1, j, worker);                                                                \
    }                                                                                                        \
    STEP_LOOP(name) {                                                                                        \
        for (int64_t first = begin; first < end; first += LONGEST_RANGE)                                     \
            for (int j = 0; j < width; j++)                                                                  \
                name##_range(s, first, smaller(first + LONGEST_RANGE, end), j, worker);                      \
    }                                                                                                        \
    STEP_RANGE(name)

/* A step that sums over rows *walks* several of them in each item, and adds to its accumulator only once. */
enum { WALK_ROWS = 32, WALKS_TOGETHER = 32 };

static inline int64_t walks_over(int64_t rows) {
    return divide_up(rows, (int64_t)WALK_ROWS * WALKS_TOGETHER) * WALKS_TOGETHER;
}

STEP_FUNCTION int64_t walk_start(int64_t item) {
    return item / STEP_LANES * STEP_LANES * WALK_ROWS + item % STEP_LANES;
}

#define WALK(row, item, rows)                                                                                \
    for (int64_t row = walk_start(item), walk_end = smaller((row) + (int64_t)STEP_LANES * WALK_ROWS, rows);  \
         (row) < walk_end; (row) += STEP_LANES)

/* A light walk takes its rows in batches: a GPU hides the wait for memory only if all of a batch's
 * reads come before its writes. Past the end, row_in_batch repeats the last row. A CPU needs no batches. */
enum { WALK_BATCH = STEP_LANES > 1 ? 8 : 1 };

#define WALK_BATCHES(first, item, rows)                                                                      \
    for (int64_t first = walk_start(item),                                                                   \
                 walk_end = smaller((first) + (int64_t)STEP_LANES * WALK_ROWS, rows);                        \
         (first) < walk_end; (first) += (int64_t)STEP_LANES * WALK_BATCH)

STEP_FUNCTION bool is_in_batch(int64_t first, int64_t place, int64_t rows) {
    return place == 0 || first + place * STEP_LANES < rows;
}

STEP_FUNCTION int64_t row_in_batch(int64_t first, int64_t place, int64_t rows) {
    return place == 0 ? first : smaller(first + place * STEP_LANES, rows - 1);
}

STEP_FUNCTION void accumulate(accumulator parts, int64_t index, double value, int worker) {
    double *sum = parts.sums.at + (worker & (parts.copies - 1)) * parts.stride + index;
    if (parts.is_shared)
        atomic_add_double(sum, value);
    else
        *sum += value;
}

/* For a walk of width 1, whose lanes all get here: they make one addition between them. */
STEP_FUNCTION void accumulate_together(accumulator parts, int64_t index, double value, int worker) {
    const double sum = sum_across(value, STEP_LANES);
    if (worker % STEP_LANES == 0)
        accumulate(parts, index, sum, worker / STEP_LANES);
}

STEP_FUNCTION void accumulate_all(accumulator parts, const double *sums, int count, int worker) {
    for (int k = 0; k < count; k++)
        accumulate_together(parts, k, sums[k], worker);
}

STEP_FUNCTION double real_at(reals values, int64_t index) {
    return values.is_float ? (double)((const float *)values.at)[index] : ((const double *)values.at)[index];
}

STEP_FUNCTION void set_real(reals values, int64_t index, double value) {
    if (values.is_float)
        ((float *)values.at)[index] = (float)value;
    else
        ((double *)values.at)[index] = value;
}

STEP_FUNCTION double at_or_one(doubles values, int64_t index) {
    return values.at ? values.at[index] : 1;
}

/* An absent order leaves rows where they are. */
STEP_FUNCTION int64_t source_row(ints order, int64_t row) {
    return order.at ? order.at[row] : row;
}

/* Writing only what differs keeps a much-visited cache line shared. */
STEP_FUNCTION void settle(int32_t *target, int32_t value) {
    if (RACY_READ(target) != value)
        RACY_WRITE(target, value);
}

/* An atomic maximum. Neither is negative, so they are in the order of their bits. */
STEP_FUNCTION void raise_to(double *largest, double value) {
    uint64_t bits, *word = (uint64_t *)largest;
    memcpy(&bits, &value, sizeof bits);
    for (uint64_t seen = RACY_READ(word); seen < bits;)
        seen = atomic_replace_word(word, seen, bits);
}

typedef struct {
    accumulator parts;
} fold_copies_step;

STEP(fold_copies) {
    double sum = 0;
    for (int copy = 0; copy < s->parts.copies; copy++)
        sum += s->parts.sums.at[copy * s->parts.stride + i];
    s->parts.sums.at[i] = sum;
}

#define FOR_EACH_ACCUMULATOR_STEP(X) X(fold_copies, 8)

#endif
