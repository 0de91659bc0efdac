/* Tidy CSV: a line for each model and term. A model without terms, or one that failed, has one line. */
#include "../scratch.h"
#include "base/csv_cell.h"
#include "base/number_text.h"
#include "base/numbers.h"
#include "formats.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char HEADER[] =
    "model,formula,by,level,outcome,term,estimate,std_error,statistic,p_value,conf_low,conf_high,"
    "n_obs,df_residual,r2,r2_within,vcov_type,precision,error\n";

static void put_text(FILE *out, const char *text) {
    fputc(',', out);
    if (!text)
        return;
    char *cell = or_exit(malloc(csv_cell_size(strlen(text))));
    write_csv_cell(cell, text);
    fputs(cell, out);
    free(cell);
}

static void put_line(FILE *out, const fereg_result *result, size_t number, const fereg_coefficient *term) {
    const bool is_fitted = !result->error;
    const char *names[] = {result->formula, result->by_name, result->by_level, result->outcome, term->term};
    const double numbers[] = {
        term->estimate, term->std_error,  term->statistic,       term->p_value,
        term->conf_low, term->conf_high,  (double)result->n_obs, (double)result->df_residual,
        result->r2,     result->r2_within};
    fprintf(out, "%zu", number);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        put_text(out, names[i]);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        char text[NUMBER_TEXT_SIZE];
        write_double(text, numbers[i]);
        fprintf(out, ",%s", is_fitted && isfinite(numbers[i]) ? text : "");
    }
    put_text(out, is_fitted ? VCOV_NAMES[result->vcov_type] : NULL);
    put_text(out, is_fitted ? PRECISION_NAMES[result->solver.precision] : NULL);
    put_text(out, is_fitted ? NULL : result->error->message);
    fputc('\n', out);
}

void write_csv(FILE *out, const fereg_result *result, size_t number) {
    static const fereg_coefficient NO_TERM = {NULL, NAN, NAN, NAN, NAN, NAN, NAN, NULL, NULL, NULL};
    if (number == 1)
        fputs(HEADER, out);
    for (; result; result = result->single) {
        if (result->coefficient_count == 0)
            put_line(out, result, number, &NO_TERM);
        for (size_t i = 0; i < result->coefficient_count; i++)
            put_line(out, result, number, &result->coefficients[i]);
    }
}
