/* What the files of the Stata front end share. Spaces matter in a list of variables, so it is read byte by
 * byte; only expressions are cut into tokens. */
#ifndef FEREG_FORMULA_STATA_READER_H
#define FEREG_FORMULA_STATA_READER_H

#include "base/text/buffer.h"
#include "formula/grammar.h"

typedef enum { REGHDFE, IVREGHDFE, PPMLHDFE } stata_command;

typedef struct {
    parser *in;
    model_draft *draft;
    stata_command command;
    const char *at, *end;         /* what is left of the part being read, within in->text */
    struct known_factor *factors; /* the variables that have made dummies so far */
} stata_reader;

/* ---- reader.c ---- */

int offset_of(const stata_reader *line, const char *at);
#define FAIL_AT(line, at, ...) fail_at((line)->in, offset_of((line), (at)), __VA_ARGS__)

/* These three skip spaces first. */
bool has_more(stata_reader *line);
bool accept_text(stata_reader *line, const char *text);
span take_word(stata_reader *line); /* empty if there is none */

void expect_end(stata_reader *line, const char *wanted);
bool is_word_byte(char byte);

/* Whether `word` begins `name` and has at least its capitals, as Stata's manuals write it: "CLuster". */
bool abbreviates(span word, const char *name);

/* The first of `bytes` outside brackets and quotes, or else the end. */
const char *find_outside(const stata_reader *line, const char *bytes);

/* Steps over the brackets that open here, and gives what they hold. */
span take_brackets(stata_reader *line);

/* Makes `part` the text that is left, and gives what was left before. */
span enter_part(stata_reader *line, span part);

/* ---- varlist.c: one variable and its operators ---- */

typedef enum { UNMARKED, CONTINUOUS, CATEGORICAL } variable_mark;

enum { MAX_SHIFTS = 4 };

typedef struct {
    char letter;   /* L, F, D or S */
    value_list by; /* each gives a term */
} time_shift;

/* What stands before a variable, or before the brackets around it: ib3., c., L(0/2). */
typedef struct {
    variable_mark mark;
    const expression *base;
    bool has_no_base;
    value_list levels; /* of 1.g or i(2/4).g, which are dummies of those levels alone */
    int shift_count;
    time_shift shifts[MAX_SHIFTS];
} stata_operators;

/* Adds the operators that stand here, if any. */
void take_operators(stata_reader *line, stata_operators *known);

/* A name that abbreviates one column alone stands for it. */
const char *full_name(stata_reader *line, const char *name, int offset);

/* The column under the time operators, once for each lag: parts of the kind PART_VALUE. */
term_list shifted_column(stata_reader *line, const stata_operators *operators, const char *name, int offset);

/* ---- varlist.c: lists ---- */

/* To the end of the part. An (e = z) among them goes to the draft's terms. */
term_list parse_regressors(stata_reader *line);

/* The contents of absorb() or cluster(): a term for each intercept and slope. */
term_list parse_groups(stata_reader *line);

/* ---- expression.c ---- */

/* The rest of the part, with Stata's rules for missing values. A condition is true where it is missing. */
const expression *parse_stata_value(stata_reader *line);
const expression *parse_stata_condition(stata_reader *line);

/* ---- options.c: what follows the comma ---- */

typedef struct {
    span absorb, offset; /* empty if absent */
    bool offset_is_exposure, drops_constant, is_small_sample;
} stata_options;

/* Sets the draft's options, and gives those that are terms. */
stata_options parse_stata_options(stata_reader *line);

#endif
