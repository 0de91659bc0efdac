/* The wild cluster bootstrap of t, with the null imposed (Cameron, Gelbach and Miller, 2008, Review of
 * Economics and Statistics 90). A draw multiplies each cluster's residuals under the null by one random
 * weight, refits the model and takes its clustered t. As in Roodman, MacKinnon, Nielsen and Webb (2019, Stata
 * Journal 19), no refit is carried out, since all that t needs is linear in the weights and in the null
 * value.
 *
 * The coefficient is a multiple of a'y, for a unit vector a among the demeaned regressors, called its
 * influence. The residual under any null value is e + d a, so each draw is needed for two parts only, e and
 * a. For a part u and weights v, the estimate moves by the sum of v_g a_g'u_g, where u_g is u within cluster
 * g and 0 elsewhere. Cluster g's score is a_g' M (the sum of v_h u_h), where M removes the effects and the
 * regressors' basis Q.
 *
 * Five numbers then give a draw's t at every null value, and inversion.c finds the p-value and the interval
 * from those. */
#include "methods/method.h"

#include "methods/resampling/clusters.h"
#include "methods/resampling/draws.h"
#include "methods/resampling/inversion.h"
#include "methods/testing/adjustment.h"
#include "methods/testing/functions.h"

#include <assert.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <string.h>

#define OPTION "--bootstrap"

enum { FEW_PATTERNS = 128, WEIGHTS_PER_TASK = 1 << 15, MATRIX_DRAWS_PER_TASK = 128, TASKS_PER_REPORT = 256 };

/* A draw whose |t| is within this share of the sample's is a tie, and does not exceed it. Columns that are
 * stored as floats leave more rounding in both. */
#define TIE_MARGIN 1e-9
#define SINGLE_TIE_MARGIN 2e-6

/* The columns' errors may be this many times the solver's tolerance, but are never taken to be over the most.
 */
#define ERROR_IN_TOLERANCES 30
#define MOST_ERROR 1e-4

/* Two matrices of this order take 270 MB. */
enum { MOST_CLUSTERS_IN_MATRIX = 4096 };

enum { RESIDUAL_PART, INFLUENCE_PART, PARTS };

typedef enum {
    BY_MATRIX,   /* the scores are v times a G x G matrix, which takes a solve for each cluster to make */
    BY_DIAGONAL, /* effects that are nested leave a_g as it is, so that matrix is diagonal but for Q */
    BY_SOLVING   /* the clusters are too many for the matrix, and each draw is demeaned */
} response_method;

typedef struct {
    within_column *column;
    matrix on_influence; /* a row of a_g'u_g */
    matrix on_constant;  /* the same for the intercept's column; empty if there is none */
    matrix on_basis;     /* row g is Q'u_g */
    matrix scores;       /* with BY_MATRIX: row h is the scores of u_h */
} response_part;

/* How one coefficient and its cluster scores respond to the weights of a draw. */
typedef struct {
    const fitted_model *fit;
    response_method method;
    int count, done; /* of the coefficients, which share the method */

    response_part parts[PARTS];
    matrix influence_on_basis; /* the transpose of that part's */
} responses;

static response_method choose_method(const fitted_model *fit, int draws) {
    bool is_nested = effects_are_nested(fit->work);
    int64_t other_way = (int64_t)PARTS * (is_nested ? fit->solved.regressors.kept.count : draws);
    if (fit->rule.groups <= smaller(other_way, MOST_CLUSTERS_IN_MATRIX))
        return BY_MATRIX;
    return is_nested ? BY_DIAGONAL : BY_SOLVING;
}

static double bytes_of_responses(const responses *planned) {
    double clusters = (double)planned->fit->rule.groups, kept = planned->fit->solved.regressors.kept.count;
    return 5 * sizeof(double) * clusters * (planned->method == BY_MATRIX ? clusters : 2 * kept);
}

/* Reports that this share of one coefficient's work is done. Making a matrix counts as the first half. */
static fereg_status report_share(const responses *known, double share) {
    return report_fraction(known->fit->work, "bootstrap", (known->done + share) / known->count);
}

/* ---- Scores, through the effects ---- */

/* For each row v of `weights`, the sums by cluster of each `by` times the demeaned v u. */
typedef struct {
    const response_part *part, *by;
    int by_count;
    matrix weights, sums[PARTS];
} demeaning;

