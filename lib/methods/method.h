/* A method is a function from a sample to parts of a result. Each is a `method` below, defined in its own
 * file, and one name in the list in method.c. That is all that the rest of the library knows of it: its
 * options, its lines of --help and the refusal of what it does not combine with all come from there.
 *
 * A model goes through four stages:
 *
 *   ROWS_STAGE        narrows the sample, as to a connected set
 *   ESTIMATOR_STAGE   gives the coefficients and their scores
 *   COVARIANCE_STAGE  turns the scores into a covariance, from which errors and intervals follow
 *   AFTER_STAGE       reads all of that, for tests, resampling or further fits
 *
 * In each of the first three, the first method in the list that is asked for is the one that runs. In the
 * last, all that are asked for run, in the list's order. */
#ifndef FEREG_METHODS_METHOD_H
#define FEREG_METHODS_METHOD_H

#include "base/option.h"
#include "base/stopwatch.h"
#include "methods/linear/inference.h"

typedef struct fereg_fit model_fit;

/* ---- What a method is ---- */

typedef enum { ROWS_STAGE, ESTIMATOR_STAGE, COVARIANCE_STAGE, AFTER_STAGE } method_stage;

/* What a method may need of a model. method.c has the test for each, and the words of its refusal. */
enum {
    NEEDS_ONE_WAY_CLUSTERS = 1 << 0,
    NEEDS_LINEAR_MODEL = 1 << 1,
    NEEDS_INSTRUMENTS = 1 << 2,
    NEEDS_NO_INSTRUMENTS = 1 << 3,
    NEEDS_NO_WEIGHTS = 1 << 4,
    NEEDS_TWO_EFFECTS = 1 << 5,
};

/* Part of a sample's rows. Models whose subsets are equal share one prepared problem. */
typedef struct {
    /* As prepared_new, on that part; `outside` gets the count of the others. NULL stands for all rows. */
    fereg_status (*prepare)(engine *on, problem *given, int variant, prepared_problem **made,
                            int64_t *outside, fereg_error *error);
    int variant;
    const char *name; /* "largest connected set" */
} row_subset;

/* What a method over a whole run leaves in a fit, to conclude from at the end. */
typedef struct {
    void *state; /* NULL if nothing */
    region *memory;
} run_part;

/* A run that asks for such a method keeps copies of all its results, in order, until the last is there. */
typedef struct waiting_result {
    struct waiting_result *next;
    fereg_result *result;
    run_part left;
} waiting_result;

typedef struct {
    waiting_result *first, *last;
    region *memory; /* lasts as long as the results */
} waiting_run;

/* Only `stage` and the function for that stage are required. */
typedef struct {
    method_stage stage;
    const char *name;          /* in messages: "--bootstrap" */
    const option_row *options; /* unless `is_asked` is given, the first of them asks for the method */
    bool (*is_asked)(const model *parsed);
    unsigned needs;
    /* An estimator that is no regression sets this. Its function then takes the place of the covariance stage
     * too, it has no fitted values, and it combines only with the methods that set the next. */
    bool brings_covariance;
    bool reads_only_estimates; /* and their covariance, through linear/inference.h */
    int cost;                  /* about as much as demeaning this many columns, for the choice of a device */

    /* Before the formula is parsed: sets the options that the method's own imply, and names the further
     * columns that it needs of the sample. False when memory runs out. */
    bool (*imply)(model_options *options, region **memory);
    /* After it is parsed: refuses, as FEREG_BAD_USAGE, what `needs` cannot say. */
    fereg_status (*check)(const model *parsed, fereg_error *error);
    /* For COVARIANCE_STAGE: refuses a sample before any column is demeaned. */
    fereg_status (*check_sample)(model_fit *fit);

    row_subset (*subset)(const model_options *options); /* for ROWS_STAGE */
    fereg_status (*run)(model_fit *fit);                /* for the others */
    /* An estimator that leaves the covariance to the next stage needs this too: see needs_finer_basis. */
    fereg_status (*refine)(model_fit *fit);

    /* For a method over a whole run, whose `run` fills in each fit's `for_run`: completes the results. False
     * when memory runs out. */
    bool (*conclude)(waiting_run *run);
} method;

