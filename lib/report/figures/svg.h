/* The few marks that a figure is drawn with. Coordinates are pixels, and y runs down. */
#ifndef FEREG_REPORT_FIGURES_SVG_H
#define FEREG_REPORT_FIGURES_SVG_H

#include <stdbool.h>
#include <stdio.h>

enum { SVG_LINE_HEIGHT = 20 };

typedef struct {
    double x, y;
} point;

/* One that starts as {0} writes nothing, and only measures its marks. */
typedef struct {
    FILE *out;
    double left, right; /* how far the marks reach */
} canvas;

/* A canvas that writes, with room for the marks that were measured, from y = 0 to `height`, and a margin. */
canvas svg_begin(FILE *out, const canvas *measured, double height);
void svg_end(canvas *sheet);

typedef enum { GRID_LINE, AXIS_LINE, ZERO_LINE, REFERENCE_LINE } line_kind;
void svg_line(canvas *sheet, point from, point to, line_kind kind);

/* `at` is half-way up the letters. A title is centred, as is an upright text, which reads upwards. */
typedef enum { TEXT_START, TEXT_MIDDLE, TEXT_END, TEXT_TITLE, TEXT_UPRIGHT } text_kind;
void svg_text(canvas *sheet, point at, text_kind kind, const char *text);
double svg_text_width(const char *text);

/* These are in a series' colour. Dots differ in shape too, for print in grey. What is undefined is left out.
 */
void svg_dot(canvas *sheet, int series, point at, bool is_hollow);
typedef enum { THIN_STROKE, BAND_STROKE, PALE_BAR, FULL_BAR } stroke_kind;
void svg_stroke(canvas *sheet, int series, point from, point to, stroke_kind kind);

#endif
