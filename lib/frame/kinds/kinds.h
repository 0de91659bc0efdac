/* The kinds of node that there are, each with the function that makes one. Those give NULL when memory runs
 * out, and accept the NULL inputs that such a failure leaves. */
#ifndef FEREG_FRAME_KINDS_KINDS_H
#define FEREG_FRAME_KINDS_KINDS_H

#include "base/text/number.h"
#include "formula/expression.h"
#include "frame/node.h"
#include "frame/time/periods.h"

/* ---- stored.c: a column of the file, by its place in the header ---- */

node *stored_numbers(frame *data, int column);
node *stored_levels(frame *data, int column);

/* Adds to what must be read of the column. */
void ask_reader(frame *data, const node *stored, column_uses use);

/* Whether a resolved node of any kind is a column whose numbers the reader found to be finite and above 0. */
bool is_positive_column(const node *value);

/* The rest need the node resolved. The digits are 0 unless the row has a long number that was read with
 * USE_ALL_DIGITS. The last two are level_given_label and compare_with_level of lib/io. */
const double *stored_array(const node *numbers);
long_whole stored_digits(const node *numbers, int64_t row);
const char *stored_label(const node *levels, int32_t code, label_buffer *room);
fereg_status compare_with_stored_level(const node *levels, const char *label, int32_t *signs,
                                       fereg_error *error);

/* ---- arithmetic.c ---- */

/* `digits` is the exact value of a whole number that a double rounds, and otherwise 0. */
node *constant_node(frame *data, double number, long_whole digits);
double constant_number(const node *constant);
long_whole constant_digits(const node *constant);

/* Any of apply_unary, for which `right` is NULL, or of apply_binary. */
node *operation_node(frame *data, operation op, node *left, node *right);

/* OP_NUMBER for a constant, and OP_COUNT for a node that is neither kind. */
operation operation_of(const node *value);

/* ---- comparisons.c: of numbers ---- */

long_whole digits_of(const expression *literal);
node *comparison_node(frame *data, operation op, node *left, node *right);
node *membership_node(frame *data, node *value, value_list members);

/* A constant as it is to be compared with `other`, which may be in single precision. */
node *rounded_as(frame *data, node *constant, node *other);

/* ---- lookups.c: comparisons of levels ---- */

/* With texts in quotes: one, or any number of them for OP_IN. */
node *lookup_node(frame *data, operation op, node *levels, value_list texts);
bool is_lookup(const node *value);
node *match_node(frame *data, operation op, node *left_levels, node *right_levels);

/* `of_texts`, a column's levels or a match, if those turn out to be text, and otherwise `of_numbers`. */
node *numbers_or_texts(frame *data, node *of_numbers, node *of_texts);

/* ---- dates.c ---- */

/* The moment of each level. Dates such as 01/02/2020 are ambiguous unless some level can be read in only one
 * way. */
typedef enum { NOT_DATES, AMBIGUOUS_DATES, DATES } date_verdict;
date_verdict read_moments(const node *levels, time_point *moments);
fereg_status fail_as_ambiguous(const node *levels, fereg_error *error);

/* A column's numbers, or if it is text that spells dates, a count of those. */
node *numbers_or_dates(frame *data, node *numbers, node *levels);
bool is_numbers_or_dates(const node *value);

/* `value`, as dates if `times` are. */
node *on_time_scale_of(frame *data, node *value, node *times);

/* ---- statistics.c ---- */

/* Within the levels of `by`, over the rows that pass `filter`. Either may be NULL. */
node *statistic_node(frame *data, statistic_request asked, node *value, node *by, node *filter);
bool is_statistic(const node *value, statistic_kind kind);

/* Whether it is a min() or a max(). */
bool is_picked(const node *value);

/* Finds the exact values of such a one, once resolved, where they are long. `digits_at` gives those of its
 * input. picked_digits then gives them for a row that has a value, or 0 if they are not known. */
fereg_status pick_digits(frame *data, node *extreme, long_whole (*digits_at)(const node *, int64_t row),
                         fereg_error *error);
long_whole picked_digits(const node *extreme, int64_t row);

/* NULL if it has no `by`, or is no statistic. */
const node *groups_of_statistic(const node *value);

/* ---- intervals.c ---- */

/* The second stands where the numbers of the first are asked for, and fails as those of a text do. */
node *cut_levels(frame *data, node *value, const interval_list *intervals, const char *name);
node *numbers_of_cut(frame *data, node *levels);

/* An expression of 0 and 1, as a column of FALSE and TRUE. */
node *logical_numbers(frame *data, node *truth);
node *logical_levels(frame *data, node *truth, const char *name);

/* ---- scaled.c ---- */

/* poly() of that degree, or scale() for 0. `counts` says how often each row counts, or is NULL for once. */
node *scaled_node(frame *data, node *value, int degree, node *counts);
bool is_scaled(const node *value);

/* ---- whole_numbers.c, filled.c and pairs.c: factors ---- */

node *whole_number_levels(frame *data, node *value, const char *name);

/* `levels`, with one more level, `number`, in the rows where `condition` is true. */
node *filled_levels(frame *data, node *levels, node *condition, double number, const char *name);

/* Its levels have labels only through row_label. */
node *paired_levels(frame *data, node *left, node *right, const char *name);

/* The start of the label that a row has in some levels, or in pairs of them: "DEU^FRA". */
typedef struct {
    char text[160];
} short_label;
short_label row_label(const node *levels, int64_t row);

/* ---- periods.c: a factor whose codes are one apart for neighbouring periods ---- */

node *periods_node(frame *data, node *times, period_rule rule, period_use use);
const period_numbers *periods_of(const node *resolved);

/* ---- panel.c ---- */

/* An index of the rows by its two inputs. It has no values, and is a node so that lags may share it. */
node *panel_node(frame *data, node *units, node *periods);

/* Why the panel loses neighbours through the length of a period, and the cure. NULL if it does not, or is
 * NULL or not resolved. */
const char *panel_loss(const node *panel, bool within_units);

/* The rest are for at most BATCH_ROWS rows. This lists the row of each one's unit that many periods earlier,
 * or -1, in `room`. */
row_range earlier_rows(const node *panel, int32_t periods, row_range rows, int32_t *room);

/* Whether a lag may be read from as many rows back as it has periods. clear_broken then makes those values
 * missing where some row on the way does not follow the one before it. It lists those of the rows that have a
 * hole on the way, and so may yet have a lag, and gives their number. */
bool can_shift(const node *panel, int32_t periods, row_range rows);
int clear_broken(const node *panel, int32_t periods, row_range rows, double *shifted, int32_t *doubtful);

/* Whether every lag that is not missing lies as many rows back as it has periods. */
bool has_no_holes(const node *panel);

/* ---- lags.c ---- */

/* `value` in the row of the same unit that many periods earlier. */
node *lag_node(frame *data, node *value, node *panel, int32_t periods);
bool is_lag(const node *value);

/* Whether a resolved node is a lag that, unless it is missing, lies a fixed number of rows back. */
bool is_shift(const node *value, int32_t *rows_back);

/* The row that a lag reads, or -1. */
int32_t lagged_row(const node *lag, int64_t row);

#endif
