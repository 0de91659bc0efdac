/* A GPU's teams and flattening leave multigrid's cycle as it is. */
#include "engines.h"
#include "solve/precondition/multigrid.h"
#include "solve/state.h"

enum { ROWS = 9000, FIRMS = 901, COLUMNS = 2, VALUES = FIRMS * COLUMNS };

/* A chain of firms, of which the first is linked to many. */
static void fill_codes(const void *is_firm, int64_t first, int64_t count, int32_t *out) {
    for (int64_t row = first; row < first + count; row++)
        *out++ = (int32_t)(!is_firm ? row / 4 : row % 44 == 43 ? 0 : row % FIRMS);
}

/* Gives the number of graphs that the cycle visits. */
static int apply_cycle(prepared_problem *prepared, int threads_at_once, const double *right, double *out) {
    engine *on = prepared->on;
    scope memory = {on};
    const normal_system system = describe_system(prepared);
    hierarchy levels;
    on->calls.threads_at_once = threads_at_once;
    build_hierarchy(&memory, &system, prepared->matrix.minor, &levels);
    const cycle_vectors vectors = new_cycle_vectors(&memory, &levels, COLUMNS, COLUMNS);
    const doubles solved = new_doubles(&memory, VALUES);
    apply_hierarchy(&levels, &vectors, upload_array(&memory, right, VALUES), solved);
    engine_download(on, out, solved.at, VALUES * sizeof *out);
    release_scope(&memory);
    return levels.depth;
}

static void test_cycles(engine *on) {
    if (on->calls.device != FEREG_DEVICE_GPU)
        return;
    const code_source codes[] = {{fill_codes, NULL, ROWS / 4}, {fill_codes, "", FIRMS}};
    const effect_source effects[] = {{{1, &codes[0]}, .has_intercept = true},
                                     {{1, &codes[1]}, .has_intercept = true}};
    const problem given = {.rows = ROWS, .effect_count = 2, .effects = effects, .has_constant = true};
    prepared_problem *prepared = NULL;
    fereg_error error;
    if (!CHECK(prepared_new(on, &given, &prepared, &error) == FEREG_OK))
        return;
    static double right[VALUES], plain[VALUES], found[VALUES];
    for (int i = 0; i < VALUES; i++)
        right[i] = (double)(mix_bits((uint64_t)i) % 201) - 100;
    const int depth = apply_cycle(prepared, 0, right, plain);
    CHECK(depth >= 3 && plain[0] != 0);
    const struct { int threads_at_once, depth; } chips[] = {{1 << 11, depth}, {1 << 15, 2}};
    for (size_t chip = 0; chip < COUNT_OF(chips); chip++) {
        CHECK(apply_cycle(prepared, chips[chip].threads_at_once, right, found) == chips[chip].depth);
        for (int i = 0; i < VALUES; i++)
            CHECK_NEAR(found[i], plain[i], 1e-9);
    }
    CHECK(engine_check(on, &error) == FEREG_OK);
    prepared_free(prepared);
}

int main(void) {
    on_each_engine(test_cycles);
    return finish_checks();
}
