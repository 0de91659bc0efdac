/* Arrow's types, as far as a column can have them. */
#ifndef FEREG_IO_ARROW_TYPES_H
#define FEREG_IO_ARROW_TYPES_H

#include "io/arrow/abi.h"
#include "io/collector.h"
#include "io/typed/catalog.h"

typedef enum {
    STORED_OTHERWISE, /* lists, structs and the like */
    STORED_NOT,       /* all are null */
    STORED_AS_BITS,
    STORED_SIGNED,
    STORED_UNSIGNED,
    STORED_AS_FLOATS,
    STORED_AT_OFFSETS, /* this and the next two hold bytes */
    STORED_IN_VIEWS,
    STORED_IN_FIELDS
} arrow_storage;

typedef struct {
    const char *name;
    arrow_storage storage;
    int width;       /* the bytes of a number, an offset or a field */
    int decimals;    /* an integer counts units of 10^-decimals */
    time_scale time; /* of the value, but for its zone */
    bool is_binary;
} value_type;

typedef struct {
    value_type values;
    value_type indices; /* into a dictionary of the values; without one, its width is 0 */
} arrow_type;

static inline span name_of_field(const struct ArrowSchema *field) {
    return span_of(field->name ? field->name : "");
}

/* Describes the first columns as the fields of a schema, which must outlive them, and adds the value labels
 * in their metadata for the caller to attach. False when memory runs out. */
bool describe_fields(catalog *columns, const struct ArrowSchema *schema);

/* Gives the field's type, or fails if that cannot fill the column. `file` is where the field is. */
fereg_status type_for_column(const column_builder *column, const struct ArrowSchema *field, const char *file,
                             arrow_type *type, fereg_error *error);

#endif
