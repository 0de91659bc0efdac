#include "methods/resampling/clusters.h"

#include "base/memory.h"

#include <assert.h>
#include <inttypes.h>

static engine *engine_of(const estimation *work) {
    return prepared_engine(work->request->prepared);
}

bool effects_are_nested(const estimation *work) {
    for (int i = 0; i < work->request->problem->effect_count; i++)
        if (!prepared_facts(work->request->prepared)->effects[i].nested)
            return false;
    return true;
}

fereg_status sum_by_cluster(const estimation *work, within_column *const *columns, const within_column *by,
                            matrix sums) {
    TRY(check_memory(work));
    prepared_problem *prepared = work->request->prepared;
    const device_factor clusters = prepared_clusters(prepared, 0);
    assert(sums.columns == clusters.range && sums.stride == sums.columns);
    scope scratch = {engine_of(work)};
    for (int first = 0; first < sums.rows; first += BLOCK_COLUMNS) {
        int count = (int)smaller(BLOCK_COLUMNS, sums.rows - first);
        const doubles scores = prepared_scores(&scratch, prepared, columns + first, count, by, clusters);
        engine_download(scratch.on, &CELL(sums, first, 0), scores.at,
                        (size_t)count * (size_t)sums.columns * sizeof(double));
        release_scope(&scratch);
    }
    return engine_check(scratch.on, work->error);
}

void scale_clusters(const estimation *work, doubles values, matrix factors, doubles out) {
    const prepared_problem *prepared = work->request->prepared;
    scope scratch = {engine_of(work)};
    RUN(scratch.on, scale_by_cluster, prepared_facts(prepared)->rows, values,
        upload_array(&scratch, factors.cells, factors.columns), prepared_clusters(prepared, 0).of_row, out);
    release_scope(&scratch);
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

fereg_status report_fraction(const estimation *work, const char *phase, double fraction) {
    return report_progress(engine_of(work)->context, (fereg_progress){.phase = phase, .fraction = fraction},
                           work->error);
}
