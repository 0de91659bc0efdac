/* The models of a run, parsed and in order. */
#ifndef FEREG_SESSION_PLAN_H
#define FEREG_SESSION_PLAN_H

#include "formula/model.h"

#include <stdatomic.h>

/* The models of one formula. A session's caches point into them, so it holds them beyond the plan's life. */
typedef struct plan_entry {
    struct plan_entry *next;
    atomic_int holders;
    model_list list;
    fereg_settings *settings; /* which hold the options' texts */
    region *implied;          /* for the options that those imply */
    size_t call;              /* of fereg_plan_add_with, from 1 */
} plan_entry;

struct fereg_plan {
    plan_entry *first, *last;
    size_t calls, model_count;
};

void plan_entry_release(plan_entry *entry);

#endif
