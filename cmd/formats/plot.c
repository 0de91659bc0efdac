/* Estimates with their confidence intervals. Each family of dummies whose levels are numbers gets an
 * event-study panel; the other terms share a last one, a row each. */
#include "../scratch.h"
#include "base/numbers.h"
#include "formats.h"
#include "svg.h"
#include "text.h"
#include "text/number.h"

#include <math.h>

enum {
    MARGIN = 20,
    PLOT_WIDTH = 560,
    EVENT_HEIGHT = 280,
    TITLE_HEIGHT = 30,
    AXIS_HEIGHT = 50,
    SERIES_GAP = 7,
    MOST_TICKS = 40
};

typedef struct {
    FILE *out;
    const result_page *page;
    name_list families, terms;
    double left, top; /* of the next panel's plotting area, and of its title */
    region *memory;
} figure;

static const fereg_coefficient *coefficient_at(const figure *drawn, int series, size_t index) {
    const fereg_result *fit = &drawn->page->results[series].fit;
    return index < fit->coefficient_count ? &fit->coefficients[index] : NULL;
}

/* Runs the next statement for each `coefficient` of each `series`. */
#define FOR_EACH_COEFFICIENT(drawn)                                                                          \
    for (int series = 0; series < (drawn)->page->count; series++)                                            \
        for (const fereg_coefficient *first = coefficient_at((drawn), series, 0), *coefficient = first;      \
             coefficient; coefficient = coefficient_at((drawn), series, (size_t)(coefficient - first) + 1))

/* NaN unless the text is a finite number. */
static double as_time(const char *level) {
    double value = 0;
    return level && parse_number(span_of(level), '.', &value) && fabs(value) < 1e15 ? value : NAN;
}

static bool is_event(const fereg_coefficient *coefficient, const char *family) {
    return !isnan(as_time(coefficient->level)) && (!family || strcmp(coefficient->family, family) == 0);
}

/* The intercept is on another scale, so it is drawn only if it is all there is. */
static void sort_terms(figure *drawn) {
    FOR_EACH_COEFFICIENT(drawn) {
        if (is_event(coefficient, NULL))
            add_name(&drawn->families, coefficient->family, &drawn->memory);
        else if (strcmp(coefficient->term, "(Intercept)") != 0 ||
                 drawn->page->results[series].fit.coefficient_count == 1)
            add_name(&drawn->terms, coefficient->term, &drawn->memory);
    }
}

static void include(axis *scale, double value) {
    scale->low = isfinite(value) ? fmin(scale->low, value) : scale->low;
    scale->high = isfinite(value) ? fmax(scale->high, value) : scale->high;
}

static void include_interval(axis *scale, const fereg_coefficient *coefficient) {
    include(scale, coefficient->estimate);
    include(scale, coefficient->conf_low);
    include(scale, coefficient->conf_high);
}

/* Grid lines from one side of the panel to the other, with their labels. */
static void draw_ticks(figure *drawn, axis scale, double step, bool is_horizontal, double near, double far,
                       bool marks_zero) {
    for (int i = 0; i < MOST_TICKS; i++) {
        const double value = (ceil(scale.low / step) + i) * step, at = position_on(scale, value);
        if (!(value <= scale.high))
            break;
        const char *style = marks_zero && value == 0 ? "zero" : "grid",
                   *label = NEW_TEXT(&drawn->memory, "%.8g", value);
        if (is_horizontal) {
            svg_line(drawn->out, (point){at, near}, (point){at, far}, style);
            svg_text(drawn->out, (point){at, near + 12}, "middle", label);
        } else {
            svg_line(drawn->out, (point){near, at}, (point){far, at}, style);
            svg_text(drawn->out, (point){near - 6, at}, "end", label);
        }
    }
}

static double dodge(const figure *drawn, int series, double gap) {
    return (series - (drawn->page->count - 1) / 2.0) * gap;
}

/* Gives the top of the plotting area. */
static double begin_panel(figure *drawn, double height, const char *axis_label) {
    const fereg_result *first = &drawn->page->results[0].fit;
    bool is_one_outcome = true;
    for (int i = 0; i < drawn->page->count; i++)
        is_one_outcome &= strcmp(drawn->page->results[i].fit.outcome, first->outcome) == 0;
    const double top = drawn->top + TITLE_HEIGHT;
    svg_text(drawn->out, (point){drawn->left, drawn->top + 10}, "title",
             NEW_TEXT(&drawn->memory, "%s%s with %g%% confidence intervals",
                      is_one_outcome ? first->outcome : "", is_one_outcome ? ": estimates" : "Estimates",
                      first->level));
    svg_text(drawn->out, (point){drawn->left + PLOT_WIDTH / 2.0, top + height + 32}, "middle", axis_label);
    drawn->top = top + height + AXIS_HEIGHT;
    return top;
}

