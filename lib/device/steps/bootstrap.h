/* The bootstrap's weights, and its draws over many clusters; methods/resampling/responses.c has the maths. */
#ifndef FEREG_DEVICE_STEPS_BOOTSTRAP_H
#define FEREG_DEVICE_STEPS_BOOTSTRAP_H

#include "device/steps/leverage.h"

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

/* ---- Once for each coefficient ---- */

/* The product of each cluster's first entries with a direction. */
typedef struct {
    sparse_sums part;
    doubles direction;
    int count;
    doubles out;
} sum_along_direction_step;

STEP(sum_along_direction) {
    double sum = 0;
    for (int k = 0; k < s->count; k++)
        sum += s->direction.at[k] * s->part.values.at[s->part.start.at[i] + k];
    s->out.at[i] = sum;
}

/* Into a matrix of zeros with a row for each cluster. */
typedef struct {
    sparse_sums part;
    doubles out;
} expand_sums_step;

STEP(expand_sums) {
    s->out.at[(int64_t)s->part.cluster.at[i] * s->part.width + s->part.column.at[i]] = s->part.values.at[i];
}

/* A *tile* holds both parts' sums in one cluster, for this many neighbouring columns. The tiles that have any
 * entry are listed by their columns and then by cluster. */
enum { TILE_COLUMNS = 16, TILE_SIZE = PARTS * TILE_COLUMNS };

typedef struct {
    ints column, place;
} place_in_tiles_step;

STEP(place_in_tiles) {
    s->place.at[i] = s->column.at[i] / TILE_COLUMNS;
}

typedef struct {
    sparse_sums parts[PARTS];
    doubles on_influence[PARTS];

    int64_t tile_count;
    ints tile_of_entry, place_of_tile, cluster_of_tile;
    doubles tiles;

    weight_generator weights;
    doubles values;   /* each cluster's, as 64 bits; absent if that is its number */
    int first, count; /* of the draws */

    accumulator weighted; /* the sums over clusters of weight times entry: by column, part and draw */
    doubles solved;       /* those times C */
    accumulator sums;     /* DRAW_SUMS for each draw */
} low_rank_draws;

typedef low_rank_draws fill_tiles_step, weigh_tiles_step, sum_drawn_scores_step;

STEP(fill_tiles) {
    double *tile = s->tiles.at + (int64_t)s->tile_of_entry.at[i] * TILE_SIZE;
    for (int part = 0; part < PARTS; part++)
        tile[part * TILE_COLUMNS + s->parts[part].column.at[i] % TILE_COLUMNS] = s->parts[part].values.at[i];
}

/* ---- For each draw. An item takes a range of tiles or of clusters, and keeps its sums in registers. Its
 * neighbours differ from it in the draws alone, so they read the same entries. ---- */

enum { ITEM_RANGE = 256, DRAWS_PER_ITEM = STEP_LANES > 1 ? 1 : 16 };

/* Arithmetic bounds these loops, so an x86 takes four sums at once, with fused multiply-adds. */
#if defined(VECTORISED) && defined(__x86_64__) && !defined(__clang__)
typedef double double_pack __attribute__((vector_size(4 * sizeof(double)), aligned(8), may_alias));
#define PACKED_FUNCTION CLONED_FOR("fma") __attribute__((optimize("fp-contract=fast"))) static inline
enum { PACK = 4 };
#else
typedef double double_pack;
#define PACKED_FUNCTION STEP_FUNCTION
enum { PACK = 1 };
#endif

enum { TILE_PACKS = TILE_SIZE / PACK, DRAW_PACKS = DRAWS_PER_ITEM / PACK };

STEP_FUNCTION double drawn_weight(const low_rank_draws *s, int draw, int64_t cluster) {
    uint64_t value = (uint64_t)cluster;
    if (s->values.at)
        memcpy(&value, s->values.at + cluster, sizeof value);
    return s->weights.points[random_point(&s->weights, s->first + draw, value)];
}

