/* solve/on_device.h against dense fits of `worker[t] + firm`, by Gram-Schmidt on the dummies. */
#include "engines.h"
#include "solve/on_device.h"

#include <string.h>

enum { GIVEN_ROWS = 241, ROWS = 240, WORKERS = 30, FIRMS = 7, PARAMETERS = 2 * WORKERS + FIRMS };
enum { WORKER, FIRM };

static const double CLOSE = 1e-7;
static const solve_options PRECISE = {FEREG_DOUBLE, 1e-10, 500};
static fereg_error error;

#define SUCCEEDS(call) CHECK((call) == FEREG_OK)

/* ---- The data: shuffled, and the last row is a singleton ---- */

static double uniform(int64_t row, int stream) {
    return (double)(mix_bits((uint64_t)(row * 64 + stream)) >> 11) * 0x1p-53;
}

static int32_t level_of(int effect, int64_t row) {
    if (effect == FIRM)
        return (int32_t)(uniform(row, 0) * FIRMS);
    return row == ROWS ? WORKERS : (int32_t)(row * 7 % WORKERS);
}

static void fill_codes(const void *effect, int64_t first, int64_t count, int32_t *out) {
    for (int64_t i = 0; i < count; i++)
        out[i] = level_of(*(const int *)effect, first + i);
}

static void fill_numbers(const void *stream, int64_t first, int64_t count, double *out) {
    for (int64_t i = 0; i < count; i++)
        out[i] = 3 + 5 * uniform(first + i, *(const int *)stream);
}

static const int NUMBERS[] = {0, 1, 2, 3}, NO_KEY = -1;
static const code_source CODES[] = {{fill_codes, &NUMBERS[WORKER], WORKERS + 1},
                                    {fill_codes, &NUMBERS[FIRM], FIRMS}};
static const number_source TREND = {fill_numbers, &NUMBERS[1]}, WEIGHTS = {fill_numbers, &NUMBERS[2]},
                           OUTCOME = {fill_numbers, &NUMBERS[3]};
static const effect_source EFFECTS[] = {{{1, &CODES[WORKER]}, true, 1, &TREND, &NO_KEY},
                                        {{1, &CODES[FIRM]}, .has_intercept = true}};
static const problem GIVEN = {
    .rows = GIVEN_ROWS, .effect_count = 2, .effects = EFFECTS, .has_constant = true, .weights = &WEIGHTS};

/* ---- Dense fits, in the prepared problem's order ---- */

typedef struct {
    double at[ROWS];
} vector;

static int32_t order[ROWS];

static vector in_order(const number_source *source) {
    vector values;
    for (int i = 0; i < ROWS; i++)
        source->fill(source->state, order[i], 1, &values.at[i]);
    return values;
}

/* Worker intercepts, worker slopes, firm intercepts. */
static vector dummy(int parameter) {
    const int effect = parameter >= 2 * WORKERS, levels = effect == FIRM ? FIRMS : WORKERS;
    const int place = parameter - effect * 2 * WORKERS;
    vector values = in_order(&TREND);
    for (int i = 0; i < ROWS; i++)
        values.at[i] = (level_of(effect, order[i]) == place % levels) * (place < levels ? 1 : values.at[i]);
    return values;
}

static double product(const vector *a, const vector *b, const vector *weights) {
    double sum = 0;
    for (int i = 0; i < ROWS; i++)
        sum += a->at[i] * b->at[i] * weights->at[i];
    return sum;
}

static void add_multiple(vector *sum, double factor, const vector *part) {
    for (int i = 0; i < ROWS; i++)
        sum->at[i] += factor * part->at[i];
}

static vector dense_residual(vector values, const vector *weights) {
    static vector basis[PARAMETERS];
    for (int k = 0; k < PARAMETERS; k++)
        basis[k] = dummy(k);
    for (int k = 0; k < PARAMETERS; k++) {
        const double squares = product(&basis[k], &basis[k], weights);
        if (squares < 1e-16)
            continue;
        add_multiple(&values, -product(&values, &basis[k], weights) / squares, &basis[k]);
        for (int later = k + 1; later < PARAMETERS; later++)
            add_multiple(&basis[later], -product(&basis[later], &basis[k], weights) / squares, &basis[k]);
    }
    return values;
}

static vector fetched(engine *on, doubles values) {
    vector host;
    engine_download(on, host.at, values.at, sizeof host);
    return host;
}

