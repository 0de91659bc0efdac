/* The fast conversions, for cells as programs write them, in quotes or not. Each fills out[row] for the rows
 * in [begin, end) that it can read, lists the others in `left`, and returns how many those are. */
#ifndef FEREG_IO_CELLS_PLAIN_H
#define FEREG_IO_CELLS_PLAIN_H

#include "io/cells/cells.h"
#include "io/cells/vectors.h"

/* Plain identifiers are below this. */
enum { PLAIN_ID_LIMIT = 1000000000 };

typedef struct {
    const cell_grid *grid;
    int column;
    int32_t begin, end;
} cell_run;

/* A minus and up to 19 significant digits with at most one decimal mark. Without `vectors` it leaves all. */
int convert_plain_numbers(cell_run run, char mark, vector_level vectors, double *out, int32_t *left);

/* Digits alone, with no leading zero, so that the value stands for the spelling. */
int convert_plain_ids(cell_run run, vector_level vectors, int32_t *out, int32_t *left);

#endif
