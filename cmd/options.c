#include "options.h"

#include "base/error.h"
#include "base/vcov.h"
#include "text/number.h"

#include <getopt.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>

const char *const DEVICE_NAMES[] = {"auto", "gpu", "cpu", NULL};
const char *const PRECISION_NAMES[] = {"double", "single", "mixed", "both", NULL};
const char *const VCOV_NAMES[] = {"hc1", "iid", "robust", "cluster", "driscoll-kraay", "newey-west", NULL};
static const char *const WEIGHT_TYPE_NAMES[] = {"analytic", "frequency", "probability", NULL};
static const char *const DOF_NAMES[] = {"reghdfe", "fixest", NULL};
static const char *const FORMAT_NAMES[] = {"table", "json", "csv", "markdown", "latex", NULL};

enum { OPERAND = 1, MAX_THREADS = 1024 };

enum {
    /* A model's options */
    OPT_CLUSTER = 256,
    OPT_WEIGHTS,
    OPT_IF,
    OPT_BY,
    OPT_PANEL,
    OPT_WEIGHT_TYPE,
    OPT_VCOV,
    OPT_DOF,
    OPT_KEEP_SINGLETONS,
    OPT_DEVICE,
    OPT_PRECISION,
    OPT_TOL,
    OPT_MAX_ITER,
    OPT_LEVEL,
    OPT_SAVE_ROWS,
    OPT_SAVE_EFFECTS,
    OPT_SAVE_WITHIN,
    /* The run's */
    OPT_BATCH,
    OPT_FORMAT,
    OPT_PLOT,
    OPT_THREADS,
    OPT_GPU_MEMORY,
    OPT_DELIMITER,
    OPT_DECIMAL,
    OPT_NA,
    OPT_SKIP,
    OPT_VERSION,
    OPT_DEVICES,
    OPT_COLUMNS
};

#define WITH_VALUE(name, code)                                                                               \
    { name, required_argument, NULL, code }
#define FLAG(name, code)                                                                                     \
    { name, no_argument, NULL, code }

static const struct option OPTIONS[] = {WITH_VALUE("cluster", OPT_CLUSTER),
                                        WITH_VALUE("weights", OPT_WEIGHTS),
                                        WITH_VALUE("if", OPT_IF),
                                        WITH_VALUE("by", OPT_BY),
                                        WITH_VALUE("panel", OPT_PANEL),
                                        WITH_VALUE("weight-type", OPT_WEIGHT_TYPE),
                                        WITH_VALUE("vcov", OPT_VCOV),
                                        WITH_VALUE("dof", OPT_DOF),
                                        FLAG("keep-singletons", OPT_KEEP_SINGLETONS),
                                        WITH_VALUE("device", OPT_DEVICE),
                                        WITH_VALUE("precision", OPT_PRECISION),
                                        WITH_VALUE("tol", OPT_TOL),
                                        WITH_VALUE("max-iter", OPT_MAX_ITER),
                                        WITH_VALUE("level", OPT_LEVEL),
                                        WITH_VALUE("save-rows", OPT_SAVE_ROWS),
                                        WITH_VALUE("save-effects", OPT_SAVE_EFFECTS),
                                        WITH_VALUE("save-within", OPT_SAVE_WITHIN),
                                        WITH_VALUE("batch", OPT_BATCH),
                                        WITH_VALUE("format", OPT_FORMAT),
                                        WITH_VALUE("output", 'o'),
                                        WITH_VALUE("plot", OPT_PLOT),
                                        WITH_VALUE("threads", OPT_THREADS),
                                        WITH_VALUE("gpu-memory", OPT_GPU_MEMORY),
                                        WITH_VALUE("delimiter", OPT_DELIMITER),
                                        WITH_VALUE("decimal", OPT_DECIMAL),
                                        WITH_VALUE("na", OPT_NA),
                                        WITH_VALUE("skip", OPT_SKIP),
                                        FLAG("quiet", 'q'),
                                        FLAG("verbose", 'v'),
                                        FLAG("help", 'h'),
                                        FLAG("version", OPT_VERSION),
                                        FLAG("devices", OPT_DEVICES),
                                        FLAG("columns", OPT_COLUMNS),
                                        {0}};

