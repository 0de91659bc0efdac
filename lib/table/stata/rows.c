/* The second pass over a Stata file: the values of the variables in use, a grid at a time. */
#include "base/error.h"
#include "base/number_text.h"
#include "base/numbers.h"
#include "table/cells/cell_list.h"
#include "table/cells/convert.h"
#include "table/stata/stata.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>

enum { GRID_ROWS = 1024, DAYS_FROM_1960_TO_1970 = 3653, LAST_DAY = 2936549 /* of the year 9999 */ };

typedef struct {
    stata_file *file;
    collector *rows;
    int next_column; /* among those in use */
    int32_t grid_rows;
    cell_list cells;
    double **values;
} stata_rows;

static fereg_status hand_over(stata_rows *work, fereg_error *error) {
    collector *rows = work->rows;
    const cell_grid grid = {.text = work->cells.text.bytes,
                            .starts = (const uint32_t *)work->cells.starts.bytes,
                            .width = rows->column_count,
                            .rows = work->grid_rows,
                            .values = work->values};
    int32_t first_row = 0;
    TRY(collector_claim(rows, &grid, rows->rows + 1, &first_row, error));
    TRY(collector_fill(rows, 0, &grid, first_row, error));
    truncate_cells(&work->cells, 0);
    work->grid_rows = 0;
    const double fraction = (double)rows->rows / (double)larger(rows->expected_rows, 1);
    return report_progress(rows->context, (fereg_progress){.phase = "read", .fraction = fraction}, error);
}

static int choose_variable(int index, readstat_variable_t *variable, const char *label_set_name,
                           void *state) {
    stata_rows *work = state;
    (void)variable, (void)label_set_name;
    if (index != work->rows->columns[work->next_column].index)
        return READSTAT_HANDLER_SKIP_VARIABLE;
    work->next_column = (work->next_column + 1) % work->rows->column_count;
    return READSTAT_HANDLER_OK;
}

/* A number as a level. */
static span spell(double value, bool is_date, char *text) {
    if (isnan(value))
        return span_of("");
    if (!is_date || fabs(value) > LAST_DAY)
        return span_between(text, write_double(text, value));
    const time_t seconds = ((time_t)floor(value) - DAYS_FROM_1960_TO_1970) * 24 * 60 * 60;
    struct tm day;
    return (span){text, strftime(text, NUMBER_TEXT_SIZE, "%Y-%m-%d", gmtime_r(&seconds, &day))};
}

static int take_value(int row, readstat_variable_t *variable, readstat_value_t value, void *state) {
    stata_rows *work = state;
    const column_builder *column = &work->rows->columns[work->next_column];
    const stata_variable *kind = &work->file->variables[column->index];
    char digits[NUMBER_TEXT_SIZE];
    span text = span_of("");
    (void)row;
    if (!kind->is_text) {
        const double number = readstat_value_is_missing(value, variable) ? NAN : readstat_double_value(value);
        work->values[work->next_column][work->grid_rows] = number;
        text = column->has_codes ? spell(number, column->outline->is_date, digits) : text;
    } else if (readstat_string_value(value)) {
        text = span_of(readstat_string_value(value));
    }
    if (!append_cell(&work->cells, text, kind->is_text))
        return stop_for_memory(work->file);
    work->next_column = (work->next_column + 1) % work->rows->column_count;
    if (work->next_column > 0 || (++work->grid_rows < GRID_ROWS && work->cells.text.size < 1 << 20))
        return READSTAT_HANDLER_OK;
    return hand_over(work, &work->file->stream.failure) == FEREG_OK ? READSTAT_HANDLER_OK
                                                                    : READSTAT_HANDLER_ABORT;
}

fereg_status read_stata_rows(void *state, collector *rows, fereg_error *error) {
    const size_t count = (size_t)rows->column_count;
    if (count == 0)
        return FAIL(error, FEREG_BAD_USAGE, "the models use no variable of %s", rows->file);
    stata_rows work = {.file = state, .rows = rows, .values = calloc(count, sizeof(double *))};
    double *values = malloc(count * GRID_ROWS * sizeof *values);
    fereg_status status = work.values && values ? FEREG_OK : FAIL_NO_MEMORY(error);
    for (size_t i = 0; status == FEREG_OK && i < count; i++)
        work.values[i] = work.file->variables[rows->columns[i].index].is_text ? NULL : values + i * GRID_ROWS;
    if (status == FEREG_OK)
        status = stata_parse(&work.file->stream,
                             (readstat_callbacks_t){.variable = choose_variable, .value = take_value}, &work,
                             error);
    if (status == FEREG_OK)
        status = hand_over(&work, error);
    stata_stream_close(&work.file->stream);
    cell_list_free(&work.cells);
    free(work.values);
    free(values);
    return status;
}
