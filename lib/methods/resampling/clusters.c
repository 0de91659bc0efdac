#include "methods/resampling/clusters.h"

#include "base/memory.h"

#include <assert.h>
#include <inttypes.h>

/* One solve costs about as much for each row as this many steps of inverting a matrix do, or as sums over
 * this many levels. */
enum { INVERSION_STEPS_PER_SOLVE = 250, LEVELS_PER_SOLVE = 4 };

bool are_small(const estimation *work, effect_roles roles) {
    const sample_facts *facts = prepared_facts(work->request->prepared);
    return roles.size <= smaller(MOST_INVERTED, LEVELS_PER_SOLVE * facts->clusters[0]) &&
           roles.size * roles.size * roles.size / INVERSION_STEPS_PER_SOLVE <=
               facts->clusters[0] * facts->rows;
}

fereg_status open_blocks(const fitted_model *fit, effect_roles roles, cluster_blocks *blocks) {
    const estimation *work = fit->work;
    const basis *spanned = &fit->solved.regressors;
    const regressor_basis kept = {values_of(work, spanned->kept), spanned->recipe.cells, spanned->kept.count,
                                  .stride = (int)spanned->recipe.stride};
    TRY(check_memory(work));
    return open_cluster_blocks(blocks, work->request->prepared, roles, kept, work->error);
}

fereg_status sum_by_cluster(const estimation *work, within_column *const *columns, const within_column *by,
                            matrix sums) {
    TRY(check_memory(work));
    prepared_problem *prepared = work->request->prepared;
    const device_factor clusters = prepared_clusters(prepared, 0);
    assert(sums.columns == clusters.range && sums.stride == sums.columns);
    scope scratch = {prepared_engine(prepared)};
    for (int first = 0; first < sums.rows; first += BLOCK_COLUMNS) {
        int count = (int)smaller(BLOCK_COLUMNS, sums.rows - first);
        const doubles scores = prepared_scores(&scratch, prepared, columns + first, count, by, clusters);
        engine_download(scratch.on, &CELL(sums, first, 0), scores.at,
                        (size_t)count * (size_t)sums.columns * sizeof(double));
        release_scope(&scratch);
    }
    return engine_check(scratch.on, work->error);
}

fereg_status demean_again(const estimation *work, const char *option, prepared_problem *prepared,
                          within_column *const *columns, int count, fereg_precision precision) {
    solve_options options = work->request->solving;
    options.precision = precision;
    double iteration_seconds;
    TRY(prepared_demean(prepared, columns, count, &options, &iteration_seconds, work->error));
    for (int j = 0; j < count; j++) {
        const column_facts *facts = prepared_column_facts(columns[j]);
        if (!facts->converged)
            return FAIL(work->error, FEREG_NOT_CONVERGED,
                        "a solve for %s did not converge in %d iterations; %s", option, facts->iterations,
                        advice_on_convergence(facts, &options));
    }
    return FEREG_OK;
}

fereg_status check_room(const estimation *work, double bytes, const char *option, const char *remedy) {
    if (bytes < (double)host_memory_available())
        return FEREG_OK;
    return FAIL(work->error, FEREG_BAD_DATA,
                "%s over %" PRId64 " clusters would take about %.1f GB of memory; %s", option,
                prepared_facts(work->request->prepared)->clusters[0], bytes / 1e9, remedy);
}
