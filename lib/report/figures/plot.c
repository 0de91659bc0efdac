/* A whole figure: its title, its panels and its legend. */
#include "base/error.h"
#include "base/numbers.h"
#include "report/figures/cairo.h"
#include "report/figures/kinds.h"

#include <assert.h>

enum { KEY_WIDTH = 20, KEY_GAP = 6, LEGEND_GAP = 18 };

/* The intercept is on another scale, so it is drawn only if it is chosen or all there is. */
static shown_terms drawn_terms(const styled_result *model) {
    const shown_terms shown = choose_terms(model);
    const bool keeps_intercept = shown.count == 1 || model->style->shown.count > 0;
    size_t count = 0;
    for (const shown_term *term = shown.terms; term < shown.terms + shown.count; term++)
        if (!term->is_omitted && term->rank >= 0 && (keeps_intercept || !term->is_intercept))
            shown.terms[count++] = *term;
    return (shown_terms){shown.terms, count};
}

static fereg_binscatter copy_scatter(const styled_result *model, fereg_binscatter scatter) {
    fereg_bin *bins = NEW_ARRAY(model->memory, scatter.bin_count + 1, fereg_bin);
    for (size_t i = 0; i < scatter.bin_count; i++)
        bins[i] = scatter.bins[i];
    scatter.bins = bins;
    scatter.term = name_label(model, scatter.term);
    return scatter;
}

/* A product of two factors runs along the levels of its last, so a:b and b:a would lie on different panels.
 * The first model that has the dummy settles which it is. */
static void share_family(const plot *plotted, shown_term *term) {
    for (int series = 0; series < plotted->count && term->is_product_of_dummies; series++) {
        const shown_terms earlier = plotted->series[series]->shown;
        for (const shown_term *same = earlier.terms; same < earlier.terms + earlier.count; same++) {
            if (!same->is_product_of_dummies || strcmp(same->label, term->label) != 0)
                continue;
            term->family_label = same->family_label;
            term->value.family = same->value.family;
            term->value.level = same->value.level;
            term->value.reference = same->value.reference;
            return;
        }
    }
}

void add_series(plot *plotted, styled_result model) {
    assert(plotted->count < PAGE_MODELS && !model.result->error);
    model.memory = &plotted->memory;
    model.spellings = &plotted->spellings;
    const fereg_result *result = model.result;
    /* Margins take the place of the coefficients, whose scale differs. */
    const bool draws_margins = result->margin_count > 0;
    plot_series *series = NEW_ARRAY(model.memory, 1, plot_series);
    *series = (plot_series){model.number,
                            copy_text(model.memory, model.style->title),
                            {[BY_OUTCOME] = outcome_label(&model),
                             [BY_ESTIMATOR] = estimator_label(result),
                             [BY_LEVEL] = by_label(&model),
                             [BY_FILTER] = copy_text(model.memory, result->filter),
                             [BY_FORMULA] = copy_text(model.memory, result->formula)},
                            .level = result->level,
                            .ratio = draws_margins ? NULL : ratio_name(&model)};
    if (result->binscatter)
        series->scatter = copy_scatter(&model, *result->binscatter);
    series->shown = drawn_terms(&model);
    if (result->binscatter || draws_margins)
        series->shown.count = 0;
    for (size_t i = 0; i < series->shown.count; i++) {
        shown_term *term = &series->shown.terms[i];
        term->label = with_scale(&model, term, term->label);
        share_family(plotted, term);
    }
    if (draws_margins)
        series->shown = list_margins(&model);
    if (result->decomposition) {
        series->has_variances = true;
        series->variances = *result->decomposition;
        for (int part = 0; part < VARIANCE_PARTS; part++)
            series->variance_labels[part] = variance_label(&model, part);
    }
    plotted->series[plotted->count++] = series;
}

/* ---- The legend ---- */

/* A series' title, and what sets it apart among that many traits. */
static const char *name_of(const figure *whole, const plot_series *series, series_trait traits) {
    const char *name = series->title;
    for (series_trait trait = 0; trait < traits; trait++)
        if (!common_trait(whole, trait))
            name = joined(whole->memory, name, ", ", series->traits[trait]);
    return name ? name : "";
}

static bool is_own_name(const figure *whole, int series, series_trait traits) {
    const char *name = name_of(whole, whole->series[series], traits);
    for (int other = 0; other < whole->count; other++)
        if (other != series && strcmp(name, name_of(whole, whole->series[other], traits)) == 0)
            return false;
    return *name;
}

