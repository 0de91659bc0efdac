/* One model in full: its coefficients, and then a line for each fact about the fit. Terms keep their names,
 * which other options take, unless the user asks for labels. */
#include "report/precisions.h"
#include "report/shown.h"
#include "report/tables/cells.h"
#include "report/text.h"

#include <inttypes.h>
#include <math.h>

enum { LABEL_WIDTH = 15, USUAL_DIGITS = 6, P_DECIMALS = 4 };

typedef struct {
    FILE *out;
    const styled_result *model;
    const fereg_result *result;
    scratch *memory;
    number_format format;
    int share_decimals;
    const char *fact; /* the label of the line that is due; NULL once it has been written */
} model_writer;

static grid_cell value_cell(const model_writer *own, double value) {
    return own->model->style->digits || own->format.decimals.is_given
               ? number_cell(own->format, value)
               : printed_cell(own->memory, "%.6g", value);
}

static const char *shown_name(const model_writer *own, const shown_term *term) {
    return with_scale(own->model, term, has_labels(own->model->style) ? term->label : term->value.term);
}

/* ---- Tables ---- */

static const char *estimate_heading(const model_writer *own) {
    return ratio_name(own->model) ? ratio_name(own->model) : "Estimate";
}

static const char *interval_heading(const model_writer *own) {
    return NEW_TEXT(own->memory, "[%g%% conf.", own->result->level);
}

static void add_inference(const model_writer *own, grid *table, grid_cell p_value, double low, double high) {
    add_cell(table, p_value);
    add_cell(table, value_cell(own, low));
    add_cell(table, value_cell(own, high));
}

static const char *margin_name(const model_writer *own, const shown_term *term) {
    return has_labels(own->model->style) ? term->label : term->value.term;
}

static void write_estimates(const model_writer *own, shown_terms shown, const char *heading,
                            const char *(*name)(const model_writer *, const shown_term *)) {
    grid table = {.memory = own->memory};
    const bool is_t = own->result->df_residual > 0;
    add_headings(&table,
                 (const char *[]){"", heading, "Std. error", is_t ? "t" : "z", is_t ? "P>|t|" : "P>|z|",
                                  interval_heading(own), "interval]", NULL});
    for (const shown_term *term = shown.terms; term < shown.terms + shown.count; term++) {
        const fereg_coefficient *value = &term->value;
        if (term->is_omitted)
            continue;
        add_row(&table, name(own, term),
                table.last->kind == HEADING_ROW || term->is_combination != term[-1].is_combination);
        add_cell(&table, value_cell(own, value->estimate));
        add_cell(&table, value_cell(own, value->std_error));
        add_cell(&table,
                 printed_cell(own->memory, fabs(value->statistic) < 1e6 ? "%.2f" : "%.3g", value->statistic));
        add_inference(own, &table, p_value_cell(own->memory, value->p_value, own->share_decimals),
                      value->conf_low, value->conf_high);
    }
    write_if_filled(own->out, &table);
}

static void write_bootstrap(const model_writer *own, shown_terms shown) {
    grid table = {.memory = own->memory};
    add_headings(&table, (const char *[]){"Wild cluster bootstrap", "Draws", "P>|t|", interval_heading(own),
                                          "interval]", NULL});
    for (const shown_term *term = shown.terms; term < shown.terms + shown.count; term++) {
        const fereg_bootstrap *drawn = term->bootstrap;
        if (!drawn)
            continue;
        add_row(&table, shown_name(own, term), table.last->kind == HEADING_ROW);
        add_cell(&table, count_cell(own->memory, drawn->draws));
        add_inference(own, &table, bootstrap_p_cell(own->memory, drawn, own->share_decimals), drawn->conf_low,
                      drawn->conf_high);
    }
    write_if_filled(own->out, &table);
}

static void write_adjusted(const model_writer *own, shown_terms shown) {
    bool steps_down = false;
    for (size_t i = 0; i < shown.count; i++)
        steps_down |= shown.terms[i].value.adjusted && shown.terms[i].value.adjusted->stepdown;
    grid table = {.memory = own->memory};
    add_headings(&table, (const char *[]){"Adjusted p-values", "Holm", "Benjamini-Hochberg",
                                          steps_down ? "Step-down" : NULL, NULL});
    for (const shown_term *term = shown.terms; term < shown.terms + shown.count; term++) {
        const fereg_adjusted *adjusted = term->value.adjusted;
        if (!adjusted)
            continue;
        add_row(&table, shown_name(own, term), table.last->kind == HEADING_ROW);
        add_cell(&table, p_value_cell(own->memory, adjusted->holm, own->share_decimals));
        add_cell(&table, p_value_cell(own->memory, adjusted->bh, own->share_decimals));
        if (steps_down)
            add_cell(&table,
                     stepdown_cell(own->memory, own->result, adjusted->stepdown, own->share_decimals));
    }
    write_if_filled(own->out, &table);
}

