#include "small_file.h"

#include "base/error.h"
#include "io/bytes/source.h"
#include "scratch.h"

fereg_status read_small_file(const char *path, int most_mib, const char *kind, region **memory,
                             small_file *file, fereg_error *error) {
    const run_context context = {.options = &(run_options){.threads = 1}};
    const size_t most = (size_t)most_mib << 20;
    source *input;
    TRY(source_open(path, &context, &input, error));
    file->name = NEW_TEXT(memory, "%s", source_name(input));
    span text;
    fereg_status status = source_peek(input, most + 1, &text, error);
    if (status == FEREG_OK && text.length > most)
        status = FAIL(error, FEREG_BAD_USAGE, "%s is larger than %d MiB, which is the limit of %s",
                      file->name, most_mib, kind);
    if (status == FEREG_OK && has_nul(text))
        status = FAIL(error, FEREG_BAD_USAGE, "%s is not text", file->name);
    if (status == FEREG_OK) {
        take_prefix(&text, "\ufeff");
        file->text = NEW_TEXT(memory, "%.*s\n", (int)text.length, text.at);
    }
    source_close(input);
    return status;
}
