/* The options of a model whose values name columns or hold expressions:
 *
 *   --cluster      identifier {"," identifier}
 *   --panel        identifier ["," column]
 *   --by           levels
 *   --weights      column | expression
 *   --if           expression
 *   --define       name "=" (expression | "factor(" expression ")")
 *   a method's     column {"," column} | levels {"," levels}
 *
 *   identifier = levels {"^" levels}
 *   levels     = column | "factor(" expression ")"
 *
 * fixest writes such options as formulas, so all but a method's may begin with "~", and "+" then stands
 * for the comma. A column's name may hold spaces and signs without backticks. Where a text could be either a
 * name or more, as "pop (1990)" and a^b could, both meanings are kept, and the file's header decides. */
#include "base/error.h"
#include "base/option.h"
#include "base/settings.h"
#include "formula/grammar.h"

#include <string.h>

/* ---- Which options go together. A method has its own rules in its row of the table of methods. ---- */

static void require(parser *in, bool holds, const char *complaint) {
    if (!holds)
        fail_at(in, -1, "%s", complaint);
}

static void settle_vcov(parser *in, model_options *options) {
    const fereg_vcov asked = options->vcov;
    const bool is_conley = asked == FEREG_VCOV_CONLEY;
    require(in, !options->cluster || (asked != FEREG_VCOV_IID && !is_over_time(asked) && !is_conley),
            "--cluster and --vcov ask for different standard errors; give one of them");
    require(in, !options->cluster || !uses_leverage(asked),
            "--vcov hc2 and hc3 take no --cluster; for clusters, --jackknife is the counterpart of hc3");
    require(in, options->cluster || asked != FEREG_VCOV_CLUSTER, "clustered errors need --cluster");
    require(in, options->weight_type != PROBABILITY_WEIGHTS || asked != FEREG_VCOV_IID,
            "probability weights imply robust errors, not --vcov iid");
    const bool is_weighted_family =
        options->family != FEREG_GAUSSIAN && options->weights && options->weight_type == ANALYTIC_WEIGHTS;
    const bool implies_robust =
        options->weight_type == PROBABILITY_WEIGHTS || options->family == FEREG_POISSON || is_weighted_family;
    options->is_vcov_implied = asked == FEREG_VCOV_DEFAULT && !options->cluster;
    if (options->cluster)
        options->vcov = FEREG_VCOV_CLUSTER;
    else if (asked == FEREG_VCOV_DEFAULT)
        options->vcov = implies_robust ? FEREG_VCOV_ROBUST : FEREG_VCOV_IID;
}

/* Also fills in what one option implies for another: `vcov` and `dof`. */
static void settle_options(parser *in, model_options *options) {
    require(in, !options->has_lag || (options->lag >= 0 && options->lag <= MAX_LAG),
            "the lag of --vcov must be from 0 to 10000");
    require(in, options->weights || options->weight_type == ANALYTIC_WEIGHTS,
            "--weight-type needs --weights");
    settle_vcov(in, options);
    if (options->dof == DOF_DEFAULT)
        options->dof = DOF_EXACT;
}

/* ---- Their values ---- */

/* Takes a name that ends at one of `stops`. It needs backticks only if it holds one of those. */
static const expression *take_column(parser *in, const char **at, const char *stops) {
    const char *first = *at + strspn(*at, " ");
    const bool is_quoted = *first == '`';
    const char *end = is_quoted ? strchr(first + 1, '`') : first + strcspn(first, stops);
    if (!end)
        fail_at(in, (int)(first - in->text), "this quote is not closed");
    *at = end + is_quoted + strspn(end + is_quoted, " ");
    if (**at && !strchr(stops, **at))
        fail_at(in, (int)(*at - in->text), "expected the name to end here");
    while (!is_quoted && end > first && end[-1] == ' ')
        end--;
    return column_named(in, KEPT_TEXT(in, "%.*s", (int)(end - first) - is_quoted, first + is_quoted),
                        (int)(first - in->text));
}

