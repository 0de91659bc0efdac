#include "io/readings.h"

#include "base/error.h"

#include <stdlib.h>

typedef struct reading {
    struct reading *earlier;
    collector rows; /* owns the arrays */
} reading;

fereg_status readings_open(readings *read, const table_header *header, const file_outline *outline,
                           fereg_error *error) {
    const size_t count = (size_t)header->column_count;
    read->data = (table){.header = header, .columns = calloc(count, sizeof(table_column))};
    read->served = calloc(count, sizeof *read->served);
    read->missing = calloc(count, sizeof *read->missing);
    if (!read->data.columns || !read->served || !read->missing)
        return FAIL_NO_MEMORY(error);
    for (size_t i = 0; i < count; i++)
        read->data.columns[i] =
            (table_column){.name = header->names[i], .is_float = outline->columns[i].is_float};
    return FEREG_OK;
}

static void drop_latest(readings *read) {
    reading *latest = read->latest;
    read->latest = latest->earlier;
    collector_free(&latest->rows);
    free(latest);
}

void readings_free(readings *read) {
    while (read->latest)
        drop_latest(read);
    free(read->data.columns);
    free(read->served);
    free(read->missing);
}

bool readings_find_missing(readings *read, const column_uses *uses) {
    bool is_needed = !read->latest;
    for (int i = 0; i < read->data.header->column_count; i++) {
        read->missing[i] = uses[i] & ~read->served[i];
        is_needed |= read->missing[i] != 0;
    }
    return is_needed;
}

collector *readings_begin(readings *read) {
    reading *fresh = calloc(1, sizeof *fresh);
    if (!fresh)
        return NULL;
    fresh->earlier = read->latest;
    read->latest = fresh;
    return &fresh->rows;
}

/* Often more than was asked for. */
static column_uses uses_served(const collector *rows, const column_builder *built,
                               const table_column *column) {
    bool is_all_numbers = built->has_numbers && !built->outline->is_verbatim;
    for (int thread = 0; thread < pool_threads(rows->context->pool); thread++)
        is_all_numbers &= built->censuses[thread].texts == 0;
    return built->uses | (built->has_numbers ? USE_NUMBERS : 0) | (is_all_numbers ? USE_NUMBERS_OR_TEXT : 0) |
           (column->is_text ? USE_CODES : 0);
}

/* What was served stays. */
static table_column joined(const table_column *old, column_uses served, const table_column *fresh) {
    const table_column *with_numbers = served & USE_NUMBERS ? old : fresh;
    table_column both = served & USE_CODES ? *old : *fresh;
    both.numbers = with_numbers->numbers;
    both.number_fault = with_numbers->number_fault;
    both.has_non_finite = with_numbers->has_non_finite;
    both.long_wholes = (served & USE_ALL_DIGITS ? old : fresh)->long_wholes;
    both.is_text = old->is_text || fresh->is_text;
    both.is_logical = old->is_logical || fresh->is_logical;
    return both;
}

static fereg_status add_columns(readings *read, collector *rows, table_column *fresh, fereg_error *error) {
    for (int i = 0; i < rows->column_count; i++) {
        const table_column *old = &read->data.columns[rows->columns[i].index];
        fresh[i] = (table_column){.name = old->name, .is_float = old->is_float};
        TRY(finish_column(rows, &rows->columns[i], &fresh[i], error));
        fresh[i].is_logical &= !rows->columns[i].outline->is_factor;
    }
    for (int i = 0; i < rows->column_count; i++) {
        const int index = rows->columns[i].index;
        if (rows->columns[i].outline->assumes_encoding && !read->served[index])
            report_note(rows->context, FEREG_NOTE,
                        "%s, column %s: its name or its value labels are not UTF-8, and are read as %s; "
                        "--encoding names another",
                        rows->file, fresh[i].name, ASSUMED_ENCODING);
        read->data.columns[index] = joined(&read->data.columns[index], read->served[index], &fresh[i]);
        read->served[index] |= uses_served(rows, &rows->columns[i], &fresh[i]);
    }
    read->data.rows = rows->rows;
    read->data.origin = rows;
    return FEREG_OK;
}

fereg_status readings_end(readings *read, fereg_status status, fereg_error *error) {
    collector *rows = &read->latest->rows;
    table_column *fresh = calloc((size_t)rows->column_count + 1, sizeof *fresh);
    if (status == FEREG_OK)
        status = fresh ? add_columns(read, rows, fresh, error) : FAIL_NO_MEMORY(error);
    free(fresh);
    if (status != FEREG_OK)
        drop_latest(read);
    return status;
}
