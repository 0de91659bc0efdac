/* Steps that build the matrix of a sweep: its thread tiles, its slopes and the diagonal of A'A. */
#ifndef FEREG_DEVICE_STEPS_ABSORBED_TERMS_H
#define FEREG_DEVICE_STEPS_ABSORBED_TERMS_H

#include "device/steps/step.h"
#include "device/sweep.h"

typedef struct {
    ints group, group_start;
    records thread_tiles;
    int64_t rows;
} describe_thread_tiles_step;

STEP(describe_thread_tiles) {
    const int64_t first = i * THREAD_TILE, last = smaller(first + THREAD_TILE, s->rows) - 1;
    unsigned heads = 0;
    for (int64_t row = first; row <= last; row++)
        heads |= (unsigned)(row == 0 || s->group.at[row] != s->group.at[row - 1]) << (row - first);
    const int64_t back = i - s->group_start.at[s->group.at[first]] / THREAD_TILE;
    const int64_t ahead = (s->group_start.at[s->group.at[last] + 1] - 1) / THREAD_TILE - i;
    const thread_tile_groups thread_tile = {s->group.at[first], (uint8_t)heads,
                                            (unsigned)smaller(back, FAR_THREAD_TILES) & FAR_THREAD_TILES,
                                            (unsigned)smaller(ahead, FAR_THREAD_TILES) & FAR_THREAD_TILES};
    ((thread_tile_groups *)s->thread_tiles.at)[i] = thread_tile;
}

/* Leaves one more than the problem's number of some row of each level, in zeros. */
typedef struct {
    ints level, order, found;
} find_examples_step;

STEP(find_examples) {
    int32_t *found = &s->found.at[s->level.at[i]];
    if (RACY_READ(found) == 0)
        RACY_WRITE(found, (int32_t)source_row(s->order, i) + 1);
}

/* `roots` may be `weights`. */
typedef struct {
    doubles weights, roots;
    double unit;
} take_roots_step;

STEP(take_roots) {
    s->roots.at[i] = sqrt(s->weights.at[i] / s->unit);
}

typedef struct {
    doubles roots, weights;
    double unit;
} restore_weights_step;

STEP(restore_weights) {
    s->weights.at[i] = s->roots.at[i] * s->roots.at[i] * s->unit;
}

/* `means` may be absent, and `out` may be `variable`. */
typedef struct {
    ints level;
    doubles means, variable, root_weight, out;
} centre_and_weigh_step;

STEP(centre_and_weigh) {
    const double mean = s->means.at ? s->means.at[s->level.at[i]] : 0;
    s->out.at[i] = (s->variable.at[i] - mean) * at_or_one(s->root_weight, i);
}

/* Turns a level's product with a term into its coefficient on the term, and adds that to `total`. */
typedef struct {
    doubles products, inverse_norm, total;
} take_coefficients_step;

STEP(take_coefficients) {
    s->products.at[i] *= s->inverse_norm.at[i];
    s->total.at[i] += s->products.at[i];
}

/* Turns a level's coefficient on an orthogonalised slope into those on the slope's variable and on the
 * `earlier` terms, which precede it in `coefficients`. */
typedef struct {
    doubles coefficients, scale, on_earlier;
    int64_t levels;
    int earlier;
} unmix_slope_step;

STEP(unmix_slope) {
    const double slope = s->coefficients.at[s->earlier * s->levels + i] *= s->scale.at[i];
    for (int which = 0; which < s->earlier; which++)
        s->coefficients.at[which * s->levels + i] -= slope * s->on_earlier.at[which * s->levels + i];
}

/* A slope with less than this share of its squares left in a level has only rounding there. */
#define SLOPE_NOISE_SHARE 1e-22

/* Gives each level the scale that makes the slope's norm 1, or 0 where nothing is left of it. */
typedef struct {
    doubles raw_squares, squares, scale, inverse_norm;
    ints varies;
} judge_slope_step;

STEP(judge_slope) {
    const bool varies = s->squares.at[i] > SLOPE_NOISE_SHARE * s->raw_squares.at[i];
    s->varies.at[i] = varies;
    s->scale.at[i] = varies ? 1 / sqrt(s->squares.at[i]) : 0;
    s->inverse_norm.at[i] = varies;
}

