/* The wild cluster bootstrap of t, with the null imposed (Cameron, Gelbach and Miller, 2008, Review of
 * Economics and Statistics 90). A draw multiplies each cluster's residuals under the null by one random
 * weight, refits the model and takes its clustered t. As in Roodman, MacKinnon, Nielsen and Webb (2019, Stata
 * Journal 19), no refit is carried out, since all that t needs is linear in the weights and in the null
 * value.
 *
 * Five sums, which responses.c finds, then give a draw's t at every null value, and inversion.c finds the
 * p-value and the interval from those. */
#include "methods/method.h"

#include "methods/resampling/inversion.h"
#include "methods/resampling/responses.h"
#include "methods/testing/adjustment.h"
#include "methods/testing/functions.h"

#include <assert.h>
#include <string.h>

#define OPTION "--bootstrap"

enum { FEW_PATTERNS = 128 };

/* A draw whose |t| is within this share of the sample's is a tie, and does not exceed it. Columns that are
 * stored as floats leave more rounding in both. */
#define TIE_MARGIN 1e-9
#define SINGLE_TIE_MARGIN 2e-6

/* The columns' relative errors are taken to be this many times the solver's tolerance, up to MOST_ERROR. */
#define ERROR_IN_TOLERANCES 30
#define MOST_ERROR 1e-4

/* ---- The draws of one coefficient ---- */

typedef struct {
    model_fit *whole;
    responses known;
    draw_plan plan;
    double sample_error; /* of a'y */
    drawn_statistic *draws;
} bootstrap_run;

/* Weights that are equal in just the clusters that bear on the coefficient give back the sample's own |t|, at
 * every null value. No margin on t can keep that tie, since the columns' errors count for more as t grows or
 * nears zero. */
static bool repeats_the_sample(const drawn_statistic *draw, double error) {
    const double scale = draw->variance[0];
    return fabs(draw->estimate[1] * draw->estimate[1] - scale) <= error * scale &&
           draw->estimate[0] * draw->estimate[0] + draw->variance[2] <= error * error * scale;
}

/* The residual under the null is e + t a times the sample's error, which is divided out here. The statistic
 * is shrunk by the margin for ties. */
static drawn_statistic statistic_of(const bootstrap_run *run, const double *sums) {
    const solve_options *solving = &run->known.fit->work->request->solving;
    const double unit = 1 / run->sample_error, *products = sums + FIRST_SCORE_PRODUCT;
    drawn_statistic draw = {{unit * sums[RESIDUAL_PART], sums[INFLUENCE_PART]},
                            {unit * products[0] * unit, 2 * unit * products[1], products[2]}};
    if (repeats_the_sample(&draw, fmin(ERROR_IN_TOLERANCES * solving->tolerance, MOST_ERROR)))
        return (drawn_statistic){0};
    for (int power = 0; power < 2; power++)
        draw.estimate[power] /= 1 + (solving->precision == FEREG_SINGLE ? SINGLE_TIE_MARGIN : TIE_MARGIN);
    return draw;
}

static fereg_status make_draws(bootstrap_run *run) {
    const estimation *work = run->known.fit->work;
    run->draws = algebra_alloc(work->scratch, run->plan.count, sizeof *run->draws);
    const matrix sums = zero_matrix(work->scratch, run->plan.count, DRAW_SUMS);
    TRY(check_memory(work));
    TRY(sum_draws(&run->known, sums));
    for (int i = 0; i < sums.rows; i++)
        run->draws[i] = statistic_of(run, &CELL(sums, i, 0));
    return FEREG_OK;
}

/* The step-down takes the draws of --permute where there are both. */
static bool joins_step_down(const model_fit *whole, const char *term) {
    return is_adjusted(whole, term) && !has_option(&whole->parsed->options, "permute");
}

/* What models must have in common to share their draws. */
static uint64_t source_of_draws(const bootstrap_run *run) {
    uint64_t source = mix_bits(run->plan.generator.key + 2 * (uint64_t)run->plan.asked + run->plan.weights);
    return mix_bytes(source, span_of(run->whole->result.clusters->name));
}

