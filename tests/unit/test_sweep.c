/* Each back end's sweep against the definition in device/sweep.h, row by row. The groups have every length,
 * one straddles the CPU's threads, and the largest minor term has heavy levels. */
#include "device/calls.h"
#include "engines.h"

#include <assert.h>
#include <string.h>

enum { ROWS = 17003, MINORS = 3, ENTRIES = 9000 + 7 + 140, HEAVY_LEVEL = 4321 };
static const int32_t LEVELS[MINORS] = {9000, 7, 140}, FIRST[MINORS] = {0, 9000, 9007};

typedef struct {
    int columns, minors;
    int slopes; /* 0: no multipliers; 1: weights; 2: a major slope too */
    bool is_float, is_restart;
} sweep_case;

static int32_t groups, group_of[ROWS], start_of[ROWS + 1], level_of[MINORS][ROWS];
static double multipliers[2][ROWS], inverse_norms[2][ROWS], z[ROWS], gradient[ENTRIES];

static double noise_at(int64_t stream, int64_t index) {
    return (double)(mix_bits((uint64_t)(stream << 32) + (uint64_t)index + 1) % 1024) / 512 - 1;
}

static void make_levels(void) {
    for (int row = 0; row < ROWS; start_of[++groups] = row) {
        const int length = groups == 500 ? 5000 : groups % 300 == 99 ? 900 : 2 + groups * groups % 23;
        for (const int64_t end = row + length + 2 > ROWS ? ROWS : row + length; row < end; row++)
            group_of[row] = groups;
    }
    for (int row = 0; row < ROWS; row++) {
        for (int i = 0; i < MINORS; i++)
            level_of[i][row] =
                (int32_t)(mix_bits((uint64_t)row / (row < 3000 ? 5 : 1) + 1) % (uint64_t)LEVELS[i]);
        level_of[0][row] = row % 9 == 0 ? HEAVY_LEVEL : row % 20 == 1 ? 2 : level_of[0][row];
    }
}

/* values -= their projection on a major term, group by group. */
static void project(int term, double *values) {
    for (int group = 0; group < groups; group++) {
        double sum = 0;
        for (int row = start_of[group]; row < start_of[group + 1]; row++)
            sum += multipliers[term][row] * values[row];
        for (int row = start_of[group]; row < start_of[group + 1]; row++)
            values[row] -= multipliers[term][row] * sum * inverse_norms[term][group];
    }
}

static void make_multipliers(bool weighted) {
    memset(inverse_norms, 0, sizeof inverse_norms);
    for (int term = 0; term < 2; term++) {
        for (int row = 0; row < ROWS; row++)
            multipliers[term][row] = term == 1 ? row % 2 : weighted ? 1.5 + noise_at(0, row) : 1;
        if (term == 1)
            project(0, multipliers[1]);
        for (int row = 0; row < ROWS; row++)
            inverse_norms[term][group_of[row]] += multipliers[term][row] * multipliers[term][row];
        for (int group = 0; group < groups; group++)
            inverse_norms[term][group] = 1 / inverse_norms[term][group];
    }
}

/* Sets z and the gradient of column j, and gives the squared norm of z. */
static double sweep_by_definition(sweep_case test, int j) {
    assert(test.minors <= MINORS);
    for (int row = 0; row < ROWS; row++) {
        z[row] = 0;
        for (int i = 0; i < test.minors; i++)
            z[row] += multipliers[0][row] * noise_at(1 + j, FIRST[i] + level_of[i][row]);
        z[row] = test.is_restart ? noise_at(100 + j, row) - z[row] : z[row];
    }
    for (int term = 0; term < larger(test.slopes, 1); term++)
        project(term, z);
    memset(gradient, 0, sizeof gradient);
    double squares = 0;
    for (int row = 0; row < ROWS; row++) {
        squares += z[row] * z[row];
        for (int i = 0; i < test.minors; i++)
            gradient[FIRST[i] + level_of[i][row]] += multipliers[0][row] * z[row];
    }
    return squares;
}

static void fill_from(const upload_source *self, int64_t first, int64_t count, void *out) {
    memcpy(out, (const char *)self->state + (size_t)first * self->element_size,
           (size_t)count * self->element_size);
}

/* Padded with zeros to a whole thread tile. */
static void *put(scope *owner, const void *values, int64_t count, size_t size) {
    void *copy = new_records(owner, count, size).at;
    engine_zero(owner->on, copy, (size_t)(divide_up(count, THREAD_TILE) * THREAD_TILE) * size);
    owner->on->calls.upload(owner->on, copy, count, &(upload_source){fill_from, values, size});
    return copy;
}

