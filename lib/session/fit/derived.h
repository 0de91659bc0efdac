/* Models that another one implies: on its rows, with its effects, weights and kind of errors. */
#ifndef FEREG_SESSION_FIT_DERIVED_H
#define FEREG_SESSION_FIT_DERIVED_H

#include "frame/frame.h"

/* Without the notes on the formula, and without what is asked after a fit. */
model bare_model(const model *whole);

/* Turns the columns of a model with instruments into those of the least-squares fit of one of them on the
 * exogenous regressors and the instruments. */
void regress_on_instruments(regressors *columns, int outcome);

#endif
