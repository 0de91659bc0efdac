/* What one margin is, and the terms that it moves, on the back end. */
#ifndef FEREG_METHODS_MARGINS_TERMS_H
#define FEREG_METHODS_MARGINS_TERMS_H

#include "frame/variation.h"
#include "methods/method.h"
#include "solve/on_device.h"

/* A derivative at one point, or the first of two points less the second. */
typedef struct {
    varied_column column;
    int point_count;
    setting_list points[2];
    fereg_margin *reported; /* with its names */
} margin_request;

static inline bool is_derivative(const margin_request *asked) {
    return asked->point_count == 1;
}

/* A vector over the model's columns has the offset in the outcome's place, with a coefficient of 1. */
enum { OFFSET_COLUMN = 0 };

typedef struct {
    int first, count; /* its columns */
    device_factor levels;
    doubles numbers; /* as in term_sources; either array may be absent */
} loaded_term;

/* Goes through some terms, with their values in the rows used. */
typedef struct {
    model_fit *fit;
    const setting_list *settings;
    setting_list read; /* only the terms that read one of these columns are loaded */
    /* Unless this is NULL, the terms that read it are loaded instead, as their derivatives in it. */
    const varied_column *along;
    int next;
} term_cursor;

/* False after the last term. A lack of memory shows at the next check_memory. */
bool load_next_term(term_cursor *cursor, scope *owner, loaded_term *loaded);

/* Adds a multiple of the term times its coefficients to `sums`. */
void add_to_predictor(const model_fit *fit, const loaded_term *loaded, double multiple, doubles sums);

/* Adds a multiple of each column's weighted sum to its place in `sums`. A row in a level that has no
 * coefficient makes the offset's NaN. */
void sum_columns(const model_fit *fit, const loaded_term *loaded, doubles weights, double multiple,
                 double *sums);

/* From a vector over the columns to a row over the reported coefficients. */
matrix on_coefficients(model_fit *fit, const double *by_column);

/* Fails unless the margin's estimate and its gradient on the columns are finite, and tell something. */
fereg_status check_margin(model_fit *fit, const margin_request *asked, double *gradient);

#endif
