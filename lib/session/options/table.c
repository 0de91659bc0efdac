#include "session/options/table.h"

#include "session/options/values.h"

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define MODEL(field) .offset = offsetof(fereg_settings, model.field), .is_per_model = true
#define WHOLE_MODEL .offset = offsetof(fereg_settings, model), .is_per_model = true
#define RUN(field) .offset = offsetof(fereg_settings, run.field)

static const option_row ROWS[] = {
    {"if", "EXPR", "keep rows such as year >= 1980 & state != \"CA\"", set_text, MODEL(filter)},
    {"by", "COL", "fit once for each level of COL", set_text, MODEL(by)},
    {"weights", "COL", "a column or an expression", set_text, MODEL(weights)},
    {"weight-type", "TYPE", "analytic (default), frequency or probability", set_choice, MODEL(weight_type),
     .choices = WORDS("analytic", "frequency", "probability")},
    {"panel", "ID,TIME", "for lags, and errors correlated over time", set_text, MODEL(panel)},
    {"time-step", "STEP", "auto, consecutive, day, month, quarter, year or a number", set_time_step,
     MODEL(time_step)},
    {"keep-singletons", NULL, "keep rows that are alone in a level of a fixed effect", set_flag,
     MODEL(keep_singletons)},
    {0}};

static const option_row METHODS[] = {
    {"family", "NAME", "gaussian (default), poisson, logit or probit", set_choice, MODEL(family),
     .choices = FAMILY_NAMES},
    {"separation", "RULE", "drop separated rows: all (default), effects or none", set_choice,
     MODEL(separation), .choices = WORDS("all", "effects", "none")},
    {"bias-correction", "KIND", "of logit and probit with effects: analytic (default) or none", set_choice,
     MODEL(bias_correction), .choices = WORDS("analytic", "none")},
    {"connected", "SET", "keep the largest or the leave-out set of workers and firms", set_choice,
     MODEL(connected), .choices = WORDS("", "largest", "leave-out")},
    {"decompose", NULL, "variances of worker and firm effects, with leave-out correction", set_flag,
     MODEL(decompose)},
    {"binscatter", "TERM", "the outcome by quantile bins of TERM, for --plot", set_text, MODEL(binscatter)},
    {"bins", "N", "how many (20)", set_count, MODEL(bins), .least = 2, .most = 1000},
    {0}};

static const option_row ERRORS[] = {
    {"vcov", "TYPE", "iid, robust, driscoll-kraay[:LAG], newey-west[:LAG], conley:KM", set_vcov, WHOLE_MODEL,
     .choices = WORDS("iid", "robust", "hc1", "hetero", "cluster", "driscoll-kraay", "newey-west", "conley")},
    {"cluster", "A[,B]...", "one-way or multi-way; A^B combines two columns", set_text, MODEL(cluster)},
    {"jackknife", NULL, "leave out one cluster at a time (CR3)", set_flag, MODEL(jackknife)},
    {"coordinates", "LAT,LON", "in degrees, for Conley's errors", set_text, MODEL(coordinates)},
    {"dof", "RULE", "count parameters: exact (default), reghdfe, fixest or none", set_choice, MODEL(dof),
     .choices = WORDS("", "exact", "reghdfe", "fixest", "none")},
    {"level", "PERCENT", "of confidence intervals (95)", set_level, MODEL(level)},
    {0}};

static const option_row TESTS[] = {
    {"test", "HYPOTHESIS", "a joint Wald test: 'a = b, c = 0', or a pattern", set_list, MODEL(tests)},
    {"combine", "EXPR", "an expression in the coefficients, perhaps NAME:=EXPR", set_list,
     MODEL(combinations)},
    {"first-stage", NULL, "also fit each first stage and the reduced form", set_flag, MODEL(first_stage)},
    {"iv-tests", NULL, "overidentification, endogeneity, Anderson-Rubin, effective F", set_flag,
     MODEL(iv_tests)},
    {"bootstrap", "PATTERN", "wild cluster bootstrap of these coefficients", set_list, MODEL(bootstrapped)},
    {"bootstrap-weights", "KIND", "rademacher (default) or webb", set_choice, MODEL(bootstrap_weights),
     .choices = WORDS("rademacher", "webb")},
    {"draws", "N", "of the bootstrap (9999) or of --decompose (200)", set_draws, WHOLE_MODEL},
    {"seed", "N", "settles all draws (1)", set_seed, WHOLE_MODEL},
    {0}};

static const option_row SOLVER[] = {
    {"device", "WHERE", "auto (default), gpu or cpu", set_choice, MODEL(device), .choices = DEVICE_NAMES},
    {"precision", "TYPE", "double (default), single, mixed, or both to compare", set_choice, MODEL(precision),
     .choices = PRECISION_NAMES},
    {"tol", "T", "bound on each demeaned column's relative error", set_tolerance, MODEL(tolerance)},
    {"max-iter", "N", "(10000)", set_count, MODEL(max_iterations), .least = 1},
    {"threads", "N", "(all cores)", set_count, RUN(threads), .least = 1, .most = 1024},
    {"gpu-memory", "SIZE", "use at most this much, such as 8G", set_byte_count, RUN(gpu_memory_limit)},
    {0}};

static const option_row READING[] = {
    {"delimiter", "C", "one character, or tab", set_delimiter, RUN(read.delimiter)},
    {"decimal", "C", ". or ,", set_decimal, RUN(read.decimal), .choices = WORDS(".", ",")},
    {"na", "TEXT", "one more mark of a missing value", set_list, RUN(read.missing_marks),
     .keeps_empty = true},
    {"as-text", "COL", "keep a column as it is spelled", set_list, RUN(read.text_columns)},
    {"skip", "N", "lines above the header", set_skip, RUN(read)},
    {"skip-footer", "N", "lines below the table", set_skip_footer, RUN(read)},
    {"encoding", "NAME", "of text that is not UTF-8 (the file's own, or windows-1252)", set_encoding,
     RUN(read.encoding)},
    {"no-header", NULL, "name the columns v1, v2 and so on", set_flag, RUN(read.no_header)},
    {0}};

const option_group LIBRARY_OPTIONS[] = {{"Rows", ROWS},
                                        {"Methods", METHODS},
                                        {"Standard errors", ERRORS},
                                        {"Tests after a fit", TESTS},
                                        {"Solver", SOLVER},
                                        {"Reading, where detection goes wrong", READING},
                                        {"Tables and figures", STYLE_OPTIONS}};
