#include "report/figures/panel.h"

#include "base/numbers.h"

#include <math.h>

enum { TICK = 4, MOST_TICKS = 40, X_TICKS = 8, WHOLE_TICKS = 14, Y_TICKS = 6 };

void include_value(axis *scale, double value) {
    scale->low = isfinite(value) ? fmin(scale->low, value) : scale->low;
    scale->high = isfinite(value) ? fmax(scale->high, value) : scale->high;
}

void include_term(axis *scale, const shown_term *term) {
    const double values[] = {term->is_ratio ? 1 : 0,
                             term->value.estimate,
                             term->value.conf_low,
                             term->value.conf_high,
                             term->bootstrap ? term->bootstrap->conf_low : NAN,
                             term->bootstrap ? term->bootstrap->conf_high : NAN,
                             term->value.band ? term->value.band->low : NAN,
                             term->value.band ? term->value.band->high : NAN};
    for (size_t i = 0; i < COUNT_OF(values); i++)
        include_value(scale, values[i]);
}

double null_value(const plot_series *series) {
    return series->ratio ? 1 : 0;
}

double position_on(axis scale, double value) {
    const double share = isinf(value) ? value > 0 : (value - scale.low) / (scale.high - scale.low);
    return scale.from + share * (scale.to - scale.from);
}

panel begin_panel(figure *whole, double height) {
    return (panel){whole,
                   {INFINITY, -INFINITY, 0, PANEL_WIDTH},
                   {INFINITY, -INFINITY, whole->top + height, whole->top},
                   0};
}

/* Widens the range a little, and gives a round distance that makes about `ticks` marks on it. */
static double pad_axis(axis *scale, int ticks) {
    if (scale->low > scale->high)
        scale->low = scale->high = 0;
    const double width = scale->high - scale->low;
    const double margin =
        width > 1e-9 * fabs(scale->high) && width > 1e-300 ? width / 16 : fmax(1, fabs(scale->high) / 16);
    scale->low -= margin;
    scale->high += margin;
    const double rough = (scale->high - scale->low) / ticks, unit = pow(10, floor(log10(rough)));
    return unit * (rough < 1.5 * unit ? 1 : rough < 3.5 * unit ? 2 : rough < 7.5 * unit ? 5 : 10);
}

/* All of an axis have the same decimals. */
static const char *tick_label(const panel *area, double value, double distance) {
    const char *sign = value < 0 ? "−" : "";
    if (value == 0 || distance < 1e-5 || distance >= 1e7)
        return NEW_TEXT(area->whole->memory, "%s%.8g", sign, fabs(value));
    return NEW_TEXT(area->whole->memory, "%s%.*f", sign, (int)fmax(0, -floor(log10(distance) + 1e-9)),
                    fabs(value));
}

void draw_x_label(panel *area, double x, const char *label) {
    canvas *sheet = &area->whole->sheet;
    draw_line(sheet, (point){x, area->y.from}, (point){x, area->y.from + TICK}, AXIS_LINE);
    draw_text(sheet, (point){x, area->y.from + TICK + LINE_HEIGHT / 2.0}, TEXT_MIDDLE, label);
}

void draw_y_label(panel *area, double y, const char *label) {
    canvas *sheet = &area->whole->sheet;
    draw_line(sheet, (point){-TICK, y}, (point){0, y}, AXIS_LINE);
    draw_text(sheet, (point){-2 * TICK, y}, TEXT_END, label);
    area->left = fmin(area->left, -2 * TICK - text_width(label));
}

static void draw_across(panel *area, bool is_x, double at, line_kind kind) {
    draw_line(&area->whole->sheet, is_x ? (point){at, area->y.from} : (point){area->x.from, at},
              is_x ? (point){at, area->y.to} : (point){area->x.to, at}, kind);
}

static void draw_null_lines(panel *area, const axis *scale) {
    bool is_drawn[2] = {false};
    for (int i = 0; i < area->whole->count; i++) {
        const double value = null_value(area->whole->series[i]);
        if (!is_drawn[value == 1] && value >= scale->low && value <= scale->high)
            draw_across(area, scale == &area->x, position_on(*scale, value), ZERO_LINE);
        is_drawn[value == 1] = true;
    }
}

