#include "precision.h"

#include "../text.h"
#include "numbers.h"
#include "session/options/table.h"
#include "session/terms.h"

#include <float.h>
#include <math.h>

/* Differences below this share of a standard error change no test and no table's conclusion. */
static const double NEGLIGIBLE = 0.01;

static void add_number(grid *table, const char *format, double value) {
    add_cell(table, printed_cell(table->memory, format, value));
}

static double matching_digits(double a, double b) {
    return a == b ? DBL_DIG : fmax(0, fmin(DBL_DIG, floor(-log10(fabs(a - b) / fmax(fabs(a), fabs(b))))));
}

/* Gives the largest difference of an estimate or of its standard error, in standard errors. */
static double write_coefficients(FILE *out, const fereg_result *in_double, const fereg_result *in_single) {
    static const fereg_coefficient ABSENT = {.estimate = NAN, .std_error = NAN};
    region *memory = NULL;
    grid table = {.memory = &memory};
    double worst = 0;
    add_headings(&table, (const char *[]){"", "Double", "Single", "SE, double", "SE, single", "Digits",
                                          "Diff./SE", NULL});
    for (size_t i = 0; i < in_double->coefficient_count; i++) {
        const fereg_coefficient *exact = &in_double->coefficients[i],
                                *rough = find_coefficient(in_single, exact->term);
        const double difference =
            rough ? fabs(rough->estimate - exact->estimate) / exact->std_error : INFINITY;
        rough = rough ? rough : &ABSENT;
        add_row(&table, exact->term, i == 0);
        add_number(&table, "%.10g", exact->estimate);
        add_number(&table, "%.10g", rough->estimate);
        add_number(&table, "%.8g", exact->std_error);
        add_number(&table, "%.8g", rough->std_error);
        add_number(&table, "%.0f",
                   rough == &ABSENT ? NAN : matching_digits(exact->estimate, rough->estimate));
        add_number(&table, "%.1e", rough == &ABSENT ? NAN : difference);
        worst = fmax(worst, fmax(difference, fabs(rough->std_error / exact->std_error - 1)));
    }
    if (in_double->coefficient_count > 0) {
        write_text_grid(out, &table);
        fputc('\n', out);
    }
    region_free(memory);
    return worst;
}

static void write_effort(FILE *out, const fereg_result *in_double) {
    region *memory = NULL;
    grid table = {.memory = &memory};
    add_headings(&table, (const char *[]){"", "Iterations", "Demeaning (ms)",
                                          in_double->solver.device == FEREG_DEVICE_GPU ? "GPU memory (MB)"
                                                                                       : "Memory (MB)",
                                          NULL});
    for (const fereg_result *fit = in_double; fit; fit = fit->single) {
        add_row(&table, PRECISION_NAMES[fit->solver.precision], fit == in_double);
        add_number(&table, "%.0f", fit->solver.iterations);
        add_number(&table, "%.2f", 1e3 * fit->seconds.demean);
        add_number(&table, "%.2f", 1e-6 * (double)fit->solver.peak_bytes);
    }
    write_text_grid(out, &table);
    region_free(memory);
}

/* The residuals are orthogonal to the solver's error, so their sum of squares is off by its square. */
static void write_verdict_on_residuals(FILE *out, double difference) {
    fprintf(out,
            "\nSingle precision is %senough for this model: the sums of squared residuals differ by %.1e of "
            "their size.\n",
            difference < NEGLIGIBLE * NEGLIGIBLE ? "" : "not ", difference);
}

void write_precision_comparison(FILE *out, const fereg_result *in_double) {
    const fereg_result *in_single = in_double->single;
    fputc('\n', out);
    if (in_single->error) {
        fputs("Single precision is not enough for this model: ", out);
        put_escaped(out, in_single->error->message, NULL);
        fputc('\n', out);
        return;
    }
    const double worst = write_coefficients(out, in_double, in_single);
    write_effort(out, in_double);
    if (in_single->coefficient_count != in_double->coefficient_count || isinf(worst))
        fputs("\nSingle precision is not enough for this model: it finds other terms collinear.\n", out);
    else if (in_double->coefficient_count == 0)
        write_verdict_on_residuals(out, in_double->comparison.max_relative_difference);
    else
        fprintf(
            out,
            "\nSingle precision is %senough for this model: the fits differ by %s %.1e standard errors.\n",
            worst < NEGLIGIBLE ? "" : "not ", worst < NEGLIGIBLE ? "at most" : "up to", worst);
}
