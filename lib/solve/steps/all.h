/* Every step, with the rough cost of one item, from which the CPU sizes its threads' shares. */
#ifndef FEREG_SOLVE_STEPS_ALL_H
#define FEREG_SOLVE_STEPS_ALL_H

#include "solve/steps/columns.h"
#include "solve/steps/labels.h"
#include "solve/steps/lsmr.h"
#include "solve/steps/multigrid.h"
#include "solve/steps/singletons.h"
#include "solve/steps/terms.h"

#define FOR_EACH_STEP(X)                                                                                     \
    X(fold_copies, 8)                                                                                        \
    X(gather_ints, 1)                                                                                        \
    X(scatter_ints, 1)                                                                                       \
    X(find_mismatch, 1)                                                                                      \
    X(find_descent, 1)                                                                                       \
    X(mark_used, 1)                                                                                          \
    X(pair_codes, 1)                                                                                         \
    X(mark_run_ends, 1)                                                                                      \
    X(list_flagged, 1)                                                                                       \
    X(find_starts, 16)                                                                                       \
    X(join_levels, 2)                                                                                        \
    X(find_roots, 1)                                                                                         \
    X(take_census, 1)                                                                                        \
    X(find_singleton, 1)                                                                                     \
    X(peel_singletons, 1)                                                                                    \
    X(invert_flags, 1)                                                                                       \
    X(describe_strips, 8)                                                                                    \
    X(gather_doubles, 1)                                                                                     \
    X(find_examples, 1)                                                                                      \
    X(take_roots, 1)                                                                                         \
    X(sum_by_level, 8)                                                                                       \
    X(take_coefficients, 1)                                                                                  \
    X(subtract_term, 1)                                                                                      \
    X(scale_by_level, 1)                                                                                     \
    X(judge_slope, 1)                                                                                        \
    X(invert, 1)                                                                                             \
    X(sum_diagonal, 2)                                                                                       \
    X(fill_doubles, 1)                                                                                       \
    X(sum_distances, 32)                                                                                     \
    X(choose_scale, 1)                                                                                       \
    X(store_column, 32)                                                                                      \
    X(restore_column, 1)                                                                                     \
    X(combine_columns, 64)                                                                                   \
    X(sum_scores, 8)                                                                                         \
    X(smooth_scores, 1)                                                                                      \
    X(collect_gradient, 8)                                                                                   \
    X(multiply_vectors, 32)                                                                                  \
    X(advance_scalars, 1)                                                                                    \
    X(advance_vectors, 2)                                                                                    \
    X(draw_edges, 2)                                                                                         \
    X(merge_edges, 8)                                                                                        \
    X(mirror_edges, 1)                                                                                       \
    X(join_heaviest, 16)                                                                                     \
    X(flag_crossings, 1)                                                                                     \
    X(number_aggregates, 1)                                                                                  \
    X(coarsen_edges, 1)                                                                                      \
    X(spread_edges, 1)                                                                                       \
    X(smooth_first, 1)                                                                                       \
    X(restrict_residual, 8)                                                                                  \
    X(add_correction, 1)                                                                                     \
    X(smooth_last, 8)                                                                                        \
    X(keep_residual, 8)                                                                                      \
    X(solve_densely, 16)

#define STEP_NUMBER(name, cost) STEP_##name,
enum { FOR_EACH_STEP(STEP_NUMBER) STEP_COUNT };

#endif
