/* One model in full: its coefficients, and then a line for each fact about the fit. */
#include "grid.h"
#include "text.h"

#include <inttypes.h>
#include <math.h>

enum { LABEL_WIDTH = 15 };

static const char *p_value_text(region **memory, double p_value) {
    return isnan(p_value) ? NULL : p_value < 1e-4 ? "<0.0001" : NEW_TEXT(memory, "%.4f", p_value);
}

static void write_coefficients(FILE *out, const fereg_result *result) {
    grid table = {0};
    const char *headings[] = {
        "Estimate",  "Std. error", "t", "P>|t|", GRID_TEXT(&table, "[%g%% conf.", result->level),
        "interval]", NULL};
    add_headings(&table, headings);
    for (size_t i = 0; i < result->coefficient_count; i++) {
        const fereg_coefficient *coefficient = &result->coefficients[i];
        add_row(&table, coefficient->term, i == 0);
        add_number(&table, "%.6g", coefficient->estimate);
        add_number(&table, "%.6g", coefficient->std_error);
        add_number(&table, fabs(coefficient->statistic) < 1e6 ? "%.2f" : "%.3g", coefficient->statistic);
        add_cell(&table, p_value_text(&table.memory, coefficient->p_value));
        add_number(&table, "%.6g", coefficient->conf_low);
        add_number(&table, "%.6g", coefficient->conf_high);
    }
    write_text_grid(out, &table);
    region_free(table.memory);
}

/* A line of a label and a list, written item by item. It appears only if it gets one. */
typedef struct {
    FILE *out;
    region *memory;
    const char *label; /* NULL once it has been written */
} fact_writer;

static void begin_fact(fact_writer *facts, const char *label) {
    if (!facts->label)
        fputc('\n', facts->out);
    facts->label = label;
}

static void add_item(fact_writer *facts, const char *text) {
    if (facts->label)
        fprintf(facts->out, "%s%*s", facts->label, LABEL_WIDTH - display_width(span_of(facts->label)), "");
    else
        fputs(", ", facts->out);
    facts->label = NULL;
    put_escaped(facts->out, text, NULL);
}

#define ADD_ITEM_IF(facts, is_wanted, ...)                                                                   \
    ((is_wanted) ? add_item((facts), NEW_TEXT(&(facts)->memory, __VA_ARGS__)) : (void)0)
#define ADD_ITEM(facts, ...) ADD_ITEM_IF((facts), true, __VA_ARGS__)

static void write_sample(fact_writer *facts, const fereg_result *result) {
    begin_fact(facts, "N");
    ADD_ITEM(facts, "%" PRId64, result->n_obs);
    begin_fact(facts, "Rows left out");
    ADD_ITEM_IF(facts, result->dropped.filtered > 0, "%" PRId64 " filtered", result->dropped.filtered);
    ADD_ITEM_IF(facts, result->dropped.missing > 0, "%" PRId64 " with missing values",
                result->dropped.missing);
    ADD_ITEM_IF(facts, result->dropped.zero_weight > 0, "%" PRId64 " of zero weight",
                result->dropped.zero_weight);
    ADD_ITEM_IF(facts, result->dropped.singletons > 0, "%" PRId64 " as singletons",
                result->dropped.singletons);
    begin_fact(facts, "Omitted");
    for (size_t i = 0; i < result->omitted_count; i++)
        add_item(facts, result->omitted[i]);
    begin_fact(facts, "Fixed effects");
    for (size_t i = 0; i < result->fixed_effect_count; i++)
        ADD_ITEM(facts, "%s (%" PRId64 ")", result->fixed_effects[i].name, result->fixed_effects[i].levels);
    begin_fact(facts, "Weights");
    if (result->weights)
        add_item(facts, result->weights);
}

static void write_statistics(fact_writer *facts, const fereg_result *result) {
    begin_fact(facts, "Std. errors");
    add_item(facts, describe_errors(&facts->memory, result, true));
    ADD_ITEM(facts, "%" PRId64 " degrees of freedom", result->df_residual);
    begin_fact(facts, "R²");
    ADD_ITEM_IF(facts, !isnan(result->r2), "%.4f", result->r2);
    ADD_ITEM_IF(facts, !isnan(result->r2_adjusted), "adjusted %.4f", result->r2_adjusted);
    ADD_ITEM_IF(facts, !isnan(result->r2_within), "within %.4f", result->r2_within);
    begin_fact(facts, "RMSE");
    ADD_ITEM(facts, "%.6g", result->rmse);
    begin_fact(facts, "F");
    ADD_ITEM_IF(facts, !isnan(result->f_statistic), "%.6g", result->f_statistic);
    ADD_ITEM_IF(facts, !isnan(result->f_p_value), "p %s", p_value_text(&facts->memory, result->f_p_value));
    begin_fact(facts, "First-stage F");
    for (size_t i = 0; i < result->first_stage_count; i++)
        ADD_ITEM_IF(facts, !isnan(result->first_stage[i].f_statistic), "%s %.6g",
                    result->first_stage[i].endogenous, result->first_stage[i].f_statistic);
    ADD_ITEM_IF(facts, !isnan(result->kleibergen_paap_f), "Kleibergen-Paap %.6g", result->kleibergen_paap_f);
    begin_fact(facts, "Solver");
    ADD_ITEM(facts, "%s precision on the %s",
             result->single ? "double and single" : PRECISION_NAMES[result->solver.precision],
             result->solver.device == FEREG_DEVICE_GPU ? "GPU" : "CPU");
    ADD_ITEM_IF(facts, result->solver.iterations > 0 && !result->single, "%d iteration%s",
                result->solver.iterations, result->solver.iterations == 1 ? "" : "s");
}

void write_table(FILE *out, const fereg_result *result) {
    put_escaped(out, result->formula, NULL);
    if (result->by_name) {
        fputs("  for ", out);
        put_escaped(out, result->by_name, NULL);
        fputs(" = ", out);
        put_escaped(out, result->by_level, NULL);
    }
    fputs("\n\n", out);
    if (result->coefficient_count > 0) {
        write_coefficients(out, result);
        fputc('\n', out);
    }
    fact_writer facts = {.out = out, .label = ""};
    write_sample(&facts, result);
    write_statistics(&facts, result);
    begin_fact(&facts, "");
    region_free(facts.memory);
    if (result->single)
        write_precision_comparison(out, result);
}
