/* fereg: regression with high-dimensional fixed effects, on a GPU or on all cores.
 *
 * Add formulas to a plan, then run the plan on a file, or in a session that keeps the data for further plans.
 * Each result arrives through a callback, where it can be copied to be kept. A report turns results into
 * JSON, CSV, tables and figures. The library prints nothing, never exits and keeps no global state. An object
 * belongs to one thread at a time, but a plan that is no longer added to may run on several.
 *
 * A call that returns a status other than FEREG_OK has filled in `error`, which is never NULL.
 *
 * The library's soname changes whenever a struct does, so a program that was built against another header
 * fails to load. Options are set by name, as on the command line. */
#ifndef FEREG_H
#define FEREG_H

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

#define FEREG_VERSION "0.3.0"

/* The release of the library that is loaded, which may be later than the header's. */
const char *fereg_version(void);

/* ---- Failures ---- */

typedef enum {
    FEREG_OK,
    FEREG_BAD_USAGE, /* a wrong option or formula, or an unknown column */
    FEREG_BAD_DATA,
    FEREG_IO_FAILURE,
    FEREG_NO_MEMORY,
    FEREG_NO_GPU_MEMORY,
    FEREG_GPU_FAILURE,
    FEREG_NOT_CONVERGED,
    FEREG_STOPPED /* by the stop flag or by a callback */
} fereg_status;

typedef struct {
    fereg_status status;
    char message[1024]; /* one line */
    char excerpt[256];  /* the part of a formula or filter around the fault, or empty */
    int caret;          /* the fault's byte offset in `excerpt` */
    size_t formula;     /* which call that added to the plan is at fault, from 1; 0 if none is */
} fereg_error;

/* ---- Options ---- */

typedef enum { FEREG_DEVICE_AUTO, FEREG_DEVICE_GPU, FEREG_DEVICE_CPU } fereg_device;
typedef enum { FEREG_DOUBLE, FEREG_SINGLE, FEREG_MIXED, FEREG_BOTH } fereg_precision;

typedef enum {
    FEREG_VCOV_DEFAULT, /* clustered with `cluster`, else robust with probability weights, else iid */
    FEREG_VCOV_IID,
    FEREG_VCOV_ROBUST,
    FEREG_VCOV_CLUSTER,
    FEREG_VCOV_DRISCOLL_KRAAY,
    FEREG_VCOV_NEWEY_WEST,
    FEREG_VCOV_JACKKNIFE,
    FEREG_VCOV_CONLEY,
    FEREG_VCOV_HC2,
    FEREG_VCOV_HC3
} fereg_vcov;

typedef enum { FEREG_GAUSSIAN, FEREG_POISSON, FEREG_LOGIT, FEREG_PROBIT } fereg_family;

typedef struct {
    const char *phase; /* "read", "prepare", "demean", "estimate" or "save", or a method's name */
    double fraction;   /* of the phase, or NaN if unknown */
    int iteration;     /* these two while demeaning */
    double error_estimate;
} fereg_progress;

typedef enum {
    FEREG_DETAIL,
    FEREG_ADVICE, /* a note that holds for many models alike, so that it need be shown only once */
    FEREG_NOTE,
    FEREG_WARNING
} fereg_severity;

typedef struct {
    fereg_severity severity;
    const char *text;
} fereg_note;

typedef struct fereg_result fereg_result;

/* Each may be NULL. They run on the thread that started the run, and get `user`. */
typedef struct {
    /* Gets every model in order, failed ones too. The result lives until this returns; false stops the
     * run. */
    bool (*on_result)(const fereg_result *result, void *user);
    void (*on_progress)(const fereg_progress *progress, void *user);
    void (*on_note)(const fereg_note *note, void *user); /* about the file or the device */
    void *user;
    const volatile sig_atomic_t *stop; /* a run ends with FEREG_STOPPED soon after this turns non-zero */
} fereg_callbacks;

/* Options by name. A plan takes those that a batch line may give, a report those of tables and figures, and a
 * run or a session the others. Each passes over the rest, and accepts NULL for the defaults. Plans, runs and
 * sessions copy what they take. */
typedef struct fereg_settings fereg_settings;

/* All at their defaults. NULL when memory runs out. */
fereg_settings *fereg_settings_new(void);

