#include "svg.h"

#include "base/numbers.h"
#include "text.h"

#include <math.h>

/* The first seven are Okabe and Ito's, which colour-blind readers tell apart. */
static const char *const COLOURS[] = {"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9",
                                      "#000000", "#8c6d31", "#6a3d9a", "#999999", "#7a0019", "#8db600"};

void svg_begin(FILE *out, double width, double height) {
    fprintf(
        out,
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%.0f\" height=\"%.0f\" viewBox=\"0 0 %.0f %.0f\" "
        "font-family=\"Helvetica, Arial, sans-serif\" font-size=\"12\" fill=\"#222\">\n"
        "<style>.grid{stroke:#e4e4e4}.zero{stroke:#555}.reference{stroke:#888;stroke-dasharray:4 4}"
        ".title{font-size:14px;font-weight:bold}.middle{text-anchor:middle}.end{text-anchor:end}</style>\n"
        "<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n",
        width, height, width, height);
}

void svg_end(FILE *out) {
    fputs("</svg>\n", out);
}

void svg_line(FILE *out, point from, point to, const char *style) {
    fprintf(out, "<path class=\"%s\" d=\"M%.1f %.1fL%.1f %.1f\"/>\n", style, from.x, from.y, to.x, to.y);
}

static bool escape_xml(FILE *out, uint32_t character) {
    const char *entity = character == '<'   ? "&lt;"
                         : character == '>' ? "&gt;"
                         : character == '&' ? "&amp;"
                                            : NULL;
    const bool is_forbidden = character == 0xfffe || character == 0xffff;
    return (entity || is_forbidden) && fputs(entity ? entity : "?", out) != EOF;
}

void svg_text(FILE *out, point at, const char *style, const char *text) {
    fprintf(out, "<text class=\"%s\" x=\"%.1f\" y=\"%.1f\">", style, at.x, at.y + 4);
    put_escaped(out, text, escape_xml);
    fputs("</text>\n", out);
}

void svg_estimate(FILE *out, int series, point at, point low, point high, bool is_hollow) {
    const char *colour = COLOURS[(size_t)series % COUNT_OF(COLOURS)];
    fprintf(out, "<g stroke=\"%s\" stroke-width=\"1.6\">", colour);
    if (isfinite(low.x + low.y + high.x + high.y))
        fprintf(out, "<path d=\"M%.1f %.1fL%.1f %.1f\"/>", low.x, low.y, high.x, high.y);
    fprintf(out, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"3\" fill=\"%s\"/></g>\n", at.x, at.y,
            is_hollow ? "white" : colour);
}

double position_on(axis scale, double value) {
    return scale.from + (value - scale.low) / (scale.high - scale.low) * (scale.to - scale.from);
}

double pad_axis(axis *scale, int ticks) {
    const double width = scale->high - scale->low;
    const double margin =
        width > 1e-9 * fabs(scale->high) && width > 1e-300 ? width / 16 : fmax(1, fabs(scale->high) / 16);
    scale->low -= margin;
    scale->high += margin;
    const double rough = (scale->high - scale->low) / ticks, unit = pow(10, floor(log10(rough)));
    return unit * (rough < 1.5 * unit ? 1 : rough < 3.5 * unit ? 2 : rough < 7.5 * unit ? 5 : 10);
}
