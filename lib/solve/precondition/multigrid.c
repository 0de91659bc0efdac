/* Aggregation multigrid, the preconditioner for ill-connected panels.
 *
 * With the major effect projected out, the normal matrix of another effect's intercept is the Laplacian L
 * of a graph on that effect's levels: a group of n rows, of which n_f are in level f, joins f and g by an
 * edge of weight n_f n_g / n. Where few workers move between regions, L has tiny eigenvalues, and the
 * diagonal alone leaves LSMR slow. Their eigenvectors are nearly constant over well-connected nodes, so a
 * coarser graph can represent them.
 *
 * Each node joins its heaviest neighbour, and these aggregates are the nodes of the next graph, until at
 * most 128 are left, whose Laplacian is inverted exactly. With P for the matrix that gives each node its
 * aggregate's value, and S for 0.85 times the inverse of L's diagonal, a *cycle* solves L x = b
 * roughly:
 *
 *     x = S b                                            smooth
 *     x = x + P (the cycle of P'LP on P'(b - L x))       correct
 *     x = x + S (b - L x)                                smooth again
 *
 * The first two lines need only P'(I - L S) b, and that sparse matrix, the *restriction*, is stored. The
 * cycle is linear and symmetric in b, as LSMR needs. A coarse graph that is small enough is visited twice,
 * which makes a W-cycle. See Notay, "An aggregation-based algebraic multigrid method", ETNA 37, 2010, and
 * for Laplacians, Napov and Notay, "An efficient multigrid method for graph Laplacian systems", ETNA 45,
 * 2016.
 *
 * Every effect with many levels gets such a hierarchy. Where rows far outnumber edges, the CPU makes three
 * cycles, as steps of Chebyshev's method. On a GPU a team of threads walks each node's edges, and the
 * graphs of up to about 1,000 nodes are replaced by the matrix of their cycle, which saves most of the
 * launches.
 *
 * A slope that the major effect has too, as in worker[year] + firm[year], also gets a hierarchy. A *trend*
 * that a region's firms share is as nearly absorbed as a level that they share. With t for the centred
 * variable, the levels' coefficients on t behave as intercepts do under t^2 times the weights, and get
 * that graph. What its cycle gives is added to what the diagonal and the intercept's cycle give. */
#include "solve/precondition/multigrid.h"

#include <assert.h>
#include <stdlib.h>

/* ---- The graphs ---- */

enum { DENSE_NODES = 128, ROWS_PER_CHEAP_EDGE = 4 };

static edge_list new_edges(scope *owner, int64_t count) {
    if (count > INT32_MAX - 1)
        engine_fail(owner->on, FEREG_BAD_DATA, "the graph of the fixed effects has 2^31 edges or more");
    return (edge_list){new_ints(owner, count), new_ints(owner, count), new_doubles(owner, count), count};
}

