/* What a model shows in a paper's table. */
#include "base/numbers.h"
#include "report/shown.h"
#include "report/tables/cells.h"
#include "report/tables/page.h"

#include <limits.h>
#include <math.h>

enum { USUAL_DIGITS = 3, SUMMARY_DECIMALS = 2 };

typedef struct {
    table_page *page;
    const styled_result *model;
    const fereg_result *result;
    scratch *memory;
    number_format format;
    int share_decimals;
} column;

static page_entry *put(const column *own, page_entry wanted, grid_cell cell) {
    page_entry *entry = find_entry(own->page, wanted, NULL);
    set_cell(own->page, entry, cell);
    return entry;
}

/* NULL gives an empty cell. */
static grid_cell text_cell(const column *own, const char *text) {
    return (grid_cell){.text = copy_text(own->memory, text)};
}

/* Statistics are of unlike things, so their points need not line up. */
static grid_cell alone(grid_cell cell) {
    cell.kind = cell.kind == NUMBER_CELL ? LONE_NUMBER_CELL : cell.kind;
    return cell;
}

static void put_note(const column *own, const char *text) {
    add_note(own->memory, &own->page->notes, text);
}

/* The title of its panel says all that there is to say of a first stage. */
static void put_headings(const column *own, const char **headings) {
    const fereg_result *result = own->result;
    if (result->role != FEREG_MAIN_MODEL)
        return;
    headings[TITLE_HEADING] = own_words(own->model, own->model->style->title);
    headings[OUTCOME_HEADING] = result->error ? "failed" : outcome_label(own->model);
    headings[LEVEL_HEADING] = by_label(own->model);
    if (!result->error)
        headings[ESTIMATOR_HEADING] = design_label(result) ? design_label(result) : estimator_label(result);
}

/* sunab() is a regression, and takes its authors' name only beside the staggered designs that are none. */
static void name_sun_abraham(table_page *page, page_model *added, const fereg_result *result) {
    const bool is_least_squares = same_text(added->headings[ESTIMATOR_HEADING], "OLS");
    added->is_design = !result->error && design_label(result);
    added->is_sun_abraham = is_least_squares && strstr(result->formula, "sunab(");
    bool has_design = false;
    for (const page_model *model = page->models; model <= added; model++)
        has_design |= model->is_design;
    for (page_model *model = page->models; has_design && model <= added; model++)
        if (model->is_sun_abraham)
            model->headings[ESTIMATOR_HEADING] = "Sun-Abraham";
}

/* ---- Estimates ---- */

static grid_cell interval_cell(const column *own, double low, double high) {
    return (grid_cell){.text = intervals_text(own->format, &(fereg_interval){low, high}, 1)};
}

/* The first digit of a ratio is mostly a 1, which says nothing, so by default it has one more. */
static grid_cell estimate_cell(const column *own, const shown_term *term) {
    number_format format = own->format;
    format.digits += term->is_ratio && !own->model->style->digits;
    return term->is_omitted ? text_cell(own, "omitted") : number_cell(format, term->value.estimate);
}

static void put_adjusted(const column *own, page_entry *entry, const fereg_adjusted *adjusted) {
    const int decimals = own->share_decimals;
    set_below(own->page, entry, "Holm p-value", p_value_cell(own->memory, adjusted->holm, decimals));
    set_below(own->page, entry, "BH q-value", p_value_cell(own->memory, adjusted->bh, decimals));
    set_below(own->page, entry, "Step-down p-value",
              stepdown_cell(own->memory, own->result, adjusted->stepdown, decimals));
    put_note(
        own,
        "Holm's and Benjamini and Hochberg's (BH) values adjust the ordinary p-values for their family.");
}

