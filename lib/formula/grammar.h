/* What the files that turn tokens into a model's terms share. */
#ifndef FEREG_FORMULA_GRAMMAR_H
#define FEREG_FORMULA_GRAMMAR_H

#include "base/notes.h"
#include "formula/parser.h"
#include "formula/terms.h"

/* One model while a front end reads it. */
typedef struct {
    model_options options;
    model_terms *terms;
    note_list notes;
    const text_list *columns;          /* the file's; NULL until they are known */
    const struct table_header *header; /* likewise */
    bool needs_columns;
} model_draft;

#define ADD_NOTE(in, draft, severity, ...)                                                                   \
    checked_text((in), append_note(&(draft)->notes, (in)->memory, (severity), __VA_ARGS__) ? "" : NULL)

/* ---- patterns.c: columns in the file's order. Each fails if there is none. Until the columns are known,
 * each gives one stand-in, and asks for the model to be parsed again. ---- */

text_list columns_matching_regex(parser *in, model_draft *draft, const char *regex, int offset);
text_list columns_matching_glob(parser *in, model_draft *draft, const char *glob, int offset);
text_list columns_between(parser *in, model_draft *draft, const char *first, const char *last, int offset);

/* ---- term_algebra.c: sums of products ---- */

term_part *new_part(parser *in, part_kind kind, const char *name, const expression *value);
void set_key(term_part *part, const char *key);
term_part *column_part(parser *in, part_kind kind, const expression *column);

/* A part named as its expression was typed: from `first` to here, or from here on. */
term_part *typed_part(parser *in, part_kind kind, const token *first, const expression *value);
term_part *parse_part(parser *in, part_kind kind);

/* A term without parts is the intercept. */
term_list single_term(parser *in, const term_part *part);
void add_term(parser *in, term_list *list, const term *added);
void add_terms(parser *in, term_list *list, term_list added);
bool remove_term(term_list *list, const term *removed);

/* A repeated part counts once, except a value outside R's spelling, which is squared. */
term_list multiply_terms(parser *in, term_list left, term_list right);
term_list kept_terms(parser *in, term_list list);
bool has_effect(const term *product);
const char *product_name(parser *in, const term *product, const char *joint);

/* Sorts `all` into exogenous regressors and effects, once the outcome and the instruments are set. */
void finish_terms(parser *in, term_list all, model_terms *terms);

/* ---- shorthands.c ---- */

/* Tokenizes the formula, with x.[1:3], and f(y, 0:2) as an outcome, rewritten as what they list. */
void expand_ranges(parser *in);

/* Fails if the list of columns from `first` to before `end` is an operand of a product. */
void require_outside_product(parser *in, const token *first, const token *end);

/* The formulas that the tokenized one stands for. */
const char **expand_steps(parser *in, size_t *count);

/* ---- dummies.c ---- */

/* factor(), relevel(), i(), sunab(), callaway() or imputation(). NULL if none of them comes next. */
const term_part *parse_dummies(parser *in);

/* TRUE, T, FALSE or F. */
bool parse_truth(parser *in);

/* ---- The front ends: formula.c, options.c and stata/line.c ---- */

void parse_formula(parser *in, model_draft *draft);

/* Checks and copies the options, and parses their texts into `terms`. */
void parse_options(parser *in, model_options *options, model_terms *terms);

/* Takes the place of both. The text must last as long as the model. */
void parse_stata_line(parser *in, const char *typed, model_draft *draft);

/* ---- stata/names.c: a name_rewriter, whose state is the finished draft ---- */

const char *without_stata_names(parser *in, int first, void *draft);

#endif
