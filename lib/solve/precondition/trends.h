/* Multigrid for a slope that the major effect has too, as in worker[year] + firm[year].
 *
 * A trend that a region's firms share is as nearly absorbed as a level that they share. With t for the
 * centred variable, the levels' coefficients on t behave as intercepts do under t^2 times the weights, and
 * get that hierarchy. What it gives is added to what the diagonal and the intercept's hierarchy give. */
#ifndef FEREG_SOLVE_PRECONDITION_TRENDS_H
#define FEREG_SOLVE_PRECONDITION_TRENDS_H

#include "solve/precondition/multigrid.h"

typedef struct {
    trend_map map;
    hierarchy levels;
    cycle_vectors cycles; /* for a block of columns, as are the map's vectors */
} trend_hierarchy;

void build_trend(scope *owner, const normal_system *system, const shared_slope *slope, trend_hierarchy *made);
void set_trend_block(scope *owner, trend_hierarchy *trend, int columns, int stride);

/* Adds to `out`, a level vector like `right`. */
void add_trend(const trend_hierarchy *trend, doubles right, doubles out);

#endif
