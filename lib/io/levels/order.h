/* The order of a factor's levels, as the dictionaries of an Arrow column list them. Each batch, row group or
 * part may have a dictionary of its own. The order is that of the first in the file, followed by whatever
 * each later one adds, as when R or pandas joins factors. */
#ifndef FEREG_IO_LEVELS_ORDER_H
#define FEREG_IO_LEVELS_ORDER_H

#include "base/text/buffer.h"

#include <stdint.h>

typedef struct level_order level_order;

/* NULL when memory runs out. */
level_order *level_order_new(void);
void level_order_free(level_order *order);

/* ---- While the file is read, on any thread ---- */

/* Whether the dictionary with that fingerprint has been added. If so, notes that it also serves that row. */
bool level_order_has(level_order *order, uint64_t fingerprint, int32_t first_row);

/* Takes over the texts of a dictionary, and the size_t at which each ends. False when memory runs out. */
bool level_order_add(level_order *order, uint64_t fingerprint, int32_t first_row, buffer *texts,
                     buffer *ends);

/* ---- Afterwards ---- */

typedef struct {
    const char *text;
    int32_t code;  /* the caller's own */
    int64_t place; /* in the order, or NOT_LISTED */
} listed_label;

#define NOT_LISTED INT64_MAX

/* Gives distinct labels their places, and sorts them by those. `encoding` is the column's. False when memory
 * runs out. */
bool level_order_sort(const level_order *order, const char *encoding, listed_label *labels, size_t count);

#endif
