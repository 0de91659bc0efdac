/* Where the effects are nested in the clusters or small, take Q, D and S from solve/cluster_blocks.h. Let U_g
 * hold Q_g'u_g and then D_g'u_g, let A_g be the same for the influence, and let C have the identity and S^-
 * on its diagonal. Cluster g's score is then
 *
 *     v_g a_g'u_g  -  A_g' C (the sum of v_h U_h)
 *
 * U_g has an entry for each regressor and for each level that the cluster's rows have. A draw takes one pass
 * over all those entries for the inner sum, a product with C, and another pass for the scores. For few
 * clusters it is cheaper to form the whole matrix first. Other effects are removed by the solver, from each
 * cluster's part of the influence or else from each draw, whichever are fewer. */
#include "methods/resampling/responses.h"

#include "solve/device_matrix.h"

#include <stdatomic.h>

#define OPTION "--bootstrap"

enum { WEIGHTS_PER_TASK = 1 << 15, MATRIX_DRAWS_PER_TASK = 128, TASKS_PER_REPORT = 256 };

/* With up to this many clusters the matrix is cheap whatever the rank. With more, no draw has weights that
 * are all equal, so BY_LOW_RANK need not look for those. */
enum { FEW_CLUSTERS = 64 };

/* The two parts' matrices then take 270 MB. */
enum { MOST_CLUSTERS_IN_MATRIX = 4096 };

/* Demeaning a draw costs about as much for each row as this many cells of C do. */
enum { CELLS_PER_ROW = 100 };

/* Whole warps, but no power of two, at which the rows of the sums would compete for the lines of a cache. */
enum { DRAWS_TOGETHER = 33 * 32 };

/* The memory that each entry of the U_g takes, with its copies in the tiles. */
enum { BYTES_PER_ENTRY = 80 };

/* ---- The choice of a method ---- */

/* The tiles of device/steps/bootstrap.h must fit in memory. At worst, each row has a tile to itself. */
static bool suits_low_rank(const fitted_model *fit, effect_roles roles) {
    const prepared_problem *prepared = fit->work->request->prepared;
    const int64_t rows = prepared_facts(prepared)->rows;
    const int64_t tiles = smaller(rows, fit->rule.groups * divide_up(roles.size, TILE_COLUMNS));
    return are_small(fit->work, roles) && roles.size * roles.size <= CELLS_PER_ROW * rows &&
           (size_t)tiles * TILE_SIZE * sizeof(double) < arena_room(prepared_engine(prepared)) / 3;
}

/* A matrix takes a solve for each cluster, and draws take two each. Without solves, each draw's arithmetic
 * decides. */
static response_method choose_method(const responses *planned) {
    const int64_t clusters = planned->plan->clusters, size = planned->blocks.small.size;
    const bool is_cheap =
        planned->needs_solves
            ? clusters <= (int64_t)PARTS * planned->plan->count
            : clusters <= FEW_CLUSTERS ||
                  clusters * clusters <= 2 * count_cluster_sums(&planned->blocks) + size * size;
    if (is_cheap && clusters <= MOST_CLUSTERS_IN_MATRIX)
        return BY_MATRIX;
    return planned->needs_solves ? BY_SOLVING : BY_LOW_RANK;
}

static fereg_status check_size(const responses *planned) {
    const double clusters = planned->plan->clusters, entries = (double)count_cluster_sums(&planned->blocks);
    const double in_matrices =
        planned->method == BY_MATRIX ? clusters * (clusters + (double)planned->blocks.small.size) : 0;
    const double in_draws = (double)DRAW_SUMS * planned->plan->count;
    if (entries > INT32_MAX)
        return FAIL(planned->fit->work->error, FEREG_BAD_DATA,
                    "%s needs the clusters times the regressors to be under 2^31; absorb dummies as effects",
                    OPTION);
    return check_room(planned->fit->work,
                      BYTES_PER_ENTRY * entries + 5 * sizeof(double) * (in_matrices + in_draws), OPTION,
                      "take fewer --draws, or absorb dummies as effects");
}

static matrix fetched(const responses *known, doubles cells, int rows, int columns) {
    return download_matrix(known->fit->work->scratch, known->memory.on,
                           as_device_matrix(cells, rows, columns));
}

