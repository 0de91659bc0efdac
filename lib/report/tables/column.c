/* What a model shows as a column of a paper's table. */
#include "base/numbers.h"
#include "report/shown.h"
#include "report/tables/cells.h"
#include "report/tables/page.h"

#include <assert.h>
#include <limits.h>
#include <math.h>

enum { USUAL_DIGITS = 3 };

typedef struct {
    table_page *page;
    const styled_result *model;
    const fereg_result *result;
    scratch *memory;
    int digits;
} column;

static page_entry *put(const column *own, page_entry wanted, grid_cell cell) {
    page_entry *entry = find_entry(own->page, wanted, NULL);
    set_cell(own->page, entry, 0, NULL, cell);
    return entry;
}

/* NULL gives an empty cell. */
static grid_cell text_cell(const column *own, const char *text) {
    return (grid_cell){.text = text ? NEW_TEXT(own->memory, "%s", text) : NULL};
}

static grid_cell number_cell(const column *own, double value) {
    return significant_cell(own->memory, value, own->digits);
}

/* Statistics are of unlike things, so their points need not line up. */
static grid_cell alone(grid_cell cell) {
    cell.kind = cell.kind == NUMBER_CELL ? LONE_NUMBER_CELL : cell.kind;
    return cell;
}

static const char *listed(const column *own, const char *list, const char *item) {
    return list ? NEW_TEXT(own->memory, "%s; %s", list, item) : item;
}

static void put_headings(const column *own) {
    const fereg_result *result = own->result;
    const char *texts[] = {NEW_TEXT(own->memory, "(%zu)", own->model->number), own->model->style->title,
                           result->error ? "failed" : outcome_label(own->model), by_label(own->model)};
    for (int i = 0; i < (int)COUNT_OF(texts); i++)
        put(own, (page_entry){HEADINGS, i, .label = ""}, text_cell(own, texts[i]));
    const bool is_usual = result->error || strcmp(estimator_label(result), "OLS") == 0;
    put(own, (page_entry){HEADINGS, COUNT_OF(texts), "", .usual = "OLS"},
        text_cell(own, is_usual ? NULL : estimator_label(result)));
}

/* ---- Estimates ---- */

static void put_estimate(const column *own, page_entry *entry, const shown_term *term) {
    grid_cell estimate =
                  term->is_omitted ? text_cell(own, "omitted") : number_cell(own, term->value.estimate),
              error = number_cell(own, term->value.std_error);
    const star_levels *stars = stars_of(own->model->style);
    for (int i = 0; i < stars->count && estimate.text && error.text; i++)
        estimate.stars += term->value.p_value < stars->levels[i];
    error.text = error.text ? NEW_TEXT(own->memory, "(%s)", error.text) : NULL;
    set_cell(own->page, entry, 0, NULL, estimate);
    set_cell(own->page, entry, 1, NULL, error);
    if (!term->bootstrap)
        return;
    const fereg_interval interval = {term->bootstrap->conf_low, term->bootstrap->conf_high};
    set_cell(own->page, entry, 2, "Bootstrap p-value",
             bootstrap_p_cell(own->memory, term->bootstrap, own->digits));
    set_cell(own->page, entry, 3, "Bootstrap interval",
             text_cell(own, intervals_text(own->memory, &interval, 1, own->digits)));
}

/* The constant comes last, unless --show places it. */
static void put_terms(const column *own) {
    const shown_terms shown = choose_terms(own->model);
    page_entry *entry = NULL;
    for (const shown_term *term = shown.terms; term < shown.terms + shown.count; term++) {
        page_entry wanted = {TERMS, term->rank, term->label, .family = term->family_label};
        if (term->is_combination)
            wanted = (page_entry){COMBINATIONS, .label = term->label};
        else if (term->is_intercept && own->model->style->shown.count == 0)
            wanted.rank = INT_MAX;
        entry = find_entry(own->page, wanted, entry);
        put_estimate(own, entry, term);
    }
}

