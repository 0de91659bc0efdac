/* What the models of one table show, before it is laid out. Each model finds or makes its entries by their
 * labels, and has a cell of its own in them. An entry becomes a row, or in a transposed table a column. */
#ifndef FEREG_REPORT_TABLES_PAGE_H
#define FEREG_REPORT_TABLES_PAGE_H

#include "report/tables/grid.h"

/* From the top down. Those from EFFECTS to ERRORS tell how a model was set up. */
typedef enum {
    TERMS,
    COMBINATIONS,
    VARIANCES,
    EFFECTS,
    OWN_ROWS,
    SETUP,
    ERRORS,
    STATISTICS,
    TESTS
} entry_kind;

/* An entry's lines stay together: an estimate, say, its standard error, and its bootstrap. */
typedef struct entry_line {
    struct entry_line *next;
    const char *label; /* NULL for the first line, which has the entry's, and for standard errors */
    grid_cell *cells;  /* by model */
    int capacity;
} entry_line;

typedef struct page_entry {
    entry_kind kind;
    int rank;           /* orders those of a kind; entries of one rank stand as they came */
    const char *label;  /* with the kind, it is the entry's key */
    const char *family; /* the dummies of one stand together */
    const char *usual;  /* for fitted models with no cell here; if none has one, the entry is left out */
    bool is_event_time; /* so it stands under the page's `event_heading` */

    struct page_entry *next;
    entry_line first;
} page_entry;

/* The models of one --section, or their first stages of one regressor, or their reduced forms. */
typedef struct page_panel {
    struct page_panel *next;
    const char *section, *endogenous;
    fereg_role role;
    const char *title; /* NULL if it has none */
    int columns;
} page_panel;

typedef enum { TITLE_HEADING, OUTCOME_HEADING, LEVEL_HEADING, ESTIMATOR_HEADING, HEADINGS } heading_kind;

typedef struct page_model {
    size_t number;
    page_panel *panel;
    int column; /* from 0; a first stage has that of its model */
    const char *headings[HEADINGS];
    const char *failure; /* NULL if it was fitted */
    const char *ratio;   /* as ratio_name gives it */
    bool is_design;      /* design_label names it */
    bool is_sun_abraham; /* by least squares */
} page_model;

/* Of the entry that says which models show ratios. */
#define RATIO_LABEL "Estimates"

/* Adds a model, to which the calls below then refer. The model's memory must be the page's. */
page_model *begin_model(table_page *page, const styled_result *model, bool is_second_precision);

/* The entry like `wanted` in which the model has no cell yet, or else a new one. `previous`, which may be
 * NULL, is the model's entry before it. */
page_entry *find_entry(table_page *page, page_entry wanted, page_entry *previous);

void set_cell(table_page *page, page_entry *entry, grid_cell cell);

/* Sets the cell in a further line, which is found by its label. Lines stand in the order of their first call,
 * even one with an empty cell, and those that stay empty are not shown. */
void set_below(table_page *page, page_entry *entry, const char *label, grid_cell cell);

/* Any model's cell; it is empty if none was set. */
grid_cell cell_in(const entry_line *line, int model);

/* Both may be NULL, and are then the same. */
static inline bool same_text(const char *a, const char *b) {
    return a && b ? strcmp(a, b) == 0 : a == b;
}

const star_levels *stars_of(const output_style *style);

#endif