/* Models differ in their small-sample factors, so the draws are put on the scale of the reported t. */
static void keep_for_family(const bootstrap_run *run, const fereg_coefficient *tested, double t) {
    const fitted_model *fit = run->known.fit;
    const double unit = 1 / sqrt(small_sample_factor(&fit->rule, fit->solved.regressors.kept.count));
    double *drawn = algebra_alloc(fit->work->scratch, run->plan.count, sizeof *drawn);
    if (!drawn)
        return;
    for (int i = 0; i < run->plan.count; i++)
        drawn[i] = unit * drawn_size(&run->draws[i], t);
    keep_draws(run->whole, (drawn_term){tested->term, unit * fabs(t), drawn, run->plan.count,
                                        run->plan.is_exhaustive, source_of_draws(run), &run->plan});
}

/* `direction` gives the coefficient from the coordinates, and is made a unit row. */
static fereg_status test_direction(bootstrap_run *run, const fereg_coefficient *tested, matrix direction,
                                   fereg_bootstrap *made) {
    const estimation *work = run->known.fit->work;
    double length = sqrt(sum_of_squares(direction));
    scale_matrix(direction, 1 / length);
    TRY(find_responses(&run->known, direction, &run->sample_error));
    if (run->known.fit->is_perfect || !(run->sample_error * run->sample_error > run->known.fit->rounding)) {
        ADD_NOTE(run->known.fit->work, FEREG_WARNING,
                 "%s has no bootstrap: its clustered variance is zero but for rounding", made->term);
        return FEREG_OK;
    }
    TRY(make_draws(run));
    const double value = tested->estimate, error = run->sample_error * length;
    if (joins_step_down(run->whole, tested->term))
        keep_for_family(run, tested, value / error);
    fereg_interval accepted =
        accepted_statistics(work->scratch, run->draws, run->plan.count, significance_of(work));
    made->p_value = bootstrap_p_value(run->draws, run->plan.count, value / error);
    made->conf_low = value - accepted.high * error;
    made->conf_high = value - accepted.low * error;
    return check_memory(work);
}

/* Place `listed.count` stands for the ATT. */
static fereg_status bootstrap_one(bootstrap_run *run, int place, const fereg_result *result,
                                  fereg_bootstrap *made) {
    const fitted_model *fit = run->known.fit;
    algebra *memory = fit->work->scratch;
    const struct algebra_block *mark = memory->newest;
    bool is_average = place == fit->listed.count;
    const fereg_coefficient *tested = is_average ? result->combinations : &fit->listed.table[place];
    *made = (fereg_bootstrap){tested->term, NAN, NAN, NAN, run->plan.count};
    if (fit->listed.ends_with_constant && place == fit->listed.intercept) {
        ADD_NOTE(fit->work, FEREG_NOTE, "%s has no bootstrap beside fixed effects", made->term);
        return FEREG_OK;
    }
    matrix direction =
        is_average
            ? product(memory, fit->listed.treated, fit->listed.map)
            : copy_of(memory, block_of(fit->listed.map, place, 0, 1, fit->solved.regressors.kept.count));
    fereg_status status = test_direction(run, tested, direction, made);
    drop_responses(&run->known);
    algebra_release(memory, mark);
    return status;
}

/* ---- All coefficients ---- */

/* In the order of the patterns, each coefficient once. After those, which are `reported`, come the other
 * members of the family of --adjust, whose step-down needs their draws too. */
static fereg_status choose_coefficients(const model_fit *whole, column_list *chosen, int *reported) {
    const fitted_model *fit = &whole->model;
    const fereg_result *result = &whole->result;
    const text_list patterns = option_texts(fit->work->request->options, "bootstrap");
    int count = fit->listed.count;
    bool *is_chosen = algebra_alloc(fit->work->scratch, count + 1, sizeof *is_chosen);
    *chosen = (column_list){.at = algebra_alloc(fit->work->scratch, count + 1, sizeof(int))};
    TRY(check_memory(fit->work));
    for (size_t i = 0; i < patterns.count; i++) {
        column_list matches = {&count, 1};
        if (!fit->listed.treated.cells || strcmp(patterns.texts[i], result->combinations->term) != 0)
            TRY(match_coefficients(&(coefficient_names){fit, result, OPTION}, patterns.texts[i], &matches));
        for (int j = 0; j < matches.count; j++) {
            if (!is_chosen[matches.at[j]])
                chosen->at[chosen->count++] = matches.at[j];
            is_chosen[matches.at[j]] = true;
        }
    }
    *reported = chosen->count;
    for (int i = 0; i < count; i++)
        if (!is_chosen[i] && joins_step_down(whole, fit->listed.table[i].term))
            chosen->at[chosen->count++] = i;
    return FEREG_OK;
}

