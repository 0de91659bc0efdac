/* Most regressors depend, in each row, only on the value of that row's unit. A table of them by value then
 * serves every assignment, and no expression is worked out again.
 *
 * A product such as log(dose):age is a function of the value times a function of the row, however many values
 * there are. Any other regressor is read from one assignment for each value: in the rth of them, a unit whose
 * value is k gets k + r, counted round. So every row meets every value once. */
#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "frame/dealing/dealing.h"
#include "frame/kinds/kinds.h"
#include "frame/sample.h"

#include <math.h>
#include <string.h>

enum { MOST_TABULATED_VALUES = 256 };

/* ---- What reads the column ---- */

/* Bits. The last is for a lag, a statistic or a scale() of the column, through which units meet. */
enum { READS_DEALT = 1, READS_MORE = 2, MIXES_UNITS = 4 };

static unsigned use_in(const unit_list *units, const node *value) {
    if (!value)
        return 0;
    const node *column = units->column;
    if (value == column || value == numbers_behind(column) ||
        (is_stored(value) && is_stored(column) && value->key == column->key))
        return READS_DEALT;
    const unsigned use =
        use_in(units, value->left) | use_in(units, value->right) | use_in(units, groups_of_statistic(value));
    if (value->kind->origin == FROM_SAME_ROW && !is_scaled(value))
        return use;
    return use | READS_MORE | (use & READS_DEALT ? MIXES_UNITS : 0);
}

static unsigned use_in_term(const unit_list *units, const bound_term *bound) {
    unsigned use = 0;
    for (int i = 0; i < bound->written->count; i++)
        for (const bound_part *part = &bound->parts[i]; part; part = part->second)
            use |= use_in(units, part->numbers) | use_in(units, part->levels);
    return use;
}

static bool cohorts_read_it(const unit_list *units) {
    const bound_terms terms = units->rows->state->bound->regressors[EXOGENOUS];
    for (const bound_term *each = terms.terms; each < terms.terms + terms.count; each++)
        if (each->written->parts[0]->kind == PART_COHORTS && use_in_term(units, each) & READS_DEALT)
            return true;
    return false;
}

static unsigned use_in_regressor(const unit_list *units, const regressor *column) {
    unsigned use = column->cohort && cohorts_read_it(units) ? READS_DEALT | MIXES_UNITS : 0;
    for (const node *const *input = column->inputs; *input; input++)
        use |= use_in(units, *input);
    return use;
}

bool reads_dealt_column(const unit_list *units, const regressor *column) {
    return use_in_regressor(units, column) & READS_DEALT;
}

static bool changes_problem(const unit_list *units) {
    const bound_model *bound = units->rows->state->bound;
    const model_terms *terms = bound->parsed->terms;
    unsigned use =
        use_in(units, bound->weights) | use_in(units, bound->panel) | use_in(units, bound->lag_panel);
    for (int i = 0; i < bound->clusters.count; i++)
        use |= use_in_term(units, &bound->clusters.terms[i]);
    for (int i = 0; i < terms->effect_count; i++) {
        use |= use_in_term(units, &bound->effects[i].factor);
        for (int slope = 0; slope < terms->effects[i].slopes.count; slope++)
            use |= use_in(units, bound->effects[i].slopes[slope]);
    }
    return use & READS_DEALT;
}

/* ---- Products ---- */

static bool is_separable(const unit_list *units, const node *value) {
    const unsigned use = use_in(units, value);
    return use == READS_DEALT || !(use & READS_DEALT) ||
           (operation_of(value) == OP_MULTIPLY && is_separable(units, value->left) &&
            is_separable(units, value->right));
}

typedef struct {
    const node *value;
    row_range rows;
    double *product;
    bool is_first;
} multiplying;

static void multiply_range(void *state, int64_t begin, int64_t end, int thread) {
    const multiplying *work = state;
    double values[BATCH_ROWS];
    (void)thread;
    for (int64_t first = begin; first < end; first += BATCH_ROWS) {
        const int64_t count = smaller(BATCH_ROWS, end - first);
        read_numbers(work->value, (row_range){work->rows.list, first, count}, values);
        for (int64_t i = 0; i < count; i++)
            work->product[first + i] = work->is_first ? values[i] : work->product[first + i] * values[i];
    }
}

/* False when memory runs out. */
static bool separate(unit_list *units, const node *value, value_table *made) {
    const unsigned use = use_in(units, value);
    if (use & READS_DEALT && use & READS_MORE)
        return separate(units, value->left, made) && separate(units, value->right, made);
    double **product = use & READS_DEALT ? &made->of_value : &made->of_row;
    multiplying work = {value,
                        use & READS_DEALT ? (row_range){units->row_with_value, 0, units->value_count}
                                          : all_of(units->rows->list),
                        .is_first = !*product};
    if (work.is_first && !(*product = region_alloc(&units->memory, (size_t)work.rows.count, sizeof(double))))
        return false;
    work.product = *product;
    parallel_for(units->data->context->pool, work.rows.count, ROW_GRAIN, multiply_range, &work);
    return true;
}

