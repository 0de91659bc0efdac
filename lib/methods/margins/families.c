/* With the mean mu(eta), a row's margin m is mu'(eta) times the derivative of eta, or a difference of two
 * means. The margin is the sum of w m over that of w, in which separated rows count with an m of 0.
 *
 * Its error is that of the delta method in the model with the effects as dummies, which are never formed. Let
 * a be the derivative of w m in the row's effects. The gradient of the sum in the coefficients is X'a + h,
 * where h is 0 but for the terms that the margin moves. With the working weights W, let q = a / W, and let a
 * tilde mark what the effects leave under W. By the partitioned inverse of the information, the margin's
 * error is the sum of the rows' scores times
 *
 *     u = q - q~ + X~ (X~'W X~)^-1 (h + X~'W q~).
 *
 * So each margin costs one more column to demean. Its iid variance is u'Wu, and for any other, u takes a
 * regressor's place in the middle of the sandwich.
 *
 * The scores add up to zero in each level of an effect. If that lies within a cluster, its noise therefore
 * cancels from the cluster's sum, and intervals would be too short. Each row's score then gains w times its m
 * less the average, which makes the error that of the average in the population of clusters. */
#include "methods/margins/families.h"

#include "methods/demeaning.h"
#include "methods/glm/glm.h"

/* All sums are over rows, and are divided by `total_weight` only at the end. */
typedef struct {
    model_fit *fit;
    family_rows fitted;
    engine *on;
    int64_t rows;
    doubles weights, working_weights;
    double total_weight;
} margin_model;

typedef struct {
    doubles by_row; /* w m */
    doubles q;
    double *h;           /* by column */
    within_column *left; /* q~ */
    within_column *u;
} row_margins;

/* ---- The rows' margins ---- */

typedef struct {
    loaded_term *terms;
    int count;
} loaded_terms;

static loaded_terms load_terms(term_cursor cursor, scope *owner, double multiple, doubles predictor) {
    model_fit *fit = cursor.fit;
    loaded_terms all = {algebra_alloc(&fit->scratch, fit->request.column_count + 1, sizeof(loaded_term)), 0};
    while (all.terms && load_next_term(&cursor, owner, &all.terms[all.count]))
        add_to_predictor(fit, &all.terms[all.count++], multiple, predictor);
    return all;
}

static void sum_terms(const model_fit *fit, loaded_terms all, doubles weights, double multiple,
                      double *sums) {
    for (int i = 0; i < all.count; i++)
        sum_columns(fit, &all.terms[i], weights, multiple, sums);
}

/* `rest` is the linear predictor without the terms that read a column that is set. */
static void add_point(const margin_model *of, const margin_request *asked, int point, doubles rest,
                      row_margins *sums) {
    const setting_list *settings = &asked->points[point];
    scope scratch = {of->on};
    const doubles eta = copy_doubles(&scratch, rest, of->rows),
                  slope = is_derivative(asked) ? zero_doubles(&scratch, of->rows) : (doubles){0};
    const loaded_terms set =
        load_terms((term_cursor){of->fit, settings, .read = *settings}, &scratch, 1, eta);
    const loaded_terms slopes =
        is_derivative(asked)
            ? load_terms((term_cursor){of->fit, settings, .along = &asked->column}, &scratch, 1, slope)
            : (loaded_terms){0};
    RUN(of->on, add_to_margin, of->rows, of->fit->result.family, of->weights, eta, slope, point == 0 ? 1 : -1,
        sums->by_row, sums->q);
    sum_terms(of->fit, set, eta, 1, sums->h);
    sum_terms(of->fit, slopes, slope, 1, sums->h);
    release_scope(&scratch);
}

static fereg_status find_row_margins(const margin_model *of, const margin_request *asked, scope *owner,
                                     row_margins *sums) {
    model_fit *fit = of->fit;
    sums->by_row = zero_doubles(owner, of->rows);
    sums->q = zero_doubles(owner, of->rows);
    sums->h = algebra_alloc(&fit->scratch, fit->request.column_count, sizeof *sums->h);
    TRY(check_memory(&fit->work));
    scope scratch = {of->on};
    const doubles rest = copy_doubles(&scratch, of->fitted.eta, of->rows);
    const loaded_terms seen =
        load_terms((term_cursor){fit, &(setting_list){0}, .read = *asked->points}, &scratch, -1, rest);
    for (int point = 0; point < asked->point_count; point++)
        add_point(of, asked, point, rest, sums);
    sum_terms(fit, seen, sums->q, -1, sums->h);
    release_scope(&scratch);
    asked->reported->effect.estimate =
        sum_of_products(of->on, sums->by_row, (doubles){0}, of->rows) / of->total_weight;
    TRY(check_margin(fit, asked, sums->h));
    RUN(of->on, divide_by_weight, of->rows, sums->q, of->working_weights);
    return prepared_store_uncentred(fit->request.prepared, sums->q, fit->request.solving.precision,
                                    &sums->left, &fit->error);
}

