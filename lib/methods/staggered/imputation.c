/* The imputation estimator (Borusyak, Jaravel and Spiess, "Revisiting event-study designs: robust and
 * efficient estimation", Review of Economic Studies 91(6), 2024).
 *
 * The untreated rows fit the outcome (imputation_fit.c), and tau is the outcome less that fit, in every row.
 * An average is the weighted mean of tau over some treated rows. A lead is the coefficient that the dummy of
 * a period before treatment would have in the same fit, together with the other leads.
 *
 * Both are linear in the outcome. Let L be the dummy of the rows of an average or a lead, d a row's dummies
 * and slopes, and x~ its regressors less their fit on those. With S0 a sum over the untreated rows and S over
 * all,
 *
 *     (S0 w d d') alpha = S w L d          (S0 w x~ x~') kappa = S w L x~
 *     r = L in the treated rows, and L - d'alpha - x~'kappa in the untreated
 *
 * Then S w L tau = S w r y. That total is divided by S w L for an average, and the totals of the leads are
 * multiplied by the inverse of S0 w r r'. The ATT is the averages' totals over their weights. The influence
 * is the same linear map of the scores w r e. For an average, e is tau in the untreated rows, and in the
 * treated it is tau less its mean in that cohort and time. For a lead, it is what the leads leave of tau.
 *
 * So each coefficient takes one solve. Only alpha and kappa are kept, and r is formed for a batch of rows at
 * a time. */
#include "methods/staggered/imputation_fit.h"

#include <math.h>

enum { BATCH_VALUES = 1 << 22, LEAST_BATCH_ROWS = 4096 };

/* Each right-hand side takes a column of memory, and a CPU gains little from more than a vector of them. */
enum { CPU_BLOCK_COLUMNS = 4 };

typedef struct {
    const untreated_fit *fitted;
    staggered_fit *work;
    solve_options options;
    average_list listed;
    device_factor averages; /* of each row; the last code is for those in none */
    matrix weights;         /* S w L, as a column */
    imputed_batch batch;
} imputation;

/* For each level, the sum of a * b * root^2, as a column. Absent arrays are all 1. */
static matrix sums_by(const staggered_fit *work, device_factor levels, doubles a, doubles b, doubles root) {
    scope scratch = {work->arrays.on};
    const matrix found = zero_matrix(&work->fit->scratch, levels.range, 1);
    const doubles sums = weighted_sum_by_level(&scratch, levels, a, b, root, work->rows);
    engine_download(scratch.on, found.cells, sums.at, (size_t)found.rows * sizeof(double));
    release_scope(&scratch);
    return found;
}

/* S w L values, as a column. */
static matrix totals_of(const imputation *task, doubles values) {
    const matrix sums = sums_by(task->work, task->averages, values, task->fitted->weights, (doubles){0});
    return block_of(sums, 0, 0, task->listed.count, 1);
}

/* ---- The averages and the leads ---- */

static bool is_lead(const staggered_fit *work, int32_t pair) {
    const staggered_design *design = work->design;
    const int32_t cohort = pair % design->cohorts.count;
    const double period = time_since_treatment(design, cohort, pair / design->cohorts.count);
    return !design->is_control[cohort] && period < 0 && period >= -work->asked->leads;
}

static fereg_status choose_averages(imputation *task) {
    const staggered_fit *work = task->work;
    model_fit *fit = work->fit;
    const matrix weights = sums_by(work, work->pairs, task->fitted->weights, (doubles){0}, (doubles){0});
    bool *is_estimated = algebra_alloc(&fit->scratch, work->pairs.range, sizeof *is_estimated),
         has_any = false;
    TRY(check_memory(&fit->work));
    for (int32_t pair = 0; pair < work->pairs.range; pair++) {
        const bool is_treated = is_treated_pair(work->design, pair);
        is_estimated[pair] = CELL(weights, pair, 0) > 0 && (is_treated || is_lead(work, pair));
        has_any |= is_estimated[pair] && is_treated;
    }
    if (!has_any)
        return FAIL(
            &fit->error, FEREG_BAD_DATA,
            "the untreated rows identify the untreated outcome of no treated row; leave out the effect, "
            "slope or regressor that only treated rows could estimate");
    TRY(list_averages(work, is_estimated, NAN, &task->listed));
    for (int32_t pair = 0; pair < work->pairs.range; pair++)
        if (is_estimated[pair] && is_lead(work, pair))
            task->batch.leads = (int)larger(task->batch.leads, task->listed.of_pair[pair] + 1);
    if (task->batch.leads < work->asked->leads)
        ADD_NOTE(&fit->work, FEREG_NOTE, "only %d of the %d leads %s rows", task->batch.leads,
                 work->asked->leads, task->batch.leads == 1 ? "has" : "have");
    return FEREG_OK;
}

static void fill_averages(const void *state, int64_t first, int64_t count, int32_t *out) {
    const average_list *listed = state;
    for (int64_t i = 0; i < count; i++)
        out[i] = listed->of_pair[first + i] < 0 ? listed->count : listed->of_pair[first + i];
}

