#include "session/solvers.h"

#include "base/memory.h"
#include "formula/terms.h"

#include <assert.h>
#include <stdlib.h>

/* ---- One solver ---- */

_Static_assert((int)MAX_EFFECT_TERMS <= (int)MAX_ABSORBED_TERMS && (int)MAX_CLUSTERS <= (int)MAX_CLUSTER_WAYS,
               "the solver must hold all that a model may name");

static shared_solver *solver_new(shared_sample *founder, row_subset subset, fereg_device device) {
    shared_solver *solver = malloc(sizeof *solver);
    if (solver)
        *solver = (shared_solver){
            .founder = shared_sample_hold(founder), .subset = subset, .requested = device, .device = device};
    return solver;
}

static void solver_free(shared_solver *solver) {
    solver_close(solver);
    shared_sample_release(solver->founder);
    free(solver);
}

fereg_status solver_open(shared_solver *solver, engine *back_end, fereg_error *error) {
    prepared_problem *prepared;
    solver->given = solver->founder->rows->problem;
    const row_subset *subset = &solver->subset;
    TRY(subset->prepare
            ? subset->prepare(back_end, &solver->given, subset->variant, &prepared, &solver->outside, error)
            : prepared_new(back_end, &solver->given, &prepared, error));
    solver->prepared = solver->store.prepared = prepared;
    return FEREG_OK;
}

void solver_close(shared_solver *solver) {
    if (!solver->prepared)
        return;
    store_clear(&solver->store);
    prepared_free(solver->prepared);
    shared_sample_release(solver->dependent);
    rows_free(solver->kept, (size_t)solver->founder->rows->problem.rows);
    solver->prepared = NULL;
    solver->dependent = NULL;
    solver->kept = NULL;
}

int64_t solver_singletons(const shared_solver *solver) {
    return solver->given.rows - prepared_facts(solver->prepared)->rows - solver->outside;
}

static bool same_dependence(const dependence *a, const dependence *b) {
    bool same =
        a->cluster_count == b->cluster_count && same_codes(a->time, b->time) && same_codes(a->unit, b->unit);
    for (int i = 0; same && i < a->cluster_count; i++)
        same = same_factor(&a->clusters[i], &b->clusters[i]);
    return same;
}

fereg_status solver_set_dependence(shared_solver *solver, shared_sample *wanted, fereg_error *error) {
    const dependence none = {0};
    if (same_dependence(solver->dependent ? &solver->dependent->rows->dependence : &none,
                        &wanted->rows->dependence))
        return FEREG_OK;
    TRY(prepared_set_dependence(solver->prepared, &wanted->rows->dependence, error));
    shared_sample_release(solver->dependent);
    solver->dependent = shared_sample_hold(wanted);
    return FEREG_OK;
}

fereg_status solver_find_singletons(shared_solver *solver, fereg_error *error) {
    if (solver->kept || prepared_facts(solver->prepared)->rows == solver->given.rows)
        return FEREG_OK;
    solver->kept = rows_alloc((size_t)solver->founder->rows->problem.rows);
    if (!solver->kept)
        return FAIL_NO_MEMORY(error);
    return prepared_fetch_kept(solver->prepared, solver->kept, error);
}

/* ---- The list ---- */

enum { ROOM_FOR_ANOTHER_SOLVER = 16 }; /* in columns: what a prepared problem takes, with a margin */

static shared_solver *unlink_match(solver_list *list, const sample *rows, row_subset subset,
                                   fereg_device device) {
    for (shared_solver **link = &list->first; *link; link = &(*link)->next) {
        shared_solver *solver = *link;
        if (solver->requested == device && solver->subset.prepare == subset.prepare &&
            solver->subset.variant == subset.variant && same_problem(solver->founder->rows, rows)) {
            *link = solver->next;
            return solver;
        }
    }
    return NULL;
}

shared_solver *solvers_take(solver_list *list, shared_sample *rows, const model *parsed, bool is_private) {
    const row_subset subset = subset_of_rows(parsed);
    shared_solver *solver =
        is_private ? NULL : unlink_match(list, rows->rows, subset, parsed->options.device);
    if (!solver)
        solver = solver_new(rows, subset, parsed->options.device);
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
        if (solver->jobs > 0 || (solver->prepared && !solver->is_unshared && limit-- > 0)) {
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
            (opening->is_unshared || prepared_room_for_columns(other->prepared) < ROOM_FOR_ANOTHER_SOLVER))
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
