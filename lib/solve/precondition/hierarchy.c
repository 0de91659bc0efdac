/* Builds multigrid's graphs: each node joins its heaviest neighbour, and the aggregates form the next graph.
 */
#include "solve/precondition/multigrid.h"

#include <stdlib.h>

enum { DENSE_NODES = 128, ROWS_PER_CHEAP_EDGE = 8 };

static edge_list new_edges(scope *owner, int64_t count) {
    if (count > INT32_MAX - 1)
        engine_fail(owner->on, FEREG_BAD_DATA, "the graph of the fixed effects has 2^31 edges or more");
    return (edge_list){new_ints(owner, count), new_ints(owner, count), new_doubles(owner, count), count};
}

/* Sorted, with equal edges summed. */
static edge_list merged_edges(scope *owner, edge_list edges, int32_t nodes) {
    scope scratch = {owner->on};
    const ints order =
        order_by_pair(&scratch, (coding){edges.from, nodes}, (coding){edges.to, nodes}, edges.count);
    const ints ends = new_ints(&scratch, edges.count + 1);
    RUN(owner->on, mark_run_ends, edges.count, edges.from, edges.to, order, ends, edges.count);
    int32_t count;
    const ints last = flagged_rows(&scratch, ends, edges.count, &count);
    const edge_list merged = new_edges(owner, count);
    RUN(owner->on, merge_edges, count, edges, merged, order, last);
    release_scope(&scratch);
    return merged;
}

static level_graph graph_of(scope *owner, edge_list edges, int32_t nodes) {
    const level_graph net = {nodes, merged_edges(owner, edges, nodes), new_ints(owner, (int64_t)nodes + 1),
                             new_doubles(owner, nodes)};
    RUN(owner->on, find_starts, (int64_t)nodes + 1, net.edges.from, net.start, net.edges.count);
    return net;
}

static level_graph finest_graph(scope *owner, const normal_system *system, coding levels) {
    const sweep_matrix *matrix = system->matrix;
    scope scratch = {owner->on};
    draw_edges_step draw = {matrix->rows,
                            matrix->group,
                            matrix->group_start,
                            levels.of_row,
                            system->root_weight,
                            matrix->major[0].inverse_norm,
                            .place = new_ints(&scratch, matrix->rows + 1)};
    draw.few_levels = new_ints(&scratch, matrix->groups);
    engine_run(owner->on, STEP_count_levels, &draw, matrix->groups, 1);
    if (system->root_weight.at) {
        draw.heaviest = gathered(&scratch, matrix->group_start, (ints){0}, matrix->groups);
        RUN(owner->on, find_heaviest, matrix->rows, matrix->group, draw.heaviest, system->root_weight);
    }
    engine_run(owner->on, STEP_draw_edges, &draw, matrix->rows, 1);
    draw.edges = new_edges(&scratch, running_total(owner->on, draw.place, matrix->rows));
    engine_run(owner->on, STEP_draw_edges, &draw, matrix->rows, 1);
    release_array(&scratch, draw.place.at);

    const edge_list one_way = merged_edges(&scratch, draw.edges, levels.range);
    const edge_list both_ways = new_edges(&scratch, 2 * one_way.count);
    RUN(owner->on, mirror_edges, one_way.count, one_way, both_ways);
    const level_graph net = graph_of(owner, both_ways, levels.range);
    release_scope(&scratch);
    return net;
}

/* Also completes the fine graph, with its degrees. */
static level_graph coarser_graph(scope *owner, level_graph fine, ints *aggregate) {
    engine *on = owner->on;
    scope scratch = {on};
    const ints parent = gathered(&scratch, (ints){0}, (ints){0}, fine.nodes);
    *aggregate = new_ints(owner, fine.nodes);
    RUN(on, join_heaviest, fine.nodes, fine, parent);
    RUN(on, find_roots, fine.nodes, parent, *aggregate);

    const ints crosses = new_ints(&scratch, fine.edges.count + 1),
               linked = zero_ints(&scratch, (int64_t)fine.nodes + 1);
    RUN(on, flag_crossings, fine.edges.count, fine.edges, *aggregate, crosses, linked);
    const int32_t nodes = running_total(on, linked, fine.nodes);
    RUN(on, number_aggregates, fine.nodes, *aggregate, linked);

    int32_t count;
    const ints chosen = flagged_rows(&scratch, crosses, fine.edges.count, &count);
    const edge_list edges = new_edges(&scratch, count);
    RUN(on, coarsen_edges, count, fine.edges, edges, chosen, *aggregate);
    const level_graph coarse = graph_of(owner, edges, nodes);
    release_scope(&scratch);
    return coarse;
}

