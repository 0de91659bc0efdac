/* The leverage of each mover's match, and what its error adds to the variances of the effects. */
#ifndef FEREG_METHODS_WORKERS_LEVERAGES_H
#define FEREG_METHODS_WORKERS_LEVERAGES_H

#include "methods/workers/careers.h"

typedef struct {
    const careers *found; /* of a leave-out set with a mover */
    doubles firm_rows;
    int64_t rows;
    int draws; /* 0 for the exact values */
    uint64_t key;
    solve_options solving;
} leverage_request;

/* Fills in `projected`, the match_sums of the movers' matches. */
fereg_status find_leverages(engine *on, const leverage_request *asked, records projected, fereg_error *error);

#endif