static void put_variances(const column *own, const fereg_decomposition *parts) {
    put(own, (page_entry){VARIANCES, .label = "Variance of the outcome"},
        number_cell(own, parts->var_outcome));
    for (int part = 0; part < VARIANCE_PARTS; part++) {
        const char *label = variance_label(own->model, part);
        put(own, (page_entry){VARIANCES, .label = NEW_TEXT(own->memory, "%s, plug-in", label)},
            number_cell(own, variance_part(parts->plug_in, part)));
        put(own, (page_entry){VARIANCES, .label = NEW_TEXT(own->memory, "%s, leave-out", label)},
            number_cell(own, variance_part(parts->leave_out, part)));
    }
    put(own, (page_entry){VARIANCES, .label = "Movers"}, count_cell(own->memory, parts->movers));
}

/* ---- The setup ---- */

/* "state" reads "state FE", and "state[[year]]" reads "year slopes by state". */
static const char *absorbed_label(const column *own, const char *name) {
    span slope = span_of(strstr(name, "[[") ? strstr(name, "[[") : "");
    if (!take_prefix(&slope, "[[") || !take_suffix(&slope, "]]"))
        return NEW_TEXT(own->memory, "%s FE", group_label(own->model, name));
    return NEW_TEXT(own->memory, "%s slopes by %s",
                    name_label(own->model, NEW_TEXT(own->memory, "%.*s", (int)slope.length, slope.at)),
                    group_label(own->model, NEW_TEXT(own->memory, "%.*s", (int)(slope.at - 2 - name), name)));
}

static void put_own_rows(const column *own) {
    const text_list rows = own->model->style->rows;
    for (size_t i = 0; i < rows.count; i++) {
        const char *row = rows.texts[i], *sign = strchr(row + 1, '=');
        put(own, (page_entry){OWN_ROWS, .label = NEW_TEXT(own->memory, "%.*s", (int)(sign - row), row)},
            text_cell(own, sign + 1));
    }
}

static void put_setup(const column *own) {
    const fereg_result *result = own->result;
    for (size_t i = 0; i < result->absorbed_term_count; i++)
        put(own,
            (page_entry){EFFECTS, .label = absorbed_label(own, result->absorbed_terms[i]), .usual = "No"},
            text_cell(own, "Yes"));
    const char *instrumented = NULL;
    for (size_t i = 0; i < result->first_stage_count; i++)
        instrumented = listed(own, instrumented, name_label(own->model, result->first_stage[i].endogenous));
    const fereg_precision precision = result->solver.precision;
    put(own, (page_entry){SETUP, .label = "Instrumented"}, text_cell(own, instrumented));
    if (has_incidental_parameters(result))
        put(own, (page_entry){SETUP, .label = "Bias-corrected"},
            text_cell(own, result->likelihood->is_bias_corrected ? "Yes" : "No"));
    put(own, (page_entry){SETUP, .label = "Sample", .usual = "All"}, text_cell(own, result->filter));
    put(own, (page_entry){SETUP, .label = "Weights", .usual = "None"},
        text_cell(own, result->weights ? name_label(own->model, result->weights) : NULL));
    put(own, (page_entry){SETUP, .label = "Precision", .usual = PRECISION_NAMES[FEREG_DOUBLE]},
        text_cell(own, precision == FEREG_DOUBLE ? NULL : PRECISION_NAMES[precision]));
    put(own, (page_entry){ERRORS, .label = "Std. errors"}, text_cell(own, errors_label(own->model, false)));
}

/* ---- Statistics and tests ---- */

static grid_cell clusters_cell(const column *own) {
    const char *counts = NULL;
    for (size_t i = 0; i < own->result->cluster_count; i++)
        counts = listed(own, counts, count_cell(own->memory, own->result->clusters[i].count).text);
    return (grid_cell){.text = counts};
}

