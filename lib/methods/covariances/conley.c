/* The errors of Conley (1999, Journal of Econometrics 92). With s_i for row i's scores, the middle of the
 * sandwich is the sum over all pairs of rows of k(d_ij) s_i s_j'. The kernel k is 0 beyond the cutoff, and
 * within it is 1 or falls linearly with the distance d.
 *
 * Scores are first summed by place, so a panel costs no more than its cross-section. Space is cut into cubes
 * whose side is the cutoff, so that a place need only meet those in the cubes around its own. */
#include "methods/ranges.h"

#include "solve/device_matrix.h"
#include "solve/on_device.h"

#include <math.h>

static const char COORDINATES[] = "--coordinates";
static const double EARTH_RADIUS_KM = 6376; /* as fixest has it */

/* The pairs of places that are tried between two reports of progress. */
static const double PAIRS_ON_A_CORE = 3e8, PAIRS_ON_A_GPU = 1e11;

typedef struct {
    const estimation *work;
    scope *memory;
    int64_t rows;
    double angle, chord; /* of the cutoff */
    device_factor of_row;
    place_list places;
} neighbourhood;

/* Rows with the same coordinates are one place. */
static device_factor find_places(scope *owner, row_coordinates given, int64_t rows) {
    scope scratch = {owner->on};
    const device_factor hashes = {new_ints(&scratch, rows), 1 << PLACE_HASH_BITS};
    RUN(owner->on, hash_coordinates, rows, given, hashes.of_row);
    const ints order = order_by_pair(&scratch, hashes, (device_factor){0}, rows),
               ranks = new_ints(&scratch, rows + 1);
    RUN(owner->on, mark_place_ends, rows, given, order, ranks, rows);
    const device_factor places = {zero_ints(owner, rows), running_total(owner->on, ranks, rows)};
    RUN(owner->on, scatter_ints, rows, order, ranks, places.of_row);
    release_scope(&scratch);
    return places;
}

/* Numbers the places by their cubes, and finds where they lie on the unit sphere. */
static void sort_into_cubes(neighbourhood *around) {
    const estimate_request *request = around->work->request;
    engine *on = around->memory->on;
    scope scratch = {on};
    const row_coordinates given = {
        prepared_upload(&scratch, request->prepared, sample_numbers(request->rows, COORDINATES, 0)),
        prepared_upload(&scratch, request->prepared, sample_numbers(request->rows, COORDINATES, 1))};
    const device_factor found = around->of_row = find_places(around->memory, given, around->rows);
    const int64_t count = found.range;
    const ints examples =
        value_by_level(&scratch, found, gathered(&scratch, (ints){0}, (ints){0}, around->rows), around->rows);
    const device_factor high = {new_ints(&scratch, count), 1 << CUBE_HALF_KEY_BITS},
                        low = {new_ints(&scratch, count), 1 << CUBE_HALF_KEY_BITS};
    const doubles position = new_doubles(&scratch, 3 * count);
    const double side = fmax(around->chord * (1 + 1e-9), 2.0 / ((1 << CUBE_AXIS_BITS) - 4));
    RUN(on, locate_places, count, given, examples, side, position, high.of_row, low.of_row);

    around->places =
        (place_list){count, new_doubles(around->memory, count), new_doubles(around->memory, 3 * count)};
    const ints order = order_by_pair(&scratch, high, low, count), rank = new_ints(&scratch, count);
    RUN(on, arrange_places, count, order, high.of_row, low.of_row, position, around->places, rank);
    RUN(on, gather_ints, around->rows, rank, found.of_row, found.of_row);
    release_scope(&scratch);
}

static double count_pairs(const neighbourhood *around) {
    engine *on = around->memory->on;
    const doubles candidates = new_doubles(around->memory, around->places.count);
    RUN(on, count_candidates, around->places.count, around->places, candidates);
    return sum_of_products(on, candidates, (doubles){0}, around->places.count);
}

