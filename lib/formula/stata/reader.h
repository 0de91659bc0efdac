/* What the files of the Stata front end share. Spaces matter in a list of variables, so it is read byte by
 * byte; only expressions are cut into tokens. */
#ifndef FEREG_FORMULA_STATA_READER_H
#define FEREG_FORMULA_STATA_READER_H

#include "base/text/buffer.h"
#include "formula/grammar.h"

/* The traits of a command. */
enum {
    TAKES_ABSORB = 1 << 0,
    TAKES_INSTRUMENTS = 1 << 1,
    TAKES_DKRAAY = 1 << 2,
    ABSORBS_PANELS = 1 << 3, /* with the option fe; its robust errors are clustered by them */
    DROPS_SINGLETONS = 1 << 4,
    KEEPS_CONSTANT = 1 << 5, /* noconstant only hides it */
    IS_NEVER_IID = 1 << 6,
    SHOWS_RATIOS = 1 << 7,
};

typedef struct {
    const char *spelling; /* its capitals are the shortest abbreviation */
    fereg_family family;
    unsigned traits;
    command_conventions conventions;
} stata_command;

typedef struct {
    parser *in;
    model_draft *draft;
    const stata_command *command;
    const char *at, *end;         /* what is left of the part being read, within in->text */
    struct known_factor *factors; /* the variables that have made dummies so far */
    bool follows_xi;              /* whose interactions are written i.a*b */
} stata_reader;

static inline bool has_trait(const stata_reader *line, unsigned trait) {
    return (line->command->traits & trait) != 0;
}

/* ---- reader.c ---- */

int offset_of(const stata_reader *line, const char *at);
#define FAIL_AT(line, at, ...) fail_at((line)->in, offset_of((line), (at)), __VA_ARGS__)

/* These three skip spaces first. */
bool has_more(stata_reader *line);
bool accept_text(stata_reader *line, const char *text);
span take_word(stata_reader *line); /* empty if there is none */

/* A terminated copy, which lasts as long as the models. */
const char *kept_span(const stata_reader *line, span text);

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

/* ---- commands.c ---- */

/* Takes the command with its prefixes, and gives the name that eststo has for the model, if any. */
span take_command(stata_reader *line);

/* Some commands hand a model to another: regress with absorb() is areg, and ivreghdfe without it ivreg2. */
const stata_command *command_that_fits(const stata_command *typed, bool has_effects, bool has_instruments);

/* ---- operators.c: one variable and its operators ---- */

typedef enum { UNMARKED, CONTINUOUS, CATEGORICAL } variable_mark;

enum { MAX_SHIFTS = 4 };

typedef struct {
    char letter;   /* L, F, D or S */
    value_list by; /* each gives a term */
} time_shift;

/* What stands before a variable, or before the brackets around it: ib3., c., L(0/2). */
typedef struct {
    variable_mark mark;
    bool names_base; /* as one of the next three */
    const expression *base;
    base_rule base_rule;
    bool has_no_base;
    value_list levels; /* of 1.g or i(2/4).g, which are dummies of those levels alone */
    int shift_count;
    time_shift shifts[MAX_SHIFTS];
} stata_operators;

/* Adds the operators that stand here, if any. */
void take_operators(stata_reader *line, stata_operators *known);

/* Sets the base from what fvset stores, or from what stands in ib(). False if the text is neither. */
bool read_base(parser *in, span text, int offset, stata_operators *known);

/* A name that abbreviates one column alone stands for it. */
const char *full_name(stata_reader *line, const char *name, int offset);

/* The column under the time operators, once for each lag: parts of the kind PART_VALUE. */
term_list shifted_column(stata_reader *line, const stata_operators *operators, const char *name, int offset);

/* ---- varlist.c: lists ---- */

/* To the end of the part. An (e = z) among them goes to the draft's terms. A factor for which the line names
 * no base has that of the file's fvset. */
term_list parse_regressors(stata_reader *line);

/* The contents of absorb() or cluster(): a term for each intercept and slope. A name for saving an effect, as
 * in absorb(A=a), is passed over. */
term_list parse_groups(stata_reader *line);

/* ---- expression.c ---- */

/* The rest of the part, with Stata's rules for missing values. A condition is true where it is missing. */
const expression *parse_stata_value(stata_reader *line);
const expression *parse_stata_condition(stata_reader *line);

/* ---- options.c: what follows the comma ---- */

typedef struct {
    span absorb, offset; /* empty if absent; xtreg's i() is its absorb() */
    bool offset_is_exposure, drops_constant, is_small_sample, is_within, has_dkraay;
} stata_options;

/* Sets the draft's options, and gives those that are terms. */
stata_options parse_stata_options(stata_reader *line);

/* Sets one of the options that are read by name, unless the user has. A flag's text is empty. */
void imply_option(stata_reader *line, const char *name, const char *text);

#endif
