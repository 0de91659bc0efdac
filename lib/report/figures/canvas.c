#include "report/figures/canvas.h"

#include "base/numbers.h"
#include "report/text.h"

#include <math.h>

static const double LETTER_WIDTH = 0.56 * FONT_SIZE;

/* The first seven are Okabe and Ito's, which colour-blind readers tell apart. */
static const uint32_t COLOURS[] = {0x0072b2, 0xd55e00, 0x009e73, 0xcc79a7, 0xe69f00, 0x56b4e9,
                                   0x000000, 0x8c6d31, 0x6a3d9a, 0x999999, 0x7a0019, 0x8db600};

static uint32_t colour_of(int series) {
    return COLOURS[(size_t)series % COUNT_OF(COLOURS)];
}

static void reach_to(canvas *sheet, double x) {
    sheet->left = fmin(sheet->left, x);
    sheet->right = fmax(sheet->right, x);
}

static void add_mark(canvas *sheet, mark made) {
    for (int i = 0; i < made.count; i++)
        if (!isfinite(made.points[i].x + made.points[i].y))
            return;
    mark *added = NEW_ARRAY(sheet->memory, 1, mark);
    *added = made;
    *(sheet->last ? &sheet->last->next : &sheet->first) = added;
    sheet->last = added;
    for (int i = 0; i < made.count; i++)
        reach_to(sheet, made.points[i].x);
}

void draw_line(canvas *sheet, point from, point to, line_kind kind) {
    static const uint32_t GREYS[] = {0xe8e8e8, INK, 0x666666, 0x888888};
    add_mark(sheet, (mark){.kind = SEGMENT_MARK,
                           2,
                           {from, to},
                           .colour = GREYS[kind],
                           .width = 1,
                           .opacity = 1,
                           .is_dashed = kind == REFERENCE_LINE});
}

void draw_stroke(canvas *sheet, int series, point from, point to, stroke_kind kind) {
    static const double WIDTHS[] = {0.8, 1.5, 7, 12, 12}, OPACITIES[] = {0.6, 1, 0.3, 0.35, 1};
    add_mark(sheet, (mark){.kind = SEGMENT_MARK,
                           2,
                           {from, to},
                           .colour = colour_of(series),
                           .width = WIDTHS[kind],
                           .opacity = OPACITIES[kind]});
}

void draw_dot(canvas *sheet, int series, point at, bool is_hollow) {
    static const mark SHAPES[] = {{.kind = CIRCLE_MARK, 1, .radius = 3.3},
                                  {.kind = POLYGON_MARK, 4, {{-3, -3}, {3, -3}, {3, 3}, {-3, 3}}},
                                  {.kind = POLYGON_MARK, 3, {{0, -4}, {3.8, 2.6}, {-3.8, 2.6}}},
                                  {.kind = POLYGON_MARK, 4, {{0, -4}, {4, 0}, {0, 4}, {-4, 0}}}};
    mark dot = SHAPES[(size_t)series % COUNT_OF(SHAPES)];
    for (int i = 0; i < dot.count; i++)
        dot.points[i] = (point){at.x + dot.points[i].x, at.y + dot.points[i].y};
    dot.colour = colour_of(series);
    dot.fill = is_hollow ? WHITE : dot.colour;
    dot.width = 1.4;
    dot.opacity = 1;
    add_mark(sheet, dot);
}

double text_width(const char *text) {
    return LETTER_WIDTH * display_width(span_of(text));
}

double share_before(text_kind kind) {
    return kind == TEXT_START ? 0 : kind == TEXT_END ? 1 : 0.5;
}

void draw_text(canvas *sheet, point at, text_kind kind, const char *text) {
    const double room = text_width(text) * (kind == TEXT_TITLE ? 1.2 : 1),
                 across = kind == TEXT_UPRIGHT ? FONT_SIZE : room;
    add_mark(sheet, (mark){.kind = TEXT_MARK, 1, {at}, .style = kind, text, room});
    sheet->top = kind == TEXT_UPRIGHT ? fmin(sheet->top, at.y - room / 2) : sheet->top;
    reach_to(sheet, at.x - across * share_before(kind));
    reach_to(sheet, at.x + across * (1 - share_before(kind)));
}

picture picture_of(const canvas *sheet, double height) {
    const double left = floor(sheet->left) - FIGURE_MARGIN, top = floor(sheet->top) - FIGURE_MARGIN;
    return (picture){sheet->first, left, top, ceil(sheet->right) + FIGURE_MARGIN - left,
                     ceil(height) + FIGURE_MARGIN - top};
}
