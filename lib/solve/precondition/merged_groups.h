/* A shorter matrix with the same A'A, for the iterations on an ill-connected panel. merged_groups.c has the
 * maths. */
#ifndef FEREG_SOLVE_PRECONDITION_MERGED_GROUPS_H
#define FEREG_SOLVE_PRECONDITION_MERGED_GROUPS_H

#include "solve/factors.h"

typedef struct {
    sweep_matrix matrix;
    ints copies; /* for each group, the number that it stands for; absent if none were merged */
} merged_groups;

/* Gives `whole` itself unless that is much longer. The arrays belong to `owner`. */
merged_groups merge_groups(scope *owner, const sweep_matrix *whole);

#endif