/* All parts have their entries in the same places. */
static void list_tiles(scope *owner, low_rank_draws *draws) {
    const sparse_sums *sums = &draws->parts[RESIDUAL_PART];
    const ints places = new_ints(owner, sums->entries);
    RUN(owner->on, place_in_tiles, sums->entries, sums->column, places);
    device_factor tiles =
        cross_factors(owner, (device_factor){places, (int32_t)divide_up(sums->width, TILE_COLUMNS)},
                      (device_factor){sums->cluster, sums->clusters}, sums->entries);
    drop_unused(owner, &tiles, sums->entries);
    draws->tile_count = tiles.range;
    draws->tile_of_entry = tiles.of_row;
    draws->place_of_tile = value_by_level(owner, tiles, places, sums->entries);
    draws->cluster_of_tile = value_by_level(owner, tiles, sums->cluster, sums->entries);
    release_array(owner, places.at);
    draws->tiles = zero_doubles(owner, draws->tile_count * TILE_SIZE);
}

fereg_status open_responses(responses *made, const fitted_model *fit, const draw_plan *plan,
                            int coefficients) {
    prepared_problem *prepared = fit->work->request->prepared;
    const scope empty = {prepared_engine(prepared)};
    *made = (responses){fit,
                        plan,
                        coefficients,
                        .blocks.memory = empty,
                        .memory = empty,
                        .on_device.weights = plan->generator};
    if (fit->solved.regressors.kept.count == 0)
        return FEREG_OK;
    const effect_roles roles = prepared_effect_roles(prepared);
    made->needs_solves = roles.small && !suits_low_rank(fit, roles);
    TRY(open_blocks(fit, made->needs_solves ? (effect_roles){0} : roles, &made->blocks));
    made->method = choose_method(made);
    TRY(check_size(made));
    made->inverse =
        fetched(made, made->blocks.inverse, (int)made->blocks.small.size, (int)made->blocks.small.size);
    scope *lasting = &made->blocks.memory;
    made->parts[RESIDUAL_PART].column = prepared_residual(prepared);
    made->on_device.parts[RESIDUAL_PART] =
        sum_within_clusters(lasting, &made->blocks, prepared_residual(prepared));
    if (made->method == BY_LOW_RANK)
        list_tiles(lasting, &made->on_device);
    if (plan->values)
        made->on_device.values = upload_array(lasting, (const double *)plan->values, plan->clusters);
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
        RUN(scratch.on, gather_doubles, prepared_facts(prepared)->rows,
            upload_array(&scratch, &CELL(job->weights, first + j, 0), job->weights.columns), values, scaled,
            prepared_clusters(prepared, 0).of_row);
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

/* ---- Scores, through the regressors and small effects ---- */

/* Multiplies by C, in place. */
static void solve_small_effects(const responses *known, matrix sums) {
    algebra *memory = known->fit->work->scratch;
    const struct algebra_block *mark = memory->newest;
    const matrix of_effects =
        block_of(sums, known->blocks.regressors.count, 0, known->inverse.rows, sums.columns);
    const matrix given = copy_of(memory, of_effects);
    scale_matrix(of_effects, 0);
    add_product(memory, known->inverse, given, of_effects);
    algebra_release(memory, mark);
}

/* Takes each A_g' C times a row of `sums`, which is overwritten, from that row of the scores. */
static void subtract_fitted(const responses *known, algebra *memory, matrix sums, matrix scores) {
    scale_matrix(sums, -1);
    add_product(memory, sums, known->solved_influence, scores);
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
        subtract_fitted(made, memory, copy_of(memory, part->sums), part->scores);
    }
    return check_memory(work);
}

/* ---- One coefficient ---- */