/* Storing a column takes out its mean, which the effects absorb unless they are all slopes. */
static fereg_status demean_block(const responses *known, const demeaning *job, doubles values, doubles scaled,
                                 int first, int count, within_column **columns) {
    const estimation *work = known->fit->work;
    prepared_problem *prepared = work->request->prepared;
    fereg_precision precision = work->request->solving.precision == FEREG_DOUBLE ? FEREG_DOUBLE : FEREG_MIXED;
    for (int j = 0; j < count; j++) {
        scale_clusters(work, values, row_of(job->weights, first + j), scaled);
        TRY(prepared_store(prepared, scaled, precision, &columns[j], work->error));
    }
    TRY(demean_again(work, OPTION, prepared, columns, count, precision));
    for (int i = 0; i < job->by_count; i++) {
        matrix sums = block_of(job->sums[i], first, 0, count, job->weights.columns);
        TRY(sum_by_cluster(work, columns, job->by[i].column, sums));
        for (int j = 0; j < count; j++)
            add_multiple(row_of(sums, j), prepared_column_facts(columns[j])->mean, job->by[i].on_constant);
    }
    return FEREG_OK;
}

static fereg_status demean_weighted(const responses *known, const demeaning *job) {
    const estimation *work = known->fit->work;
    prepared_problem *prepared = work->request->prepared;
    scope arrays = {prepared_engine(prepared)};
    const doubles values = new_doubles(&arrays, prepared_facts(prepared)->rows);
    const doubles scaled = new_doubles(&arrays, prepared_facts(prepared)->rows);
    prepared_read(prepared, job->part->column, values);
    int width = (int)larger(1, smaller(BLOCK_COLUMNS, prepared_room_for_columns(prepared) / 2));
    fereg_status status = engine_check(arrays.on, work->error);
    for (int first = 0; status == FEREG_OK && first < job->weights.rows; first += width) {
        within_column *columns[BLOCK_COLUMNS] = {0};
        int count = (int)smaller(width, job->weights.rows - first);
        status = demean_block(known, job, values, scaled, first, count, columns);
        for (int j = 0; j < count; j++)
            prepared_drop(prepared, columns[j]);
        if (status == FEREG_OK && known->method == BY_MATRIX)
            status = report_share(known, 0.5 * (first + count) / job->weights.rows);
    }
    release_scope(&arrays);
    return status;
}

static void add_diagonal(const response_part *part, matrix weights, matrix scores) {
    for (int i = 0; i < scores.rows; i++)
        for (int g = 0; g < scores.columns; g++)
            CELL(scores, i, g) += CELL(weights, i, g) * CELL(part->on_influence, 0, g);
}

/* ---- Scores, through the regressors ---- */

static void remove_regressors(const responses *known, algebra *memory, int part, matrix weights,
                              matrix scores) {
    matrix coordinates = product(memory, weights, known->parts[part].on_basis);
    scale_matrix(coordinates, -1);
    add_product(memory, coordinates, known->influence_on_basis, scores);
}

/* Fills a zeroed row of scores for each row of weights. Unless the method is BY_SOLVING, it cannot fail but
 * through `memory`, and may run on any thread. */
static fereg_status find_scores(const responses *known, algebra *memory, int part, matrix weights,
                                matrix scores) {
    if (known->method == BY_MATRIX) {
        add_product(memory, weights, known->parts[part].scores, scores);
        return FEREG_OK;
    }
    if (known->method == BY_DIAGONAL)
        add_diagonal(&known->parts[part], weights, scores);
    else
        TRY(demean_weighted(
            known, &(demeaning){&known->parts[part], &known->parts[INFLUENCE_PART], 1, weights, {scores}}));
    remove_regressors(known, memory, part, weights, scores);
    return FEREG_OK;
}

/* M is symmetric, so demeaning each a_g serves both parts. */
static fereg_status make_matrices(responses *made) {
    const estimation *work = made->fit->work;
    algebra *memory = work->scratch;
    int clusters = (int)made->fit->rule.groups;
    bool is_nested = effects_are_nested(work);
    demeaning job = {&made->parts[INFLUENCE_PART],
                     made->parts,
                     PARTS,
                     scaled_identity(memory, clusters, 1),
                     {zero_matrix(memory, clusters, clusters), zero_matrix(memory, clusters, clusters)}};
    TRY(check_memory(work));
    if (!is_nested)
        TRY(demean_weighted(made, &job));
    for (int part = 0; part < PARTS; part++) {
        if (is_nested)
            add_diagonal(&made->parts[part], job.weights, job.sums[part]);
        made->parts[part].scores = transposed(memory, job.sums[part]);
        remove_regressors(made, memory, part, job.weights, made->parts[part].scores);
    }
    return check_memory(work);
}