/* NULL is allowed, as in every call that frees or closes. */
void fereg_settings_free(fereg_settings *settings);

/* Sets an option of the command, named in full and without dashes: ("cluster", "state"), or for a flag
 * ("keep-singletons", NULL). Those that name batches and output files are the command's alone. A repeatable
 * option gains a value, and an empty text takes earlier ones back. An unknown name or a wrong value is
 * FEREG_BAD_USAGE. "labels" reads its file at once, and may fail as fereg_read_text does. A failure changes
 * nothing. */
fereg_status fereg_settings_set(fereg_settings *settings, const char *name, const char *value,
                                fereg_error *error);

/* A copy that can be changed and freed on its own. NULL when memory runs out. */
fereg_settings *fereg_settings_copy(const fereg_settings *settings);

/* The index-th value that the option holds, from 0: as it was given, or "" for a flag. NULL if there is none.
 * The text lives as long as the settings. */
const char *fereg_settings_get(const fereg_settings *settings, const char *name, size_t index);

typedef struct {
    const char *name;
    const char *value_name; /* NULL for a flag */
    const char *help, *group;
    bool is_per_model;  /* so a batch line may give it */
    bool is_repeatable; /* so each use adds a value */
} fereg_option;

/* The options from 0, in the order of --help. All NULL past the last. */
fereg_option fereg_option_at(size_t index);

/* ---- Results. What is undefined is NaN. ---- */

typedef struct {
    const char *name, *type;
    const char *label; /* NULL if the file gives none */
} fereg_column;

/* One factor of a term. "year::1981:log(capital)" has the parts {"year", "1981"} and {"log(capital)",
 * NULL}. */
typedef struct {
    const char *name, *level; /* `level` is NULL for a number */
} fereg_term_part;

typedef struct {
    size_t part_count;
    const fereg_term_part *parts;
} fereg_term_parts;

typedef struct {
    double low, high; /* an open end is infinite */
} fereg_interval;

/* A p-value, adjusted for the family that "adjust" takes from all models of the run. */
typedef struct {
    double holm, bh;
    const double *stepdown; /* NULL without draws of "permute" or "bootstrap" */
} fereg_adjusted;

typedef struct {
    const char *term;
    double estimate, std_error, statistic, p_value, conf_low, conf_high;
    /* For a dummy: the term that made it, such as "year" or "year:capital", its level, and the level left
     * out. Otherwise NULL. */
    const char *family, *level, *reference;
    size_t part_count; /* 0 for the intercept and for a combination */
    const fereg_term_part *parts;
    const fereg_interval *band;     /* NULL unless a pattern of "bands" matches it; of several, the widest */
    const fereg_adjusted *adjusted; /* NULL outside the family */
} fereg_coefficient;

/* The average effect of a column, or of one of its levels, on the outcome's mean. */
typedef struct {
    fereg_coefficient effect;
    const char *at_column; /* the one that "at" has set, or NULL */
    const char *at_level;  /* its label, if it was set to a level that is no number; otherwise NULL */
    double at;             /* its number, or NaN */
} fereg_margin;

/* Intervals of this many standard errors cover all the pattern's matches at once. */
typedef struct {
    const char *pattern;
    double critical_value;
} fereg_band;

typedef struct {
    const char *name;
    int64_t levels, redundant;
    bool nested;
} fereg_fixed_effect;

typedef struct {
    const char *name;
    int64_t count;
} fereg_cluster;

typedef struct {
    const char *endogenous;
    double f_statistic;
} fereg_first_stage;

typedef struct {
    fereg_device device;
    fereg_precision precision;
    int iterations;
    bool converged;
    double error_estimate;
    bool multigrid;
    size_t peak_bytes;        /* of the back end's own memory */
    double iteration_seconds; /* the mean over one iteration of all columns */
} fereg_solver_report;

typedef struct {
    double read, gpu_start, prepare, demean, estimate, total; /* gpu_start: the wait for it after reading */
} fereg_seconds;

typedef struct {
    double max_relative_difference, max_difference_in_std_errors, matching_digits, speedup;
} fereg_comparison;

/* With "first-stage", a model with instruments is followed by those derived from it. */
typedef enum { FEREG_MAIN_MODEL, FEREG_FIRST_STAGE, FEREG_REDUCED_FORM } fereg_role;

