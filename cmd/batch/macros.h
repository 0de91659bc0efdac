/* Stata's macros: named texts, local or global, that are put into a command before it is read. */
#ifndef FEREG_CMD_BATCH_MACROS_H
#define FEREG_CMD_BATCH_MACROS_H

#include "fereg.h"
#include "text.h"

typedef enum { LOCAL_MACRO, GLOBAL_MACRO } macro_kind;

/* It starts as {0}. */
typedef struct {
    void *trees[2]; /* of tsearch, one for each kind */
} macro_table;

void macro_table_free(macro_table *macros);

void set_macro(macro_table *macros, macro_kind kind, const char *name, const char *value);
void drop_macro(macro_table *macros, macro_kind kind, const char *name);

/* One that is not defined is an error. The value lives until the macro is set again. */
fereg_status get_macro(const macro_table *macros, macro_kind kind, const char *name, const char **value,
                       fereg_error *error);

/* Makes `out` the text with `a', $a and ${a} replaced, from the innermost outwards, and with `=1+2' worked
 * out. */
fereg_status expand_macros(const macro_table *macros, const char *text, string *out, fereg_error *error);

#endif
