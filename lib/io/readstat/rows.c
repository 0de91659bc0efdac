/* The second pass: the values of the variables in use, a run of rows at a time. */
#include "base/error.h"
#include "base/numbers.h"
#include "io/readstat/parser.h"
#include "io/typed/values.h"

#include <math.h>
#include <stdlib.h>

typedef struct {
    double numbers[RUN_VALUES];
    text_run texts;
} gathered_column;

typedef struct {
    readstat_file *file;
    collector *rows;
    gathered_column *columns;
    int next_variable;
    int next_column; /* among those in use */
    int row_count;
    size_t next_deleted;
} second_pass;

static fereg_status hand_over(second_pass *pass, fereg_error *error) {
    collector *rows = pass->rows;
    value_run run = {.rows = rows, .count = pass->row_count};
    pass->row_count = 0;
    TRY(collector_extend(rows, run.count, &run.first_row, error));
    for (int i = 0; i < rows->column_count && run.count > 0; i++) {
        gathered_column *column = &pass->columns[i];
        run.column = &rows->columns[i];
        TRY(column->texts.ends.size > 0 || column->texts.lacks_memory
                ? put_texts(run, &column->texts, error)
                : put_numbers(run, column->numbers, NULL, error));
    }
    const double fraction = (double)pass->file->position / (double)source_size(pass->file->input);
    return report_progress(rows->context, (fereg_progress){.phase = "read", .fraction = fraction}, error);
}

static int choose_variable(int index, readstat_variable_t *variable, const char *label_set, void *state) {
    second_pass *pass = state;
    (void)index, (void)variable, (void)label_set;
    if (pass->next_variable++ != pass->rows->columns[pass->next_column].index)
        return READSTAT_HANDLER_SKIP_VARIABLE;
    pass->next_column = (pass->next_column + 1) % pass->rows->column_count;
    return READSTAT_HANDLER_OK;
}

/* Rows are asked for in order. */
static bool is_deleted(second_pass *pass, int row) {
    const int64_t *rows = (const int64_t *)pass->file->deleted.rows.bytes;
    const size_t count = pass->file->deleted.rows.size / sizeof *rows;
    while (pass->next_deleted < count && rows[pass->next_deleted] < row)
        pass->next_deleted++;
    return pass->next_deleted < count && rows[pass->next_deleted] == row;
}

static int take_value(int row, readstat_variable_t *variable, readstat_value_t value, void *state) {
    second_pass *pass = state;
    gathered_column *column = &pass->columns[pass->next_column];
    const bool is_missing = readstat_value_is_missing(value, variable);
    if (is_deleted(pass, row))
        return READSTAT_HANDLER_OK;
    if (readstat_variable_get_type_class(variable) == READSTAT_TYPE_CLASS_STRING) {
        const char *text = is_missing ? NULL : readstat_string_value(value);
        add_text(&column->texts, span_of(text ? text : ""));
    } else {
        column->numbers[pass->row_count] = is_missing ? NAN : readstat_double_value(value);
    }
    pass->next_column = (pass->next_column + 1) % pass->rows->column_count;
    if (pass->next_column > 0 || ++pass->row_count < RUN_VALUES)
        return READSTAT_HANDLER_OK;
    return handler_result(hand_over(pass, &pass->file->failure));
}

static fereg_status read_all(second_pass *pass, fereg_error *error) {
    const int64_t claimed = pass->rows->expected_rows;
    pass->rows->expected_rows =
        smaller(claimed, source_size(pass->file->input)); /* a row takes a byte at least */
    TRY(run_readstat(pass->file, (readstat_callbacks_t){.variable = choose_variable, .value = take_value},
                     pass, error));
    if (pass->next_column > 0 || (claimed >= 0 && pass->rows->rows + pass->row_count != claimed))
        return fail_as_damaged(pass->file, "it has not as many rows as it says", error);
    return hand_over(pass, error);
}

fereg_status read_readstat_rows(void *state, collector *rows, fereg_error *error) {
    if (rows->column_count == 0)
        return FAIL(error, FEREG_BAD_USAGE, "the models use no variable of %s", rows->file);
    second_pass pass = {
        .file = state, .rows = rows, .columns = calloc((size_t)rows->column_count, sizeof(gathered_column))};
    if (!pass.columns)
        return FAIL_NO_MEMORY(error);
    const fereg_status status = read_all(&pass, error);
    for (int i = 0; i < rows->column_count; i++)
        text_run_free(&pass.columns[i].texts);
    free(pass.columns);
    return status;
}
