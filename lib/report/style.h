/* How results are to look, and the options that say so. */
#ifndef FEREG_REPORT_STYLE_H
#define FEREG_REPORT_STYLE_H

#include "base/option.h"

typedef enum {
    FORMAT_TABLE,
    FORMAT_JSON,
    FORMAT_CSV,
    FORMAT_MARKDOWN,
    FORMAT_LATEX,
    FORMAT_HTML
} output_format;

typedef enum { FIGURE_SVG, FIGURE_PDF, FIGURE_PNG } figure_format;

enum { MAX_STARS = 4, PAGE_MODELS = 12 /* side by side in a table, or in a figure */ };

/* An estimate gets a star for each level that its p-value is below. They descend. */
typedef struct {
    bool is_given;
    int count;
    double levels[MAX_STARS];
} star_levels;

typedef enum {
    STAT_N,
    STAT_CLUSTERS,
    STAT_MEAN,
    STAT_CONTROL_MEAN,
    STAT_R2,
    STAT_R2_ADJUSTED,
    STAT_R2_WITHIN,
    STAT_RMSE,
    STAT_F,
    STAT_FIRST_STAGE,
    STAT_PSEUDO_R2,
    STAT_DEVIANCE,
    STAT_LOG_LIKELIHOOD,
    STAT_KINDS
} stat_kind;

typedef struct {
    bool is_given;
    int count;
    stat_kind kinds[STAT_KINDS];
} stat_list;

typedef struct {
    bool is_given;
    int count;
} fixed_decimals;

/* Zero is each one's default. Labels and rows are held as NAME=TEXT. */
typedef struct {
    output_format format;
    text_list shown, hidden;
    text_list labels, file_labels;
    bool variable_labels, latex_labels;
    const char *title, *section;
    text_list rows, hidden_rows, notes;
    bool transpose, exponentiate;
    int table_columns, digits;
    fixed_decimals decimals;
    star_levels stars;
    stat_list stats;
    figure_format figure;
    const char *plot_title, *x_title, *y_title;
} output_style;

/* Their offsets are within an output_style, which is the first member of a fereg_settings. */
extern const option_row STYLE_OPTIONS[];

#endif
