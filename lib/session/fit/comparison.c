#include "session/fit/comparison.h"

#include "base/error.h"
#include "base/numbers.h"
#include "report/result.h"
#include "session/fit/prepare.h"

#include <float.h>
#include <math.h>

/* Enough for the solver to decide on its preconditioner, which then serves both precisions. */
enum { ITERATIONS_TO_PRECONDITION = 16 };

static void start_afresh(shared_solver *solver) {
    store_clear(&solver->store);
    prepared_take_peak_bytes(solver->prepared);
}

/* CUDA loads a kernel at its first launch, and the preconditioner is built at first need. */
static fereg_status warm_up(fitter *work, const job *head, fereg_precision precision, int iterations,
                            fereg_error *error) {
    solve_options options = resolve_solve_options(&head->parsed->options, precision);
    options.max_iterations = (int)smaller(options.max_iterations, iterations);
    TRY(demean_job(work, head, &options, error));
    start_afresh(head->solver);
    return FEREG_OK;
}

static fereg_status fit_in_single(fitter *work, const job *head, fit *in_single, fereg_error *error) {
    work->watch = stopwatch_start();
    const fereg_status status = fit_job(work, head, FEREG_SINGLE, in_single);
    if (status != FEREG_OK) {
        fit_set_failed(in_single, head);
        if (!head->solver->prepared || (status != FEREG_BAD_DATA && status != FEREG_NOT_CONVERGED)) {
            *error = in_single->error;
            return status;
        }
    }
    in_single->result.fit = NULL;
    family_drop_rows(in_single->family);
    start_afresh(head->solver);
    return FEREG_OK;
}

static double relative_difference(double a, double b) {
    return a == b ? 0 : fabs(a - b) / fmax(fabs(a), fabs(b));
}

static double misfit(const fereg_result *result) {
    return result->likelihood ? result->likelihood->deviance : result->rss;
}

/* Over the terms that both fits kept; fmax passes over NaN, so what is undefined for all stays NaN. A
 * model without coefficients is judged by its residuals' sum of squares. */
static fereg_comparison compare(const fereg_result *in_double, const fereg_result *in_single) {
    double relative = NAN, in_std_errors = NAN;
    if (in_double->coefficient_count == 0)
        relative = relative_difference(misfit(in_double), misfit(in_single));
    for (size_t i = 0; i < in_double->coefficient_count; i++) {
        const fereg_coefficient *exact = &in_double->coefficients[i];
        const fereg_coefficient *rough = find_coefficient(in_single, exact->term);
        if (!rough)
            continue;
        const double difference = fabs(rough->estimate - exact->estimate);
        relative = fmax(relative, relative_difference(exact->estimate, rough->estimate));
        if (exact->std_error > 0)
            in_std_errors = fmax(in_std_errors, difference / exact->std_error);
    }
    return (fereg_comparison){
        .max_relative_difference = relative,
        .max_difference_in_std_errors = in_std_errors,
        .matching_digits = isnan(relative) ? relative : fmax(0, fmin(DBL_DIG, floor(-log10(relative)))),
        .speedup = in_double->seconds.demean / in_single->seconds.demean,
    };
}

fereg_status fit_job_in_both(fitter *work, const job *head, fit *in_double, fit *in_single) {
    stopwatch_lap(&work->watch, &work->watch.seconds.prepare);
    const fereg_seconds so_far = work->watch.seconds;
    TRY(warm_up(work, head, FEREG_DOUBLE, ITERATIONS_TO_PRECONDITION, &in_double->error));
    TRY(warm_up(work, head, FEREG_SINGLE, 1, &in_double->error));
    TRY(fit_in_single(work, head, in_single, &in_double->error));

    work->watch = (stopwatch){.lap_start = seconds_now(), .seconds = so_far};
    TRY(fit_job(work, head, FEREG_DOUBLE, in_double));
    in_double->result.single = &in_single->result;
    if (!in_single->result.error)
        in_double->result.comparison = compare(&in_double->result, &in_single->result);
    return FEREG_OK;
}
