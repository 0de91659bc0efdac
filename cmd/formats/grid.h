/* A table of cells, built row by row and then written as text, Markdown or LaTeX. */
#ifndef FEREG_CMD_FORMATS_GRID_H
#define FEREG_CMD_FORMATS_GRID_H

#include "../scratch.h"
#include "formats.h"

typedef struct {
    const char *text; /* NULL for an empty cell */
    bool is_number;   /* perhaps in parentheses */
    int stars;
} grid_cell;

typedef struct grid_row {
    struct grid_row *next;
    bool has_rule_above;
    int count;
    grid_cell cells[PAGE_MODELS + 1];
} grid_row;

/* Start from {0}. The first row is the heading, and the first cell of a row its label. */
typedef struct {
    grid_row *first, *last;
    bool has_stars;
    name_list footnotes;
    region *memory;
} grid;

#define GRID_TEXT(table, ...) NEW_TEXT(&(table)->memory, __VA_ARGS__)

void add_row(grid *table, const char *label, bool has_rule_above);
grid_cell *add_cell(grid *table, const char *text);

/* A row with no label. `headings` ends with NULL. */
void add_headings(grid *table, const char *const *headings);

/* `format` is printf's, for one double. What is undefined is left empty. */
grid_cell *add_number(grid *table, const char *format, double value);

void write_text_grid(FILE *out, const grid *table);
void write_markdown_grid(FILE *out, const grid *table);
void write_latex_grid(FILE *out, const grid *table);

/* "clustered by state (46)", with or without the counts. */
const char *describe_errors(region **memory, const fereg_result *result, bool with_counts);

/* precision.c: the coefficients and the effort of both fits, and whether single precision is enough. */
void write_precision_comparison(FILE *out, const fereg_result *in_double);

#endif
