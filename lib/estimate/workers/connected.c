#include "estimate/workers/connected.h"

#include "base/error.h"
#include "estimate/workers/pruning.h"

static fereg_status narrow(workspace **space, ints excluded, fereg_error *error) {
    workspace *rest;
    TRY(workspace_subset(*space, excluded, &rest, error));
    workspace_free(*space);
    *space = rest;
    return FEREG_OK;
}

static ints flag_disconnected(scope *owner, const workspace *space, connected_set set, bool has_counts) {
    const int64_t rows = workspace_facts(space)->rows;
    const careers found =
        find_careers(owner, space, has_counts ? workspace_given_weights(owner, space) : (doubles){0});
    const ints by_career = prune_careers(owner, &found, set);
    return gathered(owner, gathered(owner, by_career, found.career, found.matches.range),
                    found.matches.of_row, rows);
}

static ints flag_lone_workers(scope *owner, const workspace *space) {
    const int64_t rows = workspace_facts(space)->rows;
    const coding workers = workspace_levels(space, WORKERS);
    const ints flags = new_ints(owner, rows);
    RUN(owner->on, flag_lone_rows, rows, workers.of_row,
        sum_by_level(owner, workers, (doubles){0}, (doubles){0}, rows), flags);
    return flags;
}

/* Singletons may hold a set together, so each time that some go, what is left is pruned again. */
static fereg_status prune(scope *scratch, workspace **space, const problem *given, connected_set set,
                          fereg_error *error) {
    for (int64_t singletons = -1;
         workspace_facts(*space)->rows > 0 && workspace_facts(*space)->singletons > singletons;) {
        singletons = workspace_facts(*space)->singletons;
        TRY(narrow(space, flag_disconnected(scratch, *space, set, given->weights_are_counts), error));
        release_scope(scratch);
    }
    return FEREG_OK;
}

/* The first pruning sees the singletons. A lone worker connects nothing, so none follows their going. */
fereg_status open_connected(engine *on, problem *given, pruning_rule rule, workspace **made,
                            int64_t *disconnected, fereg_error *error) {
    const bool keeps_singletons = given->keep_singletons;
    given->keep_singletons |= rule.set != CONNECTED_ANY;
    fereg_status status = workspace_new(on, given, made, error);
    given->keep_singletons = keeps_singletons;
    TRY(status);

    scope scratch = {on};
    if (rule.set != CONNECTED_ANY)
        status = prune(&scratch, made, given, rule.set, error);
    *disconnected = workspace_facts(*made)->excluded;
    if (status == FEREG_OK && rule.drops_lone_workers && workspace_facts(*made)->rows > 0)
        status = narrow(made, flag_lone_workers(&scratch, *made), error);
    release_scope(&scratch);
    if (status != FEREG_OK)
        workspace_free(*made);
    return status;
}
