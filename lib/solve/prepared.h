/* One sample with its weights and effects, prepared on a back end, and the columns demeaned there. Rows go
 * in once; only small matrices come back, unless the caller fetches rows.
 *
 * Results are in the data's own units, with the weights as given. Matrices are dense, row-major and owned
 * by the caller. After any failure but FEREG_NOT_CONVERGED, a prepared problem can only be freed; its engine
 * stays usable. A prepared problem owns its columns and frees what is left of them. */
#ifndef FEREG_SOLVE_PREPARED_H
#define FEREG_SOLVE_PREPARED_H

#include "device/engine.h"
#include "frame/problem.h"

typedef struct prepared_problem prepared_problem;
typedef struct within_column within_column;

enum { MAX_ABSORBED_TERMS = 32 }; /* the intercepts and slopes of all effects */
enum { MAX_CLUSTER_WAYS = 8 };

/* ---- The sample ---- */

typedef struct {
    int64_t levels;
    int64_t slope_levels; /* over all its slopes: the levels in which the variable varies */
    bool nested;          /* in a cluster variable of the current dependence */
} effect_facts;

typedef struct {
    int64_t rows; /* without singletons; 0 if none is left, and then nothing else may be asked */
    int64_t singletons, excluded;             /* the second, by prepared_subset */
    double weight_sum;                        /* `rows` if unweighted */
    effect_facts effects[MAX_ABSORBED_TERMS]; /* in the problem's order */
    int64_t clusters[MAX_CLUSTER_WAYS];       /* of the current dependence */
    int64_t periods;                          /* its distinct times */
} sample_facts;

/* Uploads the effects and weights, drops singletons and sorts. The sources must outlive the prepared
 * problem. */
fereg_status prepared_new(engine *on, const problem *given, prepared_problem **made, fereg_error *error);
void prepared_free(prepared_problem *prepared);
const sample_facts *prepared_facts(const prepared_problem *prepared);

/* Writes 1 for each of the problem's rows that is used, and 0 for each singleton. */
fereg_status prepared_fetch_kept(prepared_problem *prepared, uint8_t *kept, fereg_error *error);

/* The connected components of the graph that joins two effects' levels. Remembered after the first call. */
fereg_status prepared_components(prepared_problem *prepared, int a, int b, int64_t *count,
                                 fereg_error *error);

/* Replaces the dependence, which starts empty. Its sources must last as long as it does. */
fereg_status prepared_set_dependence(prepared_problem *prepared, const dependence *wanted,
                                     fereg_error *error);

/* The most memory held at once since the last call. */
size_t prepared_take_peak_bytes(prepared_problem *prepared);

/* ---- Columns ---- */

typedef struct {
    fereg_precision precision; /* not FEREG_BOTH */
    double tolerance;          /* positive; in single, at least SINGLE_TOLERANCE */
    int max_iterations;
} solve_options;

#define DOUBLE_TOLERANCE 1e-8
#define MIXED_TOLERANCE 1e-9
#define SINGLE_TOLERANCE 1e-6

/* A column's error is about error_estimate times the larger of two norms: its own once demeaned, and its norm
 * as loaded times this over the tolerance. In single precision, a quarter of FLT_EPSILON takes its place. */
#define SOLVER_ROUNDING 1e-14

typedef struct {
    double mean;       /* weighted; subtracted from the column if the problem has a constant */
    double centred_ss; /* weighted, about the mean, before demeaning; exactly 0 for a constant column */
    int iterations;
    bool converged, multigrid;
    double error_estimate;
    double product_error; /* of its sum of squares, beyond what a column with rows has */
} column_facts;

/* Uploads a column: as float in single precision, else as double. A NULL source gives the intercept's
 * column of ones, which is not centred. The source is not kept. */
fereg_status prepared_load(prepared_problem *prepared, const number_source *source, fereg_precision precision,
                           within_column **loaded, fereg_error *error);

typedef struct {
    const number_source *numbers;
    dummy_source dummy; /* the same values, for a dummy */
} column_source;

