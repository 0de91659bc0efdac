/* Sends single precision's columns as floats, because the bus to a GPU bounds most fits. */
#ifndef FEREG_DEVICE_NARROWING_H
#define FEREG_DEVICE_NARROWING_H

#include "device/calls.h"

/* The median of a few rows. Almost surely it is near the middle of any nine tenths of the rows. */
double typical_value(const number_source *source, int64_t count);

/* Rounds each value's distance from `origin` to float on the way. False, with `target` undefined, if a
 * distance is too large or too small for a float. */
bool upload_as_floats(engine *self, doubles target, const number_source *source, int64_t count,
                      double origin);

#endif
