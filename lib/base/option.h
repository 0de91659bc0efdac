/* An option as a row of a table: its name, its line of help, and how its text becomes a field of a struct.
 * The same rows serve the library's callers, the command line, batch lines and --help. */
#ifndef FEREG_BASE_OPTION_H
#define FEREG_BASE_OPTION_H

#include "base/region.h"
#include "base/settings.h"
#include "base/text/buffer.h"

typedef struct option_row option_row;

/* One use of an option. */
typedef struct {
    const option_row *option;
    const char *text; /* empty for a flag */
    region **memory;  /* for what the field will point to */
    fereg_error *error;
} option_value;

/* A wrong value is FEREG_BAD_USAGE, and leaves the field as it was. */
typedef fereg_status option_setter(const option_value *value, void *field);

struct option_row {
    const char *name;
    const char *value_name; /* NULL for a flag */
    const char *help;
    option_setter *set;
    size_t offset;              /* of the field */
    bool is_per_model;          /* so a batch line may give it */
    bool is_by_name;            /* it has no field, and is read through the calls at the end of this file */
    bool is_repeatable;         /* so each use adds a value, as set_list's always does */
    bool keeps_empty;           /* an empty text is a value; otherwise it takes an earlier one back */
    int least, most;            /* for set_count; no bound above if `most` is 0 */
    const char *const *choices; /* for set_choice: the words for 0, 1 and so on, then NULL */
};

/* For `choices`, and for a method's rows. A list of rows ends with one that has no name. */
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define BY_NAME .is_by_name = true, .is_per_model = true

/* For a bool, a const char *, a text_list, an enumeration and an int. Texts are copied. */
option_setter set_flag, set_text, set_list, set_choice, set_count;

/* ---- For other setters ---- */

/* Fails with "--name takes `wanted`, not 'text'". */
fereg_status refuse_value(const option_value *value, const char *wanted);

/* These read a part of the value. */
fereg_status read_choice(const option_value *value, span word, const char *const *choices, unsigned *chosen);
fereg_status read_count(const option_value *value, span digits, int least, int most, int *count);

/* Takes least <= number < bound. */
fereg_status read_number(const option_value *value, span digits, double least, double bound,
                         const char *wanted, double *number);

/* ---- Options by name ---- */

/* An option that has been set. The list is never changed once made, so copies of settings share its tail. */
typedef struct given_option {
    const char *name;
    text_list texts; /* its values as typed: one, unless it is repeatable; none if they were taken back */
    union {
        int number; /* a count, or the place of a choice */
        const char *text;
        text_list list;
    } field; /* for the setter of a row that has no field of its own */
    const struct given_option *earlier;
} given_option;

/* Sets the row's field in `holder`, and records the value in `options`. */
fereg_status give_option(const option_value *value, void *holder, model_options *options);

/* The values that an option holds, as they were typed. A flag that is set has one, which is empty. */
text_list option_texts(const model_options *options, const char *name);

static inline bool has_option(const model_options *options, const char *name) {
    return option_texts(options, name).count > 0;
}

/* NULL if it is not set. */
const char *option_text(const model_options *options, const char *name);

/* For a row that is BY_NAME: its count or the place of its choice, or `usual` if it is not set. */
int option_number(const model_options *options, const char *name, int usual);

#endif
