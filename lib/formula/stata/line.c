/* A Stata line as a whole:
 *
 *   line = beginning list ["if" expression] ["[" type "=" expression "]"] ["," options]
 *
 * It is read into the same terms and options as a formula. The beginning is read in commands.c, the list in
 * varlist.c, the expressions in expression.c and the options in options.c. The options are taken first, since
 * the terms depend on them. */
#include "base/numbers.h"
#include "base/text/unicode.h"
#include "formula/stata/reader.h"

#include <float.h>

/* ---- Comments ---- */

/* The end of the comment that begins here, or `at` itself. One of three slashes joins the next line, which
 * may have lost its line break on the way. */
static char *comment_end(char *at, bool follows_space) {
    if (strncmp(at, "/*", 2) == 0 && strstr(at + 2, "*/"))
        return strstr(at + 2, "*/") + 2;
    if (!follows_space || strncmp(at, "//", 2) != 0)
        return at;
    char *end = at + strcspn(at, "\r\n");
    return at[2] == '/' && !*end ? at + strspn(at, "/") : end;
}

/* A copy with spaces in place of comments, line breaks and a closing semicolon, so that offsets hold. */
static char *blanked(parser *in) {
    char *text = (char *)KEPT_TEXT(in, "%s", in->text), *last = text;
    bool is_quoted = false;
    for (char *at = text; *at; at++) {
        is_quoted ^= *at == '"';
        if (is_quoted)
            continue;
        memset(at, ' ', (size_t)(comment_end(at, at == text || strchr(" ,)", at[-1])) - at));
        memset(at, ' ', strncmp(at, "\u00a0", 2) == 0 ? 2 : (unsigned char)*at < ' ');
        if (*at == '$' || *at == '`')
            fail_at(in, (int)(at - text), "this is a macro; write what it stands for");
        last = *at == ' ' ? last : at;
    }
    *last = (char)(*last == ';' ? ' ' : *last);
    return text;
}

/* ---- Clauses ---- */

typedef struct {
    span variables, condition, weights; /* the last two are at NULL if absent */
} clauses;

/* Where the word `if` or `in` stands outside brackets, or else the end. */
static const char *find_qualifier(stata_reader ahead) {
    for (; has_more(&ahead); ahead.at = find_outside(&ahead, " ")) {
        stata_reader word = ahead;
        const span name = take_word(&word);
        if (spans_equal(name, span_of("in")))
            FAIL_AT(&ahead, name.at, "in is not supported; choose the rows with if");
        if (spans_equal(name, span_of("if")))
            break;
    }
    return ahead.at;
}

/* The weights may stand before or after the condition. */
static clauses split_clauses(stata_reader *line) {
    clauses found = {0};
    const char *first = line->at, *end = line->end, *bracket = find_outside(line, "[");
    line->end = bracket;
    const char *qualifier = find_qualifier(*line);
    found.variables = span_between(first, qualifier);
    if (qualifier < bracket)
        found.condition = span_between(qualifier + 2, bracket);
    enter_part(line, span_between(bracket, end));
    if (bracket < end)
        found.weights = take_brackets(line);
    if (!found.condition.at && has_more(line) && find_qualifier(*line) == line->at)
        found.condition = span_between(line->at + 2, end);
    else
        expect_end(line, "a comma before the options");
    return found;
}

static const char *trimmed_text(stata_reader *line) {
    has_more(line);
    span text = span_between(line->at, line->end);
    while (take_suffix(&text, " "))
        continue;
    return kept_span(line, text);
}

/* Sets the options, and gives the text of the weights. Plain "weights" are the command's usual kind. */
static span take_weight_type(stata_reader *line, span clause) {
    static const char *const TYPES[] = {[ANALYTIC_WEIGHTS] = "AWeights",
                                        [FREQUENCY_WEIGHTS] = "FWeights",
                                        [PROBABILITY_WEIGHTS] = "PWeights"};
    model_options *options = &line->draft->options;
    enter_part(line, clause);
    const span type = take_word(line);
    size_t found = 0;
    while (found < COUNT_OF(TYPES) && !abbreviates(type, TYPES[found]))
        found++;
    const bool is_linear = line->command->family == FEREG_GAUSSIAN;
    if (abbreviates(type, "Weights"))
        found = is_linear ? ANALYTIC_WEIGHTS : FREQUENCY_WEIGHTS;
    if (found == ANALYTIC_WEIGHTS && !is_linear)
        FAIL_AT(line, type.at, "%s takes no aweights; write [fw=...] or [pw=...]",
                line->command->conventions.command);
    if (found == COUNT_OF(TYPES) || !accept_text(line, "="))
        FAIL_AT(line, type.at, "expected weights as [aw=...], [fw=...] or [pw=...], not [%s",
                excerpt_of(type).text);
    if (options->weights)
        ADD_NOTE(line->in, line->draft, FEREG_WARNING,
                 "the line has weights of its own, so --weights does not apply to it");
    options->weight_type = (weight_kind)found;
    options->weights = has_more(line) ? trimmed_text(line) : NULL;
    if (!options->weights)
        FAIL_AT(line, line->at, "expected the weights");
    return span_between(line->at, line->end);
}

