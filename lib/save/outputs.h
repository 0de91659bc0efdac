/* The three outputs of fereg_save, and the estimated effects that two of them need. */
#ifndef FEREG_SAVE_OUTPUTS_H
#define FEREG_SAVE_OUTPUTS_H

#include "save/lines.h"
#include "save/save.h"

fereg_status save_rows(struct fereg_fit *fit, const csv_output *output, fereg_error *error);
fereg_status save_effects(struct fereg_fit *fit, const csv_output *output, fereg_error *error);
fereg_status save_within(struct fereg_fit *fit, const csv_output *output, fereg_error *error);

/* Sets fit->effects, unless they are there already or the model has none. */
fereg_status solve_for_effects(struct fereg_fit *fit, fereg_error *error);

/* A source that combines others reads them this many rows at a time, into its stack. */
enum { STRIP_ROWS = 512 };

#endif
