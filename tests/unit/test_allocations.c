/* Fails each of a back end's allocations in turn. The work must report it, and leave nothing behind. */
#include "base/error.h"
#include "device/backend.h"
#include "engines.h"
#include "solve/on_device.h"

enum { ROWS = 1500, FIRMS = 301 };

static backend real_calls;
static int allocations_until_failure, held;

static void *acquire_or_fail(engine *self, size_t bytes, memory_kind kind) {
    void *memory = allocations_until_failure-- > 0 ? real_calls.acquire(self, bytes, kind) : NULL;
    held += memory != NULL;
    return memory;
}

static void release_counting(engine *self, void *memory, size_t bytes, memory_kind kind) {
    held--;
    real_calls.release(self, memory, bytes, kind);
}

/* A shuffled chain with one singleton, so that sorting, peeling and multigrid, for trends too, all run. */
static void fill_codes(const void *is_firm, int64_t first, int64_t count, int32_t *out) {
    for (int64_t row = first; row < first + count; row++) {
        const int64_t place = row * 7 % ROWS;
        *out++ = (int32_t)(is_firm ? place % FIRMS : place == 0 ? ROWS / 10 : place / 10);
    }
}

static void fill_numbers(const void *offset, int64_t first, int64_t count, double *out) {
    for (int64_t row = first; row < first + count; row++)
        *out++ = 1 + (double)(mix_bits((uint64_t)row + (offset ? ROWS : 0)) % 100);
}

static const code_source CODES[] = {{fill_codes, NULL, ROWS / 10 + 1}, {fill_codes, "", FIRMS}};
static const factor_source FACTORS[] = {{1, &CODES[0]}, {1, &CODES[1]}};
static const number_source VALUES = {fill_numbers, NULL}, WEIGHTS = {fill_numbers, ""};

static fereg_status use_prepared(prepared_problem *prepared, fereg_error *error) {
    within_column *column = NULL;
    double result = 0;
    int64_t components = 0;
    TRY(prepared_set_dependence(prepared, &(dependence){.cluster_count = 2, .clusters = FACTORS}, error));
    TRY(prepared_load(prepared, &VALUES, FEREG_SINGLE, &column, error));
    TRY(prepared_demean(prepared, &column, 1, &(solve_options){FEREG_SINGLE, SINGLE_TOLERANCE, 16}, &result,
                        error));
    CHECK(prepared_column_facts(column)->multigrid);
    TRY(prepared_components(prepared, 0, 1, &components, error));
    TRY(prepared_cross_products(prepared, &column, 1, &result, error));
    TRY(prepared_set_residual(prepared, &column, &(double){1}, 1, &result, error));
    return prepared_meat(prepared, &column, 1, 0, &result, error);
}

static fereg_status fit(engine *on, fereg_error *error) {
    const effect_source effects[] = {{FACTORS[0], true, 1, &WEIGHTS, &(int){-1}},
                                     {FACTORS[1], true, 1, &WEIGHTS, &(int){-1}}};
    const problem given = {
        .rows = ROWS, .effect_count = 2, .effects = effects, .has_constant = true, .weights = &WEIGHTS};
    prepared_problem *prepared = NULL;
    TRY(prepared_new(on, &given, &prepared, error));
    const fereg_status status = use_prepared(prepared, error);
    prepared_free(prepared);
    return status;
}

/* ---- A few rows whose weights call for elimination, and whose slope calls for a companion ---- */

enum { FEW_ROWS = 48 };

static void fill_few_codes(const void *is_firm, int64_t first, int64_t count, int32_t *out) {
    for (int64_t row = first; row < first + count; row++)
        *out++ = (int32_t)(is_firm ? row % 3 : row / 8);
}

static void fill_dates(const void *is_weight, int64_t first, int64_t count, double *out) {
    for (int64_t row = first; row < first + count; row++)
        *out++ = is_weight ? (row % 5 ? 1 : 1e-20) : 20200101 + (double)row;
}

static fereg_status reweigh(scope *memory, prepared_problem *prepared, prepared_problem **fork,
                            prepared_problem **subset, fereg_error *error) {
    const effects_regression regression = {
        .values = prepared_upload(memory, prepared, &VALUES),
        .refines_rows = true,
        .coefficients = {new_doubles(memory, FEW_ROWS), new_doubles(memory, FEW_ROWS)}};
    TRY(prepared_fork(prepared, prepared_given_weights(memory, prepared), fork, error));
    TRY(prepared_regress(*fork, &regression, 1, &(solve_options){FEREG_DOUBLE, DOUBLE_TOLERANCE, 99}, error));
    return prepared_subset(prepared, zero_ints(memory, FEW_ROWS), subset, error);
}

