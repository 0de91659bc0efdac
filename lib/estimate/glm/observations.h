/* A prepared problem's outcomes and given weights on its back end. */
#ifndef FEREG_ESTIMATE_GLM_OBSERVATIONS_H
#define FEREG_ESTIMATE_GLM_OBSERVATIONS_H

#include "estimate/glm/family_model.h"
#include "solve/on_device.h"

static inline observed_rows observe(scope *owner, const family_model *asked) {
    prepared_problem *prepared = asked->request.prepared;
    return (observed_rows){asked->request.options->family,
                           prepared_upload(owner, prepared, asked->listed->columns[0].source),
                           prepared_given_weights(owner, prepared), prepared_facts(prepared)->rows};
}

/* Runs a step that walks the rows and whose last argument is a tally, and fetches its sums into an array. */
#define SUM_OVER_ROWS(on, name, rows, totals, ...)                                                           \
    do {                                                                                                     \
        scope for_tally = {on};                                                                              \
        const tally parts = new_tally(&for_tally, COUNT_OF(totals), walks_over(rows));                       \
        RUN(on, name, walks_over(rows), __VA_ARGS__, parts);                                                 \
        engine_download(on, totals, fold_tally(on, parts, COUNT_OF(totals)).at, sizeof(totals));             \
        release_scope(&for_tally);                                                                           \
    } while (0)

#endif
