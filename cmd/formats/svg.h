/* The few marks that a plot is drawn with. Coordinates are pixels, from the top left. */
#ifndef FEREG_CMD_FORMATS_SVG_H
#define FEREG_CMD_FORMATS_SVG_H

#include <stdbool.h>
#include <stdio.h>

enum { SVG_LETTER_WIDTH = 7, SVG_LINE_HEIGHT = 18 };

typedef struct {
    double x, y;
} point;

/* Values from `low` to `high` fall on the pixels from `from` to `to`. */
typedef struct {
    double low, high, from, to;
} axis;

void svg_begin(FILE *out, double width, double height);
void svg_end(FILE *out);

/* `style` is a class of the style sheet: grid, zero or reference; title, start, middle or end. */
void svg_line(FILE *out, point from, point to, const char *style);
void svg_text(FILE *out, point at, const char *style, const char *text);

/* A series' dot, on the line of its interval. */
void svg_estimate(FILE *out, int series, point at, point low, point high, bool is_hollow);

double position_on(axis scale, double value);

/* Widens the range a little, and gives a round step that makes about `ticks` marks on it. */
double pad_axis(axis *scale, int ticks);

#endif
