#include "options.h"

#include "common.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* ---- The options: the library's, and then the command's own ---- */

typedef struct {
    fereg_option described;
    size_t offset; /* in a command_line, of the text or the int that it sets; 0 for the library's */
    int constant;  /* what a flag stands for */
    char letter;   /* of its short form */
} command_option;

#define OWN(field) .offset = offsetof(command_line, field)

static const command_option OWN_OPTIONS[] = {
    {{"batch", "FILE", "one model a line: a formula, then its options", "Many models", .is_per_model = false},
     OWN(batch)},
    {{"interactive", NULL, "keep the data, and answer such lines from standard input", "Many models",
      .is_per_model = false},
     OWN(action),
     DO_INTERACT},
    {{"report", NULL, "make the output from FILEs of results in JSON, or from a run's shares", "Many models",
      .is_per_model = false},
     OWN(action),
     DO_REPORT},
    {{"output", "FILE", "write the results there", "Output", .is_per_model = false},
     OWN(output),
     .letter = 'o'},
    {{"save-rows", "FILE", "fitted values, residuals and effects of each row", "Output",
      .is_per_model = true},
     OWN(saves[FEREG_SAVE_ROWS])},
    {{"save-effects", "FILE", "the estimate of each level", "Output", .is_per_model = true},
     OWN(saves[FEREG_SAVE_EFFECTS])},
    {{"save-within", "FILE", "the demeaned columns", "Output", .is_per_model = true},
     OWN(saves[FEREG_SAVE_WITHIN])},
    {{"quiet", NULL, "no notes and no progress", "Output", .is_per_model = false}, OWN(talk), QUIET, 'q'},
    {{"verbose", NULL, "also say how the file was read and how long each phase took", "Output",
      .is_per_model = false},
     OWN(talk),
     VERBOSE,
     'v'},
    {{"columns", NULL, "list FILE's columns; with -v, also their types and labels", "Information",
      .is_per_model = false},
     OWN(action),
     DO_COLUMNS},
    {{"devices", NULL, "list the GPUs and cores that were found", "Information", .is_per_model = false},
     OWN(action),
     DO_DEVICES},
    {{"version", NULL, "", "Information", .is_per_model = false}, OWN(action), DO_VERSION},
    {{"help", NULL, "", "Information", .is_per_model = false}, OWN(action), DO_HELP, 'h'}};

enum { OPERAND = 1, FIRST_LONG_CODE = 256, MAX_OPTIONS = 256 };

/* For getopt, an option's code is its letter, or else FIRST_LONG_CODE plus its place. */
typedef struct {
    int count;
    command_option all[MAX_OPTIONS];
    struct option for_getopt[MAX_OPTIONS + 1];
} option_index;

static void add_option(option_index *index, command_option added) {
    const int place = index->count++;
    index->all[place] = added;
    index->for_getopt[place] =
        (struct option){added.described.name, added.described.value_name ? required_argument : no_argument,
                        NULL, added.letter ? added.letter : FIRST_LONG_CODE + place};
}

static const option_index *all_options(void) {
    static option_index index;
    if (index.count > 0)
        return &index;
    for (size_t i = 0; i < MAX_OPTIONS - COUNT_OF(OWN_OPTIONS) && fereg_option_at(i).name; i++)
        add_option(&index, (command_option){.described = fereg_option_at(i)});
    for (size_t i = 0; i < COUNT_OF(OWN_OPTIONS); i++)
        add_option(&index, OWN_OPTIONS[i]);
    return &index;
}

/* NULL if no option has that code. */
static const command_option *option_of(int code) {
    const option_index *index = all_options();
    for (int place = 0; place < index->count; place++)
        if (index->for_getopt[place].val == code)
            return &index->all[place];
    return NULL;
}

/* ---- Parsing ---- */

static fereg_status fail_to_recognise(int code, const char *argument, fereg_error *error) {
    const command_option *option = option_of(optopt);
    if (option)
        return FAIL(error, FEREG_BAD_USAGE, "--%s %s", option->described.name,
                    code == ':' ? "needs a value" : "takes no value");
    if (optopt != 0)
        return FAIL(error, FEREG_BAD_USAGE, "there is no option -%c; see fereg --help", optopt);
    return FAIL(error, FEREG_BAD_USAGE, "%.60s is no option, or short for several; see fereg --help",
                argument);
}

static void set_own_option(const command_option *option, const char *value, command_line *line) {
    void *field = (char *)line + option->offset;
    if (value)
        *(const char **)field = *value ? value : NULL;
    else
        *(int *)field = option->constant;
}

/* `value` is NULL for a flag. */
static fereg_status set_option(const command_option *option, const char *value, bool is_batch_line,
                               command_line *line, fereg_error *error) {
    const char *name = option->described.name;
    if (is_batch_line && !option->described.is_per_model)
        return FAIL(error, FEREG_BAD_USAGE, "--%s holds for the whole run, so it goes on the command line",
                    name);
    if (option->offset > 0)
        set_own_option(option, value, line);
    else
        TRY(fereg_settings_set(line->settings, name, value, error));
    /* Only a batch line has a default to take back. Elsewhere an empty text is likely an unset variable. */
    if (!is_batch_line && value && !*value && !fereg_settings_get(line->settings, name, 0))
        return FAIL(error, FEREG_BAD_USAGE, "--%s takes a value, not ''", name);
    return FEREG_OK;
}

