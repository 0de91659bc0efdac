#include "frame/frame.h"

#include "base/error.h"
#include "frame/binding.h"
#include "frame/selection.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

frame *frame_new(const table_header *header, const run_context *context) {
    frame *data = calloc(1, sizeof *data);
    if (!data)
        return NULL;
    data->header = header;
    data->context = context;
    data->uses = region_alloc(&data->memory, (size_t)header->column_count, sizeof *data->uses);
    if (data->uses)
        return data;
    free(data);
    return NULL;
}

void frame_free(frame *data) {
    if (!data)
        return;
    forget_selections(data);
    free_nodes(data);
    region_free(data->memory);
    free(data);
}

const column_uses *frame_uses(const frame *data) {
    return data->uses;
}

void frame_attach(frame *data, const table *rows) {
    assert(rows->rows > 0);
    data->rows = rows;
}

fereg_status frame_bind(frame *data, const model *parsed, const bound_model **bound, fereg_error *error) {
    const size_t bytes = (size_t)data->header->column_count * sizeof *data->uses;
    column_uses *before = malloc(bytes);
    if (!before)
        return FAIL_NO_MEMORY(error);
    memcpy(before, data->uses, bytes);
    const fereg_status status = bind_model(data, parsed, bound, error);
    if (status != FEREG_OK)
        memcpy(data->uses, before, bytes);
    free(before);
    return status;
}

const model *model_of(const bound_model *bound) {
    return bound->parsed;
}