static void check_rows(vector got, vector want, const vector *weights, double bound) {
    double mean_error = 0;
    for (int i = 0; i < ROWS; i++)
        mean_error += weights->at[i] > 0 ? fabs(got.at[i] - want.at[i]) / ROWS : 0;
    CHECK_NEAR(mean_error, 0, bound);
}

/* Gives the iterations. */
static int check_demeaning(prepared_problem *prepared, within_column *column, const solve_options *options,
                           vector values, const vector *weights) {
    scope scratch = {prepared_engine(prepared)};
    const doubles found = new_doubles(&scratch, ROWS);
    double seconds = 0;
    SUCCEEDS(prepared_demean(prepared, &column, 1, options, &seconds, &error));
    CHECK(prepared_column_facts(column)->converged);
    prepared_read(prepared, column, found);
    check_rows(fetched(scratch.on, found), dense_residual(values, weights), weights, 10 * options->tolerance);
    release_scope(&scratch);
    return prepared_column_facts(column)->iterations;
}

/* ---- Tests ---- */

static void test_warm_starts(scope *memory, prepared_problem *origin, const solve_options *options) {
    vector weights = in_order(&WEIGHTS), values = in_order(&OUTCOME), change;
    prepared_problem *prepared = NULL;
    within_column *column = NULL;
    SUCCEEDS(prepared_fork(origin, prepared_given_weights(memory, origin), &prepared, &error));
    SUCCEEDS(prepared_store(prepared, prepared_upload(memory, prepared, &OUTCOME), options->precision,
                            &column, &error));
    check_demeaning(prepared, column, options, values, &weights);
    for (int turn = 0; turn < 3; turn++) {
        for (int i = 0; i < ROWS; i++) {
            weights.at[i] *= 10 * exp(2 * uniform(i, 10 + turn));
            values.at[i] += change.at[i] = uniform(i, 20 + turn);
        }
        SUCCEEDS(prepared_set_weights(prepared, upload_array(memory, weights.at, ROWS), &error));
        prepared_add(prepared, column, upload_array(memory, change.at, ROWS));
        check_demeaning(prepared, column, options, values, &weights);
    }
    SUCCEEDS(prepared_set_weights(prepared, upload_array(memory, weights.at, ROWS), &error));
    CHECK(check_demeaning(prepared, column, options, values, &weights) <= 8);
    prepared_free(prepared);
}

static void test_scores(scope *memory, prepared_problem *prepared, within_column *column,
                        const vector *weights) {
    const vector left = dense_residual(in_order(&OUTCOME), weights);
    within_column *tripled = NULL;
    double squares = 0, scores[2 * FIRMS];
    SUCCEEDS(prepared_combine(prepared, &column, &(double){3}, 1, &tripled, &squares, &error));
    CHECK_NEAR(squares, 9 * product(&left, &left, weights), CLOSE * squares);
    const doubles found = prepared_scores(memory, prepared, (within_column *[]){column, tripled}, 2, column,
                                          prepared_clusters(prepared, 0));
    engine_download(memory->on, scores, found.at, sizeof scores);
    for (int firm = 0; firm < FIRMS; firm++) {
        vector within = dummy(2 * WORKERS + firm);
        for (int i = 0; i < ROWS; i++)
            within.at[i] *= weights->at[i];
        CHECK_NEAR(scores[firm], product(&left, &left, &within), CLOSE * squares);
        CHECK_NEAR(scores[FIRMS + firm], 3 * scores[firm], CLOSE * squares);
    }
}

static void fill_flags(const void *flags, int64_t first, int64_t count, int32_t *out) {
    memcpy(out, (const int32_t *)flags + first, (size_t)count * sizeof *out);
}