static void label_rows(imputation *task) {
    staggered_fit *work = task->work;
    const code_source of_pair = {fill_averages, &task->listed, task->listed.count + 1};
    task->averages =
        (device_factor){gathered(&work->arrays, upload_codes(&work->arrays, &of_pair, work->pairs.range),
                                 work->pairs.of_row, work->rows),
                        of_pair.range};
    task->batch.average = task->averages.of_row;
    task->weights = totals_of(task, (doubles){0});
}

/* ---- alpha and kappa ---- */

static fereg_status solve_some(const imputation *task, int first, int count) {
    const extended_effects *effects = &task->fitted->effects;
    model_column columns[BLOCK_COLUMNS];
    for (int j = 0, k = first; j < count; j++, k++) {
        const row_group rows = {task->averages.of_row, k, task->fitted->weights, CELL(task->weights, k, 0)};
        columns[j] = (model_column){pose_group(effects, rows, task->options.precision,
                                               doubles_from(task->batch.on_terms, k * effects->parameters)),
                                    .name = task->listed.table[k].term};
    }
    TRY(demean_untreated(task->fitted, columns, count, &task->options));
    for (int j = 0; j < count; j++) {
        prepared_drop(effects->fork, columns[j].values);
        finish_group(effects, doubles_from(task->batch.on_terms, (first + j) * effects->parameters));
    }
    return FEREG_OK;
}

static fereg_status solve_for_alpha(imputation *task) {
    staggered_fit *work = task->work;
    const int count = task->listed.count;
    const int width = work->arrays.on->calls.device == FEREG_DEVICE_CPU ? CPU_BLOCK_COLUMNS : BLOCK_COLUMNS;
    task->batch.on_terms = zero_doubles(&work->arrays, count * task->batch.parameters);
    for (int first = 0; task->batch.parameters > 0 && first < count; first += width)
        TRY(solve_some(task, first, (int)smaller(width, count - first)));
    return FEREG_OK;
}

static void solve_for_kappa(imputation *task) {
    const untreated_fit *fitted = task->fitted;
    algebra *memory = &task->work->fit->scratch;
    const matrix sums = zero_matrix(memory, task->listed.count, fitted->regressor_count);
    for (int j = 0; j < sums.columns; j++)
        add_multiple(column_of(sums, j), 1,
                     totals_of(task, doubles_from(fitted->regressors, j * fitted->stride)));
    task->batch.on_regressors =
        upload_matrix(&task->work->arrays, product(memory, sums, fitted->inverse_products));
}

/* ---- Sums over the rows ---- */

/* Sums the products of w r for the leads, over the given weights, or those of all the scores, by cluster. */
static fereg_status sum_products(const imputation *task, bool of_scores, matrix *products) {
    staggered_fit *work = task->work;
    const device_factor clusters = of_scores ? work->clusters : (device_factor){0};
    const bool divides =
        !of_scores || (work->fit->request.problem->weights_are_counts && !clusters.of_row.at);
    imputed_batch batch = task->batch;
    batch.count = of_scores ? task->listed.count : batch.leads;
    batch.stride = smaller(task->fitted->stride,
                           larger(BATCH_VALUES / batch.count / THREAD_TILE * THREAD_TILE, LEAST_BATCH_ROWS));
    batch.out = new_doubles(&work->arrays, batch.count * batch.stride);
    const influence_sum sum = begin_influences(work, batch.count, clusters.range);
    for (; batch.first < work->rows; batch.first += batch.stride) {
        const int64_t rows = smaller(batch.stride, work->rows - batch.first);
        engine_run(work->arrays.on, STEP_form_contrasts, &batch, rows, 1);
        if (of_scores)
            engine_run(work->arrays.on, STEP_form_scores, &batch, rows, 1);
        add_influences(&sum,
                       &(influence_batch){rows,
                                          batch.out,
                                          batch.stride,
                                          {clusters.of_row.at ? clusters.of_row.at + batch.first : NULL},
                                          divides ? doubles_from(work->weights, batch.first) : (doubles){0}});
    }
    release_array(&work->arrays, batch.out.at);
    return end_influences(work, &sum, products);
}

/* A row's squared weight is its share in the variance of the mean, unless it stands for that many rows. */
static fereg_status find_pair_means(imputation *task) {
    staggered_fit *work = task->work;
    const doubles none = {0}, weights = task->fitted->weights;
    const bool are_counts = work->fit->request.problem->weights_are_counts;
    const doubles once = are_counts ? weights : none, twice = are_counts ? none : weights;
    const matrix means = sums_by(work, work->pairs, task->fitted->residuals, once, twice),
                 totals = sums_by(work, work->pairs, none, once, twice);
    TRY(check_memory(&work->fit->work));
    for (int32_t pair = 0; pair < work->pairs.range; pair++) {
        const bool has_mean = is_treated_pair(work->design, pair) && CELL(totals, pair, 0) > 0;
        CELL(means, pair, 0) = has_mean ? CELL(means, pair, 0) / CELL(totals, pair, 0) : 0;
    }
    task->batch.pair_means = upload_matrix(&work->arrays, means);
    return FEREG_OK;
}