static void put_estimate(const column *own, page_entry *entry, const shown_term *term) {
    grid_cell estimate = estimate_cell(own, term), error = number_cell(own->format, term->value.std_error);
    const star_levels *stars = stars_of(own->model->style);
    for (int i = 0; i < stars->count && estimate.text && error.text; i++)
        estimate.stars += term->value.p_value < stars->levels[i];
    error.text = error.text ? NEW_TEXT(own->memory, "(%s)", error.text) : NULL;
    set_cell(own->page, entry, estimate);
    set_below(own->page, entry, NULL, error);
    const fereg_interval *band = term->value.band;
    if (band) {
        const char *name = NEW_TEXT(own->memory, "%g%% band", own->result->level);
        set_below(own->page, entry, name, interval_cell(own, band->low, band->high));
        put_note(own, "A simultaneous (sup-t) band covers all of its coefficients at once.");
    }
    const fereg_bootstrap *drawn = term->bootstrap;
    if (drawn) {
        set_below(own->page, entry, "Bootstrap p-value",
                  bootstrap_p_cell(own->memory, drawn, own->share_decimals));
        set_below(own->page, entry, "Bootstrap interval",
                  interval_cell(own, drawn->conf_low, drawn->conf_high));
    }
    if (term->permutation.draws > 0)
        set_below(own->page, entry, "Permutation p-value",
                  p_value_cell(own->memory, term->permutation.p_value, own->share_decimals));
    if (term->value.adjusted)
        put_adjusted(own, entry, term->value.adjusted);
}

/* Models that name their event times differently still share rows, under a heading that has both names. */
static page_entry event_entry(const column *own, const shown_term *term) {
    const char **heading = &own->page->event_heading;
    if (term->family_label && !(*heading && strstr(*heading, term->family_label)))
        *heading = joined(own->memory, *heading, "; ", term->family_label);
    return (page_entry){TERMS, term->rank, term->event_time, .family = "event", .is_event_time = true};
}

/* The constant comes last, unless --show places it. */
static void put_terms(const column *own) {
    const shown_terms shown = choose_terms(own->model);
    page_entry *entry = NULL;
    for (const shown_term *term = shown.terms; term < shown.terms + shown.count; term++) {
        page_entry wanted = {TERMS, term->rank, term->label, .family = term->family_label};
        if (term->is_combination)
            wanted = (page_entry){COMBINATIONS, .label = with_scale(own->model, term, term->label)};
        else if (term->event_time)
            wanted = event_entry(own, term);
        else if (term->is_intercept && own->model->style->shown.count == 0)
            wanted.rank = INT_MAX;
        entry = find_entry(own->page, wanted, entry);
        put_estimate(own, entry, term);
    }
    const shown_terms margins = list_margins(own->model);
    for (const shown_term *term = margins.terms; term < margins.terms + margins.count; term++) {
        entry = find_entry(own->page, (page_entry){COMBINATIONS, .label = term->label}, entry);
        put_estimate(own, entry, term);
    }
}

static void put_variances(const column *own, const fereg_decomposition *parts) {
    put(own, (page_entry){VARIANCES, .label = "Variance of the outcome"},
        number_cell(own->format, parts->var_outcome));
    for (int part = 0; part < VARIANCE_PARTS; part++) {
        const char *label = variance_label(own->model, part);
        put(own, (page_entry){VARIANCES, .label = NEW_TEXT(own->memory, "%s, plug-in", label)},
            number_cell(own->format, variance_part(parts->plug_in, part)));
        put(own, (page_entry){VARIANCES, .label = NEW_TEXT(own->memory, "%s, leave-out", label)},
            number_cell(own->format, variance_part(parts->leave_out, part)));
    }
    put(own, (page_entry){VARIANCES, .label = "Movers"}, count_cell(own->memory, parts->movers));
}

/* ---- The setup ---- */

/* "state" reads "state FE", and "state[[year]]" reads "year slopes by state". */
static const char *absorbed_label(const column *own, const char *name) {
    span slope = span_of(strstr(name, "[[") ? strstr(name, "[[") : "");
    if (!take_prefix(&slope, "[[") || !take_suffix(&slope, "]]"))
        return NEW_TEXT(own->memory, "%s FE", group_label(own->model, name));
    return NEW_TEXT(own->memory, "%s slopes by %s", name_label(own->model, copy_span(own->memory, slope)),
                    group_label(own->model, copy_span(own->memory, span_between(name, slope.at - 2))));
}

