/* The few marks that a figure is drawn with. A canvas keeps them as a list, which is then written as SVG, PDF
 * or PNG, so that all three show the same. Coordinates are pixels, and y runs down. */
#ifndef FEREG_REPORT_FIGURES_CANVAS_H
#define FEREG_REPORT_FIGURES_CANVAS_H

#include "report/scratch.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum { LINE_HEIGHT = 20, FONT_SIZE = 13, TITLE_SIZE = 15, FIGURE_MARGIN = 12 };

typedef struct {
    double x, y;
} point;

/* Start from {0} but for `memory`. */
typedef struct {
    scratch *memory;
    struct mark *first, *last;
    double left, right, top; /* how far the marks reach */
} canvas;

typedef enum { GRID_LINE, AXIS_LINE, ZERO_LINE, REFERENCE_LINE } line_kind;
void draw_line(canvas *sheet, point from, point to, line_kind kind);

/* `at` is half-way up the letters. A title is centred, as is an upright text, which reads upwards. The text
 * must outlive the canvas. */
typedef enum { TEXT_START, TEXT_MIDDLE, TEXT_END, TEXT_TITLE, TEXT_UPRIGHT } text_kind;
void draw_text(canvas *sheet, point at, text_kind kind, const char *text);

/* An estimate that needs no font, so that a figure has the same layout on every machine. */
double text_width(const char *text);

/* These are in a series' colour. Dots differ in shape too, for print in grey. What is undefined is left
 * out. */
void draw_dot(canvas *sheet, int series, point at, bool is_hollow);
typedef enum { HAIR_STROKE, THIN_STROKE, WIDE_STROKE, PALE_BAR, FULL_BAR } stroke_kind;
void draw_stroke(canvas *sheet, int series, point from, point to, stroke_kind kind);

/* ---- For the writers ---- */

enum { WHITE = 0xffffff, INK = 0x222222, DASH = 4, MOST_CORNERS = 4 };

typedef enum { SEGMENT_MARK, CIRCLE_MARK, POLYGON_MARK, TEXT_MARK } mark_kind;

typedef struct mark {
    struct mark *next;
    mark_kind kind;
    int count;
    point points[MOST_CORNERS]; /* the ends, the centre, the corners, or the text's place */
    double radius;

    uint32_t colour, fill; /* 0xRRGGBB */
    double width, opacity;
    bool is_dashed;

    text_kind style;
    const char *text;
    double room; /* the width that was allowed for the text */
} mark;

/* From a text's place down to the line on which its letters stand. */
static const double BASELINE = 0.35 * FONT_SIZE;

/* The share of a text's width that lies before its place. */
double share_before(text_kind kind);

/* All marks, with a margin around them. */
typedef struct {
    const mark *first;
    double left, top, width, height;
} picture;

/* For marks that reach down to `height`. */
picture picture_of(const canvas *sheet, double height);

void write_svg(FILE *out, picture drawn);

#endif
