/* Random draws, and steps that treat each cluster's rows apart. */
#ifndef FEREG_DEVICE_STEPS_RESAMPLING_H
#define FEREG_DEVICE_STEPS_RESAMPLING_H

#include "device/steps/step.h"

/* The nth number of a stream of SplitMix64. */
PORTABLE uint64_t random_bits(uint64_t key, uint64_t n) {
    return mix_bits(key + n * 0x9e3779b97f4a7c15ULL);
}

/* Each row's value, which is 1 if `values` is absent, times its cluster's factor. */
typedef struct {
    doubles values, factors;
    ints cluster;
    doubles out;
} scale_by_cluster_step;

STEP(scale_by_cluster) {
    s->out.at[i] = at_or_one(s->values, i) * s->factors.at[s->cluster.at[i]];
}

/* The weights, which are 1 if they are absent, but 0 in one cluster. */
typedef struct {
    doubles weights;
    ints cluster;
    int32_t left_out;
    doubles out;
} leave_out_cluster_step;

STEP(leave_out_cluster) {
    s->out.at[i] = s->cluster.at[i] == s->left_out ? 0 : at_or_one(s->weights, i);
}

/* ---- The bootstrap over many clusters; methods/resampling/responses.c has the maths ---- */

enum { MOST_POINTS = 6 };

/* A weight is one of the points, each as likely as the others. */
typedef struct {
    uint64_t key;
    int point_count;
    double points[MOST_POINTS];
} weight_generator;

/* The low half of a cluster's value goes into the generator's counter, and the high half into its key. */
PORTABLE int random_point(const weight_generator *from, int draw, uint64_t value) {
    const uint64_t key = value >> 32 ? mix_bits(from->key + (value >> 32)) : from->key;
    const uint64_t bits = random_bits(key, (uint64_t)draw << 32 | (uint32_t)(value + 1));
    return (int)((bits >> 32) * (uint64_t)from->point_count >> 32);
}

enum { RESIDUAL_PART, INFLUENCE_PART, PARTS };

/* What a draw's statistic is made from: each part's estimate, and then the products of the scores: e with e,
 * e with a, and a with a. */
enum { FIRST_SCORE_PRODUCT = PARTS, DRAW_SUMS = PARTS + 3 };

/* An item is one draw in a range of clusters. It keeps a tile of sums for each part in registers.
 * Neighbouring items differ in the draw alone, so they read the same coordinates. */
enum { DRAW_TILE = 16, CLUSTERS_PER_ITEM = 256 };

/* Arithmetic bounds these loops, so an x86 takes four sums at once, with fused multiply-adds. */
#if defined(VECTORISED) && defined(__x86_64__) && !defined(__clang__)
typedef double packed_sums __attribute__((vector_size(4 * sizeof(double)), aligned(8), may_alias));
#define TILE_FUNCTION CLONED_FOR("fma") __attribute__((optimize("fp-contract=fast"))) static inline
#else
typedef double packed_sums;
#define TILE_FUNCTION STEP_FUNCTION
#endif

enum { PACKS = DRAW_TILE * sizeof(double) / sizeof(packed_sums) };

typedef struct {
    packed_sums packs[PACKS];
} sum_tile;

STEP_FUNCTION void add_to_tile(sum_tile *sums, double factor, const double *values) {
    for (int k = 0; k < PACKS; k++)
        sums->packs[k] += factor * ((const packed_sums *)values)[k];
}

STEP_FUNCTION void store_tiles(const sum_tile *sums, double *values) {
    for (int k = 0; k < PARTS * PACKS; k++)
        ((packed_sums *)values)[k] = sums[k / PACKS].packs[k % PACKS];
}

typedef struct {
    int64_t clusters;
    int rank;
    doubles coordinates[PARTS]; /* a row for each of the rank, and then DRAW_TILE spare entries */
    doubles on_influence[PARTS];
    doubles tiles; /* the coordinates again: by tile of rows, cluster, part, and row in the tile */

    weight_generator weights;
    doubles values;   /* each cluster's, as 64 bits; absent if that is its number */
    int first, count; /* of the draws */

    accumulator weighted; /* the coordinates' sums: by row, part and draw */
    accumulator sums;     /* DRAW_SUMS for each draw */
} low_rank_draws;

typedef low_rank_draws tile_coordinates_step, weigh_coordinates_step, sum_drawn_scores_step;

