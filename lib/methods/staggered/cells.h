/* The cells of callaway(), and where their members lie on the back end.
 *
 * A *cell* compares one cohort with its controls, at one time against a base. Its *members* are units in a
 * panel, and rows in repeated cross-sections. They form *groups*: the controls and the treated, and in
 * cross-sections those two at the time and then at the base.
 *
 * The rows are sorted by time, cohort and unit. The controls of any cell are the latest cohorts, less perhaps
 * its own, so a group is one or two ranges of rows. In a panel, the rows of each time hold the same units in
 * the same order, and the first time's rows are numbered as the members are. */
#ifndef FEREG_METHODS_STAGGERED_CELLS_H
#define FEREG_METHODS_STAGGERED_CELLS_H

#include "methods/staggered/staggered.h"

/* Cohorts and times are places in the design's lists. */
typedef struct {
    int32_t cohort, time, base;
    int32_t first_control; /* the controls are the other cohorts from this one on */
    int32_t first_alike;   /* the first of the neighbouring cells that have the same members, x and w */
} cell;

typedef struct {
    bool is_panel;
    int64_t members;
    sorted_rows data;       /* the outcome and the covariates are centred */
    ints pairs, clusters;   /* of each member's first row; the second is absent if each is its own cluster */
    double *cohort_weights; /* over the members' first rows */

    int32_t count;
    cell *cells;
    average_list averages;

    int groups_per_cell;
    int32_t range_count;
    member_range *ranges; /* by group, with their rows alone */
} cell_layout;

/* Releases the arrays of `work` as it sorts them. Fails if a unit has two clusters, or a cell has no
 * controls. */
fereg_status lay_out_cells(staggered_fit *work, cell_layout *made);

/* Fails with a message that names the cell, and ends with the cause. NULL stands for a want of memory. */
fereg_status fail_for_cell(const staggered_fit *work, const cell *failed, const char *cause);

#endif
