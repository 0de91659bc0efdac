/* A run from start to end: the models' columns, the rows while the GPU starts, the fits. */
#ifndef FEREG_SESSION_RUN_H
#define FEREG_SESSION_RUN_H

#include "base/stopwatch.h"
#include "session/devices.h"
#include "session/plan.h"
#include "session/solvers.h"

#include <sys/types.h>

/* What lasts from one run to the next. Starts as zero, and must not move. */
struct fereg_session {
    fereg_settings *settings; /* which hold the options' texts */
    run_options options;
    bool is_single_run;
    pid_t process; /* that started the threads and the GPU */
    run_context context;
    devices engines;
    table_reader *reader;
    frame *data;
    solver_list solvers;
    struct held_entry *held; /* every formula that the frame has seen */
    region *memory;
};

/* The time on `watch` counts as reading. The plan is not empty. */
fereg_status run_plan(fereg_session *session, const fereg_plan *plan, stopwatch watch, fereg_error *error);

/* Once the frame is gone. */
void release_plans(fereg_session *session);

#endif
