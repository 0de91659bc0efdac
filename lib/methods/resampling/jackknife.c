/* The cluster jackknife, CR3 (MacKinnon, Nielsen and Webb, 2023, Journal of Applied Econometrics 38). With b
 * for the estimates and b_g for those without cluster g, the covariance is
 *
 *     (G - 1) / G times the sum of (b_g - b)(b_g - b)'
 *
 * There are three ways to the refits, and the cheapest that suits the model is taken.
 *
 * - With many clusters, and effects that are nested in them or small, a series gives all b_g - b at once
 *   (solve/cluster_blocks.c). It leaves to the third way the few refits that are singular or nearly so.
 * - With few clusters, in which all effects are nested, leaving one out changes no other's demeaned rows.
 *   So a refit's cross-products are sums over the other clusters.
 * - In any model, a fork of the prepared problem can give the cluster no weight, and demean the columns
 *   again, starting from the full solution. That takes time in proportion to the rows times the clusters. */
#include "methods/method.h"

#include "methods/resampling/clusters.h"

#include <assert.h>
#include <math.h>
#include <stdatomic.h>

/* A coefficient is unidentified if it moves along a lost direction by more than this cosine. */
#define UNIDENTIFIED_COSINE 1e-5

/* A column that lies within one cluster may show this many tolerances of itself outside. */
#define STRAY_TOLERANCES 10

#define OPTION "--jackknife"
#define PHASE "jackknife"

enum { SUMS_PER_TASK = 1024, TASKS_PER_REPORT = 8 };

/* With fewer clusters than these, in all or for each column, the series is slow to converge. */
enum { FEWEST_FOR_SERIES = 16, CLUSTERS_PER_COLUMN = 4 };

/* A refit from sums costs about as much for each column as the series does for this many rows. */
enum { ROWS_PER_REFIT = 64 };

typedef struct {
    const fitted_model *fit;
    column_list columns; /* that a refit has the products of: the kept regressors, and then the outcome */
    matrix residual;     /* the model's, as weights on them */
    matrix coordinates;  /* of the regressors, on the model's basis */
    double *noise;

    matrix changes;            /* a row for each refit: what it does to the outcome's coordinates */
    atomic_bool *unidentified; /* for each reported coefficient */
    atomic_bool has_failed;
    int first;         /* of the clusters that the threads are sharing */
    matrix other_sums; /* if nested: for each product (i, j <= i), a row of its sums without each cluster */
} refits;

/* ---- One refit, on any thread ---- */

/* The model's rule measures a constant against the weight of all rows, of which a refit may have little. */
static rank_rule rule_for_refit(const refits *all, algebra *memory, matrix products) {
    const estimation *work = all->fit->work;
    double stray = STRAY_TOLERANCES * work->request->solving.tolerance;
    double *least = algebra_alloc(memory, products.rows, sizeof *least);
    for (int j = 0; least && j < products.rows; j++) {
        const int column = all->columns.at[j];
        const double within = CELL(products, j, j);
        least[j] =
            fmax(is_constant(work, column) ? COLLINEAR_SHARE * within : least_to_keep(work, column, within),
                 fmin(stray * stray, COLLINEAR_SHARE) * CELL(work->products, column, column));
    }
    return (rank_rule){least, all->noise};
}

/* What is left of a lost column is zero in the refit's rows, so the coefficients may move freely along it. */
static void mark_unidentified(refits *all, algebra *memory, const basis *spanned, int lost) {
    int count = all->coordinates.rows;
    matrix picks = zero_matrix(memory, count + 1, 1), map = all->fit->listed.map;
    if (picks.cells)
        CELL(picks, lost, 0) = 1;
    matrix direction =
        product(memory, all->coordinates, block_of(residual_weights(memory, spanned, picks), 0, 0, count, 1));
    matrix moves = product(memory, map, direction);
    double limit = UNIDENTIFIED_COSINE * sqrt(sum_of_squares(direction));
    for (int i = 0; i < moves.rows; i++)
        if (fabs(CELL(moves, i, 0)) > limit * sqrt(sum_of_squares(row_of(map, i))))
            all->unidentified[i] = true;
}

