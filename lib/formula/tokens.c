/* Cuts a text into tokens, and reports a fault with an excerpt that points at it.
 *
 *   number = digits ["." [digits]] [exponent] ["L"], or the same from its "."
 *   name   = any other run of letters, digits, "_", "." and characters beyond ASCII
 *          | any text in `backticks`
 *   text   = anything in single or double quotes, without escapes
 *   symbol = "==" | "!=" | "~=" | "<=" | ">=" | "&&" | "||" | "**" | "%%" | "%/%" | "%in%"
 *          | any other character
 *
 * A list of tokens ends with a TOKEN_END, so a reader may always look at the one after any other. */
#include "base/error.h"
#include "base/numbers.h"
#include "base/text/number.h"
#include "formula/parser.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static bool continues_character(char byte) {
    return ((unsigned char)byte & 0xc0) == 0x80;
}

void point_at(fereg_error *error, text_spot spot) {
    enum { BEFORE = 60, SHOWN = 100 };
    int first = (int)larger(spot.offset - BEFORE, 0), end = first + (int)strnlen(spot.text + first, SHOWN);
    while (first < spot.offset && continues_character(spot.text[first]))
        first++;
    while (end > spot.offset && continues_character(spot.text[end]))
        end--;
    const char *lead = first > 0 ? "..." : "";
    snprintf(error->excerpt, sizeof error->excerpt, "%s%.*s%s", lead, end - first, spot.text + first,
             spot.text[end] ? "..." : "");
    for (char *at = error->excerpt; *at; at++)
        if ((unsigned char)*at < ' ')
            *at = ' ';
    error->caret = (int)strlen(lead) + spot.offset - first;
}

void fail_at(parser *in, int offset, const char *format, ...) {
    char fault[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fault, sizeof fault, format, arguments);
    va_end(arguments);
    if (offset < 0) {
        describe_error(in->error, FEREG_BAD_USAGE, "%s", fault);
    } else {
        describe_error(in->error, FEREG_BAD_USAGE, "in %s: %s", in->subject, fault);
        point_at(in->error, (text_spot){in->text, offset});
    }
    longjmp(in->escape, 1);
}

void fail_expecting(parser *in, const char *wanted) {
    const token *found = in->next;
    if (found->kind == TOKEN_END)
        fail_at(in, found->offset, "expected %s, but it ends here", wanted);
    fail_at(in, found->offset, "expected %s, not '%.*s'", wanted, (int)smaller(found->length, 60),
            in->text + found->offset);
}

static void *checked(parser *in, void *memory) {
    if (memory)
        return memory;
    describe_error(in->error, FEREG_NO_MEMORY, "out of memory");
    longjmp(in->escape, 1);
}

void *kept_memory(parser *in, size_t count, size_t size) {
    return checked(in, region_alloc(in->memory, count, size));
}

void *scratch_memory(parser *in, size_t count, size_t size) {
    return checked(in, region_alloc(&in->scratch, count, size));
}

const char *checked_text(parser *in, const char *text) {
    return checked(in, (void *)text);
}

void set_subject(parser *in, const char *subject, const char *text) {
    in->subject = subject;
    in->text = text;
    if (strnlen(text, MAX_FORMULA_BYTES + 1) > MAX_FORMULA_BYTES)
        fail_at(in, -1, "%s is longer than %d bytes, which is the limit", subject, MAX_FORMULA_BYTES);
}

/* ---- Tokens ---- */

/* A formula copied from a web page may hold no-break spaces. */
static int space_length(const char *at) {
    return strncmp(at, "\u00a0", 2) == 0 ? 2 : *at && (unsigned char)*at <= ' ';
}

static bool is_name_byte(const char *at) {
    const int letter = *at | 0x20;
    return (letter >= 'a' && letter <= 'z') || is_digit(*at) || *at == '_' || *at == '.' ||
           ((unsigned char)*at >= 0x80 && !space_length(at));
}

static const char *skip_digits(const char *at) {
    while (is_digit(*at))
        at++;
    return at;
}

/* Gives `at` itself unless a number stands there: 2nd and 1.5.2 are names. */
static const char *number_end(const char *at) {
    if (!is_digit(at[*at == '.']))
        return at;
    const char *end = skip_digits(at);
    end = *end == '.' ? skip_digits(end + 1) : end;
    if (*end == 'e' || *end == 'E') {
        const char *digits = end + 1 + (end[1] == '+' || end[1] == '-');
        end = is_digit(*digits) ? skip_digits(digits) : end;
    }
    end += *end == 'L'; /* R's integers */
    return is_name_byte(end) ? at : end;
}

static const char *symbol_end(const char *at) {
    static const char *const LONG[] = {"==", "!=", "~=", "<=", ">=", "&&", "||", "**", "%%", "%/%", "%in%"};
    for (size_t i = 0; i < COUNT_OF(LONG); i++)
        if (strncmp(at, LONG[i], strlen(LONG[i])) == 0)
            return at + strlen(LONG[i]);
    return at + 1;
}

static const char *usual_symbol(const parser *in, const char *symbol) {
    if (in->spelling == SPELLING_STATA && *symbol == '~')
        return symbol[1] ? "!=" : "!";
    return strcmp(symbol, "**") == 0 ? "^" : symbol;
}

