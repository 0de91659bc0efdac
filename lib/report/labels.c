#include "report/labels.h"

#include "base/numbers.h"
#include "base/settings.h"
#include "report/result.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

/* What may stand between the variables of an expression. */
static const char MARKS[] = "()[],+-*/^%<>=!&|:\"'` ";

bool has_labels(const output_style *style) {
    return style->labels.count > 0 || style->file_labels.count > 0 || style->variable_labels;
}

/* ---- The labels that were given ---- */

const char *own_words(const styled_result *model, const char *text) {
    return text ? NEW_TEXT(model->memory, model->marks_latex && *text ? LATEX_BEGINS "%s" LATEX_ENDS : "%s",
                           text)
                : NULL;
}

const char *without_marks(scratch *memory, const char *text) {
    char *bare = NEW_ARRAY(memory, strlen(text) + 1, char), *end = bare;
    for (span rest = span_of(text); rest.length > 0;) {
        if (take_prefix(&rest, LATEX_BEGINS) || take_prefix(&rest, LATEX_ENDS))
            continue;
        *end++ = *rest.at;
        rest = span_after(rest, 1);
    }
    return bare;
}

/* A term, an effect or a cluster. One with a single factor may be any name. */
typedef struct {
    const fereg_term_part *factors;
    size_t count;
    char sign; /* between the factors in its name */
} product;

