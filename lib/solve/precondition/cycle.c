/* The multigrid cycle: smooth, correct from the coarser graph, smooth again. */
#include "solve/precondition/multigrid.h"

#include <assert.h>

/* Aggregates are too stiff, so their correction is raised, but only where a second visit has made it good. */
static const double BOOST = 1.5;

/* The eigenvalues of a cycle times L are all under BOOST, and mostly over this. */
static const double LEAST_EIGENVALUE = 0.1;

cycle_vectors new_cycle_vectors(scope *owner, const hierarchy *levels, int columns, int stride) {
    const int bundle = owner->on->calls.device == FEREG_DEVICE_CPU ? CPU_BUNDLE : 1;
    const int bundles = (int)divide_up(columns, bundle);
    cycle_vectors vectors = {
        .on = owner->on, .columns = bundles * bundle, .bundles = bundles, .stride = stride};
    assert(vectors.columns <= stride);
    for (int level = 0; level < levels->depth; level++) {
        const int64_t length = (int64_t)levels->graphs[level].nodes * stride;
        vectors.guess[level] = new_doubles(owner, length);
        if (level > 0 || levels->cycles > 1)
            vectors.right[level] = new_doubles(owner, length);
        if (level > 0)
            vectors.out[level] = new_doubles(owner, length);
    }
    return vectors;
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

static void visit(const hierarchy *levels, const cycle_vectors *vectors, int level, doubles right,
                  doubles out, bool adds) {
    const level_graph *net = &levels->graphs[level], *coarse = net + 1;
    const int next = level + 1;
    if (next == levels->depth) {
        run_in_teams(
            vectors, STEP_solve_densely,
            (cycle_level){*net, .right = right, .guess = levels->last_inverse, .out = out, .adds = adds});
        return;
    }
    /* Two visits of a graph a third the size keep the cycle's cost linear. */
    const bool is_exact = next + 1 == levels->depth && !levels->is_flattened;
    const bool twice = !is_exact && 3 * coarse->edges.count <= net->edges.count;
    const cycle_level step = {*net,
                              levels->aggregates[level],
                              right,
                              vectors->guess[level],
                              out,
                              vectors->right[next],
                              vectors->out[next],
                              coarse->nodes,
                              vectors->stride,
                              twice ? BOOST : 1,
                              .adds = adds};
    engine_run(vectors->on, STEP_smooth_first, &step, net->nodes, vectors->columns);
    run_in_teams(vectors, STEP_restrict_residual, step);
    visit(levels, vectors, next, step.coarse_right, step.coarse_out, false);
    if (twice) {
        run_in_teams(vectors, STEP_take_residual,
                     (cycle_level){*coarse, .right = step.coarse_right, .guess = step.coarse_out,
                                   .out = step.coarse_right, .boost = 1});
        visit(levels, vectors, next, step.coarse_right, step.coarse_out, true);
    }
    engine_run(vectors->on, STEP_add_correction, &step, net->nodes, vectors->columns);
    run_in_teams(vectors, STEP_smooth_last, step);
}

/* Most of a cycle's launches are for its smallest graphs, and their part of it is linear. So its matrix is
 * formed once, as the cycle of the identity, where one launch can multiply by it. That takes tens of
 * megabytes, which a limit on memory may not spare. */
void flatten_hierarchy(scope *owner, hierarchy *levels) {
    const int64_t most_cells =
        owner->on->limit > 0 ? 0 : (int64_t)FREE_MULTIPLE * owner->on->calls.threads_at_once;
    int first = levels->depth - 1;
    while (first > 0 &&
           (int64_t)levels->graphs[first - 1].nodes * levels->graphs[first - 1].nodes <= most_cells)
        first--;
    if (first == levels->depth - 1)
        return;
    hierarchy rest = {.depth = levels->depth - first, .last_inverse = levels->last_inverse};
    for (int level = 0; level < rest.depth; level++) {
        rest.graphs[level] = levels->graphs[first + level];
        rest.aggregates[level] = levels->aggregates[first + level];
    }
    const int size = rest.graphs->nodes;
    levels->last_inverse = new_doubles(owner, (int64_t)size * size);
    levels->depth = first + 1;
    levels->is_flattened = true;
    scope scratch = {owner->on};
    const doubles identity = new_doubles(&scratch, (int64_t)size * size);
    const cycle_vectors vectors = new_cycle_vectors(&scratch, &rest, size, size);
    RUN_2D(owner->on, set_identity, size, size, identity, size);
    visit(&rest, &vectors, 0, identity, levels->last_inverse, false);
    release_scope(&scratch);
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