/* ---- Their errors ---- */

/* Adds X~'W q~ to each h. */
static fereg_status add_through_predictor(model_fit *fit, row_margins *block, int count) {
    const column_list kept = fit->model.solved.regressors.kept;
    model_column *columns = algebra_alloc(&fit->scratch, kept.count + count, sizeof *columns);
    const matrix products = zero_matrix(&fit->scratch, kept.count + count, kept.count + count);
    TRY(check_memory(&fit->work));
    for (int j = 0; j < kept.count; j++)
        columns[j] = fit->columns[kept.at[j]];
    for (int i = 0; i < count; i++)
        columns[kept.count + i] = (model_column){block[i].left, .name = "the gradient of a margin"};
    TRY(demean_columns(fit->request.prepared, columns + kept.count, count, &fit->request.solving,
                       &(fereg_solver_report){0}, &fit->error));
    TRY(multiply_columns(fit->request.prepared, columns, products.rows, products.cells, &fit->error));
    for (int i = 0; i < count; i++)
        for (int j = 0; j < kept.count; j++)
            block[i].h[kept.at[j]] += CELL(products, kept.count + i, j);
    return FEREG_OK;
}

/* Where every parameter is a reported coefficient, so without effects and sunab()'s averages, the model's own
 * covariance serves. Those coefficients are of uncentred columns. */
static void infer_from_covariance(const margin_model *of, row_margins *sums, fereg_coefficient *effect) {
    model_fit *fit = of->fit;
    for (int j = 2; fit->request.listed->has_intercept && j < fit->request.column_count; j++)
        sums->h[j] += shift_of(&fit->work, j) * sums->h[1];
    const matrix gradient = on_coefficients(fit, sums->h);
    scale_matrix(gradient, 1 / of->total_weight);
    infer_function(&fit->model, gradient, effect);
}

static fereg_status form_influence(model_fit *fit, row_margins *sums) {
    const basis *found = &fit->model.solved.regressors;
    const int count = found->kept.count;
    algebra *memory = &fit->scratch;
    const matrix h = {sums->h, 1, fit->request.column_count, fit->request.column_count};
    const matrix of_basis = coefficients_of_basis(&fit->work, found),
                 weights = zero_matrix(memory, 1, count + 1);
    add_multiple(weights, 1,
                 product(memory, product(memory, picked_columns(memory, h, found->kept), of_basis),
                         transposed(memory, of_basis)));
    within_column **columns = algebra_alloc(memory, count + 1, sizeof(within_column *));
    TRY(check_memory(&fit->work));
    for (int j = 0; j < count; j++)
        columns[j] = fit->columns[found->kept.at[j]].values;
    columns[count] = sums->left;
    CELL(weights, 0, count) = -1;
    double squares;
    TRY(prepared_combine(fit->request.prepared, columns, weights.cells, count + 1, &sums->u, &squares,
                         &fit->error));
    prepared_add(fit->request.prepared, sums->u, sums->q);
    return FEREG_OK;
}

/* The scores over the given weights, as a column of the problem that has the separated rows too. */
static fereg_status store_scores(const margin_model *of, const row_margins *sums, double average,
                                 within_column **stored) {
    prepared_problem *weighted = of->fit->request.prepared, *whole = of->fitted.whole;
    const int64_t all_rows = prepared_facts(whole)->rows;
    scope scratch = {of->on};
    const doubles residual = new_doubles(&scratch, all_rows),
                  scores = zero_doubles(&scratch, of->fit->request.problem->rows);
    prepared_read(weighted, sums->u, sums->q);
    prepared_read(weighted, prepared_residual(weighted), residual);
    RUN(of->on, score_margin, of->rows, sums->q, residual, of->working_weights, sums->by_row, of->weights,
        average, prepared_order(weighted), scores);
    RUN(of->on, gather_margin_scores, all_rows, scores, of->fitted.separated, prepared_order(whole), average,
        residual);
    const fereg_status status =
        prepared_store_uncentred(whole, residual, FEREG_DOUBLE, stored, &of->fit->error);
    release_scope(&scratch);
    return status;
}