STEP(tile_coordinates) {
    double *tile = s->tiles.at + (j / DRAW_TILE * s->clusters + i) * PARTS * DRAW_TILE;
    for (int part = 0; part < PARTS; part++)
        tile[part * DRAW_TILE + j % DRAW_TILE] = s->coordinates[part].at[j * s->clusters + i];
}

STEP_FUNCTION double drawn_weight(const low_rank_draws *s, int draw, int64_t cluster) {
    uint64_t value = (uint64_t)cluster;
    if (s->values.at)
        memcpy(&value, s->values.at + cluster, sizeof value);
    return s->weights.points[random_point(&s->weights, s->first + draw, value)];
}

TILE_FUNCTION void weigh_tile(const low_rank_draws *s, int64_t tile, int64_t begin, int draw,
                              double *weighted) {
    sum_tile sums[PARTS] = {0};
    for (int64_t g = begin; g < smaller(begin + CLUSTERS_PER_ITEM, s->clusters); g++) {
        const double weight = drawn_weight(s, draw, g);
        const double *own = s->tiles.at + (tile * s->clusters + g) * PARTS * DRAW_TILE;
        for (int64_t part = 0; part < PARTS; part++)
            add_to_tile(&sums[part], weight, own + part * DRAW_TILE);
    }
    store_tiles(sums, weighted);
}

/* Item i is a range of clusters and a tile of rows. */
STEP(weigh_coordinates) {
    const int64_t tiles = divide_up(s->rank, DRAW_TILE), tile = i % tiles;
    double found[PARTS * DRAW_TILE];
    weigh_tile(s, tile, i / tiles * CLUSTERS_PER_ITEM, j, found);
    for (int k = 0; k < PARTS * DRAW_TILE; k++) {
        const int64_t row = tile * DRAW_TILE + k % DRAW_TILE;
        if (row < s->rank)
            accumulate(s->weighted, (row * PARTS + k / DRAW_TILE) * s->count + j, found[k], worker);
    }
}

/* What the refit of draw j takes from the scores of a tile of clusters. */
TILE_FUNCTION void find_fitted_scores(const low_rank_draws *s, int64_t first, int j, double *fitted) {
    sum_tile sums[PARTS] = {0};
    for (int64_t row = 0; row < s->rank; row++) {
        const double *influence = s->coordinates[INFLUENCE_PART].at + row * s->clusters + first;
        for (int part = 0; part < PARTS; part++)
            add_to_tile(&sums[part], s->weighted.sums.at[(row * PARTS + part) * s->count + j], influence);
    }
    store_tiles(sums, fitted);
}

/* Item i is a range of clusters. */
STEP(sum_drawn_scores) {
    const int64_t begin = i * CLUSTERS_PER_ITEM, end = smaller(begin + CLUSTERS_PER_ITEM, s->clusters);
    double sums[DRAW_SUMS] = {0};
    for (int64_t first = begin; first < end; first += DRAW_TILE) {
        double fitted[PARTS * DRAW_TILE];
        find_fitted_scores(s, first, j, fitted);
        for (int g = 0; g < DRAW_TILE; g++) {
            if (first + g >= end)
                continue;
            const double weight = drawn_weight(s, j, first + g);
            double scores[PARTS];
            for (int part = 0; part < PARTS; part++) {
                const double own = weight * s->on_influence[part].at[first + g];
                sums[part] += own;
                scores[part] = own - fitted[part * DRAW_TILE + g];
            }
            sums[FIRST_SCORE_PRODUCT] += scores[RESIDUAL_PART] * scores[RESIDUAL_PART];
            sums[FIRST_SCORE_PRODUCT + 1] += scores[RESIDUAL_PART] * scores[INFLUENCE_PART];
            sums[FIRST_SCORE_PRODUCT + 2] += scores[INFLUENCE_PART] * scores[INFLUENCE_PART];
        }
    }
    for (int k = 0; k < DRAW_SUMS; k++)
        accumulate(s->sums, (int64_t)j * DRAW_SUMS + k, sums[k], worker);
}

/* ---- Random permutations, in which each item's place is found without the others' ---- */

enum { MOST_SHUFFLED_IN_TURN = 64, FEISTEL_ROUNDS = 8 };

/* Each round waits for the one before, so a CPU takes several items through them together. */
enum { ROTATED_TOGETHER = STEP_LANES > 1 ? 1 : 16 };

STEP_FUNCTION uint32_t random_below(uint64_t key, uint64_t n, uint32_t bound) {
    return (uint32_t)((random_bits(key, n) >> 32) * bound >> 32);
}

