/* Where the effects are nested in the clusters or small, a_g' M u_h is a_g'u_h less the product of the two
 * vectors' coordinates on the basis of solve/cluster_blocks.h. With A_g and U_h for those, cluster g's score
 * is
 *
 *     v_g a_g'u_g  -  A_g' (the sum of v_h U_h)
 *
 * so a draw costs the number of clusters times the rank of that basis. For few clusters it is cheaper to form
 * the whole matrix first. Other effects are removed by the solver, from each cluster's part of the influence
 * or else from each draw, whichever are fewer. */
#include "methods/resampling/responses.h"

#include <stdatomic.h>

#define OPTION "--bootstrap"

enum { WEIGHTS_PER_TASK = 1 << 15, MATRIX_DRAWS_PER_TASK = 128, TASKS_PER_REPORT = 256 };

/* Up to the first number, a matrix is cheap whatever the rank, and beyond it no draw's weights are all equal.
 * Two matrices of the second order take 270 MB. */
enum { FEW_CLUSTERS = 64, MOST_CLUSTERS_IN_MATRIX = 4096 };

/* Demeaning a draw costs about as much for each row as this many coordinates do. */
enum { COORDINATES_PER_ROW = 100 };

/* Whole warps, but no power of two, at which the rows of the sums would compete for the lines of a cache. */
enum { DRAWS_TOGETHER = 33 * 32 };

/* ---- The choice of a method ---- */

static double bytes_of_coordinates(const fitted_model *fit, int64_t rank) {
    return 2.0 * PARTS * sizeof(double) * (double)(fit->rule.groups * rank);
}

static bool can_hold_coordinates(const fitted_model *fit, int64_t rank) {
    const prepared_problem *prepared = fit->work->request->prepared;
    return fit->rule.groups * rank <= COORDINATES_PER_ROW * prepared_facts(prepared)->rows &&
           2 * bytes_of_coordinates(fit, rank) < (double)arena_room(prepared_engine(prepared));
}

static response_method choose_method(const responses *planned, int rank) {
    const int64_t other_way = planned->needs_solves ? (int64_t)PARTS * planned->plan->count
                                                    : larger((int64_t)PARTS * rank, FEW_CLUSTERS);
    if (planned->fit->rule.groups <= smaller(other_way, MOST_CLUSTERS_IN_MATRIX))
        return BY_MATRIX;
    return planned->needs_solves ? BY_SOLVING : BY_LOW_RANK;
}

static fereg_status check_size(const responses *planned) {
    const fitted_model *fit = planned->fit;
    const int64_t width = planned->on_device.rank + (planned->method == BY_MATRIX ? fit->rule.groups : 0);
    const double per_draw = 5 * DRAW_SUMS * sizeof(double); /* with its statistic and that one's roots */
    return check_room(fit->work, 2 * bytes_of_coordinates(fit, width) + per_draw * planned->plan->count,
                      OPTION, "take fewer --draws, or absorb dummies as effects");
}

fereg_status open_responses(responses *made, const fitted_model *fit, const draw_plan *plan,
                            int coefficients) {
    prepared_problem *prepared = fit->work->request->prepared;
    const scope empty = {prepared_engine(prepared)};
    *made = (responses){fit, plan, coefficients, .blocks.memory = empty, .memory = empty};
    const int kept = fit->solved.regressors.kept.count;
    if (kept == 0)
        return FEREG_OK;
    effect_roles roles = prepared_effect_roles(prepared);
    made->needs_solves =
        roles.small && !(are_small(fit->work, roles) && can_hold_coordinates(fit, roles.size));
    if (made->needs_solves)
        roles = (effect_roles){0};
    low_rank_draws *draws = &made->on_device;
    *draws = (low_rank_draws){fit->rule.groups, kept + (int)roles.size, .weights = plan->generator};
    made->method = choose_method(made, draws->rank);
    TRY(check_size(made));
    TRY(open_blocks(fit, roles, ROOT_OF_INVERSE, &made->blocks));
    scope *lasting = &made->blocks.memory;
    made->parts[RESIDUAL_PART].column = prepared_residual(prepared);
    draws->coordinates[RESIDUAL_PART] =
        coordinates_by_cluster(lasting, &made->blocks, made->parts[RESIDUAL_PART].column, DRAW_TILE);
    if (plan->values)
        draws->values = upload_array(lasting, (const double *)plan->values, plan->clusters);
    return engine_check(lasting->on, fit->work->error);
}

