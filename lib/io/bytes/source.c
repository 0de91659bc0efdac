/* A source is a stack of layers, so that UTF-16 may lie within an archive. A layer decodes straight into its
 * reader's buffer, and holds back only what was made beyond the size asked for, or was merely peeked at. */
#include "io/bytes/source.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "io/bytes/decoder.h"
#include "io/bytes/descriptor.h"

#include <assert.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    MAX_LAYERS = 3, /* the descriptor, an archive, and UTF-16 within it */
    COPIED_BYTES = 1 << 20,
    UNCHECKED_BYTES = 64 << 20, /* copied between checks of the free memory */
    INPUT_BYTES = 128 << 10,
    LOW_INPUT_BYTES = 4 << 10, /* so that a decoder gets a header, or a character, in one piece */
    LONGEST_OUTPUT = 1 << 30   /* the libraries count in 32 bits */
};

/* The lowest layer reads the descriptor; each later one decodes the one below. */
typedef struct layer {
    const descriptor *file;
    int64_t given;
    buffer held; /* made, and from `taken` on not yet given */
    size_t taken;
    bool has_ended; /* but for what is held */

    /* The rest is zero in the lowest layer. */
    const decoder *format;
    struct layer *below;
    void *state;
    bool must_end_empty, is_within_member;
    bool member_has_bytes; /* the present member, or else the last */
    buffer input;          /* from below, and from `decoded` on not yet decoded */
    size_t decoded;
    int64_t input_end; /* the offset of what follows `input` */
} layer;

struct source {
    descriptor file;
    int top;
    layer layers[MAX_LAYERS];
};

/* ---- Unpacking ---- */

static fereg_status read_layer(layer *self, int64_t offset, size_t size, buffer *target, fereg_error *error);

/* Gives the bytes that are at hand; none only at the end of the file. */
static fereg_status top_up(layer *self, span *input, fereg_error *error) {
    const size_t kept = self->input.size - self->decoded;
    if (kept < LOW_INPUT_BYTES) {
        if (kept > 0)
            memmove(self->input.bytes, self->input.bytes + self->decoded, kept);
        self->input.size = kept;
        self->decoded = 0;
        TRY(read_layer(self->below, self->input_end, INPUT_BYTES, &self->input, error));
        self->input_end += (int64_t)(self->input.size - kept);
    }
    *input = span_after(buffer_span(&self->input), self->decoded);
    return FEREG_OK;
}

static fereg_status find_next_member(layer *self, fereg_error *error) {
    for (span input;; self->decoded++) {
        TRY(top_up(self, &input, error));
        self->has_ended = input.length == 0;
        if (self->has_ended || !self->format->allows_padding || *input.at != '\0')
            return FEREG_OK;
    }
}

static fereg_status fail_as_cut_short(const layer *self, fereg_error *error) {
    return FAIL(error, FEREG_BAD_DATA, "%s: the %s data is cut short: the file is truncated",
                self->file->name, self->format->name);
}

static fereg_status decode_some(layer *self, buffer *target, size_t room, fereg_error *error) {
    span input;
    TRY(check_wanted(self->file, error));
    TRY(top_up(self, &input, error));
    span rest = input;
    buffer window = {target->bytes + target->size, 0, room};
    const decoding outcome = self->format->decode(self->state, &rest, &window);
    self->decoded += input.length - rest.length;
    target->size += window.size;
    self->member_has_bytes = (self->is_within_member && self->member_has_bytes) || window.size > 0;
    self->is_within_member = outcome != DECODED_WHOLE;
    if (outcome == DECODED_NO_MEMORY)
        return FAIL_NO_MEMORY(error);
    if (outcome == DECODED_DAMAGED)
        return FAIL(error, FEREG_BAD_DATA, "%s: the %s data is damaged", self->file->name,
                    self->format->name);
    const bool is_stuck = self->is_within_member && rest.length == input.length && window.size == 0;
    return is_stuck ? fail_as_cut_short(self, error) : FEREG_OK;
}