/* Follows one item through Fisher and Yates's shuffle, which exchanges each place in turn with a random one
 * up to it. All orders are equally likely. */
STEP_FUNCTION uint32_t place_after_exchanges(uint64_t key, uint32_t item, uint32_t count) {
    uint32_t place = random_below(key, item, item + 1);
    for (uint32_t later = item + 1; later < count; later++)
        place = random_below(key, later, later + 1) == place ? later : place;
    return place;
}

/* A Feistel network on the cells of a square. Each round rotates every column by a random amount of its own,
 * and transposes the square. */
STEP_FUNCTION void rotate_cells(uint64_t key, uint32_t side, uint32_t *rows, uint32_t *columns, int count) {
    for (uint64_t round = 0; round < FEISTEL_ROUNDS; round++) {
        for (int i = 0; i < count; i++) {
            const uint32_t moved = rows[i] + random_below(key, round << 32 | columns[i], side);
            rows[i] = columns[i];
            columns[i] = moved < side ? moved : moved - side;
        }
    }
}

/* An item that lands in one of the square's spare cells goes through the network again (Black and Rogaway,
 * 2002, Ciphers with arbitrary finite domains). */
STEP_FUNCTION void deal_by_rotations(uint64_t key, uint32_t begin, uint32_t end, uint32_t count,
                                     const int32_t *values, int32_t *dealt) {
    const uint32_t side = (uint32_t)sqrt((double)count - 1) + 1;
    for (uint32_t first = begin; first < end; first += ROTATED_TOGETHER) {
        uint32_t rows[ROTATED_TOGETHER], columns[ROTATED_TOGETHER];
        for (uint32_t i = 0; i < ROTATED_TOGETHER; i++) {
            rows[i] = (first + i) / side;
            columns[i] = (first + i) % side;
        }
        rotate_cells(key, side, rows, columns, ROTATED_TOGETHER);
        for (uint32_t i = 0; i < ROTATED_TOGETHER && first + i < end; i++) {
            while (rows[i] * side + columns[i] >= count)
                rotate_cells(key, side, rows + i, columns + i, 1);
            dealt[first + i] = values[rows[i] * side + columns[i]];
        }
    }
}

/* Gives the units from `begin` to `end` their values in the assignment with this key. The units are in the
 * order of their strata. */
STEP_FUNCTION void deal_units(uint64_t key, int64_t begin, int64_t end, const int32_t *stratum,
                              const int32_t *stratum_start, const int32_t *values, int32_t *dealt) {
    while (begin < end) {
        const int32_t first = stratum_start[stratum[begin]], next = stratum_start[stratum[begin] + 1];
        const uint32_t count = (uint32_t)(next - first), from = (uint32_t)(begin - first),
                       to = (uint32_t)(smaller(end, next) - first);
        const uint64_t own_key = random_bits(key, (uint64_t)first);
        if (count > MOST_SHUFFLED_IN_TURN)
            deal_by_rotations(own_key, from, to, count, values + first, dealt + first);
        else
            for (uint32_t item = from; item < to; item++)
                dealt[(int64_t)first + item] =
                    values[(int64_t)first + place_after_exchanges(own_key, item, count)];
        begin = next;
    }
}

typedef struct {
    ints value, stratum, stratum_start;
    uint64_t key;
    ints dealt;
} deal_values_step;

STEP_OVER_RANGE(deal_values) {
    deal_units(s->key, begin, end, s->stratum.at, s->stratum_start.at, s->value.at, s->dealt.at);
}

/* A regressor under the units' values, from its value_table, which is in the problem's order of rows. */
typedef struct {
    ints order, unit, value;
    doubles of_value, of_row;
    int64_t stride;
    doubles out;
} look_up_dealt_step;

STEP(look_up_dealt) {
    const int32_t value = s->value.at[s->unit.at[i]];
    s->out.at[i] =
        at_or_one(s->of_value, value) * at_or_one(s->of_row, value * s->stride + source_row(s->order, i));
}

#define FOR_EACH_RESAMPLING_STEP(X)                                                                          \
    X(scale_by_cluster, 1)                                                                                   \
    X(leave_out_cluster, 1)                                                                                  \
    X(tile_coordinates, 2)                                                                                   \
    X(weigh_coordinates, 1024) X(sum_drawn_scores, 1024) X(deal_values, 16) X(look_up_dealt, 2)

#endif
