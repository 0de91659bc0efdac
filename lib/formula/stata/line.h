/* A line of reghdfe, ivreghdfe or ppmlhdfe as a model. */
#ifndef FEREG_FORMULA_STATA_LINE_H
#define FEREG_FORMULA_STATA_LINE_H

#include "formula/grammar.h"

/* Takes the place of both parse_options and parse_formula. The text must last as long as the model. */
void parse_stata_line(parser *in, const char *typed, model_draft *draft);

#endif
