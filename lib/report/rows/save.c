/* The three CSV files of fereg_save: the rows, the demeaned columns, and the effects. */
#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "frame/row_list.h"
#include "report/rows/fitted.h"
#include "report/rows/lines.h"

#include <math.h>
#include <stdlib.h>

/* ---- A line for each row of the input ---- */

typedef struct {
    row_range used;
    const row_column *columns;
    int count;
} row_table;

/* How many of the problem's rows come before an input row. */
static int64_t rows_before(row_range used, int64_t input_row) {
    if (!used.list)
        return input_row;
    int64_t low = 0, high = used.count;
    while (low < high) {
        const int64_t middle = low + (high - low) / 2;
        if (used.list[middle] < input_row)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void format_rows(const void *state, int64_t begin, int64_t end, csv_text *text) {
    const row_table *saved = state;
    const int32_t *input_row = saved->used.list;
    const int64_t first = rows_before(saved->used, begin), used = rows_before(saved->used, end) - first;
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

/* The header, then each input row's number, from 1, and its cells: empty if the row is not in the sample. */
static fereg_status write_row_table(const void *output, const sample *rows, const row_column *columns,
                                    int count, fereg_error *error) {
    csv_text header = {0};
    csv_add_text(&header, "row");
    for (int j = 0; j < count; j++)
        csv_add_text(&header, columns[j].name);
    TRY(write_line(output, &header, error));
    const row_table saved = {all_of(rows->list), columns, count};
    return write_lines(output, rows->input_rows, count + 1, format_rows, &saved, error);
}

static fereg_status save_rows(model_fit *fit, const csv_output *output, fereg_error *error) {
    TRY(solve_for_effects(fit, error));
    return use_row_columns(fit, write_row_table, output, error);
}

/* Without effects, centring the other columns is all that the intercept does. Beside effects that are only
 * slopes it is a regressor like any other. */
static bool is_saved(const model_fit *fit, const model_column *column) {
    return column->role != COLUMN_INTERCEPT || fit->request.problem->effect_count > 0;
}

static fereg_status fetch_and_write(const model_fit *fit, double *values, row_column *columns,
                                    const csv_output *output, fereg_error *error) {
    int count = 0;
    for (const model_column *column = fit->columns; column < fit->columns + fit->request.listed->count;
         column++) {
        if (!is_saved(fit, column))
            continue;
        TRY(fetch_rows(fit, column->values, values, error));
        columns[count++] = (row_column){column->name, array_source(values)};
        values += fit->request.problem->rows;
    }
    return write_row_table(output, fit->request.rows, columns, count, error);
}

static fereg_status save_within(model_fit *fit, const csv_output *output, fereg_error *error) {
    const size_t count = (size_t)fit->request.listed->count;
    const size_t bytes = count * (size_t)fit->request.problem->rows * sizeof(double);
    double *values = rows_alloc(bytes);
    row_column *columns = calloc(count, sizeof *columns);
    fereg_status status = values && columns ? FEREG_OK : FAIL_NO_MEMORY(error);
    if (status == FEREG_OK)
        status = fetch_and_write(fit, values, columns, output, error);
    free(columns);
    rows_free(values, bytes);
    return status;
}

/* ---- The order of an effect's levels, found on all cores ---- */

enum { FIRST_RUN_LENGTH = 4096 };

/* A merge sort, whose sorted runs in `from` double in length with each pass. */
typedef struct {
    const sample *rows;
    int effect;
    const int32_t *first_row;
    int32_t *from, *to;
    int64_t run_length;
} level_sort;

static int compare_levels(const void *a, const void *b, void *state) {
    const level_sort *sort = state;
    return sample_compare_levels(sort->rows, sort->effect, sort->first_row[*(const int32_t *)a],
                                 sort->first_row[*(const int32_t *)b]);
}

static void sort_run(void *state, int64_t begin, int64_t end, int thread) {
    const level_sort *sort = state;
    (void)thread;
    for (int64_t level = begin; level < end; level++)
        sort->from[level] = (int32_t)level;
    qsort_r(sort->from + begin, (size_t)(end - begin), sizeof *sort->from, compare_levels, state);
}

static void merge_two_runs(void *state, int64_t begin, int64_t end, int thread) {
    const level_sort *sort = state;
    const int32_t *from = sort->from;
    const int64_t middle = smaller(begin + sort->run_length, end);
    const bool in_order = middle == end || compare_levels(&from[middle - 1], &from[middle], state) <= 0;
    (void)thread;
    for (int64_t out = begin, left = begin, right = middle; out < end; out++) {
        const bool takes_left = left < middle && (in_order || right == end ||
                                                  compare_levels(&from[left], &from[right], state) <= 0);
        sort->to[out] = from[takes_left ? left++ : right++];
    }
}

/* The effect's levels in the order of their labels, which the caller frees. NULL when memory runs out. */
static int32_t *sorted_levels(const model_fit *fit, int effect) {
    const int64_t count = fit->effects[effect].levels;
    level_sort sort = {.rows = fit->request.rows,
                       .effect = effect,
                       .first_row = fit->effects[effect].first_row,
                       .from = calloc((size_t)count, sizeof(int32_t)),
                       .to = calloc((size_t)count, sizeof(int32_t))};
    if (!sort.from || !sort.to) {
        free(sort.from);
        free(sort.to);
        return NULL;
    }
    parallel_for(fit->context->pool, count, FIRST_RUN_LENGTH, sort_run, &sort);
    for (sort.run_length = FIRST_RUN_LENGTH; sort.run_length < count; sort.run_length *= 2) {
        parallel_for(fit->context->pool, count, 2 * sort.run_length, merge_two_runs, &sort);
        int32_t *merged = sort.to;
        sort.to = sort.from;
        sort.from = merged;
    }
    free(sort.to);
    return sort.from;
}

/* ---- A line for each level of each absorbed term ---- */

static const char *const EFFECTS_HEADER[] = {"effect", "level", "estimate", "count", "component"};

/* The intercept, or one slope, of an effect. */
typedef struct {
    const sample *rows;
    int effect;
    const effect_estimates *levels;
    const int32_t *order;
    const char *name;
    const double *estimates;
} absorbed_term;

static void add_label(const absorbed_term *term, int32_t row, csv_text *text) {
    char short_label[256];
    const size_t length = sample_level_label(term->rows, term->effect, row, short_label, sizeof short_label);
    if (length < sizeof short_label) {
        csv_add_text(text, short_label);
        return;
    }
    char *label = malloc(length + 1);
    if (!label) {
        text->failed = true;
        return;
    }
    sample_level_label(term->rows, term->effect, row, label, length + 1);
    csv_add_text(text, label);
    free(label);
}

static void format_levels(const void *state, int64_t begin, int64_t end, csv_text *text) {
    const absorbed_term *term = state;
    for (int64_t line = begin; line < end; line++) {
        const int32_t level = term->order[line];
        csv_add_text(text, term->name);
        add_label(term, term->levels->first_row[level], text);
        csv_add_number(text, term->estimates[level]);
        csv_add_number(text, term->levels->count[level]);
        csv_add_integer(text, term->levels->component[level]);
        csv_end_line(text);
    }
}

static fereg_status write_effect(const model_fit *fit, int effect, const char *const *names,
                                 const csv_output *output, fereg_error *error) {
    const effect_estimates *levels = &fit->effects[effect];
    TRY(sample_rank_levels(fit->request.rows, effect, error));
    int32_t *order = sorted_levels(fit, effect);
    fereg_status status = order ? FEREG_OK : FAIL_NO_MEMORY(error);
    for (int i = 0; status == FEREG_OK && i < absorbed_term_count(&fit->request.problem->effects[effect]);
         i++) {
        const absorbed_term term = {
            fit->request.rows, effect, levels, order, names[i], levels->estimates + i * levels->levels};
        status = write_lines(output, levels->levels, COUNT_OF(EFFECTS_HEADER), format_levels, &term, error);
    }
    free(order);
    return status;
}

static fereg_status save_effects(model_fit *fit, const csv_output *output, fereg_error *error) {
    TRY(solve_for_effects(fit, error));
    csv_text header = {0};
    for (size_t i = 0; i < COUNT_OF(EFFECTS_HEADER); i++)
        csv_add_text(&header, EFFECTS_HEADER[i]);
    TRY(write_line(output, &header, error));
    const char *const *names = fit->request.rows->effect_term_names;
    for (int effect = 0; effect < fit->request.problem->effect_count; effect++) {
        TRY(write_effect(fit, effect, names, output, error));
        names += absorbed_term_count(&fit->request.problem->effects[effect]);
    }
    return FEREG_OK;
}

/* ---- The public call ---- */

static fereg_status save_kind(model_fit *fit, fereg_save_kind kind, const csv_output *output,
                              fereg_error *error) {
    switch (kind) {
    case FEREG_SAVE_ROWS:
        return save_rows(fit, output, error);
    case FEREG_SAVE_EFFECTS:
        return save_effects(fit, output, error);
    case FEREG_SAVE_WITHIN:
        return save_within(fit, output, error);
    }
    return FAIL(error, FEREG_BAD_USAGE, "%d is no kind of output", (int)kind);
}

fereg_status fereg_save(const fereg_result *result, fereg_save_kind kind, fereg_sink sink, void *user,
                        fereg_error *error) {
    TRY(check_fit(result, error));
    model_fit *fit = result->fit;
    if (kind == FEREG_SAVE_EFFECTS)
        TRY(check_identified(fit, error));
    return conclude_use(fit, save_kind(fit, kind, &(csv_output){fit->context, sink, user}, error));
}
