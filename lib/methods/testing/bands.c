/* --bands: the sup-t band of Montiel Olea and Plagborg-Møller, "Simultaneous confidence bands: theory,
 * implementation, and an application to SVARs", Journal of Applied Econometrics 34(1), 2019.
 *
 * The critical value c has P(max |T_j| > c) = alpha, where T is normal or t with the matches' correlation R.
 * Write R = F F', where F has q columns, the rank of R. Then T = r F u for a direction u that is uniform on
 * the sphere, and r^2 / q has the F distribution with q and the model's degrees of freedom. So
 *
 *   P(max |T_j| > c) = the mean over u of P(r > c / m),   where m = max |F u|.
 *
 * Only the directions are drawn. Each is a function of its number alone, so that c is the same in every run,
 * and more are drawn until the standard error of c is small. */
#include "base/numbers.h"
#include "device/steps/resampling.h"
#include "methods/method.h"
#include "methods/testing/functions.h"
#include "stats/distributions.h"
#include "stats/eigen.h"

#include <math.h>

enum { BLOCK_DRAWS = 256, ROUND_DRAWS = 1 << 14, MOST_DRAWS = 1 << 26, BINS = 1024 };

#define LEAST_EIGENVALUE 1e-10
#define WANTED_ERROR 0.002 /* a fifth of the accuracy that the manual states */

/* ---- The draws ---- */

/* The values of m lie in (0, 1]. Those in one bin differ so little that their mean stands for them. */
typedef struct {
    double count, sum;
} bin;

typedef struct {
    matrix root; /* F */
    double df;
    int count;       /* of the draws so far */
    bin *bins;       /* of those draws */
    double *largest; /* m, for each draw of a round */
    matrix room;     /* for each thread, the normals of a block and then F times them */
} directions;

/* Box and Muller's method. A float has digits enough for a draw, and takes half the time. */
static void draw_normals(int first_draw, matrix normals) {
    for (int i = 0; i < normals.rows; i++) {
        for (int j = 0; j < BLOCK_DRAWS; j += 2) {
            const uint64_t bits = random_bits(1, (uint64_t)i << 32 | (uint64_t)(first_draw + j));
            const float radius = sqrtf(-2 * logf(((float)(bits >> 41) + 0.5F) * 0x1p-23F)),
                        angle = (float)(uint32_t)bits * (float)(M_PI * 0x1p-31);
            CELL(normals, i, j) = radius * cosf(angle);
            CELL(normals, i, j + 1) = radius * sinf(angle);
        }
    }
}

static void draw_blocks(void *state, int64_t begin, int64_t end, int thread) {
    const directions *drawn = state;
    const int matches = drawn->root.rows, rank = drawn->root.columns, top = thread * (rank + matches);
    const matrix normals = block_of(drawn->room, top, 0, rank, BLOCK_DRAWS),
                 statistics = block_of(drawn->room, top + rank, 0, matches, BLOCK_DRAWS);
    for (int64_t first = begin; first < end; first += BLOCK_DRAWS) {
        double squares[BLOCK_DRAWS] = {0}, largest[BLOCK_DRAWS] = {0};
        draw_normals(drawn->count + (int)first, normals);
        scale_matrix(statistics, 0);
        add_product(&(algebra){0}, drawn->root, normals, statistics);
        for (int i = 0; i < rank; i++)
            for (int j = 0; j < BLOCK_DRAWS; j++)
                squares[j] += CELL(normals, i, j) * CELL(normals, i, j);
        for (int i = 0; i < matches; i++) {
            for (int j = 0; j < BLOCK_DRAWS; j++) {
                const double size = fabs(CELL(statistics, i, j));
                largest[j] = size > largest[j] ? size : largest[j];
            }
        }
        for (int j = 0; j < BLOCK_DRAWS; j++)
            drawn->largest[first + j] = largest[j] / sqrt(squares[j]);
    }
}

static void draw_round(thread_pool *pool, directions *drawn) {
    parallel_for(pool, ROUND_DRAWS, BLOCK_DRAWS, draw_blocks, drawn);
    for (int i = 0; i < ROUND_DRAWS; i++) {
        bin *its = &drawn->bins[smaller((int64_t)(drawn->largest[i] * BINS), BINS - 1)];
        its->count++;
        its->sum += drawn->largest[i];
    }
    drawn->count += ROUND_DRAWS;
}

/* ---- The critical value ---- */

typedef struct {
    double mean, variance; /* over the draws */
} chance;

static chance chance_of_exceeding(const directions *drawn, double critical_value) {
    const int rank = drawn->root.columns;
    double mean = 0, square = 0;
    for (const bin *each = drawn->bins; each < drawn->bins + BINS; each++) {
        if (each->count == 0)
            continue;
        const double radius = critical_value * each->count / each->sum,
                     tail = f_p_value(radius * radius / rank, rank, drawn->df);
        mean += tail * each->count / drawn->count;
        square += tail * tail * each->count / drawn->count;
    }
    return (chance){mean, square - mean * mean};
}

/* It lies between the critical value of one interval and Bonferroni's. */
static double solve_for_critical_value(const directions *drawn, double alpha) {
    double low = t_critical_value(alpha, drawn->df),
           high = t_critical_value(alpha / drawn->root.rows, drawn->df);
    while (high - low > 1e-5 + 1e-12 * high) {
        const double middle = (low + high) / 2;
        *(chance_of_exceeding(drawn, middle).mean > alpha ? &low : &high) = middle;
    }
    return high;
}

