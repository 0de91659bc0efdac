/* The rows in which workers and firms can be compared: the largest connected set, or the leave-out set of
 * Kline, Saggio and Sølvsten, which stays connected when any one worker goes. */
#ifndef FEREG_METHODS_WORKERS_CONNECTED_H
#define FEREG_METHODS_WORKERS_CONNECTED_H

#include "solve/prepared.h"

typedef struct {
    connected_set set;
    bool drops_lone_workers; /* those with one row, although the problem keeps its singletons */
} pruning_rule;

static inline pruning_rule pruning_for(const model_options *options) {
    return (pruning_rule){options->connected, options->decompose && options->keep_singletons};
}

static inline const char *name_of_set(connected_set set) {
    return set == CONNECTED_LARGEST ? "largest connected" : "leave-out";
}

/* As prepared_new, on the rows that the rule leaves. The others are the prepared problem's singletons, and
 * its excluded rows: the `disconnected` ones and the lone workers. `given` changes during the call only. */
fereg_status open_connected(engine *on, problem *given, pruning_rule rule, prepared_problem **made,
                            int64_t *disconnected, fereg_error *error);

#endif