/* ---- The map from the totals to the estimates ---- */

static fereg_status fail_on_lead(const imputation *task, column_list kept) {
    int lead = 0;
    while (lead < kept.count && kept.at[lead] == lead)
        lead++;
    return FAIL(
        &task->work->fit->error, FEREG_BAD_DATA,
        "the lead %.200s is collinear with the effects, the regressors and the earlier leads; ask for "
        "fewer leads, so that some untreated periods are left to compare them with",
        task->listed.table[lead].term);
}

static fereg_status map_leads(const imputation *task, matrix map) {
    model_fit *fit = task->work->fit;
    algebra *memory = &fit->scratch;
    const int leads = task->batch.leads;
    matrix products;
    TRY(sum_products(task, false, &products));
    scale_matrix(products, task->fitted->weight_unit);
    const matrix least = zero_matrix(memory, leads, 1), noise = zero_matrix(memory, leads, 1);
    TRY(check_memory(&fit->work));
    add_multiple(least, COLLINEAR_SHARE, block_of(task->weights, 0, 0, leads, 1));
    add_multiple(noise, pow(task->options.tolerance, 2), block_of(task->weights, 0, 0, leads, 1));
    const basis found =
        find_basis(memory, products, all_columns(memory, leads), (rank_rule){least.cells, noise.cells});
    TRY(check_memory(&fit->work));
    if (found.kept.count < leads)
        return fail_on_lead(task, found.kept);
    add_multiple(map, 1, inverse_products(memory, found));
    return FEREG_OK;
}

static void map_averages(const imputation *task, matrix map) {
    const int count = task->listed.count;
    double total = 0;
    for (int k = task->batch.leads; k < count; k++)
        total += CELL(task->weights, k, 0);
    for (int k = task->batch.leads; k < count; k++) {
        CELL(map, k, k) = 1 / CELL(task->weights, k, 0);
        CELL(map, count, k) = 1 / total;
    }
}

static fereg_status report(imputation *task) {
    staggered_fit *work = task->work;
    model_fit *fit = work->fit;
    algebra *memory = &fit->scratch;
    const matrix map = zero_matrix(memory, task->listed.count + 1, task->listed.count);
    TRY(check_memory(&fit->work));
    map_averages(task, map);
    if (task->batch.leads > 0)
        TRY(map_leads(task, map));
    const matrix estimates = product(memory, map, totals_of(task, task->fitted->residuals));
    task->batch.lead_estimates = upload_matrix(&work->arrays, estimates);
    matrix of_scores;
    TRY(find_pair_means(task));
    TRY(sum_products(task, true, &of_scores));
    const double share =
        fmax(ZERO_VARIANCE_SHARE / (double)fit->result.n_obs, pow(task->options.tolerance, 2));
    work->rounding = fmax(work->rounding, share * task->fitted->variance);
    return report_averages(work, &task->listed, estimates, sandwich(memory, map, of_scores));
}

/* A coarser tolerance than that of single precision would hide collinear leads. */
static fereg_status estimate_averages(const untreated_fit *fitted) {
    staggered_fit *work = fitted->work;
    imputation task = {fitted, work, work->fit->request.solving,
                       .batch = {.terms = fitted->effects.terms,
                                 .parameters = fitted->effects.parameters,
                                 .regressors = fitted->regressors,
                                 .column_stride = fitted->stride,
                                 .regressor_count = fitted->regressor_count,
                                 .pair = work->pairs.of_row,
                                 .weights = fitted->weights,
                                 .residuals = fitted->residuals,
                                 .is_treated = fitted->is_treated}};
    task.options.tolerance = fmin(task.options.tolerance, SINGLE_TOLERANCE);
    TRY(choose_averages(&task));
    label_rows(&task);
    TRY(check_memory(&work->fit->work));
    TRY(solve_for_alpha(&task));
    solve_for_kappa(&task);
    return report(&task);
}

/* ---- The method ---- */

static fereg_status estimate(staggered_fit *work) {
    untreated_fit fitted;
    fereg_status status = fit_untreated(work, &fitted);
    if (status == FEREG_OK)
        status = estimate_averages(&fitted);
    prepared_free(fitted.effects.fork);
    return status;
}

static bool is_asked(const model *parsed) {
    return asks_for_estimator(parsed, IMPUTATION_OF_OUTCOMES);
}

static fereg_status check(const model *parsed, fereg_error *error) {
    return check_staggered(parsed, "imputation()", error);
}

static fereg_status run(model_fit *fit) {
    return fit_staggered(fit, estimate);
}

const method IMPUTATION = {ESTIMATOR_STAGE,
                           "imputation()",
                           .is_asked = is_asked,
                           .needs = NEEDS_LINEAR_MODEL | NEEDS_NO_INSTRUMENTS,
                           .brings_covariance = true,
                           .cost = 12,
                           .check = check,
                           .run = run};
