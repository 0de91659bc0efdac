/* A solver is what models with the same rows, weights and effects share: a prepared problem and its demeaned
 * columns. It can be closed to make room, and opened again. After any failure here it must be closed. */
#ifndef FEREG_SESSION_SOLVERS_H
#define FEREG_SESSION_SOLVERS_H

#include "methods/method.h"
#include "session/column_store.h"
#include "session/shared_rows.h"

typedef struct shared_solver {
    struct shared_solver *next;
    shared_sample *founder; /* whose problem this is */
    row_subset subset;
    fereg_device requested;
    fereg_device device; /* FEREG_DEVICE_AUTO until it is chosen */
    int jobs;            /* that wait for it */
    bool is_private;     /* to one job */
    bool is_unshared;    /* sharing has failed, so it holds one model's columns at a time */

    prepared_problem *prepared; /* NULL while closed */
    problem given;              /* the founder's, as the prepared problem reads it */
    int64_t outside;            /* rows that are not in the subset */
    column_store store;
    shared_sample *dependent; /* whose dependence is set; NULL for none */
    uint8_t *kept;
} shared_solver;

fereg_status solver_open(shared_solver *solver, engine *back_end, fereg_error *error);
void solver_close(shared_solver *solver);

/* Of an open solver. */
int64_t solver_singletons(const shared_solver *solver);

/* Does nothing if the prepared problem has that dependence already. */
fereg_status solver_set_dependence(shared_solver *solver, shared_sample *wanted, fereg_error *error);

/* Sets `solver->kept`, unless the prepared problem has all the rows. */
fereg_status solver_find_singletons(shared_solver *solver, fereg_error *error);

/* A session's solvers: those that jobs wait for, and a few idle ones that a later run may want again. It
 * starts as zero but for `idle_limit`. */
typedef struct {
    int idle_limit;
    shared_solver *first; /* the most recently taken */
} solver_list;

/* The solver of these rows, with one more job waiting for it. A private one serves that job alone, and is in
 * no list. NULL when memory runs out. */
shared_solver *solvers_take(solver_list *list, shared_sample *rows, const model *parsed, bool is_private);

/* When a job is done. The solver goes with its last job, unless it is kept idle. */
void solvers_give_back(solver_list *list, shared_solver *solver);

/* Closes the others where memory is short, or all of them if sharing has failed. */
void solvers_make_room(const solver_list *list, const shared_solver *opening);

/* Whether any solver but this one holds memory. */
bool solvers_hold_memory(const solver_list *list, const shared_solver *besides);

/* In a child of fork(): forgets those on the GPU, whose memory only the parent can free. */
void solvers_abandon_gpu(solver_list *list);

/* No job may be waiting. */
void solvers_clear(solver_list *list);

#endif
