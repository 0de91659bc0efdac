/* The input is a formula or a Stata line and, on further lines, a filter, weights, clusters and a definition.
 * What parses is fitted to a small panel. */
#include "fereg.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_MODELS_FITTED = 4 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = strndup((const char *)data, size), *rest = text;
    const char *formula = strsep(&rest, "\n"), *filter = strsep(&rest, "\n"), *weights = strsep(&rest, "\n");
    const char *clusters = strsep(&rest, "\n");
    fereg_plan *plan = fereg_plan_new();
    fereg_error error;
    fereg_settings *settings = fereg_settings_new();
    const char *const options[][2] = {{"if", filter},     {"weights", weights}, {"cluster", clusters},
                                      {"define", rest},   {"panel", "g,t"},     {"device", "cpu"},
                                      {"max-iter", "50"}, {"threads", "1"}};
    for (size_t i = 0; i < sizeof options / sizeof *options; i++)
        if (options[i][1])
            fereg_settings_set(settings, options[i][0], options[i][1], &error);
    if (fereg_plan_add_with(plan, formula, settings, NULL, &error) != FEREG_OK) {
        if (error.caret < 0 || (size_t)error.caret > strlen(error.excerpt))
            abort();
    } else if (fereg_plan_size(plan) <= MOST_MODELS_FITTED) {
        fereg_run_with(plan, "tests/fuzz/seeds/csv/plain.csv", settings, NULL, &error);
    }
    fereg_plan_free(plan);
    fereg_settings_free(settings);
    free(text);
    return 0;
}
