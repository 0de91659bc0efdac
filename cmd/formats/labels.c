#include "labels.h"

#include "../scratch.h"
#include "base/vcov.h"
#include "session/options/table.h"

#include <assert.h>
#include <inttypes.h>

bool has_labels(const output_style *style) {
    return style->labels.count > 0 || style->file.labels.count > 0 || style->variable_labels;
}

/* The last one holds. */
static const char *listed_label(text_list labels, span name) {
    for (size_t i = labels.count; i-- > 0;)
        if (strncmp(labels.texts[i], name.at, name.length) == 0 && labels.texts[i][name.length] == '=')
            return labels.texts[i] + name.length + 1;
    return NULL;
}

static const char *copy_of(const styled_result *model, span text) {
    return NEW_TEXT(model->memory, "%.*s", (int)text.length, text.at);
}

/* NULL if neither the user nor the file has one for just this name. */
static const char *given_label(const styled_result *model, span name) {
    const char *label = listed_label(model->style->labels, name);
    label = label ? label : listed_label(model->style->file.labels, name);
    if (!label && model->style->variable_labels)
        label = fereg_column_label(model->result, copy_of(model, name));
    return label ? copy_of(model, span_of(label)) : NULL;
}

/* Labels the variables in an expression, such as log(price), but not its functions, numbers or texts. */
static const char *expression_label(const styled_result *model, span expression) {
    static const char MARKS[] = "()[],+-*/^%<>=!&|:\"'` ";
    const char *label = given_label(model, expression);
    if (label)
        return label;
    label = "";
    for (const char *rest = copy_of(model, expression); *rest;) {
        const span word = {rest, strcspn(rest, MARKS)};
        const char *marks = rest + word.length;
        const bool is_variable =
            word.length > 0 && !strchr("0123456789", *rest) && !(*marks && strchr("(\"'", *marks));
        const char *own = is_variable ? given_label(model, word) : NULL;
        rest = marks + strspn(marks, MARKS);
        label = NEW_TEXT(model->memory, "%s%s%.*s", label, own ? own : copy_of(model, word),
                         (int)(rest - marks), marks);
    }
    return label;
}

static bool is_whole_part(const char *rest, span part, char separator) {
    return strncmp(rest, part.at, part.length) == 0 && (!rest[part.length] || rest[part.length] == separator);
}

/* Up to the next separator outside parentheses, unless the formula has a name in backticks that holds it. */
static span first_part(const styled_result *model, const char *rest, char separator) {
    const char *close = NULL;
    for (const char *open = strchr(model->result->formula, '`'); open && (close = strchr(open + 1, '`'));
         open = strchr(close + 1, '`'))
        if (close > open + 1 && is_whole_part(rest, span_between(open + 1, close), separator))
            return (span){rest, (size_t)(close - open - 1)};
    const char *end = rest;
    for (int depth = 0; *end && (depth > 0 || *end != separator); end++)
        depth += (*end == '(') - (*end == ')');
    return span_between(rest, end);
}

/* Takes "x" or "g::level" off a term's name. */
static const char *take_factor(const styled_result *model, const char **rest, const char *known_level) {
    const span variable = first_part(model, *rest, ':');
    const char *label = expression_label(model, variable);
    *rest += variable.length;
    if (strncmp(*rest, "::", 2) != 0)
        return label;
    const char *level = *rest + 2;
    const bool is_known = known_level && is_whole_part(level, span_of(known_level), ':');
    *rest = level + (is_known ? strlen(known_level) : strcspn(level, ":"));
    const char *own = given_label(model, span_between(variable.at, *rest));
    return own ? own
               : NEW_TEXT(model->memory, "%s%s%.*s", label,
                          strncmp(variable.at, "poly(", 5) == 0 ? ", degree " : " = ", (int)(*rest - level),
                          level);
}

static const char *product_label(const styled_result *model, const char *name, const char *level,
                                 char separator) {
    const char *label = given_label(model, span_of(name));
    if (label)
        return label;
    for (const char *rest = name; !label || *rest++ == separator;) {
        const char *factor = NULL;
        if (separator == ':') {
            factor = take_factor(model, &rest, level);
        } else {
            const span part = first_part(model, rest, separator);
            factor = expression_label(model, part);
            rest += part.length;
        }
        label = label ? NEW_TEXT(model->memory, "%s × %s", label, factor) : factor;
    }
    return label;
}

const char *term_label(const styled_result *model, const char *name, const char *level) {
    return product_label(model, name, level, ':');
}

const char *group_label(const styled_result *model, const char *name) {
    return product_label(model, name, NULL, '^');
}

const char *by_label(const styled_result *model) {
    const fereg_result *result = model->result;
    if (!result->by_name)
        return NULL;
    const char *own =
        given_label(model, span_of(NEW_TEXT(model->memory, "%s::%s", result->by_name, result->by_level)));
    return own ? own
               : NEW_TEXT(model->memory, "%s = %s", group_label(model, result->by_name), result->by_level);
}

const char *estimator_label(const fereg_result *result) {
    static const char *const FAMILIES[] = {"OLS", "Poisson", "Logit", "Probit"};
    return result->role == FEREG_FIRST_STAGE    ? "First stage"
           : result->role == FEREG_REDUCED_FORM ? "Reduced form"
           : result->first_stage_count > 0      ? "2SLS"
                                                : FAMILIES[result->family];
}

const char *errors_label(const styled_result *model, bool with_counts) {
    const fereg_result *result = model->result;
    if (is_over_time(result->vcov_type))
        return NEW_TEXT(model->memory, "%s (lag %d)",
                        result->vcov_type == FEREG_VCOV_NEWEY_WEST ? "Newey-West" : "Driscoll-Kraay",
                        result->lag);
    if (result->vcov_type == FEREG_VCOV_CONLEY)
        return NEW_TEXT(model->memory, "Conley (%g km%s)", result->conley_km,
                        result->conley_tapers ? ", Bartlett kernel" : "");
    const char *text = result->vcov_type == FEREG_VCOV_CLUSTER ? "clustered" : VCOV_NAMES[result->vcov_type];
    for (size_t i = 0; i < result->cluster_count; i++) {
        text = NEW_TEXT(model->memory, "%s %s %s", text, i > 0 ? "and" : "by",
                        group_label(model, result->clusters[i].name));
        if (with_counts)
            text = NEW_TEXT(model->memory, "%s (%" PRId64 ")", text, result->clusters[i].count);
    }
    return text;
}

const char *variance_label(const styled_result *model, int part) {
    assert(model->result->fixed_effect_count >= 2);
    if (part >= 2)
        return part == 2 ? "Covariance of the effects" : "Correlation of the effects";
    return NEW_TEXT(model->memory, "Variance of %s effects",
                    group_label(model, model->result->fixed_effects[part].name));
}

double variance_part(fereg_variances variances, int part) {
    return (const double[VARIANCE_PARTS]){variances.var_first, variances.var_second, variances.covariance,
                                          variances.correlation}[part];
}