/* --if holds beside the line's own. */
static void add_condition(stata_reader *line, span clause) {
    parser *in = line->in;
    model_draft *draft = line->draft;
    enter_part(line, clause);
    const char *text = trimmed_text(line), *other = draft->options.filter;
    const expression *condition = parse_stata_condition(line);
    draft->options.filter = other ? KEPT_TEXT(in, "(%s) & (%s)", text, other) : text;
    draft->terms->filter =
        other ? new_operation(in, OP_AND, condition->spot.offset, condition, draft->terms->filter)
              : condition;
}

/* ---- The options that follow from the command ---- */

static void set_family(stata_reader *line) {
    model_options *options = &line->draft->options;
    if (options->family != FEREG_GAUSSIAN && options->family != line->command->family)
        fail_at(line->in, -1, "%s does not fit the model of this --family",
                line->command->conventions.command);
    options->family = line->command->family;
}

/* An explicit --dof replaces the command's count. */
static void set_conventions(stata_reader *line, const stata_options *given) {
    model_options *options = &line->draft->options;
    command_conventions *conventions = &options->conventions;
    *conventions = line->command->conventions;
    conventions->reports_constant &= !given->drops_constant;
    conventions->periods_are_clusters = given->has_dkraay;
    conventions->is_large_sample &= !given->is_small_sample && options->dof == DOF_DEFAULT;
    if (options->dof == DOF_DEFAULT)
        options->dof = DOF_REGHDFE;
    else
        conventions->count = COUNT_BY_DOF;
    options->keep_singletons |= !has_trait(line, DROPS_SINGLETONS);
    if (has_trait(line, SHOWS_RATIOS))
        imply_option(line, "exponentiate", "");
}

/* A formula's Poisson has robust errors by default, and Stata's has not. */
static void set_default_errors(stata_reader *line) {
    model_options *options = &line->draft->options;
    const bool counts_rows = !options->weights || options->weight_type == FREQUENCY_WEIGHTS;
    if (has_trait(line, IS_NEVER_IID) && options->vcov == FEREG_VCOV_IID)
        options->vcov = FEREG_VCOV_ROBUST;
    else if (!has_trait(line, IS_NEVER_IID) && options->family == FEREG_POISSON && !options->vcov &&
             !options->cluster && counts_rows)
        options->vcov = FEREG_VCOV_IID;
}

static void follow_command(stata_reader *line, span variables, const stata_options *given) {
    const char *equals = memchr(variables.at, '=', variables.length);
    if (equals && !has_trait(line, TAKES_INSTRUMENTS))
        FAIL_AT(line, equals, "%s takes no instruments; ivregress, ivreg2 and ivreghdfe do",
                line->command->conventions.command);
    if (has_trait(line, ABSORBS_PANELS) && !given->is_within)
        fail_at(line->in, -1, "xtreg without fe fits random effects, which are not supported");
    line->command = command_that_fits(line->command, given->absorb.length > 0, equals != NULL);
    set_family(line);
    set_conventions(line, given);
    set_default_errors(line);
}

/* ---- The terms ---- */

/* A logit's or probit's is 1 wherever the variable is not 0. */
static void set_outcome(stata_reader *line, const term_part *variable) {
    parser *in = line->in;
    term_part *outcome = &line->draft->terms->outcome;
    *outcome = *variable;
    if (line->command->family != FEREG_LOGIT && line->command->family != FEREG_PROBIT)
        return;
    const int offset = variable->value->spot.offset;
    const expression *is_one =
        new_operation(in, OP_UNEQUAL, offset, variable->value, number_leaf(in, 0, offset));
    outcome->value = new_operation(in, OP_AS_NUMBER, offset, is_one, NULL);
}

/* The logarithm of an exposure of 0 would drop its row as missing. So the row stays, and the exposure itself
 * becomes a column of the sample, which the estimator checks. The offset of such a row overflows the mean, so
 * that --at cannot give a margin there either. */
static const expression *offset_of_exposure(stata_reader *line, const expression *exposure) {
    parser *in = line->in;
    model_terms *terms = line->draft->terms;
    const int others = terms->method_column_count++ + terms->varied_count;
    method_column *columns = kept_memory(in, (size_t)others + 1, sizeof *columns);
    columns[0] = (method_column){EXPOSURE_OPTION, exposure, false};
    for (int i = 0; i < others; i++)
        columns[i + 1] = terms->method_columns[i];
    terms->method_columns = columns;
    const int offset = exposure->spot.offset;
    expression *logarithm =
        new_operation(in, OP_OTHERWISE, offset, new_operation(in, OP_LOG, offset, exposure, NULL),
                      number_leaf(in, FLT_MAX, offset));
    logarithm->text = exposure->text;
    return logarithm;
}

