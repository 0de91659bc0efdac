/* Every option of the library, as its own code reads it. Zero is each one's default. */
#ifndef FEREG_BASE_SETTINGS_H
#define FEREG_BASE_SETTINGS_H

#include "base/conventions.h"
#include "fereg.h"

/* The values of an option that may be repeated. */
typedef struct {
    const char *const *texts;
    size_t count;
} text_list;

typedef enum {
    TIME_STEP_AUTO,
    TIME_STEP_CONSECUTIVE,
    TIME_STEP_DAY,
    TIME_STEP_MONTH,
    TIME_STEP_QUARTER,
    TIME_STEP_YEAR,
    TIME_STEP_NUMBER
} time_step_kind;

typedef struct {
    time_step_kind kind;
    int number; /* positive, with TIME_STEP_NUMBER */
} period_rule;

typedef enum { ANALYTIC_WEIGHTS, FREQUENCY_WEIGHTS, PROBABILITY_WEIGHTS } weight_kind;
typedef enum { DOF_DEFAULT, DOF_EXACT, DOF_REGHDFE, DOF_FIXEST, DOF_NONE } dof_rule;
typedef enum { CONNECTED_ANY, CONNECTED_LARGEST, CONNECTED_LEAVE_OUT } connected_set;

/* Columns that a method needs of its sample, beside the model's own, as the value of one of its options names
 * them. Rows that lack any of them are dropped, and the sample gives them by the option's name. */
typedef struct {
    const char *option; /* "--coordinates" */
    const char *text;   /* the value as typed: names, with commas between */
    const char *form;   /* for a message: "two columns, LAT,LON" */
    int count;
    bool as_levels; /* or else as numbers */
    /* The method moves or sets it within the terms. It then costs no rows, and frame/variation.h gives it. */
    bool is_varied;
} wanted_columns;

typedef struct {
    const wanted_columns *at;
    int count;
} wanted_list;

/* What may differ from model to model. Texts are as typed, and NULL if absent. A method's own options have no
 * fields here: it reads them by name, through base/option.h. */
typedef struct {
    const char *filter, *by, *weights, *panel;
    weight_kind weight_type;
    period_rule time_step;
    bool keep_singletons;
    connected_set connected;

    fereg_family family;

    fereg_vcov vcov;
    bool is_vcov_implied; /* `vcov` was not asked for, so the data may still choose another */
    const char *cluster;
    bool has_lag;
    int lag;
    double conley_km;
    bool conley_tapers; /* Bartlett's kernel */
    dof_rule dof;
    double level;

    wanted_list wanted_columns;      /* follows from the other options */
    command_conventions conventions; /* of a Stata line's command */

    fereg_device device;
    fereg_precision precision;
    double tolerance;
    int max_iterations;

    const struct given_option *given; /* every option as it was typed, the latest first */
    void *tag;
} model_options;

/* What the reader would otherwise detect. */
typedef struct {
    char delimiter, decimal;
    text_list missing_marks, text_columns;
    const char *encoding;
    bool has_skip, has_skip_footer;
    int64_t skip;
    int skip_footer;
    bool no_header;
} read_options;

/* What holds for a whole session. */
typedef struct {
    read_options read;
    int threads;
    size_t gpu_memory_limit;

    bool (*on_result)(const fereg_result *result, void *user);
    void (*on_progress)(const fereg_progress *progress, void *user);
    void (*on_note)(const fereg_note *note, void *user);
    void *user;
    const volatile sig_atomic_t *stop;
} run_options;

/* The words for each value of an enumeration, ending with NULL. */
extern const char *const DEVICE_NAMES[], *const PRECISION_NAMES[], *const VCOV_NAMES[], *const FAMILY_NAMES[];

/* Whether errors of this kind are correlated over time, and so take a panel and a lag. */
static inline bool is_over_time(fereg_vcov kind) {
    return kind == FEREG_VCOV_DRISCOLL_KRAAY || kind == FEREG_VCOV_NEWEY_WEST;
}

static inline bool uses_leverage(fereg_vcov kind) {
    return kind == FEREG_VCOV_HC2 || kind == FEREG_VCOV_HC3;
}

#endif
