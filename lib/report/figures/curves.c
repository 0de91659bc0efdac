/* Margins along the values of --at: a line through the estimates, and a finer one through each end of their
 * intervals. */
#include "report/figures/kinds.h"

#include <math.h>
#include <stdlib.h>

/* With more values than this, dots and their intervals would hide the lines. */
enum { MOST_DOTS = 25 };

typedef struct {
    const shown_term **terms; /* by rising value */
    size_t count;
} curve;

static bool is_on_panel(const shown_term *term, const shown_term *first) {
    return term->at_label && isfinite(term->at) && strcmp(term->at_label, first->at_label) == 0 &&
           strcmp(term->family_label, first->family_label) == 0;
}

static int compare_values(const void *first, const void *second) {
    const double a = (*(const shown_term *const *)first)->at, b = (*(const shown_term *const *)second)->at;
    return (a > b) - (a < b);
}

static curve find_curve(const figure *whole, int series, const shown_term *first) {
    const shown_terms shown = whole->series[series]->shown;
    curve found = {NEW_ARRAY(whole->memory, shown.count + 1, const shown_term *), 0};
    for (size_t i = 0; i < shown.count; i++)
        if (is_on_panel(&shown.terms[i], first))
            found.terms[found.count++] = &shown.terms[i];
    qsort((void *)found.terms, found.count, sizeof(const shown_term *), compare_values);
    return found;
}

static void join_terms(panel *area, int series, const shown_term *from, const shown_term *to) {
    const double left = position_on(area->x, from->at), right = position_on(area->x, to->at);
    const double starts[] = {from->value.estimate, from->value.conf_low, from->value.conf_high},
                 ends[] = {to->value.estimate, to->value.conf_low, to->value.conf_high};
    for (int i = 0; i < 3; i++)
        draw_stroke(&area->whole->sheet, series, (point){left, position_on(area->y, starts[i])},
                    (point){right, position_on(area->y, ends[i])}, i == 0 ? THIN_STROKE : HAIR_STROKE);
}

static void draw_curve(panel *area, int series, curve own) {
    for (size_t i = 1; i < own.count; i++)
        join_terms(area, series, own.terms[i - 1], own.terms[i]);
    for (size_t i = 0; own.count <= MOST_DOTS && i < own.count; i++)
        draw_term(area, series, own.terms[i], true,
                  position_on(area->x, own.terms[i]->at) +
                      dodge(series, area->whole->count, SERIES_GAP / 2.0));
}

static void draw_panel(figure *whole, const shown_term *first, bool *const *is_drawn) {
    panel area = begin_panel(whole, PANEL_HEIGHT);
    curve curves[PAGE_MODELS];
    for (int series = 0; series < whole->count; series++) {
        const curve own = curves[series] = find_curve(whole, series, first);
        for (size_t i = 0; i < own.count; i++) {
            include_value(&area.x, own.terms[i]->at);
            include_term(&area.y, own.terms[i]);
            is_drawn[series][own.terms[i] - whole->series[series]->shown.terms] = true;
        }
    }
    draw_x_ticks(&area, ANY_NUMBERS);
    draw_y_ticks(&area, ESTIMATES);
    for (int series = 0; series < whole->count; series++)
        draw_curve(&area, series, curves[series]);
    end_panel(&area, first->at_label, first->family_label);
}

void draw_margin_curves(figure *whole, bool *const *is_drawn) {
    for (int series = 0; series < whole->count; series++) {
        const shown_terms shown = whole->series[series]->shown;
        for (size_t i = 0; i + 1 < shown.count; i++)
            if (!is_drawn[series][i] && is_on_panel(&shown.terms[i], &shown.terms[i]) &&
                is_on_panel(&shown.terms[i + 1], &shown.terms[i]))
                draw_panel(whole, &shown.terms[i], is_drawn);
    }
}
