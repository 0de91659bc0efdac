/* The library's options by name: those of the table here, those of the methods, and those of tables and
 * figures. The same rows serve callers, the command line, batch lines and --help. */
#include "session/options.h"

#include "base/numbers.h"
#include "base/settings.h"
#include "base/text/number.h"
#include "base/text/unicode.h"
#include "methods/method.h"
#include "report/result.h"

#include <ctype.h>
#include <math.h>

/* ---- Values that have a syntax of their own, or that set several fields ---- */

static fereg_status set_time_step(const option_value *value, void *field) {
    static const char *const KINDS[] = {"auto", "consecutive", "day", "month", "quarter", "year", NULL};
    period_rule step = {.kind = TIME_STEP_NUMBER};
    const span text = span_of(value->text);
    if (read_choice(value, text, KINDS, &step.kind) != FEREG_OK &&
        read_count(value, text, 1, 0, &step.number) != FEREG_OK)
        return refuse_value(value, "auto, consecutive, day, month, quarter, year or a whole number");
    *(period_rule *)field = step;
    return FEREG_OK;
}

static fereg_status set_tolerance(const option_value *value, void *field) {
    return read_number(value, span_of(value->text), 1e-300, 1, "a number between 0 and 1", field);
}

static fereg_status set_level(const option_value *value, void *field) {
    return read_number(value, span_of(value->text), 1, 100, "a percentage such as 95", field);
}

static fereg_status set_byte_count(const option_value *value, void *field) {
    span text = span_of(value->text);
    const double unit = take_suffix(&text, "G")   ? 0x1p30
                        : take_suffix(&text, "M") ? 0x1p20
                        : take_suffix(&text, "K") ? 0x1p10
                                                  : 1;
    double count = 0;
    TRY(read_number(value, text, 1 / unit, 0x1p60 / unit, "a size such as 500M or 8G", &count));
    *(size_t *)field = (size_t)(count * unit);
    return FEREG_OK;
}

static fereg_status set_delimiter(const option_value *value, void *field) {
    const char *text =
        strcmp(value->text, "tab") == 0 || strcmp(value->text, "\\t") == 0 ? "\t" : value->text;
    if (strlen(text) != 1 || strchr("\"\r\n", *text))
        return refuse_value(value, "one character, or tab");
    *(char *)field = *text;
    return FEREG_OK;
}

static fereg_status set_decimal(const option_value *value, void *field) {
    unsigned chosen = 0;
    TRY(set_choice(value, &chosen));
    *(char *)field = *value->option->choices[chosen];
    return FEREG_OK;
}

static fereg_status read_distance(const option_value *value, span rest, model_options *options) {
    static const char WANTED[] = "conley:KM or conley:KM:bartlett";
    options->conley_tapers = take_suffix(&rest, ":bartlett");
    return take_prefix(&rest, ":") ? read_number(value, rest, 1e-300, INFINITY, WANTED, &options->conley_km)
                                   : refuse_value(value, WANTED);
}

static fereg_status set_vcov(const option_value *value, void *field) {
    static const fereg_vcov MEANINGS[] = {FEREG_VCOV_IID,        FEREG_VCOV_ROBUST,
                                          FEREG_VCOV_ROBUST,     FEREG_VCOV_ROBUST,
                                          FEREG_VCOV_CLUSTER,    FEREG_VCOV_DRISCOLL_KRAAY,
                                          FEREG_VCOV_NEWEY_WEST, FEREG_VCOV_CONLEY,
                                          FEREG_VCOV_HC2,        FEREG_VCOV_HC3};
    model_options options = *(model_options *)field;
    if (!*value->text) {
        ((model_options *)field)->vcov = FEREG_VCOV_DEFAULT;
        return FEREG_OK;
    }
    char lowered[64] = "";
    for (size_t i = 0; value->text[i] && i + 1 < sizeof lowered; i++)
        lowered[i] = (char)tolower((unsigned char)value->text[i]);
    const span word = {lowered, strcspn(lowered, ":")};
    span rest = span_of(lowered + word.length);
    unsigned chosen = 0;
    TRY(read_choice(value, word, value->option->choices, &chosen));
    options.vcov = MEANINGS[chosen];
    options.has_lag = is_over_time(options.vcov) && take_prefix(&rest, ":");
    if (options.has_lag)
        TRY(read_count(value, rest, 0, 0, &options.lag));
    else if (options.vcov == FEREG_VCOV_CONLEY)
        TRY(read_distance(value, rest, &options));
    else if (rest.length > 0)
        return refuse_value(value, "a lag only after driscoll-kraay or newey-west");
    *(model_options *)field = options;
    return FEREG_OK;
}

static fereg_status set_skip(const option_value *value, void *field) {
    read_options *read = field;
    int lines = 0;
    TRY(set_count(value, &lines));
    read->skip = lines;
    read->has_skip = true;
    return FEREG_OK;
}

