/* The library's options by name. */
#ifndef FEREG_SESSION_OPTIONS_H
#define FEREG_SESSION_OPTIONS_H

#include "report/style.h"

/* What the rows' offsets refer to. */
struct fereg_settings {
    output_style style; /* first, where lib/report finds it without knowing the rest */
    model_options model;
    run_options run;
    fereg_shard shard;          /* only its index and count */
    struct shared_texts *texts; /* what fereg_settings_set has copied */
};

_Static_assert(offsetof(fereg_settings, style) == 0, "the style comes first");

/* NULL if there is no option of that name. */
const option_row *find_option(const char *name);

#endif
