/* The output formats. They leave it to the caller to check the stream for errors. */
#ifndef FEREG_REPORT_FORMATS_H
#define FEREG_REPORT_FORMATS_H

#include "report/labels.h"

#include <stdio.h>

/* ---- For programs. They hold every term, under its name. ---- */

void write_json(FILE *out, const fereg_result *result);

/* The first model brings the header. */
void write_csv(FILE *out, const styled_result *model);

/* ---- For people ----
 *
 * Each takes what it shows of a result as it comes, and has room for only so many models, so that memory does
 * not grow with a batch. */

/* One fitted model in full. */
void write_one_model(FILE *out, const styled_result *model);

/* The models of one table for a paper. Start from {0} but for `memory`. */
typedef struct {
    int count, capacity;
    struct page_model *models;
    struct page_panel *panels;
    struct page_entry *first;
    int columns, latest_column; /* of the widest panel, and of the latest model that is no first stage */
    bool is_summary, has_sections, has_panels;
    const char *event_heading;
    text_list notes;
    spelling_list spellings;
    scratch memory;

    /* These outlast a page. */
    size_t columns_before;
    bool numbers_columns;
} table_page;

/* Adds both fits of --precision both. */
void add_to_page(table_page *page, styled_result model);

/* Whether the models will be its rows, as with --transpose and in summary statistics. */
bool has_rows_of_models(const table_page *page, const output_style *style);

/* Leaves the page empty. With more than `most_columns`, at most PAGE_MODELS, it comes in several parts. */
void write_page(FILE *out, table_page *page, const output_style *style, int most_columns);

/* Fitted models as the series of one figure. Start from {0} but for `memory`. */
typedef struct {
    int count;
    const struct plot_series *series[PAGE_MODELS];
    spelling_list spellings;
    scratch memory;
} plot;

void add_series(plot *plotted, styled_result model);

/* `warning` gets NULL, or what the user should know of the figure. Only Cairo's failures are returned. */
fereg_status write_plot(FILE *out, const plot *plotted, const output_style *style, scratch *memory,
                        const char **warning, fereg_error *error);

#endif
