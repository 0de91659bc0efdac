#include "methods/workers/connected.h"

#include "base/error.h"
#include "methods/workers/pruning.h"

static fereg_status narrow(prepared_problem **prepared, ints excluded, fereg_error *error) {
    prepared_problem *rest;
    TRY(prepared_subset(*prepared, excluded, &rest, error));
    prepared_free(*prepared);
    *prepared = rest;
    return FEREG_OK;
}

static ints flag_disconnected(scope *owner, const prepared_problem *prepared, connected_set set,
                              bool has_counts) {
    const int64_t rows = prepared_facts(prepared)->rows;
    const careers found =
        find_careers(owner, prepared, has_counts ? prepared_given_weights(owner, prepared) : (doubles){0});
    const ints by_career = prune_careers(owner, &found, set);
    return gathered(owner, gathered(owner, by_career, found.career, found.matches.range),
                    found.matches.of_row, rows);
}

static ints flag_lone_workers(scope *owner, const prepared_problem *prepared) {
    const int64_t rows = prepared_facts(prepared)->rows;
    const coding workers = prepared_levels(prepared, WORKERS);
    const ints flags = new_ints(owner, rows);
    RUN(owner->on, flag_lone_rows, rows, workers.of_row,
        sum_by_level(owner, workers, (doubles){0}, (doubles){0}, rows), flags);
    return flags;
}

/* Singletons may hold a set together, so each time that some go, what is left is pruned again. */
static fereg_status prune(scope *scratch, prepared_problem **prepared, const problem *given,
                          connected_set set, fereg_error *error) {
    for (int64_t singletons = -1;
         prepared_facts(*prepared)->rows > 0 && prepared_facts(*prepared)->singletons > singletons;) {
        singletons = prepared_facts(*prepared)->singletons;
        TRY(narrow(prepared, flag_disconnected(scratch, *prepared, set, given->weights_are_counts), error));
        release_scope(scratch);
    }
    return FEREG_OK;
}

/* The first pruning sees the singletons. A lone worker connects nothing, so none follows their going. */
fereg_status open_connected(engine *on, problem *given, pruning_rule rule, prepared_problem **made,
                            int64_t *disconnected, fereg_error *error) {
    const bool keeps_singletons = given->keep_singletons;
    given->keep_singletons |= rule.set != CONNECTED_ANY;
    fereg_status status = prepared_new(on, given, made, error);
    given->keep_singletons = keeps_singletons;
    TRY(status);

    scope scratch = {on};
    if (rule.set != CONNECTED_ANY)
        status = prune(&scratch, made, given, rule.set, error);
    *disconnected = prepared_facts(*made)->excluded;
    if (status == FEREG_OK && rule.drops_lone_workers && prepared_facts(*made)->rows > 0)
        status = narrow(made, flag_lone_workers(&scratch, *made), error);
    release_scope(&scratch);
    if (status != FEREG_OK)
        prepared_free(*made);
    return status;
}