/* One option as it is read. After a wrong value, the functions here give anything. */
typedef struct {
    const char *name, *value;
    bool is_batch_line, has_cluster, has_vcov;
    fereg_error *error;
} reading;

static int refuse(const reading *option, const char *wanted) {
    describe_error(option->error, FEREG_BAD_USAGE, "--%s takes %s, not '%.60s'", option->name, wanted,
                   option->value);
    return 0;
}

static unsigned choice_of(const reading *option, span word, const char *const *names) {
    char list[128], *end = list;
    for (unsigned i = 0; names[i]; i++) {
        if (spans_equal(word, span_of(names[i])))
            return i;
        end += sprintf(end, "%s%s", i == 0 ? "" : names[i + 1] ? ", " : " or ", names[i]);
    }
    return (unsigned)refuse(option, list);
}

static unsigned choice(const reading *option, const char *const *names) {
    return choice_of(option, span_of(option->value), names);
}

static int whole_number(const reading *option, const char *text, int least, int most) {
    double value = 0;
    if (parse_number(span_of(text), '.', &value) && value == floor(value) && value >= least && value <= most)
        return (int)value;
    char wanted[64];
    snprintf(wanted, sizeof wanted,
             most == INT_MAX ? "a whole number from %d up" : "a whole number from %d to %d", least, most);
    return refuse(option, wanted);
}

static double number_below(const reading *option, double least, double bound, const char *wanted) {
    double value = 0;
    return parse_number(span_of(option->value), '.', &value) && value >= least && value < bound
               ? value
               : refuse(option, wanted);
}

static size_t byte_count(const reading *option) {
    span text = span_of(option->value);
    const double unit = take_suffix(&text, "G")   ? 0x1p30
                        : take_suffix(&text, "M") ? 0x1p20
                        : take_suffix(&text, "K") ? 0x1p10
                                                  : 1;
    double value = 0;
    if (parse_number(text, '.', &value) && value * unit >= 1 && value * unit < 0x1p60)
        return (size_t)(value * unit);
    return (size_t)refuse(option, "a size such as 500M or 8G");
}

static char delimiter(const reading *option) {
    const char *text = option->value;
    if (strcmp(text, "tab") == 0 || strcmp(text, "\\t") == 0)
        return '\t';
    return (char)(strlen(text) == 1 && !strchr("\"\r\n", *text) ? *text
                                                                : refuse(option, "one character, or tab"));
}

/* In a batch file, an empty value takes back the command line's. Elsewhere it is likely an unset variable. */
static const char *text(const reading *option) {
    if (!*option->value && !option->is_batch_line)
        refuse(option, "a value");
    return *option->value ? option->value : NULL;
}

static void set_vcov(reading *option, fereg_model_options *fit) {
    const size_t length = strcspn(option->value, ":");
    const fereg_vcov named = choice_of(option, (span){option->value, length}, VCOV_NAMES);
    fit->vcov = named == FEREG_VCOV_DEFAULT ? FEREG_VCOV_ROBUST : named;
    fit->has_lag = option->value[length] == ':';
    if (fit->has_lag && !is_over_time(fit->vcov))
        refuse(option, "a lag only after driscoll-kraay or newey-west");
    else if (fit->has_lag)
        fit->lag = whole_number(option, option->value + length + 1, 0, INT_MAX);
    option->has_vcov = true;
}

static void set_model_option(reading *option, int code, model_settings *model) {
    fereg_model_options *fit = &model->fit;
    const char **texts[] = {&fit->cluster, &fit->weights, &fit->filter, &fit->by, &fit->panel};
    option->has_cluster |= code == OPT_CLUSTER;
    if (code <= OPT_PANEL)
        *texts[code - OPT_CLUSTER] = text(option);
    else if (code == OPT_WEIGHT_TYPE)
        fit->weight_type = choice(option, WEIGHT_TYPE_NAMES);
    else if (code == OPT_VCOV)
        set_vcov(option, fit);
    else if (code == OPT_DOF)
        fit->dof = choice(option, DOF_NAMES);
    else if (code == OPT_KEEP_SINGLETONS)
        fit->keep_singletons = true;
    else if (code == OPT_DEVICE)
        fit->device = choice(option, DEVICE_NAMES);
    else if (code == OPT_PRECISION)
        fit->precision = choice(option, PRECISION_NAMES);
    else if (code == OPT_TOL)
        fit->tolerance = number_below(option, 1e-300, 1, "a number between 0 and 1");
    else if (code == OPT_MAX_ITER)
        fit->max_iterations = whole_number(option, option->value, 1, INT_MAX);
    else if (code == OPT_LEVEL)
        fit->level = number_below(option, 1, 100, "a percentage such as 95");
    else
        model->saves[code - OPT_SAVE_ROWS] = text(option);
}

