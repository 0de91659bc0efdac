/* A table of cells, built row by row and then written as text, Markdown, LaTeX or HTML. */
#ifndef FEREG_REPORT_TABLES_GRID_H
#define FEREG_REPORT_TABLES_GRID_H

#include "report/formats.h"

/* The numbers of a column line up on their points; a lone one, such as N, stands like a text. */
typedef enum { TEXT_CELL, LONE_NUMBER_CELL, NUMBER_CELL } cell_kind;

typedef struct {
    const char *text; /* NULL for an empty cell; a number may be in parentheses or brackets */
    cell_kind kind;
    int stars;
} grid_cell;

/* A further row belongs to the one above, as a standard error does. The last two kinds have only a label,
 * which may reach over the columns: that of a group of rows, and the title of a panel. */
typedef enum { BODY_ROW, FURTHER_ROW, HEADING_ROW, GROUP_ROW, TITLE_ROW } row_kind;

typedef struct grid_row {
    struct grid_row *next;
    row_kind kind;
    bool has_rule_above, is_indented;
    int count;
    grid_cell *cells; /* the first is the row's label */
} grid_row;

/* Start from {0} but for `memory`. Headings come first. */
typedef struct {
    scratch *memory;
    int columns; /* with that of the labels; a writer takes up to PAGE_MODELS + 1 */
    grid_row *first, *last;
    bool is_rule_due; /* above the next row */
    bool is_centred;  /* as text; the other formats always are */
    bool has_latex;   /* between the marks of labels.h */
    text_list notes;
} grid;

/* A row of empty cells, which is not yet in the table. */
grid_row *new_row(const grid *table, const char *label, row_kind kind);

/* Whether it has anything but its label. */
bool is_filled(const grid_row *row);

void append_row(grid *table, grid_row *row);
void append_if_filled(grid *table, grid_row *row);

/* These three fill a table from left to right. `headings` begins with that of the labels, ends with NULL, and
 * sets the number of columns. */
void add_headings(grid *table, const char *const *headings);
void add_row(grid *table, const char *label, bool has_rule_above);
void add_cell(grid *table, grid_cell cell);

/* Unless the list has it already. */
void add_note(scratch *memory, text_list *notes, const char *text);

/* ---- For the writers ---- */

static inline bool is_all_label(const grid_row *row) {
    return row->kind == GROUP_ROW || row->kind == TITLE_ROW;
}

/* The columns from this one on that share a heading, or a label that has the row to itself. */
int heading_span(const grid_row *row, int column);

/* A format's widths: of a digit, of a point or a comma, of a sign, a bracket, a star, and of what an "e"
 * adds to its exponent's characters. */
typedef struct {
    double digit, point, sign, bracket, star, exponent;
} number_widths;

/* How far a number reaches on either side of its point. */
typedef struct {
    double left, right;
} reach;

reach number_reach(const grid_cell *cell, const number_widths *widths);

/* The furthest of each column's numbers. `reaches` holds PAGE_MODELS + 1. */
void measure_columns(const grid *table, const number_widths *widths, reach *reaches);

/* The space that a centred cell needs on its left, or if negative on its right, to line up in its column. */
double shift_to_point(const grid_cell *cell, const number_widths *widths, reach column);

void write_text_grid(FILE *out, const grid *table);
void write_markdown_grid(FILE *out, const grid *table);
void write_latex_grid(FILE *out, const grid *table);
void write_html_grid(FILE *out, const grid *table);

/* As text, with a blank line below, unless it has only its headings. */
void write_if_filled(FILE *out, const grid *table);

/* Whether it fits the narrow line of LaTeX's article, if need be in the smallest type. */
bool fits_latex_line(const grid *table);

#endif