/* Takes the tiles from `next` on that have the same place, and gives the first that it has not taken. */
PACKED_FUNCTION int64_t weigh_one_place(const low_rank_draws *s, int64_t next, int64_t end, int draw,
                                        double_pack *out) {
    double_pack sums[TILE_PACKS] = {0};
    for (const int32_t place = s->place_of_tile.at[next]; next < end && s->place_of_tile.at[next] == place;
         next++) {
        const double weight = drawn_weight(s, draw, s->cluster_of_tile.at[next]);
        const double_pack *tile = (const double_pack *)(s->tiles.at + next * TILE_SIZE);
        for (int k = 0; k < TILE_PACKS; k++)
            sums[k] += weight * tile[k];
    }
    for (int k = 0; k < TILE_PACKS; k++)
        out[k] = sums[k];
    return next;
}

/* The sums have room for whole tiles. */
STEP(weigh_tiles) {
    const int64_t end = smaller((i + 1) * ITEM_RANGE, s->tile_count);
    for (int64_t next = i * ITEM_RANGE; next < end;) {
        const int64_t first_column = (int64_t)s->place_of_tile.at[next] * TILE_COLUMNS;
        double found[TILE_SIZE];
        next = weigh_one_place(s, next, end, j, (double_pack *)found);
        for (int k = 0; k < TILE_SIZE; k++)
            accumulate(s->weighted,
                       ((first_column + k % TILE_COLUMNS) * PARTS + k / TILE_COLUMNS) * s->count + j,
                       found[k], worker);
    }
}

/* Adds to the sums of DRAWS_PER_ITEM draws. */
STEP_FUNCTION void add_cluster_scores(const low_rank_draws *s, int64_t cluster, int first,
                                      double_pack (*sums)[DRAW_PACKS]) {
    const sparse_sums *influence = &s->parts[INFLUENCE_PART];
    double_pack fitted[PARTS][DRAW_PACKS] = {0};
    for (int32_t entry = influence->start.at[cluster], end = influence->start.at[cluster + 1]; entry < end;
         entry++) {
        const double *solved = s->solved.at + (int64_t)influence->column.at[entry] * PARTS * s->count + first;
        for (int64_t part = 0; part < PARTS; part++)
            for (int k = 0; k < DRAW_PACKS; k++)
                fitted[part][k] +=
                    influence->values.at[entry] * ((const double_pack *)(solved + part * s->count))[k];
    }
    double weights[DRAWS_PER_ITEM];
    for (int k = 0; k < DRAWS_PER_ITEM; k++)
        weights[k] = drawn_weight(s, first + k, cluster);
    for (int k = 0; k < DRAW_PACKS; k++) {
        double_pack scores[PARTS];
        for (int part = 0; part < PARTS; part++) {
            const double_pack own = ((const double_pack *)weights)[k] * s->on_influence[part].at[cluster];
            sums[part][k] += own;
            scores[part] = own - fitted[part][k];
        }
        sums[FIRST_SCORE_PRODUCT][k] += scores[RESIDUAL_PART] * scores[RESIDUAL_PART];
        sums[FIRST_SCORE_PRODUCT + 1][k] += scores[RESIDUAL_PART] * scores[INFLUENCE_PART];
        sums[FIRST_SCORE_PRODUCT + 2][k] += scores[INFLUENCE_PART] * scores[INFLUENCE_PART];
    }
}

PACKED_FUNCTION void sum_scores_of_range(const low_rank_draws *s, int64_t begin, int first, int worker) {
    double_pack sums[DRAW_SUMS][DRAW_PACKS] = {0};
    for (int64_t cluster = begin; cluster < smaller(begin + ITEM_RANGE, s->parts->clusters); cluster++)
        add_cluster_scores(s, cluster, first, sums);
    for (int k = 0; k < DRAW_SUMS; k++)
        for (int draw = 0; draw < DRAWS_PER_ITEM; draw++)
            accumulate(s->sums, (int64_t)(first + draw) * DRAW_SUMS + k, ((const double *)sums[k])[draw],
                       worker);
}

/* The width is the number of draws, and an item whose draw is not the first of DRAWS_PER_ITEM has no work. */
STEP(sum_drawn_scores) {
    if (j % DRAWS_PER_ITEM == 0)
        sum_scores_of_range(s, i * ITEM_RANGE, j, worker);
}

#define FOR_EACH_BOOTSTRAP_STEP(X)                                                                           \
    X(sum_along_direction, 2)                                                                                \
    X(expand_sums, 1) X(place_in_tiles, 1) X(fill_tiles, 2) X(weigh_tiles, 1024) X(sum_drawn_scores, 1024)

#endif
