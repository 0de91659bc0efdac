#include "io/bytes/source.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "io/bytes/unpacker.h"

#include <assert.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    MAX_LAYERS = 3, /* the descriptor, an archive, and UTF-16 within it */
    COPIED_BYTES = 1 << 20,
    UNCHECKED_BYTES = 64 << 20 /* held between looks at the free memory */
};

/* The lowest layer reads the descriptor; each later one decodes the one below. */
typedef struct {
    const descriptor *file;
    packed_bytes packed; /* without a coding in the lowest */
    unpacker work;
    bool must_end_empty;

    int64_t given;
    buffer held; /* made, and from `taken` on not yet given */
    size_t taken;
    bool has_ended; /* but for what is held */
} layer;

struct source {
    descriptor file;
    int top;
    layer layers[MAX_LAYERS];
};

/* ---- Layers ---- */

static bool is_seekable(const layer *self) {
    return !self->packed.coding && self->file->size >= 0;
}

static span untaken(const layer *self) {
    return self->held.bytes ? span_after(buffer_span(&self->held), self->taken) : span_of("");
}

/* Makes more bytes, once none are held: in the target, or else held. */
static fereg_status decode_more(layer *self, buffer *target, size_t goal, fereg_error *error) {
    unpacker *work = &self->work;
    self->held.size = self->taken = 0;
    TRY(unpack(work, target, goal, error));
    if (target->size > goal) {
        if (!buffer_append(&self->held, target->bytes + goal, target->size - goal))
            return FAIL_NO_MEMORY(error);
        target->size = goal;
    }
    self->has_ended = work->has_ended;
    return self->has_ended && self->must_end_empty && work->member_has_bytes
               ? fail_as_cut_short(&self->packed, error)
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
        if (self->packed.coding) {
            TRY(decode_more(self, target, goal, error));
        } else {
            TRY(descriptor_read(self->file, 0, goal - target->size, target, error));
            self->has_ended = target->size < goal;
        }
    }
    self->given += (int64_t)(target->size - before);
    return FEREG_OK;
}

static fereg_status read_layer(void *state, int64_t offset, size_t size, buffer *target, fereg_error *error) {
    layer *self = state;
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

static const decoder *find_decoder(span head) {
    static const decoder *const DECODERS[] = {&GZIP_DECODER, &ZSTD_DECODER, &BZIP2_DECODER, &XZ_DECODER,
                                              &UTF16_DECODER};
    for (size_t i = 0; i < COUNT_OF(DECODERS); i++)
        if (DECODERS[i]->recognises(head))
            return DECODERS[i];
    return NULL;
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
            (layer){&input->file, .packed = {&input->file, found, read_layer, below},
                    .work = {.packed = &self->packed},
                    .must_end_empty = found->ends_with_empty_member && found->ends_with_empty_member(head)};
        if (!unpacker_start(&self->work, head, threads))
            return FAIL_NO_MEMORY(error);
    }
    return FEREG_OK;
}

static void drop_layers(source *input) {
    for (int level = input->top; level >= 0; level--) {
        layer *self = &input->layers[level];
        unpacker_free(&self->work);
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
    const int64_t consumed = larger(unpacker_place(&input->layers[1].work), 1);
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