/* What follows `prefix` in the text. NULL if it does not begin so, or is NULL itself. */
static const char *after(const char *text, const char *prefix) {
    const size_t length = strlen(prefix);
    return text && strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

/* If the text begins with the factors that are not marked in `used`, in any order, and then has `end`: the
 * address of that end. Otherwise NULL. */
static const char *after_product(const char *text, product wanted, uint64_t used, char end) {
    for (size_t i = 0; i < wanted.count && wanted.count < 64; i++) {
        const fereg_term_part factor = wanted.factors[i];
        const uint64_t now_used = used | UINT64_C(1) << i;
        const char *rest = now_used == used ? NULL : after(text, factor.name);
        rest = factor.level ? after(after(rest, "::"), factor.level) : rest;
        const bool is_last = now_used == (UINT64_C(1) << wanted.count) - 1;
        if (!rest || *rest != (is_last ? end : wanted.sign))
            continue;
        if (is_last || (rest = after_product(rest + 1, wanted, now_used, end)))
            return rest;
    }
    return NULL;
}

bool names_term(const char *text, const fereg_coefficient *term) {
    return strcmp(text, term->term) == 0 ||
           after_product(text, (product){term->parts, term->part_count, ':'}, 0, '\0');
}

/* The last one holds. */
static const char *listed_label(text_list labels, product named) {
    for (size_t i = labels.count; i-- > 0;) {
        const char *sign = after_product(labels.texts[i], named, 0, '=');
        if (sign)
            return sign + 1;
    }
    return NULL;
}

/* NULL if neither the user nor the file has one for the whole of it. */
static const char *given_label(const styled_result *model, product named) {
    const char *label = listed_label(model->style->labels, named);
    label = label ? label : listed_label(model->style->file_labels, named);
    if (label)
        return own_words(model, label);
    if (model->style->variable_labels && named.count == 1 && !named.factors->level)
        label = fereg_column_label(model->result, named.factors->name);
    return copy_text(model->memory, label);
}

static const char *given_to(const styled_result *model, const char *name, const char *level) {
    return given_label(model, (product){&(fereg_term_part){name, level}, 1, ':'});
}

/* ---- Expressions ---- */

/* The length of the word, the quoted text or the mark that begins here. A column's name is one word even if
 * it has marks in it, as "price (old)" does. */
static size_t token_length(const fereg_result *result, const char *text) {
    const char *closing = *text == '"' || *text == '\'' ? strchr(text + 1, *text) : NULL;
    size_t length = closing ? (size_t)(closing + 1 - text) : strcspn(text, MARKS);
    for (size_t i = 0; i < result->column_count; i++) {
        const char *end = after(text, result->columns[i].name);
        if (end && end > text + length && strchr(MARKS, *end))
            length = (size_t)(end - text);
    }
    return length > 0 ? length : 1;
}

/* Labels the variables in an expression, such as log(price), but not its functions, numbers or texts. */
static const char *expression_label(const styled_result *model, const char *expression) {
    if (!has_labels(model->style))
        return copy_text(model->memory, expression);
    const char *label = given_to(model, expression, NULL), *unwritten = expression;
    if (label)
        return label;
    label = "";
    for (const char *token = expression, *end; *token; token = end) {
        end = token + token_length(model->result, token);
        const char *name = copy_span(model->memory, span_between(token, end));
        const bool is_variable = name[strspn(name, "0123456789.")] && *end != '(';
        const char *own = is_variable ? given_to(model, name, NULL) : NULL;
        if (own) {
            label = NEW_TEXT(model->memory, "%s%.*s%s", label, (int)(token - unwritten), unwritten, own);
            unwritten = end;
        }
    }
    return NEW_TEXT(model->memory, "%s%s", label, unwritten);
}

/* ---- Products ---- */

typedef struct spelling {
    struct spelling *next;
    const char *sorted, *shown;
} spelling;

static const char *all_joined(scratch *memory, const char *const *labels, size_t count, const char *joint) {
    const char *text = labels[0];
    for (size_t i = 1; i < count; i++)
        text = joined(memory, text, joint, labels[i]);
    return text;
}

static int compare_texts(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Joins the labels in the order in which the table or the figure first had them. It reorders the array. */
static const char *in_usual_order(const styled_result *model, const char **labels, size_t count,
                                  const char *joint) {
    const char *shown = all_joined(model->memory, labels, count, joint);
    if (count == 1 || !model->spellings)
        return shown;
    qsort((void *)labels, count, sizeof *labels, compare_texts);
    const char *sorted = all_joined(model->memory, labels, count, joint);
    for (const spelling *known = model->spellings->first; known; known = known->next)
        if (strcmp(known->sorted, sorted) == 0)
            return known->shown;
    spelling *added = NEW_ARRAY(model->memory, 1, spelling);
    *added = (spelling){model->spellings->first, sorted, shown};
    model->spellings->first = added;
    return shown;
}

static const char *factor_label(const styled_result *model, fereg_term_part factor) {
    if (!factor.level)
        return expression_label(model, factor.name);
    const char *given = given_to(model, factor.name, factor.level);
    return given ? given
                 : NEW_TEXT(model->memory, "%s%s%s", expression_label(model, factor.name),
                            after(factor.name, "poly(") ? ", degree " : " = ", factor.level);
}

static const char *product_label(const styled_result *model, product named) {
    const char *given = given_label(model, named);
    if (given)
        return given;
    const char **labels = NEW_ARRAY(model->memory, named.count, const char *);
    for (size_t i = 0; i < named.count; i++)
        labels[i] = factor_label(model, named.factors[i]);
    return in_usual_order(model, labels, named.count, " × ");
}

/* ---- Event times ---- */

const char *design_label(const fereg_result *result) {
    return strstr(result->formula, "callaway(")     ? "Callaway-Sant'Anna"
           : strstr(result->formula, "imputation(") ? "Imputation"
                                                    : NULL;
}

static bool is_negative_whole(const char *level) {
    return level && level[0] == '-' && level[1] && !level[1 + strspn(level + 1, "0123456789")];
}

/* A staggered design names its averages after the column of calendar time, though they count from treatment.
 * Beside sunab(), ordinary dummies of that column may stand, but their reference is no period before
 * treatment. The other designs have no coefficients but their averages, which may be by cohort or by time. */
static bool is_since_treatment(const fereg_result *result, const fereg_coefficient *term) {
    const char *formula = result->formula;
    if (term->part_count == 0)
        return false;
    if (strstr(formula, "sunab("))
        return is_negative_whole(term->reference);
    static const char *const OTHER_AVERAGES[] = {"\"cohort\"", "'cohort'", "\"time\"", "'time'"};
    bool is_staggered = design_label(result) != NULL;
    for (size_t i = 0; is_staggered && i < COUNT_OF(OTHER_AVERAGES); i++)
        is_staggered = !strstr(formula, OTHER_AVERAGES[i]);
    return is_staggered;
}

/* Any other factor is taken to count from an event if it has a dummy for a negative whole number. */
const char *find_event_factor(const fereg_result *result) {
    const char *found = NULL;
    for (size_t i = 0; i < result->coefficient_count; i++) {
        const fereg_coefficient *term = &result->coefficients[i];
        if (term->part_count != 1 ||
            !(is_negative_whole(term->parts->level) || is_since_treatment(result, term)))
            continue;
        if (found && strcmp(found, term->parts->name) != 0)
            return NULL;
        found = term->parts->name;
    }
    return found;
}

static const char *with_minus_sign(const styled_result *model, const char *level) {
    return NEW_TEXT(model->memory, "%s%s", *level == '-' ? "−" : "", level + (*level == '-'));
}

const char *event_time_label(const styled_result *model, const fereg_coefficient *term, const char *factor) {
    if (!factor || term->part_count != 1 || !term->parts->level || strcmp(term->parts->name, factor) != 0 ||
        given_to(model, factor, term->parts->level))
        return NULL;
    const bool is_calendar_time = strstr(model->result->formula, "sunab(") && term->reference &&
                                  !is_since_treatment(model->result, term);
    return is_calendar_time ? NULL : with_minus_sign(model, term->parts->level);
}

/* ---- Terms ---- */

/* A copy of a term's parts, in which a time since treatment is called that, unless it has a label. */
static fereg_term_part *parts_of(const styled_result *model, const fereg_coefficient *term,
                                 bool is_one_level) {
    fereg_term_part *parts = NEW_ARRAY(model->memory, term->part_count, fereg_term_part);
    memcpy(parts, term->parts, term->part_count * sizeof *parts);
    for (size_t i = 0; i < term->part_count && is_since_treatment(model->result, term); i++)
        if (parts[i].level && term->level && strcmp(parts[i].level, term->level) == 0 &&
            !(is_one_level && given_to(model, parts[i].name, parts[i].level)))
            parts[i] = (fereg_term_part){"Event time", with_minus_sign(model, parts[i].level)};
    return parts;
}

const char *term_label(const styled_result *model, const fereg_coefficient *term) {
    if (term->part_count == 0)
        return name_label(model, term->term);
    const char *given = given_label(model, (product){term->parts, term->part_count, ':'});
    return given ? given
                 : product_label(model, (product){parts_of(model, term, true), term->part_count, ':'});
}

/* The dummies of a family differ in the last part that has a level. */
const char *family_label(const styled_result *model, const fereg_coefficient *term) {
    if (!term->family || term->part_count == 0)
        return NULL;
    fereg_term_part *parts = parts_of(model, term, false);
    size_t varying = 0;
    for (size_t i = 0; i < term->part_count; i++)
        varying = parts[i].level ? i : varying;
    parts[varying].level = NULL;
    return product_label(model, (product){parts, term->part_count, ':'});
}

const char *outcome_label(const styled_result *model) {
    const fereg_term_parts outcome = model->result->outcome_parts;
    return term_label(
        model, &(fereg_coefficient){model->result->outcome, .part_count = outcome.part_count, outcome.parts});
}

const char *name_label(const styled_result *model, const char *name) {
    const fereg_coefficient *term = find_coefficient(model->result, name);
    return term && term->part_count > 0 ? term_label(model, term) : expression_label(model, name);
}

/* ---- Effects and clusters ---- */

/* Up to the next ^ outside brackets and names. */
static const char *end_of_group(const fereg_result *result, const char *text) {
    for (int depth = 0; *text && (depth > 0 || *text != '^');) {
        const size_t length = token_length(result, text);
        depth += length == 1 ? (*text == '(' || *text == '[') - (*text == ')' || *text == ']') : 0;
        text += length;
    }
    return text;
}

const char *group_label(const styled_result *model, const char *name) {
    fereg_term_part *factors = NEW_ARRAY(model->memory, strlen(name) + 1, fereg_term_part);
    size_t count = 0;
    for (const char *end = NULL; !end || *end; name = end + 1) {
        end = end_of_group(model->result, name);
        factors[count++].name = copy_span(model->memory, span_between(name, end));
    }
    return product_label(model, (product){factors, count, '^'});
}

const char *by_label(const styled_result *model) {
    const fereg_result *result = model->result;
    if (!result->by_name)
        return NULL;
    const char *own = given_to(model, result->by_name, result->by_level);
    return own ? own
               : NEW_TEXT(model->memory, "%s = %s", group_label(model, result->by_name), result->by_level);
}

/* ---- The model ---- */

const char *estimator_label(const fereg_result *result) {
    static const char *const FAMILIES[] = {"OLS", "Poisson", "Logit", "Probit"};
    return result->role == FEREG_FIRST_STAGE    ? "First stage"
           : result->role == FEREG_REDUCED_FORM ? "Reduced form"
           : result->first_stage_count > 0      ? "2SLS"
                                                : FAMILIES[result->family];
}

bool has_incidental_parameters(const fereg_result *result) {
    return (result->family == FEREG_LOGIT || result->family == FEREG_PROBIT) &&
           result->fixed_effect_count > 0;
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
    if (uses_leverage(result->vcov_type))
        return result->vcov_type == FEREG_VCOV_HC2 ? "HC2" : "HC3";
    const char *kind = result->vcov_type == FEREG_VCOV_CLUSTER ? "clustered" : VCOV_NAMES[result->vcov_type];
    if (result->cluster_count == 0)
        return kind;
    const char **labels = NEW_ARRAY(model->memory, result->cluster_count, const char *);
    for (size_t i = 0; i < result->cluster_count; i++) {
        labels[i] = group_label(model, result->clusters[i].name);
        if (with_counts)
            labels[i] = NEW_TEXT(model->memory, "%s (%" PRId64 ")", labels[i], result->clusters[i].count);
    }
    return NEW_TEXT(model->memory, "%s by %s", kind,
                    in_usual_order(model, labels, result->cluster_count, " and "));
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