/* ---- Spells: runs of one level within one group, cut short in long groups ---- */

enum { LONGEST_SPELL = 256 };

STEP_FUNCTION bool begins_spell(ints group, ints level, int64_t row) {
    if (row == 0 || level.at[row] != level.at[row - 1] || group.at[row] != group.at[row - 1])
        return true;
    return row % LONGEST_SPELL == 0 && group.at[row - LONGEST_SPELL] == group.at[row];
}

STEP_FUNCTION int64_t spell_end(ints group, ints level, int64_t row, int64_t rows) {
    do
        row++;
    while (row < rows && !begins_spell(group, level, row));
    return row;
}

/* What M leaves of each spell's squares. Taking spells apart can only overstate a level's diagonal, which
 * costs a little speed and no accuracy. */
typedef struct {
    int64_t rows;
    ints group;
    int major_count;
    major_term major[MAX_TERMS];
    minor_term term;
    accumulator diagonal;
    double least_share; /* of the squares */
    double noise;       /* what a spell may leave by its multipliers' own rounding */
} sum_diagonal_step;

#define SPELL_NOISE_SHARE 1e-13

/* Gives the end of the spell that begins at `first`. */
STEP_FUNCTION int64_t add_spell(const sum_diagonal_step *s, int64_t first, int worker) {
    const int64_t end = spell_end(s->group, s->term.level, first, s->rows);
    const int32_t group = s->group.at[first];
    const doubles multiplier = s->term.multiplier;
    double squares = multiplier.at ? multiplier.at[first] * multiplier.at[first] : (double)(end - first);
    for (int64_t row = first + 1; multiplier.at && row < end; row++)
        squares += multiplier.at[row] * multiplier.at[row];
    const bool shares_first = s->major[0].multiplier.at == multiplier.at; /* as intercepts do */
    double left = shares_first ? squares - squares * squares * s->major[0].inverse_norm.at[group] : squares;
    for (int which = shares_first; which < s->major_count; which++) {
        double product = 0;
        for (int64_t row = first; row < end; row++)
            product += at_or_one(multiplier, row) * at_or_one(s->major[which].multiplier, row);
        left -= product * product * s->major[which].inverse_norm.at[group];
    }
    if (left < s->least_share * squares)
        left = s->least_share * squares;
    if (left > SPELL_NOISE_SHARE * squares + s->noise)
        accumulate(s->diagonal, s->term.level.at[first], left, worker);
    return end;
}

/* The same without weights or slopes. */
STEP_FUNCTION int64_t add_plain_spell(const sum_diagonal_step *s, int64_t first, int worker) {
    const int64_t end = spell_end(s->group, s->term.level, first, s->rows);
    const double rows = (double)(end - first),
                 share = 1 - rows * s->major[0].inverse_norm.at[s->group.at[first]];
    if (share > SPELL_NOISE_SHARE)
        accumulate(s->diagonal, s->term.level.at[first], rows * share, worker);
    return end;
}

STEP_OVER_RANGE(sum_diagonal) {
    int64_t row = begin;
    while (row < end && !begins_spell(s->group, s->term.level, row))
        row++;
    const bool is_plain =
        !s->term.multiplier.at && s->major_count == 1 && !s->major[0].multiplier.at && s->least_share == 0;
    while (row < end && is_plain)
        row = add_plain_spell(s, row, worker);
    while (row < end)
        row = add_spell(s, row, worker);
}

#define FOR_EACH_ABSORBED_TERM_STEP(X)                                                                       \
    X(describe_thread_tiles, 8)                                                                              \
    X(find_examples, 1)                                                                                      \
    X(take_roots, 1)                                                                                         \
    X(restore_weights, 1)                                                                                    \
    X(centre_and_weigh, 1)                                                                                   \
    X(unmix_slope, 1)                                                                                        \
    X(take_coefficients, 1)                                                                                  \
    X(judge_slope, 1)                                                                                        \
    X(sum_diagonal, 2)

#endif
