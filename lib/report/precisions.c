#include "report/precisions.h"

#include "report/result.h"
#include "report/tables/cells.h"
#include "report/text.h"

#include <float.h>
#include <math.h>

/* ---- In numbers ---- */

static double relative_difference(double a, double b) {
    return a == b ? 0 : fabs(a - b) / fmax(fabs(a), fabs(b));
}

static double matching_digits(double relative) {
    return isnan(relative) ? relative : fmax(0, fmin(DBL_DIG, floor(-log10(relative))));
}

static double in_std_errors(const fereg_coefficient *exact, const fereg_coefficient *rough) {
    return fabs(rough->estimate - exact->estimate) / exact->std_error;
}

static double misfit(const fereg_result *result) {
    return result->likelihood ? result->likelihood->deviance : result->rss;
}

/* Over the terms that both fits kept; fmax passes over NaN, so what is undefined for all stays NaN. A
 * model without coefficients is judged by its residuals' sum of squares. */
fereg_comparison compare_precisions(const fereg_result *in_double, const fereg_result *in_single) {
    double relative = NAN, scaled = NAN;
    if (in_double->coefficient_count == 0)
        relative = relative_difference(misfit(in_double), misfit(in_single));
    for (size_t i = 0; i < in_double->coefficient_count; i++) {
        const fereg_coefficient *exact = &in_double->coefficients[i];
        const fereg_coefficient *rough = find_coefficient(in_single, exact->term);
        if (!rough)
            continue;
        relative = fmax(relative, relative_difference(exact->estimate, rough->estimate));
        if (exact->std_error > 0)
            scaled = fmax(scaled, in_std_errors(exact, rough));
    }
    return (fereg_comparison){
        .max_relative_difference = relative,
        .max_difference_in_std_errors = scaled,
        .matching_digits = matching_digits(relative),
        .speedup = in_double->seconds.demean / in_single->seconds.demean,
    };
}

/* ---- As text ---- */

/* Differences below this share of a standard error change no test and no table's conclusion. */
static const double NEGLIGIBLE = 0.01;

static void add_number(grid *table, const char *format, double value) {
    add_cell(table, printed_cell(table->memory, format, value));
}

static void write_both_estimates(FILE *out, const fereg_result *result, scratch *memory) {
    const fereg_coefficient absent = without_estimate(NULL);
    grid table = {.memory = memory};
    add_headings(&table, (const char *[]){"", "Double", "Single", "SE, double", "SE, single", "Digits",
                                          "Diff./SE", NULL});
    for (size_t i = 0; i < result->coefficient_count; i++) {
        const fereg_coefficient *exact = &result->coefficients[i],
                                *found = find_coefficient(result->single, exact->term),
                                *rough = found ? found : &absent;
        add_row(&table, exact->term, i == 0);
        add_number(&table, "%.10g", exact->estimate);
        add_number(&table, "%.10g", rough->estimate);
        add_number(&table, "%.8g", exact->std_error);
        add_number(&table, "%.8g", rough->std_error);
        add_number(&table, "%.0f", matching_digits(relative_difference(exact->estimate, rough->estimate)));
        add_number(&table, "%.1e", in_std_errors(exact, rough));
    }
    write_if_filled(out, &table);
}

static void write_both_efforts(FILE *out, const fereg_result *result, scratch *memory) {
    grid table = {.memory = memory};
    const char *bytes = result->solver.device == FEREG_DEVICE_GPU ? "GPU memory (MB)" : "Memory (MB)";
    add_headings(&table, (const char *[]){"", "Iterations", "Demeaning (ms)", bytes, NULL});
    for (const fereg_result *fit = result; fit; fit = fit->single) {
        add_row(&table, PRECISION_NAMES[fit->solver.precision], fit == result);
        add_number(&table, "%.0f", fit->solver.iterations);
        add_number(&table, "%.2f", 1e3 * fit->seconds.demean);
        add_number(&table, "%.2f", 1e-6 * (double)fit->solver.peak_bytes);
    }
    write_if_filled(out, &table);
}

static void write_verdict(FILE *out, bool is_enough, const char *reason) {
    fprintf(out, "Single precision is %senough for this model: ", is_enough ? "" : "not ");
    put_escaped(out, reason, NULL);
    fputc('\n', out);
}

/* NULL if single precision gave the same coefficients, and standard errors for the same ones. */
static const char *find_disagreement(const fereg_result *in_double, const fereg_result *in_single) {
    if (in_single->solver.precision != FEREG_SINGLE)
        return "it is too coarse, and the fit beside that in double is in mixed precision.";
    for (size_t i = 0; i < in_double->coefficient_count; i++) {
        const fereg_coefficient *exact = &in_double->coefficients[i],
                                *rough = find_coefficient(in_single, exact->term);
        if (!rough)
            return "it finds other terms collinear.";
        if (isnan(exact->std_error) != isnan(rough->std_error))
            return "it finds other standard errors undefined.";
    }
    return in_single->coefficient_count == in_double->coefficient_count ? NULL
                                                                        : "it finds other terms collinear.";
}

/* Of an estimate or of its standard error, in standard errors. NaN if no coefficient has one. */
static double largest_difference(const fereg_result *in_double, const fereg_result *in_single) {
    double largest = NAN;
    for (size_t i = 0; i < in_double->coefficient_count; i++) {
        const fereg_coefficient *exact = &in_double->coefficients[i],
                                *rough = find_coefficient(in_single, exact->term);
        if (exact->std_error > 0)
            largest = fmax(largest,
                           fmax(in_std_errors(exact, rough), fabs(rough->std_error / exact->std_error - 1)));
    }
    return largest;
}

/* With no standard error to measure by, the fits must agree to four digits. That suits the sum of squared
 * residuals, which are orthogonal to the solver's error, so that their sum is off by its square. */
static void judge_differences(FILE *out, const fereg_result *result, scratch *memory) {
    const double largest = largest_difference(result, result->single),
                 relative = result->comparison.max_relative_difference;
    if (isnan(largest))
        write_verdict(out, relative < NEGLIGIBLE * NEGLIGIBLE,
                      NEW_TEXT(memory, "the %s differ by %.1e of their size.",
                               result->coefficient_count > 0 ? "estimates" : "sums of squared residuals",
                               relative));
    else
        write_verdict(out, largest < NEGLIGIBLE,
                      NEW_TEXT(memory, "the fits differ by %s %.1e standard errors.",
                               largest < NEGLIGIBLE ? "at most" : "up to", largest));
}

void write_comparison(FILE *out, const fereg_result *result, scratch *memory) {
    const fereg_result *in_single = result->single;
    fputc('\n', out);
    if (in_single->error) {
        write_verdict(out, false, in_single->error->message);
        return;
    }
    write_both_estimates(out, result, memory);
    write_both_efforts(out, result, memory);
    const char *disagreement = find_disagreement(result, in_single);
    if (disagreement)
        write_verdict(out, false, disagreement);
    else
        judge_differences(out, result, memory);
}