/* By the delta method, with the slope of the chance taken over a step of 0.1%. */
static double draws_needed(const directions *drawn, double critical_value) {
    const double step = 1e-3 * critical_value;
    const chance at = chance_of_exceeding(drawn, critical_value);
    const double slope = (at.mean - chance_of_exceeding(drawn, critical_value + step).mean) / step;
    return at.variance / pow(slope * WANTED_ERROR, 2);
}

static fereg_status simulate(const fitted_model *fit, matrix root, fereg_band *band) {
    algebra *memory = fit->work->scratch;
    const int threads = pool_threads(memory->pool);
    directions drawn = {root, fit->df, .bins = algebra_alloc(memory, BINS, sizeof(bin)),
                        .largest = algebra_alloc(memory, ROUND_DRAWS, sizeof(double)),
                        .room = zero_matrix(memory, threads * (root.rows + root.columns), BLOCK_DRAWS)};
    TRY(check_memory(fit->work));
    for (double needed = ROUND_DRAWS; drawn.count < needed;) {
        if (needed > MOST_DRAWS)
            return FAIL(fit->work->error, FEREG_BAD_DATA,
                        "--bands '%.200s': the critical value, about %.3g, lies too far out to be found to "
                        "0.01; lower --level",
                        band->pattern, band->critical_value);
        while (drawn.count < needed)
            draw_round(memory->pool, &drawn);
        band->critical_value = solve_for_critical_value(&drawn, significance_of(fit->work));
        needed = draws_needed(&drawn, band->critical_value);
    }
    return FEREG_OK;
}

static matrix root_of_correlation(algebra *memory, const fereg_result *result, column_list matches) {
    matrix correlation = zero_matrix(memory, matches.count, matches.count);
    for (int i = 0; i < correlation.rows; i++)
        for (int j = 0; j < correlation.columns; j++)
            CELL(correlation, i, j) =
                result->vcov[(size_t)matches.at[i] * result->coefficient_count + (size_t)matches.at[j]] /
                result->coefficients[matches.at[i]].std_error / result->coefficients[matches.at[j]].std_error;
    const matrix vectors = eigenvectors(memory, correlation), values = sandwich(memory, vectors, correlation);
    int first = values.rows;
    for (; first > 0 && CELL(values, first - 1, first - 1) > LEAST_EIGENVALUE; first--)
        scale_matrix(row_of(vectors, first - 1), sqrt(CELL(values, first - 1, first - 1)));
    return transposed(memory, rows_from(vectors, first));
}

/* A match whose error is zero or undefined takes no part. */
static fereg_status find_critical_value(const fitted_model *fit, const fereg_result *result,
                                        column_list matches, fereg_band *band) {
    column_list varying = {.at = algebra_alloc(fit->work->scratch, matches.count, sizeof(int))};
    TRY(check_memory(fit->work));
    for (int i = 0; i < matches.count; i++)
        if (isnormal(result->coefficients[matches.at[i]].std_error))
            varying.at[varying.count++] = matches.at[i];
    band->critical_value = fit->critical_value;
    if (varying.count < 2)
        return FEREG_OK;
    const matrix root = root_of_correlation(fit->work->scratch, result, varying);
    TRY(check_memory(fit->work));
    return root.columns > 1 ? simulate(fit, root, band) : FEREG_OK;
}

/* ---- The bands ---- */

/* A coefficient that several patterns match keeps its widest band, so that each of them covers. */
static void widen_band(fereg_coefficient *of, fereg_interval *band, double critical_value) {
    const double half = critical_value * of->std_error;
    if (!of->band || of->estimate + half > band->high)
        *band = (fereg_interval){of->estimate - half, of->estimate + half};
    of->band = band;
}

static fereg_status add_bands(model_fit *whole) {
    const fitted_model *fit = &whole->model;
    const text_list patterns = option_texts(&whole->parsed->options, "bands");
    fereg_band *bands = algebra_alloc(fit->work->lasting, (int)patterns.count, sizeof *bands);
    fereg_interval *intervals = algebra_alloc(fit->work->lasting, fit->listed.count, sizeof *intervals);
    TRY(check_memory(fit->work));
    const struct algebra_block *mark = fit->work->scratch->newest;
    for (size_t i = 0; i < patterns.count; i++) {
        column_list matches;
        bands[i].pattern = patterns.texts[i];
        TRY(match_coefficients(&(coefficient_names){fit, &whole->result, "--bands"}, bands[i].pattern,
                               &matches));
        TRY(find_critical_value(fit, &whole->result, matches, &bands[i]));
        for (const int *match = matches.at; match < matches.at + matches.count; match++)
            widen_band(&fit->listed.table[*match], &intervals[*match], bands[i].critical_value);
        algebra_release(fit->work->scratch, mark);
    }
    whole->result.band_count = patterns.count;
    whole->result.bands = bands;
    return FEREG_OK;
}

static const option_row OPTIONS[] = {
    {"bands", "PATTERN", "intervals that cover all its matches at once", set_list, BY_NAME}, {0}};

const method BANDS = {AFTER_STAGE, "--bands", OPTIONS, .reads_only_estimates = true, .run = add_bands};
