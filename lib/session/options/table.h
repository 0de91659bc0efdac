/* The library's options by name. */
#ifndef FEREG_SESSION_OPTIONS_TABLE_H
#define FEREG_SESSION_OPTIONS_TABLE_H

#include "report/style.h"

/* What the rows' offsets refer to. */
struct fereg_settings {
    output_style style; /* first, where lib/report finds it without knowing the rest */
    model_options model;
    run_options run;
    struct shared_texts *texts; /* what fereg_settings_set has copied */
};

_Static_assert(offsetof(fereg_settings, style) == 0, "the style comes first");

enum { LIBRARY_OPTION_GROUPS = 7 };
extern const option_group LIBRARY_OPTIONS[LIBRARY_OPTION_GROUPS];

#endif
