/* A grid as a tabular for \input. It needs booktabs and no other package.
 *
 * Two things make it fit the line: long texts wrap, and TeX itself tries ever smaller type. */
#include "grid.h"
#include "latex_text.h"

#include <math.h>
#include <stdlib.h>

/* In ems. What "\times 10" adds is less what an exponent saves in small type. */
static const number_widths WIDTHS = {
    .digit = 0.5, .point = 0.278, .sign = 0.778, .bracket = 0.389, .star = 0.42, .exponent = 1.05};

/* In ems: the line that the columns share, and the least room for a model's text and for a label. */
static const double LINE = 38, LEAST_CELL = 5.6, LEAST_LABEL = 11, GAP = 0.7;

static const char FIT_TO_LINE[] =
    "\\def\\feregfit#1{\\sbox0{\\feregtable}\\ifdim\\wd0>\\linewidth#1\\fi}%\n"
    "\\feregfit\\footnotesize\\feregfit\\scriptsize\\feregfit\\tiny\\feregfit\\relax\n";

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

static void put_text(FILE *out, const char *text, double room, const char *alignment) {
    const bool wraps = latex_width(span_of(text)) > room;
    if (wraps)
        fprintf(out, "\\parbox[t]{%.1fem}{%s ", room, alignment);
    put_latex_text(out, text, room);
    fputs(wraps ? "\\strut}" : "", out);
}

/* A label that wraps runs on beside the standard error, so as not to part it from its estimate. */
static void put_label(FILE *out, const grid_row *row, double room) {
    const char *label = row->cells[0].text ? row->cells[0].text : "";
    const bool hangs = latex_width(span_of(label)) > room && row->next && !row->next->cells[0].text &&
                       !row->next->has_rule_above;
    fputs(hangs ? "\\raisebox{0pt}[\\height][\\dimexpr\\depth-\\normalbaselineskip]{" : "", out);
    put_text(out, label, room, "\\raggedright");
    fputs(hangs ? "}" : "", out);
}

static void put_cells(FILE *out, const grid_row *row, const reach *reaches, double room) {
    for (int i = 1, spanned = 1; i < row->count; i += spanned) {
        const grid_cell *cell = &row->cells[i];
        spanned = heading_span(row, i);
        fputs(" & ", out);
        if (spanned > 1)
            fprintf(out, "\\multicolumn{%d}{c}{", spanned);
        if (cell->kind != TEXT_CELL)
            put_number(out, cell, shift_to_point(cell, &WIDTHS, reaches[i]));
        else if (cell->text)
            put_text(out, cell->text, spanned * room, "\\centering");
        fputs(spanned > 1 ? "}" : "", out);
    }
    fputs(" \\\\\n", out);
    for (int i = 1; i < row->count && row->next && row->next->is_heading; i += heading_span(row, i))
        if (heading_span(row, i) > 1)
            fprintf(out, "\\cmidrule(lr){%d-%d}\n", i + 1, i + heading_span(row, i));
}

static void put_tabular(FILE *out, const grid *table) {
    const int models = table->first->count - 1;
    const double label_room = fmax(LEAST_LABEL, LINE / 2 - 2 * models),
                 cell_room = fmax(LEAST_CELL, (LINE - label_room) / models - 2 * GAP);
    reach reaches[PAGE_MODELS + 1];
    measure_columns(table, &WIDTHS, reaches);
    fputs("\\begin{tabular}{l", out);
    for (int i = 0; i < models; i++)
        fputc('c', out);
    fputs("}\n\\toprule\n", out);
    for (const grid_row *row = table->first; row; row = row->next) {
        fputs(row->has_rule_above ? "\\midrule\n" : "", out);
        put_label(out, row, label_room);
        put_cells(out, row, reaches, cell_room);
    }
    fputs("\\bottomrule\n\\end{tabular}", out);
}

void write_latex_grid(FILE *out, const grid *table) {
    fprintf(out, "\\begingroup\\small\\def\\feregtable{\\setlength{\\tabcolsep}{%gem}%%\n",
            table->first->count > 4 ? GAP / 2 : GAP);
    put_tabular(out, table);
    fprintf(out, "}%%\n%s\\noindent\\begin{minipage}{\\wd0}\\raggedright\\feregtable\\par\\smallskip\n",
            FIT_TO_LINE);
    for (size_t i = 0; i < table->note_count; i++) {
        put_latex_text(out, table->notes[i], LEAST_CELL + 2);
        fputs("\\par\n", out);
    }
    fputs("\\end{minipage}\\endgroup\n", out);
}
