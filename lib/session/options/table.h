/* The library's options by name. */
#ifndef FEREG_SESSION_OPTIONS_TABLE_H
#define FEREG_SESSION_OPTIONS_TABLE_H

#include "base/option.h"

/* What the rows' offsets refer to. */
struct fereg_settings {
    model_options model;
    run_options run;
    struct shared_texts *texts; /* what fereg_settings_set has copied */
};

enum { LIBRARY_OPTION_GROUPS = 6 };
extern const option_group LIBRARY_OPTIONS[LIBRARY_OPTION_GROUPS];

#endif
