/* The results in files of JSON. */
#include "base/error.h"
#include "io/bytes/source.h"
#include "report/json_reader.h"
#include "report/shares.h"

#include <stdlib.h>

enum { CHUNK_BYTES = 1 << 20 };

/* The results so far, as pointers in a buffer. */
static fereg_result_list list_in(const buffer *found) {
    return (fereg_result_list){found->size / sizeof(fereg_result *), (fereg_result **)found->bytes};
}

/* ---- Files ---- */

static fereg_status at_line(const char *file, span before, fereg_error *error) {
    size_t line = 1;
    for (size_t i = 0; i < before.length; i++)
        line += before.at[i] == '\n';
    const fereg_error fault = *error;
    return FAIL(error, fault.status, "%s, line %zu: %s", file, line, fault.message);
}

static fereg_status parse_results(const char *file, span text, buffer *found, fereg_error *error) {
    take_prefix(&text, "\ufeff");
    for (span rest = text; find_more_json(&rest);) {
        fereg_result *result;
        if (take_json_result(&rest, &result, error) != FEREG_OK)
            return at_line(file, span_between(text.at, rest.at), error);
        if (!buffer_append(found, (const void *)&result, sizeof(fereg_result *))) {
            fereg_result_free(result);
            return FAIL_NO_MEMORY(error);
        }
    }
    return FEREG_OK;
}

/* What does not begin as a result, such as a large file of data, is read no further. */
static fereg_status read_bytes(source *input, buffer *text, fereg_error *error) {
    for (size_t offset = 0; text->size == offset; offset += CHUNK_BYTES) {
        TRY(source_read(input, (int64_t)offset, CHUNK_BYTES, text, error));
        span start = buffer_span(text);
        take_prefix(&start, "\ufeff");
        if (find_more_json(&start) && *start.at != '{')
            break;
    }
    return FEREG_OK;
}

static fereg_status read_file(const char *path, buffer *found, fereg_error *error) {
    const run_context context = {.options = &(run_options){.threads = 1}};
    source *input;
    TRY(source_open(path, &context, &input, error));
    buffer text = {0};
    fereg_status status = read_bytes(input, &text, error);
    if (status == FEREG_OK)
        status = parse_results(source_name(input), buffer_span(&text), found, error);
    buffer_free(&text);
    source_close(input);
    return status;
}

/* ---- All files ---- */

static fereg_status put_in_order(fereg_result_list list, fereg_error *error) {
    size_t shared = 0;
    for (size_t i = 0; i < list.count; i++)
        shared += list.results[i]->shard != NULL;
    if (shared > 0 && shared < list.count)
        return FAIL(
            error, FEREG_BAD_DATA,
            "some results are shares of a run, and others are of another run, without --shard; join the "
            "shares first, with --report and --format json");
    if (shared > 0)
        TRY(join_shares(list, error));
    for (size_t i = 0; i < list.count; i++) {
        list.results[i]->model = i + 1;
        list.results[i]->shard = NULL;
    }
    return FEREG_OK;
}

/* A task that was killed leaves no file, or one that is cut short. The other files are read all the same, so
 * that the message can name every share to run again. */
static fereg_status read_files(const char *const *paths, size_t path_count, buffer *found,
                               fereg_error *error) {
    fereg_error first = {0}, of_shares;
    for (size_t i = 0; i < path_count; i++) {
        const fereg_status status = read_file(paths[i], found, error);
        if (status == FEREG_NO_MEMORY)
            return status;
        if (status != FEREG_OK && first.status == FEREG_OK)
            first = *error;
    }
    if (first.status == FEREG_OK && found->size == 0)
        return FAIL(error, FEREG_BAD_DATA, "there is no result in %s",
                    path_count != 1            ? "these files"
                    : strcmp(*paths, "-") == 0 ? "standard input"
                                               : *paths);
    if (first.status == FEREG_OK)
        return put_in_order(list_in(found), error);
    if (put_in_order(list_in(found), &of_shares) != FEREG_OK)
        return FAIL(error, first.status, "%s; %s", first.message, of_shares.message);
    return (*error = first).status;
}

fereg_status fereg_read_results(const char *const *paths, size_t path_count, fereg_result_list *list,
                                fereg_error *error) {
    buffer found = {0};
    fereg_status status = read_files(paths, path_count, &found, error);
    const fereg_result_list all = list_in(&found);
    *list = (fereg_result_list){0};
    if (status == FEREG_OK &&
        !(list->results = (fereg_result **)calloc(all.count + 1, sizeof(fereg_result *))))
        status = FAIL_NO_MEMORY(error);
    for (size_t i = 0; i < all.count; i++)
        if (status == FEREG_OK)
            list->results[list->count++] = all.results[i];
        else
            fereg_result_free(all.results[i]);
    buffer_free(&found);
    return status;
}

void fereg_result_list_free(fereg_result_list *list) {
    for (size_t i = 0; i < list->count; i++)
        fereg_result_free(list->results[i]);
    free((void *)list->results);
    *list = (fereg_result_list){0};
}
