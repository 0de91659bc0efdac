#include "report/style.h"

#include "base/error.h"
#include "io/csv/records.h"
#include "report/figures/cairo.h"

#include <float.h>
#include <stdlib.h>
#include <strings.h>

static fereg_status add_named_text(const option_value *value, void *field) {
    const bool takes_back = !*value->text;
    if (!takes_back && !strchr(value->text + 1, '='))
        return refuse_value(value, "NAME=TEXT");
    return set_list(value, field);
}

/* Takes the next item off a list with commas, which is NULL after the last. */
static span take_item(const char **list) {
    span item = {*list, strcspn(*list, ",")};
    *list = item.at[item.length] ? item.at + item.length + 1 : NULL;
    while (take_prefix(&item, " ") || take_suffix(&item, " "))
        continue;
    return item;
}

static const char *items_of(const option_value *value) {
    return strcmp(value->text, "none") == 0 ? NULL : value->text;
}

static fereg_status set_stars(const option_value *value, void *field) {
    static const char WANTED[] =
        "none, or up to four different levels between 0 and 1, such as 0.1,0.05,0.01";
    star_levels stars = {.is_given = true};
    for (const char *list = items_of(value); list; stars.count++) {
        double level = 0;
        TRY(read_number(value, take_item(&list), DBL_MIN, 1, WANTED, &level));
        int place = stars.count;
        for (; place > 0 && place < MAX_STARS && stars.levels[place - 1] < level; place--)
            stars.levels[place] = stars.levels[place - 1];
        if (place == MAX_STARS || (place > 0 && stars.levels[place - 1] == level))
            return refuse_value(value, WANTED);
        stars.levels[place] = level;
    }
    *(star_levels *)field = stars;
    return FEREG_OK;
}

static fereg_status set_stats(const option_value *value, void *field) {
    static const char *const NAMES[STAT_KINDS + 1] = {
        "n",    "clusters", "mean",        "control_mean", "r2",       "r2_adjusted",   "r2_within",
        "rmse", "f",        "first_stage", "pseudo_r2",    "deviance", "log_likelihood"};
    stat_list stats = {.is_given = true};
    bool is_listed[STAT_KINDS] = {false};
    for (const char *list = items_of(value); list;) {
        unsigned kind = 0;
        TRY(read_choice(value, take_item(&list), NAMES, &kind));
        if (!is_listed[kind])
            stats.kinds[stats.count++] = kind;
        is_listed[kind] = true;
    }
    *(stat_list *)field = stats;
    return FEREG_OK;
}

static fereg_status set_decimals(const option_value *value, void *field) {
    fixed_decimals decimals = {.is_given = true};
    TRY(read_count(value, span_of(value->text), 0, DBL_DIG, &decimals.count));
    *(fixed_decimals *)field = decimals;
    return FEREG_OK;
}

/* A figure that cannot be drawn is refused before any model is fitted. Standard output gets SVG. */
static fereg_status set_figure(const option_value *value, void *field) {
    static const char *const ENDINGS[] = {".svg", ".pdf", ".png"};
    const char *ending = *value->text && strcmp(value->text, "-") != 0 ? strrchr(value->text, '.') : ".svg";
    for (figure_format format = 0; ending && format <= FIGURE_PNG; format++) {
        if (strcasecmp(ending, ENDINGS[format]) != 0)
            continue;
        if (format != FIGURE_SVG)
            TRY(check_cairo(value->error));
        *(figure_format *)field = format;
        return FEREG_OK;
    }
    return refuse_value(value, "a file that ends in .svg, .pdf or .png");
}

/* ---- --labels: a file with a name and its text on each line ---- */

enum { MAX_LABEL_MIB = 1 }; /* the manual states it */

/* The first that stands outside quotes and parentheses, where a name may have commas. */
static char find_delimiter(span text) {
    bool is_quoted = false;
    int depth = 0;
    for (const char *at = text.at; at < text.at + text.length; at++) {
        is_quoted ^= *at == '"';
        depth += (*at == '(') - (*at == ')');
        if (!is_quoted && depth == 0 && (*at == ',' || *at == ';' || *at == '\t'))
            return *at;
    }
    return ',';
}

/* NULL when memory runs out. */
static const char *text_of(const cell_list *cells, size_t index, region **memory) {
    buffer decoded = {0};
    const char *text = decode_content(content_of(listed_cell(cells, index)), &decoded)
                           ? region_printf(memory, "%s", decoded.bytes)
                           : NULL;
    buffer_free(&decoded);
    return text;
}

