/* Panels with a row for each label. */
#include "report/figures/kinds.h"

#include <math.h>

enum { BAR_GAP = 13, LEAST_HEIGHT = 60 };

/* Distinct labels, in the order in which they came. */
typedef struct {
    int count;
    const char **labels;
} row_list;

/* Adds the label if it is new. */
static int row_of(row_list *rows, const char *label) {
    int row = 0;
    while (row < rows->count && strcmp(rows->labels[row], label) != 0)
        row++;
    if (row == rows->count)
        rows->labels[rows->count++] = label;
    return row;
}

static panel begin_rows(figure *whole, const row_list *rows, axis values, double row_height) {
    panel area = begin_panel(whole, fmax(row_height * rows->count, LEAST_HEIGHT));
    area.y.low = rows->count - 0.5;
    area.y.high = -0.5;
    include_value(&area.x, values.low);
    include_value(&area.x, values.high);
    draw_x_ticks(&area, ESTIMATES);
    for (int row = 0; row < rows->count; row++)
        draw_y_label(&area, position_on(area.y, row), rows->labels[row]);
    return area;
}

void draw_other_terms(figure *whole, bool *const *is_drawn) {
    size_t most = 1;
    for (int series = 0; series < whole->count; series++)
        most += whole->series[series]->shown.count;
    row_list rows = {0, NEW_ARRAY(whole->memory, most, const char *)};
    axis values = {INFINITY, -INFINITY, 0, 0};
    for (int series = 0; series < whole->count; series++) {
        const shown_terms shown = whole->series[series]->shown;
        for (size_t i = 0; i < shown.count; i++) {
            if (is_drawn[series][i])
                continue;
            row_of(&rows, shown.terms[i].label);
            include_term(&values, &shown.terms[i]);
        }
    }
    if (rows.count == 0)
        return;
    panel area = begin_rows(whole, &rows, values, LINE_HEIGHT + SERIES_GAP * whole->count);
    for (int series = 0; series < whole->count; series++) {
        const shown_terms shown = whole->series[series]->shown;
        for (size_t i = 0; i < shown.count; i++)
            if (!is_drawn[series][i])
                draw_term(&area, series, &shown.terms[i], false,
                          position_on(area.y, row_of(&rows, shown.terms[i].label)) +
                              dodge(series, whole->count, SERIES_GAP));
    }
    end_panel(&area, estimate_title(whole), NULL);
}

/* ---- Variances. The covariance counts twice in that of the outcome, and the correlation not at all. ---- */

enum { COVARIANCE = 2, BARS = COVARIANCE + 1 };

static const char OUTCOME_LABEL[] = "Variance of the outcome";

static const char *bar_label(const plot_series *series, int part) {
    return part == COVARIANCE ? "Twice their covariance" : series->variance_labels[part];
}

static double bar_length(fereg_variances variances, int part) {
    return variance_part(variances, part) * (part == COVARIANCE ? 2 : 1);
}

static void draw_bar(panel *area, int series, double y, double length, stroke_kind kind) {
    draw_stroke(&area->whole->sheet, series, (point){position_on(area->x, 0), y},
                (point){position_on(area->x, length), y}, kind);
}

void draw_variances(figure *whole) {
    row_list rows = {0, NEW_ARRAY(whole->memory, BARS * whole->count + 1, const char *)};
    axis values = {0};
    for (int series = 0; series < whole->count; series++) {
        const plot_series *own = whole->series[series];
        for (int part = 0; own->has_variances && part < BARS; part++) {
            row_of(&rows, OUTCOME_LABEL);
            row_of(&rows, bar_label(own, part));
            include_value(&values, own->variances.var_outcome);
            include_value(&values, bar_length(own->variances.plug_in, part));
            include_value(&values, bar_length(own->variances.leave_out, part));
        }
    }
    if (rows.count == 0)
        return;
    panel area = begin_rows(whole, &rows, values, LINE_HEIGHT + 2 * BAR_GAP * whole->count);
    for (int series = 0; series < whole->count; series++) {
        const plot_series *own = whole->series[series];
        const double offset = dodge(series, whole->count, 2 * BAR_GAP);
        if (!own->has_variances)
            continue;
        draw_bar(&area, series, position_on(area.y, 0) + offset, own->variances.var_outcome, FULL_BAR);
        for (int part = 0; part < BARS; part++) {
            const double y = position_on(area.y, row_of(&rows, bar_label(own, part))) + offset;
            draw_bar(&area, series, y - BAR_GAP / 2.0, bar_length(own->variances.plug_in, part), PALE_BAR);
            draw_bar(&area, series, y + BAR_GAP / 2.0, bar_length(own->variances.leave_out, part), FULL_BAR);
        }
    }
    end_panel(&area, "Plug-in (pale) and leave-out (full)", NULL);
}
