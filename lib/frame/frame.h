/* A frame is a file's data as its models see them: named, typed columns, each of which gives numbers, or
 * codes and the levels that they stand for. A column is stored in the file, or else computed: from an
 * expression, a lag, a statistic, the periods of a time, a pair of identifiers. All are read through one
 * interface (node.h), and each kind is one file in kinds/. Equal expressions are one column, which is how a
 * batch sees that its models share work.
 *
 * The way of one model through it:
 *
 *   1. frame_bind finds the model's columns in the file's header (binding.c). No rows are needed, so a wrong
 *      name is reported at once.
 *   2. frame_uses says what all models need of the file. That is read, and handed over with frame_attach.
 *   3. split_new groups the rows, if the model has --by (split.c).
 *   4. sample_new chooses the rows of one fit (sample_rows.c), and describes its effects, weights and
 *      clusters to the solver (sample.c). The solver then finds the singletons.
 *   5. regressors_new turns the terms into regressors (regressors/). That comes last, since the dummies of a
 *      factor depend on which levels the remaining rows have.
 *
 * The solver gets every column as a source (problem.h): a function that fills a range of the sample's rows,
 * straight into the back end's buffers. So expressions, lags and dummies take no memory on the host. The
 * dummies of a term also share one source of codes, so that the solver can treat them as a factor. That
 * holds for any dummies, be they a column's levels, the cells of cohorts and times, or a method's own bins.
 *
 * Each object must outlive those made from it. Functions that take a non-const frame use its thread pool and
 * its caches, so they belong to one thread, outside parallel_for. Everything else, and every source, may be
 * used from many threads at once. A failure concerns one model and leaves the frame usable. Every _free
 * function accepts NULL. */
#ifndef FEREG_FRAME_FRAME_H
#define FEREG_FRAME_FRAME_H

#include "base/context.h"
#include "formula/model.h"
#include "frame/problem.h"
#include "io/table.h"

typedef struct frame frame;
typedef struct bound_model bound_model;

/* ---- Before the rows are read ---- */

/* NULL when memory runs out. */
frame *frame_new(const table_header *header, const run_context *context);
void frame_free(frame *data);

/* Finds the model's columns. An unknown or ambiguous name is FEREG_BAD_USAGE, with an excerpt and a caret.
 * The frame owns the bound model, and `parsed` must outlive it. A failure leaves frame_uses as it was. */
fereg_status frame_bind(frame *data, const model *parsed, const bound_model **bound, fereg_error *error);

/* The model with its patterns, such as regex(), replaced by the columns that they match. */
const model *model_of(const bound_model *bound);

/* What the bound models need of each of the file's columns: the argument of table_read. */
const column_uses *frame_uses(const frame *data);

/* Hands over the rows that table_read gave. More models may be bound afterwards; if they add to frame_uses,
 * attach the table again once it has those columns. What it had before must not have moved. */
void frame_attach(frame *data, const table *rows);

/* ---- One fit per level of `by` ---- */

/* The levels that have a row that passes the filter, sorted, numbers as numbers. Making it takes a few passes
 * over the rows; a level's sample then costs only its own rows. */
typedef struct split split;

fereg_status split_new(frame *data, const bound_model *bound, split **made, fereg_error *error);
void split_free(split *levels);
int64_t split_count(const split *levels); /* at least 1 */
const char *split_name(const split *levels);
const char *split_label(const split *levels, int64_t level);

/* Whether a split made for one of the models also serves the other. */
bool same_split(const bound_model *a, const bound_model *b);

/* ---- The rows of one fit ---- */

typedef struct {
    problem problem;
    dependence dependence;
    int64_t filtered, missing, zero_weight; /* with `by`, among the level's rows */
    int64_t no_comparison;                  /* dropped by the rules for cohorts */
    int64_t infinite; /* of `missing`, the rows that have every value, but an infinite one */
    note_list notes;
    const char *const *effect_names;      /* "firm", "sector^year", "state[year]", "state[[ndi]]" */
    const char *const *effect_term_names; /* one per intercept or slope: "state", "state[[year]]" */
    const char *const *cluster_names;
    const char *weights_name; /* NULL if none */
    int64_t input_rows;       /* of the whole file */
    struct row_list *list;    /* which of those the problem has; see row_list.h */
    size_t column_count;
    const fereg_column *columns; /* of the file, that the model reads */
    struct sample_state *state;
} sample;

