/* Stata's names of coefficients in --test and --combine:
 *
 *   name = "_b[" (term | "_cons" | printed name) "]" | term | "_cons"
 *   term = {operator "."} variable {"#" {operator "."} variable}
 *
 * Each is rewritten as the name that fereg prints, in backticks, so _b[1.g#c.x] becomes `g::1:x`. A formula's
 * columns may be called d.x or _cons, so beside one a bare name must have a level or a # to be Stata's. */
#include "base/text/number.h"
#include "formula/stata/reader.h"
#include "io/table.h"

static bool is_stata_model(const stata_reader *line) {
    return line->draft->terms->spelling == SPELLING_STATA;
}

static bool has_part_called(term_list terms, const char *name) {
    for (const term *each = terms.terms; each < terms.terms + terms.count; each++)
        for (int i = 0; i < each->count; i++)
            if (strcmp(each->parts[i]->name, name) == 0)
                return true;
    return false;
}

/* A factor's dummies are named by the file's value labels, but one that the line chose, as in 2.g, is not. */
static const char *name_of_dummy(stata_reader *line, const char *variable, const expression *level) {
    model_draft *draft = line->draft;
    const char *numbered = KEPT_TEXT(line->in, "%s::%s", variable, level->text);
    draft->needs_columns |= !draft->header;
    const char *label = draft->header ? table_value_label(draft->header, variable, level->number) : NULL;
    if (!label || has_part_called(draft->terms->exogenous, numbered) ||
        has_part_called(draft->terms->endogenous, numbered))
        return numbered;
    return KEPT_TEXT(line->in, "%s::%s", variable, label);
}

static const char *take_part(stata_reader *line) {
    stata_operators operators = {0};
    take_operators(line, &operators);
    const span word = take_word(line);
    if (word.length == 0)
        FAIL_AT(line, word.at, "expected a variable");
    const char *column = kept_span(line, word);
    const char *name =
        shifted_column(line, &operators, column, offset_of(line, word.at)).terms->parts[0]->name;
    return operators.levels.count > 0 ? name_of_dummy(line, name, *operators.levels.values) : name;
}

/* The end of the letters, digits, dots and # that begin at `at`. */
static const char *end_of_term(const char *at) {
    while (is_word_byte(*at) || *at == '.' || *at == '#')
        at++;
    return at;
}

/* 1.e5 is a number, and 1.e a level of e. */
static bool is_stata_term(const stata_reader *line, span text) {
    const char *dot = memchr(text.at, '.', text.length);
    if (!dot || dot == text.at || end_of_term(text.at) != text.at + text.length)
        return false;
    if (memchr(text.at, '#', text.length))
        return true;
    if (!is_digit(*text.at))
        return is_stata_model(line);
    const bool is_exponent = (dot[1] | 0x20) == 'e' && is_digit(dot[2 + (dot[2] == '+' || dot[2] == '-')]);
    return is_word_byte(dot[1]) && !is_digit(dot[1]) && !is_exponent;
}

/* NULL if the text is no name of Stata's. */
static const char *printed_name(stata_reader line, span text, bool is_bracketed) {
    if (spans_equal(text, span_of("_cons")) && (is_bracketed || is_stata_model(&line)))
        return "(Intercept)";
    if (!is_stata_term(&line, text))
        return is_bracketed ? kept_span(&line, text) : NULL;
    enter_part(&line, text);
    const char *name = take_part(&line);
    for (int parts = 1; parts < MAX_TERM_PARTS && accept_text(&line, "#"); parts++)
        name = KEPT_TEXT(line.in, "%s:%s", name, take_part(&line));
    expect_end(&line, "the end of the coefficient's name");
    return name;
}

/* Steps over one name, quotation or other byte. What follows a colon is part of a printed name. */
static const char *take_stata_name(stata_reader *line) {
    const char *first = line->at;
    if (strncmp(first, "_b[", 3) == 0) {
        line->at += 2;
        span inside = take_brackets(line);
        while (take_prefix(&inside, " ") || take_suffix(&inside, " "))
            continue;
        return printed_name(*line, inside, true);
    }
    const char *close = strchr("`\"", *first) ? strchr(first + 1, *first) : NULL;
    line->at = close ? close + 1 : end_of_term(first + (*first == ':'));
    line->at += line->at == first;
    return is_word_byte(*first) ? printed_name(*line, span_between(first, line->at), false) : NULL;
}

const char *without_stata_names(parser *in, int first, void *draft) {
    stata_reader line = {in, draft, .at = in->text + first, .end = in->text + strlen(in->text)};
    const char *rewritten = NULL, *copied = in->text;
    for (int count = 0; line.at < line.end;) {
        const char *start = line.at, *name = take_stata_name(&line);
        if (!name)
            continue;
        if (++count > MAX_NESTING)
            FAIL_AT(&line, start, "there are more than %d of Stata's names, which is the limit", MAX_NESTING);
        rewritten =
            KEPT_TEXT(in, "%s%.*s`%s`", rewritten ? rewritten : "", (int)(start - copied), copied, name);
        copied = line.at;
    }
    return rewritten ? KEPT_TEXT(in, "%s%s", rewritten, copied) : NULL;
}