static void draw_events(figure *drawn, const char *family) {
    const double top = begin_panel(drawn, EVENT_HEIGHT, family), bottom = top + EVENT_HEIGHT;
    axis time = {INFINITY, -INFINITY, drawn->left, drawn->left + PLOT_WIDTH}, effect = {0, 0, bottom, top};
    double references[PAGE_MODELS];
    bool is_whole = true;
    for (int series = 0; series < PAGE_MODELS; series++)
        references[series] = NAN;
    FOR_EACH_COEFFICIENT(drawn) {
        if (!is_event(coefficient, family))
            continue;
        include(&time, as_time(coefficient->level));
        include(&time, references[series] = as_time(coefficient->reference));
        include_interval(&effect, coefficient);
        is_whole &= as_time(coefficient->level) == floor(as_time(coefficient->level));
    }
    const double time_step = fmax(pad_axis(&time, 10), is_whole), effect_step = pad_axis(&effect, 6);
    const double gap =
        fmin(SERIES_GAP, 0.6 * PLOT_WIDTH / fmax(time.high - time.low, 1) / drawn->page->count);
    draw_ticks(drawn, time, time_step, true, bottom, top, false);
    draw_ticks(drawn, effect, effect_step, false, time.from, time.to, true);
    for (int series = 0; series < drawn->page->count; series++) {
        const double x = position_on(time, references[series]);
        const point at = {x + dodge(drawn, series, gap), position_on(effect, 0)};
        if (isnan(x))
            continue;
        svg_line(drawn->out, (point){x, top}, (point){x, bottom}, "reference");
        svg_estimate(drawn->out, series, at, at, at, true);
    }
    FOR_EACH_COEFFICIENT(drawn) {
        const double x = position_on(time, as_time(coefficient->level)) + dodge(drawn, series, gap);
        if (is_event(coefficient, family))
            svg_estimate(drawn->out, series, (point){x, position_on(effect, coefficient->estimate)},
                         (point){x, position_on(effect, coefficient->conf_low)},
                         (point){x, position_on(effect, coefficient->conf_high)}, false);
    }
}

static double row_height(const figure *drawn) {
    return SVG_LINE_HEIGHT + SERIES_GAP * drawn->page->count;
}

static int row_of(const figure *drawn, const fereg_coefficient *coefficient) {
    int row = drawn->terms.count - 1;
    while (row >= 0 && strcmp(drawn->terms.names[row], coefficient->term) != 0)
        row--;
    return row;
}

static void draw_terms(figure *drawn) {
    const double height = row_height(drawn) * drawn->terms.count,
                 top = begin_panel(drawn, height, "Estimate");
    axis effect = {0, 0, drawn->left, drawn->left + PLOT_WIDTH};
    FOR_EACH_COEFFICIENT(drawn) {
        if (row_of(drawn, coefficient) >= 0)
            include_interval(&effect, coefficient);
    }
    const double step = pad_axis(&effect, 6);
    draw_ticks(drawn, effect, step, true, top + height, top, true);
    for (int row = 0; row < drawn->terms.count; row++)
        svg_text(drawn->out, (point){drawn->left - 6, top + (row + 0.5) * row_height(drawn)}, "end",
                 drawn->terms.names[row]);
    FOR_EACH_COEFFICIENT(drawn) {
        const int row = row_of(drawn, coefficient);
        const double y = top + (row + 0.5) * row_height(drawn) + dodge(drawn, series, SERIES_GAP);
        if (row >= 0)
            svg_estimate(drawn->out, series, (point){position_on(effect, coefficient->estimate), y},
                         (point){position_on(effect, coefficient->conf_low), y},
                         (point){position_on(effect, coefficient->conf_high), y}, false);
    }
}

static const char *legend_entry(figure *drawn, int series) {
    const paged_result *model = &drawn->page->results[series];
    const char *entry = NEW_TEXT(&drawn->memory, "(%zu) %s", model->number, model->fit.formula);
    return model->fit.by_name
               ? NEW_TEXT(&drawn->memory, "%s, %s = %s", entry, model->fit.by_name, model->fit.by_level)
               : entry;
}

static double text_width(const char *text) {
    return SVG_LETTER_WIDTH * display_width(span_of(text));
}

void write_plot(FILE *out, const result_page *page) {
    figure drawn = {.out = out, .page = page, .left = MARGIN + 50, .top = MARGIN};
    sort_terms(&drawn);
    for (int row = 0; row < drawn.terms.count; row++)
        drawn.left = fmax(drawn.left, MARGIN + text_width(drawn.terms.names[row]));
    double width = PLOT_WIDTH;
    for (int series = 0; series < page->count; series++)
        width = fmax(width, 2 * MARGIN + text_width(legend_entry(&drawn, series)));
    const int panels = drawn.families.count + (drawn.terms.count > 0);
    svg_begin(out, drawn.left + width + MARGIN,
              2 * MARGIN + panels * (TITLE_HEIGHT + AXIS_HEIGHT) + drawn.families.count * EVENT_HEIGHT +
                  drawn.terms.count * row_height(&drawn) + page->count * SVG_LINE_HEIGHT);
    for (int i = 0; i < drawn.families.count; i++)
        draw_events(&drawn, drawn.families.names[i]);
    if (drawn.terms.count > 0)
        draw_terms(&drawn);
    for (int series = 0; series < page->count; series++) {
        const double x = drawn.left, y = drawn.top + (series + 0.5) * SVG_LINE_HEIGHT;
        svg_estimate(out, series, (point){x + 10, y}, (point){x, y}, (point){x + 20, y}, false);
        svg_text(out, (point){x + 28, y}, "start", legend_entry(&drawn, series));
    }
    svg_end(out);
    region_free(drawn.memory);
}