/* The shortest that tells the series from the others. */
static const char *legend_text(const figure *whole, int series) {
    const plot_series *own = whole->series[series];
    static const series_trait TRIED[] = {0, BY_FORMULA, TRAITS};
    for (size_t i = 0; i < COUNT_OF(TRIED); i++)
        if (is_own_name(whole, series, TRIED[i]))
            return name_of(whole, own, TRIED[i]);
    return NEW_TEXT(whole->memory, "(%zu) %s", own->number, name_of(whole, own, BY_FORMULA));
}

/* Entries fill the panels' width, line by line. Gives where the key's line ends. */
static point add_entry(figure *whole, double *x, const char *text) {
    const double width = KEY_WIDTH + KEY_GAP + text_width(text);
    if (*x == 0 || *x + width > PANEL_WIDTH) {
        *x = 0;
        whole->top += LINE_HEIGHT;
    }
    const point end = {*x + KEY_WIDTH, whole->top - LINE_HEIGHT / 2.0};
    draw_text(&whole->sheet, (point){end.x + KEY_GAP, end.y}, TEXT_START, text);
    *x += width + LEGEND_GAP;
    return end;
}

static bool has_band(const shown_term *term) {
    return term->value.band;
}

static bool has_bootstrap(const shown_term *term) {
    return term->bootstrap;
}

/* A further kind of interval gets a key in the colour of the first series that has one. */
static void add_key(figure *whole, double *x, bool (*has)(const shown_term *), const char *text,
                    stroke_kind kind) {
    for (int series = 0; series < whole->count; series++) {
        const shown_terms shown = whole->series[series]->shown;
        for (size_t i = 0; i < shown.count; i++) {
            if (!has(&shown.terms[i]))
                continue;
            const point end = add_entry(whole, x, text);
            draw_stroke(&whole->sheet, series, (point){end.x - KEY_WIDTH, end.y}, end, kind);
            return;
        }
    }
}

static void draw_legend(figure *whole) {
    double x = 0;
    for (int series = 0; series < whole->count && whole->count > 1; series++) {
        const point end = add_entry(whole, &x, legend_text(whole, series));
        draw_stroke(&whole->sheet, series, (point){end.x - KEY_WIDTH, end.y}, end, THIN_STROKE);
        draw_dot(&whole->sheet, series, (point){end.x - KEY_WIDTH / 2.0, end.y}, false);
    }
    add_key(whole, &x, has_band, "Simultaneous band", HAIR_STROKE);
    add_key(whole, &x, has_bootstrap, "Wild cluster bootstrap", WIDE_STROKE);
}

/* A scatter plot names the outcome on its axis. */
static void draw_title(figure *whole) {
    const char *title = whole->style->plot_title;
    if (!title && whole->series[0]->scatter.bin_count == 0)
        title = common_trait(whole, BY_OUTCOME);
    if (!title || !*title)
        return;
    draw_text(&whole->sheet, (point){PANEL_WIDTH / 2.0, LINE_HEIGHT / 2.0}, TEXT_TITLE, title);
    whole->top = 1.5 * LINE_HEIGHT;
}

static void draw_figure(figure *whole) {
    bool *is_drawn[PAGE_MODELS];
    for (int series = 0; series < whole->count; series++)
        is_drawn[series] = NEW_ARRAY(whole->memory, whole->series[series]->shown.count + 1, bool);
    draw_title(whole);
    draw_scatters(whole);
    draw_variances(whole);
    draw_margin_curves(whole, is_drawn);
    draw_event_studies(whole, is_drawn);
    draw_other_terms(whole, is_drawn);
    draw_legend(whole);
}

fereg_status write_plot(FILE *out, const plot *plotted, const output_style *style, scratch *memory,
                        const char **warning, fereg_error *error) {
    assert(plotted->count > 0);
    figure whole = {{.memory = memory}, plotted->series, plotted->count, style, .memory = memory};
    draw_figure(&whole);
    const picture drawn = picture_of(&whole.sheet, whole.top);
    const char *unwritten = NULL;
    if (style->figure == FIGURE_SVG)
        write_svg(out, drawn);
    else
        TRY(write_with_cairo(out, drawn, style->figure == FIGURE_PDF, &unwritten, error));
    *warning = whole.panel_count == 0 ? "the plot is empty, as no coefficient is left to draw" : NULL;
    if (unwritten)
        *warning = NEW_TEXT(memory,
                            "no font here has all the letters of '%s'; install DejaVu Sans or Noto Sans, or "
                            "draw the figure as SVG",
                            unwritten);
    return FEREG_OK;
}