static void put_matrix(scope *owner, sweep_case test, sweep_matrix *matrix) {
    *matrix = (sweep_matrix){.rows = ROWS,
                             .group = {put(owner, group_of, ROWS, sizeof(int32_t))},
                             .group_start = {put(owner, start_of, groups + 1, sizeof(int32_t))},
                             .groups = groups,
                             .thread_tiles =
                                 new_records(owner, divide_up(ROWS, THREAD_TILE), sizeof(thread_tile_groups)),
                             .major_count = (int)larger(test.slopes, 1),
                             .minor_count = test.minors,
                             .entries = ENTRIES};
    RUN(owner->on, describe_thread_tiles, divide_up(ROWS, THREAD_TILE), matrix->group, matrix->group_start,
        matrix->thread_tiles, ROWS);
    for (int i = 0; i < matrix->major_count; i++)
        matrix->major[i] =
            (major_term){{test.slopes > 0 ? put(owner, multipliers[i], ROWS, sizeof(double)) : NULL},
                         {put(owner, inverse_norms[i], groups, sizeof(double))}};
    for (int i = 0; i < test.minors; i++)
        matrix->minor[i] = (minor_term){.level = {put(owner, level_of[i], ROWS, sizeof(int32_t))},
                                        .multiplier = matrix->major[0].multiplier,
                                        .first = FIRST[i],
                                        .count = LEVELS[i]};
    find_heavy_hitters(owner->on, matrix);
    if (owner->on->calls.device == FEREG_DEVICE_GPU && test.minors > 0)
        CHECK(matrix->heavy.terms & 1 && matrix->heavy.entry[HEAVY_LEVEL % HEAVY_SLOTS] == HEAVY_LEVEL &&
              matrix->heavy.entry[2] == 2);
}

static sweep_pass put_pass(scope *owner, sweep_case test, const sweep_matrix *matrix) {
    sweep_pass pass = {.is_restart = test.is_restart,
                       .block.count = test.columns,
                       .shape = owner->on->calls.shape_sweep(owner->on, matrix, test.columns),
                       .squares = zero_doubles(owner, test.columns)};
    const int64_t stride = stride_of(pass.shape, test.is_float), length = ENTRIES * stride;
    const reals vector = {host_array(owner->on, length, sizeof(double)), test.is_float};
    for (int j = 0; vector.at && j < test.columns; j++) {
        for (int entry = 0; entry < ENTRIES; entry++)
            set_real(vector, entry * stride + j, noise_at(1 + j, entry));
        for (int row = 0; row < ROWS; row++)
            z[row] = noise_at(100 + j, row);
        pass.block.columns[j] = (reals){put(owner, z, ROWS, sizeof(double)), false};
    }
    pass.gathered = (reals){put(owner, vector.at, length, sizeof(double)), test.is_float};
    pass.scattered = (reals){zero_doubles(owner, length * pass.shape.copies).at, test.is_float};
    pass.straddle =
        new_doubles(owner, straddle_index(matrix, &pass, divide_up(ROWS, pass.shape.tile_rows), 0));
    free(vector.at);
    return pass;
}

static void check_column(engine *on, sweep_case test, const sweep_pass *pass, reals scattered, int j) {
    const double squares = sweep_by_definition(test, j), bound = test.is_float ? 1e-5 : 1e-13;
    CHECK_NEAR(download_double(on, pass->squares, j), squares, bound * squares);
    double error = 0;
    for (int64_t entry = 0; entry < ENTRIES; entry++) {
        double sum = 0;
        for (int64_t copy = 0; copy < pass->shape.copies; copy++) {
            const double part =
                real_at(scattered, (copy * ENTRIES + entry) * stride_of(pass->shape, test.is_float) + j);
            sum += part;
            error += copy < copies_to_sum(pass->shape) ? 0 : part * part;
        }
        error += (sum - gradient[entry]) * (sum - gradient[entry]);
    }
    static double stored[ROWS];
    engine_download(on, stored, pass->block.columns[j].at, sizeof stored);
    for (int row = 0; test.is_restart && row < ROWS; row++)
        error += (stored[row] - z[row]) * (stored[row] - z[row]);
    CHECK_NEAR(sqrt(error), 0, bound * ROWS);
}

static void check_case(engine *on, sweep_case test) {
    scope memory = {on};
    sweep_matrix matrix;
    make_multipliers(test.slopes > 0);
    put_matrix(&memory, test, &matrix);
    const sweep_pass pass = put_pass(&memory, test, &matrix);
    engine_sweep(on, &matrix, &pass);
    const int64_t length = (int64_t)ENTRIES * stride_of(pass.shape, test.is_float) * pass.shape.copies;
    const reals scattered = {host_array(on, length, sizeof(double)), test.is_float};
    engine_download(on, scattered.at, pass.scattered.at, (size_t)length * sizeof(double));
    for (int j = 0; scattered.at && j < test.columns; j++)
        check_column(on, test, &pass, scattered, j);
    free(scattered.at);
    release_scope(&memory);
    fereg_error error;
    CHECK(engine_check(on, &error) == FEREG_OK);
}

static void check_engine(engine *on) {
    static const sweep_case CASES[] = {
        {1, 0, 2, false, true},  {3, 1, 0, false, true},  {3, 2, 0, false, true},  {6, 3, 1, false, true},
        {2, 1, 0, false, false}, {3, 2, 0, true, false},  {4, 1, 1, true, false},  {3, 2, 2, false, false},
        {11, 2, 0, true, false}, {16, 3, 2, true, false}, {16, 1, 0, false, false}};
    for (size_t i = 0; i < COUNT_OF(CASES); i++)
        check_case(on, CASES[i]);
}

int main(void) {
    make_levels();
    CHECK(start_of[500] < ROWS / 2 && start_of[501] > ROWS / 2 + 1000);
    on_each_engine(check_engine);
    setenv("EMULATE_TURING", "1", true);
    on_each_engine(check_engine);
    return finish_checks();
}
