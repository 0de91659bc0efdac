#include "methods/workers/careers.h"

static device_factor number_careers(scope *owner, const prepared_problem *prepared, int32_t *movers) {
    const int64_t rows = prepared_facts(prepared)->rows;
    const device_factor workers = prepared_levels(prepared, WORKERS),
                        firms = prepared_levels(prepared, FIRMS);
    scope scratch = {owner->on};
    const ints moves = zero_ints(&scratch, (int64_t)workers.range + 1);
    RUN(owner->on, mark_movers, rows, workers.of_row, firms.of_row,
        value_by_level(&scratch, workers, firms.of_row, rows), moves);
    *movers = running_total(owner->on, moves, workers.range);
    if (*movers > INT32_MAX / 2 - firms.range)
        engine_fail(owner->on, FEREG_BAD_DATA, "there are 2^30 movers and firms or more");
    device_factor numbered = {new_ints(owner, rows), engine_failed(owner->on) ? 0 : *movers + firms.range};
    RUN(owner->on, number_careers, rows, workers.of_row, firms.of_row, moves, numbered.of_row, *movers);
    release_scope(&scratch);
    drop_unused(owner, &numbered, rows);
    return numbered;
}

static ints find_first_rows(scope *owner, const prepared_problem *prepared, device_factor levels) {
    const int64_t rows = prepared_facts(prepared)->rows;
    const ints numbers = gathered(owner, (ints){0}, prepared_order(prepared), rows);
    const ints first = value_by_level(owner, levels, numbers, rows);
    RUN(owner->on, find_least, rows, levels.of_row, numbers, first);
    release_array(owner, numbers.at);
    return first;
}

careers find_careers(scope *owner, const prepared_problem *prepared, doubles counts) {
    const int64_t rows = prepared_facts(prepared)->rows;
    const device_factor firms = prepared_levels(prepared, FIRMS);
    careers found = {.graph.firms = firms.range};
    career_graph *graph = &found.graph;
    const device_factor career = number_careers(owner, prepared, &graph->movers);
    found.matches = cross_factors(owner, career, firms, rows);
    drop_unused(owner, &found.matches, rows);
    found.career = value_by_level(owner, found.matches, career.of_row, rows);
    release_array(owner, career.of_row.at);

    graph->careers = career.range;
    graph->start = new_ints(owner, (int64_t)career.range + 1);
    RUN(owner->on, find_starts, (int64_t)career.range + 1, found.career, graph->start, found.matches.range);
    graph->firm = value_by_level(owner, found.matches, firms.of_row, rows);
    graph->first_row = find_first_rows(owner, prepared, found.matches);
    graph->rows = sum_by_level(owner, found.matches, counts, (doubles){0}, rows);
    found.movers_matches = found.matches.range - (graph->careers - graph->movers);
    return found;
}

static void *fetch(engine *on, const void *values, int64_t count, int64_t spare, size_t size) {
    void *host = host_array(on, count + spare, size);
    engine_download(on, host, values, (size_t)count * size);
    return host;
}

int32_t *fetch_ints(engine *on, ints values, int64_t count, int64_t spare) {
    return fetch(on, values.at, count, spare, sizeof *values.at);
}

double *fetch_doubles(engine *on, doubles values, int64_t count, int64_t spare) {
    return fetch(on, values.at, count, spare, sizeof *values.at);
}