static void set_offset(stata_reader *line, const stata_options *given) {
    enter_part(line, given->offset);
    const expression *value = parse_stata_value(line);
    line->draft->terms->offset = given->offset_is_exposure ? offset_of_exposure(line, value) : value;
}

/* The units of --panel; until the file's xtset is known, a stand-in. */
static term_list panels_as_effect(stata_reader *line) {
    parser *in = line->in;
    const expression *unit = line->draft->terms->panel_unit;
    if (!unit && !defer_panel(in))
        fail_at(in, -1,
                "xtreg needs its panels: give --panel ID, or an xtset in the batch or in a .dta file");
    return single_term(in, column_part(in, PART_EFFECT, unit ? unit : column_named(in, "panel", 0)));
}

static void cluster_by_panels(stata_reader *line, term_list panels) {
    model_draft *draft = line->draft;
    draft->terms->clusters = kept_terms(line->in, panels);
    draft->options.cluster = draft->terms->cluster_names[0] = product_name(line->in, panels.terms, "^");
    draft->options.vcov = FEREG_VCOV_CLUSTER;
}

/* Where noconstant only hides the constant, an effect of one level holds it. */
static term_list parse_effects(stata_reader *line, const stata_options *given) {
    parser *in = line->in;
    if (given->absorb.length > 0) {
        enter_part(line, given->absorb);
        return parse_groups(line);
    }
    if (given->drops_constant && has_trait(line, KEEPS_CONSTANT))
        return single_term(in, new_part(in, PART_EFFECT, "_cons", number_leaf(in, 1, 0)));
    return has_trait(line, ABSORBS_PANELS) ? panels_as_effect(line) : (term_list){0};
}

static void set_constant(stata_reader *line, const stata_options *given) {
    model_terms *terms = line->draft->terms;
    bool lacks_constant = terms->effect_count > 0;
    for (int i = 0; i < terms->effect_count; i++)
        lacks_constant &= !terms->effects[i].has_intercept;
    if (lacks_constant)
        ADD_NOTE(line->in, line->draft, FEREG_WARNING,
                 "absorb() holds only slopes, so the model has no constant; a##c.t would add the intercepts");
    terms->has_intercept = terms->effect_count == 0 && !given->drops_constant;
}

static void parse_terms(stata_reader *line, span variables, const stata_options *given) {
    parser *in = line->in;
    enter_part(line, variables);
    const term_list listed = parse_regressors(line);
    if (listed.count == 0 || listed.terms->count != 1 || listed.terms->parts[0]->kind != PART_VALUE)
        FAIL_AT(line, variables.at, "expected the outcome, which is one variable and no factor");
    set_outcome(line, listed.terms->parts[0]);
    const term_list effects = parse_effects(line, given);
    if (has_trait(line, ABSORBS_PANELS) && effects.count != 1)
        FAIL_AT(line, given->absorb.at, "expected one variable for the panels");
    if (has_trait(line, ABSORBS_PANELS) && line->draft->options.vcov == FEREG_VCOV_ROBUST)
        cluster_by_panels(line, effects);
    term_list all = {0};
    add_terms(in, &all, (term_list){listed.count - 1, listed.count - 1, listed.terms + 1});
    add_terms(in, &all, effects);
    if (given->offset.length > 0)
        set_offset(line, given);
    finish_terms(in, all, line->draft->terms);
    set_constant(line, given);
}

/* ---- The whole line ---- */

static void resume_line(parser *in, const char *text) {
    set_subject(in, "the Stata line", text);
    in->spelling = SPELLING_STATA;
    tokenize_between(in, 0, 0); /* the limits on terms point at the next token */
}

/* The command's options keep R's spelling. Some of them are the line's, and lags need theirs. */
static void parse_shared_options(parser *in, model_draft *draft) {
    const char *text = in->text;
    in->spelling = SPELLING_R;
    parse_options(in, &draft->options, draft->terms);
    resume_line(in, text);
}

void parse_stata_line(parser *in, const char *typed, model_draft *draft) {
    set_subject(in, "the Stata line", typed);
    resume_line(in, blanked(in));
    stata_reader line = {in, draft, .at = in->text, .end = in->text + strlen(in->text)};
    const span title = take_command(&line);
    if (title.length > 0)
        imply_option(&line, "title", kept_span(&line, title));
    const char *comma = find_outside(&line, ","), *end = line.end;
    line.end = comma;
    const clauses found = split_clauses(&line);
    enter_part(&line, span_between(comma + (comma < end), end));
    const stata_options given = parse_stata_options(&line);
    const span weights = found.weights.at ? take_weight_type(&line, found.weights) : found.weights;
    follow_command(&line, found.variables, &given);
    parse_shared_options(in, draft);
    if (weights.at) {
        enter_part(&line, weights);
        draft->terms->weights = parse_stata_value(&line);
    }
    if (found.condition.at)
        add_condition(&line, found.condition);
    parse_terms(&line, found.variables, &given);
    in->text = typed;
}