/* A joint Wald test of `df` independent restrictions. */
typedef struct {
    const char *hypothesis;
    int df;
    double f_statistic, p_value;
} fereg_test;

typedef struct {
    int overidentification_df; /* 0 if the model is exactly identified */
    double overidentification, overidentification_p_value;
    double endogeneity_f, endogeneity_p_value;

    bool has_one_endogenous; /* the rest is set only then */
    double anderson_rubin_f, anderson_rubin_p_value;
    size_t anderson_rubin_count;
    const fereg_interval *anderson_rubin_set; /* ascending */
    double effective_f;
} fereg_iv_tests;

typedef struct {
    double x, y, conf_low, conf_high; /* x is the term's mean in the bin */
    double line; /* the mean in the bin of the model's own terms in x, with all else at its mean */
} fereg_bin;

/* The outcome by quantile bins of a term, with the other terms and the effects at their means. */
typedef struct {
    const char *term;
    size_t bin_count;
    const fereg_bin *bins;
    double intercept, slope; /* of the model's own line; NaN unless that is one term, the one binned */
} fereg_binscatter;

typedef struct {
    double deviance, log_likelihood, pseudo_r2;
    int outer_iterations;
    bool is_bias_corrected; /* for the incidental parameters of a logit's or probit's effects */
} fereg_likelihood;

typedef struct {
    const char *term;
    double p_value, conf_low, conf_high;
    int64_t draws;
} fereg_bootstrap;

typedef struct {
    const char *term;
    double p_value;
    int64_t draws;
} fereg_permutation;

typedef struct {
    double var_first, var_second, covariance, correlation;
} fereg_variances;

typedef struct {
    int64_t movers, draws;
    double var_outcome;
    fereg_variances plug_in, leave_out;
} fereg_decomposition;

/* Of one column or expression, under "describe". */
typedef struct {
    int64_t count;
    double mean, sd, minimum, median, maximum;
} fereg_summary;

/* An option that was set, and its values as they were typed. A flag has none. */
typedef struct {
    const char *name;
    bool is_repeatable; /* otherwise it has at most one value */
    size_t value_count;
    const char *const *values;
} fereg_given_option;

/* Where a result stands in a run that "shard" has split. All numbers count from 1. */
typedef struct {
    int index, count; /* it is in share K of N */
    int filled;       /* the shares after this many are empty */
    const char *run;  /* a digest of the models and the data, which all shares of a run have alike */
    int64_t job;      /* its model's or level's place in the whole run; first stages have their model's */
    int64_t position; /* among the results of its share */
    bool is_last;     /* of those */
} fereg_shard;

/* Plain data. A list that has nothing in it has a count of 0, and a pointer to what was not asked for is
 * NULL. */
struct fereg_result {
    /* Which model this is. */
    size_t model;        /* its number in the run, from 1 */
    const char *formula; /* with sw() and c() expanded */
    fereg_role role;
    const char *by_name, *by_level; /* NULL without "by" */
    const char *title, *filter;     /* as typed; NULL if there is none */
    size_t option_count;
    const fereg_given_option *options; /* every model option that was set */
    /* The values for tables and figures that the model has beyond those of its run or session, as from its
     * line of a batch. An empty one takes back those of the run. */
    size_t style_count;
    const fereg_given_option *style;
    const fereg_shard *shard;
    void *tag;
    const fereg_error *error; /* NULL if the model was fitted; otherwise nothing below is set */

    /* What it was fitted to. */
    fereg_family family;
    const char *outcome;
    fereg_term_parts outcome_parts; /* a first stage's outcome may be a product or a dummy */
    const char *weights;            /* as typed; NULL if there are none */
    size_t column_count;
    const fereg_column *columns; /* those of the file that the model reads, named as it names them */

    /* The rows. */
    int64_t input_rows; /* of the whole file */
    int64_t n_obs;
    struct {
        int64_t missing, filtered, zero_weight, singletons, no_comparison;
    } dropped;
    int64_t infinite; /* of dropped.missing, the rows that have every value, but an infinite one */
    int64_t separated, disconnected; /* further rows that were dropped */
    double outcome_mean;
    const double *control_mean; /* the outcome's mean where the first regressor is 0 */

