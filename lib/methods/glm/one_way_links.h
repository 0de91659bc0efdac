/* The separation that two effects make between them, found exactly and without a regression. */
#ifndef FEREG_METHODS_GLM_ONE_WAY_LINKS_H
#define FEREG_METHODS_GLM_ONE_WAY_LINKS_H

#include "solve/on_device.h"

/* Sets `separated` for zeros of a Poisson outcome that the intercepts of these two effects separate: all of
 * them, unless the levels' graph is very long. */
void flag_one_way_links(engine *on, observed_rows seen, coding first, coding second, ints separated);

#endif
