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

/* ReadStat refuses a SAS file whose code for its encoding it does not know, even when it is given another. */
static void hide_encoding(readstat_file *file) {
    enum { ENCODING_BYTE = 70, UNSPECIFIED = 0 };
    if (file->given_encoding && file->dialect->parse == readstat_parse_sas7bdat && file->window_start == 0 &&
        file->window.size > ENCODING_BYTE)
        file->window.bytes[ENCODING_BYTE] = UNSPECIFIED;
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
        hide_deletions(&file->deleted, file->window_start, &file->window);
        hide_encoding(file);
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

static fereg_status fail_in_readstat(const readstat_file *file, readstat_error_t result, fereg_error *error) {
    const char *name = source_name(file->input), *kind = file->dialect->name,
               *reason = readstat_error_message(result);
    switch (result) {
    case READSTAT_ERROR_UNSUPPORTED_CHARSET:
        return FAIL(error, FEREG_BAD_DATA,
                    "%s: ReadStat does not know the encoding that this %s file names; give --encoding", name,
                    kind);
    case READSTAT_ERROR_UNSUPPORTED_COMPRESSION:
        return FAIL(error, FEREG_BAD_DATA,
                    "%s: this %s file is compressed in a way that ReadStat cannot read; write a copy without "
                    "compression",
                    name, kind);
    case READSTAT_ERROR_UNSUPPORTED_FILE_FORMAT_VERSION:
        return FAIL(error, FEREG_BAD_DATA, "%s: ReadStat cannot read this version of the %s format", name,
                    kind);
    case READSTAT_ERROR_MALLOC:
        return FAIL(error, FEREG_NO_MEMORY,
                    "%s: the %s file asks for more memory than there is, or than ReadStat allows itself",
                    name, kind);
    case READSTAT_ERROR_READ:
    case READSTAT_ERROR_SEEK:
    case READSTAT_ERROR_ROW_COUNT_MISMATCH:
        return fail_as_damaged(file, reason, error);
    default:
        return FAIL(error, FEREG_BAD_DATA,
                    "%s: the %s file uses what ReadStat cannot read, or else is damaged or cut short (%s)",
                    name, kind, reason);
    }
}

fereg_status run_readstat(readstat_file *file, readstat_callbacks_t handlers, void *user,
                          fereg_error *error) {
    readstat_parser_t *parser = readstat_parser_init();
    if (!parser)
        return FAIL_NO_MEMORY(error);
    parser->handlers = handlers;
    /* Texts come as they are stored. If ReadStat converted them, one bad byte anywhere would stop it. */
    readstat_set_handler_character_encoding(parser, NULL);
    readstat_set_file_character_encoding(parser, file->given_encoding);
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
    return result == READSTAT_OK ? FEREG_OK : fail_in_readstat(file, result, error);
}
