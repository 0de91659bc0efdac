#include "options.h"

#include "base/error.h"
#include "base/numbers.h"
#include "scratch.h"

#include <getopt.h>

/* ---- The command's own options ---- */

/* A flag that stands for a value, which its row holds as `least`. */
static fereg_status set_constant(const option_value *value, void *field) {
    *(int *)field = value->option->least;
    return FEREG_OK;
}

#define OWN(field) .offset = offsetof(command_line, field)
#define SAVE(kind) set_text, OWN(saves[kind]), .is_per_model = true

static const option_row MODELS[] = {
    {"batch", "FILE", "one model a line: a formula, then its options", set_text, OWN(batch)},
    {"interactive", NULL, "keep the data, and answer such lines from standard input", set_constant,
     OWN(action), .least = DO_INTERACT},
    {0}};

static const option_row OUTPUT[] = {
    {"output", "FILE", "write the results there", set_text, OWN(output), .letter = 'o'},
    {"save-rows", "FILE", "fitted values, residuals and effects of each row", SAVE(FEREG_SAVE_ROWS)},
    {"save-effects", "FILE", "the estimate of each level", SAVE(FEREG_SAVE_EFFECTS)},
    {"save-within", "FILE", "the demeaned columns", SAVE(FEREG_SAVE_WITHIN)},
    {"quiet", NULL, "no notes and no progress", set_constant, OWN(talk), .least = QUIET, .letter = 'q'},
    {"verbose", NULL, "also say how the file was read and how long each phase took", set_constant, OWN(talk),
     .least = VERBOSE, .letter = 'v'},
    {0}};

static const option_row INFORMATION[] = {
    {"columns", NULL, "list FILE's columns; with -v, also their types and labels", set_constant, OWN(action),
     .least = DO_COLUMNS},
    {"devices", NULL, "list the GPUs and cores that were found", set_constant, OWN(action),
     .least = DO_DEVICES},
    {"version", NULL, "", set_constant, OWN(action), .least = DO_VERSION},
    {"help", NULL, "", set_constant, OWN(action), .least = DO_HELP, .letter = 'h'},
    {0}};

const option_group *command_option_group(size_t index, size_t *base) {
    static const option_group OWN[] = {
        {"Many models", MODELS}, {"Output", OUTPUT}, {"Information", INFORMATION}};
    const size_t first_own = LIBRARY_OPTION_GROUPS + 1;
    if (base)
        *base = index < LIBRARY_OPTION_GROUPS ? offsetof(command_line, settings)
                : index < first_own           ? offsetof(command_line, style)
                                              : 0;
    if (index < first_own)
        return index < LIBRARY_OPTION_GROUPS ? &LIBRARY_OPTIONS[index] : &STYLE_OPTIONS;
    return index - first_own < COUNT_OF(OWN) ? &OWN[index - first_own] : NULL;
}

/* ---- Parsing ---- */

enum { OPERAND = 1, FIRST_LONG_CODE = 256, MAX_OPTIONS = 128 };

/* All rows as getopt wants them. An option's code is its letter, or else FIRST_LONG_CODE plus its place. */
typedef struct {
    int count;
    const option_row *rows[MAX_OPTIONS];
    size_t offsets[MAX_OPTIONS];
    struct option all[MAX_OPTIONS + 1];
} option_index;

static void index_options(option_index *index) {
    const option_group *group;
    for (size_t i = 0, base; (group = command_option_group(i, &base)); i++) {
        for (const option_row *row = group->rows; row->name && index->count < MAX_OPTIONS; row++) {
            const int place = index->count++;
            index->rows[place] = row;
            index->offsets[place] = base + row->offset;
            index->all[place] = (struct option){row->name, row->value_name ? required_argument : no_argument,
                                                NULL, row->letter ? row->letter : FIRST_LONG_CODE + place};
        }
    }
}

/* -1 if no option has that code. */
static int place_of(const option_index *index, int code) {
    int place = index->count - 1;
    while (place >= 0 && index->all[place].val != code)
        place--;
    return place;
}

static fereg_status fail_to_recognise(const option_index *index, int code, const char *argument,
                                      fereg_error *error) {
    const int place = place_of(index, optopt);
    if (place >= 0)
        return FAIL(error, FEREG_BAD_USAGE, "--%s %s", index->rows[place]->name,
                    code == ':' ? "needs a value" : "takes no value");
    if (optopt != 0)
        return FAIL(error, FEREG_BAD_USAGE, "there is no option -%c; see fereg --help", optopt);
    return FAIL(error, FEREG_BAD_USAGE, "%.60s is no option, or short for several; see fereg --help",
                argument);
}

static fereg_status check_use(const option_value *value, bool is_batch_line) {
    const option_row *row = value->option;
    if (is_batch_line && !row->is_per_model)
        return FAIL(value->error, FEREG_BAD_USAGE,
                    "--%s holds for the whole run, so it goes on the command line", row->name);
    /* Only a batch line has a default to take back. Elsewhere an empty text is likely an unset variable. */
    const bool is_text = row->set == set_text || row->set == set_list;
    return is_text && !*value->text && !row->keeps_empty && !is_batch_line ? refuse_value(value, "a value")
                                                                           : FEREG_OK;
}

/* A line's own choice of standard errors replaces the command line's, of either kind. */
static void drop_replaced_defaults(bool gave_vcov, bool gave_cluster, model_options *model) {
    if (gave_vcov && !gave_cluster && model->vcov != FEREG_VCOV_CLUSTER)
        model->cluster = NULL;
    if (gave_cluster && !gave_vcov && model->cluster)
        model->vcov = FEREG_VCOV_DEFAULT;
}

fereg_status parse_arguments(int count, char **arguments, bool is_batch_line, command_line *line,
                             region **memory, fereg_error *error) {
    option_index index = {0};
    index_options(&index);
    line->operands = NEW_ARRAY(memory, count, const char *);
    line->operand_count = 0;
    bool gave_vcov = false, gave_cluster = false;
    optind = 0;
    for (int code; (code = getopt_long(count, arguments, "-:o:qvh", index.all, NULL)) != -1;) {
        if (code == OPERAND) {
            line->operands[line->operand_count++] = optarg;
            continue;
        }
        const int place = place_of(&index, code);
        if (place < 0)
            return fail_to_recognise(&index, code, arguments[optind - 1], error);
        const option_value value = {index.rows[place], optarg ? optarg : "", memory, error};
        TRY(check_use(&value, is_batch_line));
        TRY(value.option->set(&value, (char *)line + index.offsets[place]));
        gave_vcov |= strcmp(value.option->name, "vcov") == 0;
        gave_cluster |= strcmp(value.option->name, "cluster") == 0;
    }
    while (optind < count)
        line->operands[line->operand_count++] = arguments[optind++];
    if (is_batch_line)
        drop_replaced_defaults(gave_vcov, gave_cluster, &line->settings.model);
    return FEREG_OK;
}