/* Only the header can tell whether ntile(id,10) begins with the name of a column, so the fault is kept. */
static const expression *with_fault_if_call(parser *in, const expression *column) {
    const char *bracket = strchr(column->text, '(');
    if (!bracket || bracket == column->text || bracket[-1] == ' ')
        return column;
    fereg_error *fault = kept_memory(in, 1, sizeof *fault);
    describe_error(
        fault, FEREG_BAD_USAGE,
        "in %s: there is no column of this name; write an expression within factor(...), or name it "
        "with --define",
        in->subject);
    point_at(fault, column->spot);
    expression *name = clone_expression(in, column);
    name->fault = fault;
    return name;
}

/* A column, or factor() of an expression, unless a column has that very name. */
static const expression *take_levels(parser *in, const char **at, const char *stops) {
    const char *first = *at + strspn(*at, " ");
    if (strncmp(first, "factor(", 7) != 0 && strncmp(first, "as.factor(", 10) != 0)
        return *first == '`' ? take_column(in, at, stops)
                             : with_fault_if_call(in, take_column(in, at, stops));
    const int offset = (int)(first - in->text);
    tokenize_between(in, offset, (int)strlen(in->text));
    in->next += 2;
    const expression *value = parse_expression(in);
    expect_symbol(in, ")");
    *at = in->text + in->next->offset;
    if (**at && !strchr(stops, **at))
        fail_at(in, in->next->offset, "expected the name to end here");
    expression *name = clone_expression(
        in, column_named(in, KEPT_TEXT(in, "%.*s", in->next[-1].offset + 1 - offset, first), offset));
    name->otherwise = value;
    return name;
}

/* Replaces the text by a copy, and gives whether there is one. */
static bool begin_option(parser *in, const char *option, const char **text) {
    if (*text) {
        set_subject(in, option, *text);
        in->text = *text = KEPT_TEXT(in, "%s", *text);
    }
    return *text != NULL;
}

/* fixest writes an option as a formula: ~a + b. Gives the length of that beginning, or 0. */
static int tilde_length(const parser *in) {
    const int spaces = (int)strspn(in->text, " ");
    return in->text[spaces] == '~' ? spaces + 1 : 0;
}

static const expression *parse_whole_expression(parser *in, const char *continuations) {
    tokenize_between(in, tilde_length(in), (int)strlen(in->text));
    const expression *value = parse_expression(in);
    expect_no_more(in, continuations);
    return value;
}

/* `attempt` is a copy of the parser, so that a fault ends only this. */
static const expression *try_expression(parser *attempt) {
    if (setjmp(attempt->escape) != 0)
        return NULL;
    return parse_whole_expression(attempt, "an operator or the end");
}

/* "pop (1990)" may be a column, which only the header can tell. */
static const expression *parse_weights(parser *in) {
    parser attempt = *in;
    attempt.error = kept_memory(in, 1, sizeof *attempt.error);
    const expression *value = try_expression(&attempt);
    in->scratch = attempt.scratch;
    in->needs_panel = attempt.needs_panel;
    if (value && strchr(in->text, '`'))
        return value;
    expression *name =
        clone_expression(in, take_column(in, &(const char *){in->text + tilde_length(in)}, ""));
    name->otherwise = value;
    if (!value && strpbrk(in->text, "()*/+^"))
        name->fault = attempt.error;
    return name;
}

static void parse_clusters(parser *in, model_terms *terms) {
    term_list clusters = {0}, way = single_term(in, NULL);
    for (const char *at = in->text + tilde_length(in);; at++) {
        const expression *column = take_levels(in, &at, tilde_length(in) ? "+^" : ",^");
        way = multiply_terms(in, way, single_term(in, column_part(in, PART_EFFECT, column)));
        if (*at == '^')
            continue;
        add_terms(in, &clusters, way);
        way = single_term(in, NULL);
        if (clusters.count > MAX_CLUSTERS)
            fail_at(in, column->spot.offset, "there are more than %d ways, which is the limit", MAX_CLUSTERS);
        if (!*at)
            break;
    }
    terms->clusters = kept_terms(in, clusters);
    for (int i = 0; i < clusters.count; i++)
        terms->cluster_names[i] = product_name(in, &clusters.terms[i], "^");
}

