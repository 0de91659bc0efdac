#include "session/shared/solvers.h"

#include <assert.h>

enum { ROOM_FOR_ANOTHER_SOLVER = 16 }; /* in columns: what a prepared problem takes, with a margin */

static shared_solver *unlink_match(solver_list *list, const sample *rows, const model_options *options) {
    const pruning_rule pruning = pruning_for(options);
    for (shared_solver **link = &list->first; *link; link = &(*link)->next) {
        shared_solver *solver = *link;
        if (solver->requested == options->device && solver->pruning.set == pruning.set &&
            solver->pruning.drops_lone_workers == pruning.drops_lone_workers &&
            same_problem(solver->founder->rows, rows)) {
            *link = solver->next;
            return solver;
        }
    }
    return NULL;
}

shared_solver *solvers_take(solver_list *list, shared_sample *rows, const model_options *options,
                            bool is_private) {
    shared_solver *solver = is_private ? NULL : unlink_match(list, rows->rows, options);
    if (!solver)
        solver = solver_new(rows, options);
    if (!solver)
        return NULL;
    solver->jobs++;
    solver->is_private = is_private;
    if (!is_private) {
        solver->next = list->first;
        list->first = solver;
    }
    return solver;
}

static void free_idle_beyond(solver_list *list, int limit) {
    for (shared_solver **link = &list->first; *link;) {
        shared_solver *solver = *link;
        if (solver->jobs > 0 || (solver->prepared && !solver->is_frugal && limit-- > 0)) {
            link = &solver->next;
        } else {
            *link = solver->next;
            solver_free(solver);
        }
    }
}

void solvers_give_back(solver_list *list, shared_solver *solver) {
    assert(solver->jobs > 0);
    if (--solver->jobs > 0)
        return;
    if (solver->is_private)
        solver_free(solver);
    else
        free_idle_beyond(list, list->idle_limit);
}

void solvers_make_room(const solver_list *list, const shared_solver *opening) {
    for (shared_solver *other = list->first; other; other = other->next)
        if (other->prepared &&
            (opening->is_frugal || prepared_room_for_columns(other->prepared) < ROOM_FOR_ANOTHER_SOLVER))
            solver_close(other);
}

bool solvers_hold_memory(const solver_list *list, const shared_solver *besides) {
    for (const shared_solver *other = list->first; other; other = other->next)
        if (other != besides && other->prepared)
            return true;
    return false;
}

void solvers_abandon_gpu(solver_list *list) {
    for (shared_solver **link = &list->first; *link;)
        if ((*link)->device == FEREG_DEVICE_GPU)
            *link = (*link)->next;
        else
            link = &(*link)->next;
}

void solvers_clear(solver_list *list) {
    free_idle_beyond(list, 0);
    assert(!list->first);
}
