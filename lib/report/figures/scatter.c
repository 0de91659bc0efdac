/* Binned scatter plots. */
#include "report/figures/kinds.h"

#include <math.h>

static bool share_axes(const plot_series *a, const plot_series *b) {
    return a->scatter.bin_count > 0 && b->scatter.bin_count > 0 &&
           strcmp(a->scatter.term, b->scatter.term) == 0 &&
           strcmp(a->traits[BY_OUTCOME], b->traits[BY_OUTCOME]) == 0;
}

static point place_of(const panel *area, double x, double y) {
    return (point){position_on(area->x, x), position_on(area->y, y)};
}

static void include_bins(panel *area, const fereg_binscatter *scatter) {
    for (const fereg_bin *bin = scatter->bins; bin < scatter->bins + scatter->bin_count; bin++) {
        include_value(&area->x, bin->x);
        include_value(&area->y, bin->y);
        include_value(&area->y, bin->conf_low);
        include_value(&area->y, bin->conf_high);
        include_value(&area->y, bin->line);
    }
}

static void draw_bins(panel *area, int series, const fereg_binscatter *scatter) {
    canvas *sheet = &area->whole->sheet;
    const fereg_bin *first = scatter->bins, *last = first + scatter->bin_count - 1;
    const size_t step = isnan(scatter->slope) ? 1 : scatter->bin_count - 1; /* a curve bends at each bin */
    for (const fereg_bin *bin = first; bin < last; bin += step)
        draw_stroke(sheet, series, place_of(area, bin->x, bin->line),
                    place_of(area, bin[step].x, bin[step].line), THIN_STROKE);
    for (const fereg_bin *bin = first; bin <= last; bin++) {
        draw_stroke(sheet, series, place_of(area, bin->x, bin->conf_low),
                    place_of(area, bin->x, bin->conf_high), THIN_STROKE);
        draw_dot(sheet, series, place_of(area, bin->x, bin->y), false);
    }
}

static void draw_scatter(figure *whole, const plot_series *first) {
    panel area = begin_panel(whole, 1.2 * PANEL_HEIGHT);
    for (int series = 0; series < whole->count; series++)
        if (share_axes(first, whole->series[series]))
            include_bins(&area, &whole->series[series]->scatter);
    draw_x_ticks(&area, ANY_NUMBERS);
    draw_y_ticks(&area, ANY_NUMBERS);
    for (int series = 0; series < whole->count; series++)
        if (share_axes(first, whole->series[series]))
            draw_bins(&area, series, &whole->series[series]->scatter);
    end_panel(&area, first->scatter.term, first->traits[BY_OUTCOME]);
}

void draw_scatters(figure *whole) {
    for (int series = 0; series < whole->count; series++) {
        int first = 0;
        while (first < series && !share_axes(whole->series[first], whole->series[series]))
            first++;
        if (first == series && whole->series[series]->scatter.bin_count > 0)
            draw_scatter(whole, whole->series[series]);
    }
}
