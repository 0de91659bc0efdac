/* Cells gathered one by one, where they cannot be found in place. */
#ifndef FEREG_IO_CELLS_CELL_LIST_H
#define FEREG_IO_CELLS_CELL_LIST_H

#include "io/cells/cells.h"

/* Cells laid out as in a cell_grid. Start from {0}. */
typedef struct {
    buffer text, starts;
    size_t count;
} cell_list;

span listed_cell(const cell_list *cells, size_t index);
void truncate_cells(cell_list *cells, size_t count);
bool append_cell(cell_list *cells, span content, bool quoted); /* false when memory runs out */
void cell_list_free(cell_list *cells);

#endif
