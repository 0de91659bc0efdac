/* The graph of a prepared problem's first two effects, the workers and the firms, with matches for its edges.
 * Each firm's stayers are one worker in it, as neither connections nor leverages can tell them apart. */
#ifndef FEREG_METHODS_WORKERS_CAREERS_H
#define FEREG_METHODS_WORKERS_CAREERS_H

#include "solve/on_device.h"

enum { WORKERS, FIRMS }; /* as effects */

/* On the back end. */
typedef struct {
    career_graph graph;
    device_factor matches; /* per row of the prepared problem */
    ints career;           /* per match */
    int32_t movers_matches;
} careers;

/* `counts` are frequency weights, or absent. */
careers find_careers(scope *owner, const prepared_problem *prepared, doubles counts);

/* A host array, which the caller frees, of `count` values and then `spare` zeros. NULL after a failure. */
int32_t *fetch_ints(engine *on, ints values, int64_t count, int64_t spare);
double *fetch_doubles(engine *on, doubles values, int64_t count, int64_t spare);

#endif