void close_responses(responses *known) {
    release_scope(&known->blocks.memory);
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
        scope scratch = {known->memory.on};
        RUN(scratch.on, scale_by_cluster, prepared_facts(prepared)->rows, values,
            upload_array(&scratch, &CELL(job->weights, first + j, 0), job->weights.columns),
            prepared_clusters(prepared, 0).of_row, scaled);
        release_scope(&scratch);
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

/* ---- Scores, through the basis ---- */

static void remove_basis(const responses *known, algebra *memory, matrix coordinates, matrix scores) {
    scale_matrix(coordinates, -1);
    add_product(memory, coordinates, known->influence_on_basis, scores);
}

/* M is symmetric, so demeaning each a_g serves both parts. */
static fereg_status make_matrices(responses *made) {
    const estimation *work = made->fit->work;
    algebra *memory = work->scratch;
    int clusters = (int)made->fit->rule.groups;
    demeaning job = {&made->parts[INFLUENCE_PART],
                     made->parts,
                     PARTS,
                     scaled_identity(memory, clusters, 1),
                     {zero_matrix(memory, clusters, clusters), zero_matrix(memory, clusters, clusters)}};
    TRY(check_memory(work));
    if (made->needs_solves)
        TRY(demean_weighted(made, &job));
    for (int i = 0; i < PARTS; i++) {
        response_part *part = &made->parts[i];
        for (int g = 0; !made->needs_solves && g < clusters; g++)
            CELL(job.sums[i], g, g) = CELL(part->on_influence, 0, g);
        part->scores = transposed(memory, job.sums[i]);
        remove_basis(made, memory, copy_of(memory, part->on_basis), part->scores);
    }
    return check_memory(work);
}

/* ---- One coefficient ---- */

static matrix fetched(const responses *known, doubles rows, int count) {
    const matrix found = zero_matrix(known->fit->work->scratch, count, (int)known->on_device.clusters);
    engine_download(known->memory.on, found.cells, rows.at,
                    (size_t)found.rows * (size_t)found.columns * sizeof(double));
    return found;
}

/* The intercept comes first, so the first vector of the basis is a multiple of it. */
static fereg_status fetch_parts(responses *made) {
    const fitted_model *fit = made->fit;
    algebra *memory = fit->work->scratch;
    for (int i = 0; i < PARTS; i++) {
        response_part *part = &made->parts[i];
        const matrix coordinates = fetched(made, made->on_device.coordinates[i], made->on_device.rank);
        part->on_influence = fetched(made, made->on_device.on_influence[i], 1);
        part->on_basis = transposed(memory, coordinates);
        if (has_intercept(fit->work, &fit->solved)) {
            part->on_constant = copy_of(memory, row_of(coordinates, 0));
            scale_matrix(part->on_constant, 1 / CELL(fit->solved.regressors.recipe, 0, 0));
        }
        if (i == INFLUENCE_PART)
            made->influence_on_basis = coordinates;
    }
    TRY(check_memory(fit->work));
    return made->method == BY_MATRIX ? make_matrices(made) : FEREG_OK;
}

fereg_status find_responses(responses *made, matrix direction, double *sample_error) {
    const estimation *work = made->fit->work;
    const regressor_basis *kept = &made->blocks.regressors;
    const matrix weights = product(work->scratch, direction, made->fit->solved.regressors.recipe);
    TRY(check_memory(work));
    double squares;
    within_column **influence = &made->parts[INFLUENCE_PART].column;
    TRY(prepared_combine(work->request->prepared, kept->columns, weights.cells, kept->count, influence,
                         &squares, work->error));
    low_rank_draws *draws = &made->on_device;
    engine *on = made->memory.on;
    draws->coordinates[INFLUENCE_PART] =
        coordinates_by_cluster(&made->memory, &made->blocks, *influence, DRAW_TILE);
    const doubles along = upload_array(&made->memory, direction.cells, direction.columns);
    for (int part = 0; part < PARTS; part++) {
        draws->on_influence[part] = zero_doubles(&made->memory, draws->clusters);
        RUN(on, combine_rows, draws->clusters, along, 0, 1, draws->coordinates[part], direction.columns,
            draws->on_influence[part], draws->clusters);
    }
    const doubles scores = draws->on_influence[RESIDUAL_PART];
    *sample_error = sqrt(sum_of_products(on, scores, scores, draws->clusters));
    if (made->method == BY_LOW_RANK) {
        draws->tiles = zero_doubles(&made->memory,
                                    divide_up(draws->rank, DRAW_TILE) * draws->clusters * PARTS * DRAW_TILE);
        engine_run(on, STEP_tile_coordinates, draws, draws->clusters, draws->rank);
    } else {
        TRY(fetch_parts(made));
    }
    return engine_check(on, work->error);
}

void drop_responses(responses *known) {
    prepared_drop(known->fit->work->request->prepared, known->parts[INFLUENCE_PART].column);
    known->parts[INFLUENCE_PART].column = NULL;
    release_scope(&known->memory);
}

/* ---- Its draws, on the back end ---- */

static fereg_status sum_on_device(const responses *known, int first, matrix sums) {
    scope scratch = {known->memory.on};
    low_rank_draws draws = known->on_device;
    draws.first = first;
    draws.count = sums.rows;
    const int64_t ranges = divide_up(draws.clusters, CLUSTERS_PER_ITEM);
    const int64_t weighted = (int64_t)draws.rank * PARTS * draws.count,
                  summed = (int64_t)DRAW_SUMS * draws.count;
    draws.weighted = new_accumulator(&scratch, weighted, weighted * ranges);
    draws.sums = new_accumulator(&scratch, summed, summed * ranges);
    engine_run(scratch.on, STEP_weigh_coordinates, &draws, ranges * divide_up(draws.rank, DRAW_TILE),
               draws.count);
    fold_accumulator(scratch.on, draws.weighted, weighted);
    engine_run(scratch.on, STEP_sum_drawn_scores, &draws, ranges, draws.count);
    engine_download(scratch.on, sums.cells, fold_accumulator(scratch.on, draws.sums, summed).at,
                    (size_t)summed * sizeof(double));
    release_scope(&scratch);
    return engine_check(scratch.on, known->fit->work->error);
}

/* ---- Its draws, on the host ---- */

typedef struct {
    const responses *known;
    matrix sums;
    int first; /* of the draws that the threads are sharing */
    atomic_bool has_failed;
} draw_job;

/* Fills a zeroed row of scores for each row of weights. With BY_MATRIX it cannot fail but through `memory`,
 * and may run on any thread. */
static fereg_status find_scores(const responses *known, algebra *memory, const response_part *part,
                                matrix weights, matrix scores) {
    if (known->method == BY_MATRIX) {
        add_product(memory, weights, part->scores, scores);
        return FEREG_OK;
    }
    TRY(demean_weighted(known, &(demeaning){part, &known->parts[INFLUENCE_PART], 1, weights, {scores}}));
    remove_basis(known, memory, product(memory, weights, part->on_basis), scores);
    return FEREG_OK;
}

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

static void sum_one_draw(const response_part *parts, matrix weights, matrix of_e, matrix of_a, double *sums) {
    if (are_all_equal(weights))
        return;
    for (int part = 0; part < PARTS; part++)
        sums[part] = dot(weights, parts[part].on_influence);
    sums[FIRST_SCORE_PRODUCT] = dot(of_e, of_e);
    sums[FIRST_SCORE_PRODUCT + 1] = dot(of_e, of_a);
    sums[FIRST_SCORE_PRODUCT + 2] = dot(of_a, of_a);
}

static fereg_status sum_on_host(draw_job *job, int first, int count) {
    const responses *known = job->known;
    algebra memory = {0};
    const int clusters = known->plan->clusters;
    matrix weights = zero_matrix(&memory, count, clusters);
    matrix scores[PARTS] = {zero_matrix(&memory, count, clusters), zero_matrix(&memory, count, clusters)};
    fill_draws(known->plan, first, weights);
    fereg_status status = FEREG_OK;
    for (int part = 0; part < PARTS && status == FEREG_OK && !memory.failed; part++)
        status = find_scores(known, &memory, &known->parts[part], weights, scores[part]);
    for (int i = 0; i < count && !memory.failed; i++)
        sum_one_draw(known->parts, row_of(weights, i), row_of(scores[RESIDUAL_PART], i),
                     row_of(scores[INFLUENCE_PART], i), &CELL(job->sums, first + i, 0));
    if (memory.failed)
        job->has_failed = true;
    algebra_release(&memory, NULL);
    return status;
}

static void sum_shared_draws(void *state, int64_t begin, int64_t end, int thread) {
    (void)thread;
    draw_job *job = state;
    sum_on_host(job, job->first + (int)begin, (int)(end - begin));
}

fereg_status sum_draws(const responses *known, matrix sums) {
    const estimation *work = known->fit->work;
    const int64_t grain = larger(divide_up(WEIGHTS_PER_TASK, known->plan->clusters), MATRIX_DRAWS_PER_TASK);
    const int64_t together[] = {
        [BY_MATRIX] = grain * TASKS_PER_REPORT, [BY_LOW_RANK] = DRAWS_TOGETHER, [BY_SOLVING] = BLOCK_COLUMNS};
    const double start = known->method == BY_MATRIX ? 0.5 : 0;
    draw_job job = {known, .sums = sums};
    for (int64_t first = 0; first < sums.rows; first += together[known->method]) {
        TRY(report_share(known, start + (1 - start) * (double)first / sums.rows));
        const int count = (int)smaller(together[known->method], sums.rows - first);
        job.first = (int)first;
        if (known->method == BY_LOW_RANK)
            TRY(sum_on_device(known, job.first, block_of(sums, job.first, 0, count, DRAW_SUMS)));
        else if (known->method == BY_SOLVING)
            TRY(sum_on_host(&job, job.first, count));
        else
            parallel_for(work->request->pool, count, grain, sum_shared_draws, &job);
    }
    work->scratch->failed |= job.has_failed;
    return check_memory(work);
}
