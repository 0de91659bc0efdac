/* Lags and leads. The panel's index says which rows they read. */
#include "frame/kinds/kinds.h"

#include <math.h>

typedef struct {
    node base;
    node *panel;
    int32_t periods;
} lagged_value;

static row_range lagged_rows(const node *lag, row_range rows, int32_t *room) {
    const lagged_value *lagged = (const lagged_value *)lag;
    return earlier_rows(lagged->panel, lagged->periods, rows, room);
}

int32_t lagged_row(const node *lag, int64_t row) {
    int32_t earlier;
    lagged_rows(lag, (row_range){NULL, row, 1}, &earlier);
    return earlier;
}

static value_type lag_type(const node *lag) {
    return type_of(lag->left);
}

static fereg_status resolve_lag(frame *data, node *lag, fereg_error *error) {
    return resolve_node(data, ((lagged_value *)lag)->panel, error);
}

/* Without an earlier row a lag is missing, even that of an expression that never is, such as is.na(x). */
static void read_by_search(const node *lag, number_reader read, row_range rows, double *out) {
    int32_t room[BATCH_ROWS];
    read(lag->left, lagged_rows(lag, rows, room), out);
    for (int64_t i = 0; i < rows.count; i++)
        out[i] = room[i] < 0 ? NAN : out[i];
}

static void read_lag_with(const node *lag, number_reader read, row_range rows, double *out) {
    const lagged_value *lagged = (const lagged_value *)lag;
    if (!can_shift(lagged->panel, lagged->periods, rows)) {
        read_by_search(lag, read, rows, out);
        return;
    }
    int32_t doubtful[BATCH_ROWS];
    double found[BATCH_ROWS];
    read(lag->left, (row_range){NULL, rows.first - lagged->periods, rows.count}, out);
    const int count = clear_broken(lagged->panel, lagged->periods, rows, out, doubtful);
    if (count > 0)
        read_by_search(lag, read, (row_range){doubtful, 0, count}, found);
    for (int i = 0; i < count; i++)
        out[doubtful[i] - rows.first] = found[i];
}

static void read_lag(const node *lag, row_range rows, double *out) {
    read_lag_with(lag, read_numbers, rows, out);
}

static void read_lag_roughly(const node *lag, row_range rows, double *out) {
    read_lag_with(lag, read_roughly, rows, out);
}

/* The lag of a column is a variable of its own. That of an expression moves with the expression's. */
static bool differentiate(const node *lag, direction_of_change along, row_range rows, double *out) {
    int32_t room[BATCH_ROWS];
    return !is_stored(lag->left) && read_slopes(lag->left, along, lagged_rows(lag, rows, room), out);
}

static const node_kind LAG = {
    sizeof(lagged_value),        FROM_OTHER_ROWS,          .type = lag_type,
    .resolve = resolve_lag,      .read_numbers = read_lag, .read_roughly = read_lag_roughly,
    .read_slopes = differentiate};

node *lag_node(frame *data, node *value, node *panel, int32_t periods) {
    const lagged_value wanted = {{&LAG, value, .key = key_with(panel, periods)}, panel, periods};
    return intern_node(data, &wanted.base);
}

bool is_lag(const node *value) {
    return value->kind == &LAG;
}

bool is_shift(const node *value, int32_t *rows_back) {
    if (!is_lag(value))
        return false;
    *rows_back = ((const lagged_value *)value)->periods;
    return has_no_holes(((const lagged_value *)value)->panel);
}