/* A line's own choice of standard errors replaces the command line's, of either kind. */
static fereg_status drop_replaced_default(bool gave_vcov, bool gave_cluster, fereg_settings *settings,
                                          fereg_error *error) {
    const char *vcov = fereg_settings_get(settings, "vcov", 0);
    if (gave_vcov && !gave_cluster && vcov && strcasecmp(vcov, "cluster") != 0)
        return fereg_settings_set(settings, "cluster", "", error);
    if (gave_cluster && !gave_vcov && fereg_settings_get(settings, "cluster", 0))
        return fereg_settings_set(settings, "vcov", "", error);
    return FEREG_OK;
}

fereg_status parse_arguments(int count, char **arguments, const command_line *defaults, command_line *line,
                             fereg_error *error) {
    *line = defaults ? *defaults : (command_line){0};
    line->settings = or_exit(fereg_settings_copy(line->settings));
    line->operands = (const char **)or_exit(calloc((size_t)count + 1, sizeof *line->operands));
    line->operand_count = 0;
    bool gave_vcov = false, gave_cluster = false;
    optind = 0;
    for (int code;
         (code = getopt_long(count, arguments, "-:o:qvh", all_options()->for_getopt, NULL)) != -1;) {
        if (code == OPERAND) {
            line->operands[line->operand_count++] = optarg;
            continue;
        }
        const command_option *option = option_of(code);
        if (!option)
            return fail_to_recognise(code, arguments[optind - 1], error);
        TRY(set_option(option, option->described.value_name ? optarg : NULL, defaults != NULL, line, error));
        gave_vcov |= strcmp(option->described.name, "vcov") == 0;
        gave_cluster |= strcmp(option->described.name, "cluster") == 0;
    }
    while (optind < count)
        line->operands[line->operand_count++] = arguments[optind++];
    line->plot = fereg_settings_get(line->settings, "plot", 0);
    return defaults ? drop_replaced_default(gave_vcov, gave_cluster, line->settings, error) : FEREG_OK;
}

/* The solver's options pass, since a script may give them to every command, and they ask for no other
 * model. */
static bool suits_report(const command_option *option) {
    const char *group = option->described.group;
    return strcmp(group, "Tables and figures") == 0 || strcmp(group, "Solver") == 0 ||
           (option->offset > 0 && !option->described.is_per_model &&
            option->offset != offsetof(command_line, batch));
}

fereg_status check_report_options(const command_line *line, fereg_error *error) {
    const option_index *index = all_options();
    for (const command_option *option = index->all; option < index->all + index->count; option++) {
        const char *name = option->described.name;
        if (!suits_report(option) &&
            (option->offset > 0 ? *(const char *const *)((const char *)line + option->offset)
                                : fereg_settings_get(line->settings, name, 0)))
            return FAIL(error, FEREG_BAD_USAGE,
                        "--report fits nothing, so it takes no --%s; give that to the run", name);
    }
    return FEREG_OK;
}

void command_line_free(command_line *line) {
    fereg_settings_free(line->settings);
    free((void *)line->operands);
}

/* ---- --help ---- */

static const char INTRODUCTION[] =
    "Usage: fereg [OPTION]... FILE FORMULA...\n"
    "  or:  fereg [OPTION]... --report FILE...\n"
    "Regression with high-dimensional fixed effects, on a GPU or on all cores.\n"
    "FILE is delimited text, Stata, SAS, SPSS, Parquet or Arrow; - is standard input.\n"
    "\n"
    "  fereg cigar.csv 'log(sales) ~ csw(price, ndi) | state[year] + year' --vcov robust\n"
    "  fereg cigar.csv 'sales ~ ndi + fe(state) + fe(year)' --cluster state --weights pop\n"
    "  fereg cigar.csv 'reghdfe sales ndi [aw=pop], absorb(state year) cluster(state)'\n";

static void print_option(const command_option *option) {
    const fereg_option *row = &option->described;
    char usage[64];
    snprintf(usage, sizeof usage, "%s %s", row->name, row->value_name ? row->value_name : "");
    if (option->letter)
        printf("  -%c, ", option->letter);
    else
        fputs("      ", stdout);
    if (*row->help)
        printf("--%-22s %s\n", usage, row->help);
    else
        printf("--%s\n", row->name);
}

static bool are_in_one_group(const command_option *a, const command_option *b) {
    return strcmp(a->described.group, b->described.group) == 0;
}

/* Unless an earlier option has brought it. */
static void print_group(const option_index *index, const command_option *first) {
    for (const command_option *option = index->all; option < first; option++)
        if (are_in_one_group(option, first))
            return;
    printf("\n%s:\n", first->described.group);
    for (const command_option *option = first; option < index->all + index->count; option++)
        if (are_in_one_group(option, first))
            print_option(option);
}

void print_help(void) {
    fputs(INTRODUCTION, stdout);
    const option_index *index = all_options();
    for (const command_option *option = index->all; option < index->all + index->count; option++)
        print_group(index, option);
    puts("\nExit status: 0 if all models were fitted, 1 if one was not, 2 for wrong usage.\n"
         "The manual has the rest: man fereg");
}
