/* What the files of the parser share. A fault leaves by longjmp; all memory is in a region. */
#ifndef FEREG_FORMULA_PARSER_H
#define FEREG_FORMULA_PARSER_H

#include "base/region.h"
#include "formula/expression.h"

#include <setjmp.h>

/* The manual states these. */
enum {
    MAX_FORMULA_BYTES = 100000,
    MAX_NESTING = 200,
    MAX_EXPRESSION_SIZE = 10000,
    MAX_LISTED_VALUES = 1000000,
    MAX_FORMULA_TERMS = 5000,
    MAX_LAG = 10000,
    MAX_MODELS_PER_FORMULA = 10000,
    MAX_EXPANDED_BYTES = 4 << 20
};

typedef enum { TOKEN_END, TOKEN_NAME, TOKEN_QUOTED_NAME, TOKEN_NUMBER, TOKEN_TEXT, TOKEN_SYMBOL } token_kind;

typedef struct {
    token_kind kind;
    int offset, length; /* as typed */
    const char *text;   /* without quotes */
} token;

typedef struct parser {
    region **memory; /* for the models */
    region *scratch; /* freed after parsing */
    fereg_error *error;
    jmp_buf escape;

    const char *subject; /* "the formula", "--if" */
    const char *text;
    const token *next;
    int nesting, listed_values;
    bool has_panel;    /* with a time */
    bool awaits_panel; /* none is given, but the file's header, which is not yet known, may name one */
    bool needs_panel;  /* and the model has been parsed as if it did */
    formula_spelling spelling;
    /* If set, it has the first try at each operand of an expression, and gives NULL to pass. */
    const expression *(*parse_own_operand)(struct parser *in);
    const void *front_end; /* for its use */
} parser;

/* For a model that needs a panel and lacks it: whether to go on, until the header settles that. */
static inline bool defer_panel(parser *in) {
    return in->needs_panel = in->awaits_panel;
}

/* ---- tokens.c ---- */

_Noreturn void fail_at(parser *in, int offset, const char *format, ...) __attribute__((format(printf, 3, 4)));
_Noreturn void fail_expecting(parser *in, const char *wanted);

/* These three fail when memory runs out. */
void *kept_memory(parser *in, size_t count, size_t size);
void *scratch_memory(parser *in, size_t count, size_t size);
const char *checked_text(parser *in, const char *text);
#define KEPT_TEXT(in, ...) checked_text((in), region_printf((in)->memory, __VA_ARGS__))

/* Makes `text`, which must last as long as the models, the one being parsed. */
void set_subject(parser *in, const char *subject, const char *text);
void tokenize(parser *in);
void tokenize_between(parser *in, int first, int end);

bool is_symbol(const token *at, const char *symbol);
bool is_call(const token *at, const char *function);
bool is_bare_name(const token *at, const char *word);
bool is_factor_call(const token *at);  /* of factor() or as.factor() */
bool is_shift_call(const token *at);   /* of l(), f() or d() */
bool is_product_sign(const token *at); /* one of : & * / */

/* Each of these steps over what it finds: a symbol, "function(", "factor(" or "keyword =". */
bool accept_symbol(parser *in, const char *symbol);
bool accept_call(parser *in, const char *function);
bool accept_factor(parser *in);
bool accept_keyword(parser *in, const char *keyword);
void expect_symbol(parser *in, const char *symbol);

/* Fails, with what was `wanted` instead, if any token is left. */
void expect_no_more(parser *in, const char *wanted);

/* The first token from `at` on that is one of `symbols`, one letter each, outside any brackets that open on
 * the way; or else the bracket that closes, or the end. */
const token *find_at_top(const token *at, const char *symbols);

/* The tokens from `first` to before `end`, without spaces. A name has no backticks either. A key keeps those
 * that are needed, so that the column `log(a)` is not taken for the logarithm. */
const char *name_between(parser *in, const token *first, const token *end);
const char *key_between(parser *in, const token *first, const token *end);
bool needs_backticks(const char *name);

void enter_nesting(parser *in);

/* ---- expressions/tree.c ---- */

expression *clone_expression(parser *in, const expression *original);
const expression *column_named(parser *in, const char *name, int offset);
const expression *number_leaf(parser *in, double number, int offset);

/* `right` is NULL for a unary operation. */
expression *new_operation(parser *in, operation op, int offset, const expression *left,
                          const expression *right);

/* l, f or d of `value`, where `function` is the token that names it. */
const expression *shifted(parser *in, const token *function, const expression *value, int periods);

/* ---- expressions/grammar.c ---- */

/* A number with its sign, Inf, NA, TRUE, FALSE or a text. */
const expression *parse_literal(parser *in);

/* A literal, a range such as -4:-1, or c() of those. */
value_list parse_values(parser *in);
void add_value(parser *in, value_list *list, const expression *value);

/* After "l(x,": the optional name of the argument, and a whole number. */
void skip_lag_name(parser *in);
int parse_lag(parser *in);

const expression *parse_expression(parser *in);

/* A name, a number, a call or brackets, perhaps raised to a power. */
const expression *parse_power(parser *in);

/* Without any power that follows. */
const expression *parse_call_alone(parser *in);

#endif