static void put_own_rows(const column *own) {
    const text_list rows = own->model->style->rows;
    for (size_t i = 0; i < rows.count; i++) {
        const char *row = rows.texts[i], *sign = strchr(row + 1, '=');
        const char *label = own_words(own->model, copy_span(own->memory, span_between(row, sign)));
        put(own, (page_entry){OWN_ROWS, .label = label},
            (grid_cell){.text = own_words(own->model, sign + 1)});
    }
}

static void put_sample(const column *own) {
    const fereg_result *result = own->result;
    put(own, (page_entry){SETUP, .label = "Sample", .usual = "All"}, text_cell(own, result->filter));
    put(own, (page_entry){SETUP, .label = "Weights", .usual = "None"},
        text_cell(own, result->weights ? name_label(own->model, result->weights) : NULL));
}

static void put_setup(const column *own) {
    const fereg_result *result = own->result;
    for (size_t i = 0; i < result->absorbed_term_count; i++)
        put(own,
            (page_entry){EFFECTS, .label = absorbed_label(own, result->absorbed_terms[i]), .usual = "No"},
            text_cell(own, "Yes"));
    const char *instrumented = NULL;
    for (size_t i = 0; i < result->first_stage_count; i++)
        instrumented = joined(own->memory, instrumented, "; ",
                              name_label(own->model, result->first_stage[i].endogenous));
    const fereg_precision precision = result->solver.precision;
    put(own, (page_entry){SETUP, .label = "Instrumented"}, text_cell(own, instrumented));
    if (has_incidental_parameters(result))
        put(own, (page_entry){SETUP, .label = "Bias-corrected"},
            text_cell(own, result->likelihood->is_bias_corrected ? "Yes" : "No"));
    const char *ratio = ratio_name(own->model);
    put(own, (page_entry){SETUP, .label = RATIO_LABEL, .usual = "Coefficients"},
        (grid_cell){.text = ratio ? NEW_TEXT(own->memory, "%ss", ratio) : NULL});
    put_sample(own);
    put(own, (page_entry){SETUP, .label = "Precision", .usual = PRECISION_NAMES[FEREG_DOUBLE]},
        text_cell(own, precision == FEREG_DOUBLE ? NULL : PRECISION_NAMES[precision]));
    put(own, (page_entry){ERRORS, .label = "Std. errors"}, text_cell(own, errors_label(own->model, false)));
}

/* ---- Statistics and tests ---- */

static grid_cell clusters_cell(const column *own) {
    const char *counts = NULL;
    for (size_t i = 0; i < own->result->cluster_count; i++)
        counts =
            joined(own->memory, counts, "; ", count_cell(own->memory, own->result->clusters[i].count).text);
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
        [STAT_MEAN] = {"Mean of outcome", number_cell(own->format, result->outcome_mean)},
        [STAT_CONTROL_MEAN] = {"Control mean",
                               number_cell(own->format, result->control_mean ? *result->control_mean : NAN)},
        [STAT_R2] = {"R²", decimal_cell(own->memory, result->r2, own->share_decimals)},
        [STAT_R2_ADJUSTED] = {"Adjusted R²",
                              decimal_cell(own->memory, result->r2_adjusted, own->share_decimals)},
        [STAT_R2_WITHIN] = {"Within R²", decimal_cell(own->memory, result->r2_within, own->share_decimals)},
        [STAT_RMSE] = {"RMSE", number_cell(own->format, result->rmse)},
        [STAT_F] = {"F", number_cell(own->format, result->f_statistic)},
        [STAT_FIRST_STAGE] = {"First-stage F (Kleibergen-Paap)",
                              number_cell(own->format, result->kleibergen_paap_f)},
        [STAT_PSEUDO_R2] = {"Pseudo-R²", decimal_cell(own->memory, fit.pseudo_r2, own->share_decimals)},
        [STAT_DEVIANCE] = {"Deviance", number_cell(own->format, fit.deviance)},
        [STAT_LOG_LIKELIHOOD] = {"Log likelihood", number_cell(own->format, fit.log_likelihood)}};
    const stat_list *stats = own->model->style->stats.is_given ? &own->model->style->stats : &USUAL;
    for (int i = 0; i < stats->count; i++)
        put(own, (page_entry){STATISTICS, .label = all[stats->kinds[i]].label},
            alone(all[stats->kinds[i]].cell));
}

