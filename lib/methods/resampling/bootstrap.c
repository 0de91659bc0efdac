#include "methods/resampling/bootstrap.h"

#include "methods/resampling/draws.h"
#include "methods/resampling/inversion.h"
#include "methods/resampling/responses.h"
#include "methods/testing/functions.h"

#include <assert.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <string.h>

#define OPTION "--bootstrap"

enum {
    FEW_CLUSTERS = 30,
    FEW_PATTERNS = 128,
    WEIGHTS_PER_TASK = 1 << 15,
    MATRIX_DRAWS_PER_TASK = 128,
    TASKS_PER_REPORT = 256
};

/* A draw whose |t| is within this share of the sample's is a tie, and does not exceed it. Columns that are
 * stored as floats leave more rounding in both. */
#define TIE_MARGIN 1e-9
#define SINGLE_TIE_MARGIN 2e-6

/* The columns' errors may be this many times the solver's tolerance, but are never taken to be over the most.
 */
#define ERROR_IN_TOLERANCES 30
#define MOST_ERROR 1e-4

typedef struct {
    responses known;
    draw_plan plan;
    double sample_error; /* of a'y */
    drawn_statistic *draws;
    int first; /* of the draws that the threads are sharing */
    atomic_bool has_failed;
} bootstrap_run;

/* ---- The draws of one coefficient ---- */

static double dot(matrix a, matrix b) {
    double sum = 0;
    for (int g = 0; g < a.columns; g++)
        sum += CELL(a, 0, g) * CELL(b, 0, g);
    return sum;
}

/* Equal weights give back the sample's own |t|, however loose the solver's tolerance. */
static bool are_all_equal(matrix weights) {
    for (int g = 1; g < weights.columns; g++)
        if (CELL(weights, 0, g) != CELL(weights, 0, 0))
            return false;
    return true;
}

/* So do weights that are equal in just the clusters that bear on the coefficient, at every null value. No
 * margin on t can keep that tie, since the columns' errors count for more as t grows or nears zero. */
static bool repeats_the_sample(const drawn_statistic *draw, double error) {
    const double scale = draw->variance[0];
    return fabs(draw->estimate[1] * draw->estimate[1] - scale) <= error * scale &&
           draw->estimate[0] * draw->estimate[0] + draw->variance[2] <= error * error * scale;
}

/* The residual under the null is e + t a times the sample's error, which is divided out here. The statistic
 * is shrunk by the margin for ties. */
static drawn_statistic statistic_of(const bootstrap_run *run, matrix weights, matrix of_e, matrix of_a) {
    const response_part *parts = run->known.parts;
    const solve_options *solving = &run->known.fit->work->request->solving;
    double unit = 1 / run->sample_error;
    drawn_statistic draw = {{unit * dot(weights, parts[RESIDUAL_PART].on_influence),
                             dot(weights, parts[INFLUENCE_PART].on_influence)},
                            {unit * dot(of_e, of_e) * unit, 2 * unit * dot(of_e, of_a), dot(of_a, of_a)}};
    if (are_all_equal(weights) ||
        repeats_the_sample(&draw, fmin(ERROR_IN_TOLERANCES * solving->tolerance, MOST_ERROR)))
        return (drawn_statistic){0};
    for (int power = 0; power < 2; power++)
        draw.estimate[power] /= 1 + (solving->precision == FEREG_SINGLE ? SINGLE_TIE_MARGIN : TIE_MARGIN);
    return draw;
}

static fereg_status make_draws(bootstrap_run *run, int first, int count) {
    algebra memory = {0};
    int clusters = (int)run->known.fit->rule.groups;
    matrix weights = zero_matrix(&memory, count, clusters);
    matrix scores[PARTS] = {zero_matrix(&memory, count, clusters), zero_matrix(&memory, count, clusters)};
    fill_draws(&run->plan, first, weights);
    fereg_status status = FEREG_OK;
    for (int part = 0; part < PARTS && status == FEREG_OK && !memory.failed; part++)
        status = find_scores(&run->known, &memory, part, weights, scores[part]);
    for (int i = 0; i < count && !memory.failed; i++)
        run->draws[first + i] = statistic_of(run, row_of(weights, i), row_of(scores[RESIDUAL_PART], i),
                                             row_of(scores[INFLUENCE_PART], i));
    if (memory.failed)
        run->has_failed = true;
    algebra_release(&memory, NULL);
    return status;
}

static void make_shared_draws(void *state, int64_t begin, int64_t end, int thread) {
    (void)thread;
    bootstrap_run *run = state;
    make_draws(run, run->first + (int)begin, (int)(end - begin));
}