/* The intercept comes first, so the first vector of the basis is a multiple of it. */
static fereg_status fetch_parts(responses *made) {
    const fitted_model *fit = made->fit;
    algebra *memory = fit->work->scratch;
    for (int i = 0; i < PARTS; i++) {
        response_part *part = &made->parts[i];
        const sparse_sums *sums = &made->on_device.parts[i];
        const doubles expanded = zero_doubles(&made->memory, (int64_t)sums->clusters * sums->width);
        RUN(made->memory.on, expand_sums, sums->entries, *sums, expanded);
        part->sums = fetched(made, expanded, sums->clusters, sums->width);
        release_array(&made->memory, expanded.at);
        part->on_influence = fetched(made, made->on_device.on_influence[i], 1, sums->clusters);
        if (has_intercept(fit->work, &fit->solved)) {
            part->on_constant = transposed(memory, column_of(part->sums, 0));
            scale_matrix(part->on_constant, 1 / CELL(fit->solved.regressors.recipe, 0, 0));
        }
    }
    made->solved_influence = transposed(memory, made->parts[INFLUENCE_PART].sums);
    solve_small_effects(made, made->solved_influence);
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
    const int clusters = made->plan->clusters;
    draws->parts[INFLUENCE_PART] = sum_within_clusters(&made->memory, &made->blocks, *influence);
    const doubles along = upload_array(&made->memory, direction.cells, direction.columns);
    for (int part = 0; part < PARTS; part++) {
        draws->on_influence[part] = new_doubles(&made->memory, clusters);
        RUN(on, sum_along_direction, clusters, draws->parts[part], along, direction.columns,
            draws->on_influence[part]);
    }
    const doubles scores = draws->on_influence[RESIDUAL_PART];
    *sample_error = sqrt(sum_of_products(on, scores, scores, clusters));
    if (made->method == BY_LOW_RANK)
        engine_run(on, STEP_fill_tiles, draws, draws->parts->entries, 1);
    else
        TRY(fetch_parts(made));
    return engine_check(on, work->error);
}

void drop_responses(responses *known) {
    prepared_drop(known->fit->work->request->prepared, known->parts[INFLUENCE_PART].column);
    known->parts[INFLUENCE_PART].column = NULL;
    release_scope(&known->memory);
}

/* ---- Its draws, on the back end ---- */

/* C times the sum of v_h U_h. */
static doubles solve_draws(scope *owner, const responses *known, low_rank_draws draws) {
    const int width = draws.parts->width, columns = PARTS * draws.count;
    const int64_t ranges = divide_up(draws.tile_count, ITEM_RANGE);
    const int64_t size = divide_up(width, TILE_COLUMNS) * TILE_COLUMNS * columns;
    draws.weighted = new_accumulator(owner, size, draws.tile_count * draws.count);
    engine_run(owner->on, STEP_weigh_tiles, &draws, ranges, draws.count);
    const doubles weighted = fold_accumulator(owner->on, draws.weighted, size);
    if (known->inverse.rows == 0)
        return weighted;
    algebra *memory = known->fit->work->scratch;
    const struct algebra_block *mark = memory->newest;
    const matrix sums = fetched(known, weighted, width, columns);
    solve_small_effects(known, sums);
    const doubles solved =
        memory->failed ? weighted : upload_array(owner, sums.cells, (int64_t)width * columns);
    algebra_release(memory, mark);
    return solved;
}

static fereg_status sum_on_device(const responses *known, int first, matrix sums) {
    scope scratch = {known->memory.on};
    low_rank_draws draws = known->on_device;
    draws.first = first;
    draws.count = (int)divide_up(sums.rows, DRAWS_PER_ITEM) * DRAWS_PER_ITEM;
    draws.solved = solve_draws(&scratch, known, draws);
    const int64_t ranges = divide_up(known->plan->clusters, ITEM_RANGE),
                  size = (int64_t)DRAW_SUMS * draws.count;
    draws.sums = new_accumulator(&scratch, size, size * ranges);
    engine_run(scratch.on, STEP_sum_drawn_scores, &draws, ranges, draws.count);
    engine_download(scratch.on, sums.cells, fold_accumulator(scratch.on, draws.sums, size).at,
                    (size_t)sums.rows * DRAW_SUMS * sizeof(double));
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
    subtract_fitted(known, memory, product(memory, weights, part->sums), scores);
    return FEREG_OK;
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
        sums[part] = dot_product(weights, parts[part].on_influence);
    sums[FIRST_SCORE_PRODUCT] = dot_product(of_e, of_e);
    sums[FIRST_SCORE_PRODUCT + 1] = dot_product(of_e, of_a);
    sums[FIRST_SCORE_PRODUCT + 2] = dot_product(of_a, of_a);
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
