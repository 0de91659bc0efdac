/* A result as plain data: a table of its fields, which says how each is stored and how it appears in JSON.
 * Copying a result, writing it and reading it back are all walks over that table, so a new field needs only
 * its row.
 *
 * JSON is a stored format. A key keeps its meaning for as long as SCHEMA stays, and one that is added must be
 * optional, so that earlier files can still be read. */
#ifndef FEREG_REPORT_RESULT_H
#define FEREG_REPORT_RESULT_H

#include "base/estimates.h"
#include "base/option.h"

enum { SCHEMA = 1, MAX_SHARES = 10000 }; /* the manual states both */

typedef enum {
    NO_FIELD, /* ends a table */

    NUMBER_FIELD,
    INTEGER_FIELD, /* never negative */
    TRUTH_FIELD,
    PRESENCE_FIELD,   /* a truth that JSON gives by having another field's key */
    CHOICE_FIELD,     /* an enumeration, written as one of `names` */
    TEXT_FIELD,       /* a pointer to it, which may be NULL */
    CHARACTERS_FIELD, /* a text in an array of the struct's own */

    /* These are made of further fields. */
    GROUP_FIELD,   /* a struct within the holder, or at offset 0 some more of the holder's own fields */
    POINTER_FIELD, /* to one struct; JSON leaves it out if it is NULL */
    LIST_FIELD,    /* a pointer to as many elements as a count in the holder says */
    MATRIX_FIELD,  /* the same, with that many rows of that many elements */
    OPTIONS_FIELD  /* a list of fereg_given_option, which JSON has as one object with their names as keys */
} field_kind;

typedef enum {
    WRITTEN,              /* where it applies. A text must not be NULL. */
    WRITTEN_UNLESS_EMPTY, /* for a list, or a text that may be NULL */
    WRITTEN_OR_NULL       /* null where it does not apply, or for a text that is NULL */
} json_rule;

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
    bool is_optional;  /* so a file may lack it, which leaves a number undefined and anything else zero */
    bool shares_count; /* with an earlier list */
    int open_end;      /* the sign of the infinity that null stands for; 0 if it stands for NaN */
} result_field;

/* JSON has null for a number that is not finite. An infinite one also has its sign, under its key with this
 * ending. */
#define INFINITE_ENDING "_infinite"

/* Those of a fereg_result, in the order of its JSON. */
extern const result_field RESULT_FIELDS[];

/* What fereg_result_free frees: a result, and all that it points to. It comes from malloc. */
typedef struct {
    fereg_result result;
    region *memory;
} kept_result;

/* How many elements a pointer, a list or a matrix has. */
size_t element_count(const result_field *field, const void *holder);

static inline bool takes_many_values(const option_row *row) {
    return row->is_repeatable || row->set == set_list;
}

/* An option as a result records it. */
static inline fereg_given_option with_values(const option_row *row, text_list values) {
    return (fereg_given_option){row->name, takes_many_values(row), row->value_name ? values.count : 0,
                                values.texts};
}

/* NULL if the list has none of that name. */
const fereg_given_option *find_given_option(const fereg_given_option *options, size_t count,
                                            const char *name);

/* A term with that name, all of whose numbers are undefined. */
fereg_coefficient without_estimate(const char *term);

#endif