/* Gives each place the sum of k(d) s over all places. That is done in parts, between which it can stop. */
static fereg_status smooth(const neighbourhood *around, doubles scores, doubles smoothed, int columns) {
    engine *on = around->memory->on;
    const int passes = (int)divide_up(columns, PLACE_COLUMNS);
    const double angle = around->work->request->options->conley_tapers ? around->angle : 0;
    const double pairs_in_part = on->calls.device == FEREG_DEVICE_GPU
                                     ? PAIRS_ON_A_GPU
                                     : PAIRS_ON_A_CORE * pool_threads(on->context->pool);
    const int64_t parts = 1 + (int64_t)(count_pairs(around) * passes / pairs_in_part);
    const int64_t count = around->places.count, part = divide_up(count, parts);
    for (int64_t first = 0; first < count; first += part) {
        TRY(report_fraction(around->work, "Conley", (double)first / (double)count));
        RUN_2D(on, smooth_over_places, smaller(part, count - first), passes, around->places, first,
               around->chord, angle, scores, smoothed, around->of_row.range, columns);
        download_double(on, smoothed, first); /* waits */
    }
    return FEREG_OK;
}

static fereg_status sum_in(neighbourhood *around, within_column *const *columns, matrix meat) {
    prepared_problem *prepared = around->work->request->prepared;
    engine *on = around->memory->on;
    const int count = meat.rows;
    sort_into_cubes(around);
    TRY(engine_check(on, around->work->error));
    const int64_t stride = around->of_row.range =
        (int32_t)(divide_up(around->places.count, THREAD_TILE) * THREAD_TILE);
    const doubles scores = prepared_scores(around->memory, prepared, columns, count,
                                           prepared_residual(prepared), around->of_row);
    const doubles smoothed = zero_doubles(around->memory, stride * count);
    TRY(smooth(around, scores, smoothed, count));
    const device_matrix left = {scores, count, (int32_t)around->places.count, stride, 1},
                        right = {smoothed, count, left.columns, stride, 1};
    algebra memory = {.pool = around->work->request->pool};
    scale_matrix(meat, 0);
    add_multiple(meat, 1, row_products(&memory, on, left, right, (doubles){0}));
    end_algebra(on, &memory);
    return engine_check(on, around->work->error);
}

static fereg_status sum_over_distance(const estimation *work, within_column *const *columns, matrix meat) {
    scope memory = {prepared_engine(work->request->prepared)};
    const double angle = work->request->options->conley_km / EARTH_RADIUS_KM;
    neighbourhood around = {work, &memory, prepared_facts(work->request->prepared)->rows, angle,
                            .chord = angle < M_PI ? 2 * sin(angle / 2) : 3};
    const fereg_status status = sum_in(&around, columns, meat);
    release_scope(&memory);
    return status;
}

static fereg_status find_covariance(model_fit *fit) {
    static const value_range LATITUDE = {-90, 90,
                                         "it must be from -90 to 90 degrees; --coordinates takes LAT,LON"};
    static const value_range LONGITUDE = {-180, 360, "it must be from -180 to 360 degrees"};
    TRY(check_range(fit, "the latitude", sample_numbers(fit->request.rows, COORDINATES, 0), &LATITUDE));
    TRY(check_range(fit, "the longitude", sample_numbers(fit->request.rows, COORDINATES, 1), &LONGITUDE));
    fit->result.conley_km = fit->request.options->conley_km;
    fit->result.conley_tapers = fit->request.options->conley_tapers;
    fit->work.sum_meat = sum_over_distance;
    return sum_sandwich(&fit->model);
}

static bool is_asked(const model *parsed) {
    return parsed->options.vcov == FEREG_VCOV_CONLEY;
}

static bool want_coordinates(model_options *options, region **memory) {
    const wanted_columns wanted = {COORDINATES, option_text(options, "coordinates"), "two columns, LAT,LON",
                                   .count = 2};
    return options->vcov != FEREG_VCOV_CONLEY || want_columns(options, wanted, memory);
}

static const option_row OPTIONS[] = {
    {"coordinates", "LAT,LON", "in degrees, for Conley's errors", set_text, BY_NAME}, {0}};

const method CONLEY = {COVARIANCE_STAGE, .options = OPTIONS, .is_asked = is_asked, .imply = want_coordinates,
                       .run = find_covariance};
