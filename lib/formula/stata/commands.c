/* Stata's commands, each as one row: what its line may hold, and the conventions under which the shared
 * estimators give the numbers that it prints.
 *
 *   beginning = {prefix [":"]} command
 *   prefix    = "quietly" | "noisily" | "capture" | "xi" | "eststo" [name] ["," options]
 */
#include "base/numbers.h"
#include "base/text/unicode.h"
#include "formula/model.h"
#include "formula/stata/reader.h"

enum {
    REGRESS,
    AREG,
    XTREG,
    REGHDFE,
    IVREGHDFE,
    IVREGRESS,
    IVREG,
    IVREG2,
    POISSON,
    PPMLHDFE,
    LOGIT,
    LOGISTIC,
    PROBIT
};

#define BINARY_CONVENTIONS                                                                                   \
    .uses_observed_information = true, .omits_separating_terms = true, .null_model_has_offset = true

static const stata_command COMMANDS[] = {
    [REGRESS] = {"REGress", FEREG_GAUSSIAN, TAKES_ABSORB, {"regress", .count = COUNT_ALL_LEVELS}},
    [AREG] = {"AREG", FEREG_GAUSSIAN, TAKES_ABSORB, {"areg", COUNT_ALL_LEVELS, .reports_constant = true}},
    [XTREG] = {"XTREG",
               FEREG_GAUSSIAN,
               ABSORBS_PANELS,
               {"xtreg", COUNT_AS_XTREG, R2_WITHIN, .reports_constant = true, .needs_nesting = true}},
    [REGHDFE] = {"REGHDFE",
                 FEREG_GAUSSIAN,
                 TAKES_ABSORB | TAKES_INSTRUMENTS | TAKES_DKRAAY | DROPS_SINGLETONS | KEEPS_CONSTANT,
                 {"reghdfe", COUNT_AS_REGHDFE, .reports_constant = true}},
    [IVREGHDFE] = {"IVREGHDFE",
                   FEREG_GAUSSIAN,
                   TAKES_ABSORB | TAKES_INSTRUMENTS | DROPS_SINGLETONS,
                   {"ivreghdfe", COUNT_AS_IVREGHDFE, .r2 = R2_PARTIALLED}},
    [IVREGRESS] = {"IVREGRESS",
                   FEREG_GAUSSIAN,
                   TAKES_INSTRUMENTS,
                   {"ivregress", COUNT_ALL_LEVELS, .is_large_sample = true}},
    [IVREG] = {"IVREG", FEREG_GAUSSIAN, TAKES_INSTRUMENTS, {"ivreg", .count = COUNT_ALL_LEVELS}},
    [IVREG2] = {"IVREG2",
                FEREG_GAUSSIAN,
                TAKES_INSTRUMENTS,
                {"ivreg2", COUNT_ALL_LEVELS, .is_large_sample = true, .has_small_sample_f = true}},
    [POISSON] = {"POISSON", FEREG_POISSON, 0, {"poisson", .null_model_has_offset = true}},
    [PPMLHDFE] = {"PPMLHDFE",
                  FEREG_POISSON,
                  TAKES_ABSORB | DROPS_SINGLETONS | KEEPS_CONSTANT | IS_NEVER_IID,
                  {"ppmlhdfe", .reports_constant = true}},
    [LOGIT] = {"LOGIT", FEREG_LOGIT, 0, {"logit", BINARY_CONVENTIONS}},
    [LOGISTIC] = {"LOGISTIC", FEREG_LOGIT, SHOWS_RATIOS, {"logistic", BINARY_CONVENTIONS}},
    [PROBIT] = {"PROBit", FEREG_PROBIT, 0, {"probit", BINARY_CONVENTIONS}},
};

/* NULL if there is none. */
static const stata_command *command_called(span word) {
    for (size_t i = 0; i < COUNT_OF(COMMANDS); i++)
        if (abbreviates(word, COMMANDS[i].spelling))
            return &COMMANDS[i];
    return NULL;
}

/* These leave the model as it is. Gives the name under which eststo stores it, or else an empty text. */
static span take_prefixes(stata_reader *line) {
    for (span title = {0};;) {
        stata_reader ahead = *line;
        const span word = take_word(&ahead);
        if (abbreviates(word, "ESTSTO")) {
            title = take_word(&ahead);
            ahead.at = find_outside(&ahead, ":");
        } else if (!abbreviates(word, "QUIetly") && !abbreviates(word, "Noisily") &&
                   !abbreviates(word, "CAPture") && !abbreviates(word, "XI")) {
            return title;
        }
        accept_text(&ahead, ":");
        ahead.follows_xi |= abbreviates(word, "XI");
        *line = ahead;
    }
}

/* Stata's ~= is no formula's tilde. */
static bool has_tilde(const char *text) {
    while ((text = strchr(text, '~')) && text[1] == '=')
        text++;
    return text != NULL;
}

bool is_stata_line(const char *text) {
    stata_reader line = {.at = text, .end = text + strlen(text)};
    take_prefixes(&line);
    if (line.follows_xi && accept_text(&line, ","))
        return true;
    const span word = take_word(&line);
    if (word.length == 0 || (!command_called(word) && has_tilde(text)))
        return false;
    const bool ends_word = *line.at == ':' ? accept_text(&line, ":") : strspn(line.at, " \t\r\n") > 0;
    return ends_word && has_more(&line) && !(line.at[-1] == ':' && has_tilde(text)) &&
           (is_word_byte(*line.at) || strchr("$`", *line.at) || accept_text(&line, "//") ||
            accept_text(&line, "/*"));
}

span take_command(stata_reader *line) {
    const span title = take_prefixes(line);
    if (line->follows_xi && accept_text(line, ","))
        FAIL_AT(line, line->at,
                "the options of xi are not supported; without it, ibn.g keeps every level of g");
    const span word = take_word(line);
    line->command = command_called(word);
    if (!line->command)
        FAIL_AT(line, word.at,
                "%s is not among the commands that fereg reads: regress, areg, xtreg, reghdfe, ivregress, "
                "ivreg2, ivreghdfe, poisson, ppmlhdfe, logit and probit; and a formula would need a ~",
                excerpt_of(word).text);
    const span estimator = line->command == &COMMANDS[IVREGRESS] ? take_word(line) : span_of("2sls");
    if (!spans_equal(estimator, span_of("2sls")))
        FAIL_AT(line, estimator.at, "ivregress %s is not supported; only ivregress 2sls is",
                excerpt_of(estimator).text);
    return title;
}

const stata_command *command_that_fits(const stata_command *typed, bool has_effects, bool has_instruments) {
    if (typed == &COMMANDS[REGRESS] && has_effects)
        return &COMMANDS[AREG];
    if (typed == &COMMANDS[REGHDFE] && has_instruments)
        return &COMMANDS[has_effects ? IVREGHDFE : IVREG];
    return typed == &COMMANDS[IVREGHDFE] && !has_effects ? &COMMANDS[IVREG2] : typed;
}
