/* A model's terms as they would be if some columns were set to one value in every row, and their derivatives
 * in a column. What the terms have learnt from all rows is held: the constants of scale() and poly(), group
 * statistics, and which levels have dummies. */
#ifndef FEREG_FRAME_VARIATION_H
#define FEREG_FRAME_VARIATION_H

#include "frame/binding.h"
#include "frame/frame.h"

/* One of the columns that the options want with `is_varied`, in their order. */
typedef struct {
    const char *option, *name;
    bound_part nodes;
} varied_column;

varied_column sample_varied(const sample *rows, int index);

/* The offset as a regressor without values, which has no inputs if the model has none. `room` holds two. */
regressor offset_as_regressor(const sample *rows, const node **room);

bool regressor_reads(const regressor *column, varied_column varied);

/* The column's levels if it is text or a term makes dummies of it, and otherwise NULL. */
const node *varied_levels(const regressors *listed, varied_column varied);

/* `code` is among the column's own levels, or -1 if it is none of them. */
typedef struct {
    varied_column column;
    double number;
    int32_t code;
} column_setting;

column_setting setting_to_number(varied_column varied, double number);
column_setting setting_to_level(varied_column varied, const node *levels, int32_t code);

typedef struct {
    int count;
    column_setting at[2]; /* of two for one column, the first holds */
} setting_list;

/* The columns of one term are `numbers` in the rows whose code is their place in the term. As in
 * dummy_source, the next code is that of the rows in none of them. The one after it is that of a level
 * without rows. */
typedef struct {
    const code_source *codes;     /* NULL if the term has no dummies */
    const number_source *numbers; /* NULL for 1; NaN where the term is not defined */
} term_sources;

/* For the term that has this regressor, under the settings. With `along`, which its numbers must read, it is
 * their derivative in that column. False when memory runs out. */
bool vary_term(const sample *rows, const regressor *column, const setting_list *settings,
               const varied_column *along, region **memory, term_sources *made);

#endif