static fereg_status sum_part(const fitted_model *fit, matrix direction, response_part *part) {
    const estimation *work = fit->work;
    const basis *spanned = &fit->solved.regressors;
    matrix sums = zero_matrix(work->scratch, spanned->kept.count, (int)fit->rule.groups);
    TRY(sum_by_cluster(work, values_of(work, spanned->kept), part->column, sums));
    matrix on_basis = product(work->scratch, spanned->recipe, sums);
    part->on_basis = transposed(work->scratch, on_basis);
    part->on_influence = product(work->scratch, direction, on_basis);
    part->on_constant = has_intercept(work, &fit->solved) ? row_of(sums, 0) : (matrix){0};
    return FEREG_OK;
}

/* Sets the parts, for the unit row `direction` over the coordinates. The prepared problem's kept residual
 * must be the model's. The caller drops the influence's column, also after a failure. */
static fereg_status find_responses(responses *made, matrix direction) {
    const fitted_model *fit = made->fit;
    const estimation *work = fit->work;
    const basis *spanned = &fit->solved.regressors;
    matrix weights = product(work->scratch, direction, spanned->recipe);
    within_column **columns = values_of(work, spanned->kept);
    TRY(check_memory(work));
    double squares;
    made->parts[RESIDUAL_PART].column = prepared_residual(work->request->prepared);
    TRY(prepared_combine(work->request->prepared, columns, weights.cells, spanned->kept.count,
                         &made->parts[INFLUENCE_PART].column, &squares, work->error));
    for (int part = 0; part < PARTS; part++)
        TRY(sum_part(fit, direction, &made->parts[part]));
    made->influence_on_basis = transposed(work->scratch, made->parts[INFLUENCE_PART].on_basis);
    return made->method == BY_MATRIX ? make_matrices(made) : check_memory(work);
}

/* ---- The draws of one coefficient ---- */

typedef struct {
    model_fit *whole;
    responses known;
    draw_plan plan;
    double sample_error; /* of a'y */
    drawn_statistic *draws;
    int first; /* of the draws that the threads are sharing */
    atomic_bool has_failed;
} bootstrap_run;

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

/* The step-down takes the draws of --permute where there are both. */
static bool joins_step_down(const model_fit *whole, const char *term) {
    return is_adjusted(whole, term) && !has_option(&whole->parsed->options, "permute");
}

/* What models must have in common to share their draws. */
static uint64_t source_of_draws(const bootstrap_run *run) {
    uint64_t source = mix_bits(run->plan.key + 2 * (uint64_t)run->plan.asked + run->plan.weights);
    for (const char *letter = run->whole->result.clusters->name; *letter; letter++)
        source = mix_bits(source + (unsigned char)*letter);
    return source;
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
    run->known.parts[INFLUENCE_PART].column = NULL;
    fereg_status status = test_direction(run, tested, direction, made);
    prepared_drop(fit->work->request->prepared, run->known.parts[INFLUENCE_PART].column);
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

static fereg_status plan_run(const fitted_model *fit, int coefficients, bootstrap_run *run) {
    run->plan = plan_draws(fit->work->request->options, (int)fit->rule.groups);
    if (has_option(fit->work->request->options, "adjust"))
        run->plan.values = values_of_clusters(fit->work);
    if (run->plan.is_exhaustive && run->plan.count <= FEW_PATTERNS)
        ADD_NOTE(fit->work, FEREG_NOTE,
                 "signs give only %d draws, so the bootstrap is coarse; --bootstrap-weights webb gives more",
                 run->plan.count);
    run->known =
        (responses){.fit = fit, .method = choose_method(fit, run->plan.count), .count = coefficients};
    return check_room(fit->work, bytes_of_responses(&run->known) + 4.0 * sizeof *run->draws * run->plan.count,
                      OPTION, "take fewer --draws, or absorb dummies as effects");
}

static fereg_status bootstrap(model_fit *whole) {
    const fitted_model *fit = &whole->model;
    estimation *work = fit->work;
    fereg_result *result = &whole->result;
    assert(fit->rule.ways == 1 && fit->solved.exogenous_count == fit->solved.regressors.kept.count);
    column_list chosen;
    int reported;
    bootstrap_run run = {.whole = whole};
    TRY(choose_coefficients(whole, &chosen, &reported));
    TRY(plan_run(fit, chosen.count, &run));
    fereg_bootstrap *tests = algebra_alloc(work->lasting, chosen.count, sizeof *tests);
    TRY(check_memory(work));
    for (int i = 0; i < chosen.count; i++) {
        run.known.done = i;
        TRY(bootstrap_one(&run, chosen.at[i], result, &tests[i]));
    }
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
