/* A variable's levels in some rows, in order. Several codes may stand for one level. */
#ifndef FEREG_FRAME_LEVEL_LIST_H
#define FEREG_FRAME_LEVEL_LIST_H

#include "frame/node.h"

enum { MAX_PAIRS = 1 << 26 }; /* of the levels of two variables */

typedef struct {
    const char *label;
    double number; /* NaN if the label is none */
    uint64_t key;  /* of the codes that it stands for */
} named_level;

typedef struct {
    const char *name;
    const node *source; /* NULL for the one level of a variable that is not there */
    int32_t count;
    named_level *levels;
    int32_t *place_of_code; /* of the codes in those rows */
    bool *has_code;         /* which those are; NULL for cohorts */
} level_list;

/* The row has a value. */
static inline int32_t place_in_row(const level_list *list, int64_t row) {
    return list->place_of_code[list->source->codes[row]];
}

#endif
