#include "report/stored_style.h"

#include "base/error.h"
#include "report/result.h"

#include <assert.h>

static const text_list FLAG_VALUES = {(const char *const[]){""}, 1};

/* An option that a batch line may give is a flag, a text or a list. */
static text_list values_in(const output_style *style, const option_row *row) {
    const void *field = (const char *)style + row->offset;
    if (!row->value_name)
        return *(const bool *)field ? FLAG_VALUES : (text_list){0};
    if (takes_many_values(row))
        return *(const text_list *)field;
    assert(row->set == set_text);
    return (text_list){field, *(const char *const *)field != NULL};
}

/* `use` has all but the text. */
static fereg_status set_values(option_value use, text_list values, output_style *style) {
    for (size_t i = 0; i < values.count; i++) {
        use.text = values.texts[i];
        TRY(use.option->set(&use, (char *)style + use.option->offset));
    }
    return FEREG_OK;
}

static text_list values_of(const fereg_given_option *option) {
    return !option                   ? (text_list){0}
           : option->value_count > 0 ? (text_list){option->values, option->value_count}
                                     : FLAG_VALUES;
}

static bool has_all(text_list list, text_list wanted) {
    size_t found = 0;
    for (size_t i = 0; i < list.count && found < wanted.count; i++)
        found += strcmp(list.texts[i], wanted.texts[found]) == 0;
    return found == wanted.count;
}

/* Puts the values of the result's run beneath those of the report. */
static fereg_status inherit_values(option_value use, text_list of_run, output_style *style) {
    const text_list of_report = values_in(style, use.option);
    if (of_report.count == 0)
        return set_values(use, of_run, style);
    if (!use.option->is_repeatable || has_all(of_report, of_run))
        return FEREG_OK;
    *(text_list *)((char *)style + use.option->offset) = (text_list){0};
    TRY(set_values(use, of_run, style));
    return set_values(use, of_report, style);
}

fereg_status add_own_style(const fereg_result *result, output_style *style, region **memory,
                           fereg_error *error) {
    const bool keeps_title = !style->title || find_given_option(result->style, result->style_count, "title");
    for (const option_row *row = STYLE_OPTIONS; row->name; row++) {
        if (!row->is_per_model)
            continue;
        const option_value use = {row, NULL, memory, error};
        const text_list own = values_of(find_given_option(result->style, result->style_count, row->name));
        text_list of_run = values_of(find_given_option(result->options, result->option_count, row->name));
        of_run.count -= own.count < of_run.count ? own.count : of_run.count;
        TRY(inherit_values(use, of_run, style));
        TRY(set_values(use, own, style));
    }
    style->title = keeps_title ? result->title : style->title; /* which a user may have edited */
    return FEREG_OK;
}

bool store_style(const output_style *style, fereg_result *result, region **memory) {
    size_t rows = 0, count = 0;
    while (STYLE_OPTIONS[rows].name)
        rows++;
    fereg_given_option *options = region_alloc(memory, result->option_count + rows, sizeof *options);
    if (!options)
        return false;
    for (size_t i = 0; i < result->option_count; i++)
        if (!is_style_option(result->options[i].name))
            options[count++] = result->options[i];
    for (const option_row *row = STYLE_OPTIONS; row->name; row++)
        if (row->is_per_model && values_in(style, row).count > 0)
            options[count++] = with_values(row, values_in(style, row));
    result->options = options;
    result->option_count = count;
    result->title = style->title;
    return true;
}

bool is_style_option(const char *name) {
    const option_row *row = STYLE_OPTIONS;
    while (row->name && !(row->is_per_model && strcmp(row->name, name) == 0))
        row++;
    return row->name;
}