    /* With "describe", a result is that of one column, its `outcome`, and has no estimates. */
    const fereg_summary *summary;

    /* The estimates. Their statistics are t, or z where df_residual is 0. */
    size_t coefficient_count;
    const fereg_coefficient *coefficients;
    double level; /* of confidence intervals, in per cent */
    size_t omitted_count;
    const char *const *omitted;
    const fereg_term_parts *omitted_parts; /* one for each omitted term */

    /* Their covariance. */
    fereg_vcov vcov_type;
    const double *vcov; /* coefficient_count squared */
    size_t cluster_count;
    const fereg_cluster *clusters;
    int lag;
    double conley_km;
    bool conley_tapers; /* by Bartlett's kernel */

    /* The fixed effects. */
    size_t fixed_effect_count;
    const fereg_fixed_effect *fixed_effects;
    size_t absorbed_term_count;
    const char *const *absorbed_terms; /* each intercept and slope: "state", "state[[year]]" */
    int64_t components;                /* that the first two effects form; 0 with fewer effects */

    /* How well it fits. */
    int64_t df_absorbed, df_residual;
    double rss, rmse, r2, r2_adjusted, r2_within, f_statistic, f_p_value;
    const fereg_likelihood *likelihood; /* unless the family is Gaussian */

    /* Its instruments. */
    size_t first_stage_count;
    const fereg_first_stage *first_stage;
    double kleibergen_paap_f;
    const fereg_iv_tests *iv_tests;

    /* What further options ask for. */
    size_t test_count;
    const fereg_test *tests;
    size_t combination_count;
    const fereg_coefficient *combinations;
    size_t margin_count;
    const fereg_margin *margins;
    size_t band_count;
    const fereg_band *bands;
    size_t bootstrap_count;
    const fereg_bootstrap *bootstrap;
    size_t permutation_count;
    const fereg_permutation *permutation;
    const fereg_decomposition *decomposition;
    const fereg_binscatter *binscatter;

    /* How it was computed. */
    fereg_solver_report solver;
    fereg_seconds seconds;
    size_t note_count;
    const fereg_note *notes;
    const fereg_result *single; /* with FEREG_BOTH: the fit in single precision, which may have failed */
    fereg_comparison comparison;

    struct fereg_fit *fit; /* private; NULL in a copy */
};

/* A copy that owns all that it points to, and so outlives the callback, the plan and the session. `tag` is
 * copied as it is. NULL when memory runs out. */
fereg_result *fereg_result_copy(const fereg_result *result);

/* Reads back one object of JSON as a report has written it, in this release or an earlier one. The result is
 * like a copy. A text that is malformed, cut short or of a later schema is FEREG_BAD_DATA, and `*result` is
 * then NULL. */
fereg_status fereg_result_from_json(const char *text, size_t size, fereg_result **result, fereg_error *error);

/* Only for a copy, and for a result that was read. */
void fereg_result_free(fereg_result *copy);

typedef struct {
    size_t count;
    fereg_result **results;
} fereg_result_list;

/* Reads all the results in these files, which may be packed as data may; "-" is standard input. They are
 * numbered from 1 in the order of the files or, if they are the shares of a run, put in the run's order. It
 * is FEREG_BAD_DATA if there is no result, or if a share is missing, repeated, cut short or of another run.
 * After a failure the list is empty. */
fereg_status fereg_read_results(const char *const *paths, size_t path_count, fereg_result_list *list,
                                fereg_error *error);

/* Frees the results too, and leaves the list empty. */
void fereg_result_list_free(fereg_result_list *list);

/* The label that the data file gives the one of result->columns that has this name, or NULL. */
const char *fereg_column_label(const fereg_result *result, const char *name);

/* ---- Plans ---- */

typedef struct fereg_plan fereg_plan;

/* Empty. NULL when memory runs out. */
fereg_plan *fereg_plan_new(void);
void fereg_plan_free(fereg_plan *plan);

/* Parses a formula or a Stata line, and adds the models that it stands for; `tag` comes back in their
 * results. A wrong formula, and options that do not go together, are FEREG_BAD_USAGE and add nothing. */
fereg_status fereg_plan_add_with(fereg_plan *plan, const char *formula, const fereg_settings *settings,
                                 void *tag, fereg_error *error);

