/* Any CSV record, read by libcsv: the header, and whatever the scanner does not find plain. */
#ifndef FEREG_IO_CSV_RECORDS_H
#define FEREG_IO_CSV_RECORDS_H

#include "io/cells/cells.h"

#include <csv.h>

/* Cells that are gathered one by one, laid out as in a cell_grid. Start from {0}. */
typedef struct {
    buffer text, starts;
    size_t count;
} cell_list;

span listed_cell(const cell_list *cells, size_t index);
void truncate_cells(cell_list *cells, size_t count);
bool append_cell(cell_list *cells, span content, bool quoted); /* false when memory runs out */
void cell_list_free(cell_list *cells);

typedef struct {
    struct csv_parser parser;
    span rest;
    int32_t line; /* of `rest`, from 0 */
} record_reader;

typedef struct {
    size_t first, count; /* its cells in the list */
    size_t reach;        /* up to the last that is not empty; 0 in a blank record */
    int32_t line;
    const char *start;
} record;

typedef enum { RECORD_READ, RECORD_UNFINISHED, RECORD_STRAY_QUOTE, RECORD_NO_MEMORY } record_outcome;

void record_reader_open(record_reader *reader, span text, char delimiter);
void record_reader_close(record_reader *reader);

/* Appends the next record's cells. After any other outcome, the list and the reader's place are as they were,
 * and the reader can only be closed. */
record_outcome read_record(record_reader *reader, cell_list *cells, record *found);

#endif
