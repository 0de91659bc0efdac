#include "report/figures/svg.h"

#include "base/numbers.h"
#include "report/text.h"

#include <math.h>

enum { MARGIN = 12, FONT_SIZE = 13, TITLE_SIZE = 15 };

static const double LETTER_WIDTH = 0.56 * FONT_SIZE;

/* The first seven are Okabe and Ito's, which colour-blind readers tell apart. */
static const char *const COLOURS[] = {"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9",
                                      "#000000", "#8c6d31", "#6a3d9a", "#999999", "#7a0019", "#8db600"};

canvas svg_begin(FILE *out, const canvas *measured, double height) {
    const double left = floor(measured->left) - MARGIN, width = ceil(measured->right) + MARGIN - left;
    height += 2 * MARGIN;
    fprintf(out,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%.0f\" height=\"%.0f\" viewBox=\"%.0f %d %.0f "
            "%.0f\" "
            "font-family=\"Helvetica, Arial, sans-serif\" font-size=\"%d\" fill=\"#222\">\n"
            "<rect x=\"%.0f\" y=\"%d\" width=\"%.0f\" height=\"%.0f\" fill=\"white\"/>\n",
            width, height, left, -MARGIN, width, height, FONT_SIZE, left, -MARGIN, width, height);
    return (canvas){.out = out};
}

void svg_end(canvas *sheet) {
    fputs("</svg>\n", sheet->out);
}

static void reach_to(canvas *sheet, double x) {
    sheet->left = fmin(sheet->left, x);
    sheet->right = fmax(sheet->right, x);
}

static void put_segment(canvas *sheet, point from, point to, const char *colour, const char *attributes) {
    if (!isfinite(from.x + from.y + to.x + to.y))
        return;
    if (sheet->out)
        fprintf(sheet->out, "<path d=\"M%.1f %.1fL%.1f %.1f\" stroke=\"%s\"%s/>\n", from.x, from.y, to.x,
                to.y, colour, attributes);
    reach_to(sheet, from.x);
    reach_to(sheet, to.x);
}

void svg_line(canvas *sheet, point from, point to, line_kind kind) {
    static const char *const GREYS[] = {"#e8e8e8", "#222", "#666", "#888"};
    put_segment(sheet, from, to, GREYS[kind], kind == REFERENCE_LINE ? " stroke-dasharray=\"4 4\"" : "");
}

double svg_text_width(const char *text) {
    return LETTER_WIDTH * display_width(span_of(text));
}

void svg_text(canvas *sheet, point at, text_kind kind, const char *text) {
    const double baseline = 0.35 * FONT_SIZE,
                 width =
                     kind == TEXT_UPRIGHT ? FONT_SIZE : svg_text_width(text) * (kind == TEXT_TITLE ? 1.2 : 1),
                 start = at.x - width * (kind == TEXT_START ? 0
                                         : kind == TEXT_END ? 1
                                                            : 0.5);
    reach_to(sheet, start);
    reach_to(sheet, start + width);
    if (!sheet->out)
        return;
    fprintf(sheet->out, "<text x=\"%.1f\" y=\"%.1f\"", at.x, at.y + baseline);
    if (kind != TEXT_START)
        fprintf(sheet->out, " text-anchor=\"%s\"", kind == TEXT_END ? "end" : "middle");
    if (kind == TEXT_TITLE)
        fprintf(sheet->out, " font-size=\"%d\" font-weight=\"bold\"", TITLE_SIZE);
    if (kind == TEXT_UPRIGHT)
        fprintf(sheet->out, " transform=\"rotate(-90 %.1f %.1f)\"", at.x, at.y);
    fputc('>', sheet->out);
    put_escaped(sheet->out, text, escape_markup);
    fputs("</text>\n", sheet->out);
}

static const char *colour_of(int series) {
    return COLOURS[(size_t)series % COUNT_OF(COLOURS)];
}

void svg_dot(canvas *sheet, int series, point at, bool is_hollow) {
    /* From the centre: a square, a triangle and a diamond. The first series has circles. */
    static const char *const SHAPES[] = {NULL, "m-3 -3h6v6h-6z", "m0 -4l3.8 6.6h-7.6z",
                                         "m0 -4l4 4l-4 4l-4 -4z"};
    const char *shape = SHAPES[(size_t)series % COUNT_OF(SHAPES)];
    if (!sheet->out || !isfinite(at.x + at.y))
        return;
    if (shape)
        fprintf(sheet->out, "<path d=\"M%.1f %.1f%s\"", at.x, at.y, shape);
    else
        fprintf(sheet->out, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"3.3\"", at.x, at.y);
    fprintf(sheet->out, " stroke=\"%s\" stroke-width=\"1.4\" fill=\"%s\"/>\n", colour_of(series),
            is_hollow ? "white" : colour_of(series));
}

void svg_stroke(canvas *sheet, int series, point from, point to, stroke_kind kind) {
    static const char *const ATTRIBUTES[] = {
        " stroke-width=\"1.5\"", " stroke-width=\"7\" stroke-opacity=\"0.3\"",
        " stroke-width=\"12\" stroke-opacity=\"0.35\"", " stroke-width=\"12\""};
    put_segment(sheet, from, to, colour_of(series), ATTRIBUTES[kind]);
}
