/* A short text file that an option names, read whole. */
#include "base/error.h"
#include "io/bytes/source.h"

#include <stdio.h>

static fereg_status copy_text(source *input, int most_mib, const char *kind, char **copy,
                              fereg_error *error) {
    const size_t most = (size_t)most_mib << 20;
    span text;
    TRY(source_peek(input, most + 1, &text, error));
    if (text.length > most)
        return FAIL(error, FEREG_BAD_USAGE, "%s is larger than %d MiB, which is the limit of %s",
                    source_name(input), most_mib, kind);
    if (has_nul(text))
        return FAIL(error, FEREG_BAD_USAGE, "%s is not text", source_name(input));
    take_prefix(&text, "\ufeff");
    if (asprintf(copy, "%.*s\n", (int)text.length, text.at) >= 0)
        return FEREG_OK;
    *copy = NULL;
    return FAIL_NO_MEMORY(error);
}

fereg_status fereg_read_text(const char *path, int most_mib, const char *kind, char **text,
                             fereg_error *error) {
    const run_context context = {.options = &(run_options){.threads = 1}};
    source *input;
    *text = NULL;
    TRY(source_open(path, &context, &input, error));
    const fereg_status status = copy_text(input, most_mib, kind, text, error);
    source_close(input);
    return status;
}
