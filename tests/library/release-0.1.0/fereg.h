/* fereg: linear regression with high-dimensional fixed effects, on a GPU or on all cores.
 *
 * Add formulas to a plan, then run the plan on a file; each fit arrives through a callback. The library
 * prints nothing, never exits and keeps no global state. Zero in any option means its default, so start
 * options from `{0}`, or pass NULL. */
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

#define FEREG_VERSION "0.1.0"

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
    size_t formula;     /* which call of fereg_plan_add is at fault, from 1; 0 if none is */
} fereg_error;

/* ---- Options ---- */

typedef enum { FEREG_DEVICE_AUTO, FEREG_DEVICE_GPU, FEREG_DEVICE_CPU } fereg_device;
typedef enum { FEREG_DOUBLE, FEREG_SINGLE, FEREG_MIXED, FEREG_BOTH } fereg_precision;
typedef enum { FEREG_ANALYTIC, FEREG_FREQUENCY, FEREG_PROBABILITY } fereg_weight_type;
typedef enum { FEREG_DOF_REGHDFE, FEREG_DOF_FIXEST } fereg_dof;

typedef enum {
    FEREG_VCOV_DEFAULT, /* clustered with `cluster`, else robust with probability weights, else iid */
    FEREG_VCOV_IID,
    FEREG_VCOV_ROBUST,
    FEREG_VCOV_CLUSTER,
    FEREG_VCOV_DRISCOLL_KRAAY,
    FEREG_VCOV_NEWEY_WEST
} fereg_vcov;

/* One model's options. Texts are as on the command line; the plan copies them. */
typedef struct {
    const char *cluster; /* "a,b^c" */
    const char *weights;
    const char *filter;
    const char *by;
    const char *panel; /* "id,time" */
    fereg_weight_type weight_type;
    fereg_vcov vcov;
    bool has_lag; /* without it, Driscoll-Kraay and Newey-West choose their lag */
    int lag;
    fereg_dof dof;
    bool keep_singletons;
    fereg_device device;
    fereg_precision precision;
    double tolerance;
    int max_iterations;
    double level; /* of confidence intervals, in percent */
    void *tag;    /* the caller's own; comes back in each result */
} fereg_model_options;

/* What the reader would otherwise detect. */
typedef struct {
    char delimiter;
    char decimal;
    const char *const *missing_marks; /* in addition to the usual ones */
    size_t missing_mark_count;
    bool has_skip;
    int64_t skip; /* lines above the header */
} fereg_read_options;

typedef struct {
    const char *phase; /* "read", "prepare", "demean", "estimate" or "save" */
    double fraction;   /* of the phase, or NaN if unknown */
    int iteration;     /* these two while demeaning */
    double error_estimate;
} fereg_progress;

typedef enum { FEREG_DETAIL, FEREG_NOTE, FEREG_WARNING } fereg_severity;

typedef struct {
    fereg_severity severity;
    const char *text;
} fereg_note;

typedef struct fereg_result fereg_result;

/* Callbacks run on the thread that called fereg_run. */
typedef struct {
    fereg_read_options read;
    int threads;
    size_t gpu_memory_limit; /* in bytes */
    /* Gets every model in order, failed ones too. The result lives until this returns; false stops the run.
     */
    bool (*on_result)(const fereg_result *result, void *user);
    void (*on_progress)(const fereg_progress *progress, void *user);
    void (*on_note)(const fereg_note *note, void *user); /* about the file or the device */
    void *user;
    const volatile sig_atomic_t *stop; /* the run ends soon after this turns non-zero */
} fereg_run_options;

/* ---- Results. What is undefined is NaN. ---- */

typedef struct {
    const char *term;
    double estimate, std_error, statistic, p_value, conf_low, conf_high;
    /* For a dummy: the term that made it, such as "year" or "year:capital", its level, and the level left
     * out. Otherwise NULL. */
    const char *family, *level, *reference;
} fereg_coefficient;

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

struct fereg_result {
    const char *formula; /* with sw() and c() expanded */
    void *tag;
    const char *by_name, *by_level; /* NULL without `by` */
    const fereg_error *error;       /* NULL if the model was fitted; otherwise nothing below is set */

    const char *outcome;
    const char *weights; /* NULL if none */
    int64_t n_obs;
    struct {
        int64_t missing, filtered, zero_weight, singletons;
    } dropped;

    size_t coefficient_count;
    const fereg_coefficient *coefficients;
    double level;
    size_t omitted_count;
    const char *const *omitted;

    fereg_vcov vcov_type;
    int lag;
    const double *vcov; /* coefficient_count squared */
    size_t cluster_count;
    const fereg_cluster *clusters;
    size_t fixed_effect_count;
    const fereg_fixed_effect *fixed_effects;

    int64_t df_absorbed, df_residual;
    double rss, rmse, r2, r2_adjusted, r2_within, f_statistic, f_p_value;

    size_t first_stage_count;
    const fereg_first_stage *first_stage;
    double kleibergen_paap_f;

    fereg_solver_report solver;
    fereg_seconds seconds;
    size_t note_count;
    const fereg_note *notes;

    const fereg_result *single; /* with FEREG_BOTH: the fit in single precision, which may have failed */
    fereg_comparison comparison;

    struct fereg_fit *fit; /* private, for fereg_save */
};

/* ---- Fitting ---- */

typedef struct fereg_plan fereg_plan;

/* NULL when memory runs out. */
fereg_plan *fereg_plan_new(void);
void fereg_plan_free(fereg_plan *plan);

/* Parses a formula and its options, and adds the models that it stands for. */
fereg_status fereg_plan_add(fereg_plan *plan, const char *formula, const fereg_model_options *options,
                            fereg_error *error);

/* The number of models added, each `by` model counted once. */
size_t fereg_plan_size(const fereg_plan *plan);

/* Checks every model against the header of `path` ("-" is standard input), reads the file once and fits
 * them. A model that cannot be fitted goes to on_result with its error, and is no failure of the run. */
fereg_status fereg_run(const fereg_plan *plan, const char *path, const fereg_run_options *options,
                       fereg_error *error);

typedef enum { FEREG_SAVE_ROWS, FEREG_SAVE_EFFECTS, FEREG_SAVE_WITHIN } fereg_save_kind;

/* Takes the next bytes of an output. False, with errno set, if they could not be written. */
typedef bool (*fereg_sink)(const char *bytes, size_t size, void *user);

/* Formats a fitted model's rows, effects or demeaned columns as CSV. Call it from within on_result. */
fereg_status fereg_save(const fereg_result *result, fereg_save_kind kind, fereg_sink sink, void *user,
                        fereg_error *error);

/* Passes each column name of a file to `on_name`, reading no further than the header needs. */
fereg_status fereg_list_columns(const char *path, const fereg_read_options *options,
                                void (*on_name)(const char *name, void *user), void *user,
                                fereg_error *error);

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