static void draw_ticks(panel *area, axis *scale, axis_kind kind, int ticks) {
    const double distance = fmax(pad_axis(scale, ticks), kind == WHOLE_NUMBERS);
    const bool is_x = scale == &area->x;
    for (int i = 0; i < MOST_TICKS; i++) {
        const double value = (ceil(scale->low / distance) + i) * distance, at = position_on(*scale, value);
        if (!(value <= scale->high))
            break;
        if (kind == ESTIMATES)
            draw_across(area, is_x, at, GRID_LINE);
        (is_x ? draw_x_label : draw_y_label)(area, at, tick_label(area, value, distance));
    }
    if (kind == ESTIMATES)
        draw_null_lines(area, scale);
}

void draw_x_ticks(panel *area, axis_kind kind) {
    const bool has_short_labels = kind == WHOLE_NUMBERS && fmax(-area->x.low, area->x.high) < 100;
    draw_ticks(area, &area->x, kind, has_short_labels ? WHOLE_TICKS : X_TICKS);
}

void draw_y_ticks(panel *area, axis_kind kind) {
    draw_ticks(area, &area->y, kind, Y_TICKS);
}

static const char *chosen_title(const figure *whole, const char *given, const char *usual) {
    const char *title = given && (whole->panel_count == 0 || !*given) ? given : usual;
    return title && *title ? title : NULL;
}

void end_panel(panel *area, const char *x_title, const char *y_title) {
    figure *whole = area->whole;
    const point corner = {area->x.from, area->y.from};
    draw_line(&whole->sheet, corner, (point){area->x.to, corner.y}, AXIS_LINE);
    draw_line(&whole->sheet, corner, (point){corner.x, area->y.to}, AXIS_LINE);
    whole->top = corner.y + TICK + LINE_HEIGHT;
    if ((x_title = chosen_title(whole, whole->style->x_title, x_title))) {
        draw_text(&whole->sheet, (point){PANEL_WIDTH / 2.0, whole->top + LINE_HEIGHT / 2.0}, TEXT_MIDDLE,
                  x_title);
        whole->top += LINE_HEIGHT;
    }
    if ((y_title = chosen_title(whole, whole->style->y_title, y_title)))
        draw_text(&whole->sheet, (point){area->left - 0.7 * LINE_HEIGHT, (corner.y + area->y.to) / 2},
                  TEXT_UPRIGHT, y_title);
    whole->top += LINE_HEIGHT / 2.0;
    whole->panel_count++;
}

const char *estimate_title(const figure *whole) {
    const plot_series *first = whole->series[0];
    const char *name = first->ratio ? first->ratio : "Estimate",
               *level = NEW_TEXT(whole->memory, "%g%% ", first->level);
    for (int i = 1; i < whole->count; i++) {
        const plot_series *other = whole->series[i];
        name = other->ratio == first->ratio   ? name
               : other->ratio && first->ratio ? "Ratio"
                                              : "Estimate or ratio";
        level = other->level == first->level ? level : "";
    }
    return NEW_TEXT(whole->memory, "%s and %sconfidence interval", name, level);
}

static point place_of(const panel *area, bool is_upright, double across, double value) {
    return is_upright ? (point){across, position_on(area->y, value)}
                      : (point){position_on(area->x, value), across};
}

static void draw_interval(panel *area, int series, fereg_interval ends, bool is_upright, double across,
                          stroke_kind kind) {
    draw_stroke(&area->whole->sheet, series, place_of(area, is_upright, across, ends.low),
                place_of(area, is_upright, across, ends.high), kind);
}

void draw_term(panel *area, int series, const shown_term *term, bool is_upright, double across) {
    const fereg_bootstrap *drawn = term->bootstrap;
    if (drawn)
        draw_interval(area, series, (fereg_interval){drawn->conf_low, drawn->conf_high}, is_upright, across,
                      WIDE_STROKE);
    if (term->value.band)
        draw_interval(area, series, *term->value.band, is_upright, across, HAIR_STROKE);
    draw_interval(area, series, (fereg_interval){term->value.conf_low, term->value.conf_high}, is_upright,
                  across, THIN_STROKE);
    draw_dot(&area->whole->sheet, series, place_of(area, is_upright, across, term->value.estimate), false);
}

double dodge(int series, int count, double gap) {
    return (series - (count - 1) / 2.0) * gap;
}

const char *common_trait(const figure *whole, series_trait trait) {
    const char *first = whole->series[0]->traits[trait];
    for (int i = 1; first && i < whole->count; i++)
        if (!whole->series[i]->traits[trait] || strcmp(whole->series[i]->traits[trait], first) != 0)
            return NULL;
    return first;
}
