#include "report/rows/row_table.h"

#include "base/error.h"

#include <math.h>
#include <stdlib.h>

typedef struct {
    const sample *rows;
    const row_column *columns;
    int count;
} row_table;

static void format_header(const void *state, int64_t begin, int64_t end, csv_text *text) {
    const row_table *saved = state;
    (void)begin;
    (void)end;
    csv_add_text(text, "row");
    for (int j = 0; j < saved->count; j++)
        csv_add_text(text, saved->columns[j].name);
    csv_end_line(text);
}

/* How many of the problem's rows come before an input row. */
static int64_t rows_before(const sample *rows, int64_t input_row) {
    if (!rows->input_row)
        return input_row;
    int64_t low = 0, high = rows->problem.rows;
    while (low < high) {
        const int64_t middle = low + (high - low) / 2;
        if (rows->input_row[middle] < input_row)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void format_rows(const void *state, int64_t begin, int64_t end, csv_text *text) {
    const row_table *saved = state;
    const int32_t *input_row = saved->rows->input_row;
    const int64_t first = rows_before(saved->rows, begin), used = rows_before(saved->rows, end) - first;
    double *values = calloc((size_t)(used * saved->count) + 1, sizeof *values);
    if (!values) {
        text->failed = true;
        return;
    }
    for (int j = 0; j < saved->count && used > 0; j++)
        saved->columns[j].values.fill(saved->columns[j].values.state, first, used, values + j * used);

    for (int64_t line = begin, next = 0; line < end; line++) {
        const bool is_used = next < used && (!input_row || input_row[first + next] == line);
        csv_add_integer(text, line + 1);
        for (int j = 0; j < saved->count; j++)
            csv_add_number(text, is_used ? values[j * used + next] : (double)NAN);
        csv_end_line(text);
        next += is_used;
    }
    free(values);
}

fereg_status write_row_table(const csv_output *output, const sample *rows, const row_column *columns,
                             int count, fereg_error *error) {
    const row_table saved = {rows, columns, count};
    TRY(write_lines(output, 1, count + 1, format_header, &saved, error));
    return write_lines(output, rows->input_rows, count + 1, format_rows, &saved, error);
}
