/* Steps for masked rows. Most carry a fit of the effects over to them: see lib/solve/masked_rows.c. */
#ifndef FEREG_DEVICE_STEPS_MASKED_ROWS_H
#define FEREG_DEVICE_STEPS_MASKED_ROWS_H

#include "device/steps/step.h"
#include "device/sweep.h"

typedef struct {
    ints level;
    doubles multiplier; /* without the root of the weight; absent if all are 1 */
    int64_t first;      /* of its coefficients */
    int32_t levels;
} unweighted_term;

typedef struct {
    int count;
    unweighted_term at[MAX_TERMS];
} unweighted_terms;

STEP_FUNCTION double fitted_by_terms(const unweighted_terms *terms, const double *coefficients, int64_t row) {
    double sum = 0;
    for (const unweighted_term *each = terms->at; each < terms->at + terms->count; each++)
        sum += coefficients[each->first + each->level.at[row]] * at_or_one(each->multiplier, row);
    return sum;
}

/* values -= weight * fitted value. */
typedef struct {
    unweighted_terms terms;
    doubles coefficients, values, root_weight;
} subtract_terms_step;

STEP(subtract_terms) {
    const double root = at_or_one(s->root_weight, i);
    s->values.at[i] -= root * root * fitted_by_terms(&s->terms, s->coefficients.at, i);
}

/* Uniform between -1 and 1, and the same on every back end. */
PORTABLE double random_coefficient(uint64_t seed, int64_t index) {
    return (double)(mix_bits(mix_bits(seed + 1) + (uint64_t)index) >> 11) / (double)(1ULL << 52) - 1;
}

typedef struct {
    uint64_t seed;
    doubles squared_sizes, out; /* the first may be absent */
} draw_coefficients_step;

STEP(draw_coefficients) {
    s->out.at[i] = random_coefficient(s->seed, i) * sqrt(at_or_one(s->squared_sizes, i));
}

/* A flag for each bit of some words. */
typedef struct {
    records words;
    ints flags;
} unpack_bits_step;

STEP(unpack_bits) {
    s->flags.at[i] = (int32_t)(((const uint64_t *)s->words.at)[i / 64] >> i % 64 & 1);
}

#define FOR_EACH_MASKED_ROW_STEP(X) X(unpack_bits, 1) X(subtract_terms, 2) X(draw_coefficients, 4)

#endif