/* A term's dummies keep no rows if this many are neighbours in one load. They then have no values until they
 * are demeaned, but serve every call as other columns do. */
enum { FEWEST_SWEPT_DUMMIES = 16 };

/* As prepared_load for each. After a failure, those that were not made are NULL. */
fereg_status prepared_load_all(prepared_problem *prepared, const column_source *sources, int count,
                               fereg_precision precision, within_column **loaded, fereg_error *error);

/* NULL is allowed. */
void prepared_drop(prepared_problem *prepared, within_column *column);

/* Known once the column has been demeaned. */
const column_facts *prepared_column_facts(const within_column *column);

/* For a column that did not converge: the end of the message. */
const char *advice_on_convergence(const column_facts *facts, const solve_options *options);

/* How many more double columns fit in the back end's own memory beside the solver's vectors. More can be
 * loaded: a GPU keeps those in host memory, which is slower. */
int64_t prepared_room_for_columns(const prepared_problem *prepared);

/* Removes the effects from columns loaded in options->precision, in blocks. A column that does not converge
 * is no failure here: its facts say so. `iteration_seconds` gets the time of one iteration of all columns. */
fereg_status prepared_demean(prepared_problem *prepared, within_column *const *columns, int count,
                             const solve_options *options, double *iteration_seconds, fereg_error *error);

/* ---- Sums over rows. The columns of one call are all float or all double. ---- */

/* X'WX, count x count. */
fereg_status prepared_cross_products(prepared_problem *prepared, within_column *const *columns, int count,
                                     double *products, fereg_error *error);

/* Forms the residual e = sum of coefficients[j] * columns[j], keeps it, and gives e'We. */
fereg_status prepared_set_residual(prepared_problem *prepared, within_column *const *columns,
                                   const double *coefficients, int count, double *rss, fereg_error *error);

/* The middle of the sandwich for the kept residual, count x count, with no small-sample factor: by row
 * without a dependence (a row of frequency weight w counts as w rows), by inclusion-exclusion over clusters,
 * or with Bartlett weights 1 - l / (lag + 1) over time. */
fereg_status prepared_meat(prepared_problem *prepared, within_column *const *columns, int count, int lag,
                           double *meat, fereg_error *error);

/* ---- Rows ---- */

/* Writes a column, or the kept residual if `column` is NULL: one value per row of the problem, not scaled by
 * weights, NaN for singletons. */
fereg_status prepared_fetch(prepared_problem *prepared, const within_column *column, double *values,
                            fereg_error *error);

/* The same for a demeaned column, with every row accurate however little its weight. */
fereg_status prepared_fetch_refined(prepared_problem *prepared, within_column *column, int max_iterations,
                                    double *values, fereg_error *error);

/* Rounding can prevent that, where weights span ten digits or more. This gives the largest error of any row
 * that it or prepared_solve_effects has left since the last call, as a share of a typical demeaned value.
 * Beyond DOUBTFUL_ROW_ERROR the values are not fit to be saved. */
double prepared_take_row_error(prepared_problem *prepared);
#define DOUBTFUL_ROW_ERROR 1e-5

typedef struct {
    int64_t levels;
    int32_t *level_of_row; /* per row of the problem; -1 for a singleton */
    int32_t *first_row;    /* per level: the first row of the problem that has it */
    double *count;         /* per level: its rows, or with frequency weights their sum */
    int32_t *component;    /* per level, from 1, numbered in order of first row */
    double *estimates;     /* term by term, `levels` each: the intercept, if any, then the slopes */
} effect_estimates;

/* Regresses `target`, which is y - Xb, on the effects. The first effect with an intercept is the base. In
 * each component that a later effect forms with the base, the later effect's level that comes first in the
 * file is zero. The base's components are those with the next such effect. A slope that is not identified
 * in a level is zero. Fills one entry per effect; the caller frees each, also after a failure. */
fereg_status prepared_solve_effects(prepared_problem *prepared, const number_source *target,
                                    int max_iterations, effect_estimates *effects, fereg_error *error);
void effect_estimates_free(effect_estimates *effect);

#endif
