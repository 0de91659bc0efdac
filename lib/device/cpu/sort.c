/* A radix sort and a running sum. Both count within equal shares, add up across them, and then write. */
#include "device/cpu/cpu.h"

#include <stdlib.h>

enum { MAX_DIGIT_BITS = 11, LINE_INTS = 16, PAGE_INTS = 1024 };

typedef struct {
    sort_buffers buffers;
    int64_t count, share;
    int shift, digits;
    int32_t *places; /* per share and digit */
} radix_pass;

static void count_digits(void *state, int64_t begin, int64_t end, int thread) {
    const radix_pass pass = *(const radix_pass *)state;
    int32_t *counts = pass.places + begin / pass.share * pass.digits;
    (void)thread;
    /* All threads will write all over the spare arrays, and would all clear each fresh page. */
    for (int64_t i = begin; i < end; i += PAGE_INTS)
        pass.buffers.spare_keys.at[i] = pass.buffers.spare_values.at[i] = 0;
    for (int digit = 0; digit < pass.digits; digit++)
        counts[digit] = 0;
    for (int64_t i = begin; i < end; i++)
        counts[(pass.buffers.keys.at[i] >> pass.shift) & (pass.digits - 1)]++;
}

static void move_pairs(void *state, int64_t begin, int64_t end, int thread) {
    const radix_pass pass = *(const radix_pass *)state;
    int32_t *places = pass.places + begin / pass.share * pass.digits;
    (void)thread;
    for (int64_t i = begin; i < end; i++) {
        const int32_t key = pass.buffers.keys.at[i];
        const int64_t place = places[(key >> pass.shift) & (pass.digits - 1)]++;
        /* There are too many streams for the processor to foresee. */
        __builtin_prefetch(pass.buffers.spare_keys.at + smaller(place + LINE_INTS, pass.count), 1);
        __builtin_prefetch(pass.buffers.spare_values.at + smaller(place + LINE_INTS, pass.count), 1);
        pass.buffers.spare_keys.at[place] = key;
        pass.buffers.spare_values.at[place] = pass.buffers.values.at[i];
    }
}

void cpu_sort_pairs(engine *self, sort_buffers *buffers, int64_t count, int bits) {
    const int digit_bits = (int)divide_up(bits, divide_up(bits, MAX_DIGIT_BITS));
    radix_pass pass = {.count = count,
                       .share =
                           divide_up(count, larger(cpu_shares(self, count), cpu_ranges(self, count / 8))),
                       .digits = 1 << digit_bits};
    const int64_t shares = divide_up(count, pass.share);
    pass.places = host_array(self, shares * pass.digits, sizeof *pass.places);
    for (; pass.places && pass.shift < bits; pass.shift += digit_bits) {
        pass.buffers = *buffers;
        cpu_loop(self, count, pass.share, count_digits, &pass);
        counts_to_places(pass.places, shares, pass.digits);
        cpu_loop(self, count, pass.share, move_pairs, &pass);
        *buffers = (sort_buffers){buffers->spare_keys, buffers->spare_values, buffers->keys, buffers->values};
    }
    free(pass.places);
}

typedef struct {
    int32_t *values, *totals;
    int64_t share;
} running_sum;

static void total_share(void *state, int64_t begin, int64_t end, int thread) {
    const running_sum *sum = state;
    int32_t total = 0;
    (void)thread;
    for (int64_t i = begin; i < end; i++)
        total += sum->values[i];
    sum->totals[begin / sum->share] = total;
}

static void sum_in_place(int32_t *values, int64_t count, int32_t total) {
    for (int64_t i = 0; i < count; i++) {
        const int32_t value = values[i];
        values[i] = total;
        total += value;
    }
}

static void sum_share(void *state, int64_t begin, int64_t end, int thread) {
    const running_sum *sum = state;
    (void)thread;
    sum_in_place(sum->values + begin, end - begin, sum->totals[begin / sum->share]);
}

void cpu_exclusive_sum(engine *self, ints values, int64_t count) {
    const int shares = cpu_shares(self, count / 4);
    running_sum sum = {values.at, host_array(self, shares, sizeof(int32_t)), divide_up(count, shares)};
    if (!sum.totals)
        return;
    cpu_loop(self, count, sum.share, total_share, &sum);
    sum_in_place(sum.totals, shares, 0);
    cpu_loop(self, count, sum.share, sum_share, &sum);
    free(sum.totals);
}