/* The change in the coefficients is the fit of the model's residual, in the refit's rows. */
static void refit(refits *all, algebra *memory, matrix products, int place) {
    int count = all->coordinates.rows;
    basis spanned =
        find_basis(memory, products, all_columns(memory, count), rule_for_refit(all, memory, products));
    matrix change = copy_of(memory, all->residual);
    add_multiple(change, -1, residual_weights(memory, &spanned, all->residual));
    add_multiple(row_of(all->changes, place), 1,
                 transposed(memory, product(memory, all->coordinates, block_of(change, 0, 0, count, 1))));
    for (int j = 0, next = 0; !memory->failed && j < count; j++) {
        if (next < spanned.kept.count && spanned.kept.at[next] == j)
            next++;
        else
            mark_unidentified(all, memory, &spanned, j);
    }
}

/* ---- Nested effects ---- */

/* Taking a cluster's sum from the total would lose the others' digits beside a huge one. */
static void sum_the_others(matrix sums, matrix later) {
    for (int i = 0; i < sums.rows; i++) {
        for (int g = sums.columns - 1; g > 0; g--)
            CELL(later, 0, g - 1) = CELL(later, 0, g) + CELL(sums, i, g);
        double earlier = 0;
        for (int g = 0; g < sums.columns; g++) {
            double own = CELL(sums, i, g);
            CELL(sums, i, g) = earlier + CELL(later, 0, g);
            earlier += own;
        }
    }
}

static fereg_status sum_products(refits *all) {
    const estimation *work = all->fit->work;
    int size = all->columns.count, clusters = all->changes.rows;
    within_column **columns = values_of(work, all->columns);
    matrix later = zero_matrix(work->scratch, 1, clusters);
    all->other_sums = zero_matrix(work->scratch, size * (size + 1) / 2, clusters);
    TRY(check_memory(work));
    for (int i = 0; i < size; i++) {
        TRY(report_fraction(work, PHASE, 0.5 * i * i / size / size));
        within_column *in_double;
        double squares;
        fereg_status status = prepared_combine(work->request->prepared, &columns[i], &(double){1}, 1,
                                               &in_double, &squares, work->error);
        if (status == FEREG_OK)
            status = sum_by_cluster(work, columns, in_double,
                                    block_of(all->other_sums, i * (i + 1) / 2, 0, i + 1, clusters));
        prepared_drop(work->request->prepared, in_double);
        TRY(status);
    }
    sum_the_others(all->other_sums, later);
    return FEREG_OK;
}

static void refit_from_sums(void *state, int64_t begin, int64_t end, int thread) {
    (void)thread;
    refits *all = state;
    algebra memory = {0};
    for (int cluster = all->first + (int)begin; cluster < all->first + end; cluster++) {
        matrix products = zero_matrix(&memory, all->columns.count, all->columns.count);
        for (int i = 0, pair = 0; i < products.rows; i++)
            for (int j = 0; j <= i; j++)
                CELL(products, i, j) = CELL(products, j, i) = CELL(all->other_sums, pair++, cluster);
        refit(all, &memory, products, cluster);
        algebra_release(&memory, NULL);
    }
    if (memory.failed)
        all->has_failed = true;
}