/* Gives NAME=TEXT, or leaves `label` alone if the line is blank or the file's heading. */
static fereg_status read_label(const option_value *value, record_reader *reader, cell_list *cells,
                               const char **label) {
    const int line = reader->line + 1;
    record found;
    const record_outcome outcome = read_record(reader, cells, &found);
    if (outcome == RECORD_NO_MEMORY)
        return FAIL_NO_MEMORY(value->error);
    if (outcome != RECORD_READ || found.reach > 2 || (found.reach == 1 && found.count == 1))
        return FAIL(value->error, FEREG_BAD_USAGE,
                    "%s, line %d: expected a name, a comma and a text; quote those that hold commas",
                    value->text, line);
    if (found.reach < 2)
        return FEREG_OK;
    const char *name = text_of(cells, found.first, value->memory),
               *text = text_of(cells, found.first + 1, value->memory);
    if (text && line == 1 && (strcasecmp(text, "label") == 0 || strcasecmp(text, "text") == 0))
        return FEREG_OK;
    *label = name && text ? region_printf(value->memory, "%s=%s", name, text) : NULL;
    return *label ? FEREG_OK : FAIL_NO_MEMORY(value->error);
}

static fereg_status read_labels(const option_value *value, span text, text_list *labels) {
    /* A label takes three bytes or more. */
    const char **texts = region_alloc(value->memory, labels->count + text.length / 3 + 1, sizeof *texts);
    if (!texts)
        return FAIL_NO_MEMORY(value->error);
    size_t count = 0;
    for (; count < labels->count; count++)
        texts[count] = labels->texts[count];
    record_reader reader;
    record_reader_open(&reader, text, find_delimiter(text));
    cell_list cells = {0};
    fereg_status status = FEREG_OK;
    for (; status == FEREG_OK && reader.rest.length > 0; count += texts[count] != NULL)
        status = read_label(value, &reader, &cells, &texts[count]);
    cell_list_free(&cells);
    record_reader_close(&reader);
    if (status == FEREG_OK)
        *labels = (text_list){texts, count};
    return status;
}

/* It adds to the labels of earlier files. */
static fereg_status add_label_file(const option_value *value, void *field) {
    if (!*value->text)
        return refuse_value(value, "a file");
    char *text;
    TRY(fereg_read_text(value->text, MAX_LABEL_MIB, "a file of labels", &text, value->error));
    const fereg_status status = read_labels(value, span_of(text), field);
    free(text);
    return status;
}

/* ---- The options ---- */

#define STYLE(field) .offset = offsetof(output_style, field)
#define PER_MODEL(field) STYLE(field), .is_per_model = true

static const char *const FORMAT_NAMES[] = {"table", "json", "csv", "markdown", "latex", "html", NULL};

const option_row STYLE_OPTIONS[] = {
    {"format", "FORMAT", "table (default), json, csv, markdown, latex or html", set_choice, STYLE(format),
     .choices = FORMAT_NAMES},
    {"show", "PATTERN", "only these coefficients, such as 'year::*', in this order", set_list,
     PER_MODEL(shown)},
    {"hide", "PATTERN", "not these", set_list, PER_MODEL(hidden)},
    {"label", "NAME=TEXT", "the text for a term, an outcome or an effect", add_named_text, PER_MODEL(labels),
     .is_repeatable = true},
    {"labels", "FILE", "a CSV file of names and their texts", add_label_file, STYLE(file_labels),
     .is_repeatable = true},
    {"variable-labels", NULL, "use the labels in the data file", set_flag, STYLE(variable_labels)},
    {"latex-labels", NULL, "your labels, titles and notes are LaTeX, not text", set_flag,
     STYLE(latex_labels)},
    {"title", "TEXT", "a model's column heading", set_text, PER_MODEL(title)},
    {"section", "TEXT", "models with one text form a panel of the table", set_text, PER_MODEL(section)},
    {"transpose", NULL, "a row for each model, and a column for each term", set_flag, STYLE(transpose)},
    {"table-columns", "N", "the most that stand side by side (default: what fits the page)", set_count,
     STYLE(table_columns), .least = 1, .most = PAGE_MODELS},
    {"row", "NAME=TEXT", "a model's cell in a row of your own", add_named_text, PER_MODEL(rows),
     .is_repeatable = true},
    {"hide-row", "PATTERN", "leave out rows such as Sample or Weights", set_list, STYLE(hidden_rows)},
    {"note", "TEXT", "a line of your own below the table", set_list, PER_MODEL(notes)},
    {"exponentiate", NULL, "show ratios, exp(b), in place of coefficients", set_flag,
     PER_MODEL(exponentiate)},
    {"digits", "N", "significant digits (default 3)", set_count, STYLE(digits), .least = 1, .most = DBL_DIG},
    {"decimals", "N", "fixed decimals instead", set_decimals, STYLE(decimals)},
    {"stars", "LEVELS", "0.1,0.05,0.01 (default), or none", set_stars, STYLE(stars)},
    {"stats", "LIST", "rows such as n,clusters,mean,control_mean,r2,first_stage", set_stats, STYLE(stats)},
    {"plot", "FILE", "a figure of the estimates: .svg, .pdf or .png", set_figure, STYLE(figure)},
    {"plot-title", "TEXT", "a figure's title; an empty text removes it", set_text, STYLE(plot_title),
     .keeps_empty = true},
    {"x-title", "TEXT", "that of its horizontal axis", set_text, STYLE(x_title), .keeps_empty = true},
    {"y-title", "TEXT", "that of its vertical axis", set_text, STYLE(y_title), .keeps_empty = true},
    {0}};
