/* The steps of Conley's errors. A place is a point on the unit sphere, and lies in a cube of a grid whose
 * side is the cutoff's chord. So its neighbours are in the 27 cubes around, at the date line and the poles
 * too. */
#ifndef FEREG_DEVICE_STEPS_PLACES_H
#define FEREG_DEVICE_STEPS_PLACES_H

#include "device/steps/step.h"

/* A cube's key has its three coordinates, each from 1. It is sorted as two ints, and kept as a double. */
enum { PLACE_HASH_BITS = 30, CUBE_AXIS_BITS = 17, CUBE_HALF_KEY_BITS = 26, PLACE_COLUMNS = 8 };

typedef struct {
    doubles latitude, longitude; /* per row, in degrees */
} row_coordinates;

/* Sorted by key. */
typedef struct {
    int64_t count;
    doubles key;
    doubles position; /* three for each */
} place_list;

STEP_FUNCTION uint64_t mix_in(uint64_t hash, double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return mix_bits(hash + bits);
}

typedef struct {
    row_coordinates rows;
    ints hash;
} hash_coordinates_step;

STEP(hash_coordinates) {
    const uint64_t hash = mix_in(mix_in(1, s->rows.latitude.at[i]), s->rows.longitude.at[i]);
    s->hash.at[i] = (int32_t)(hash >> (64 - PLACE_HASH_BITS));
}

/* In the order of the hashes. Where two places share a hash, each may count as several, which changes no
 * sum. */
typedef struct {
    row_coordinates rows;
    ints order, flags;
    int64_t count;
} mark_place_ends_step;

STEP(mark_place_ends) {
    const int32_t row = s->order.at[i], next = s->order.at[smaller(i + 1, s->count - 1)];
    s->flags.at[i] = i + 1 == s->count || s->rows.latitude.at[row] != s->rows.latitude.at[next] ||
                     s->rows.longitude.at[row] != s->rows.longitude.at[next];
}

typedef struct {
    row_coordinates rows;
    ints example; /* a row of each place */
    double side;
    doubles position;
    ints high, low;
} locate_places_step;

STEP(locate_places) {
    const double latitude = s->rows.latitude.at[s->example.at[i]] * (M_PI / 180);
    const double longitude = s->rows.longitude.at[s->example.at[i]] * (M_PI / 180);
    const double position[] = {cos(latitude) * cos(longitude), cos(latitude) * sin(longitude), sin(latitude)};
    int64_t key = 0;
    for (int axis = 0; axis < 3; axis++) {
        s->position.at[3 * i + axis] = position[axis];
        key = (key << CUBE_AXIS_BITS) + 1 + (int64_t)((position[axis] + 1) / s->side);
    }
    s->high.at[i] = (int32_t)(key >> CUBE_HALF_KEY_BITS);
    s->low.at[i] = (int32_t)(key & ((1 << CUBE_HALF_KEY_BITS) - 1));
}

typedef struct {
    ints order, high, low;
    doubles position;
    place_list sorted;
    ints rank;
} arrange_places_step;

STEP(arrange_places) {
    const int64_t place = s->order.at[i];
    s->sorted.key.at[i] = (double)(((int64_t)s->high.at[place] << CUBE_HALF_KEY_BITS) + s->low.at[place]);
    for (int axis = 0; axis < 3; axis++)
        s->sorted.position.at[3 * i + axis] = s->position.at[3 * place + axis];
    s->rank.at[place] = (int32_t)i;
}

STEP_FUNCTION int64_t places_below(const place_list *places, double key) {
    int64_t low = 0;
    for (int64_t high = places->count; low < high;) {
        const int64_t middle = (low + high) / 2;
        if (places->key.at[middle] < key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The 27 cubes are nine runs of three keys. This is the first key of one. */
STEP_FUNCTION double first_key_of_run(const place_list *places, int64_t place, int run) {
    const int64_t across = run / 3 - 1, along = run % 3 - 1, axis = 1 << CUBE_AXIS_BITS;
    return places->key.at[place] + (double)((across * axis + along) * axis - 1);
}

typedef struct {
    place_list places;
    doubles candidates;
} count_candidates_step;

STEP(count_candidates) {
    int64_t count = 0;
    for (int run = 0; run < 9; run++) {
        const double first = first_key_of_run(&s->places, i, run);
        count += places_below(&s->places, first + 3) - places_below(&s->places, first);
    }
    s->candidates.at[i] = (double)count;
}

/* For place first + i, and the j-th PLACE_COLUMNS columns: the kernel's sum of its neighbours' scores. */
typedef struct {
    place_list places;
    int64_t first;
    double chord, angle; /* of the cutoff; the second is 0 for the uniform kernel */
    doubles scores, smoothed;
    int64_t stride;
    int columns;
} smooth_over_places_step;

STEP_FUNCTION double kernel_between(const smooth_over_places_step *s, const double *a, const double *b) {
    const double x = a[0] - b[0], y = a[1] - b[1], z = a[2] - b[2], squared = x * x + y * y + z * z;
    if (squared > s->chord * s->chord)
        return 0;
    return s->angle == 0 ? 1 : 1 - 2 * asin(fmin(sqrt(squared) / 2, 1.0)) / s->angle;
}

STEP(smooth_over_places) {
    const int64_t place = s->first + i, start = (int64_t)j * PLACE_COLUMNS * s->stride;
    const int columns = s->columns - j * PLACE_COLUMNS;
    const double *positions = s->places.position.at;
    const double own[] = {positions[3 * place], positions[3 * place + 1], positions[3 * place + 2]};
    double sums[PLACE_COLUMNS] = {0};
    for (int run = 0; run < 9; run++) {
        const double first = first_key_of_run(&s->places, place, run);
        const int64_t end = places_below(&s->places, first + 3);
        for (int64_t other = places_below(&s->places, first); other < end; other++) {
            const double weight = kernel_between(s, own, positions + 3 * other);
            for (int k = 0; weight > 0 && k < PLACE_COLUMNS; k++)
                if (k < columns)
                    sums[k] += weight * s->scores.at[start + k * s->stride + other];
        }
    }
    for (int k = 0; k < PLACE_COLUMNS; k++)
        if (k < columns)
            s->smoothed.at[start + k * s->stride + place] = sums[k];
}

#define FOR_EACH_PLACE_STEP(X)                                                                               \
    X(hash_coordinates, 2)                                                                                   \
    X(mark_place_ends, 4)                                                                                    \
    X(locate_places, 32)                                                                                     \
    X(arrange_places, 4)                                                                                     \
    X(count_candidates, 128)                                                                                 \
    X(smooth_over_places, 1024)

#endif