/* Appends to `target` until it has `goal` bytes, or up to DECODER_SLACK more, or the member ends. */
static fereg_status unpack(layer *self, buffer *target, size_t goal, fereg_error *error) {
    assert(!self->has_ended && target->size < goal);
    if (!buffer_reserve(target, goal + DECODER_SLACK))
        return FAIL_NO_MEMORY(error);
    do {
        const size_t wanted = goal - target->size;
        TRY(decode_some(self, target, (wanted < LONGEST_OUTPUT ? wanted : LONGEST_OUTPUT) + DECODER_SLACK,
                        error));
    } while (self->is_within_member && target->size < goal);
    return self->is_within_member ? FEREG_OK : find_next_member(self, error);
}

/* ---- Layers ---- */

static bool is_seekable(const layer *self) {
    return !self->format && self->file->size >= 0;
}

static span untaken(const layer *self) {
    return self->held.bytes ? span_after(buffer_span(&self->held), self->taken) : span_of("");
}

/* Makes more bytes, once none are held: in the target, or else held. */
static fereg_status decode_more(layer *self, buffer *target, size_t goal, fereg_error *error) {
    self->held.size = self->taken = 0;
    TRY(unpack(self, target, goal, error));
    if (target->size > goal) {
        if (!buffer_append(&self->held, target->bytes + goal, target->size - goal))
            return FAIL_NO_MEMORY(error);
        target->size = goal;
    }
    return self->has_ended && self->must_end_empty && self->member_has_bytes ? fail_as_cut_short(self, error)
                                                                             : FEREG_OK;
}

static fereg_status read_on(layer *self, size_t size, buffer *target, fereg_error *error) {
    const size_t before = target->size, goal = before + size;
    for (;;) {
        const span held = untaken(self);
        const size_t count = held.length < goal - target->size ? held.length : goal - target->size;
        if (!buffer_append(target, held.at, count))
            return FAIL_NO_MEMORY(error);
        self->taken += count;
        if (target->size == goal || self->has_ended)
            break;
        if (self->format) {
            TRY(decode_more(self, target, goal, error));
        } else {
            TRY(descriptor_read(self->file, 0, goal - target->size, target, error));
            self->has_ended = target->size < goal;
        }
    }
    self->given += (int64_t)(target->size - before);
    return FEREG_OK;
}

static fereg_status read_layer(layer *self, int64_t offset, size_t size, buffer *target, fereg_error *error) {
    if (is_seekable(self))
        return descriptor_read(self->file, offset, size, target, error);
    assert(offset >= self->given);
    for (const size_t kept = target->size; self->given < offset; target->size = kept) {
        TRY(read_on(self, (size_t)smaller(offset - self->given, COPIED_BYTES), target, error));
        if (target->size == kept)
            break;
    }
    return read_on(self, size, target, error);
}

static fereg_status stack_layers(source *input, fereg_error *error) {
    const int threads = input->file.context->pool ? pool_threads(input->file.context->pool) : 1;
    input->layers[0].file = &input->file;
    while (input->top + 1 < MAX_LAYERS) {
        span head;
        TRY(source_peek(input, DECODER_HEAD_BYTES, &head, error));
        const decoder *found = find_decoder(head);
        if (!found)
            break;
        layer *below = &input->layers[input->top], *self = &input->layers[++input->top];
        *self =
            (layer){&input->file, .format = found, .below = below, .state = found->start(head, threads),
                    .must_end_empty = found->ends_with_empty_member && found->ends_with_empty_member(head)};
        if (!self->state)
            return FAIL_NO_MEMORY(error);
    }
    return FEREG_OK;
}

static void drop_layers(source *input) {
    for (int level = input->top; level >= 0; level--) {
        layer *self = &input->layers[level];
        if (self->state)
            self->format->end(self->state);
        buffer_free(&self->input);
        buffer_free(&self->held);
        *self = (layer){.file = &input->file};
    }
    input->top = 0;
}

/* ---- The interface ---- */

