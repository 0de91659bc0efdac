#include "session/shared/solver.h"

#include "base/error.h"
#include "base/memory.h"
#include "formula/terms.h"

#include <stdlib.h>

_Static_assert((int)MAX_EFFECT_TERMS <= (int)MAX_ABSORBED_TERMS && (int)MAX_CLUSTERS <= (int)MAX_CLUSTER_WAYS,
               "the solver must hold all that a model may name");

shared_solver *solver_new(shared_sample *founder, const model_options *options) {
    shared_solver *solver = malloc(sizeof *solver);
    if (solver)
        *solver = (shared_solver){.founder = shared_sample_hold(founder),
                                  .pruning = pruning_for(options),
                                  .requested = options->device,
                                  .device = options->device};
    return solver;
}

void solver_free(shared_solver *solver) {
    solver_close(solver);
    shared_sample_release(solver->founder);
    free(solver);
}

fereg_status solver_open(shared_solver *solver, engine *back_end, fereg_error *error) {
    prepared_problem *prepared;
    solver->given = solver->founder->rows->problem;
    TRY(open_connected(back_end, &solver->given, solver->pruning, &prepared, &solver->disconnected, error));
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
    return solver->given.rows - prepared_facts(solver->prepared)->rows - solver->disconnected;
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