static fereg_status make_all_draws(bootstrap_run *run) {
    const responses *known = &run->known;
    const estimation *work = known->fit->work;
    int64_t grain = divide_up(WEIGHTS_PER_TASK, known->fit->rule.groups);
    if (known->method == BY_MATRIX)
        grain = larger(grain, MATRIX_DRAWS_PER_TASK);
    int64_t together = known->method == BY_SOLVING ? BLOCK_COLUMNS : grain * TASKS_PER_REPORT;
    double start = known->method == BY_MATRIX ? 0.5 : 0;
    for (int64_t first = 0; first < run->plan.count; first += together) {
        double done = start + (1 - start) * (double)first / run->plan.count;
        TRY(report_share(known, done));
        int count = (int)smaller(together, run->plan.count - first);
        run->first = (int)first;
        if (known->method == BY_SOLVING)
            TRY(make_draws(run, run->first, count));
        else
            parallel_for(work->request->pool, count, grain, make_shared_draws, run);
    }
    work->scratch->failed |= run->has_failed;
    return check_memory(work);
}

/* `direction` gives the coefficient from the coordinates, and is made a unit row. */
static fereg_status test_direction(bootstrap_run *run, double value, matrix direction,
                                   fereg_bootstrap *made) {
    const estimation *work = run->known.fit->work;
    double length = sqrt(sum_of_squares(direction));
    scale_matrix(direction, 1 / length);
    TRY(find_responses(&run->known, direction));
    run->sample_error = sqrt(sum_of_squares(run->known.parts[RESIDUAL_PART].on_influence));
    if (run->known.fit->is_perfect || !(run->sample_error * run->sample_error > run->known.fit->rounding)) {
        ADD_NOTE(run->known.fit->work, FEREG_WARNING,
                 "%s has no bootstrap: its clustered variance is zero but for rounding", made->term);
        return FEREG_OK;
    }
    run->draws = algebra_alloc(work->scratch, run->plan.count, sizeof *run->draws);
    TRY(check_memory(work));
    TRY(make_all_draws(run));
    double error = run->sample_error * length;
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
    matrix direction = is_average ? product(memory, fit->listed.treated, fit->listed.map)
                                  : copy_of(memory, row_of(fit->listed.map, place));
    *made = (fereg_bootstrap){tested->term, NAN, NAN, NAN, run->plan.count};
    run->known.parts[INFLUENCE_PART].column = NULL;
    fereg_status status = test_direction(run, tested->estimate, direction, made);
    prepared_drop(fit->work->request->prepared, run->known.parts[INFLUENCE_PART].column);
    algebra_release(memory, mark);
    return status;
}

/* ---- All coefficients ---- */

/* In the order of the patterns, each coefficient once. */
static fereg_status choose_coefficients(const fitted_model *fit, const fereg_result *result,
                                        text_list patterns, column_list *chosen) {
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
    return FEREG_OK;
}

static fereg_status plan_run(const fitted_model *fit, int coefficients, bootstrap_run *run) {
    run->plan = plan_draws(fit->work->request->options, (int)fit->rule.groups);
    if (run->plan.is_exhaustive && run->plan.count <= FEW_PATTERNS)
        ADD_NOTE(fit->work, FEREG_NOTE,
                 "signs give only %d draws, so the bootstrap is coarse; --bootstrap-weights webb gives more",
                 run->plan.count);
    run->known =
        (responses){.fit = fit, .method = choose_method(fit, run->plan.count), .count = coefficients};
    return check_room(fit->work, bytes_of_responses(&run->known) + 4.0 * sizeof *run->draws * run->plan.count,
                      OPTION, "take fewer --draws, or absorb dummies as effects");
}

static void note_few_clusters(const fitted_model *fit) {
    estimation *work = fit->work;
    bool could_resample = fit->rule.type == FEREG_VCOV_CLUSTER && fit->rule.ways == 1 && is_linear(work) &&
                          fit->listed.count > 0 &&
                          fit->solved.exogenous_count == fit->solved.regressors.kept.count;
    if (could_resample && work->request->asked && fit->rule.groups < FEW_CLUSTERS)
        ADD_NOTE(work, FEREG_ADVICE,
                 "with only %" PRId64
                 " clusters, tests may reject too often; --bootstrap and --jackknife allow for that",
                 fit->rule.groups);
}

fereg_status bootstrap_coefficients(const fitted_model *fit, fereg_result *result) {
    estimation *work = fit->work;
    text_list patterns = work->request->asked ? work->request->asked->bootstrapped : (text_list){0};
    if (patterns.count == 0) {
        note_few_clusters(fit);
        return FEREG_OK;
    }
    assert(fit->rule.ways == 1 && fit->solved.exogenous_count == fit->solved.regressors.kept.count);
    column_list chosen;
    bootstrap_run run = {0};
    TRY(choose_coefficients(fit, result, patterns, &chosen));
    TRY(plan_run(fit, chosen.count, &run));
    fereg_bootstrap *tests = algebra_alloc(work->lasting, chosen.count, sizeof *tests);
    TRY(check_memory(work));
    for (int i = 0; i < chosen.count; i++) {
        run.known.done = i;
        TRY(bootstrap_one(&run, chosen.at[i], result, &tests[i]));
    }
    result->bootstrap = tests;
    result->bootstrap_count = (size_t)chosen.count;
    return FEREG_OK;
}
