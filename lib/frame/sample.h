/* The inside of a sample. */
#ifndef FEREG_FRAME_SAMPLE_H
#define FEREG_FRAME_SAMPLE_H

#include "frame/frame.h"
#include "frame/time/cohorts.h"

typedef struct sample_state {
    frame *data; /* these four are what it was made from */
    const bound_model *bound;
    const split *levels;
    int64_t level;
    row_criteria passing; /* of the rows that pass the filter, complete or not */
    bool has_dummies;
    staggered_design staggered;          /* if the model has cohorts */
    const number_source *method_numbers; /* both have an entry for each of the methods' columns */
    code_source *method_codes;
    region *memory;
} sample_state;

/* sample_rows.c: sets the rows, their counts and the notes on them, given the bound model. */
fereg_status choose_rows(frame *data, const split *levels, int64_t level, sample *rows, fereg_error *error);

/* split.c: sets the candidates to a level's rows. */
void choose_level(const split *levels, int64_t level, row_criteria *criteria);

#endif
