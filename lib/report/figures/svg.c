/* A picture as SVG, whose reader supplies the font. */
#include "report/figures/canvas.h"
#include "report/text.h"

static void put_text(FILE *out, const mark *drawn) {
    const point at = drawn->points[0];
    fprintf(out, "<text x=\"%.1f\" y=\"%.1f\"", at.x, at.y + BASELINE);
    if (drawn->style != TEXT_START)
        fprintf(out, " text-anchor=\"%s\"", drawn->style == TEXT_END ? "end" : "middle");
    if (drawn->style == TEXT_TITLE)
        fprintf(out, " font-size=\"%d\" font-weight=\"bold\"", TITLE_SIZE);
    if (drawn->style == TEXT_UPRIGHT)
        fprintf(out, " transform=\"rotate(-90 %.1f %.1f)\"", at.x, at.y);
    fputc('>', out);
    put_escaped(out, drawn->text, escape_markup);
    fputs("</text>\n", out);
}

static void put_outline(FILE *out, const mark *drawn) {
    const point *points = drawn->points;
    if (drawn->kind == CIRCLE_MARK) {
        fprintf(out, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"%g\"", points->x, points->y, drawn->radius);
        return;
    }
    fputs("<path d=\"", out);
    for (int i = 0; i < drawn->count; i++)
        fprintf(out, "%c%.1f %.1f", i == 0 ? 'M' : 'L', points[i].x, points[i].y);
    fputs(drawn->kind == POLYGON_MARK ? "z\"" : "\"", out);
}

static void put_shape(FILE *out, const mark *drawn) {
    put_outline(out, drawn);
    fprintf(out, " stroke=\"#%06x\"", drawn->colour);
    if (drawn->width != 1)
        fprintf(out, " stroke-width=\"%g\"", drawn->width);
    if (drawn->opacity != 1)
        fprintf(out, " stroke-opacity=\"%g\"", drawn->opacity);
    if (drawn->is_dashed)
        fprintf(out, " stroke-dasharray=\"%d %d\"", DASH, DASH);
    if (drawn->kind != SEGMENT_MARK)
        fprintf(out, drawn->fill == WHITE ? " fill=\"white\"" : " fill=\"#%06x\"", drawn->fill);
    fputs("/>\n", out);
}

void write_svg(FILE *out, picture drawn) {
    fprintf(out,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%.0f\" height=\"%.0f\" viewBox=\"%.0f %.0f "
            "%.0f %.0f\" "
            "font-family=\"Helvetica, Arial, sans-serif\" font-size=\"%d\" fill=\"#%06x\">\n",
            drawn.width, drawn.height, drawn.left, drawn.top, drawn.width, drawn.height, FONT_SIZE, INK);
    fprintf(out, "<rect x=\"%.0f\" y=\"%.0f\" width=\"%.0f\" height=\"%.0f\" fill=\"white\"/>\n", drawn.left,
            drawn.top, drawn.width, drawn.height);
    for (const mark *each = drawn.first; each; each = each->next)
        (each->kind == TEXT_MARK ? put_text : put_shape)(out, each);
    fputs("</svg>\n", out);
}
