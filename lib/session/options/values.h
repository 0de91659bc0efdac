/* Setters for the options whose values have a syntax of their own, or that set several fields. */
#ifndef FEREG_SESSION_OPTIONS_VALUES_H
#define FEREG_SESSION_OPTIONS_VALUES_H

#include "base/option.h"

/* For the field of that name. */
option_setter set_time_step, set_tolerance, set_level, set_byte_count, set_delimiter, set_decimal,
    set_encoding;

/* For the whole model_options. */
option_setter set_vcov, set_draws, set_seed;

/* For the whole read_options. */
option_setter set_skip, set_skip_footer;

#endif