static void put_statistics(const column *own) {
    static const stat_list USUAL = {.count = 7,
                                    .kinds = {STAT_N, STAT_CLUSTERS, STAT_R2, STAT_R2_WITHIN, STAT_PSEUDO_R2,
                                              STAT_DEVIANCE, STAT_FIRST_STAGE}};
    const fereg_result *result = own->result;
    const fereg_likelihood fit =
        result->likelihood ? *result->likelihood
                           : (fereg_likelihood){.deviance = NAN, .log_likelihood = NAN, .pseudo_r2 = NAN};
    const struct {
        const char *label;
        grid_cell cell;
    } all[STAT_KINDS] = {
        [STAT_N] = {"N", count_cell(own->memory, result->n_obs)},
        [STAT_CLUSTERS] = {"Clusters", clusters_cell(own)},
        [STAT_MEAN] = {"Mean of outcome", number_cell(own, result->outcome_mean)},
        [STAT_R2] = {"R²", decimal_cell(own->memory, result->r2, own->digits)},
        [STAT_R2_ADJUSTED] = {"Adjusted R²", decimal_cell(own->memory, result->r2_adjusted, own->digits)},
        [STAT_R2_WITHIN] = {"Within R²", decimal_cell(own->memory, result->r2_within, own->digits)},
        [STAT_RMSE] = {"RMSE", number_cell(own, result->rmse)},
        [STAT_F] = {"F", number_cell(own, result->f_statistic)},
        [STAT_FIRST_STAGE] = {"First-stage F (Kleibergen-Paap)", number_cell(own, result->kleibergen_paap_f)},
        [STAT_PSEUDO_R2] = {"Pseudo-R²", decimal_cell(own->memory, fit.pseudo_r2, own->digits)},
        [STAT_DEVIANCE] = {"Deviance", number_cell(own, fit.deviance)},
        [STAT_LOG_LIKELIHOOD] = {"Log likelihood", number_cell(own, fit.log_likelihood)}};
    const stat_list *stats = own->model->style->stats.is_given ? &own->model->style->stats : &USUAL;
    for (int i = 0; i < stats->count; i++)
        put(own, (page_entry){STATISTICS, .label = all[stats->kinds[i]].label},
            alone(all[stats->kinds[i]].cell));
}

static void put_tests(const column *own) {
    const shown_tests shown = list_tests(own->model, own->digits);
    for (const shown_test *test = shown.tests; test < shown.tests + shown.count; test++) {
        const char *label = test->hypothesis ? NEW_TEXT(own->memory, "F for %s", test->hypothesis)
                                             : NEW_TEXT(own->memory, "%s %s", test->name, test->symbol);
        page_entry *entry =
            put(own, (page_entry){TESTS, .label = label}, alone(number_cell(own, test->statistic)));
        set_cell(own->page, entry, 1, "p-value",
                 alone(p_value_cell(own->memory, test->p_value, own->digits)));
        set_cell(own->page, entry, 2, "Confidence set", text_cell(own, test->set));
    }
}

void add_column(table_page *page, styled_result model) {
    assert(page->count < PAGE_MODELS);
    model.memory = &page->memory;
    model.spellings = &page->spellings;
    const fereg_result *result = model.result;
    const column own = {page, &model, result, model.memory,
                        model.style->digits ? model.style->digits : USUAL_DIGITS};
    page->is_fitted[page->count++] = !result->error;
    put_headings(&own);
    put_own_rows(&own);
    if (result->error) {
        put(&own, (page_entry){FAILURES, .label = ""},
            (grid_cell){.text =
                            NEW_TEXT(own.memory, "(%zu) failed: %s", model.number, result->error->message)});
        return;
    }
    put_terms(&own);
    if (result->decomposition)
        put_variances(&own, result->decomposition);
    put_setup(&own);
    put_statistics(&own);
    put_tests(&own);
}
