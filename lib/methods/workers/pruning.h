/* Finds the careers that lie outside a connected set. */
#ifndef FEREG_METHODS_WORKERS_PRUNING_H
#define FEREG_METHODS_WORKERS_PRUNING_H

#include "methods/workers/careers.h"

/* 1 for each career outside the component with the most rows; of equals, the first in the file. For the
 * leave-out set, each worker without whom that component falls apart goes too, and all begins again. */
ints prune_careers(scope *owner, const careers *found, connected_set set);

#endif