static void set_read_option(const reading *option, int code, command_line *line) {
    fereg_read_options *read = &line->run.read;
    if (code == OPT_DELIMITER) {
        read->delimiter = delimiter(option);
    } else if (code == OPT_DECIMAL) {
        read->decimal = ".,"[choice(option, (const char *const[]){".", ",", NULL})];
    } else if (code == OPT_NA) {
        line->missing_marks[read->missing_mark_count++] = option->value;
        read->missing_marks = line->missing_marks;
    } else {
        read->skip = whole_number(option, option->value, 0, INT_MAX);
        read->has_skip = true;
    }
}

static void set_run_option(const reading *option, int code, command_line *line) {
    if (code == OPT_BATCH)
        line->batch = text(option);
    else if (code == OPT_FORMAT)
        line->format = choice(option, FORMAT_NAMES);
    else if (code == 'o')
        line->output = text(option);
    else if (code == OPT_PLOT)
        line->plot = text(option);
    else if (code == OPT_THREADS)
        line->run.threads = whole_number(option, option->value, 1, MAX_THREADS);
    else if (code == OPT_GPU_MEMORY)
        line->run.gpu_memory_limit = byte_count(option);
    else if (code == 'q' || code == 'v')
        line->talk = code == 'q' ? QUIET : VERBOSE;
    else if (code == 'h' || code >= OPT_VERSION)
        line->action = code == 'h' ? DO_HELP : (command_action)(DO_VERSION + code - OPT_VERSION);
    else
        set_read_option(option, code, line);
}

static const char *name_of(int code) {
    const struct option *known = OPTIONS;
    while (known->name && known->val != code)
        known++;
    return known->name;
}

static fereg_status fail_to_recognise(int code, const char *argument, fereg_error *error) {
    if (name_of(optopt))
        return FAIL(error, FEREG_BAD_USAGE, "--%s %s", name_of(optopt),
                    code == ':' ? "needs a value" : "takes no value");
    if (optopt != 0)
        return FAIL(error, FEREG_BAD_USAGE, "there is no option -%c; see fereg --help", optopt);
    return FAIL(error, FEREG_BAD_USAGE, "%.60s is no option, or short for several; see fereg --help",
                argument);
}

/* A line's own choice of standard errors replaces the command line's, of either kind. */
static void drop_replaced_defaults(const reading *seen, fereg_model_options *fit) {
    if (seen->has_vcov && !seen->has_cluster && fit->vcov != FEREG_VCOV_CLUSTER)
        fit->cluster = NULL;
    if (seen->has_cluster && !seen->has_vcov && fit->cluster)
        fit->vcov = FEREG_VCOV_DEFAULT;
}

fereg_status parse_arguments(int count, char **arguments, bool is_batch_line, command_line *line,
                             fereg_error *error) {
    reading option = {.is_batch_line = is_batch_line, .error = error};
    error->status = FEREG_OK;
    optind = 0;
    for (int code; error->status == FEREG_OK &&
                   (code = getopt_long(count, arguments, "-:o:qvh", OPTIONS, NULL)) != -1;) {
        option.name = name_of(code);
        option.value = optarg ? optarg : "";
        if (code == OPERAND)
            line->operands[line->operand_count++] = optarg;
        else if (!option.name)
            return fail_to_recognise(code, arguments[optind - 1], error);
        else if (code >= OPT_CLUSTER && code < OPT_BATCH)
            set_model_option(&option, code, &line->model);
        else if (is_batch_line)
            return FAIL(error, FEREG_BAD_USAGE,
                        "--%s holds for the whole run, so it goes on the command line", option.name);
        else
            set_run_option(&option, code, line);
    }
    while (optind < count)
        line->operands[line->operand_count++] = arguments[optind++];
    if (is_batch_line)
        drop_replaced_defaults(&option, &line->model.fit);
    return error->status;
}
