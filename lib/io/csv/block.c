#include "io/csv/block.h"

#include "base/numbers.h"
#include "io/cells/vectors.h"

#include <assert.h>

static block_fault keep_record(csv_block *block, const record *found, const csv_dialect *dialect) {
    const size_t width = (size_t)dialect->width;
    if (found->reach == 0) {
        truncate_cells(&block->cells, found->first);
        return BLOCK_SOUND;
    }
    if (found->reach > (size_t)smaller(dialect->width, dialect->filled_columns) ||
        found->count < (size_t)dialect->named_columns) {
        block->ragged_cells = found->count;
        return BLOCK_RAGGED;
    }
    while (block->cells.count < found->first + width)
        if (!append_cell(&block->cells, span_of(""), false))
            return BLOCK_NO_MEMORY;
    truncate_cells(&block->cells, found->first + width);
    return buffer_append(&block->row_lines, &found->line, sizeof found->line) ? BLOCK_SOUND : BLOCK_NO_MEMORY;
}

void parse_block(csv_block *block, span text, const csv_dialect *dialect) {
    record_reader reader;
    record_reader_open(&reader, text, dialect->delimiter);
    truncate_cells(&block->cells, 0);
    block->row_lines.size = 0;
    record found;
    record_outcome outcome;
    do {
        outcome = read_record(&reader, &block->cells, &found);
        block->fault = outcome == RECORD_READ          ? keep_record(block, &found, dialect)
                       : outcome == RECORD_STRAY_QUOTE ? BLOCK_STRAY_QUOTE
                       : outcome == RECORD_NO_MEMORY   ? BLOCK_NO_MEMORY
                                                       : BLOCK_SOUND;
    } while (outcome == RECORD_READ && block->fault == BLOCK_SOUND);
    record_reader_close(&reader);
    block->consumed = (size_t)(found.start - text.at);
    block->lines = found.line;
    block->grid = (cell_grid){.text = block->cells.text.bytes,
                              .starts = (const uint32_t *)block->cells.starts.bytes,
                              .width = dialect->width,
                              .rows = (int32_t)(block->row_lines.size / sizeof(int32_t)),
                              .lines = (const int32_t *)block->row_lines.bytes};
}

void split_block(csv_block *block, span text, const csv_dialect *dialect) {
    assert(dialect->width > 0 && text.length < UINT32_MAX);
    const bool is_plain = scan_block(block, text, dialect, machine_vectors());
    if (!is_plain)
        parse_block(block, text, dialect);
    block->has_nul = !is_plain && has_nul(text);
}

void csv_block_free(csv_block *block) {
    cell_list_free(&block->cells);
    buffer_free(&block->scanned_starts);
    buffer_free(&block->row_lines);
}
