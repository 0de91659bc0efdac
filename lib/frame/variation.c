/* A set column is a node that stands in for the column's own. The nodes above it are copied, so that they
 * read the stand-in and keep all else. A factor has its codes stored for every row, so its copy finds them
 * anew. The copies belong to the caller, and the frame does not know of them. */
#include "frame/variation.h"

#include "base/numbers.h"
#include "frame/kinds/kinds.h"
#include "frame/regressors/expansion.h"

#include <math.h>

varied_column sample_varied(const sample *rows, int index) {
    const bound_model *bound = rows->state->bound;
    const model_terms *terms = bound->parsed->terms;
    const method_column *wanted = &terms->method_columns[terms->method_column_count + index];
    return (varied_column){wanted->option, wanted->name->text, bound->varied[index]};
}

regressor offset_as_regressor(const sample *rows, const node **room) {
    room[0] = rows->state->bound->offset;
    room[1] = NULL;
    return (regressor){"the offset", .inputs = room};
}

bool regressor_reads(const regressor *column, varied_column varied) {
    for (const node *const *input = column->inputs; *input; input++)
        if (reads_column(*input, varied.nodes))
            return true;
    return false;
}

const node *varied_levels(const regressors *listed, varied_column varied) {
    const node *numbers = varied.nodes.numbers, *levels = varied.nodes.levels;
    for (int j = 1; j <= listed->exogenous + listed->endogenous; j++)
        for (const node *const *input = listed->columns[j].inputs; *input; input++)
            if (*input == levels)
                return levels;
    const value_type type = type_of(levels);
    return levels->is_resolved && (!numbers->is_resolved || (type.is_text && type.number_fault)) ? levels
                                                                                                 : NULL;
}

/* ---- Settings ---- */

static double number_of_code(const node *levels, int32_t code) {
    label_buffer room;
    const double number = code_number(levels, code);
    if (isnan(number) && type_of(levels).is_logical)
        return strspn(code_label(levels, code, &room), "Tt") > 0;
    return number;
}

/* -1 if there is none. */
static int32_t code_of_number(const node *levels, double number) {
    if (levels->kind->code_of_number)
        return levels->kind->code_of_number(levels, number);
    int32_t code = levels->range - 1;
    while (code >= 0 && number_of_code(levels, code) != number)
        code--;
    return code;
}

/* The levels of cut() have no numbers. */
column_setting setting_to_number(varied_column varied, double number) {
    const node *levels = varied.nodes.levels;
    const double stored = type_of(varied.nodes.numbers).is_float ? (float)number : number;
    const bool has_numbers = levels->is_resolved && !levels->kind->code_of_number;
    return (column_setting){varied, stored, has_numbers ? code_of_number(levels, stored) : -1};
}

column_setting setting_to_level(varied_column varied, const node *levels, int32_t code) {
    return (column_setting){varied, number_of_code(levels, code), code};
}

/* ---- Stand-ins ---- */

typedef struct {
    node base;
    const node *original;
    double number;
    int32_t code;
} stand_in;

static void repeat_number(const node *self, row_range rows, double *out) {
    for (int64_t i = 0; i < rows.count; i++)
        out[i] = ((const stand_in *)self)->number;
}

static void repeat_code(const node *self, row_range rows, int32_t *out) {
    for (int64_t i = 0; i < rows.count; i++)
        out[i] = ((const stand_in *)self)->code;
}

static void code_input(const node *self, row_range rows, int32_t *out) {
    double numbers[BATCH_ROWS];
    read_numbers(self->left, rows, numbers);
    for (int64_t i = 0; i < rows.count; i++)
        out[i] = i > 0 && numbers[i] == numbers[i - 1]
                     ? out[i - 1]
                     : code_of_number(((const stand_in *)self)->original, numbers[i]);
}

static const node_kind SET_NUMBERS = {sizeof(stand_in), .read_numbers = repeat_number},
                       SET_LEVELS = {sizeof(stand_in), .read_codes = repeat_code},
                       RECODED_LEVELS = {sizeof(stand_in), .read_codes = code_input};

typedef struct {
    const setting_list *settings;
    region **memory;
    bool has_failed;
} substitution;

