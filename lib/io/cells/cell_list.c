#include "io/cells/cell_list.h"

#include <assert.h>
#include <csv.h>

static uint32_t *starts_of(const cell_list *cells) {
    return (uint32_t *)cells->starts.bytes;
}

span listed_cell(const cell_list *cells, size_t index) {
    const uint32_t *start = starts_of(cells) + index;
    return (span){cells->text.bytes + start[0], start[1] - start[0] - 1};
}

void truncate_cells(cell_list *cells, size_t count) {
    assert(count <= cells->count);
    cells->count = count;
    cells->text.size = count > 0 ? starts_of(cells)[count] : 0;
    cells->starts.size = (count > 0 ? count + 1 : 0) * sizeof(uint32_t);
}

bool append_cell(cell_list *cells, span content, bool quoted) {
    buffer *text = &cells->text;
    const size_t most = 2 * content.length + 3;
    if (!buffer_reserve(text, text->size + most) ||
        !buffer_reserve(&cells->starts, (cells->count + 2) * sizeof(uint32_t)))
        return false;
    starts_of(cells)[cells->count++] = (uint32_t)text->size;
    if (quoted)
        text->size += csv_write(text->bytes + text->size, most, content.at, content.length);
    else
        buffer_append(text, content.at, content.length);
    text->bytes[text->size++] = '\n';
    starts_of(cells)[cells->count] = (uint32_t)text->size;
    cells->starts.size = (cells->count + 1) * sizeof(uint32_t);
    return true;
}

void cell_list_free(cell_list *cells) {
    buffer_free(&cells->text);
    buffer_free(&cells->starts);
    cells->count = 0;
}
