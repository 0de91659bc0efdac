/* Which options go together. A fault is FEREG_BAD_USAGE. */
#ifndef FEREG_FORMULA_OPTION_RULES_H
#define FEREG_FORMULA_OPTION_RULES_H

#include "formula/parser.h"

/* Also fills in what one option implies for another: `vcov`, `dof` and `connected`. */
void settle_options(parser *in, model_options *options);

/* Once the terms are complete. */
void check_options_against_terms(parser *in, const model_options *options, const model_terms *terms);

#endif
