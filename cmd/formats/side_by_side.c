/* Models as the columns of one table, as in a paper. */
#include "grid.h"
#include "run/terms.h"

#include <math.h>
#include <stddef.h>
#include <string.h>

typedef struct {
    grid table;
    const result_page *page;
} layout;

typedef const char *(*describer)(grid *table, const fereg_result *fit);

static const fereg_result *fit_at(const layout *work, int index) {
    return &work->page->results[index].fit;
}

/* ---- Rows of text ---- */

static const char *outcome_of(grid *table, const fereg_result *fit) {
    (void)table;
    return fit->error ? "failed" : fit->outcome;
}

static const char *level_of(grid *table, const fereg_result *fit) {
    return fit->by_name ? GRID_TEXT(table, "%s = %s", fit->by_name, fit->by_level) : NULL;
}

static const char *errors_of(grid *table, const fereg_result *fit) {
    return fit->error ? NULL : describe_errors(&table->memory, fit, false);
}

static const char *weights_of(grid *table, const fereg_result *fit) {
    (void)table;
    return fit->weights;
}

/* Unless no model has anything to say. */
static void add_text_row(layout *work, const char *label, describer describe) {
    bool is_wanted = false;
    for (int i = 0; i < work->page->count; i++)
        is_wanted = is_wanted || describe(&work->table, fit_at(work, i));
    if (is_wanted)
        add_row(&work->table, label, false);
    for (int i = 0; is_wanted && i < work->page->count; i++)
        add_cell(&work->table, describe(&work->table, fit_at(work, i)));
}

static void add_precision_row(layout *work) {
    bool is_wanted = false;
    for (int i = 0; i < work->page->count; i++)
        is_wanted |= fit_at(work, i)->solver.precision != FEREG_DOUBLE;
    if (is_wanted)
        add_row(&work->table, "Precision", false);
    for (int i = 0; is_wanted && i < work->page->count; i++)
        add_cell(&work->table,
                 fit_at(work, i)->error ? NULL : PRECISION_NAMES[fit_at(work, i)->solver.precision]);
}

/* ---- Coefficients and effects ---- */

static bool is_omitted(const fereg_result *fit, const char *term) {
    for (size_t i = 0; i < fit->omitted_count; i++)
        if (strcmp(fit->omitted[i], term) == 0)
            return true;
    return false;
}

static void add_term_rows(layout *work, const char *term, bool is_first) {
    add_row(&work->table, term, is_first);
    for (int i = 0; i < work->page->count; i++) {
        const fereg_coefficient *found = find_coefficient(fit_at(work, i), term);
        if (found)
            add_number(&work->table, "%.6g", found->estimate)->stars =
                (found->p_value < 0.1) + (found->p_value < 0.05) + (found->p_value < 0.01);
        else
            add_cell(&work->table, is_omitted(fit_at(work, i), term) ? "omitted" : NULL);
    }
    add_row(&work->table, NULL, false);
    for (int i = 0; i < work->page->count; i++) {
        const fereg_coefficient *found = find_coefficient(fit_at(work, i), term);
        add_number(&work->table, "(%.6g)", found ? found->std_error : NAN);
    }
}

static void add_effect_row(layout *work, const char *name, bool is_first) {
    add_row(&work->table, GRID_TEXT(&work->table, "%s FE", name), is_first);
    for (int i = 0; i < work->page->count; i++) {
        const fereg_result *fit = fit_at(work, i);
        bool has_it = false;
        for (size_t effect = 0; effect < fit->fixed_effect_count; effect++)
            has_it |= strcmp(fit->fixed_effects[effect].name, name) == 0;
        add_cell(&work->table, fit->error ? NULL : has_it ? "Yes" : "No");
    }
}

static void add_terms_and_effects(layout *work) {
    name_list terms = {0}, effects = {0};
    for (int i = 0; i < work->page->count; i++) {
        const fereg_result *fit = fit_at(work, i);
        for (size_t j = 0; j < fit->coefficient_count; j++)
            add_name(&terms, fit->coefficients[j].term, &work->table.memory);
        for (size_t j = 0; j < fit->omitted_count; j++)
            add_name(&terms, fit->omitted[j], &work->table.memory);
        for (size_t j = 0; j < fit->fixed_effect_count; j++)
            add_name(&effects, fit->fixed_effects[j].name, &work->table.memory);
    }
    for (int i = 0; i < terms.count; i++)
        add_term_rows(work, terms.names[i], i == 0);
    for (int i = 0; i < effects.count; i++)
        add_effect_row(work, effects.names[i], i == 0);
}

/* ---- Statistics ---- */

/* `field` is the offset of a double in a result. */
static void add_statistic_row(layout *work, const char *label, const char *format, size_t field) {
    double values[PAGE_MODELS];
    bool is_wanted = false;
    for (int i = 0; i < work->page->count; i++) {
        memcpy(&values[i], (const char *)fit_at(work, i) + field, sizeof(double));
        values[i] = fit_at(work, i)->error ? NAN : values[i];
        is_wanted |= !isnan(values[i]);
    }
    if (is_wanted)
        add_row(&work->table, label, false);
    for (int i = 0; is_wanted && i < work->page->count; i++)
        add_number(&work->table, format, values[i]);
}

void write_side_by_side(FILE *out, const result_page *page, output_format format) {
    layout work = {.table.has_stars = true, .page = page};
    grid *table = &work.table;
    add_row(table, NULL, false);
    for (int i = 0; i < page->count; i++)
        add_cell(table, GRID_TEXT(table, "(%zu)", page->results[i].number));
    add_text_row(&work, NULL, outcome_of);
    add_text_row(&work, NULL, level_of);
    add_terms_and_effects(&work);
    add_row(table, "N", true);
    for (int i = 0; i < page->count; i++)
        add_number(table, "%.0f", fit_at(&work, i)->error ? NAN : (double)fit_at(&work, i)->n_obs);
    add_statistic_row(&work, "R²", "%.4f", offsetof(fereg_result, r2));
    add_statistic_row(&work, "Within R²", "%.4f", offsetof(fereg_result, r2_within));
    add_statistic_row(&work, "Kleibergen-Paap F", "%.2f", offsetof(fereg_result, kleibergen_paap_f));
    add_text_row(&work, "Std. errors", errors_of);
    add_text_row(&work, "Weights", weights_of);
    add_precision_row(&work);

    add_name(&table->footnotes, "Standard errors in parentheses. * p < 0.1, ** p < 0.05, *** p < 0.01",
             &table->memory);
    for (int i = 0; i < page->count; i++)
        if (fit_at(&work, i)->error)
            add_name(&table->footnotes,
                     GRID_TEXT(table, "(%zu) failed: %s", page->results[i].number,
                               fit_at(&work, i)->error->message),
                     &table->memory);
    (format == FORMAT_LATEX      ? write_latex_grid
     : format == FORMAT_MARKDOWN ? write_markdown_grid
                                 : write_text_grid)(out, table);
    region_free(table->memory);
}