static fereg_status set_skip_footer(const option_value *value, void *field) {
    read_options *read = field;
    TRY(set_count(value, &read->skip_footer));
    read->has_skip_footer = true;
    return FEREG_OK;
}

static fereg_status set_encoding(const option_value *value, void *field) {
    if (*value->text && !is_known_encoding(value->text))
        return refuse_value(value, "a name that `iconv -l` lists, such as windows-1251 or shift_jis");
    return set_text(value, field);
}

static fereg_status set_shard(const option_value *value, void *field) {
    const char *slash = strchr(value->text, '/');
    fereg_shard shard = {0};
    if (*value->text &&
        !(slash && read_count(value, span_of(slash + 1), 1, MAX_SHARES, &shard.count) == FEREG_OK &&
          read_count(value, span_between(value->text, slash), 1, shard.count, &shard.index) == FEREG_OK))
        return refuse_value(value, "K/N, such as 1/8, with K from 1 to N and N up to 10000");
    *(fereg_shard *)field = shard;
    return FEREG_OK;
}

/* ---- The options that belong to no method ---- */

#define MODEL(field) .offset = offsetof(fereg_settings, model.field), .is_per_model = true
#define WHOLE_MODEL .offset = offsetof(fereg_settings, model), .is_per_model = true
#define RUN(field) .offset = offsetof(fereg_settings, run.field)

static const option_row ROWS[] = {
    {"define", "NAME=EXPR", "make a column, such as m=mean(x, by=firm)", set_list, BY_NAME},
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

static const option_row ESTIMATORS[] = {{"family", "NAME", "gaussian (default), poisson, logit or probit",
                                         set_choice, MODEL(family), .choices = FAMILY_NAMES},
                                        {0}};

static const option_row ERRORS[] = {
    {"vcov", "TYPE", "iid, robust, hc2, hc3, conley:KM, {driscoll-kraay,newey-west}[:LAG]", set_vcov,
     WHOLE_MODEL,
     .choices = WORDS("iid", "robust", "hc1", "hetero", "cluster", "driscoll-kraay", "newey-west", "conley",
                      "hc2", "hc3")},
    {"cluster", "A[,B]...", "one-way or multi-way; A^B combines two columns", set_text, MODEL(cluster)},
    {"dof", "RULE", "count parameters: exact (default), reghdfe, fixest or none", set_choice, MODEL(dof),
     .choices = WORDS("", "exact", "reghdfe", "fixest", "none")},
    {"level", "PERCENT", "of confidence intervals (95)", set_level, MODEL(level)},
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

static const option_row SHARING[] = {{"shard", "K/N", "fit the Kth of N shares of the models and levels",
                                      set_shard, .offset = offsetof(fereg_settings, shard)},
                                     {0}};

/* ---- All options, in the order of --help ---- */

enum { NO_STAGE = -1 };

/* A group has its own rows, and then those of the methods of one stage. */
static const struct {
    const char *title;
    const option_row *rows;
    int stage;
} GROUPS[] = {{"Rows", ROWS, ROWS_STAGE},
              {"Estimators", ESTIMATORS, ESTIMATOR_STAGE},
              {"Standard errors", ERRORS, COVARIANCE_STAGE},
              {"After a fit", NULL, AFTER_STAGE},
              {"Solver", SOLVER, NO_STAGE},
              {"Reading, where detection goes wrong", READING, NO_STAGE},
              {"Tables and figures", STYLE_OPTIONS, NO_STAGE},
              {"Many models", SHARING, NO_STAGE}};

/* A search is for the row of a name or, without one, for the row that comes after so many others. */
typedef struct {
    const char *name;
    size_t skipped;
    const char *group; /* of the row that is found */
} option_search;

static const option_row *search_rows(option_search *search, const option_row *row) {
    for (; row && row->name; row++)
        if (search->name ? strcmp(row->name, search->name) == 0 : search->skipped-- == 0)
            return row;
    return NULL;
}

static const option_row *search_groups(option_search *search) {
    const option_row *found = NULL;
    for (size_t group = 0; !found && group < COUNT_OF(GROUPS); group++) {
        search->group = GROUPS[group].title;
        found = search_rows(search, GROUPS[group].rows);
        for (size_t i = 0; !found && method_at(i); i++)
            if ((int)method_at(i)->stage == GROUPS[group].stage)
                found = search_rows(search, method_at(i)->options);
    }
    return found;
}

const option_row *find_option(const char *name) {
    return search_groups(&(option_search){.name = name});
}

fereg_option fereg_option_at(size_t index) {
    option_search search = {.skipped = index};
    const option_row *row = search_groups(&search);
    return row ? (fereg_option){row->name,    row->value_name,   row->help,
                                search.group, row->is_per_model, takes_many_values(row)}
               : (fereg_option){0};
}