fereg_status source_open(const char *path, const run_context *context, source **opened, fereg_error *error) {
    *opened = NULL;
    source *input = calloc(1, sizeof *input);
    if (!input)
        return FAIL_NO_MEMORY(error);
    fereg_status status = descriptor_open(&input->file, path, context, error);
    if (status == FEREG_OK)
        status = stack_layers(input, error);
    if (status == FEREG_OK)
        *opened = input;
    else
        source_close(input);
    return status;
}

void source_close(source *input) {
    if (!input)
        return;
    drop_layers(input);
    descriptor_close(&input->file);
    free(input);
}

const char *source_name(const source *input) {
    return input->file.name;
}

/* Reads the bytes, and puts them back before those that are held. */
fereg_status source_peek(source *input, size_t size, span *head, fereg_error *error) {
    layer *top = &input->layers[input->top];
    assert(top->given == 0);
    if (untaken(top).length < size) {
        buffer bytes = {0};
        fereg_status status = read_layer(top, 0, size, &bytes, error);
        const span later = is_seekable(top) ? span_of("") : untaken(top);
        if (status == FEREG_OK && !buffer_append(&bytes, later.at, later.length))
            status = FAIL_NO_MEMORY(error);
        buffer_free(&top->held);
        top->held = bytes;
        top->taken = 0;
        top->given = 0;
        TRY(status);
    }
    *head = untaken(top);
    head->length = head->length < size ? head->length : size;
    return FEREG_OK;
}

bool source_is_seekable(const source *input) {
    return is_seekable(&input->layers[input->top]);
}

fereg_status source_read(source *input, int64_t offset, size_t size, buffer *target, fereg_error *error) {
    return read_layer(&input->layers[input->top], offset, size, target, error);
}

int64_t source_size(const source *input) {
    const layer *top = &input->layers[input->top];
    const int64_t size = input->file.size, made = top->given + (int64_t)untaken(top).length;
    if (top->has_ended)
        return made;
    if (input->top == 0 || size < 0)
        return size;
    const layer *outer = &input->layers[1];
    const int64_t consumed = larger(outer->input_end - (int64_t)(outer->input.size - outer->decoded), 1);
    return larger(size, (int64_t)((double)size * (double)made / (double)consumed));
}

void source_abandon(source *input) {
    input->file.is_abandoned = true;
}

static fereg_status copy_bytes(source *input, int copy, buffer *piece, fereg_error *error) {
    int64_t size = 0;
    do {
        piece->size = 0;
        TRY(source_read(input, size, COPIED_BYTES, piece, error));
        size += (int64_t)piece->size;
        if (copy < 0 || write(copy, piece->bytes, piece->size) != (ssize_t)piece->size ||
            (size > 0 && size % UNCHECKED_BYTES == 0 &&
             host_memory_available() < 2 * (size_t)UNCHECKED_BYTES))
            return FAIL(error, FEREG_NO_MEMORY, "out of memory for a copy of %s; give it as an unpacked file",
                        source_name(input));
    } while (piece->size == COPIED_BYTES);
    drop_layers(input);
    input->file.start = 0;
    input->file.size = size;
    return FEREG_OK;
}

fereg_status source_hold(source *input, fereg_error *error) {
    if (source_is_seekable(input))
        return FEREG_OK;
    const int copy = memfd_create("fereg", MFD_CLOEXEC);
    buffer piece = {0};
    const fereg_status status = copy_bytes(input, copy, &piece, error);
    buffer_free(&piece);
    if (copy >= 0)
        close(status == FEREG_OK ? input->file.number : copy);
    if (status == FEREG_OK)
        input->file.number = copy;
    return status;
}

int source_descriptor(const source *input) {
    assert(source_is_seekable(input));
    return input->file.number;
}

fereg_status source_rewind(source *input, fereg_error *error) {
    assert(input->file.size >= 0);
    input->file.is_abandoned = false;
    if (source_is_seekable(input))
        return FEREG_OK;
    drop_layers(input);
    return stack_layers(input, error);
}