/* A cluster's codes in the file's columns, as the digits of one number. NULL if the algebra fails. */
static const uint64_t *values_of_clusters(const estimation *work) {
    const prepared_problem *prepared = work->request->prepared;
    const factor_source *factor = work->request->rows->dependence.clusters;
    const device_factor clusters = prepared_clusters(prepared, 0);
    uint64_t *values = algebra_alloc(work->scratch, clusters.range, sizeof *values);
    int32_t *codes = algebra_alloc(work->scratch, clusters.range, sizeof *codes);
    scope arrays = {prepared_engine(prepared)};
    for (int i = 0; codes && i < factor->part_count; i++) {
        const device_factor part = prepared_upload_codes(&arrays, prepared, &factor->parts[i]);
        const ints found = value_by_level(&arrays, clusters, part.of_row, prepared_facts(prepared)->rows);
        engine_download(arrays.on, codes, found.at, (size_t)clusters.range * sizeof *codes);
        for (int g = 0; g < clusters.range; g++)
            values[g] = values[g] * (uint64_t)part.range + (uint64_t)codes[g];
        release_scope(&arrays);
    }
    return values;
}

static void plan_run(const fitted_model *fit, bootstrap_run *run) {
    run->plan = plan_draws(fit->work->request->options, (int)fit->rule.groups);
    if (has_option(fit->work->request->options, "adjust"))
        run->plan.values = values_of_clusters(fit->work);
    if (run->plan.is_exhaustive && run->plan.count <= FEW_PATTERNS)
        ADD_NOTE(fit->work, FEREG_NOTE,
                 "signs give only %d draws, so the bootstrap is coarse; --bootstrap-weights webb gives more",
                 run->plan.count);
}

static fereg_status bootstrap(model_fit *whole) {
    const fitted_model *fit = &whole->model;
    estimation *work = fit->work;
    fereg_result *result = &whole->result;
    assert(fit->rule.ways == 1 && fit->solved.exogenous_count == fit->solved.regressors.kept.count);
    column_list chosen;
    int reported;
    bootstrap_run run = {.whole = whole, .known.fit = fit};
    TRY(choose_coefficients(whole, &chosen, &reported));
    plan_run(fit, &run);
    fereg_bootstrap *tests = algebra_alloc(work->lasting, chosen.count, sizeof *tests);
    TRY(check_memory(work));
    fereg_status status = open_responses(&run.known, fit, &run.plan, chosen.count);
    for (int i = 0; status == FEREG_OK && i < chosen.count; i++) {
        run.known.done = i;
        status = bootstrap_one(&run, chosen.at[i], result, &tests[i]);
    }
    close_responses(&run.known);
    TRY(status);
    result->bootstrap = tests;
    result->bootstrap_count = (size_t)reported;
    return FEREG_OK;
}

static fereg_status check_draws(const model *parsed, fereg_error *error) {
    return option_number(&parsed->options, "draws", 1) > 0
               ? FEREG_OK
               : FAIL(error, FEREG_BAD_USAGE, "--bootstrap needs --draws of 1 or more");
}

static const option_row OPTIONS[] = {
    {"bootstrap", "PATTERN", "wild cluster bootstrap of these coefficients", set_list, BY_NAME},
    {"bootstrap-weights", "KIND", "rademacher (default) or webb", set_choice, BY_NAME,
     .choices = WORDS("rademacher", "webb")},
    {"draws", "N", "of --bootstrap and --permute (9999), or --decompose (200)", set_count, BY_NAME},
    {"seed", "N", "settles all draws (1)", set_count, BY_NAME},
    {0}};

const method BOOTSTRAP = {AFTER_STAGE,
                          OPTION,
                          OPTIONS,
                          .needs = NEEDS_ONE_WAY_CLUSTERS | NEEDS_LINEAR_MODEL | NEEDS_NO_INSTRUMENTS,
                          .check = check_draws,
                          .run = bootstrap};
