/* Runs ReadStat on a source. */
#include "io/readstat/parser.h"

#include "base/error.h"
#include "base/numbers.h"

enum { WINDOW_BYTES = 256 << 10 };

static int rewind_file(const char *path, void *state) {
    (void)path;
    ((readstat_file *)state)->position = 0;
    return 0;
}

static int leave_open(void *state) {
    (void)state;
    return 0;
}

static readstat_off_t seek(readstat_off_t offset, readstat_io_flags_t whence, void *state) {
    readstat_file *file = state;
    const int64_t size = source_size(file->input);
    const int64_t base = whence == READSTAT_SEEK_CUR   ? file->position
                         : whence == READSTAT_SEEK_END ? size
                                                       : 0;
    if (offset < -base || offset > size - base)
        return -1;
    return file->position = base + offset;
}

static ssize_t read_bytes(void *out, size_t wanted, void *state) {
    readstat_file *file = state;
    const int64_t count = smaller((int64_t)wanted, source_size(file->input) - file->position);
    if (count <= 0)
        return 0;
    if (file->position < file->window_start ||
        file->position + count > file->window_start + (int64_t)file->window.size) {
        file->window.size = 0;
        file->window_start = file->position;
        if (source_read(file->input, file->position, (size_t)larger(count, WINDOW_BYTES), &file->window,
                        &file->failure) != FEREG_OK)
            return -1;
    }
    memcpy(out, file->window.bytes + (file->position - file->window_start), (size_t)count);
    file->position += count;
    return count;
}

static readstat_error_t ignore_progress(long size, readstat_progress_handler handler, void *user,
                                        void *state) {
    (void)size, (void)handler, (void)user, (void)state;
    return READSTAT_OK;
}

fereg_status fail_as_damaged(const readstat_file *file, const char *fault, fereg_error *error) {
    return FAIL(error, FEREG_BAD_DATA, "%s: the %s file is damaged or cut short (%s)",
                source_name(file->input), file->dialect->name, fault);
}

fereg_status run_readstat(readstat_file *file, readstat_callbacks_t handlers, void *user,
                          fereg_error *error) {
    readstat_parser_t *parser = readstat_parser_init();
    if (!parser)
        return FAIL_NO_MEMORY(error);
    parser->handlers = handlers;
    if (!file->dialect->names_its_encoding)
        readstat_set_handler_character_encoding(parser, NULL);
    readstat_set_open_handler(parser, rewind_file);
    readstat_set_close_handler(parser, leave_open);
    readstat_set_seek_handler(parser, seek);
    readstat_set_read_handler(parser, read_bytes);
    readstat_set_update_handler(parser, ignore_progress);
    readstat_set_io_ctx(parser, file);
    file->failure.status = FEREG_OK;
    const readstat_error_t result = file->dialect->parse(parser, "", user);
    readstat_parser_free(parser);
    buffer_free(&file->window);
    if (file->failure.status != FEREG_OK) {
        *error = file->failure;
        return error->status;
    }
    return result == READSTAT_OK ? FEREG_OK : fail_as_damaged(file, readstat_error_message(result), error);
}