static fereg_status refit_nested(refits *all) {
    const estimation *work = all->fit->work;
    const int64_t clusters = all->fit->rule.groups, size = all->columns.count;
    TRY(check_room(work, (double)(clusters * size) * (double)(16 + 4 * size), OPTION,
                   "absorb dummies as effects, or leave the option out"));
    all->changes = zero_matrix(work->scratch, (int)clusters, all->coordinates.rows);
    TRY(sum_products(all));
    const int64_t grain = 1 + SUMS_PER_TASK / all->other_sums.rows;
    const int64_t together = grain * TASKS_PER_REPORT * pool_threads(work->request->pool);
    for (int64_t first = 0; first < clusters; first += together) {
        TRY(report_fraction(work, PHASE, 0.5 + 0.5 * (double)first / (double)clusters));
        all->first = (int)first;
        parallel_for(work->request->pool, smaller(together, clusters - first), grain, refit_from_sums, all);
    }
    work->scratch->failed |= all->has_failed;
    return FEREG_OK;
}

/* ---- Any effects ---- */

static fereg_status refit_in_fork(refits *all, prepared_problem *fork, int place) {
    const estimation *work = all->fit->work;
    const estimate_request *request = work->request;
    int size = all->columns.count;
    within_column **copies = values_of(work, all->columns);
    matrix products = zero_matrix(work->scratch, size, size);
    TRY(check_memory(work));
    for (int j = 0; j < size; j++)
        TRY(prepared_copy(fork, request->prepared, copies[j], &copies[j], work->error));
    TRY(demean_again(work, OPTION, fork, copies, size, request->solving.precision));
    TRY(prepared_cross_products(fork, copies, size, products.cells, work->error));
    refit(all, work->scratch, products, place);
    return FEREG_OK;
}

static fereg_status refit_masked(refits *all, scope *arrays, column_list clusters) {
    const estimation *work = all->fit->work;
    prepared_problem *prepared = work->request->prepared;
    const int64_t rows = prepared_facts(prepared)->rows;
    const doubles weights = prepared_given_weights(arrays, prepared), masked = new_doubles(arrays, rows);
    all->changes = zero_matrix(work->scratch, clusters.count, all->coordinates.rows);
    TRY(check_memory(work));
    const struct algebra_block *mark = work->scratch->newest;
    for (int i = 0; i < clusters.count; i++) {
        TRY(report_fraction(work, PHASE, (double)i / clusters.count));
        RUN(arrays->on, leave_out_cluster, rows, weights, prepared_clusters(prepared, 0).of_row,
            clusters.at[i], masked);
        prepared_problem *fork;
        TRY(prepared_fork(prepared, masked, &fork, work->error));
        fereg_status status = refit_in_fork(all, fork, i);
        prepared_free(fork);
        TRY(status);
        algebra_release(work->scratch, mark);
    }
    return FEREG_OK;
}

/* ---- All of them ---- */

/* Writes the sum over the clusters that the series serves, and lists the others. */
static fereg_status sum_by_series(const fitted_model *fit, effect_roles roles, matrix sum,
                                  column_list *left) {
    const estimation *work = fit->work;
    TRY(report_fraction(work, PHASE, 0));
    cluster_blocks blocks = {.memory = {prepared_engine(work->request->prepared)}};
    const fereg_status status = open_blocks(fit, roles, &blocks);
    if (status == FEREG_OK) {
        const ints found = sum_changes_without_clusters(&blocks.memory, &blocks, sum.cells, &left->count);
        *left = all_columns(work->scratch, left->count);
        engine_download(blocks.memory.on, left->at, found.at, (size_t)left->count * sizeof *left->at);
    }
    release_scope(&blocks.memory);
    TRY(status);
    return engine_check(blocks.memory.on, work->error);
}

static bool suits_series(const refits *all, effect_roles roles) {
    const int64_t clusters = all->fit->rule.groups, size = all->columns.count;
    if (roles.small)
        return clusters >= FEWEST_FOR_SERIES && !roles.holds_nested && are_small(all->fit->work, roles);
    return clusters >= larger(FEWEST_FOR_SERIES, CLUSTERS_PER_COLUMN * size) &&
           clusters * size * ROWS_PER_REFIT > prepared_facts(all->fit->work->request->prepared)->rows;
}