/* The scores are whole, so the residual that multiplies them is 1. */
static fereg_status sum_population_meat(const margin_model *of, const margin_request *asked,
                                        const row_margins *block, matrix meat) {
    prepared_problem *whole = of->fitted.whole;
    fereg_error *error = &of->fit->error;
    within_column *scores[BLOCK_COLUMNS] = {0}, *ones = NULL;
    double squares;
    fereg_status status = prepared_load(whole, NULL, FEREG_DOUBLE, &ones, error);
    if (status == FEREG_OK)
        status = prepared_set_residual(whole, &ones, &(const double){1}, 1, &squares, error);
    for (int i = 0; status == FEREG_OK && i < meat.rows; i++)
        status = store_scores(of, &block[i], asked[i].reported->effect.estimate, &scores[i]);
    if (status == FEREG_OK)
        status = prepared_meat(whole, scores, meat.rows, 0, meat.cells, error);
    prepared_drop(whole, ones);
    for (int i = 0; i < meat.rows; i++)
        prepared_drop(whole, scores[i]);
    return status;
}

static fereg_status infer_from_scores(const margin_model *of, const margin_request *asked, row_margins *block,
                                      int count) {
    model_fit *fit = of->fit;
    const covariance_rule *rule = &fit->model.rule;
    const matrix iid = zero_matrix(&fit->scratch, count, count),
                 meat = rule->type == FEREG_VCOV_IID ? iid : zero_matrix(&fit->scratch, count, count);
    within_column *influences[BLOCK_COLUMNS];
    for (int i = 0; i < count; i++) {
        TRY(form_influence(fit, &block[i]));
        influences[i] = block[i].u;
    }
    TRY(prepared_cross_products(fit->request.prepared, influences, count, iid.cells, &fit->error));
    if (rule->charges_for_nesting)
        TRY(sum_population_meat(of, asked, block, meat));
    else if (rule->type != FEREG_VCOV_IID)
        TRY(meat_of_columns(&fit->work, rule->lag, influences, meat));
    const double factor = small_sample_factor(rule, fit->model.solved.regressors.kept.count),
                 squared_weight = of->total_weight * of->total_weight;
    for (int i = 0; i < count; i++)
        infer_from_variances(&fit->model, factor * CELL(meat, i, i) / squared_weight,
                             CELL(iid, i, i) / squared_weight, &asked[i].reported->effect);
    return FEREG_OK;
}

/* ---- Blocks of margins ---- */

static fereg_status find_block(const margin_model *of, const margin_request *asked, scope *owner,
                               row_margins *block, int count) {
    for (int i = 0; i < count; i++)
        TRY(find_row_margins(of, &asked[i], owner, &block[i]));
    TRY(add_through_predictor(of->fit, block, count));
    if (of->fit->request.problem->effect_count > 0 || of->fit->model.listed.averaging.cells)
        return infer_from_scores(of, asked, block, count);
    for (int i = 0; i < count; i++)
        infer_from_covariance(of, &block[i], &asked[i].reported->effect);
    return FEREG_OK;
}

static fereg_status find_and_free_block(const margin_model *of, const margin_request *asked, int count) {
    const struct algebra_block *mark = of->fit->scratch.newest;
    row_margins block[BLOCK_COLUMNS] = {0};
    scope arrays = {of->on};
    const fereg_status status = find_block(of, asked, &arrays, block, count);
    for (int i = 0; i < count; i++) {
        prepared_drop(of->fit->request.prepared, block[i].left);
        prepared_drop(of->fit->request.prepared, block[i].u);
    }
    release_scope(&arrays);
    algebra_release(&of->fit->scratch, mark);
    return status;
}

static double weight_of_separated(family_rows fitted) {
    if (!fitted.separated.at)
        return 0;
    const int64_t rows = prepared_facts(fitted.whole)->rows;
    scope scratch = {prepared_engine(fitted.whole)};
    const doubles marks = new_doubles(&scratch, rows);
    RUN(scratch.on, mark_separated, rows, fitted.separated, prepared_order(fitted.whole), marks);
    const double sum =
        sum_of_products(scratch.on, marks, prepared_given_weights(&scratch, fitted.whole), rows);
    release_scope(&scratch);
    return sum;
}

fereg_status find_family_margins(model_fit *fit, const margin_request *asked, int count) {
    enum { ARRAYS_OF_A_MARGIN = 8 }; /* with the solver's */
    const family_rows fitted = rows_of_family(fit);
    const sample_facts *facts = prepared_facts(fit->used);
    scope arrays = {prepared_engine(fit->used)};
    const margin_model of = {fit,
                             fitted,
                             arrays.on,
                             facts->rows,
                             prepared_given_weights(&arrays, fit->used),
                             prepared_weights(&arrays, fit->request.prepared),
                             facts->weight_sum + weight_of_separated(fitted)};
    const int width =
        count == 1 ? 1
                   : (int)smaller(BLOCK_COLUMNS,
                                  larger(prepared_room_for_columns(fit->used) / ARRAYS_OF_A_MARGIN, 1));
    fereg_status status = FEREG_OK;
    for (int first = 0; status == FEREG_OK && first < count; first += width)
        status = find_and_free_block(&of, asked + first, (int)smaller(width, count - first));
    release_scope(&arrays);
    return status;
}
