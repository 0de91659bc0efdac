/* The library's options by name. */
#ifndef FEREG_SESSION_OPTIONS_TABLE_H
#define FEREG_SESSION_OPTIONS_TABLE_H

#include "base/option.h"

/* What the rows' offsets refer to. A copy by value borrows the original's texts. */
struct fereg_settings {
    model_options model;
    run_options run;
    region *memory; /* what fereg_settings_set has copied */
};

enum { LIBRARY_OPTION_GROUPS = 6 };
extern const option_group LIBRARY_OPTIONS[LIBRARY_OPTION_GROUPS];

/* settings.c: replaces every text by a copy in `memory`. */
fereg_status own_texts(fereg_settings *settings, region **memory, fereg_error *error);

#endif
