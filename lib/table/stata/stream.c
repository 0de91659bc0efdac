#include "table/stata/stream.h"

#include "base/error.h"
#include "base/numbers.h"

enum { WINDOW_BYTES = 1 << 20 };

fereg_status stata_stream_open(stata_stream *stream, fereg_error *error) {
    stream->size = source_size(stream->input);
    if (source_is_seekable(stream->input))
        return FEREG_OK;
    do {
        stream->size = (int64_t)stream->window.size;
        TRY(source_read(stream->input, stream->size, WINDOW_BYTES, &stream->window, error));
    } while ((int64_t)stream->window.size > stream->size);
    return FEREG_OK;
}

void stata_stream_close(stata_stream *stream) {
    buffer_free(&stream->window);
}

static int rewind_stream(const char *path, void *state) {
    (void)path;
    ((stata_stream *)state)->position = 0;
    return 0;
}

static int leave_open(void *state) {
    (void)state;
    return 0;
}

static readstat_off_t seek(readstat_off_t offset, readstat_io_flags_t whence, void *state) {
    stata_stream *stream = state;
    const int64_t base = whence == READSTAT_SEEK_CUR   ? stream->position
                         : whence == READSTAT_SEEK_END ? stream->size
                                                       : 0;
    if (offset < -base || offset > stream->size - base)
        return -1;
    return stream->position = base + offset;
}

static ssize_t read_bytes(void *out, size_t wanted, void *state) {
    stata_stream *stream = state;
    const int64_t count = smaller((int64_t)wanted, stream->size - stream->position);
    if (stream->position < stream->window_start ||
        stream->position + count > stream->window_start + (int64_t)stream->window.size) {
        stream->window.size = 0;
        stream->window_start = stream->position;
        if (source_read(stream->input, stream->position, (size_t)larger(count, WINDOW_BYTES), &stream->window,
                        &stream->failure) != FEREG_OK)
            return -1;
    }
    if (count > 0)
        memcpy(out, stream->window.bytes + (stream->position - stream->window_start), (size_t)count);
    stream->position += count;
    return count;
}

static readstat_error_t ignore_progress(long size, readstat_progress_handler handler, void *user,
                                        void *state) {
    (void)size, (void)handler, (void)user, (void)state;
    return READSTAT_OK;
}

fereg_status stata_parse(stata_stream *stream, readstat_callbacks_t handlers, void *user,
                         fereg_error *error) {
    readstat_parser_t *parser = readstat_parser_init();
    if (!parser)
        return FAIL_NO_MEMORY(error);
    parser->handlers = handlers;
    readstat_set_open_handler(parser, rewind_stream);
    readstat_set_close_handler(parser, leave_open);
    readstat_set_seek_handler(parser, seek);
    readstat_set_read_handler(parser, read_bytes);
    readstat_set_update_handler(parser, ignore_progress);
    readstat_set_io_ctx(parser, stream);
    const readstat_error_t result = readstat_parse_dta(parser, "", user);
    readstat_parser_free(parser);
    if (stream->failure.status != FEREG_OK) {
        *error = stream->failure;
        return error->status;
    }
    if (result == READSTAT_OK)
        return FEREG_OK;
    return FAIL(error, FEREG_BAD_DATA, "%s: the Stata file is damaged or cut short (%s)",
                source_name(stream->input), readstat_error_message(result));
}
