/* The multigrid cycle: smooth, correct from the coarser graph, smooth again. */
#include "solve/precondition/multigrid.h"

/* Aggregates are too stiff, so their correction is raised, but only where a second visit has made it good. */
static const double BOOST = 1.5;

cycle_vectors new_cycle_vectors(scope *owner, const hierarchy *levels, int columns, int stride) {
    cycle_vectors vectors = {.on = owner->on, .columns = columns, .stride = stride};
    for (int level = 0; level < levels->depth; level++) {
        const int64_t length = (int64_t)levels->graphs[level].nodes * stride;
        vectors.guess[level] = new_doubles(owner, length);
        if (level > 0) {
            vectors.right[level] = new_doubles(owner, length);
            vectors.out[level] = new_doubles(owner, length);
        }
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
    engine_run(on, STEP_restrict_residual, &step, net->nodes, columns);
    visit(levels, vectors, next, step.coarse_right, step.coarse_out, false);
    if (twice) {
        RUN_2D(on, keep_residual, coarse->nodes, columns, .net = *coarse, .right = step.coarse_right,
               .guess = step.coarse_out, .stride = stride);
        visit(levels, vectors, next, step.coarse_right, step.coarse_out, true);
    }
    engine_run(on, STEP_add_correction, &step, net->nodes, columns);
    engine_run(on, STEP_smooth_last, &step, net->nodes, columns);
}

void apply_cycle(const hierarchy *levels, const cycle_vectors *vectors, doubles right, doubles out) {
    const int64_t first = (int64_t)levels->first * vectors->stride;
    visit(levels, vectors, 0, doubles_from(right, first), doubles_from(out, first), false);
}
