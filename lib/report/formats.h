/* The output formats. They leave it to the caller to check the stream for errors. */
#ifndef FEREG_REPORT_FORMATS_H
#define FEREG_REPORT_FORMATS_H

#include "report/labels.h"

#include <stdio.h>

/* ---- For programs. They hold every term, under its name. ---- */

void write_json(FILE *out, const fereg_result *result);

/* The first model brings the header. */
void write_csv(FILE *out, const styled_result *model);

/* ---- For people. Each takes what it shows of a result as it comes, and has room for
 * only so many models, so that memory does not grow with a batch. ---- */

enum { PAGE_MODELS = 12 };

/* One fitted model in full. */
void write_one_model(FILE *out, const styled_result *model);

/* Models as the columns of one table. Start from {0} but for `memory`. */
typedef struct {
    int count;
    bool is_fitted[PAGE_MODELS];
    struct page_entry *first;
    spelling_list spellings;
    scratch memory;
} table_page;

void add_column(table_page *page, styled_result model);

/* Leaves the page empty. */
void write_page(FILE *out, table_page *page, const output_style *style);

/* Fitted models as the series of one figure. Start from {0} but for `memory`. */
typedef struct {
    int count;
    const struct plot_series *series[PAGE_MODELS];
    spelling_list spellings;
    scratch memory;
} plot;

void add_series(plot *plotted, styled_result model);

/* False if the models had nothing to draw. */
bool write_plot(FILE *out, const plot *plotted, const output_style *style, scratch *memory);

#endif
