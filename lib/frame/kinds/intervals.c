/* Factors whose levels are intervals of a number: those of cut(), and the FALSE and TRUE of a logical. They
 * have the types of the like columns of a file, and so are treated as those are. */
#include "base/error.h"
#include "base/numbers.h"
#include "frame/groups.h"
#include "frame/kinds/kinds.h"

#include <math.h>
#include <string.h>

typedef struct {
    node base; /* its input is the number */
    const interval_list *intervals;
    double *breaks; /* rounded as the values were */
    fereg_error number_fault;
} interval_factor;

static const interval_list *intervals_of(const node *self) {
    return ((const interval_factor *)self)->intervals;
}

/* For at most BATCH_ROWS values. NaN lies above no break, and so in no interval. */
static void find_intervals(const node *self, const double *values, int64_t count, int32_t *out) {
    const interval_list *of = intervals_of(self);
    const double *breaks = ((const interval_factor *)self)->breaks;
    count_bounds_below(breaks, of->count + 1, NULL, values, count, out);
    for (int64_t i = 0; i < count; i++) {
        int32_t passed = out[i];
        while (passed <= of->count && values[i] == breaks[passed] && !closes_interval_below(of, passed))
            passed++;
        out[i] = passed > of->count ? -1 : passed - 1;
    }
}

static void code_rows(void *state, int64_t begin, int64_t end, int thread) {
    const node *self = state;
    (void)thread;
    for (int64_t first = begin; first < end; first += BATCH_ROWS) {
        const int64_t count = smaller(BATCH_ROWS, end - first);
        double values[BATCH_ROWS];
        read_numbers(self->left, (row_range){NULL, first, count}, values);
        find_intervals(self, values, count, (int32_t *)self->codes + first);
    }
}

static fereg_status code_intervals(frame *data, node *self, fereg_error *error) {
    interval_factor *factor = (interval_factor *)self;
    self->range = factor->intervals->count;
    factor->breaks =
        region_append(&data->memory, factor->intervals->breaks, (size_t)self->range + 1, sizeof(double));
    if (!factor->breaks || !allocate_codes(data, self))
        return FAIL_NO_MEMORY(error);
    if (type_of(self->left).is_float)
        apply_unary(OP_AS_FLOAT, self->range + 1, factor->breaks);
    parallel_for(data->context->pool, data->rows->rows, ROW_GRAIN, code_rows, self);
    return FEREG_OK;
}

static int32_t interval_of_number(const node *self, double number) {
    int32_t code;
    find_intervals(self, &number, 1, &code);
    return code;
}

static const char *label_of_interval(const node *self, int32_t code, label_buffer *room) {
    (void)room;
    return intervals_of(self)->labels[code];
}

/* ---- cut() ---- */

static bool same_intervals(const node *one, const node *other) {
    const interval_list *a = intervals_of(one), *b = intervals_of(other);
    bool same = a->count == b->count && a->holds_left_ends == b->holds_left_ends &&
                a->holds_outer_ends == b->holds_outer_ends && a->breaks[0] == b->breaks[0];
    for (int i = 0; same && i < a->count; i++)
        same = a->breaks[i + 1] == b->breaks[i + 1] && strcmp(a->labels[i], b->labels[i]) == 0;
    return same;
}

static value_type cut_type(const node *self) {
    return (value_type){
        .number_fault = &((const interval_factor *)self)->number_fault, .is_text = true, .is_ordered = true};
}

static double no_number(const node *self, int32_t code) {
    (void)self, (void)code;
    return NAN;
}

node *cut_levels(frame *data, node *value, const interval_list *intervals, const char *name) {
    static const node_kind KIND = {sizeof(interval_factor),
                                   .same = same_intervals,
                                   .type = cut_type,
                                   .resolve = code_intervals,
                                   .level_number = no_number,
                                   .level_label = label_of_interval,
                                   .code_of_number = interval_of_number};
    interval_factor wanted = {{&KIND, value, .name = name}, .intervals = intervals};
    describe_error(&wanted.number_fault, FEREG_BAD_DATA,
                   "%.200s is a factor, which has no numbers and no order; use the column that was cut, or "
                   "in a Stata line write i. before it",
                   name);
    return intern_node(data, &wanted.base);
}

static fereg_status refuse_numbers(frame *data, node *self, fereg_error *error) {
    (void)data;
    *error = *type_of(self->left).number_fault;
    return error->status;
}

node *numbers_of_cut(frame *data, node *levels) {
    static const node_kind KIND = {sizeof(node), .resolves_inputs = true, .resolve = refuse_numbers,
                                   .read_numbers = read_input};
    return intern_node(data, &(node){&KIND, .left = levels});
}

/* ---- Logicals ---- */

static value_type logical_type(const node *self) {
    (void)self;
    return (value_type){.is_text = true, .is_logical = true};
}

node *logical_numbers(frame *data, node *truth) {
    static const node_kind KIND = {sizeof(node), .type = logical_type, .read_numbers = read_input};
    return intern_node(data, &(node){&KIND, .left = truth});
}

node *logical_levels(frame *data, node *truth, const char *name) {
    static const double BREAKS[] = {-0.5, 0.5, 1.5};
    static const char *const LABELS[] = {"FALSE", "TRUE"};
    static const interval_list TRUTHS = {2, BREAKS, .labels = LABELS};
    static const node_kind KIND = {sizeof(interval_factor), .type = logical_type, .resolve = code_intervals,
                                   .level_label = label_of_interval};
    const interval_factor wanted = {{&KIND, truth, .name = name}, .intervals = &TRUTHS};
    return intern_node(data, &wanted.base);
}
