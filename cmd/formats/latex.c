/* A tabular for \input. It needs booktabs and no other package. */
#include "base/numbers.h"
#include "grid.h"
#include "text.h"

#include <stdlib.h>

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
                    {0xb2, "$^2$"}};
    for (size_t i = 0; i < COUNT_OF(COMMANDS); i++)
        if (character == COMMANDS[i].character)
            return fputs(COMMANDS[i].command, out) != EOF;
    return character < 0x80 && strchr("_%&#${}", (int)character) && fprintf(out, "\\%c", (int)character) != 0;
}

static void put_cell(FILE *out, const grid_cell *cell) {
    if (!cell->is_number) {
        put_escaped(out, cell->text, escape_latex);
        return;
    }
    const size_t digits = strcspn(cell->text, "e");
    char *rest = (char *)cell->text + digits;
    fprintf(out, "$%.*s", (int)digits, cell->text);
    if (*rest)
        fprintf(out, "{\\times}10^{%ld}", strtol(rest + 1, &rest, 10));
    fputs(rest, out);
    if (cell->stars > 0)
        fprintf(out, "{}^{%.*s}", cell->stars, "***");
    fputc('$', out);
}

void write_latex_grid(FILE *out, const grid *table) {
    const int columns = table->first->count;
    fputs("\\begin{tabular}{l", out);
    for (int i = 1; i < columns; i++)
        fputc('c', out);
    fputs("}\n\\toprule\n", out);
    for (const grid_row *row = table->first; row; row = row->next) {
        fputs(row->has_rule_above ? "\\midrule\n" : "", out);
        for (int i = 0; i < row->count; i++) {
            fputs(i > 0 ? " & " : "", out);
            put_cell(out, &row->cells[i]);
        }
        fputs(" \\\\\n", out);
    }
    fputs("\\bottomrule\n", out);
    for (int i = 0; i < table->footnotes.count; i++) {
        fprintf(out, "\\multicolumn{%d}{l}{\\footnotesize\\makebox[0pt][l]{", columns);
        put_escaped(out, table->footnotes.names[i], escape_latex);
        fputs("}} \\\\\n", out);
    }
    fputs("\\end{tabular}\n", out);
}
