/* Panels with a row for each label. */
#ifndef FEREG_CMD_FORMATS_ROWS_H
#define FEREG_CMD_FORMATS_ROWS_H

#include "panel.h"

/* The estimates of the terms that no other panel has drawn, if there are any. */
void draw_other_terms(figure *whole, bool *const *is_drawn);

/* The parts of the outcome's variance, if a model has them: a pale bar for plug-in, a full one for leave-out.
 */
void draw_variances(figure *whole);

#endif