static void write_bands(const model_writer *own, shown_terms shown) {
    grid table = {.memory = own->memory};
    add_headings(&table, (const char *[]){"Simultaneous band", estimate_heading(own), interval_heading(own),
                                          "band]", NULL});
    for (const shown_term *term = shown.terms; term < shown.terms + shown.count; term++) {
        if (!term->value.band)
            continue;
        add_row(&table, shown_name(own, term), table.last->kind == HEADING_ROW);
        add_cell(&table, value_cell(own, term->value.estimate));
        add_cell(&table, value_cell(own, term->value.band->low));
        add_cell(&table, value_cell(own, term->value.band->high));
    }
    write_if_filled(own->out, &table);
}

static void write_permutation(const model_writer *own, shown_terms shown) {
    grid table = {.memory = own->memory};
    add_headings(&table, (const char *[]){"Randomisation inference", "Draws", "P>|t|", NULL});
    for (const shown_term *term = shown.terms; term < shown.terms + shown.count; term++) {
        if (term->permutation.draws == 0)
            continue;
        add_row(&table, shown_name(own, term), table.last->kind == HEADING_ROW);
        add_cell(&table, count_cell(own->memory, term->permutation.draws));
        add_cell(&table, p_value_cell(own->memory, term->permutation.p_value, own->share_decimals));
    }
    write_if_filled(own->out, &table);
}

static void write_variances(const model_writer *own, const fereg_decomposition *parts) {
    grid table = {.memory = own->memory};
    add_headings(&table, (const char *[]){"", "Plug-in", "Leave-out", NULL});
    add_row(&table, "Variance of the outcome", true);
    add_cell(&table, value_cell(own, parts->var_outcome));
    add_cell(&table, value_cell(own, parts->var_outcome));
    for (int part = 0; part < VARIANCE_PARTS; part++) {
        add_row(&table, variance_label(own->model, part), false);
        add_cell(&table, value_cell(own, variance_part(parts->plug_in, part)));
        add_cell(&table, value_cell(own, variance_part(parts->leave_out, part)));
    }
    write_if_filled(own->out, &table);
}

/* ---- Facts: a line of a label and a list, written item by item. It appears only if it gets one. ---- */

static void begin_fact(model_writer *own, const char *label) {
    if (!own->fact)
        fputc('\n', own->out);
    own->fact = label;
}

static void add_item(model_writer *own, const char *text) {
    if (!text)
        return;
    if (own->fact)
        fprintf(own->out, "%s%*s", own->fact, LABEL_WIDTH - display_width(span_of(own->fact)), "");
    else
        fputs(", ", own->out);
    own->fact = NULL;
    put_escaped(own->out, text, NULL);
}

/* Unless the cell is empty. */
static void add_value(model_writer *own, const char *name, grid_cell cell) {
    if (cell.text)
        add_item(own, NEW_TEXT(own->memory, "%s%s%s", name, *name ? " " : "", cell.text));
}

/* Unless there are none. */
static void add_count(model_writer *own, int64_t count, const char *what) {
    if (count > 0)
        add_item(own, NEW_TEXT(own->memory, "%" PRId64 "%s", count, what));
}

static void write_sample(model_writer *own, shown_terms shown) {
    const fereg_result *result = own->result;
    begin_fact(own, "Model");
    add_item(own, result->likelihood || result->role != FEREG_MAIN_MODEL ? estimator_label(result) : NULL);
    if (result->likelihood && has_incidental_parameters(result))
        add_item(own, result->likelihood->is_bias_corrected ? "bias-corrected" : "not bias-corrected");
    begin_fact(own, "N");
    add_count(own, result->n_obs, "");
    begin_fact(own, "Sample");
    add_item(own, result->filter);
    begin_fact(own, "Rows left out");
    add_count(own, result->dropped.filtered, " filtered");
    add_count(own, result->dropped.missing - result->infinite, " with missing values");
    add_count(own, result->infinite, " with infinite values");
    add_count(own, result->dropped.zero_weight, " of zero weight");
    add_count(own, result->dropped.no_comparison, " without a comparison");
    add_count(own, result->disconnected, " disconnected");
    add_count(own, result->separated, " separated");
    add_count(own, result->dropped.singletons, " as singletons");
    begin_fact(own, "Omitted");
    for (size_t i = 0; i < shown.count; i++)
        add_item(own, shown.terms[i].is_omitted ? shown_name(own, &shown.terms[i]) : NULL);
}

static void write_setup(model_writer *own) {
    const fereg_result *result = own->result;
    begin_fact(own, "Fixed effects");
    for (size_t i = 0; i < result->fixed_effect_count; i++) {
        const char *name = result->fixed_effects[i].name;
        add_item(own, NEW_TEXT(own->memory, "%s (%" PRId64 ")",
                               has_labels(own->model->style) ? group_label(own->model, name) : name,
                               result->fixed_effects[i].levels));
    }
    begin_fact(own, "Connected sets");
    add_count(own, result->components > 1 ? result->components : 0, "");
    if (result->decomposition) {
        begin_fact(own, "Leave-out");
        add_count(own, result->decomposition->movers, " movers");
        add_count(own, result->decomposition->draws, " random projections");
        add_item(own, result->decomposition->draws == 0 ? "exact leverages" : NULL);
    }
    begin_fact(own, "Weights");
    add_item(own, result->weights);
    begin_fact(own, "Std. errors");
    add_item(own, errors_label(own->model, true));
    add_count(own, result->df_residual, " degrees of freedom");
}

