/* Time zones: how far a place's clocks are ahead of UTC at any instant. */
#ifndef FEREG_IO_TYPED_ZONES_H
#define FEREG_IO_TYPED_ZONES_H

#include "base/region.h"

#include <stdint.h>

typedef struct time_zone time_zone;

/* `name` is UTC, an offset such as +05:30, or a name in the system's tz database, such as Europe/Paris. Gives
 * NULL if it is none of these, or if memory runs out. */
const time_zone *load_time_zone(region **memory, const char *name);

/* The offset in seconds, at so many seconds after 1970 began in UTC. Safe on any thread. */
int utc_offset(const time_zone *zone, int64_t instant);

#endif
