/* A grid as a tabular for \input. It needs booktabs and no other package.
 *
 * Two things make it fit the page: long texts wrap, and TeX itself tries ever smaller type. A grid for which
 * that is not enough comes here in parts. */
#include "base/numbers.h"
#include "base/text/number.h"
#include "base/text/unicode.h"
#include "report/tables/grid.h"
#include "report/text.h"

#include <math.h>
#include <stdlib.h>
#include <utf8proc.h>

/* ---- Users' text. Widths are in ems of Computer Modern, and err on the wide side. ---- */

static bool is_among(uint32_t character, const char *marks) {
    return character > 0 && character < 0x80 && strchr(marks, (int)character);
}

/* NULL if it is no plain Greek letter. */
static const char *greek_letter(uint32_t character) {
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
    return character - CAPITAL_ALPHA < COUNT_OF(CAPITALS) ? CAPITALS[character - CAPITAL_ALPHA]
           : character - SMALL_ALPHA < COUNT_OF(SMALL)    ? SMALL[character - SMALL_ALPHA]
                                                          : NULL;
}

/* pdfLaTeX stops at a Greek letter in text, so it is set as mathematics, with the accents of modern Greek. */
static bool escape_greek(FILE *out, uint32_t character) {
    enum { MOST_PARTS = 4, DIAERESIS = 0x308 };
    utf8proc_int32_t parts[MOST_PARTS];
    const utf8proc_ssize_t count =
        utf8proc_decompose_char((utf8proc_int32_t)character, parts, MOST_PARTS, UTF8PROC_DECOMPOSE, NULL);
    const char *letter = count > 0 && count <= MOST_PARTS ? greek_letter((uint32_t)parts[0]) : NULL;
    const char *accent = count < 2 ? "" : parts[1] == DIAERESIS ? "\\ddot" : "\\acute";
    return letter && fprintf(out, "$%s{%s}$", accent, letter) != 0;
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

/* In the user's own LaTeX, a command counts as one wide letter, and braces and the like as none. */
static double latex_width(span text) {
    double width = 0;
    for (bool is_latex = false, is_command = false; text.length > 0;) {
        if (take_prefix(&text, is_latex ? LATEX_ENDS : LATEX_BEGINS)) {
            is_latex = !is_latex;
            continue;
        }
        const uint32_t character = take_character(&text);
        const bool is_in_name = is_command && (character | 0x20) - 'a' < 26;
        is_command = is_latex && (character == '\\' || is_in_name);
        if (!is_latex || !(is_in_name || is_among(character, "${}^_")))
            width += letter_width(is_command ? 'A' : character);
    }
    return width;
}

static double longest_latex_word(const char *text) {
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

/* A word that is wider than `room` gets places at which it may break. Stars stay with what explains them. */
static void put_words(FILE *out, span text, double room) {
    while (text.length > 0) {
        const char *space = memchr(text.at, ' ', text.length);
        const span word = space ? span_between(text.at, space) : text;
        put_word(out, word, room);
        text = span_after(text, word.length);
        if (take_prefix(&text, " "))
            fputc(word.length > 0 && strspn(word.at, "*") == word.length ? '~' : ' ', out);
    }
}

/* Braces keep what the user's own LaTeX sets, such as a font, to itself. */
static void put_latex_text(FILE *out, const grid *table, const char *text, double room) {
    for (const char *begin, *end;
         table->has_latex && (begin = strstr(text, LATEX_BEGINS)) && (end = strstr(begin, LATEX_ENDS));
         text = end + strlen(LATEX_ENDS)) {
        put_words(out, span_between(text, begin), room);
        fputc('{', out);
        for (span own = span_between(begin + strlen(LATEX_BEGINS), end); own.length > 0;)
            put_character(out, take_character(&own), NULL);
        fputc('}', out);
    }
    put_words(out, span_of(text), room);
}

static bool has_cyrillic(const char *text) {
    enum { FIRST = 0x400, COUNT = 0x130 };
    for (span rest = span_of(text ? text : ""); rest.length > 0;)
        if (take_character(&rest) - FIRST < COUNT)
            return true;
    return false;
}

/* ---- The table ---- */

/* In ems. What "\times 10" adds is less what an exponent saves in small type. */
static const number_widths WIDTHS = {
    .digit = 0.5, .point = 0.278, .sign = 0.778, .bracket = 0.389, .star = 0.42, .exponent = 1.05};

/* In ems: a page's line in ordinary type and in the smallest; the room for a model's text, and for a
 * label. */
static const double LINE = 38, LONGEST_LINE = 46, LEAST_CELL = 5.6, USUAL_LABEL = 11, LEAST_LABEL = 5;

/* Widths are overestimated by about this much in a whole line. */
static const double SLACK = 2;

/* No column is wider. Longer words break, and numbers that would need more to line up are only centred. */
static const double WIDEST_COLUMN = 7.5;

/* A tabular stands half above its line. */
static const char FIT_TO_PAGE[] =
    "\\def\\feregfit#1{\\sbox0{\\feregtable}\\ifdim\\wd0>\\linewidth#1\\else\\ifdim\\ht0>0.45\\textheight#"
    "1\\fi\\fi}%\n"
    "\\feregfit\\footnotesize\\feregfit\\scriptsize\\feregfit\\tiny\\feregfit\\relax\n";

/* A label that wraps hangs down beside the standard error, whose row then leaves room for the rest. */
static const char HANGING_LABELS[] = "\\def\\fereghang#1{\\sbox0{#1}\\xdef\\feregrest{"
                                     "\\the\\dimexpr\\normalbaselineskip-\\dp0}\\dp0=0pt\\box0}%\n"
                                     "\\def\\feregroom{\\rule[\\feregrest]{0pt}{0pt}}%\n";

/* So many columns always fit, as their labels give way to them. */
enum { SURE_COLUMNS = 5 };

typedef struct {
    const grid *table;
    reach reaches[PAGE_MODELS + 1];
    double rooms[PAGE_MODELS + 1]; /* at which each column's texts wrap */
    double gap;
} latex_layout;

static bool is_aligned(reach column) {
    return column.left + column.right <= WIDEST_COLUMN;
}

/* That of a model's numbers and of its longest word. */
static double needed_room(const grid *table, int column, reach numbers) {
    double room = numbers.left + numbers.right;
    for (const grid_row *row = table->first; row; row = row->next)
        if (row->cells[column].kind == TEXT_CELL && row->cells[column].text &&
            heading_span(row, column) == 1 && heading_span(row, column - 1) == 1)
            room = fmax(room, longest_latex_word(row->cells[column].text));
    return fmin(room, WIDEST_COLUMN);
}

static double room_of(const latex_layout *layout, int column, int spanned) {
    return spanned > 1 ? spanned * LEAST_CELL + (spanned - 1) * layout->gap : layout->rooms[column];
}

static double cell_width(const latex_layout *layout, const grid_cell *cell, int column, int spanned) {
    if (cell->kind == TEXT_CELL)
        return cell->text ? fmin(latex_width(span_of(cell->text)), room_of(layout, column, spanned)) : 0;
    const reach own = cell->kind == NUMBER_CELL ? layout->reaches[column] : number_reach(cell, &WIDTHS);
    return own.left + own.right;
}

/* A heading over several columns is taken to widen them all alike. */
static double natural_width(const latex_layout *layout) {
    double widths[PAGE_MODELS + 1] = {0}, total = 0;
    for (const grid_row *row = layout->table->first; row; row = row->next) {
        for (int i = 0, spanned = 1; i < row->count && !is_all_label(row); i += spanned) {
            spanned = heading_span(row, i);
            const double width =
                cell_width(layout, &row->cells[i], i, spanned) + (i == 0 && row->is_indented);
            for (int j = i; j < i + spanned; j++)
                widths[j] = fmax(widths[j], (width + layout->gap) / spanned);
        }
    }
    for (int i = 0; i < layout->table->columns; i++)
        total += widths[i];
    return total;
}

static latex_layout lay_out(const grid *table) {
    const int models = table->first->count - 1;
    latex_layout layout = {table, .rooms = {fmax(USUAL_LABEL, LINE / 2 - 2 * models)},
                           .gap = models > 3 ? 0.7 : 1.4};
    const double share = fmax(LEAST_CELL, (LINE - layout.rooms[0]) / fmax(models, 1) - 2 * layout.gap);
    measure_columns(table, &WIDTHS, layout.reaches);
    double spare = LONGEST_LINE;
    for (int i = 1; i <= models; i++) {
        layout.rooms[i] = fmax(share, needed_room(table, i, layout.reaches[i]));
        spare -= layout.rooms[i] + layout.gap;
    }
    if (models <= SURE_COLUMNS)
        layout.rooms[0] = fmin(layout.rooms[0], fmax(spare, LEAST_LABEL));
    /* Labels need not wrap while the line has room to spare. */
    layout.rooms[0] += fmax(LINE + SLACK - natural_width(&layout), 0);
    return layout;
}

bool fits_latex_line(const grid *table) {
    const latex_layout layout = lay_out(table);
    return table->columns - 1 <= SURE_COLUMNS || natural_width(&layout) <= LONGEST_LINE;
}

static void put_number(FILE *out, const grid_cell *cell, double shift) {
    if (shift >= 0.01)
        fprintf(out, "\\kern%.2fem", shift);
    fputc('$', out);
    for (char *at = (char *)cell->text; *at;) {
        const char mark = *at++;
        if (mark == 'e')
            fprintf(out, "{\\times}10^{%ld}{}", strtol(at, &at, 10));
        else
            fprintf(out, mark == ',' || mark == '<' ? "{%c}" : "%c", mark);
    }
    if (cell->stars > 0)
        fprintf(out, "^{%.*s}", cell->stars, "****");
    fputc('$', out);
    if (shift <= -0.01)
        fprintf(out, "\\kern%.2fem", -shift);
}

static void put_text(FILE *out, const grid *table, const char *text, double room, const char *alignment) {
    const bool wraps = latex_width(span_of(text)) > room;
    if (wraps)
        fprintf(out, "\\parbox[t]{%.1fem}{%s ", room, alignment);
    put_latex_text(out, table, text, room);
    fputs(wraps ? "\\strut}" : "", out);
}

static bool has_hanging_label(const grid_row *row, const latex_layout *layout) {
    return row->kind == BODY_ROW && row->cells[0].text &&
           latex_width(span_of(row->cells[0].text)) > layout->rooms[0] && row->next &&
           row->next->kind == FURTHER_ROW && !row->next->cells[0].text;
}

static void put_cells(FILE *out, const grid_row *row, const latex_layout *layout) {
    for (int i = 1, spanned = 1; i < row->count; i += spanned) {
        const grid_cell *cell = &row->cells[i];
        spanned = heading_span(row, i);
        fputs(" & ", out);
        if (spanned > 1)
            fprintf(out, "\\multicolumn{%d}{c}{", spanned);
        if (cell->kind != TEXT_CELL)
            put_number(out, cell,
                       is_aligned(layout->reaches[i]) ? shift_to_point(cell, &WIDTHS, layout->reaches[i])
                                                      : 0);
        else if (cell->text)
            put_text(out, layout->table, cell->text, room_of(layout, i, spanned), "\\centering");
        fputs(spanned > 1 ? "}" : "", out);
    }
    fputs(" \\\\\n", out);
    for (int i = 1; i < row->count && row->next && row->next->kind == HEADING_ROW; i += heading_span(row, i))
        if (heading_span(row, i) > 1)
            fprintf(out, "\\cmidrule(lr){%d-%d}\n", i + 1, i + heading_span(row, i));
}

/* It wraps well within the table's width, which is known only roughly, so as not to widen the last column. */
static void put_wide_label(FILE *out, const grid_row *row, const latex_layout *layout) {
    fprintf(out, "\\multicolumn{%d}{l}{%s", row->count, row->kind == TITLE_ROW ? "\\itshape " : "");
    put_text(out, layout->table, row->cells[0].text ? row->cells[0].text : "",
             fmax(natural_width(layout) - 2 * layout->gap, 2 * USUAL_LABEL), "\\raggedright");
    fputs("} \\\\\n", out);
}

static void put_tabular(FILE *out, const grid *table, const latex_layout *layout) {
    fputs("\\begin{tabular}{l", out);
    for (int i = 1; i < table->first->count; i++)
        fputc('c', out);
    fputs("}\n\\toprule\n", out);
    bool hangs = false;
    for (const grid_row *row = table->first; row; row = row->next) {
        fputs(row->has_rule_above ? "\\midrule\n" : hangs ? "\\feregroom" : "", out);
        hangs = has_hanging_label(row, layout);
        if (is_all_label(row)) {
            put_wide_label(out, row, layout);
            continue;
        }
        fprintf(out, "%s%s", row->is_indented ? "\\quad{}" : "", hangs ? "\\fereghang{" : "");
        put_text(out, table, row->cells[0].text ? row->cells[0].text : "", layout->rooms[0], "\\raggedright");
        fputs(hangs ? "}" : "", out);
        put_cells(out, row, layout);
    }
    fputs("\\bottomrule\n\\end{tabular}", out);
}

/* LaTeX's own fonts have no Cyrillic, and only the preamble can load others. */
static void ask_for_fonts(FILE *out, const grid *table) {
    bool is_needed = false;
    for (const grid_row *row = table->first; row; row = row->next)
        for (int i = 0; i < row->count; i++)
            is_needed |= has_cyrillic(row->cells[i].text);
    for (size_t i = 0; i < table->notes.count; i++)
        is_needed |= has_cyrillic(table->notes.texts[i]);
    if (is_needed)
        fputs("% For Cyrillic, pdfLaTeX needs \\usepackage[T2A]{fontenc} in the preamble.\n", out);
}

void write_latex_grid(FILE *out, const grid *table) {
    ask_for_fonts(out, table);
    const latex_layout layout = lay_out(table);
    const grid_row *hanging = table->first;
    while (hanging && !has_hanging_label(hanging, &layout))
        hanging = hanging->next;
    fprintf(out, "\\begingroup\\small\n%s\\def\\feregtable{\\setlength{\\tabcolsep}{%gem}%%\n",
            hanging ? HANGING_LABELS : "", layout.gap / 2);
    put_tabular(out, table, &layout);
    fprintf(out, "}%%\n%s\\noindent\\begin{minipage}{\\wd0}\\raggedright\\feregtable\\par\\smallskip\n",
            FIT_TO_PAGE);
    for (size_t i = 0; i < table->notes.count; i++) {
        put_latex_text(out, table, table->notes.texts[i], LEAST_CELL + 2);
        fputs("\\par\n", out);
    }
    fputs("\\end{minipage}\\endgroup\n", out);
}
