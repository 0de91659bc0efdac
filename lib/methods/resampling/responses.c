#include "methods/resampling/responses.h"

/* Two matrices of this order take 270 MB. */
enum { MOST_CLUSTERS_IN_MATRIX = 4096 };

response_method choose_method(const fitted_model *fit, int draws) {
    bool is_nested = effects_are_nested(fit->work);
    int64_t other_way = (int64_t)PARTS * (is_nested ? fit->solved.regressors.kept.count : draws);
    if (fit->rule.groups <= smaller(other_way, MOST_CLUSTERS_IN_MATRIX))
        return BY_MATRIX;
    return is_nested ? BY_DIAGONAL : BY_SOLVING;
}

double bytes_of_responses(const responses *planned) {
    double clusters = (double)planned->fit->rule.groups, kept = planned->fit->solved.regressors.kept.count;
    return 5 * sizeof(double) * clusters * (planned->method == BY_MATRIX ? clusters : 2 * kept);
}

fereg_status report_share(const responses *known, double share) {
    return report_fraction(known->fit->work, "bootstrap", (known->done + share) / known->count);
}

/* ---- Through the effects ---- */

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
    TRY(demean_again(work, "--bootstrap", prepared, columns, count, precision));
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

/* ---- Through the regressors ---- */

static void remove_regressors(const responses *known, algebra *memory, int part, matrix weights,
                              matrix scores) {
    matrix coordinates = product(memory, weights, known->parts[part].on_basis);
    scale_matrix(coordinates, -1);
    add_product(memory, coordinates, known->influence_on_basis, scores);
}

fereg_status find_scores(const responses *known, algebra *memory, int part, matrix weights, matrix scores) {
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
    const basis *span = &fit->solved.regressors;
    matrix sums = zero_matrix(work->scratch, span->kept.count, (int)fit->rule.groups);
    TRY(sum_by_cluster(work, values_of(work, span->kept), part->column, sums));
    matrix on_basis = product(work->scratch, span->recipe, sums);
    part->on_basis = transposed(work->scratch, on_basis);
    part->on_influence = product(work->scratch, direction, on_basis);
    part->on_constant = has_intercept(work, &fit->solved) ? row_of(sums, 0) : (matrix){0};
    return FEREG_OK;
}

fereg_status find_responses(responses *made, matrix direction) {
    const fitted_model *fit = made->fit;
    const estimation *work = fit->work;
    const basis *span = &fit->solved.regressors;
    matrix weights = product(work->scratch, direction, span->recipe);
    within_column **columns = values_of(work, span->kept);
    TRY(check_memory(work));
    double squares;
    made->parts[RESIDUAL_PART].column = prepared_residual(work->request->prepared);
    TRY(prepared_combine(work->request->prepared, columns, weights.cells, span->kept.count,
                         &made->parts[INFLUENCE_PART].column, &squares, work->error));
    for (int part = 0; part < PARTS; part++)
        TRY(sum_part(fit, direction, &made->parts[part]));
    made->influence_on_basis = transposed(work->scratch, made->parts[INFLUENCE_PART].on_basis);
    return made->method == BY_MATRIX ? make_matrices(made) : check_memory(work);
}
