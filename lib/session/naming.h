/* The options of a model, as its results record them. */
#ifndef FEREG_SESSION_NAMING_H
#define FEREG_SESSION_NAMING_H

#include "base/option.h"

typedef struct {
    fereg_given_option *at;
    size_t count;
} option_list;

typedef struct model_names {
    option_list options, style; /* as in a fereg_result */
} model_names;

/* `of_run` are the options of the session, of which the model's may be a copy with more added. The names
 * point into both. NULL when memory runs out. */
model_names *name_options(const model_options *options, const model_options *of_run, region **memory);

/* Gives a result, fitted or failed, its title, filter, options and style. */
void record_options(const model_options *options, const model_names *names, fereg_result *result);

#endif