/* Firm 2 and worker 5 are left out in two ways, and the origin must not notice. */
static void test_leaving_out(scope *memory, prepared_problem *origin) {
    const vector values = in_order(&OUTCOME), weights = in_order(&WEIGHTS);
    vector masked = weights;
    int32_t excluded[ROWS], count = 0;
    for (int i = 0; i < ROWS; i++) {
        count += excluded[i] = level_of(FIRM, order[i]) == 2 || level_of(WORKER, order[i]) == 5;
        masked.at[i] *= !excluded[i];
    }
    prepared_problem *fork = NULL, *subset = NULL;
    within_column *column = NULL, *other = NULL;
    SUCCEEDS(prepared_load(origin, &OUTCOME, FEREG_DOUBLE, &column, &error));
    check_demeaning(origin, column, &PRECISE, values, &weights);
    SUCCEEDS(prepared_fork(origin, upload_array(memory, masked.at, ROWS), &fork, &error));
    SUCCEEDS(prepared_copy(fork, origin, column, &other, &error));
    check_demeaning(fork, other, &PRECISE, values, &masked);
    test_scores(memory, fork, other, &masked);
    prepared_free(fork);
    test_scores(memory, origin, column, &weights);

    const ints flags = upload_codes(memory, &(code_source){fill_flags, excluded, 2}, ROWS);
    SUCCEEDS(prepared_subset(origin, flags, &subset, &error));
    const sample_facts *facts = prepared_facts(subset);
    CHECK(facts->rows == ROWS - count && facts->excluded == count && facts->singletons == 1);
    CHECK(facts->effects[WORKER].levels == WORKERS - 1 && facts->clusters[0] == FIRMS - 1);
    double by_row[GIVEN_ROWS];
    vector found;
    SUCCEEDS(prepared_load(subset, &OUTCOME, FEREG_DOUBLE, &other, &error));
    SUCCEEDS(prepared_demean(subset, &other, 1, &PRECISE, by_row, &error));
    SUCCEEDS(prepared_fetch(subset, other, by_row, &error));
    for (int i = 0; i < ROWS; i++)
        found.at[i] = by_row[order[i]];
    check_rows(found, dense_residual(values, &masked), &masked, CLOSE);
    prepared_free(subset);
}

/* The normal equations must hold, and the coefficients must give the fitted values. */
static void check_regression(engine *on, const effects_regression *done, const double *sums) {
    const vector weights = in_order(&WEIGHTS), fitted = fetched(on, done->fitted);
    vector excess = fitted, rebuilt = {0};
    double coefficients[PARAMETERS];
    engine_download(on, coefficients, done->coefficients[WORKER].at, sizeof(double[2 * WORKERS]));
    engine_download(on, &coefficients[WORKERS + WORKERS], done->coefficients[FIRM].at, sizeof(double[FIRMS]));
    const vector values = in_order(&OUTCOME);
    add_multiple(&excess, done->values.at ? -1 : 0, &values);
    for (int k = 0; k < PARAMETERS; k++) {
        const vector column = dummy(k);
        const int firm = k - 2 * WORKERS;
        add_multiple(&rebuilt, coefficients[k], &column);
        CHECK_NEAR(product(&column, &excess, &weights), done->sums.at && firm >= 0 ? sums[firm] : 0, 1e-5);
    }
    check_rows(rebuilt, fitted, &weights, CLOSE);
}

static void test_regressions(scope *memory, prepared_problem *prepared) {
    const double sums[FIRMS] = {30, -10, 0, 40, -70, 5, 5};
    effects_regression regressions[3];
    for (int j = 0; j < 3; j++)
        regressions[j] = (effects_regression){
            .values = j > 0 ? prepared_upload(memory, prepared, &OUTCOME) : (doubles){0},
            .sums = j < 2 ? upload_array(memory, sums, FIRMS) : (doubles){0},
            .effect = FIRM,
            .fitted = new_doubles(memory, ROWS),
            .coefficients = {new_doubles(memory, WORKERS + WORKERS), new_doubles(memory, FIRMS)}};
    SUCCEEDS(prepared_regress(prepared, regressions, 3, &PRECISE, &error));
    for (int j = 0; j < 3; j++)
        check_regression(memory->on, &regressions[j], sums);
    CHECK(prepared_regress(prepared, regressions, 3, &(solve_options){FEREG_DOUBLE, 1e-10, 1}, &error) ==
          FEREG_NOT_CONVERGED);
}

static void test_all(engine *on) {
    prepared_problem *prepared = NULL;
    scope memory = {on};
    if (!SUCCEEDS(prepared_new(on, &GIVEN, &prepared, &error)))
        return;
    SUCCEEDS(prepared_set_dependence(
        prepared, &(dependence){.cluster_count = 1, .clusters = &EFFECTS[FIRM].factor}, &error));
    CHECK(prepared_facts(prepared)->rows == ROWS && prepared_major_effect(prepared) == WORKER);
    engine_download(on, order, prepared_order(prepared).at, sizeof order);
    test_warm_starts(&memory, prepared, &PRECISE);
    test_warm_starts(&memory, prepared, &(solve_options){FEREG_SINGLE, SINGLE_TOLERANCE, 500});
    test_leaving_out(&memory, prepared);
    test_regressions(&memory, prepared);
    release_scope(&memory);
    prepared_free(prepared);
    CHECK(on->used == 0);
}

int main(void) {
    on_each_engine(test_all);
    return finish_checks();
}
