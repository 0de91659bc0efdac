/* A formula and its options, parsed into the models that they stand for. No data is needed. Models never
 * change after parsing, so one list serves any number of files and threads. */
#ifndef FEREG_FORMULA_MODEL_H
#define FEREG_FORMULA_MODEL_H

#include "base/notes.h"
#include "base/settings.h"

typedef struct model_terms model_terms; /* in formula/terms.h */

typedef struct {
    const char *formula; /* as typed, with c() and sw() expanded */
    /* The texts are copies, NULL if absent. `vcov` is never FEREG_VCOV_DEFAULT, and `cluster` is set exactly
     * when it is FEREG_VCOV_CLUSTER. The numbers are as given: zero still means the default. */
    model_options options;
    const model_terms *terms;
    note_list notes; /* on how it was written */
    /* Set if the terms are incomplete until the file's header is known, as they are with regex() among them:
     * the options as given, for complete_model. */
    const model_options *unparsed_options;
    bool needs_panel; /* and has none, so it is incomplete too: the file's xtset may give one */
} model;

/* The list owns all that its models point to, and may be moved. */
typedef struct {
    size_t count;
    model *models; /* in the order typed, the outcome varying slowest */
    struct region *memory;
} model_list;

/* The texts of `options` must outlive the list. A wrong formula, a wrong value of any option, and
 * options that do not go together are FEREG_BAD_USAGE. After a failure the list is empty. */
fereg_status parse_models(const char *formula, const model_options *options, model_list *list,
                          fereg_error *error);
void model_list_free(model_list *list);

/* Whether a text is read as Stata's: a command and then a variable. A command that is not built counts too,
 * unless the text has a formula's ~, so that it is refused by its name. */
bool is_stata_line(const char *text);

struct table_header;

/* Parses an incomplete model once more, against a file's columns. The result lives in `memory`. */
fereg_status complete_model(const model *parsed, text_list columns, const struct table_header *header,
                            region **memory, const model **complete, fereg_error *error);

#endif