static void *kept_copy(substitution *work, const void *made, size_t size) {
    void *copy = region_alloc(work->memory, 1, size);
    work->has_failed |= !copy;
    return copy ? memcpy(copy, made, size) : NULL;
}

/* It has the id and the range of the original. */
static node *standing_in(substitution *work, const node_kind *kind, const node *original, const node *input,
                         double number, int32_t code) {
    stand_in made = {*original, original, number, code};
    made.base.kind = kind;
    made.base.left = (node *)input;
    return kept_copy(work, &made, sizeof made);
}

/* The node itself if it reads no column that is set. ntile() may not have kept its quantiles, and so has no
 * value. */
static node *substituted(substitution *work, node *value) {
    bool is_changed = false;
    for (const column_setting *set = work->settings->at; set < work->settings->at + work->settings->count;
         set++) {
        if (value == set->column.nodes.numbers || value == set->column.nodes.levels)
            return standing_in(work, is_factor(value) ? &SET_LEVELS : &SET_NUMBERS, value, value, set->number,
                               set->code);
        is_changed |= reads_column(value, set->column.nodes);
    }
    if (!is_changed || !value->is_resolved)
        return value;
    if (is_statistic(value, STATISTIC_NTILE))
        return standing_in(work, &SET_NUMBERS, value, value, NAN, -1);
    node *left = substituted(work, value->left);
    if (is_factor(value))
        return standing_in(work, &RECODED_LEVELS, value, left, NAN, -1);
    node *copy = kept_copy(work, value, value->kind->size);
    if (copy) {
        copy->left = left;
        copy->right = substituted(work, value->right);
    }
    return copy;
}

/* ---- Terms ---- */

typedef struct {
    const row_list *list;
    const node *numbers, *along;
    const code_source *dummies;
    const node *factors[2 * MAX_TERM_PARTS];
    bool has_set_factor;
    number_source of_numbers;
    code_source of_codes;
} varied_term;

static void fill_numbers(const void *state, int64_t first, int64_t count, double *out) {
    const varied_term *varied = state;
    for (int64_t done = 0; done < count; done += BATCH_ROWS) {
        int32_t room[BATCH_ROWS];
        const row_range rows = batch_of(varied->list, first + done, smaller(BATCH_ROWS, count - done), room);
        if (!varied->along)
            read_numbers(varied->numbers, rows, out + done);
        else if (!read_slopes(varied->numbers, (direction_of_change){.variable = varied->along}, rows,
                              out + done))
            memset(out + done, 0, (size_t)rows.count * sizeof *out);
    }
}

static void fill_codes(const void *state, int64_t first, int64_t count, int32_t *out) {
    const varied_term *varied = state;
    int32_t room[BATCH_ROWS];
    if (!varied->has_set_factor)
        varied->dummies->fill(varied->dummies->state, first, count, out);
    for (int64_t done = 0; varied->has_set_factor && done < count; done += BATCH_ROWS)
        recode_dummies(varied->dummies, varied->factors,
                       batch_of(varied->list, first + done, smaller(BATCH_ROWS, count - done), room),
                       out + done);
}

bool vary_term(const sample *rows, const regressor *column, const setting_list *settings,
               const varied_column *along, region **memory, term_sources *made) {
    substitution work = {settings, memory, false};
    varied_term *varied = region_alloc(memory, 1, sizeof *varied);
    if (!varied)
        return false;
    *varied = (varied_term){rows->list, .along = along ? along->nodes.numbers : NULL,
                            .dummies = column->dummy.codes};
    const node *const *input = column->inputs;
    if (!is_factor(*input))
        varied->numbers = substituted(&work, (node *)*input++);
    for (const node **factor = varied->factors; *input; factor++, input++) {
        *factor = substituted(&work, (node *)*input);
        varied->has_set_factor |= *factor != *input;
    }
    varied->of_numbers = (number_source){fill_numbers, varied};
    varied->of_codes = (code_source){fill_codes, varied, varied->dummies ? varied->dummies->range + 1 : 0};
    *made = (term_sources){varied->dummies ? &varied->of_codes : NULL,
                           varied->numbers ? &varied->of_numbers : NULL};
    return !work.has_failed;
}
