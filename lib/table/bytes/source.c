#include "table/bytes/source.h"

#include "base/error.h"
#include "base/numbers.h"
#include "table/bytes/decoder.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_LAYERS = 3, /* the descriptor, an archive, and UTF-16 within it */
    PIPE_BYTES = 1 << 20,
    DECODER_INPUT_BYTES = 64 << 10,
    DECODER_SLACK = 8, /* a decoder may need this much room to write anything */
    POLL_MILLISECONDS = 50
};

/* Layer 0 reads the descriptor; each later one decodes the one before. */
typedef struct {
    const decoder *decoder;
    void *state;
    decoding last;
    buffer held; /* made, and not yet given up */
    size_t taken;
    int64_t made;
    bool ended;
} layer;

struct source {
    const run_context *context;
    char *name;
    int descriptor;
    int64_t file_start, file_size; /* the size is -1 unless this is a regular file */
    int top;
    layer layers[MAX_LAYERS];
    atomic_bool abandoned;
};

static fereg_status fail_to_read(const source *input, fereg_error *error) {
    char reason[128];
    return FAIL(error, FEREG_IO_FAILURE, "cannot read %s: %s", input->name,
                strerror_r(errno, reason, sizeof reason));
}

static fereg_status check_wanted(const source *input, fereg_error *error) {
    return stop_requested(input->context) || input->abandoned ? FAIL(error, FEREG_STOPPED, "interrupted")
                                                              : FEREG_OK;
}

/* ---- The descriptor ---- */

static fereg_status await_bytes(const source *input, fereg_error *error) {
    struct pollfd waiting = {.fd = input->descriptor, .events = POLLIN};
    for (;;) {
        TRY(check_wanted(input, error));
        int ready = input->file_size >= 0 ? 1 : poll(&waiting, 1, POLL_MILLISECONDS);
        if (ready > 0)
            return FEREG_OK;
        if (ready < 0 && errno != EINTR)
            return fail_to_read(input, error);
    }
}

/* Fills the target up to `size`, or as far as the file goes. A pipe ignores the offset. */
static fereg_status read_descriptor(const source *input, int64_t offset, buffer *target, size_t size,
                                    fereg_error *error) {
    while (target->size < size) {
        TRY(await_bytes(input, error));
        char *at = target->bytes + target->size;
        ssize_t got = input->file_size >= 0
                          ? pread(input->descriptor, at, size - target->size, input->file_start + offset)
                          : read(input->descriptor, at, size - target->size);
        if (got == 0)
            break;
        if (got < 0 && errno != EINTR && errno != EAGAIN)
            return fail_to_read(input, error);
        target->size += (size_t)larger(got, 0);
        offset += larger(got, 0);
    }
    if (target->size < size && offset < input->file_size)
        return FAIL(error, FEREG_IO_FAILURE, "%s became shorter while it was read", input->name);
    return FEREG_OK;
}

static fereg_status open_descriptor(source *input, const char *path, fereg_error *error) {
    /* Opening a named pipe would otherwise wait for its writer, deaf to the stop flag. */
    input->descriptor = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                               : open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat facts;
    if (input->descriptor < 0 || fstat(input->descriptor, &facts) != 0)
        return fail_to_read(input, error);
    input->file_size = -1;
    if (S_ISREG(facts.st_mode) && facts.st_size > 0) {
        input->file_start = lseek(input->descriptor, 0, SEEK_CUR);
        input->file_size = larger(facts.st_size - input->file_start, 0);
    } else if (S_ISFIFO(facts.st_mode)) {
        fcntl(input->descriptor, F_SETPIPE_SZ, PIPE_BYTES);
    }
    return FEREG_OK;
}

/* ---- Layers ---- */

static span untaken(const layer *from) {
    return span_after(buffer_span(&from->held), from->taken);
}

static fereg_status hold(source *input, int level, size_t size, fereg_error *error);

/* Appends to `target` until it has at least `size` bytes, or the layer has ended. */
static fereg_status run_decoder(source *input, int level, buffer *target, size_t size, fereg_error *error) {
    layer *self = &input->layers[level];
    layer *below = &input->layers[level - 1];
    while (target->size < size) {
        TRY(check_wanted(input, error));
        if (untaken(below).length < DECODER_SLACK)
            TRY(hold(input, level - 1, DECODER_INPUT_BYTES, error));
        span before = untaken(below);
        if (before.length == 0 && self->last == DECODED_WHOLE)
            break;
        span rest = before;
        buffer window = {target->bytes, target->size, size + DECODER_SLACK};
        self->last = self->decoder->decode(self->state, &rest, &window);
        bool stuck = rest.length == before.length && window.size == target->size;
        below->taken += before.length - rest.length;
        target->size = window.size;
        if (self->last == DECODED_NO_MEMORY)
            return FAIL_NO_MEMORY(error);
        if (self->last == DECODED_DAMAGED || stuck)
            return FAIL(error, FEREG_BAD_DATA, "%s: the %s data is %s", input->name, self->decoder->name,
                        self->last == DECODED_DAMAGED ? "damaged" : "cut short: the file is truncated");
    }
    return FEREG_OK;
}

