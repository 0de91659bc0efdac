/* Makes a typed file's schema, and owns its texts: types, labels and value labels. Those that are not UTF-8
 * are converted, and none is refused, as it may belong to a column that no model uses. Functions that give a
 * bool are false when memory runs out. */
#ifndef FEREG_IO_TYPED_CATALOG_H
#define FEREG_IO_TYPED_CATALOG_H

#include "base/region.h"
#include "base/text/unicode.h"
#include "io/format.h"

/* Start from {0}. */
typedef struct {
    file_schema *schema;
    region *memory;
    const char **set_names; /* each column's set of value labels */
    buffer sets, labels, clean;
    text_decoder decoder;
    bool has_assumed; /* that the last text was in ASSUMED_ENCODING */
} catalog;

fereg_status catalog_open(catalog *list, file_schema *schema, int64_t column_count, const char *file,
                          fereg_error *error);
void catalog_free(catalog *list);

/* All but the name may be left out. */
typedef struct {
    span name, type, label, label_set;
    bool is_text, is_float;
    time_scale time;
} column_facts;

bool catalog_describe(catalog *list, int index, column_facts facts);

/* The labels of one set come together. */
bool catalog_add_label(catalog *list, span set, double value, span text);

/* Gives the columns their value labels, once all are added. */
bool catalog_attach_labels(catalog *list);

#endif
