/* What both kinds of table put into their cells: numbers, and a model's tests. What is undefined is left
 * empty. */
#ifndef FEREG_REPORT_TABLES_CELLS_H
#define FEREG_REPORT_TABLES_CELLS_H

#include "report/tables/grid.h"

/* `format` is printf's, for one double. */
grid_cell printed_cell(scratch *memory, const char *format, double value);

/* How a table writes its estimates: with --decimals, or else with so many significant digits. */
typedef struct {
    scratch *memory;
    int digits;
    fixed_decimals decimals;
} number_format;

number_format format_of(const styled_result *model, int usual_digits);

/* Significant digits count zeros too, and every digit before the point stays: 0.0120, 1.50, 12,346. */
grid_cell number_cell(number_format format, double value);

/* For an R² or a p-value, which under two decimals would say nothing. */
int decimals_of_shares(number_format format, int usual);

grid_cell decimal_cell(scratch *memory, double value, int decimals);
grid_cell p_value_cell(scratch *memory, double p_value, int decimals);

/* No number of draws can show that a p-value is 0, only that it is under 1 / draws. */
grid_cell bootstrap_p_cell(scratch *memory, const fereg_bootstrap *drawn, int decimals);

/* Empty for NULL. A p-value of 0 from the model's bootstrap is shown as that bootstrap's would be. */
grid_cell stepdown_cell(scratch *memory, const fereg_result *result, const double *p_value, int decimals);

grid_cell count_cell(scratch *memory, int64_t count);

/* "[0.12, 1.50]", several joined by "or", or "empty". NULL if they are NULL or undefined. */
const char *intervals_text(number_format format, const fereg_interval *intervals, size_t count);

typedef struct {
    const char *name, *symbol; /* "Hansen" and "J" */
    const char *hypothesis;    /* the user's, or NULL */
    int df;                    /* 0 if it is not reported */
    double statistic, p_value;
    const char *set; /* the values that it accepts, or NULL */
} shown_test;

typedef struct {
    shown_test *tests;
    size_t count;
} shown_tests;

/* The user's and those of the model's instruments, as one list. */
shown_tests list_tests(const styled_result *model, number_format format);

#endif
