/* Whether two splittings of one text found the same rows. */
#ifndef FEREG_TESTS_SAME_BLOCKS_H
#define FEREG_TESTS_SAME_BLOCKS_H

#include "io/csv/block.h"

static inline bool same_cells(span a, span b) {
    buffer first = {0}, second = {0};
    const bool same = content_of(a).quoted == content_of(b).quoted && decode_content(content_of(a), &first) &&
                      decode_content(content_of(b), &second) &&
                      spans_equal(buffer_span(&first), buffer_span(&second));
    buffer_free(&first);
    buffer_free(&second);
    return same;
}

static inline bool same_blocks(const csv_block *a, const csv_block *b) {
    bool same = a->fault == b->fault && a->consumed == b->consumed && a->grid.rows == b->grid.rows;
    for (int32_t row = 0; same && row < a->grid.rows; row++)
        for (int column = 0; same && column < a->grid.width; column++)
            same = same_cells(cell_at(&a->grid, row, column), cell_at(&b->grid, row, column));
    return same;
}

#endif