/* a^b, unless a column has that very name. */
static const expression *take_identifier(parser *in, const char **at, const char *stops) {
    const expression *identifier = take_levels(in, at, stops);
    while (**at == '^') {
        ++*at;
        const expression *part = take_levels(in, at, stops);
        const int offset = identifier->spot.offset;
        expression *both = clone_expression(
            in, column_named(in, KEPT_TEXT(in, "%.200s^%s", identifier->text, part->text), offset));
        both->otherwise = new_operation(in, OP_PAIR, offset, identifier, part);
        both->depth = both->otherwise->depth;
        identifier = both;
    }
    return identifier;
}

static void parse_panel(parser *in, model_terms *terms) {
    const char *at = in->text + tilde_length(in);
    terms->panel_unit = take_identifier(in, &at, tilde_length(in) ? "+^" : ",^");
    if (!*at++)
        return;
    terms->panel_time = take_column(in, &at, tilde_length(in) ? "+" : ",");
    if (*at)
        fail_at(in, 0, "expected two columns, ID,TIME");
    in->has_panel = true;
}

static void parse_wanted(parser *in, wanted_columns wanted, method_column *columns) {
    if (!begin_option(in, wanted.option, &wanted.text))
        fail_at(in, -1, "%s is needed, with %s", wanted.option, wanted.form);
    const char *at = in->text;
    for (int i = 0; i < wanted.count; i++) {
        const expression *name = (wanted.as_levels ? take_levels : take_column)(in, &at, ",");
        columns[i] = (method_column){wanted.option, name, wanted.as_levels};
        if ((*at++ == ',') != (i + 1 < wanted.count))
            fail_at(in, 0, "expected %s", wanted.form);
    }
}

static void parse_method_columns(parser *in, wanted_list wanted, model_terms *terms) {
    for (int i = 0; i < wanted.count; i++)
        *(wanted.at[i].is_varied ? &terms->varied_count : &terms->method_column_count) += wanted.at[i].count;
    method_column *next =
        kept_memory(in, (size_t)terms->method_column_count + (size_t)terms->varied_count, sizeof *next);
    method_column *varied = next + terms->method_column_count;
    terms->method_columns = next;
    for (int i = 0; i < wanted.count; i++) {
        method_column **place = wanted.at[i].is_varied ? &varied : &next;
        parse_wanted(in, wanted.at[i], *place);
        *place += wanted.at[i].count;
    }
}

static const definition *parse_definition(parser *in, const char *text, const definition *earlier) {
    begin_option(in, "--define", &text);
    tokenize(in);
    const token *name = in->next;
    if ((name->kind != TOKEN_NAME && name->kind != TOKEN_QUOTED_NAME) || !is_symbol(name + 1, "="))
        fail_at(in, name->offset, "expected NAME=EXPRESSION, as in m=mean(x, by=firm)");
    in->next += 2;
    definition *made = kept_memory(in, 1, sizeof *made);
    made->name = column_named(in, name->text, name->offset)->text;
    made->is_factor = accept_factor(in);
    made->value = parse_expression(in);
    made->earlier = earlier;
    if (made->is_factor)
        expect_symbol(in, ")");
    expect_no_more(in, made->is_factor ? "the end" : "an operator or the end");
    return made;
}

void parse_options(parser *in, model_options *options, model_terms *terms) {
    static const token NOWHERE = {.text = ""};
    in->next = &NOWHERE;
    settle_options(in, options);
    if (begin_option(in, "--by", &options->by))
        terms->by = take_levels(in, &(const char *){in->text + tilde_length(in)}, "");
    if (begin_option(in, "--cluster", &options->cluster))
        parse_clusters(in, terms);
    if (begin_option(in, "--panel", &options->panel))
        parse_panel(in, terms);
    require(in, in->has_panel || !is_over_time(options->vcov) || defer_panel(in),
            "Driscoll-Kraay and Newey-West errors need --panel ID,TIME");
    const text_list definitions = option_texts(options, "define");
    for (size_t i = 0; i < definitions.count; i++)
        terms->definitions = parse_definition(in, definitions.texts[i], terms->definitions);
    parse_method_columns(in, options->wanted_columns, terms);
    if (begin_option(in, "--weights", &options->weights))
        terms->weights = parse_weights(in);
    if (begin_option(in, "--if", &options->filter))
        terms->filter = parse_whole_expression(in, "'&', '|' or the end");
}
