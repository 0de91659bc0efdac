/* A session's solvers: those that jobs wait for, and a few idle ones that a later run may want again. */
#ifndef FEREG_SESSION_SHARED_SOLVERS_H
#define FEREG_SESSION_SHARED_SOLVERS_H

#include "session/shared/solver.h"

/* Starts as zero but for `idle_limit`. */
typedef struct {
    int idle_limit;
    shared_solver *first; /* the most recently taken */
} solver_list;

/* The solver of these rows, with one more job waiting for it. A private one serves that job alone, and is in
 * no list. NULL when memory runs out. */
shared_solver *solvers_take(solver_list *list, shared_sample *rows, const model_options *options,
                            bool is_private);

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