/* For `imply`. The sample then gives those columns through sample_numbers or sample_codes. */
bool want_columns(model_options *options, wanted_columns wanted, region **memory);

/* ---- What a method works on ---- */

/* The session's demeaned columns, which it shares among the models that have the same rows and effects. */
typedef struct demeaner demeaner;
struct demeaner {
    /* Gives values to the request's `columns`, and writes their cross-products. Those of the model that the
     * user asked for stay valid, whatever is demeaned after them. */
    fereg_status (*demean)(const demeaner *self, model_fit *fit, double *products);
    /* For each row of the sample, 1 if the prepared problem has it; NULL if it has all. */
    fereg_status (*find_kept)(const demeaner *self, const uint8_t **kept, fereg_error *error);
};

/* One model fitted in one precision: its result, and all that the result points to. It starts as zero but
 * for the first group of fields, and must not move.
 *
 * A failure is left in `error`. FEREG_BAD_DATA and FEREG_NOT_CONVERGED leave the prepared problem usable. */
struct fereg_fit {
    const fereg_result *start; /* the result before any method has run: its names, and the sample's counts */
    const model *parsed;
    /* A family changes it as it goes, to the rows that are left and then to its last weighted regression. */
    estimate_request request;
    const demeaner *solver;
    const run_context *context;
    stopwatch *watch;
    bool is_derived; /* from the user's model by a method, so the last stage is left out */
    /* For a derived fit, NULL or what runs in place of that stage. */
    fereg_status (*follow)(model_fit *fit);

    fereg_result result;
    bool is_complete; /* set by an estimator that leaves the later stages nothing to work on */
    fereg_error error;
    region *memory;           /* lasts as long as the result */
    algebra scratch, lasting; /* as in `work` */
    model_column *columns;    /* the request's */
    estimation work;          /* with the notes */
    fitted_model model;       /* the estimator's work, and then the covariance's */

    /* One for each column, as it was before centring: the outcome less the sum of coefficient times column is
     * the effects plus the residual. Zero for the outcome, for instruments and for what was omitted. */
    double *column_coefficients;
    combination residual;
    prepared_problem *used; /* the rows used, under the weights that were given */

    /* An estimator's own state, which holds memory on the back end until `release` is called. With a link
     * function, `predict` writes the linear predictor or the fitted mean of each row of the sample, and NaN
     * for those left out. */
    void *estimator;
    void (*release)(void *estimator);
    fereg_status (*predict)(const model_fit *fit, bool wants_mean, double *values, fereg_error *error);

    effect_estimates *effects; /* NULL until they are asked for; see predictions.h */
    bool has_failed;           /* while saving rows, in a way that leaves the prepared problem unusable */
    run_part for_run;
    model_fit *next; /* a derived fit whose result follows this one's; from malloc */
};

/* ---- The list of methods ---- */

/* NULL past the last. */
const method *method_at(size_t index);

/* These two go before and after the parsing of a formula. */
fereg_status imply_options(model_options *options, region **memory, fereg_error *error);
fereg_status check_methods(const model *parsed, fereg_error *error);

/* Refuses, as FEREG_BAD_USAGE, to save anything of the rows of a model that has no fitted values. */
fereg_status check_saving(const model *parsed, fereg_error *error);

/* The method over a whole run that the model asks for, or NULL. */
const method *method_over_run(const model *parsed);

row_subset subset_of_rows(const model *parsed);
int cost_of_methods(const model *parsed);

/* Runs the last three stages. */
fereg_status fit_model(model_fit *fit);

/* The start of a fit of other columns, on the rows and with the options of `parent`. */
model_fit derived_fit(const model_fit *parent, const regressors *listed);

/* Makes the result that of a model which failed with `fit->error`. */
void set_failed(model_fit *fit);

/* Frees `fit->effects`. */
void forget_effects(model_fit *fit);

/* The first frees all that is on the back end, which must be done before the prepared problem goes, and
 * leaves the result. The second frees everything, and leaves the fit zero. Both cover its `next` too. */
void release_rows(model_fit *fit);
void clear_fit(model_fit *fit);

#endif
