/* The rows of a table of several models. Each model fills its own column, and finds or makes its rows by
 * their labels. */
#ifndef FEREG_REPORT_TABLES_PAGE_H
#define FEREG_REPORT_TABLES_PAGE_H

#include "report/tables/grid.h"

/* From the top down. */
typedef enum {
    HEADINGS,
    TERMS,
    COMBINATIONS,
    VARIANCES,
    EFFECTS,
    OWN_ROWS,
    SETUP,
    ERRORS,
    STATISTICS,
    TESTS,
    FAILURES /* its cells become notes */
} page_section;

/* Rows that stay together: an estimate, say, its standard error, and its bootstrap. */
enum { ENTRY_ROWS = 4 };

typedef struct page_entry {
    page_section section;
    int rank;           /* orders a section; entries of one rank stand as they came */
    const char *label;  /* with the section, it is the entry's key; a heading's rank is part of that */
    const char *family; /* the dummies of one stand together */
    const char *usual;  /* for fitted models with no cell here; if none has one, the entry is left out */

    struct page_entry *next;
    grid_row *rows[ENTRY_ROWS];
} page_entry;

/* The entry like `wanted` whose cell in the last column is free, or else a new one. `previous`, which may be
 * NULL, is the column's entry before it. */
page_entry *find_entry(table_page *page, page_entry wanted, page_entry *previous);

/* Sets a cell of the last column. The entry's first row has its label, and the others the one given here. */
void set_cell(table_page *page, page_entry *entry, int row, const char *label, grid_cell cell);

const star_levels *stars_of(const output_style *style);

#endif