/* `levels` is NULL without `by`. FEREG_BAD_DATA names the cause: a column that could not be read, a negative
 * or fractional weight, a repeated (id, time), no rows left. Rows are remembered for the latest few
 * combinations of columns, so models that differ only in complete columns make no pass over them. */
fereg_status sample_new(frame *data, const bound_model *bound, const split *levels, int64_t level,
                        sample **made, fereg_error *error);
void sample_free(sample *rows);

/* Whether the two problems are the same: rows, weights, effects and the treatment of singletons. Then a
 * prepared problem made from either one also takes the other's dependence and regressors: a column's code
 * source has the same `state` in both. The cost does not depend on the number of rows. */
bool same_problem(const sample *a, const sample *b);

/* One of the columns that a method has asked for in the options' `wanted_columns`, as numbers or as levels.
 * `index` counts on through the repeats of an option. NULL if there is no such column. */
const number_source *sample_numbers(const sample *rows, const char *option, int index);
const code_source *sample_codes(const sample *rows, const char *option, int index);

/* The name of an effect's slope that reads the variable (see node.h), or NULL. */
struct node;
const char *slope_that_reads(const sample *rows, const struct node *variable);

/* Comes before the next two, on the frame's thread. */
fereg_status sample_rank_levels(const sample *rows, int effect, fereg_error *error);

/* Writes the label of the level that a row of the problem has in an effect, as snprintf does. The labels of a
 * combined effect are joined by "^". */
size_t sample_level_label(const sample *rows, int effect, int32_t row, char *label, size_t capacity);

/* Orders two rows of the problem by their levels in an effect, part by part, numbers as numbers. */
int sample_compare_levels(const sample *rows, int effect, int32_t a, int32_t b);

/* ---- The columns of one fit ---- */

/* What a dummy of sunab() stands for: one cohort in one period. Its regressor's family, level and reference
 * are those of the average over cohorts, which is reported in its place. */
typedef struct {
    const char *average_name; /* "year::-3"; the dummies of one average are neighbours, by rising period */
    double period;            /* since treatment */
    double weight;            /* of its rows, without the singletons */
    bool is_averaged;         /* false if the dummy itself is reported, under its own name */
} cohort_period;

typedef struct {
    const char *name;
    const char *family, *level, *reference; /* as in fereg_coefficient */
    /* Within one frame, and among samples with the same problem, equal keys mean equal values. */
    const char *key;
    const number_source *source; /* NULL for the intercept, as prepared_load expects */
    dummy_source dummy;          /* the same values, for a dummy */
    const cohort_period *cohort; /* NULL unless it comes from sunab(), of which a model has at most one */
    fereg_term_parts parts;      /* of the term; for a dummy of sunab(), of its average */
    /* What it is computed from: the product of its numbers, if it has any, then its factors, then NULL. */
    const struct node *const *inputs;
    /* The one column or lag of numbers that it is a function of; NULL if there is none, and for a dummy. */
    const struct node *variable;
} regressor;

/* In `columns`: the outcome, then the exogenous regressors, the endogenous ones and the instruments. The
 * intercept, if the model has one that no effect absorbs, is the first exogenous regressor. */
typedef struct {
    int count, exogenous, endogenous, instruments;
    bool has_intercept;
    const regressor *columns;
    note_list notes;
    struct region *memory;
} regressors;

/* Whether the columns depend on which rows are singletons. */
bool sample_has_dummies(const sample *rows);

/* `kept` is from prepared_fetch_kept, or NULL if there are no singletons or no dummies; it is not kept. A
 * reference level that no used row has, and too many columns, are FEREG_BAD_DATA. */
fereg_status regressors_new(frame *data, const sample *rows, const uint8_t *kept, regressors **made,
                            fereg_error *error);
void regressors_free(regressors *columns);

/* ---- A method's own regressors. What these two make lives in `memory`. ---- */

/* Gives a regressor, which the caller names, the values of one dummy of a factor. The codes and the
 * multiplier must outlive it, and the dummies of one factor should be neighbours. */
fereg_status make_dummy(regressor *column, dummy_source dummy, region **memory, fereg_error *error);

/* A resolved node in the sample's rows, such as one from within a regressor's `inputs`. It may have gaps. */
fereg_status regressor_of_node(const sample *rows, const struct node *value, region **memory, regressor *made,
                               fereg_error *error);

#endif
