#include "methods/demeaning.h"

#include "base/error.h"
#include "base/numbers.h"

#include <math.h>
#include <stdlib.h>

static fereg_status fail_to_converge(const model_column *column, const solve_options *options,
                                     fereg_error *error) {
    const column_facts *facts = prepared_column_facts(column->values);
    return FAIL(error, FEREG_NOT_CONVERGED,
                "demeaning %s did not converge: after %d iteration%s the relative error is about %.2g, "
                "and the tolerance is %g; %s",
                column->name, facts->iterations, facts->iterations == 1 ? "" : "s", facts->error_estimate,
                options->tolerance, advice_on_convergence(facts, options));
}

fereg_status check_convergence(const model_column *columns, int count, const solve_options *options,
                               fereg_solver_report *report, fereg_error *error) {
    for (const model_column *column = columns; column < columns + count; column++) {
        const column_facts *facts = prepared_column_facts(column->values);
        if (!facts->converged)
            return fail_to_converge(column, options, error);
        report->iterations = (int)larger(report->iterations, facts->iterations);
        report->error_estimate = fmax(report->error_estimate, facts->error_estimate);
        report->multigrid |= facts->multigrid;
    }
    report->converged = true;
    return FEREG_OK;
}

/* From malloc. */
static within_column **list_values(const model_column *columns, int count) {
    within_column **values = malloc((size_t)count * sizeof(within_column *));
    for (int j = 0; values && j < count; j++)
        values[j] = columns[j].values;
    return values;
}

fereg_status demean_columns(prepared_problem *prepared, const model_column *columns, int count,
                            const solve_options *options, fereg_solver_report *report, fereg_error *error) {
    within_column **values = list_values(columns, count);
    const fereg_status status =
        values ? prepared_demean(prepared, values, count, options, &report->iteration_seconds, error)
               : FAIL_NO_MEMORY(error);
    free(values);
    TRY(status);
    return check_convergence(columns, count, options, report, error);
}

fereg_status multiply_columns(prepared_problem *prepared, const model_column *columns, int count,
                              double *products, fereg_error *error) {
    within_column **values = list_values(columns, count);
    const fereg_status status =
        values ? prepared_cross_products(prepared, values, count, products, error) : FAIL_NO_MEMORY(error);
    free(values);
    return status;
}