/* Fails with FEREG_BAD_USAGE if the model that was added last has no rows or effects to save, as with
 * callaway(). */
fereg_status fereg_plan_check_saving(const fereg_plan *plan, fereg_error *error);

/* Whether the text is read as a Stata line, in which quotes and # have other meanings than in a formula. */
bool fereg_is_stata_line(const char *text);

/* The number of models added. One with "by" or "first-stage" counts once, though it gives several results. */
size_t fereg_plan_size(const fereg_plan *plan);

/* ---- One run ---- */

/* Checks every model against the header of `path` ("-" is standard input), reads the file once and fits
 * them. An unknown column, or an empty plan, is FEREG_BAD_USAGE, and then nothing is fitted. A model that
 * cannot be fitted goes to on_result with its error, and is no failure of the run. With "shard", only that
 * share's models are checked and fitted, and there may be none. */
fereg_status fereg_run_with(const fereg_plan *plan, const char *path, const fereg_settings *settings,
                            const fereg_callbacks *callbacks, fereg_error *error);

/* ---- Sessions ---- */

/* The threads, the GPU, the columns read so far and the latest few sets of prepared effects, kept from run to
 * run. */
typedef struct fereg_session fereg_session;

/* Reads the file's header, and fails if the file cannot be read or is in no known format; `*session` is then
 * NULL. Columns are read when a model first needs them, so the file must stay as it is. */
fereg_status fereg_session_open(const char *path, const fereg_settings *settings,
                                const fereg_callbacks *callbacks, fereg_session **session,
                                fereg_error *error);

/* The same for a data frame, through Arrow's C stream interface. The session takes the stream over, even if
 * this fails, and holds its batches until it is closed. They must not change meanwhile, as columns of doubles
 * are used in place. It needs no Arrow library. */
struct ArrowArrayStream;
fereg_status fereg_session_open_arrow(struct ArrowArrayStream *stream, const fereg_settings *settings,
                                      const fereg_callbacks *callbacks, fereg_session **session,
                                      fereg_error *error);

void fereg_session_close(fereg_session *session);

/* As fereg_run_with. The plan may be freed afterwards. The session stays usable after any failure. */
fereg_status fereg_session_run(fereg_session *session, const fereg_plan *plan, fereg_error *error);

size_t fereg_session_column_count(const fereg_session *session);

/* From 0. All NULL past the last. The texts live as long as the session. */
fereg_column fereg_session_column(const fereg_session *session, size_t index);

/* ---- More of a fitted model. Call these from within on_result. ----
 *
 * They fail with FEREG_BAD_USAGE for a model that failed, for `single` and for a copy. Under "adjust",
 * results wait for the end of the run, so all but those of the last model are copies. They fail with
 * FEREG_NOT_CONVERGED if the effects cannot be found, or if weights that span very many digits leave some
 * rows inaccurate. After a failure of memory or of the device, or a stop, nothing more can be had of that
 * model. */

typedef enum { FEREG_SAVE_ROWS, FEREG_SAVE_EFFECTS, FEREG_SAVE_WITHIN } fereg_save_kind;

/* Takes the next bytes of an output. False, with errno set, if they could not be written. */
typedef bool (*fereg_sink)(const char *bytes, size_t size, void *user);

/* Formats the rows, the effects or the demeaned columns as CSV. FEREG_IO_FAILURE if the sink fails. */
fereg_status fereg_save(const fereg_result *result, fereg_save_kind kind, fereg_sink sink, void *user,
                        fereg_error *error);

/* Each writes result->input_rows values, with NaN for the rows left out. The last gives what one of
 * result->fixed_effects, from 0, adds to each row's fitted value. */
fereg_status fereg_get_fitted(const fereg_result *result, double *values, fereg_error *error);
fereg_status fereg_get_residuals(const fereg_result *result, double *values, fereg_error *error);
fereg_status fereg_get_row_effects(const fereg_result *result, size_t effect, double *values,
                                   fereg_error *error);

/* Writes the estimates of an effect's `levels` levels: its intercepts, if it has any, and then as many again
 * for each slope. `first_rows` gets each level's first input row, from 0, by which the caller knows it. */
fereg_status fereg_get_effects(const fereg_result *result, size_t effect, double *estimates,
                               int64_t *first_rows, fereg_error *error);