static bool is_finite_table(const unit_list *units, const value_table *by_value) {
    for (int32_t k = 0; k < units->value_count; k++)
        if (!isfinite(by_value->of_value[k]))
            return false;
    return true;
}

/* ---- Any other regressor ---- */

typedef struct {
    const unit_list *units;
    const int32_t *values;
    const number_source *source;
    value_table *by_value;
} copying;

static void copy_range(void *state, int64_t begin, int64_t end, int thread) {
    const copying *work = state;
    double numbers[BATCH_ROWS];
    (void)thread;
    for (int64_t first = begin; first < end; first += BATCH_ROWS) {
        const int64_t count = smaller(BATCH_ROWS, end - first);
        work->source->fill(work->source->state, first, count, numbers);
        for (int64_t row = first; row < first + count; row++)
            work->by_value->of_row[work->values[work->units->of_row[row]] * work->by_value->stride + row] =
                numbers[row - first];
    }
}

static void copy_to_tables(const unit_list *units, const int32_t *values, const regressors *given,
                           const regressors *dealt, value_table *by_value) {
    for (int j = 1; j < given->count; j++) {
        if (!reads_dealt_column(units, &given->columns[j]))
            continue;
        if (by_value->stride > 0)
            parallel_for(units->data->context->pool, by_value->stride, ROW_GRAIN, copy_range,
                         &(copying){units, values, dealt->columns[j].source, by_value});
        by_value++;
    }
}

static bool have_same_names(const regressors *a, const regressors *b) {
    bool same = a->count == b->count;
    for (int j = 0; same && j < a->count; j++)
        same = strcmp(a->columns[j].name, b->columns[j].name) == 0;
    return same;
}

/* Takes the tables away if the assignment has other rows or regressors than the sample. */
static fereg_status read_assignment(const unit_list *units, const int32_t *values, const regressors *listed,
                                    const uint8_t *kept, value_table **tables, fereg_error *error) {
    dealt_sample dealt;
    fereg_status status = deal_sample(units, values, &dealt, error);
    if (status == FEREG_OK && same_rows(units->rows->list, dealt.rows->list))
        status = regressors_new(dealt.data, dealt.rows, kept, &dealt.listed, error);
    if (dealt.listed && have_same_names(listed, dealt.listed))
        copy_to_tables(units, values, listed, dealt.listed, *tables);
    else
        *tables = NULL;
    free_dealt_sample(&dealt);
    return status == FEREG_BAD_DATA ? FEREG_OK : status;
}

static fereg_status read_all_values(unit_list *units, const regressors *listed, const uint8_t *kept,
                                    value_table **tables, fereg_error *error) {
    int32_t *values = region_alloc(&units->memory, (size_t)units->count, sizeof *values);
    if (!values)
        return FAIL_NO_MEMORY(error);
    copy_to_tables(units, units->value, listed, listed, *tables);
    for (int32_t turn = 1; turn < units->value_count && *tables; turn++) {
        for (int32_t i = 0; i < units->count; i++)
            values[i] = (units->value[i] + turn) % units->value_count;
        TRY(read_assignment(units, values, listed, kept, tables, error));
    }
    return FEREG_OK;
}

/* ---- All regressors ---- */

static bool is_product(const unit_list *units, const regressor *column) {
    return !column->dummy.codes && is_separable(units, column->inputs[0]);
}

/* Counts the regressors that read the column and are no products. -1 if any mixes units. */
static int count_unseparated(const unit_list *units, const regressors *listed) {
    int count = 0;
    for (const regressor *column = listed->columns + 1; column < listed->columns + listed->count; column++) {
        const unsigned use = use_in_regressor(units, column);
        if (use & MIXES_UNITS)
            return -1;
        count += use & READS_DEALT && !is_product(units, column);
    }
    return count;
}

fereg_status tabulate_by_value(unit_list *units, const regressors *listed, const uint8_t *kept,
                               value_table **tables, fereg_error *error) {
    const int unseparated = count_unseparated(units, listed);
    const int64_t rows = units->rows->problem.rows, cells = rows * units->value_count;
    *tables = NULL;
    if (unseparated < 0 || changes_problem(units))
        return FEREG_OK;
    if (unseparated > 0 &&
        (units->value_count > MOST_TABULATED_VALUES ||
         (size_t)cells * (size_t)unseparated * sizeof(double) > host_memory_available() / 4))
        return FEREG_OK;
    value_table *made = region_alloc(&units->memory, (size_t)listed->count, sizeof *made), *next = made;
    if (!made)
        return FAIL_NO_MEMORY(error);
    for (const regressor *column = listed->columns + 1; column < listed->columns + listed->count; column++) {
        if (!reads_dealt_column(units, column))
            continue;
        if (!is_product(units, column))
            *next = (value_table){NULL, region_alloc(&units->memory, (size_t)cells, sizeof(double)), rows};
        if (next->stride > 0 ? !next->of_row : !separate(units, column->inputs[0], next))
            return FAIL_NO_MEMORY(error);
        if (next->of_value && !is_finite_table(units, next))
            return FEREG_OK;
        next++;
    }
    *tables = made;
    return unseparated > 0 ? read_all_values(units, listed, kept, tables, error) : FEREG_OK;
}
