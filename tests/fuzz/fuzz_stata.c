/* Reads the input as a Stata file of the formats that fereg decodes itself: each of its first columns as
 * numbers, and then as levels, with their labels. */
#include "io/format.h"
#include "io/table.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MOST_COLUMNS = 8 };

static void read_column(table_reader *reader, column_uses *uses, int index) {
    const table *data;
    fereg_error error;
    uses[index] = USE_NUMBERS_OR_TEXT;
    table_read(reader, uses, &data, &error);
    uses[index] = USE_CODES;
    const bool is_read = table_read(reader, uses, &data, &error) == FEREG_OK;
    uses[index] = 0;
    for (int64_t row = 0; is_read && row < data->rows; row++) {
        const table_column *column = &data->columns[index];
        const int32_t code = column->codes[row];
        label_buffer room;
        if (code < -1 || code >= column->code_range || (code >= 0 && !level_label(column, code, &room)))
            abort();
    }
}

static void read_file(const char *path) {
    static const run_options OPTIONS;
    const run_context context = {.pool = pool_new(1), .options = &OPTIONS};
    table_reader *reader;
    fereg_error error;
    if (table_open(path, &context, &reader, &error) == FEREG_OK) {
        const int count = table_header_of(reader)->column_count;
        column_uses *uses = calloc((size_t)count, sizeof *uses);
        for (int i = 0; uses && i < count && i < MOST_COLUMNS; i++)
            read_column(reader, uses, i);
        free(uses);
    }
    table_close(reader);
    pool_free(context.pool);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!STATA_FORMAT.recognises((span){(const char *)data, size}))
        return 0;
    const int file = memfd_create("input", 0);
    if (write(file, data, size) != (ssize_t)size)
        abort();
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    read_file(path);
    close(file);
    return 0;
}