/* Makes a layer hold at least `size` untaken bytes, or all that it has left. */
static fereg_status hold(source *input, int level, size_t size, fereg_error *error) {
    layer *self = &input->layers[level];
    if (!buffer_reserve(&self->held, size + DECODER_SLACK))
        return FAIL_NO_MEMORY(error);
    span kept = untaken(self);
    if (kept.length >= size || self->ended)
        return FEREG_OK;
    memmove(self->held.bytes, kept.at, kept.length);
    self->held.size = kept.length;
    self->taken = 0;
    TRY(level == 0 ? read_descriptor(input, self->made, &self->held, size, error)
                   : run_decoder(input, level, &self->held, size, error));
    self->made += (int64_t)(self->held.size - kept.length);
    self->ended = self->held.size < size;
    return FEREG_OK;
}

static fereg_status stack_decoders(source *input, fereg_error *error) {
    while (input->top + 1 < MAX_LAYERS) {
        span head;
        TRY(source_peek(input, DECODER_HEAD_BYTES, &head, error));
        const decoder *found = find_decoder(head);
        if (!found)
            break;
        void *state = found->start(head);
        if (!state)
            return FAIL_NO_MEMORY(error);
        input->layers[++input->top] = (layer){.decoder = found, .state = state, .last = DECODED_PARTWAY};
    }
    return FEREG_OK;
}

/* ---- The interface ---- */

fereg_status source_open(const char *path, const run_context *context, source **opened, fereg_error *error) {
    *opened = NULL;
    source *input = calloc(1, sizeof *input);
    if (!input)
        return FAIL_NO_MEMORY(error);
    input->context = context;
    input->descriptor = -1;
    input->name = strdup(strcmp(path, "-") == 0 ? "standard input" : path);
    fereg_status status = input->name ? open_descriptor(input, path, error) : FAIL_NO_MEMORY(error);
    if (status == FEREG_OK)
        status = stack_decoders(input, error);
    if (status == FEREG_OK)
        *opened = input;
    else
        source_close(input);
    return status;
}

void source_close(source *input) {
    if (!input)
        return;
    for (int level = 0; level <= input->top; level++) {
        if (level > 0)
            input->layers[level].decoder->end(input->layers[level].state);
        buffer_free(&input->layers[level].held);
    }
    if (input->descriptor >= 0)
        close(input->descriptor);
    free(input->name);
    free(input);
}

const char *source_name(const source *input) {
    return input->name;
}

fereg_status source_peek(source *input, size_t size, span *head, fereg_error *error) {
    TRY(hold(input, input->top, size, error));
    *head = untaken(&input->layers[input->top]);
    head->length = head->length < size ? head->length : size;
    return FEREG_OK;
}

bool source_is_seekable(const source *input) {
    return input->top == 0 && input->file_size >= 0;
}

/* What a read gives stays held, so that the next may begin within it. */
static fereg_status read_stream(source *input, int64_t offset, size_t size, buffer *target,
                                fereg_error *error) {
    layer *top = &input->layers[input->top];
    while (top->made < offset && !top->ended) {
        top->taken = top->held.size;
        TRY(hold(input, input->top, (size_t)smaller(offset - top->made, PIPE_BYTES), error));
    }
    top->taken = top->held.size - (size_t)larger(top->made - offset, 0);
    span bytes;
    TRY(source_peek(input, size, &bytes, error));
    return buffer_append(target, bytes.at, bytes.length) ? FEREG_OK : FAIL_NO_MEMORY(error);
}

fereg_status source_read(source *input, int64_t offset, size_t size, buffer *target, fereg_error *error) {
    if (!source_is_seekable(input))
        return read_stream(input, offset, size, target, error);
    size = (size_t)smaller((int64_t)size, larger(input->file_size - offset, 0));
    if (!buffer_reserve(target, target->size + size))
        return FAIL_NO_MEMORY(error);
    return read_descriptor(input, offset, target, target->size + size, error);
}

int64_t source_size(const source *input) {
    const layer *top = &input->layers[input->top];
    if (top->ended)
        return top->made;
    if (input->top == 0 || input->file_size < 0)
        return input->file_size;
    int64_t consumed = input->layers[0].made - (int64_t)untaken(&input->layers[0]).length;
    return (int64_t)((double)input->file_size * (double)top->made / (double)larger(consumed, 1));
}

void source_abandon(source *input) {
    input->abandoned = true;
}
