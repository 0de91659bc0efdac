#include "latex_text.h"

#include "../text.h"
#include "base/numbers.h"
#include "base/text/number.h"
#include "base/text/unicode.h"

#include <math.h>

static bool is_among(uint32_t character, const char *marks) {
    return character > 0 && character < 0x80 && strchr(marks, (int)character);
}

/* pdfLaTeX stops at a Greek letter in text. */
static bool escape_greek(FILE *out, uint32_t character) {
    static const char *const CAPITALS[] = {
        "A",       "B",        "\\Gamma",   "\\Delta", "E",    "Z",     "H",      "\\Theta", "I",
        "K",       "\\Lambda", "M",         "N",       "\\Xi", "O",     "\\Pi",   "P",       "",
        "\\Sigma", "T",        "\\Upsilon", "\\Phi",   "X",    "\\Psi", "\\Omega"};
    static const char *const SMALL[] = {"\\alpha",   "\\beta", "\\gamma",    "\\delta", "\\varepsilon",
                                        "\\zeta",    "\\eta",  "\\theta",    "\\iota",  "\\kappa",
                                        "\\lambda",  "\\mu",   "\\nu",       "\\xi",    "o",
                                        "\\pi",      "\\rho",  "\\varsigma", "\\sigma", "\\tau",
                                        "\\upsilon", "\\phi",  "\\chi",      "\\psi",   "\\omega"};
    enum { CAPITAL_ALPHA = 0x391, SMALL_ALPHA = 0x3b1 };
    const char *letter = character - CAPITAL_ALPHA < COUNT_OF(CAPITALS) ? CAPITALS[character - CAPITAL_ALPHA]
                         : character - SMALL_ALPHA < COUNT_OF(SMALL)    ? SMALL[character - SMALL_ALPHA]
                                                                        : NULL;
    return letter && fprintf(out, "${%s}$", letter) != 0;
}

/* Braces keep [ and * from a preceding \\, and dashes and quotes from joining up. */
static bool escape_latex(FILE *out, uint32_t character) {
    static const struct {
        uint32_t character;
        const char *command;
    } COMMANDS[] = {{'\\', "\\textbackslash{}"},
                    {'~', "\\textasciitilde{}"},
                    {'^', "\\textasciicircum{}"},
                    {'|', "\\textbar{}"},
                    {'<', "\\textless{}"},
                    {'>', "\\textgreater{}"},
                    {'"', "\\texttt{\"}"},
                    {'`', "\\textasciigrave{}"},
                    {'-', "-{}"},
                    {'[', "{[}"},
                    {'*', "{*}"},
                    {0xb2, "$^2$"},
                    {0xd7, "$\\times$"},
                    {0x2206, "$\\Delta$"},
                    {MINUS_SIGN, "$-$"},
                    {0x221e, "$\\infty$"},
                    {0x2248, "$\\approx$"},
                    {0x2260, "$\\neq$"},
                    {0x2264, "$\\leq$"},
                    {0x2265, "$\\geq$"}};
    for (size_t i = 0; i < COUNT_OF(COMMANDS); i++)
        if (character == COMMANDS[i].character)
            return fputs(COMMANDS[i].command, out) != EOF;
    if (character - 0x2080 < 10)
        return fprintf(out, "$_%u$", character - 0x2080) != 0;
    return is_among(character, "_%&#${}") ? fprintf(out, "\\%c", (int)character) != 0
                                          : escape_greek(out, character);
}

static double letter_width(uint32_t character) {
    return is_among(character, " ijlf.,:;!'[]|")                ? 0.34
           : is_among(character, "rstI()_-")                    ? 0.41
           : is_among(character, "mwMW%@#") || character > 0xff ? 1.03
           : is_among(character, "+=<>&") || (character >= 'A' && character <= 'Z') || character > 0x7f
               ? 0.8
               : 0.56;
}

double latex_width(span text) {
    double width = 0;
    while (text.length > 0)
        width += letter_width(take_character(&text));
    return width;
}

double longest_latex_word(const char *text) {
    double longest = 0;
    for (size_t length; *text; text += length + strspn(text + length, " ")) {
        length = strcspn(text, " ");
        longest = fmax(longest, latex_width((span){text, length}));
    }
    return longest;
}

static void put_word(FILE *out, span word, double room) {
    const bool is_long = latex_width(word) > room;
    double unbroken = letter_width('-');
    for (uint32_t previous = ' '; word.length > 0;) {
        const uint32_t character = take_character(&word);
        if (is_long && unbroken + letter_width(character) > room) {
            fputs("\\-", out);
            unbroken = letter_width('-');
        }
        const bool is_minus = character == '-' && is_among(previous, " ([=") && word.length > 0 &&
                              (is_digit(*word.at) || strncmp(word.at, "∞", strlen("∞")) == 0);
        put_character(out, is_minus ? MINUS_SIGN : character, escape_latex);
        unbroken += letter_width(is_minus ? '+' : character);
        if (is_long && !is_minus && previous != ' ' && is_among(character, "_(,:/+-*^=") && word.length > 0) {
            fputs("\\allowbreak{}", out);
            unbroken = letter_width('-');
        }
        previous = character;
    }
}

void put_latex_text(FILE *out, const char *text, double room) {
    while (*text) {
        const span word = {text, strcspn(text, " ")};
        put_word(out, word, room);
        text += word.length;
        if (*text)
            fputc(*text++, out);
    }
}
