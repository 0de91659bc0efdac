#include "workload.h"

#include "base/numbers.h"

#include <math.h>

enum { YEARS = 10, REGIONS = 50 };
static const double MOVE_RATE = 0.02, SHARE_LEAVING_REGION = 0.05, SKEWED_SHARE = 0.1;

/* Independent sequences of random numbers. */
typedef enum { OF_ROW, OF_ID1, OF_ID2, OF_YEAR, OF_CAREER, OF_SHUFFLE } stream_kind;
typedef struct {
    uint64_t state;
} stream;

static stream open_stream(const workload *panel, stream_kind kind, int64_t index) {
    return (stream){mix_bits(mix_bits(panel->seed * 8 + kind) + (uint64_t)index)};
}

static uint64_t draw_bits(stream *random) {
    return mix_bits(random->state += 0x9e3779b97f4a7c15ULL);
}

static double draw_fraction(stream *random) {
    return (double)(int64_t)(draw_bits(random) >> 11) * 0x1p-53;
}

static int64_t draw_below(stream *random, int64_t count) {
    return (int64_t)(draw_fraction(random) * (double)count);
}

/* Mean 0 and variance 1. A sum of three uniforms is bell-shaped enough, and costs no logarithm. */
static double draw_noise(stream *random) {
    uint64_t bits = draw_bits(random), mask = (1 << 21) - 1;
    int64_t sum = (int64_t)((bits & mask) + (bits >> 21 & mask) + (bits >> 42 & mask));
    return 2 * (double)sum / (double)mask - 3;
}

static double effect_of(const workload *panel, stream_kind kind, int64_t level) {
    stream random = open_stream(panel, kind, level);
    return draw_noise(&random);
}

/* Applies a bijection of the next power of two until the result is a row's number again. */
static int64_t shuffle(const workload *panel, int64_t position) {
    int bits = 64 - __builtin_clzll((uint64_t)panel->rows);
    uint64_t mask = (1ULL << bits) - 1, row = (uint64_t)position;
    do {
        stream keys = open_stream(panel, OF_SHUFFLE, 0);
        for (int round = 0; round < 3; round++) {
            uint64_t key = draw_bits(&keys);
            row = (row * (key | 1) + (key >> 32)) & mask;
            row ^= row >> (bits + 1) / 2;
        }
    } while (row >= (uint64_t)panel->rows);
    return (int64_t)row;
}

static int64_t firm_count(const workload *panel) {
    if (panel->firms)
        return panel->firms;
    return panel->kind == EASY ? 100 : larger(panel->rows / (panel->kind == AKM ? 100 : 230), 1);
}

/* Replays a worker's moves between regions on a ring. A log-uniform rank has probability about 1 / rank. */
static int64_t employer(const workload *panel, int64_t worker, int64_t year) {
    stream career = open_stream(panel, OF_CAREER, worker);
    int64_t region = draw_below(&career, REGIONS);
    double standing = draw_fraction(&career);
    for (int64_t past = 0; past < year; past++) {
        if (draw_fraction(&career) >= MOVE_RATE)
            continue;
        standing = draw_fraction(&career);
        if (draw_fraction(&career) < SHARE_LEAVING_REGION)
            region = (region + (draw_below(&career, 2) ? 1 : REGIONS - 1)) % REGIONS;
    }
    int64_t per_region = larger(firm_count(panel) / REGIONS, 1);
    int64_t rank = smaller((int64_t)pow((double)per_region + 1, standing), per_region);
    return region * per_region + rank - 1;
}

static void assign_levels(const workload *panel, int64_t number, stream *random, panel_row *row) {
    row->id1 = has_years(panel) ? number / YEARS : draw_below(random, larger(panel->rows / 100, 1));
    row->year = has_years(panel) ? number % YEARS : 0;
    if (panel->kind == AKM)
        row->id2 = employer(panel, row->id1, row->year);
    else
        row->id2 = panel->kind == CHAIN ? number % firm_count(panel) : draw_below(random, firm_count(panel));
    if (panel->skewed && draw_fraction(random) < SKEWED_SHARE)
        row->id2 = 0;
}

void make_row(const workload *panel, int64_t position, panel_row *row) {
    int64_t number = panel->shuffled ? shuffle(panel, position) : position;
    stream random = open_stream(panel, OF_ROW, number);
    assign_levels(panel, number, &random, row);

    double effects = effect_of(panel, OF_ID1, row->id1) + effect_of(panel, OF_ID2, row->id2);
    double mean = effects + (has_years(panel) ? effect_of(panel, OF_YEAR, row->year) : 0);
    for (int j = 0; j < panel->regressors; j++) {
        row->x[j] = effects / 2 + draw_noise(&random);
        mean += row->x[j] / (j + 1);
    }
    row->z = row->x[0] + draw_noise(&random);
    for (int j = 0; j < panel->outcomes; j++)
        row->y[j] = mean + draw_noise(&random);
}
