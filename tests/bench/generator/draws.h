/* Random numbers that any thread can draw again. */
#ifndef FEREG_BENCH_DRAWS_H
#define FEREG_BENCH_DRAWS_H

#include "base/numbers.h"
#include "workload.h"

#include <math.h>

/* Independent sequences of random numbers. */
typedef enum { OF_ROW, OF_ID1, OF_ID2, OF_YEAR, OF_CAREER, OF_SHUFFLE, OF_PAIR, OF_SIZE } stream_kind;
typedef struct {
    uint64_t state;
} stream;

static inline stream open_stream(const workload *panel, stream_kind kind, int64_t index) {
    return (stream){mix_bits(mix_bits(panel->seed * 8 + kind) + (uint64_t)index)};
}

static inline uint64_t draw_bits(stream *random) {
    return mix_bits(random->state += 0x9e3779b97f4a7c15ULL);
}

static inline double draw_fraction(stream *random) {
    return (double)(int64_t)(draw_bits(random) >> 11) * 0x1p-53;
}

static inline int64_t draw_below(stream *random, int64_t count) {
    return (int64_t)(draw_fraction(random) * (double)count);
}

/* Mean 0 and variance 1. A sum of three uniforms is bell-shaped enough, and costs no logarithm. */
static inline double draw_noise(stream *random) {
    uint64_t bits = draw_bits(random), mask = (1 << 21) - 1;
    int64_t sum = (int64_t)((bits & mask) + (bits >> 21 & mask) + (bits >> 42 & mask));
    return 2 * (double)sum / (double)mask - 3;
}

static inline double draw_exponential(stream *random) {
    return -log1p(-draw_fraction(random));
}

static inline double draw_normal(stream *random) {
    double radius = sqrt(2 * draw_exponential(random));
    return radius * cos(2 * M_PI * draw_fraction(random));
}

/* Poisson, or its normal approximation for a large mean. */
static inline int64_t draw_count(stream *random, double mean) {
    if (mean > 50)
        return larger(llround(mean + sqrt(mean) * draw_normal(random)), 0);
    double product = draw_fraction(random), least = exp(-mean);
    int64_t count = 0;
    for (; product > least; count++)
        product *= draw_fraction(random);
    return count;
}

static inline double effect_of(const workload *panel, stream_kind kind, int64_t level) {
    stream random = open_stream(panel, kind, level);
    return draw_noise(&random);
}

#endif