static token read_token(parser *in, const char *at) {
    token found = {.kind = TOKEN_SYMBOL, .offset = (int)(at - in->text)};
    const char *end = number_end(at);
    if (end > at) {
        found.kind = TOKEN_NUMBER;
    } else if (is_name_byte(at)) {
        found.kind = TOKEN_NAME;
        while (is_name_byte(end))
            end++;
    } else if (strchr("`\"'", *at)) {
        found.kind = *at == '`' ? TOKEN_QUOTED_NAME : TOKEN_TEXT;
        end = strchr(at + 1, *at);
        if (!end)
            fail_at(in, found.offset, "this quote is not closed");
        end++;
    } else {
        end = symbol_end(at);
    }
    found.length = (int)(end - at);
    const int quotes = found.kind == TOKEN_QUOTED_NAME || found.kind == TOKEN_TEXT;
    const size_t length = (size_t)(found.length - 2 * quotes);
    found.text = memcpy(scratch_memory(in, length + 1, 1), at + quotes, length);
    if (found.kind == TOKEN_SYMBOL)
        found.text = usual_symbol(in, found.text);
    return found;
}

void tokenize(parser *in) {
    tokenize_between(in, 0, (int)strlen(in->text));
}

void tokenize_between(parser *in, int first, int end) {
    assert(first <= end);
    token *out = scratch_memory(in, (size_t)(end - first) + 1, sizeof *out);
    const char *at = in->text + first;
    for (in->next = out; at < in->text + end;) {
        if (space_length(at)) {
            at += space_length(at);
        } else {
            *out = read_token(in, at);
            at += out++->length;
        }
    }
    *out = (token){TOKEN_END, (int)(at - in->text), 0, ""};
}

bool is_symbol(const token *at, const char *symbol) {
    return at->kind == TOKEN_SYMBOL && strcmp(at->text, symbol) == 0;
}

bool is_call(const token *at, const char *function) {
    return at->kind == TOKEN_NAME && strcmp(at->text, function) == 0 && is_symbol(at + 1, "(");
}

bool accept_symbol(parser *in, const char *symbol) {
    const bool found = is_symbol(in->next, symbol);
    in->next += found;
    return found;
}

bool is_bare_name(const token *at, const char *word) {
    return at->kind == TOKEN_NAME && strcmp(at->text, word) == 0;
}

bool accept_call(parser *in, const char *function) {
    const bool found = is_call(in->next, function);
    in->next += found ? 2 : 0;
    return found;
}

bool accept_keyword(parser *in, const char *keyword) {
    const bool found = is_bare_name(in->next, keyword) && is_symbol(in->next + 1, "=");
    in->next += found ? 2 : 0;
    return found;
}

bool is_factor_call(const token *at) {
    return is_call(at, "factor") || is_call(at, "as.factor");
}

bool accept_factor(parser *in) {
    return is_factor_call(in->next) && accept_call(in, in->next->text);
}

bool is_shift_call(const token *at) {
    return is_call(at, "l") || is_call(at, "f") || is_call(at, "d");
}

bool is_product_sign(const token *at) {
    return at->kind == TOKEN_SYMBOL && strchr(":&*/", *at->text);
}

void expect_symbol(parser *in, const char *symbol) {
    char wanted[8];
    snprintf(wanted, sizeof wanted, "'%s'", symbol);
    if (!accept_symbol(in, symbol))
        fail_expecting(in, wanted);
}

void expect_no_more(parser *in, const char *wanted) {
    if (in->next->kind != TOKEN_END)
        fail_expecting(in, wanted);
}

const token *find_at_top(const token *at, const char *symbols) {
    for (int depth = 0; at->kind != TOKEN_END; at++) {
        if (at->kind != TOKEN_SYMBOL || at->length != 1)
            continue;
        depth += (*at->text == '(' || *at->text == '[') - (*at->text == ')' || *at->text == ']');
        if (depth < 0 || (depth == 0 && strchr(symbols, *at->text)))
            break;
    }
    return at;
}

bool needs_backticks(const char *name) {
    const char *end = name;
    while (is_name_byte(end))
        end++;
    return *end || number_end(name) == end;
}

static const char *text_between(parser *in, const token *first, const token *end, bool keeps_backticks) {
    char *text = kept_memory(in, (size_t)(end->offset - first->offset) + 1, 1), *out = text;
    for (const token *at = first; at < end; at++)
        out = at->kind == TOKEN_QUOTED_NAME && !(keeps_backticks && needs_backticks(at->text))
                  ? stpcpy(out, at->text)
                  : mempcpy(out, in->text + at->offset, (size_t)at->length);
    return text;
}

const char *name_between(parser *in, const token *first, const token *end) {
    return text_between(in, first, end, false);
}

const char *key_between(parser *in, const token *first, const token *end) {
    return text_between(in, first, end, true);
}

void enter_nesting(parser *in) {
    if (++in->nesting > MAX_NESTING)
        fail_at(in, in->next->offset, "this is nested more than %d deep, which is the limit", MAX_NESTING);
}
