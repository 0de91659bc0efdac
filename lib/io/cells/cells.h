/* Some rows' cells of text, still as they were written. */
#ifndef FEREG_IO_CELLS_CELLS_H
#define FEREG_IO_CELLS_CELLS_H

#include "base/settings.h"
#include "base/text/unicode.h"

#include <stdint.h>

/* Cell i, counted row by row, begins at text + starts[i] and ends one byte before the next. It is in CSV's
 * notation: perhaps padded, perhaps quoted. `text` has a buffer's padding. */
typedef struct {
    const char *text;
    const uint32_t *starts;
    int width;
    int32_t rows;
    const int32_t *lines; /* each row's line, counted from the grid's first; NULL if that is its number */
} cell_grid;

static inline span cell_at(const cell_grid *grid, int32_t row, int column) {
    const uint32_t *start = grid->starts + (size_t)row * (size_t)grid->width + column;
    span cell = {grid->text + start[0], start[1] - start[0] - 1};
    if (column == grid->width - 1)
        cell.length -= cell.at[(ptrdiff_t)cell.length - 1] == '\r';
    return cell;
}

static inline int32_t line_of_row(const cell_grid *grid, int32_t row) {
    return grid->lines ? grid->lines[row] : row;
}

static inline bool is_quoted(span cell) {
    return cell.length >= 2 && cell.at[0] == '"' && cell.at[cell.length - 1] == '"';
}

static inline span inside_quotes(span cell) {
    return is_quoted(cell) ? (span){cell.at + 1, cell.length - 2} : cell;
}

/* Without the spaces, no-break spaces and control characters around it. */
span trim(span text);

/* A cell without its padding and quotes. Where it was quoted, its own quotes are still doubled. */
typedef struct {
    span text;
    bool quoted;
} cell_content;
cell_content content_of(span cell);

/* Copies the content with its doubled quotes made single, and returns the address after it. */
char *write_unquoted(char *out, cell_content content);

/* As decode_text, with the result trimmed and unquoted. */
text_outcome decode_cell(text_decoder *decoder, cell_content content, buffer *text);

/* The same for a cell in UTF-8 or the assumed encoding. False when memory runs out. */
bool decode_content(cell_content content, buffer *text);

/* Whether the text is that word, with its ASCII letters in any case. The locale has no say. */
bool is_word(span text, const char *capitals);

/* What is missing even among texts: an empty cell, NA, N/A, NaN, NULL, <NA>, \N, Stata's . and .a to .z, and
 * the errors of spreadsheets. All count in any case, except for the spellings na, Na and Nan. */
bool is_usual_missing_mark(span text);

/* One of the user's own marks. */
bool is_chosen_missing_mark(span text, const read_options *options);

/* Any of the above in any case, and those that could be categories among texts: .., -, None and n.a. */
bool is_missing_number(span text, const read_options *options);

#endif