/* Sorted, with equal edges summed. */
static edge_list merged_edges(scope *owner, edge_list edges, int32_t nodes) {
    scope scratch = {owner->on};
    const ints order = order_by_pair(&scratch, (device_factor){edges.from, nodes},
                                     (device_factor){edges.to, nodes}, edges.count);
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

static level_graph finest_graph(scope *owner, const normal_system *system, device_factor levels) {
    const sweep_matrix *matrix = system->matrix;
    scope scratch = {owner->on};
    draw_edges_step draw = {matrix->rows,        matrix->group,
                            matrix->group_start, levels.of_row,
                            system->root_weight, matrix->major[0].inverse_norm,
                            system->copies,      .place = new_ints(&scratch, matrix->rows + 1)};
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

static level_graph restriction_of(scope *owner, edge_list entries, int32_t aggregates) {
    scope scratch = {owner->on};
    const ints order = order_by_pair(&scratch, (device_factor){entries.from, aggregates + 1},
                                     (device_factor){0}, entries.count);
    const level_graph rows = {aggregates, new_edges(owner, entries.count),
                              .start = new_ints(owner, (int64_t)aggregates + 1)};
    RUN(owner->on, merge_edges, entries.count, entries, rows.edges, .order = order);
    RUN(owner->on, find_starts, (int64_t)aggregates + 1, rows.edges.from, rows.start, entries.count);
    release_scope(&scratch);
    return rows;
}

/* Also completes the last graph so far, with its degrees. */
static void add_coarser_graph(scope *owner, hierarchy *levels) {
    engine *on = owner->on;
    const int level = levels->depth++ - 1;
    const level_graph fine = levels->graphs[level];
    scope scratch = {on};
    const ints parent = gathered(&scratch, (ints){0}, (ints){0}, fine.nodes);
    const ints aggregate = levels->aggregates[level] = new_ints(owner, fine.nodes);
    RUN(on, join_heaviest, fine.nodes, fine, parent);
    RUN(on, find_roots, fine.nodes, parent, aggregate);

    const ints crosses = new_ints(&scratch, fine.edges.count + 1),
               linked = zero_ints(&scratch, (int64_t)fine.nodes + 1);
    RUN(on, flag_crossings, fine.edges.count, fine.edges, aggregate, crosses, linked);
    const int32_t nodes = running_total(on, linked, fine.nodes);
    RUN(on, number_aggregates, fine.nodes, aggregate, linked);

    int32_t count;
    const ints chosen = flagged_rows(&scratch, crosses, fine.edges.count, &count);
    const coarsen_edges_step step = {
        fine, new_edges(&scratch, count), new_edges(&scratch, (int64_t)count + fine.nodes), chosen, aggregate,
        nodes};
    engine_run(on, STEP_coarsen_edges, &step, count, 1);
    engine_run(on, STEP_restrict_nodes, &step, fine.nodes, 1);
    levels->restrictions[level] = restriction_of(owner, step.restriction, nodes);
    levels->graphs[level + 1] = graph_of(owner, step.coarse, nodes);
    release_scope(&scratch);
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

static void add_scaled_row(double *restrict target, double multiple, const double *restrict row,
                           int64_t count) {
    for (int64_t i = 0; multiple != 0 && i < count; i++)
        target[i] += multiple * row[i];
}

/* Solves L x = I, with each component's last node grounded. x starts at zero. */
static void invert_grounded(const double *factor, int64_t size, double *x) {
    for (int64_t k = 0; k < size; k++) {
        x[k * size + k] = 1;
        for (int64_t i = k + 1; i < size; i++)
            add_scaled_row(x + i * size, factor[k * size + i], x + k * size, k + 1);
    }
    for (int64_t k = size - 1; k >= 0; k--) {
        const double *row = factor + k * size;
        for (int64_t j = 0; j <= k; j++)
            x[k * size + j] = row[k] > 0 ? x[k * size + j] / row[k] : 0;
        for (int64_t i = k + 1; i < size; i++)
            add_scaled_row(x + k * size, row[i], x + i * size, size);
    }
}

static doubles dense_inverse(scope *owner, level_graph net) {
    engine *on = owner->on;
    const int64_t size = net.nodes;
    const doubles spread = zero_doubles(owner, size * size);
    RUN(on, scatter_edges, net.edges.count, net, spread);
    double *factor = host_array(on, 2 * size * size, sizeof *factor);
    if (!factor)
        return (doubles){0};
    double *inverse = factor + size * size;
    engine_download(on, factor, spread.at, (size_t)(size * size) * sizeof *factor);
    factor_laplacian(factor, size);
    invert_grounded(factor, size, inverse);
    const doubles uploaded = upload_array(owner, inverse, size * size);
    free(factor);
    release_array(owner, spread.at);
    return uploaded;
}

/* ---- The cycle ---- */

/* Aggregates are too stiff, so their correction is raised, but only where a second visit has made it good. */
static const double BOOST = 1.5;

/* The eigenvalues of a cycle times L are all under BOOST, and mostly over this. */
static const double LEAST_EIGENVALUE = 0.1;

/* For the graphs from `first` on. */
static cycle_vectors vectors_from(scope *owner, const hierarchy *levels, int first, int columns, int stride) {
    const int bundle = owner->on->calls.device == FEREG_DEVICE_CPU ? CPU_BUNDLE : 1;
    const int bundles = (int)divide_up(columns, bundle);
    cycle_vectors vectors = {
        .on = owner->on, .columns = bundles * bundle, .bundles = bundles, .stride = stride};
    assert(vectors.columns <= stride);
    for (int level = first; level < levels->depth; level++) {
        const int64_t length = (int64_t)levels->graphs[level].nodes * stride;
        vectors.guess[level] = new_doubles(owner, length);
        if (level > first || levels->cycles > 1)
            vectors.right[level] = new_doubles(owner, length);
        if (level > first)
            vectors.out[level] = new_doubles(owner, length);
    }
    return vectors;
}

cycle_vectors new_cycle_vectors(scope *owner, const hierarchy *levels, int columns, int stride) {
    return vectors_from(owner, levels, 0, columns, stride);
}

/* A launch of this many times the threads that run at once still takes about the least time that any does. */
enum { FREE_MULTIPLE = 4 };
enum { WHOLE_TEAM = 32 }; /* a warp */

/* Runs a step with the largest teams that cost nothing. */
static void run_in_teams(const cycle_vectors *vectors, int name, cycle_level step) {
    const int64_t threads = (int64_t)FREE_MULTIPLE * vectors->on->calls.threads_at_once,
                  nodes = step.net.nodes;
    step.stride = vectors->stride;
    step.team = 1;
    while (step.team < WHOLE_TEAM && 2 * nodes * vectors->bundles * step.team <= threads)
        step.team *= 2;
    const int64_t to_a_warp = step.team > 1 ? WHOLE_TEAM / step.team : 1;
    engine_run(vectors->on, name, &step, divide_up(nodes, to_a_warp) * to_a_warp,
               vectors->bundles * step.team);
}

/* Two visits of a graph a third the size keep the cycle's cost linear. */
static bool is_visited_twice(const hierarchy *levels, int level) {
    return level > 0 && level + 1 < levels->depth &&
           3 * levels->graphs[level].edges.count <= levels->graphs[level - 1].edges.count;
}

static void solve_coarsely(const hierarchy *levels, const cycle_vectors *vectors, int level, doubles right,
                           doubles out);

static void visit(const hierarchy *levels, const cycle_vectors *vectors, int level, doubles right,
                  doubles out, bool adds) {
    cycle_level step = {levels->graphs[level], right, vectors->guess[level], out, .adds = adds};
    const int next = level + 1;
    if (next == levels->depth) {
        step.guess = levels->last_inverse;
        run_in_teams(vectors, STEP_solve_densely, step);
        return;
    }
    run_in_teams(vectors, STEP_restrict_residual,
                 (cycle_level){levels->restrictions[level], .guess = right, .out = vectors->right[next]});
    solve_coarsely(levels, vectors, next, vectors->right[next], vectors->out[next]);
    RUN_2D(vectors->on, add_correction, step.net.nodes, vectors->bundles, step.net.damped_inverse, right,
           vectors->out[next], step.guess, levels->aggregates[level], vectors->stride,
           is_visited_twice(levels, next) ? BOOST : 1);
    run_in_teams(vectors, STEP_smooth_last, step);
}

/* May overwrite `right`. */
static void solve_coarsely(const hierarchy *levels, const cycle_vectors *vectors, int level, doubles right,
                           doubles out) {
    visit(levels, vectors, level, right, out, false);
    if (!is_visited_twice(levels, level))
        return;
    run_in_teams(vectors, STEP_take_residual,
                 (cycle_level){levels->graphs[level], right, out, right, .boost = 1});
    visit(levels, vectors, level, right, out, true);
}

/* Most of a cycle's launches are for its smallest graphs, and their part of it is linear. So its matrix is
 * formed once, as the cycle of the identity, where one launch can multiply by it. That takes tens of
 * megabytes, which a limit on memory may not spare. */
static void flatten_hierarchy(scope *owner, hierarchy *levels) {
    const int64_t most_cells =
        owner->on->limit > 0 ? 0 : (int64_t)FREE_MULTIPLE * owner->on->calls.threads_at_once;
    int first = levels->depth - 1;
    while (first > 0 &&
           (int64_t)levels->graphs[first - 1].nodes * levels->graphs[first - 1].nodes <= most_cells)
        first--;
    if (first == levels->depth - 1)
        return;
    const int size = levels->graphs[first].nodes;
    const doubles matrix = new_doubles(owner, (int64_t)size * size);
    scope scratch = {owner->on};
    const doubles identity = new_doubles(&scratch, (int64_t)size * size);
    const cycle_vectors vectors = vectors_from(&scratch, levels, first, size, size);
    RUN_2D(owner->on, set_identity, size, size, identity, size, is_visited_twice(levels, first) ? BOOST : 1);
    solve_coarsely(levels, &vectors, first, identity, matrix);
    release_scope(&scratch);
    levels->last_inverse = matrix;
    levels->depth = first + 1;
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
    *made = (hierarchy){.first = intercept->first, .depth = 1};
    made->graphs[0] = finest_graph(owner, system, (device_factor){intercept->level, intercept->count});
    while (made->graphs[made->depth - 1].nodes > DENSE_NODES)
        add_coarser_graph(owner, made);
    made->last_inverse = dense_inverse(owner, made->graphs[made->depth - 1]);
    made->cycles = cycles_worth_making(owner->on, made, system->matrix->rows);
    flatten_hierarchy(owner, made);
}

/* Several cycles are steps of Richardson's method, whose lengths make Chebyshev's polynomial. */
void apply_hierarchy(const hierarchy *levels, const cycle_vectors *vectors, doubles right, doubles out) {
    const level_graph *net = levels->graphs;
    const int64_t first = (int64_t)levels->first * vectors->stride;
    right = doubles_from(right, first);
    out = doubles_from(out, first);
    if (levels->cycles == 1) {
        visit(levels, vectors, 0, right, out, false);
        return;
    }
    const doubles left = vectors->right[0];
    for (int cycle = 0; cycle < levels->cycles; cycle++) {
        const double place = (1 + cos(M_PI * (cycle + 0.5) / levels->cycles)) / 2;
        const double length = 1 / (LEAST_EIGENVALUE + place * (BOOST - LEAST_EIGENVALUE));
        if (cycle == 0)
            RUN(vectors->on, restore_column, (int64_t)net->nodes * vectors->stride, as_reals(right),
                .out = left, .unit = length);
        else
            run_in_teams(vectors, STEP_take_residual,
                         (cycle_level){*net, .right = right, .guess = out, .out = left, .boost = length});
        visit(levels, vectors, 0, left, out, cycle > 0);
    }
}

/* ---- Trends ---- */

static double mean_of_variable(engine *on, const shared_slope *slope, int32_t levels) {
    scope scratch = {on};
    const doubles weights = copy_doubles(&scratch, slope->inverse_weight, levels);
    RUN(on, invert, levels, weights);
    const double mean = sum_of_products(on, weights, slope->on_earlier, levels) /
                        sum_of_products(on, weights, (doubles){0}, levels);
    release_scope(&scratch);
    return mean;
}

/* |t| times the root of the weight, for each row. */
static doubles weigh_by_trend(scope *owner, const trend_map *map, const minor_term *terms, int64_t rows) {
    const doubles root = zero_doubles(owner, rows);
    for (int term = 0; term < map->terms; term++)
        RUN(owner->on, subtract_term, rows, terms->level, doubles_from(map->profile, term * map->levels),
            terms[term].multiplier, root);
    RUN(owner->on, gather_doubles, rows, root, root, .out = root);
    RUN(owner->on, take_roots, rows, root, root, 1);
    return root;
}

void build_trend(scope *owner, const normal_system *system, const shared_slope *slope,
                 trend_hierarchy *made) {
    engine *on = owner->on;
    const sweep_matrix *matrix = system->matrix;
    const minor_term *terms = slope->intercept;
    const int64_t levels = terms->count;
    made->map = (trend_map){.first = terms->first, .levels = levels, .terms = slope->earlier + 1};
    made->map.profile = new_doubles(owner, made->map.terms * levels);
    RUN_2D(on, take_profile, levels, made->map.terms, made->map, slope->on_earlier, slope->scale,
           mean_of_variable(on, slope, terms->count));

    scope scratch = {on};
    const doubles root = weigh_by_trend(&scratch, &made->map, terms, matrix->rows);
    sweep_matrix weighted = *matrix;
    weighted.major[0] =
        (major_term){root, sum_by_level(&scratch, (device_factor){matrix->group, matrix->groups}, root, root,
                                        matrix->rows)};
    RUN(on, invert, matrix->groups, weighted.major[0].inverse_norm);
    build_hierarchy(owner, &(normal_system){.matrix = &weighted, .root_weight = root},
                    &(minor_term){terms->level, root, 0, terms->count}, &made->levels);
    release_scope(&scratch);
}

void set_trend_block(scope *owner, trend_hierarchy *trend, int columns, int stride) {
    trend->cycles = new_cycle_vectors(owner, &trend->levels, columns, stride);
    trend->map.right = new_doubles(owner, trend->map.levels * stride);
    trend->map.solved = new_doubles(owner, trend->map.levels * stride);
    trend->map.stride = stride;
}

void add_trend(const trend_hierarchy *trend, doubles right, doubles out) {
    const cycle_vectors *cycles = &trend->cycles;
    RUN_2D(cycles->on, gather_trend, trend->map.levels, cycles->columns, trend->map, right);
    apply_hierarchy(&trend->levels, cycles, trend->map.right, trend->map.solved);
    RUN_2D(cycles->on, scatter_trend, trend->map.levels, cycles->columns, trend->map, out);
}