/* Each cluster's change becomes a row of `all->changes`, or else its outer product is added to `sum`. */
static fereg_status make_refits(refits *all, scope *arrays, matrix sum) {
    const estimation *work = all->fit->work;
    const effect_roles roles = prepared_effect_roles(work->request->prepared);
    if (suits_series(all, roles)) {
        column_list left = {0};
        TRY(sum_by_series(all->fit, roles, sum, &left));
        return refit_masked(all, arrays, left);
    }
    return roles.small ? refit_masked(all, arrays, all_columns(work->scratch, (int)all->fit->rule.groups))
                       : refit_nested(all);
}

static fereg_status begin_refits(const fitted_model *fit, refits *all) {
    estimation *work = fit->work;
    algebra *memory = work->scratch;
    column_list kept = fit->solved.regressors.kept;
    all->fit = fit;
    all->columns = all_columns(memory, kept.count + 1);
    all->noise = algebra_alloc(memory, kept.count + 1, sizeof *all->noise);
    all->residual = zero_matrix(memory, kept.count + 1, 1);
    all->coordinates = picked_columns(memory, fit->solved.regressors.coordinates, kept);
    all->unidentified = algebra_alloc(memory, fit->listed.count, sizeof *all->unidentified);
    TRY(check_memory(work));
    for (int j = 0; j <= kept.count; j++) {
        int column = all->columns.at[j] = j < kept.count ? kept.at[j] : work->outcome;
        all->noise[j] = work->collinearity.noise[column];
        CELL(all->residual, j, 0) = CELL(fit->solved.residual, column, 0);
    }
    return FEREG_OK;
}

static void warn_of_unidentified(fitted_model *fit, const refits *all) {
    int count = 0, first = 0;
    for (int i = fit->listed.count - 1; i >= 0; i--) {
        fit->listed.lacks_error[i] = all->unidentified[i];
        count += fit->listed.lacks_error[i];
        first = fit->listed.lacks_error[i] ? i : first;
    }
    if (count == 1)
        ADD_NOTE(fit->work, FEREG_WARNING,
                 "%s has no jackknife error: without one of the clusters it cannot be estimated",
                 fit->listed.table[first].term);
    else if (count > 1)
        ADD_NOTE(
            fit->work, FEREG_WARNING,
            "%s and %d more have no jackknife error: without one of the clusters they cannot be estimated",
            fit->listed.table[first].term, count - 1);
}

/* Also marks and names the coefficients that some refit cannot identify. */
static fereg_status jackknife(model_fit *whole) {
    fitted_model *fit = &whole->model;
    fit->rule.type = FEREG_VCOV_JACKKNIFE;
    estimation *work = fit->work;
    assert(fit->rule.ways == 1 && fit->solved.exogenous_count == fit->solved.regressors.kept.count);
    const int kept = fit->solved.regressors.kept.count;
    fit->covariance = zero_matrix(work->scratch, kept, kept);
    refits all = {0};
    TRY(begin_refits(fit, &all));
    if (fit->listed.count > 0) {
        scope arrays = {prepared_engine(work->request->prepared)};
        fereg_status status = make_refits(&all, &arrays, fit->covariance);
        release_scope(&arrays);
        TRY(status);
    }
    add_product(work->scratch, transposed(work->scratch, all.changes), all.changes, fit->covariance);
    scale_matrix(fit->covariance, 1 - 1 / (double)fit->rule.groups);
    warn_of_unidentified(fit, &all);
    return check_memory(work);
}

static const option_row OPTIONS[] = {
    {"jackknife", NULL, "leave out one cluster at a time (CR3)", set_flag, BY_NAME}, {0}};

const method JACKKNIFE = {COVARIANCE_STAGE, "--jackknife", OPTIONS,
                          .needs = NEEDS_ONE_WAY_CLUSTERS | NEEDS_LINEAR_MODEL | NEEDS_NO_INSTRUMENTS,
                          .run = jackknife};
