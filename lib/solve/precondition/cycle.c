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

static void visit(const hierarchy *levels, const cycle_vectors *vectors, int level, doubles right,
                  doubles out, bool adds) {
    engine *on = vectors->on;
    const level_graph *net = &levels->graphs[level], *coarse = net + 1;
    const int columns = vectors->columns, stride = vectors->stride, next = level + 1;
    if (next == levels->depth) {
        RUN_2D(on, solve_densely, net->nodes, columns, levels->last_inverse, right, out, net->nodes, stride);
        return;
    }
    /* Two visits of a graph a third the size keep the cycle's cost linear. */
    const bool twice = next + 1 < levels->depth && 3 * coarse->edges.count <= net->edges.count;
    const cycle_level step = {*net,
                              levels->aggregates[level],
                              right,
                              vectors->guess[level],
                              out,
                              vectors->right[next],
                              vectors->out[next],
                              coarse->nodes,
                              stride,
                              twice ? BOOST : 1,
                              adds};
    engine_run(on, STEP_smooth_first, &step, net->nodes, columns);
    engine_run(on, STEP_restrict_residual, &step, net->nodes, vectors->bundles);
    visit(levels, vectors, next, step.coarse_right, step.coarse_out, false);
    if (twice) {
        RUN_2D(on, take_residual, coarse->nodes, vectors->bundles, .net = *coarse, .right = step.coarse_right,
               .guess = step.coarse_out, .out = step.coarse_right, .stride = stride, .boost = 1);
        visit(levels, vectors, next, step.coarse_right, step.coarse_out, true);
    }
    engine_run(on, STEP_add_correction, &step, net->nodes, columns);
    engine_run(on, STEP_smooth_last, &step, net->nodes, vectors->bundles);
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
            RUN_2D(vectors->on, take_residual, net->nodes, vectors->bundles, .net = *net, .right = right,
                   .guess = out, .out = left, .stride = vectors->stride, .boost = length);
        visit(levels, vectors, 0, left, out, cycle > 0);
    }
}
