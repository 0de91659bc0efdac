#include "style.h"

#include "base/error.h"
#include "label_file.h"

#include <float.h>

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
        "n",    "clusters", "mean",        "r2",        "r2_adjusted", "r2_within",
        "rmse", "f",        "first_stage", "pseudo_r2", "deviance",    "log_likelihood"};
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

#define STYLE(field) .offset = offsetof(output_style, field)
#define PER_MODEL(field) STYLE(field), .is_per_model = true

static const char *const FORMAT_NAMES[] = {"table", "json", "csv", "markdown", "latex", "html", NULL};

static const option_row ROWS[] = {
    {"format", "FORMAT", "table (default), json, csv, markdown, latex or html", set_choice, STYLE(format),
     .choices = FORMAT_NAMES},
    {"show", "PATTERN", "only these coefficients, such as 'year::*', in this order", set_list,
     PER_MODEL(shown)},
    {"hide", "PATTERN", "not these", set_list, PER_MODEL(hidden)},
    {"label", "NAME=TEXT", "the text for a term, an outcome or an effect", add_named_text, PER_MODEL(labels)},
    {"labels", "FILE", "a CSV file of names and their texts", read_label_file, STYLE(file)},
    {"variable-labels", NULL, "use the labels in the data file", set_flag, STYLE(variable_labels)},
    {"title", "TEXT", "a model's column heading", set_text, PER_MODEL(title)},
    {"row", "NAME=TEXT", "a model's cell in a row of your own", add_named_text, PER_MODEL(rows)},
    {"digits", "N", "significant digits (default 3)", set_count, STYLE(digits), .least = 1, .most = DBL_DIG},
    {"stars", "LEVELS", "0.1,0.05,0.01 (default), or none", set_stars, STYLE(stars)},
    {"stats", "LIST", "rows such as n,clusters,mean,r2,r2_within,first_stage", set_stats, STYLE(stats)},
    {"plot", "FILE", "estimates and confidence intervals as SVG", set_text, STYLE(plot)},
    {"plot-title", "TEXT", "its title; an empty text removes it", set_text, STYLE(plot_title),
     .keeps_empty = true},
    {"x-title", "TEXT", "that of its horizontal axis", set_text, STYLE(x_title), .keeps_empty = true},
    {"y-title", "TEXT", "that of its vertical axis", set_text, STYLE(y_title), .keeps_empty = true},
    {0}};

const option_group STYLE_OPTIONS = {"Tables and figures", ROWS};