static void put_tests(const column *own) {
    const shown_tests shown = list_tests(own->model, own->format);
    for (const shown_test *test = shown.tests; test < shown.tests + shown.count; test++) {
        const char *label = test->hypothesis ? NEW_TEXT(own->memory, "F for %s", test->hypothesis)
                                             : NEW_TEXT(own->memory, "%s %s", test->name, test->symbol);
        page_entry *entry =
            put(own, (page_entry){TESTS, .label = label}, alone(number_cell(own->format, test->statistic)));
        set_below(own->page, entry, "p-value",
                  alone(p_value_cell(own->memory, test->p_value, own->share_decimals)));
        set_below(own->page, entry, "Confidence set", text_cell(own, test->set));
    }
}

/* ---- Summary statistics ---- */

/* Columns of very different sizes stand one above another, and the same decimals keep them in line. */
static grid_cell statistic_cell(const column *own, double value) {
    number_format format = own->format;
    if (!format.decimals.is_given && !own->model->style->digits && (fabs(value) >= 1 || value == 0))
        format.decimals = (fixed_decimals){true, SUMMARY_DECIMALS};
    return number_cell(format, value);
}

/* The values of a column of whole numbers, such as years or a dummy, are exact without decimals. */
static grid_cell value_cell(const column *own, double value) {
    const fereg_summary *summary = own->result->summary;
    const bool is_whole = value == floor(value) && summary->minimum == floor(summary->minimum) &&
                          summary->maximum == floor(summary->maximum) && fabs(value) < 1e15;
    return is_whole && !own->format.decimals.is_given ? decimal_cell(own->memory, value + 0.0, 0)
                                                      : statistic_cell(own, value);
}

static void put_summary(const column *own, const fereg_summary *summary) {
    const struct {
        const char *label;
        grid_cell cell;
    } all[] = {
        {"N", count_cell(own->memory, summary->count)}, {"Mean", statistic_cell(own, summary->mean)},
        {"SD", statistic_cell(own, summary->sd)},       {"Minimum", value_cell(own, summary->minimum)},
        {"Median", value_cell(own, summary->median)},   {"Maximum", value_cell(own, summary->maximum)}};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        put(own, (page_entry){STATISTICS, .label = all[i].label}, all[i].cell);
    put_sample(own);
}

/* ---- The whole ---- */

static void put_fit(const column *own) {
    put_terms(own);
    if (own->result->decomposition)
        put_variances(own, own->result->decomposition);
    put_setup(own);
    put_statistics(own);
    put_tests(own);
}

static void put_model(table_page *page, const styled_result *model, bool is_second_precision) {
    const fereg_result *result = model->result;
    const number_format format = format_of(model, USUAL_DIGITS);
    const column own = {page,          model,  result,
                        model->memory, format, decimals_of_shares(format, format.digits)};
    page_model *added = begin_model(page, model, is_second_precision);
    put_headings(&own, added->headings);
    name_sun_abraham(page, added, own.result);
    put_own_rows(&own);
    added->ratio = ratio_name(model);
    if (result->error)
        added->failure = copy_text(own.memory, result->error->message);
    else if (result->summary)
        put_summary(&own, result->summary);
    else
        put_fit(&own);
    for (size_t i = 0; i < model->style->notes.count; i++)
        put_note(&own, own_words(model, model->style->notes.texts[i]));
}

void add_to_page(table_page *page, styled_result model) {
    model.memory = &page->memory;
    model.spellings = &page->spellings;
    model.marks_latex = model.style->latex_labels && model.style->format == FORMAT_LATEX;
    page->is_summary |= model.result->summary != NULL;
    put_model(page, &model, false);
    if ((model.result = model.result->single))
        put_model(page, &model, true);
}
