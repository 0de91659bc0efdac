/* Reads the input as a data file and fits models to its first columns, which takes in the layout, the chunks,
 * the levels and the estimator. Also holds the scanner against libcsv. */
#include "../unit/same_blocks.h"
#include "base/numbers.h"
#include "io/bytes/source.h"
#include "io/cells/vectors.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { NAMES = 3, NAME_BYTES = 64, MOST_BYTES = 1 << 16 };

typedef struct {
    int count;
    char names[NAMES][NAME_BYTES];
} first_names;

static void keep_name(const char *name, void *state) {
    first_names *kept = state;
    if (*name && kept->count < NAMES)
        snprintf(kept->names[kept->count++], NAME_BYTES, "%s", name);
}

static void compare_splitters(const uint8_t *data, size_t size) {
    const int width = 1 + (int)(size % 3);
    const csv_dialect dialect = {',', '\n', width, width, width};
    csv_block scanned = {0}, parsed = {0};
    buffer text = {0};
    if (buffer_append(&text, data, size) && buffer_append(&text, "\n", 1) &&
        scan_block(&scanned, buffer_span(&text), &dialect, machine_vectors())) {
        parse_block(&parsed, buffer_span(&text), &dialect);
        if (!same_blocks(&scanned, &parsed))
            abort();
    }
    csv_block_free(&scanned);
    csv_block_free(&parsed);
    buffer_free(&text);
}

/* False if the file is refused, or is too long to be worth fitting. */
static bool is_worth_fitting(const char *path) {
    const run_context context = {.options = &(run_options){0}};
    source *input = NULL;
    buffer bytes = {0};
    fereg_error error;
    const bool is_short = source_open(path, &context, &input, &error) == FEREG_OK &&
                          source_read(input, 0, MOST_BYTES, &bytes, &error) == FEREG_OK &&
                          bytes.size < MOST_BYTES;
    source_close(input);
    buffer_free(&bytes);
    return is_short;
}

/* `choice` picks one more option. */
static void fit_models(const char *path, const first_names *kept, size_t choice) {
    const char *a = kept->names[0], *b = kept->names[1], *c = kept->names[2];
    const char *const options[][2] = {{"time-step", "auto"},  {"time-step", "month"}, {"time-step", "2"},
                                      {"vcov", "newey-west"}, {"skip-footer", "2"},   {"as-text", a},
                                      {"no-header", NULL}};
    const char *const *option = options[choice % COUNT_OF(options)];
    char formula[512], panel[256];
    fereg_error error;
    fereg_plan *plan = fereg_plan_new();
    fereg_settings *settings = fereg_settings_new();
    snprintf(panel, sizeof panel, "`%s`,`%s`", a, b);
    snprintf(formula, sizeof formula, "`%s` ~ sw(`%s`, l(`%s`), 1 | `%s` + `%s`)", c, a, c, a, b);
    fereg_settings_set(settings, "panel", panel, &error);
    fereg_settings_set(settings, "device", "cpu", &error);
    fereg_settings_set(settings, "threads", "1", &error);
    fereg_settings_set(settings, option[0], option[1], &error);
    fereg_plan_add_with(plan, formula, settings, NULL, &error);
    fereg_run_with(plan, path, settings, NULL, &error);
    fereg_settings_free(settings);
    fereg_plan_free(plan);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    compare_splitters(data, size);
    const int file = memfd_create("input", 0);
    if (write(file, data, size) != (ssize_t)size)
        abort();
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    first_names kept = {0};
    fereg_error error;
    fereg_session *session;
    if (is_worth_fitting(path) && fereg_session_open(path, NULL, NULL, &session, &error) == FEREG_OK) {
        for (size_t i = 0; i < fereg_session_column_count(session); i++)
            keep_name(fereg_session_column(session, i).name, &kept);
        fereg_session_close(session);
        fit_models(path, &kept, size);
    }
    close(file);
    return 0;
}
