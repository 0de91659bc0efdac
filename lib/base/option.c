#include "base/option.h"

#include "base/error.h"
#include "base/text/number.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>

static const text_list FLAG_TEXT = {(const char *const[]){""}, 1};

fereg_status refuse_value(const option_value *value, const char *wanted) {
    return FAIL(value->error, FEREG_BAD_USAGE, "--%s takes %s, not '%.60s'", value->option->name, wanted,
                value->text);
}

fereg_status read_choice(const option_value *value, span word, const char *const *choices, unsigned *chosen) {
    char list[256] = "";
    for (unsigned i = 0; choices[i]; i++) {
        if (spans_equal(word, span_of(choices[i]))) {
            *chosen = i;
            return FEREG_OK;
        }
        const size_t used = strlen(list);
        if (*choices[i])
            snprintf(list + used, sizeof list - used, "%s%s",
                     used == 0        ? ""
                     : choices[i + 1] ? ", "
                                      : " or ",
                     choices[i]);
    }
    return refuse_value(value, list);
}

fereg_status read_count(const option_value *value, span digits, int least, int most, int *count) {
    double number = 0;
    if (parse_number(digits, '.', &number) && number == floor(number) && number >= least &&
        number <= (most ? most : INT_MAX)) {
        *count = (int)number;
        return FEREG_OK;
    }
    char wanted[64];
    snprintf(wanted, sizeof wanted, most ? "a whole number from %d to %d" : "a whole number from %d up",
             least, most);
    return refuse_value(value, wanted);
}

fereg_status read_number(const option_value *value, span digits, double least, double bound,
                         const char *wanted, double *number) {
    double read = 0;
    if (!parse_number(digits, '.', &read) || !(read >= least && read < bound))
        return refuse_value(value, wanted);
    *number = read;
    return FEREG_OK;
}

fereg_status set_flag(const option_value *value, void *field) {
    (void)value;
    *(bool *)field = true;
    return FEREG_OK;
}

static bool takes_back(const option_value *value) {
    return !*value->text && !value->option->keeps_empty;
}

fereg_status set_text(const option_value *value, void *field) {
    const char *copy = region_printf(value->memory, "%s", value->text);
    if (!copy)
        return FAIL_NO_MEMORY(value->error);
    *(const char **)field = takes_back(value) ? NULL : copy;
    return FEREG_OK;
}

fereg_status set_list(const option_value *value, void *field) {
    text_list *list = field;
    const char **texts = region_append(value->memory, list->texts, list->count, sizeof *texts);
    if (!texts)
        return FAIL_NO_MEMORY(value->error);
    TRY(set_text(value, &texts[list->count]));
    *list = takes_back(value) ? (text_list){0} : (text_list){texts, list->count + 1};
    return FEREG_OK;
}

fereg_status set_choice(const option_value *value, void *field) {
    return read_choice(value, span_of(value->text), value->option->choices, field);
}

fereg_status set_count(const option_value *value, void *field) {
    return read_count(value, span_of(value->text), value->option->least, value->option->most, field);
}

static const given_option *find_given(const model_options *options, const char *name) {
    const given_option *given = options->given;
    while (given && strcmp(given->name, name) != 0)
        given = given->earlier;
    return given;
}

text_list option_texts(const model_options *options, const char *name) {
    const given_option *given = find_given(options, name);
    return given ? given->texts : (text_list){0};
}

const char *option_text(const model_options *options, const char *name) {
    const text_list values = option_texts(options, name);
    return values.count > 0 ? values.texts[0] : NULL;
}

int option_number(const model_options *options, const char *name, int usual) {
    const given_option *given = find_given(options, name);
    return given && given->texts.count > 0 ? given->field.number : usual;
}

fereg_status give_option(const option_value *value, void *holder, model_options *options) {
    const option_row *row = value->option;
    given_option *added = region_alloc(value->memory, 1, sizeof *added);
    if (!added)
        return FAIL_NO_MEMORY(value->error);
    added->name = row->name;
    added->earlier = options->given;
    if (row->is_repeatable || row->set == set_list)
        added->texts = option_texts(options, row->name);
    if (row->value_name)
        TRY(set_list(value, &added->texts));
    else
        added->texts = FLAG_TEXT;
    TRY(row->set(value, row->is_by_name ? (void *)&added->field : (char *)holder + row->offset));
    options->given = added;
    return FEREG_OK;
}