/* ---- Reports: results as JSON, CSV, tables and figures ----
 *
 * A report takes results one by one, whether copies or those of a callback, and keeps no pointer to them. The
 * option "format" says what it writes. Its numbers do not depend on the locale, and its memory does not grow
 * with the number of results.
 *
 * Adding, flushing and drawing fail with FEREG_NO_MEMORY, or with FEREG_IO_FAILURE and errno's text if the
 * sink does. A report that has failed so gives the same failure from then on, and can only be closed. */

typedef struct fereg_report fereg_report;

typedef struct {
    fereg_sink sink;
    void (*on_note)(const fereg_note *note, void *user); /* for warnings about the output; may be NULL */
    void *user;
} fereg_destination;

/* The settings must stay as they are until the report is closed. Fails only with FEREG_NO_MEMORY, and
 * `*report` is then NULL. */
fereg_status fereg_report_open(const fereg_settings *settings, const fereg_destination *destination,
                               fereg_report **report, fereg_error *error);

/* Makes tables of text with several models about this wide, as for a terminal. 0, the default, is no
 * limit. */
void fereg_report_set_width(fereg_report *report, int characters);

/* A model that is alone gets the full table of text, unless an option such as "title" or "stars" asks for a
 * paper's; one that failed then gets no table. Models side by side are the columns of one table, up to 12 of
 * them. JSON and CSV are the same either way. */
typedef enum { FEREG_ALONE, FEREG_SIDE_BY_SIDE } fereg_layout;

/* Adds the next model, fitted or failed. JSON, CSV and a full table reach the sink before this returns; a
 * column waits until its table is full or flushed. `settings` is NULL, or else stands for the report's during
 * this call.
 *
 * A result brings the "title", "label", "show" and so on with which it was fitted. The report's take the
 * place of those that its whole run had, but "label" and "row" add to them.
 * Those that were the model's own come last. */
fereg_status fereg_report_add(fereg_report *report, const fereg_result *result,
                              const fereg_settings *settings, fereg_layout layout, fereg_error *error);

/* Writes the table that waits for further models, and warns of patterns of "show" and "hide" that have
 * matched nothing. Call it after the last result; any later ones begin a new table. */
fereg_status fereg_report_flush(fereg_report *report, fereg_error *error);

/* Writes the first 12 fitted models as one figure, to a destination of its own: as SVG, PDF or PNG by the
 * ending of the option "plot", and as SVG without it. FEREG_BAD_USAGE if there is none. */
fereg_status fereg_report_draw(fereg_report *report, const fereg_destination *destination,
                               fereg_error *error);

/* It writes nothing, so a table that was not flushed is lost. */
void fereg_report_close(fereg_report *report);

/* ---- Text, for programs that read batches and print messages ---- */

/* Reads a short file whole, or standard input for "-", unpacked and converted from UTF-16 as data would be.
 * The text has no byte-order mark, ends with a newline, and is the caller's to free. A file that is larger
 * than the limit or is no text is FEREG_BAD_USAGE; `kind`, such as "a batch file", is for that message. One
 * that cannot be read is FEREG_IO_FAILURE, and one that cannot be unpacked FEREG_BAD_DATA. */
fereg_status fereg_read_text(const char *path, int most_mib, const char *kind, char **text,
                             fereg_error *error);

/* Messages and names may quote any bytes of the user's. This gives them as valid UTF-8 on one line, with
 * spaces for control characters. It is the caller's to free, and NULL when memory runs out. */
char *fereg_printable(const char *text);

/* The columns that these bytes take on a terminal, as for placing an error's caret. */
int fereg_text_width(const char *text, size_t length);

/* ---- What was built and what is here ---- */

typedef struct {
    char name[256];
    int major, minor; /* compute capability */
    size_t memory_bytes;
} fereg_gpu;

/* The CUDA version and architectures compiled in, or NULL in a build without the GPU back end. */
const char *fereg_gpu_build(void);

/* Describes up to `capacity` GPUs. Fails, with the reason, if none can be used. */
fereg_status fereg_list_gpus(fereg_gpu *gpus, size_t capacity, size_t *count, fereg_error *error);

/* The threads that a run uses by default. */
int fereg_default_threads(void);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
