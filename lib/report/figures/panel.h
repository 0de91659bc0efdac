/* A figure is a stack of panels, each PANEL_WIDTH wide from x = 0, with a series of marks for each model. */
#ifndef FEREG_REPORT_FIGURES_PANEL_H
#define FEREG_REPORT_FIGURES_PANEL_H

#include "report/figures/canvas.h"
#include "report/formats.h"
#include "report/shown.h"

enum { PANEL_WIDTH = 560, PANEL_HEIGHT = 300, SERIES_GAP = 9 };

/* What may tell a model from the others in a legend. */
typedef enum { BY_OUTCOME, BY_ESTIMATOR, BY_LEVEL, BY_FILTER, BY_FORMULA, TRAITS } series_trait;

typedef struct plot_series {
    size_t number;
    const char *title, *traits[TRAITS]; /* NULL where it has none */
    double level;
    const char *ratio; /* as ratio_name gives it */
    shown_terms shown;
    fereg_binscatter scatter; /* its `term` is a label; no bins if there is none */
    bool has_variances;
    fereg_decomposition variances;
    const char *variance_labels[VARIANCE_PARTS];
} plot_series;

typedef struct {
    canvas sheet;
    const plot_series *const *series;
    int count;
    const output_style *style;
    double top; /* of what comes next */
    int panel_count;
    scratch *memory;
} figure;

/* Values from `low` to `high` fall on the pixels from `from` to `to`. */
typedef struct {
    double low, high, from, to;
} axis;

/* Widens an axis to hold what is finite. */
void include_value(axis *scale, double value);
void include_term(axis *scale, const shown_term *term);

/* Where there is no effect: 0, or 1 for a ratio. */
double null_value(const plot_series *series);

/* An infinite value falls on the axis's end. */
double position_on(axis scale, double value);

typedef struct {
    figure *whole;
    axis x, y;
    double left; /* of the labels of y */
} panel;

/* Its axes hold no value yet. */
panel begin_panel(figure *whole, double height);

/* Each widens the axis a little, and marks round numbers on it. That of the estimates has grid lines, and a
 * darker one where there is no effect. */
typedef enum { ANY_NUMBERS, WHOLE_NUMBERS, ESTIMATES } axis_kind;
void draw_x_ticks(panel *area, axis_kind kind);
void draw_y_ticks(panel *area, axis_kind kind);

/* A single mark and its label, at a pixel. */
void draw_x_label(panel *area, double x, const char *label);
void draw_y_label(panel *area, double y, const char *label);

/* The titles may be NULL. The user's replace those of the first panel; an empty one, those of all. */
void end_panel(panel *area, const char *x_title, const char *y_title);

/* "Estimate and 95% confidence interval". */
const char *estimate_title(const figure *whole);

/* A term's dot and intervals, along y or along x, at that pixel of the other axis. */
void draw_term(panel *area, int series, const shown_term *term, bool is_upright, double across);

/* How far a series stands from the middle of `count`. */
double dodge(int series, int count, double gap);

/* The text that all series have for this trait, or NULL. */
const char *common_trait(const figure *whole, series_trait trait);

#endif
