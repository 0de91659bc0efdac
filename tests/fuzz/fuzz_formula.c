/* The input is a formula or a Stata line and, on further lines, a filter, weights and clusters. What parses
 * is fitted to a small panel. */
#include "fereg.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_MODELS_FITTED = 4 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = strndup((const char *)data, size), *rest = text;
    const char *formula = strsep(&rest, "\n"), *filter = strsep(&rest, "\n"), *weights = strsep(&rest, "\n");
    const fereg_model_options options = {.filter = filter,
                                         .weights = weights,
                                         .cluster = rest,
                                         .panel = "g,t",
                                         .device = FEREG_DEVICE_CPU,
                                         .max_iterations = 50};
    fereg_plan *plan = fereg_plan_new();
    fereg_error error;
    if (fereg_plan_add(plan, formula, &options, &error) != FEREG_OK) {
        if (error.caret < 0 || (size_t)error.caret > strlen(error.excerpt))
            abort();
    } else if (fereg_plan_size(plan) <= MOST_MODELS_FITTED) {
        fereg_run(plan, "tests/fuzz/seeds/csv/plain.csv", &(fereg_run_options){.threads = 1}, &error);
    }
    fereg_plan_free(plan);
    free(text);
    return 0;
}