static fereg_status fit_reweighted(engine *on, fereg_error *error) {
    const code_source codes[] = {{fill_few_codes, NULL, FEW_ROWS / 8}, {fill_few_codes, "", 3}};
    const number_source dates = {.fill = fill_dates}, weights = {.fill = fill_dates, .state = ""};
    const effect_source effects[] = {{{1, &codes[0]}, .has_intercept = true},
                                     {{1, &codes[1]}, false, 1, &dates, &(int){-1}}};
    const problem given = {
        .rows = FEW_ROWS, .effect_count = 2, .effects = effects, .has_constant = true, .weights = &weights};
    prepared_problem *prepared = NULL, *fork = NULL, *subset = NULL;
    TRY(prepared_new(on, &given, &prepared, error));
    scope memory = {on};
    const fereg_status status = reweigh(&memory, prepared, &fork, &subset, error);
    release_scope(&memory);
    prepared_free(subset);
    prepared_free(fork);
    prepared_free(prepared);
    return status;
}

/* ---- Dummies that keep no rows, but for one that the effect absorbs ---- */

enum { DUMMIES = FEWEST_SWEPT_DUMMIES };

static void fill_dummy_codes(const void *unused, int64_t first, int64_t count, int32_t *out) {
    (void)unused;
    for (int64_t row = first; row < first + count; row++)
        *out++ = (int32_t)(row < 8 ? 0 : 1 + row % DUMMIES);
}

static fereg_status use_dummies(prepared_problem *prepared, fereg_error *error) {
    const code_source codes = {fill_dummy_codes, NULL, DUMMIES + 1};
    column_source sources[DUMMIES];
    within_column *columns[DUMMIES];
    double products[3 * 3], result = 0;
    for (int j = 0; j < DUMMIES; j++)
        sources[j] = (column_source){.dummy = {&codes, j, NULL}};
    TRY(prepared_load_all(prepared, sources, DUMMIES, FEREG_DOUBLE, columns, error));
    TRY(prepared_demean(prepared, columns, DUMMIES, &(solve_options){FEREG_DOUBLE, DOUBLE_TOLERANCE, 9},
                        &result, error));
    CHECK(prepared_column_facts(columns[0])->product_error == 0 &&
          prepared_column_facts(columns[1])->product_error > 0);
    TRY(prepared_cross_products(prepared, columns, 3, products, error));
    TRY(prepared_set_residual(prepared, columns + 1, &(double){1}, 1, &result, error));
    TRY(prepared_meat(prepared, columns, 3, 0, products, error));
    TRY(prepared_set_dependence(prepared, &(dependence){.cluster_count = 1, .clusters = FACTORS + 1}, error));
    return prepared_meat(prepared, columns, 3, 0, products, error);
}

static fereg_status fit_dummies(engine *on, fereg_error *error) {
    const code_source groups = {fill_few_codes, NULL, FEW_ROWS / 8};
    const problem given = {.rows = FEW_ROWS,
                           .effect_count = 1,
                           .effects = &(effect_source){{1, &groups}, .has_intercept = true},
                           .has_constant = true};
    prepared_problem *prepared = NULL;
    TRY(prepared_new(on, &given, &prepared, error));
    const fereg_status status = use_dummies(prepared, error);
    prepared_free(prepared);
    return status;
}

static void fail_each_allocation(engine *on, fereg_status (*work)(engine *on, fereg_error *error)) {
    const fereg_status shortage =
        on->calls.device == FEREG_DEVICE_GPU ? FEREG_NO_GPU_MEMORY : FEREG_NO_MEMORY;
    fereg_error error;
    int allowed = 0;
    for (fereg_status status = shortage; status == shortage; allowed++) {
        allocations_until_failure = allowed;
        status = work(on, &error);
        CHECK(status == (allocations_until_failure < 0 ? shortage : FEREG_OK));
        CHECK(held == 0 && on->used == 0);
    }
    CHECK(allowed > 50);
}

static void test_all(engine *on) {
    real_calls = on->calls;
    on->calls.acquire = acquire_or_fail;
    on->calls.release = release_counting;
    on->calls.smallest_slab = 0;
    fail_each_allocation(on, fit);
    fail_each_allocation(on, fit_reweighted);
    fail_each_allocation(on, fit_dummies);
}

int main(void) {
    on_each_engine(test_all);
    return finish_checks();
}
