/* What models with the same rows, weights and effects share: a prepared problem and its demeaned columns. It
 * can be closed to make room, and opened again. After any failure here it must be closed. */
#ifndef FEREG_SESSION_SHARED_SOLVER_H
#define FEREG_SESSION_SHARED_SOLVER_H

#include "methods/workers/connected.h"
#include "session/shared/column_store.h"
#include "session/shared/rows.h"

typedef struct shared_solver {
    struct shared_solver *next;
    shared_sample *founder; /* whose problem this is */
    pruning_rule pruning;
    fereg_device requested;
    fereg_device device; /* FEREG_DEVICE_AUTO until it is chosen */
    int jobs;            /* that wait for it */
    bool is_private;     /* to one job, and those derived from it */
    bool is_frugal;      /* sharing has failed, so it holds one model's columns at a time */

    prepared_problem *prepared; /* NULL while closed */
    problem given;              /* the founder's, as the prepared problem reads it */
    int64_t disconnected;
    column_store store;
    shared_sample *dependent; /* whose dependence is set; NULL for none */
    uint8_t *kept;
} shared_solver;

/* Closed at first. NULL when memory runs out. */
shared_solver *solver_new(shared_sample *founder, const model_options *options);
void solver_free(shared_solver *solver);

fereg_status solver_open(shared_solver *solver, engine *back_end, fereg_error *error);
void solver_close(shared_solver *solver);

/* Of an open solver. */
int64_t solver_singletons(const shared_solver *solver);

/* Does nothing if the prepared problem has that dependence already. */
fereg_status solver_set_dependence(shared_solver *solver, shared_sample *wanted, fereg_error *error);

/* Sets `solver->kept`, unless the prepared problem has all the rows. */
fereg_status solver_find_singletons(shared_solver *solver, fereg_error *error);

#endif
