/* Some lines of a CSV file, from the start of a record on, as a grid. */
#ifndef FEREG_IO_CSV_BLOCK_H
#define FEREG_IO_CSV_BLOCK_H

#include "io/cells/vectors.h"
#include "io/csv/records.h"

typedef struct {
    char delimiter;
    char newline;       /* '\r' where that alone ends lines */
    int width;          /* cells in a row */
    int named_columns;  /* up to the last that has a name; a row may leave the others out */
    int filled_columns; /* those that the header has a cell for; any others must be empty */
} csv_dialect;

typedef enum { BLOCK_SOUND, BLOCK_RAGGED, BLOCK_STRAY_QUOTE, BLOCK_NO_MEMORY } block_fault;

/* Start from {0}; it can be used again. The grid may point into the text that was split. */
typedef struct {
    cell_grid grid;
    size_t consumed;   /* bytes of whole records */
    int32_t lines;     /* in those */
    block_fault fault; /* of the record after those */
    size_t ragged_cells;
    bool has_nul; /* anywhere in the text */

    cell_list cells;
    buffer scanned_starts, row_lines;
} csv_block;

/* `text` is empty or ends with a newline, and lies in a buffer. Blank rows are left out. */
void split_block(csv_block *block, span text, const csv_dialect *dialect);
void csv_block_free(csv_block *block);

/* The two ways to do it. scan_block is false unless every record is plain: of full width, not blank, without
 * NUL, and with quotes only around whole cells. */
bool scan_block(csv_block *block, span text, const csv_dialect *dialect, vector_level vectors);
void parse_block(csv_block *block, span text, const csv_dialect *dialect);

#endif
