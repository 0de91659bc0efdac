#include "session/options/values.h"

#include "base/error.h"
#include "base/text/number.h"
#include "base/text/unicode.h"
#include "base/vcov.h"
#include "session/options/table.h"

#include <ctype.h>
#include <math.h>

fereg_status set_time_step(const option_value *value, void *field) {
    static const char *const KINDS[] = {"auto", "consecutive", "day", "month", "quarter", "year", NULL};
    period_rule step = {.kind = TIME_STEP_NUMBER};
    const span text = span_of(value->text);
    if (read_choice(value, text, KINDS, &step.kind) != FEREG_OK &&
        read_count(value, text, 1, 0, &step.number) != FEREG_OK)
        return refuse_value(value, "auto, consecutive, day, month, quarter, year or a whole number");
    *(period_rule *)field = step;
    return FEREG_OK;
}

fereg_status set_tolerance(const option_value *value, void *field) {
    return read_number(value, span_of(value->text), 1e-300, 1, "a number between 0 and 1", field);
}

fereg_status set_level(const option_value *value, void *field) {
    return read_number(value, span_of(value->text), 1, 100, "a percentage such as 95", field);
}

fereg_status set_byte_count(const option_value *value, void *field) {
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

fereg_status set_delimiter(const option_value *value, void *field) {
    const char *text =
        strcmp(value->text, "tab") == 0 || strcmp(value->text, "\\t") == 0 ? "\t" : value->text;
    if (strlen(text) != 1 || strchr("\"\r\n", *text))
        return refuse_value(value, "one character, or tab");
    *(char *)field = *text;
    return FEREG_OK;
}

fereg_status set_decimal(const option_value *value, void *field) {
    unsigned chosen = 0;
    TRY(set_choice(value, &chosen));
    *(char *)field = *value->option->choices[chosen];
    return FEREG_OK;
}

static fereg_status read_distance(const option_value *value, span rest, model_options *model) {
    static const char WANTED[] = "conley:KM or conley:KM:bartlett";
    model->conley_tapers = take_suffix(&rest, ":bartlett");
    return take_prefix(&rest, ":") ? read_number(value, rest, 1e-300, INFINITY, WANTED, &model->conley_km)
                                   : refuse_value(value, WANTED);
}

fereg_status set_vcov(const option_value *value, void *field) {
    static const fereg_vcov MEANINGS[] = {
        FEREG_VCOV_IID,     FEREG_VCOV_ROBUST,         FEREG_VCOV_ROBUST,     FEREG_VCOV_ROBUST,
        FEREG_VCOV_CLUSTER, FEREG_VCOV_DRISCOLL_KRAAY, FEREG_VCOV_NEWEY_WEST, FEREG_VCOV_CONLEY};
    model_options model = *(model_options *)field;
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
    model.vcov = MEANINGS[chosen];
    model.has_lag = is_over_time(model.vcov) && take_prefix(&rest, ":");
    if (model.has_lag)
        TRY(read_count(value, rest, 0, 0, &model.lag));
    else if (model.vcov == FEREG_VCOV_CONLEY)
        TRY(read_distance(value, rest, &model));
    else if (rest.length > 0)
        return refuse_value(value, "a lag only after driscoll-kraay or newey-west");
    *(model_options *)field = model;
    return FEREG_OK;
}

fereg_status set_draws(const option_value *value, void *field) {
    model_options *model = field;
    TRY(set_count(value, &model->draws));
    model->has_draws = true;
    return FEREG_OK;
}

fereg_status set_seed(const option_value *value, void *field) {
    model_options *model = field;
    TRY(set_count(value, &model->seed));
    model->has_seed = true;
    return FEREG_OK;
}

fereg_status set_skip(const option_value *value, void *field) {
    read_options *read = field;
    int lines = 0;
    TRY(set_count(value, &lines));
    read->skip = lines;
    read->has_skip = true;
    return FEREG_OK;
}

fereg_status set_skip_footer(const option_value *value, void *field) {
    read_options *read = field;
    TRY(set_count(value, &read->skip_footer));
    read->has_skip_footer = true;
    return FEREG_OK;
}

fereg_status set_encoding(const option_value *value, void *field) {
    if (*value->text && !is_known_encoding(value->text))
        return refuse_value(value, "a name that `iconv -l` lists, such as windows-1251 or shift_jis");
    return set_text(value, field);
}
