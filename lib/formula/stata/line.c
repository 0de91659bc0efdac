/* A Stata line as a whole:
 *
 *   line   = {prefix [":"]} command list ["if" expression] ["[" type "=" expression "]"] ["," options]
 *   prefix = "quietly" | "noisily" | "capture" | "eststo" [name]
 *
 * It is read into the same terms and options as a formula. The list is read in varlist.c, the expressions in
 * expression.c and the options in options.c. The options are taken first, since the terms depend on them. */
#include "base/numbers.h"
#include "formula/stata/reader.h"

static const char *const COMMANDS[] = {
    [REGHDFE] = "reghdfe", [IVREGHDFE] = "ivreghdfe", [PPMLHDFE] = "ppmlhdfe"};

/* ---- The command ---- */

static bool take_command(stata_reader *line) {
    const span word = take_word(line);
    for (size_t i = 0; i < COUNT_OF(COMMANDS); i++) {
        if (spans_equal(word, span_of(COMMANDS[i]))) {
            line->command = (stata_command)i;
            return true;
        }
    }
    return false;
}

/* One of those that leave the model as it is: "quietly", "eststo m1:". */
static bool take_harmless_prefix(stata_reader *line) {
    stata_reader ahead = *line;
    const span word = take_word(&ahead);
    if (abbreviates(word, "ESTSTO"))
        ahead.at = find_outside(&ahead, ":");
    else if (!abbreviates(word, "QUIetly") && !abbreviates(word, "NOIsily") && !abbreviates(word, "CAPture"))
        return false;
    accept_text(&ahead, ":");
    *line = ahead;
    return true;
}

static bool take_beginning(stata_reader *line) {
    while (take_harmless_prefix(line))
        continue;
    return take_command(line);
}

bool is_stata_line(const char *text) {
    text += strspn(text, " \t\r\n");
    stata_reader line = {.at = text, .end = text + strlen(text)};
    if (!take_beginning(&line))
        return false;
    const char *next = line.at + strspn(line.at, " \t\r\n");
    return next > line.at &&
           (is_word_byte(*next) || (*next && strchr("$`", *next)) || strncmp(next, "//", 2) == 0);
}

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
    return KEPT_TEXT(line->in, "%.*s", (int)text.length, text.at);
}

/* Sets the options, and gives the weights' expression as text. */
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
    if (found == COUNT_OF(TYPES) || !accept_text(line, "="))
        FAIL_AT(line, type.at, "expected weights as [aw=...], [fw=...] or [pw=...], not [%.*s",
                (int)smaller((int64_t)type.length, 60), type.at);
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

/* ---- The model ---- */

static void set_family(stata_reader *line) {
    model_options *options = &line->draft->options;
    const fereg_family family = line->command == PPMLHDFE ? FEREG_POISSON : FEREG_GAUSSIAN;
    if (options->family != FEREG_GAUSSIAN && options->family != family)
        fail_at(line->in, -1, "%s does not fit the model of this --family", COMMANDS[line->command]);
    options->family = family;
}

/* Without effects, ivreghdfe is ivreg2, which applies no small-sample factor unless it is asked to. */
static void set_degrees_of_freedom(stata_reader *line, const stata_options *given) {
    model_options *options = &line->draft->options;
    const bool is_large_sample =
        line->command == IVREGHDFE && given->absorb.length == 0 && !given->is_small_sample;
    if (options->dof == DOF_DEFAULT)
        options->dof = is_large_sample ? DOF_NONE : DOF_REGHDFE;
}

static void set_offset(stata_reader *line, const stata_options *given) {
    enter_part(line, given->offset);
    const expression *value = parse_stata_value(line);
    line->draft->terms->offset =
        given->offset_is_exposure ? new_operation(line->in, OP_LOG, value->spot.offset, value, NULL) : value;
}

/* Without effects, ivreghdfe is ivreg2. The others only hide the constant under noconstant. */
static void set_constant(stata_reader *line, const stata_options *given) {
    const bool has_effects = given->absorb.length > 0;
    if (given->drops_constant && !has_effects && line->command != IVREGHDFE)
        fail_at(line->in, -1, "noconstant needs absorb(); for a model through the origin, write y ~ 0 + x");
    if (given->drops_constant && has_effects)
        ADD_NOTE(line->in, line->draft, FEREG_NOTE,
                 "noconstant is ignored: with absorb(), none is reported anyway");
    model_terms *terms = line->draft->terms;
    bool lacks_constant = has_effects;
    for (int i = 0; i < terms->effect_count; i++)
        lacks_constant &= !terms->effects[i].has_intercept;
    if (lacks_constant)
        ADD_NOTE(line->in, line->draft, FEREG_WARNING,
                 "absorb() holds only slopes, so the model has no constant; a##c.t would add the intercepts");
    terms->has_intercept = !has_effects && !given->drops_constant;
}

static void parse_terms(stata_reader *line, span variables, const stata_options *given) {
    parser *in = line->in;
    model_terms *terms = line->draft->terms;
    enter_part(line, variables);
    const term_list listed = parse_regressors(line);
    if (listed.count == 0 || listed.terms->count != 1 || listed.terms->parts[0]->kind != PART_VALUE)
        FAIL_AT(line, variables.at, "expected the outcome, which is one variable and no factor");
    terms->outcome = *listed.terms->parts[0];
    term_list all = {0};
    add_terms(in, &all, (term_list){listed.count - 1, listed.count - 1, listed.terms + 1});
    if (given->absorb.length > 0) {
        enter_part(line, given->absorb);
        add_terms(in, &all, parse_groups(line));
    }
    if (given->offset.length > 0)
        set_offset(line, given);
    finish_terms(in, all, terms);
    set_constant(line, given);
}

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
    if (!take_beginning(&line))
        FAIL_AT(&line, line.at, "expected reghdfe, ivreghdfe or ppmlhdfe");
    const char *comma = find_outside(&line, ","), *end = line.end;
    line.end = comma;
    const clauses found = split_clauses(&line);
    enter_part(&line, span_between(comma + (comma < end), end));
    const stata_options given = parse_stata_options(&line);
    const span weights = found.weights.at ? take_weight_type(&line, found.weights) : found.weights;
    set_family(&line);
    set_degrees_of_freedom(&line, &given);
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