static void write_statistics(model_writer *own) {
    const fereg_result *result = own->result;
    begin_fact(own, "Outcome mean");
    add_value(own, "", value_cell(own, result->outcome_mean));
    begin_fact(own, "R²");
    add_value(own, "", decimal_cell(own->memory, result->r2, own->share_decimals));
    add_value(own, "adjusted", decimal_cell(own->memory, result->r2_adjusted, own->share_decimals));
    add_value(own, "within", decimal_cell(own->memory, result->r2_within, own->share_decimals));
    begin_fact(own, "RMSE");
    add_value(own, "", value_cell(own, result->rmse));
    if (result->likelihood) {
        begin_fact(own, "Deviance");
        add_value(own, "", value_cell(own, result->likelihood->deviance));
        add_value(own, "log likelihood", value_cell(own, result->likelihood->log_likelihood));
        add_value(own, "pseudo-R²",
                  decimal_cell(own->memory, result->likelihood->pseudo_r2, own->share_decimals));
    }
    begin_fact(own, "F");
    add_value(own, "", value_cell(own, result->f_statistic));
    add_value(own, "p", p_value_cell(own->memory, result->f_p_value, own->share_decimals));
    begin_fact(own, "First-stage F");
    for (size_t i = 0; i < result->first_stage_count; i++)
        add_value(own, result->first_stage[i].endogenous,
                  value_cell(own, result->first_stage[i].f_statistic));
    add_value(own, "Kleibergen-Paap", value_cell(own, result->kleibergen_paap_f));
}

static void write_tests(model_writer *own) {
    const shown_tests shown = list_tests(own->model, own->format);
    for (const shown_test *test = shown.tests; test < shown.tests + shown.count; test++) {
        begin_fact(own, test->name);
        add_value(own,
                  test->hypothesis ? NEW_TEXT(own->memory, "%s: %s", test->hypothesis, test->symbol)
                                   : test->symbol,
                  value_cell(own, test->statistic));
        add_count(own, test->df, test->df == 1 ? " restriction" : " restrictions");
        add_value(own, "p", p_value_cell(own->memory, test->p_value, own->share_decimals));
        add_value(own, NEW_TEXT(own->memory, "%g%% set", own->result->level), (grid_cell){.text = test->set});
    }
}

/* They are the critical values of t or z that the bands take, where an interval takes about 2. */
static void write_critical_values(model_writer *own) {
    const fereg_result *result = own->result;
    for (size_t i = 0; i < result->band_count; i++) {
        begin_fact(own, "Band");
        add_item(own, result->bands[i].pattern);
        add_value(own, "critical value", decimal_cell(own->memory, result->bands[i].critical_value, 2));
    }
}

static void write_solver(model_writer *own) {
    const fereg_result *result = own->result;
    begin_fact(own, "Solver");
    add_item(own, NEW_TEXT(own->memory, "%s precision on the %s",
                           result->single ? "double and single" : PRECISION_NAMES[result->solver.precision],
                           result->solver.device == FEREG_DEVICE_GPU ? "GPU" : "CPU"));
    if (result->likelihood)
        add_count(own, result->likelihood->outer_iterations, " weighted fits");
    if (!result->single)
        add_count(own, result->solver.iterations,
                  result->solver.iterations == 1 ? " iteration" : " iterations");
}

/* ---- The whole ---- */

void write_one_model(FILE *out, const styled_result *model) {
    const fereg_result *result = model->result;
    const number_format format = format_of(model, USUAL_DIGITS);
    model_writer own = {out, model, result, model->memory, format, decimals_of_shares(format, P_DECIMALS),
                        ""};
    put_escaped(out, result->formula, NULL);
    if (result->by_name) {
        fputs("  for ", out);
        put_escaped(out, by_label(model), NULL);
    }
    fputs("\n\n", out);
    const shown_terms shown = choose_terms(model);
    write_estimates(&own, shown, estimate_heading(&own), shown_name);
    write_estimates(&own, list_margins(model), "Marginal effect", margin_name);
    write_bands(&own, shown);
    write_bootstrap(&own, shown);
    write_permutation(&own, shown);
    write_adjusted(&own, shown);
    if (result->decomposition)
        write_variances(&own, result->decomposition);
    write_sample(&own, shown);
    write_setup(&own);
    write_statistics(&own);
    write_tests(&own);
    write_critical_values(&own);
    write_solver(&own);
    begin_fact(&own, "");
    if (result->single)
        write_comparison(out, result, model->memory);
}
