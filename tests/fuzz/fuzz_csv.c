/* Reads the input as a data file and fits models to its first columns, which takes in the layout, the chunks,
 * the levels and the estimator. Also holds the scanner against libcsv. */
#include "../unit/same_blocks.h"
#include "table/cells/vectors.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { NAMES = 3, NAME_BYTES = 64 };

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

static void fit_models(const char *path, const first_names *kept) {
    const char *a = kept->names[0], *b = kept->names[1], *c = kept->names[2];
    char formula[512], panel[256];
    fereg_error error;
    fereg_plan *plan = fereg_plan_new();
    snprintf(panel, sizeof panel, "`%s`,`%s`", a, b);
    snprintf(formula, sizeof formula, "`%s` ~ sw(`%s`, l(`%s`), 1 | `%s` + `%s`)", c, a, c, a, b);
    fereg_plan_add(plan, formula, &(fereg_model_options){.panel = panel, .device = FEREG_DEVICE_CPU}, &error);
    fereg_run(plan, path, &(fereg_run_options){.threads = 1}, &error);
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
    if (fereg_list_columns(path, NULL, keep_name, &kept, &error) == FEREG_OK)
        fit_models(path, &kept);
    close(file);
    return 0;
}