/* Eliminates node by node, leaving pivots on the diagonal and multipliers above it. A pivot is taken as the
 * sum of the weights that are left, so nothing cancels, and the last node of each component gets an exact
 * zero. */
static void factor_laplacian(double *weights, int64_t size) {
    for (int64_t k = 0; k < size; k++) {
        double *row = weights + k * size, pivot = 0;
        for (int64_t i = k + 1; i < size; i++)
            pivot += row[i];
        for (int64_t i = k + 1; pivot > 0 && i < size; i++) {
            row[i] /= pivot; /* row[j] beyond it is still a weight */
            for (int64_t j = i + 1; row[i] != 0 && j < size; j++)
                weights[i * size + j] += row[i] * row[j];
        }
        row[k] = pivot;
    }
}

/* Solves L x = the unit vector of `source`, with each component's last node grounded. x starts at zero. */
static void solve_grounded(const double *factor, int64_t size, int64_t source, double *x) {
    x[source] = 1;
    for (int64_t k = source; k < size; k++)
        for (int64_t i = k + 1; i < size; i++)
            x[i] += factor[k * size + i] * x[k];
    for (int64_t k = size - 1; k >= 0; k--) {
        const double *row = factor + k * size;
        double sum = row[k] > 0 ? x[k] / row[k] : 0;
        for (int64_t i = k + 1; i < size; i++)
            sum += row[i] * x[i];
        x[k] = sum;
    }
}

static doubles dense_inverse(scope *owner, level_graph net) {
    engine *on = owner->on;
    const int64_t size = net.nodes;
    const doubles spread = zero_doubles(owner, size * size);
    RUN(on, spread_edges, net.edges.count, net, spread);
    double *factor = host_array(on, 2 * size * size, sizeof *factor);
    if (!factor)
        return (doubles){0};
    double *inverse = factor + size * size;
    engine_download(on, factor, spread.at, (size_t)(size * size) * sizeof *factor);
    factor_laplacian(factor, size);
    for (int64_t source = 0; source < size; source++)
        solve_grounded(factor, size, source, inverse + source * size);
    const doubles uploaded = upload_array(owner, inverse, size * size);
    free(factor);
    release_array(owner, spread.at);
    return uploaded;
}

/* Three cycles nearly halve the iterations, which pays where one costs little beside a sweep. That is known
 * only for the CPU: on a GPU a cycle is many launches. */
static int cycles_worth_making(const engine *on, const hierarchy *levels, int64_t rows) {
    const int64_t size = levels->graphs[0].nodes + levels->graphs[0].edges.count;
    const bool is_cheap = on->calls.device == FEREG_DEVICE_CPU && ROWS_PER_CHEAP_EDGE * size <= rows;
    return is_cheap && levels->depth > 1 ? 3 : 1;
}

void build_hierarchy(scope *owner, const normal_system *system, const minor_term *intercept,
                     hierarchy *made) {
    *made = (hierarchy){.first = intercept->first};
    level_graph *last = made->graphs;
    *last = finest_graph(owner, system, (coding){intercept->level, intercept->count});
    for (; last->nodes > DENSE_NODES; last++)
        last[1] = coarser_graph(owner, *last, &made->aggregates[last - made->graphs]);
    made->last_inverse = dense_inverse(owner, *last);
    made->depth = (int)(last - made->graphs) + 1;
    made->cycles = cycles_worth_making(owner->on, made, system->matrix->rows);
    flatten_hierarchy(owner, made);
}
