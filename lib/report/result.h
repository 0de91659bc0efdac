/* A result as plain data: a table of its fields, which says how each is stored and how it appears in JSON.
 * Copying a result and writing it are both walks over that table, so a new field needs only its row. */
#ifndef FEREG_REPORT_RESULT_H
#define FEREG_REPORT_RESULT_H

#include "base/estimates.h"

typedef enum {
    NO_FIELD, /* ends a table */

    NUMBER_FIELD,
    INTEGER_FIELD,
    TRUTH_FIELD,
    CHOICE_FIELD,     /* an enumeration, written as one of `names` */
    TEXT_FIELD,       /* a pointer to it, which may be NULL */
    CHARACTERS_FIELD, /* a text in an array of the struct's own */

    /* These are made of further fields. */
    GROUP_FIELD,   /* a struct within the holder, or at offset 0 some more of the holder's own fields */
    POINTER_FIELD, /* to one struct; JSON leaves it out if it is NULL */
    LIST_FIELD,    /* a pointer to as many elements as a count in the holder says */
    MATRIX_FIELD   /* the same, with that many rows of that many elements */
} field_kind;

typedef enum { WRITTEN, WRITTEN_UNLESS_EMPTY, WRITTEN_OR_NULL, NOT_WRITTEN } json_rule;

typedef struct result_field {
    const char *key; /* NULL in an array, and for fields that join those of the enclosing object */
    field_kind kind;
    json_rule rule;
    size_t offset; /* in the struct that holds it */
    size_t size;   /* of the field, or of one element that it points to */

    const struct result_field *fields; /* of the struct, or of each element */
    const char *brackets;              /* around those fields in JSON: "{}", "[]", or "" for none */
    size_t count_offset;               /* of a size_t in the holder */
    const char *const *names;

    bool (*applies)(const void *holder); /* NULL if always; otherwise JSON leaves it out, or has null */
} result_field;

/* Those of a fereg_result, in the order of its JSON. */
extern const result_field RESULT_FIELDS[];

/* How many elements a pointer, a list or a matrix has. */
size_t element_count(const result_field *field, const void *holder);

/* A term with that name, all of whose numbers are undefined. */
fereg_coefficient without_estimate(const char *term);

#endif
