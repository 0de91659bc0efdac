/* Which options go together. A fault is FEREG_BAD_USAGE. */
#ifndef FEREG_FORMULA_OPTION_RULES_H
#define FEREG_FORMULA_OPTION_RULES_H

#include "formula/parser.h"

/* Also fills in what one option implies for another: `vcov` and `dof`. */
void settle_options(parser *in, model_options *options);

#endif
