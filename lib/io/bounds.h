/* What the readers refuse. The manual states these. */
#ifndef FEREG_IO_BOUNDS_H
#define FEREG_IO_BOUNDS_H

#include <stdint.h>

enum {
    MAX_RECORD_MEBIBYTES = 16,
    MAX_RECORD_BYTES = MAX_RECORD_MEBIBYTES << 20,
    MAX_COLUMNS = 200000,
    MAX_ROWS = INT32_MAX,
    MAX_TEXT_LEVELS = 1 << 30
};

#endif
