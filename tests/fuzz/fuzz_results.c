/* The input is a file of results. What is read must go into every format and into a figure. */
#include "base/numbers.h"
#include "fereg.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static bool discard(const char *bytes, size_t size, void *user) {
    (void)bytes, (void)size, (void)user;
    return true;
}

static void write_all(fereg_result_list list, const char *format, fereg_layout layout) {
    const fereg_destination nowhere = {.sink = discard};
    fereg_error error;
    fereg_settings *settings = fereg_settings_new();
    fereg_report *report;
    if (fereg_settings_set(settings, "format", format, &error) != FEREG_OK ||
        fereg_report_open(settings, &nowhere, &report, &error) != FEREG_OK)
        abort();
    for (size_t i = 0; i < list.count; i++)
        fereg_report_add(report, list.results[i], NULL, layout, &error);
    fereg_report_flush(report, &error);
    fereg_report_draw(report, &nowhere, &error);
    fereg_report_close(report);
    fereg_settings_free(settings);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const FORMATS[] = {"table", "json", "csv", "markdown", "latex", "html"};
    const int file = memfd_create("input", 0);
    if (file < 0 || write(file, data, size) != (ssize_t)size)
        abort();
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    fereg_result_list list;
    if (fereg_read_results((const char *[]){path}, 1, &list, &(fereg_error){0}) == FEREG_OK) {
        write_all(list, "table", FEREG_ALONE);
        for (size_t i = 0; i < COUNT_OF(FORMATS); i++)
            write_all(list, FORMATS[i], FEREG_SIDE_BY_SIDE);
    }
    fereg_result_list_free(&list);
    close(file);
    return 0;
}
